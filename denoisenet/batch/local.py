"""Works through a plan on this machine, a few files at a time."""

import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor

from tqdm import tqdm

from denoisenet.batch.ledger import Ledger
from denoisenet.batch.plan import Job, Plan
from denoisenet.batch.worker import Outcome, Worker
from denoisenet.inference.stream import Treatment

_FILES_AT_ONCE = 3
"""One is decoded and one written while the model works on a third."""


def run_locally(
    plan: Plan, treatment: Treatment, *, overwrite: bool = False
) -> Generator[Outcome, None, None]:
    """The outcome of each job, in order. Closing the iterator stops the work."""
    worker = Worker(treatment, Ledger(plan.folder) if plan.folder else None, overwrite)
    stopped, counting = threading.Event(), threading.Lock()
    layout = "{percentage:3.0f}%|{bar}| {n:.0f}/{total} files, {elapsed}<{remaining}"
    bar = tqdm(total=len(plan.jobs), bar_format=layout, delay=1, leave=False, disable=None)

    def attempt(job: Job) -> Outcome:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            if stopped.is_set():
                raise CancelledError
            with counting:
                bar.update(min(share, left, bar.total - bar.n))
                left -= min(share, left)

        advance(0)
        outcome = worker.attempt(job, advance)
        advance(left)
        return outcome

    with bar, ThreadPoolExecutor(_FILES_AT_ONCE if treatment.model.threads > 1 else 1) as pool:
        try:
            yield from pool.map(attempt, plan.jobs)
        finally:
            stopped.set()
