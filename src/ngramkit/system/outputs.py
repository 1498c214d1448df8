"""Writing a file so that readers see the old one or the whole new one, never a part."""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from ngramkit.errors import MissingFileError, OptionError, quoted


def require_writable(path: Path) -> None:
    """Refuse an output that is sure to fail, so that callers can ask before a long job."""
    if path.is_dir():
        raise OptionError(f"the output {quoted(path)} is a folder. Give a file name.")
    folder = path.resolve().parent
    if not _is_stream(path) and not folder.is_dir():
        raise MissingFileError(f"there is no folder {quoted(folder)} to write in. Create it first.")
    needed = [path] if _is_stream(path) else [folder, path]
    if any(part.exists() and not os.access(part, os.W_OK) for part in needed):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def folder_of(path: Path | None) -> Path | None:
    """Return the folder that an output goes in, unless it is a pipe or a device."""
    return None if path is None or _is_stream(path) else path.resolve().parent


@contextlib.contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a draft that replaces `path` on success and is removed on any failure."""
    require_writable(path)
    if _is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return

    target = path.resolve()  # write through a symbolic link, not over it
    draft = target.with_name(f".ngramkit-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):  # it is an input's
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def output_stream(path: Path | None) -> Iterator[BinaryIO]:
    """Yield an `atomic_output`, compressed as its name asks; or with no path, standard output."""
    if path is None:
        yield sys.stdout.buffer
        return
    with atomic_output(path) as file, _compressed(file, split_compression(path)[1]) as stream:
        yield stream


def split_compression(path: Path) -> tuple[str, str | None]:
    """Return `(".arpa", "gz")` for `model.arpa.gz`, and `(".arpa", None)` for `model.arpa`."""
    suffix = path.suffix.lower()
    if suffix in (".gz", ".bz2", ".xz", ".zst"):
        return Path(path.stem).suffix.lower(), suffix[1:]
    return suffix, None


def _compressed(file: BinaryIO, compression: str | None) -> AbstractContextManager[BinaryIO]:
    """Return a stream that compresses into `file`, and leaves it open."""
    if compression is None:
        return contextlib.nullcontext(file)
    return xopen(file, "wb", threads=0, format=compression)


def release_written(file: BinaryIO) -> None:
    """Start what was written on its way to disk, and drop from memory what has arrived.

    Gigabytes that nobody reads soon would otherwise push all else out of the page cache, and
    leave the final sync a long wait that Ctrl-C cannot end. It is only advice, where that exists.
    """
    with contextlib.suppress(AttributeError, OSError):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file()
