"""Remembers which outputs of a folder are finished, and from what."""

import hashlib
import threading
from pathlib import Path

from denoisenet.batch.plan import Job

FILE_NAME = ".denoisenet-done"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """Each line is one hash of an input's bytes, the settings, and the output's bytes."""

    def __init__(self, folder: Path, settings: str) -> None:
        self._path, self._settings = folder / FILE_NAME, settings
        self._known = set(self._path.read_bytes().split()) if self._path.exists() else set()
        self._writing = threading.Lock()

    def _entry(self, source: Path, output: Path) -> bytes:
        text = f"{file_digest(source)} {self._settings} {file_digest(output)}"
        return hashlib.sha256(text.encode()).hexdigest().encode()

    def is_finished(self, job: Job) -> bool:
        outputs = [path for path in (job.target, job.mask_target) if path]
        return all(self.vouches_for(job.source, path) for path in outputs)

    def vouches_for(self, source: Path, output: Path) -> bool:
        return output.is_file() and self._entry(source, output) in self._known

    def add(self, source: Path, output: Path) -> None:
        """Called before the output moves into place, so that a kill can't orphan it."""
        entry = self._entry(source, output)
        with self._writing:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + entry)
