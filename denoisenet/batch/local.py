"""Works through a plan: skips what is finished, overlaps the rest, and survives bad files."""

import collections
import contextlib
import functools
import logging
import os
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from denoisenet.batch.ledger import Ledger
from denoisenet.batch.plan import Job, Plan
from denoisenet.batch.work import LARGE_PIXELS, Treatment, restore_picture
from denoisenet.errors import DenoisenetError, needs_extra
from denoisenet.inference.restorer import Advance
from denoisenet.io import atomic
from denoisenet.io.formats import open_image

_log = logging.getLogger(__name__)
_FILES_AT_ONCE = 3
"""One is decoded and one written while the model works on a third."""


class Batch:
    def __init__(
        self,
        plan: Plan,
        treatment: Treatment,
        *,
        overwrite: bool = False,
        compare: Path | None = None,
    ) -> None:
        self.plan, self.treatment, self.overwrite, self.compare = (
            plan,
            treatment,
            overwrite,
            compare,
        )
        self.ledger = Ledger(plan.folder, treatment.fingerprint()) if plan.folder else None
        self._stopped = threading.Event()
        self._large, self._counting = threading.Lock(), threading.Lock()
        self._written: set[tuple[int, int]] = set()

    def run(self) -> collections.Counter[str]:
        """Returns how many files were `written`, `skipped` and `failed`. Failures are logged."""
        if self.compare:
            atomic.refuse_existing(self.compare, self.overwrite)
        layout = "{percentage:3.0f}%|{bar}| {n:.0f}/{total} files, {elapsed}<{remaining}"
        bar = tqdm(total=len(self.plan.jobs), bar_format=layout, delay=1, leave=False, disable=None)
        with bar, ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            try:
                return collections.Counter(
                    pool.map(functools.partial(self._attempt, bar), self.plan.jobs)
                )
            finally:
                self._stopped.set()

    def _attempt(self, bar: tqdm, job: Job) -> str:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            if self._stopped.is_set():
                raise CancelledError
            with self._counting:
                bar.update(min(share, left, bar.total - bar.n))
                left -= min(share, left)

        try:
            advance(0)
            return self._restore(job, advance)
        except DenoisenetError as error:
            _log.error("%s", error)
        except (OSError, MemoryError) as error:
            _log.error(
                "can't make %s from %s: %s",
                job.target,
                job.source,
                getattr(error, "strerror", None) or str(error) or "out of memory",
            )
        finally:
            advance(left)
        return "failed"

    def _restore(self, job: Job, advance: Advance) -> str:
        if not self.overwrite:
            if self.ledger and not self.compare and self.ledger.is_finished(job):
                return "skipped"
            for target in filter(None, (job.target, job.mask_target)):
                atomic.refuse_existing(
                    target, bool(self.ledger and self.ledger.vouches_for(job.source, target))
                )
        finished = functools.partial(self._finished, job)
        if job.is_video:
            with needs_extra("video"):
                from denoisenet.batch.video import restore_video
            start = time.perf_counter()
            frames = restore_video(job, self.treatment, advance, finished)
            _log.info(
                "%s: %d frames at %.1f frames/s",
                job.target,
                frames,
                frames / (time.perf_counter() - start),
            )
        else:
            picture = open_image(job.source)
            with self._large if picture.page_pixels > LARGE_PIXELS else contextlib.nullcontext():
                restore_picture(picture, job, self.treatment, advance, finished, self.compare)
        return "written"

    def _finished(self, job: Job, partial: Path, target: Path) -> None:
        # Where the disk ignores letter case, two names can be one file.
        if os.path.lexists(target) and _identity(target) in self._written:
            raise DenoisenetError(f"{target} is already the output of another input")
        self._written.add(_identity(partial))
        if self.ledger:
            self.ledger.add(job.source, partial)


def _identity(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_dev, status.st_ino
