"""The one exception that stands for a mistake in what the user gave us."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path


class DenoisenetError(ValueError):
    """Bad input or settings. The message names the cause; commands print it without a traceback."""


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before a message that lacks it."""
    try:
        yield
    except DenoisenetError as error:
        if str(error).startswith((f"{path}: ", f"can't read {path}: ")):
            raise
        raise DenoisenetError(f"{path}: {error}") from error


@contextlib.contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Decoders raise every kind of exception on a damaged file. This names the file."""
    try:
        yield
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise DenoisenetError(f"can't read {path}: {cause}") from error


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.metadata import requires

        needs = (line.partition(";") for line in requires("denoisenet") or ())
        packages = shlex.join(package for package, _, marker in needs if f'"{extra}"' in marker)
        raise DenoisenetError(f"{error.name} is missing; run: pip install {packages}") from error
