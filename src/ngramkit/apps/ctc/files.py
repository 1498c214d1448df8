"""Reading labels, frames and references from the files that the command is given."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ngramkit.apps.ctc.stream import checked_frames
from ngramkit.errors import OptionError, TextError, quoted
from ngramkit.system.inputs import require_file
from ngramkit.text.sources import read_lines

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
    references = {name: text for name, _, text in (x.partition("\t") for x in read_lines(path))}
    for name in names:
        if name not in references:
            raise TextError(f"{quoted(path)} has no line with {quoted(name)}, a tab and its text.")
    return [references[name] for name in names]
