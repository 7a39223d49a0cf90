"""Finds the files in a folder, and matches two folders by name."""

import collections
import errno
import logging
import os
import stat
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from denoisenet.errors import DenoisenetError
from denoisenet.io.formats import IMAGE_SUFFIXES

_log = logging.getLogger(__name__)


@dataclass
class Survey:
    """What a folder holds, hidden files (such as macOS's `._x.jpg`) aside."""

    files: list[Path] = field(default_factory=list)
    left_out: collections.Counter[str] = field(default_factory=collections.Counter)
    """How many other files have each extension."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each place that could not be looked into."""


def survey(folder: Path, suffixes: Collection[str]) -> Survey:
    """Sorted and recursive, through links too. A link that leads in a circle is named."""
    found = Survey()

    def visit(path: Path, above: frozenset[tuple[int, int]]) -> None:
        try:
            status = path.stat()
            identity = status.st_dev, status.st_ino
            if identity in above:
                raise OSError(errno.ELOOP, "")
            if stat.S_ISDIR(status.st_mode):
                for name in sorted(os.listdir(path)):
                    if not name.startswith("."):
                        visit(path / name, above | {identity})
            elif stat.S_ISREG(status.st_mode) and path.suffix.lower() in suffixes:
                found.files.append(path)
            else:
                found.left_out[path.suffix.lower()] += 1
        except OSError as error:
            if error.errno == errno.ELOOP:
                _log.warning("%s is a link that leads in a circle, so it is not followed", path)
            elif error.errno == errno.ENOENT and path.suffix.lower() not in suffixes:
                _log.warning("%s is a link that leads nowhere", path)
            else:
                found.unreadable.append(f"can't read {path}: {error.strerror}")

    visit(folder, frozenset())
    return found


def find_files(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Raises unless all of the folder can be read."""
    found = survey(folder, suffixes)
    if found.unreadable:
        raise DenoisenetError(found.unreadable[0])
    return found.files


def in_words(left_out: collections.Counter[str]) -> str:
    return ", ".join(
        f"{count} {suffix or 'without an extension'}" for suffix, count in left_out.most_common()
    )


def images_in(source: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The one file, or the images in the folder. Raises if there are none."""
    if not source.exists():
        raise DenoisenetError(f"{source} does not exist")
    paths = find_files(source, suffixes) if source.is_dir() else [source]
    if not paths:
        raise DenoisenetError(f"{source} holds no images")
    return paths


def _by_name(folder: Path) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in images_in(folder):
        name = unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
        if name in named:
            raise DenoisenetError(f"{named[name]} and {path} share a name, so they can't be paired")
        named[name] = path
    return named


def matched(clean: Path, noisy: Path) -> list[tuple[str, Path, Path]]:
    """Name, clean file and noisy file. Names are relative paths without their extensions."""
    if clean.is_file() and noisy.is_file():
        return [(noisy.stem, clean, noisy)]
    if clean.is_file() or noisy.is_file():
        raise DenoisenetError(f"{clean} and {noisy} must be two folders or two files")
    cleans, noisies = _by_name(clean), _by_name(noisy)
    single = [str((cleans | noisies)[name]) for name in sorted(cleans.keys() ^ noisies.keys())]
    if single:
        more = f" and {len(single) - 10} more" if len(single) > 10 else ""
        raise DenoisenetError(
            f"no image of the same name to pair with {', '.join(single[:10])}{more}"
        )
    return [(name, cleans[name], noisies[name]) for name in cleans]
