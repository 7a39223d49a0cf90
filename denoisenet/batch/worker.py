"""What every runner does with one job: skip it if it is finished, else do it, and survive it."""

import functools
import logging
import os
import threading
import time
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from denoisenet.batch.ledger import entry, file_digest
from denoisenet.batch.plan import Job
from denoisenet.batch.work import restore_job, stamp
from denoisenet.errors import DenoisenetError
from denoisenet.inference.operation import Advance, ignore
from denoisenet.inference.stream import Treatment
from denoisenet.io import atomic

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    status: Literal["written", "skipped", "failed"]
    message: str = ""
    """Why it failed, or what the operation found."""


class Entries(Protocol):
    def __contains__(self, entry: str) -> bool: ...
    def add(self, entry: str) -> None: ...


class Worker:
    """Threads may share one."""

    def __init__(self, treatment: Treatment, ledger: Entries | None, overwrite: bool) -> None:
        self._treatment, self._ledger, self._overwrite = treatment, ledger, overwrite
        self._settings = "" if ledger is None else treatment.fingerprint()
        self._large, self._recording = threading.Lock(), threading.Lock()
        self._written: dict[tuple[int, int, int], Path] = {}

    def attempt(self, job: Job, advance: Advance = ignore) -> Outcome:
        try:
            return self._restore(job, advance)
        except DenoisenetError as error:
            return Outcome("failed", str(error))
        except (OSError, MemoryError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "out of memory"
            return Outcome("failed", f"can't make {job.target} from {job.source}: {cause}")

    def _restore(self, job: Job, advance: Advance) -> Outcome:
        since = stamp(job.source)
        digest = "" if self._ledger is None else file_digest(job.source)
        if not self._overwrite:
            outputs = (path for path in (job.target, job.mask_target, job.compare) if path)
            unfinished = [path for path in outputs if not self._is_finished(digest, path)]
            if not unfinished:
                return Outcome("skipped")
            for path in unfinished:
                atomic.refuse_existing(path, overwrite=False)
        start, finished = time.perf_counter(), functools.partial(self._record, digest)
        findings = restore_job(
            job, self._treatment, advance, finished, since=since, large=self._large
        )
        if job.is_video:
            rate = len(findings) / (time.perf_counter() - start)
            _log.info("%s: %d frames at %.1f frames/s", job.target, len(findings), rate)
        return Outcome("written", self._treatment.operation.summary(findings))

    def _is_finished(self, digest: str, output: Path) -> bool:
        if self._ledger is None or not output.is_file():
            return False
        return entry(digest, self._settings, output) in self._ledger

    def _record(self, digest: str, partial: Path, target: Path) -> None:
        """Runs before the output moves into place, so that a kill can't orphan it."""
        if self._ledger is None:
            return
        line = entry(digest, self._settings, partial)
        with self._recording:
            # Where the disk ignores letter case, two names can be one file.
            if os.path.lexists(target) and self._written.get(_identity(target), target) != target:
                raise DenoisenetError(f"{target} is already the output of another input")
            self._written[_identity(partial)] = target
            self._ledger.add(line)


def _identity(path: Path) -> tuple[int, int, int]:
    status = path.lstat()
    return status.st_dev, status.st_ino, status.st_mtime_ns
