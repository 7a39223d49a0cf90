"""Files that appear whole or not at all."""

import contextlib
import hashlib
import io
import json
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from denoisenet.errors import DenoisenetError
from denoisenet.io import access

Hook = Callable[[Path, Path], None]


def location(path: Path) -> Path:
    """Where a write to `path` lands: links to folders are followed, and a last link is not."""
    return path.parent.resolve() / path.name


@contextlib.contextmanager
def replacing(
    path: Path, finished: Hook | None = None, source: Path | None = None
) -> Iterator[Path]:
    """Yields a hidden path to write, which takes the place of `path` if all goes well.

    The hidden name follows from `path`, so the next attempt clears what a kill left behind.
    `finished` gets the complete file and its destination just before it moves.
    A link at `path` is replaced, not followed. The file is never more open than its `source`.
    """
    from filelock import FileLock, Timeout

    path = location(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
    lock = FileLock(partial.with_suffix(".lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise DenoisenetError(f"another process is writing {path}") from None
    try:
        partial.unlink(missing_ok=True)
        partial.touch()
        usual = stat.S_IMODE(partial.stat().st_mode)
        partial.unlink()
        partial.touch(0o600, exist_ok=False)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        access.grant(partial, usual, path, source)
        if finished:
            finished(partial, path)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


class _CheckedFile(io.BufferedRandom):
    def fileno(self) -> int:
        raise io.UnsupportedOperation


def open_checked(path: Path) -> BinaryIO:
    """A file to write that hides its descriptor.

    Pillow and NumPy would write to the descriptor themselves, and miss a last write that falls
    short on a full disk. Python's own writes raise.
    """
    return _CheckedFile(io.FileIO(path, "w+"))


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=1) + "\n").encode())


def refuse_existing(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise DenoisenetError(f"{path} exists; pass --overwrite to replace it")
