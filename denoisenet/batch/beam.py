"""Spreads jobs over an Apache Beam pipeline, and brings their outcomes back."""

import contextlib
import json
import logging
import posixpath
import tempfile
import threading
import uuid
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from denoisenet.batch import storage
from denoisenet.batch.plan import Job
from denoisenet.batch.storage import Addresses
from denoisenet.batch.worker import Outcome, Worker
from denoisenet.errors import DenoisenetError
from denoisenet.inference.stream import Treatment

_log = logging.getLogger(__name__)


def pipeline_options(text: str) -> PipelineOptions:
    """From `key=value,key=value`. Beam's file systems take their credentials from these too."""
    try:
        options = PipelineOptions([f"--{option.strip()}" for option in text.split(",") if option])
        standard = options.view_as(StandardOptions)
    except SystemExit:  # from argparse
        raise DenoisenetError(f"Beam can't parse --beam_options={text}") from None
    if (standard.runner or "direct").lower() in ("direct", "directrunner"):
        standard.runner = "FnApiRunner"  # DirectRunner may pick Prism, which downloads a program
    FileSystems.set_options(options)
    return options


class _Warnings(logging.Handler):
    """Keeps what this thread has to say, which a worker's own log would hide from the user."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.lines.append(record.getMessage())


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    log, handler = logging.getLogger("denoisenet"), _Warnings()
    if all(isinstance(other, _Warnings) for other in log.handlers):  # else they are shown already
        log.addHandler(handler)
    try:
        yield handler.lines
    finally:
        log.removeHandler(handler)


class _Restore(beam.DoFn):
    """Unpickling the treatment loads its model, once in each process."""

    def __init__(self, treatment: Treatment, folder: str, overwrite: bool) -> None:
        self._treatment, self._folder, self._overwrite = treatment, folder, overwrite

    def setup(self) -> None:
        self._worker = Worker(self._treatment, storage.Receipts(self._folder), self._overwrite)

    def process(self, job: Addresses) -> Iterator[str]:
        with _warnings() as warnings, tempfile.TemporaryDirectory() as scratch:
            copies = {
                address: Path(scratch, str(index), posixpath.basename(address))
                for index, address in enumerate(job)
                if address and storage.is_remote(address)
            }
            try:
                status, message = self._attempt(job, copies)
            except Exception as error:  # each file system has its own kinds
                status, message = "failed", f"can't make {job.target} from {job.source}: {error}"
        lines = [message, *warnings]
        for address, copy in copies.items():
            lines = [line.replace(str(copy), address) for line in lines]
        yield json.dumps([job.source, status, *lines])

    def _attempt(self, job: Addresses, copies: dict[str, Path]) -> Outcome:
        for address, copy in copies.items():
            copy.parent.mkdir()
            if address == job.source or (not self._overwrite and FileSystems.exists(address)):
                storage.download(address, copy)
        outcome = self._worker.attempt(Job(*(copies.get(a, Path(a)) for a in job if a)))
        for address, copy in copies.items():
            if outcome.status == "written" and address != job.source:
                storage.upload(copy, address)
        return outcome


def run_on_beam(
    jobs: Sequence[Addresses],
    output: str,
    treatment: Treatment,
    options: PipelineOptions,
    *,
    overwrite: bool = False,
) -> Generator[Outcome, None, None]:
    """Waits for the pipeline, then gives the outcomes in the order of their inputs' names."""
    folder = storage.absolute(output)
    reports = f"{folder}/.denoisenet-beam-{uuid.uuid4().hex}"
    try:
        with beam.Pipeline(options=options) as pipeline:
            (
                pipeline
                | "Jobs" >> beam.Create(jobs)
                | "Restore" >> beam.ParDo(_Restore(treatment, folder, overwrite))
                | "Report" >> beam.io.WriteToText(f"{reports}/outcomes")
            )
        parts = [storage.read(part) for part in storage.files_under(reports)]
    except Exception as error:  # a runner wraps a worker's traceback in any kind
        cause = str(error).strip().splitlines()[-1:] or [type(error).__name__]
        raise DenoisenetError(f"the Beam pipeline failed: {cause[0]}") from error
    finally:
        storage.remove_folder(reports)
    lines = b"".join(parts).splitlines()
    if len(lines) != len(jobs):
        raise DenoisenetError(
            f"the Beam pipeline reported on {len(lines)} of {len(jobs)} files; "
            "the output must lie where this machine and every worker can reach it"
        )
    for _, status, message, *warnings in sorted(map(json.loads, lines)):
        for warning in warnings:
            _log.warning("%s", warning)
        yield Outcome(status, message)
