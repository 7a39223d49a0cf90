"""Remembers which outputs of a folder are finished, and from what."""

import hashlib
from pathlib import Path

from denoisenet.errors import reading

FILE_NAME = ".denoisenet-done"
RECEIPTS = ".denoisenet-receipts"
"""A folder with an empty file for each entry, from workers that can't append to one file."""


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry(source_digest: str, settings: str, output: Path) -> str:
    """One hash of an input's bytes, the settings, and the output's bytes."""
    return hashlib.sha256(f"{source_digest} {settings} {file_digest(output)}".encode()).hexdigest()


class Ledger:
    """A file with an entry on each line."""

    def __init__(self, folder: Path) -> None:
        self._path, self._receipts = folder / FILE_NAME, folder / RECEIPTS
        self._known = set(self._path.read_bytes().split()) if self._path.exists() else set()

    def __contains__(self, entry: str) -> bool:
        return entry.encode() in self._known or (self._receipts / entry).exists()

    def add(self, entry: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(b"\n" + entry.encode())
