"""Reading labels, frames and references from the files that the command is given."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ngramkit.apps.ctc.stream import checked_frames
from ngramkit.errors import OptionError, TextError, quoted
from ngramkit.system.inputs import require_file
from ngramkit.text.display import as_cell
from ngramkit.text.sources import read_lines

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def read_labels(path: Path) -> Any:
    try:
        return json.loads("\n".join(read_lines(path)))
    except (json.JSONDecodeError, RecursionError) as cause:
        raise TextError(
            f"{quoted(path)} is not a JSON list or mapping of labels: {cause}"
        ) from None


def read_utterances(paths: Sequence[Path], labels: int) -> Iterator[tuple[str, Any]]:
    """Yield the frames of each `.npy` under the file's stem, and of each `.npz` under its keys."""
    for path in paths:
        require_file(path, TextError)
    for path in paths:
        name = path.stem
        try:
            with path.open("rb") as file:
                loaded = np.load(file)  # which refuses pickles
                arrays = {name: loaded} if isinstance(loaded, np.ndarray) else loaded
                for name in arrays:
                    yield name, checked_frames(arrays[name], labels)
        except OptionError as fault:
            raise TextError(f"in {quoted(name)} of {quoted(path)}, {fault}") from None
        except _DAMAGE:
            raise TextError(
                f"{quoted(path)} is not a whole .npy or .npz file of numbers."
            ) from None


def references_for(names: Sequence[str], path: Path) -> list[str]:
    """Read a table such as `ngramkit decode` prints, or a spreadsheet saves."""
    references = {}
    for number, line in enumerate(read_lines(path), 1):
        name, *texts = _cells(line)
        if line.strip() and (not texts or any(texts[1:])):
            raise TextError(f"{quoted(path)}, line {number} is not a name, a tab and a text.")
        references[name] = "".join(texts)
    keys = [name if name in references else _cells(as_cell(name))[0] for name in names]
    for name in filterfalse(references.__contains__, keys):
        raise TextError(f"{quoted(path)} has no line with {quoted(name)}, a tab and its text.")
    return [references[name] for name in keys]


def _cells(line: str) -> list[str]:
    """The csv module would refuse the text of a long recording, and run on after a lone quote."""
    cells = (cell.strip() for cell in line.split("\t"))
    return [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells]
