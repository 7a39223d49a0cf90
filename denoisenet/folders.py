"""Finds the files in a folder, and matches two folders by name."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from denoisenet.errors import DenoisenetError
from denoisenet.io.formats import IMAGE_SUFFIXES


def find_files(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Sorted and recursive, through links too. Skips hidden files, such as macOS's `._x.jpg`."""

    def walk(parent: Path, above: frozenset[Path]) -> list[Path]:
        if parent.resolve() in above:
            return []
        found = []
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            path = parent / entry.name
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                found += walk(path, above | {parent.resolve()})
            elif path.suffix.lower() in suffixes and (entry.is_file() or entry.is_symlink()):
                found.append(path)
        return found

    return walk(folder, frozenset())


def images_in(source: Path) -> list[Path]:
    """The one file, or the images in the folder. Raises if there are none."""
    if not source.exists():
        raise DenoisenetError(f"{source} does not exist")
    paths = find_files(source) if source.is_dir() else [source]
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
