"""Flags and steps that `denoise`, `inpaint` and `evaluate` share."""

import collections
import contextlib
import logging
from collections.abc import Generator, Sequence
from pathlib import Path

from absl import flags

import denoisenet
from denoisenet.batch.local import run_locally
from denoisenet.batch.plan import check_saving, make_plan
from denoisenet.batch.worker import Outcome
from denoisenet.cli import terminal
from denoisenet.errors import needs_extra
from denoisenet.folders import Survey, in_words
from denoisenet.image.precision import DTYPES
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Options
from denoisenet.inference.stream import Treatment
from denoisenet.io.picture import Saving

_log = logging.getLogger(__name__)


def define_model(options: flags.FlagValues, default: str) -> None:
    flags.DEFINE_string("model", default, "A shipped model, a run folder, or dct.", options)
    flags.DEFINE_float(
        "sigma", None, "The noise level for dct, in 8-bit grey levels.", flag_values=options
    )


def define_device(options: flags.FlagValues) -> None:
    flags.DEFINE_enum("device", "cpu", ["cpu", "gpu"], "Where the model runs.", options)
    terminal.define_threads(options)


def define_files(options: flags.FlagValues) -> None:
    terminal.define_output(options, "A file, whose extension picks the format, or a folder.")
    flags.DEFINE_string(
        "format", None, "The extension of a folder's outputs, such as png.", options
    )
    flags.DEFINE_enum("dtype", None, DTYPES, "The type of the output's samples.", options)
    flags.DEFINE_integer(
        "quality", None, "1 to 100, for JPEG, WebP, HEIC and AVIF.", flag_values=options
    )
    flags.DEFINE_integer("crf", None, "1 to 51, for video. Lower is better.", flag_values=options)
    flags.DEFINE_bool("overwrite", False, "Replace outputs that exist.", options)
    flags.DEFINE_string("compare", None, "Also write a before/after picture to this file.", options)
    text = "Spread the files over Apache Beam, with these options: runner=NAME,key=value."
    flags.DEFINE_string("beam_options", None, text, options)


def load(options: flags.FlagValues, default_threads: int | None = None) -> Model:
    threads = options.threads or default_threads
    return denoisenet.load(
        options.model, device=options.device, sigma=options.sigma, threads=threads
    )


def restore(
    options: flags.FlagValues,
    inputs: list[str],
    asked: Options,
    reads: Sequence[str | None] = (),
    save_mask: str | None = None,
) -> int:
    """Does the work and reports on it. `reads` are the files, such as a mask, behind `asked`."""
    if not inputs:
        raise flags.Error("name at least one input file or folder")
    terminal.require(options, "output")
    read_paths = [Path(name) for name in reads if name]
    if options.beam_options is not None:
        return _on_beam(options, inputs, asked, read_paths, save_mask)
    if address := next((name for name in (*inputs, options.output) if "://" in name), None):
        raise flags.Error(f"{address} is an address, which needs --beam_options")
    compare = Path(options.compare) if options.compare else None
    plan = make_plan(inputs, options.output, save_mask, read_paths, compare, options.format)
    saving = _saving(options, [job.target for job in plan.jobs])
    treatment = Treatment(load(options), asked, saving)
    outcomes = run_locally(plan, treatment, overwrite=options.overwrite)
    told_of = plan.jobs if len(plan.jobs) == 1 or asked.verb == "inpaint" else []
    sources = [job.source for job in told_of]
    return _report(outcomes, plan.passed_over, sources, count=plan.folder is not None)


def _saving(options: flags.FlagValues, targets: list[Path]) -> Saving:
    saving = Saving(options.dtype, options.quality, options.crf)
    check_saving(targets, saving)
    return saving


def _on_beam(
    options: flags.FlagValues,
    inputs: list[str],
    asked: Options,
    reads: list[Path],
    save_mask: str | None,
) -> int:
    if options.compare:
        raise flags.Error("--compare takes a single image, and --beam_options a folder")
    with needs_extra("beam"):
        from denoisenet.batch import beam, storage
    pipeline = beam.pipeline_options(options.beam_options)
    jobs, passed_over = storage.plan_addresses(
        inputs, options.output, save_mask, reads, options.format
    )
    saving = _saving(options, [Path(job.target) for job in jobs])
    model = load(options, default_threads=1)  # runners start one for a core
    treatment = Treatment(model, asked, saving)
    outcomes = beam.run_on_beam(
        jobs, options.output, treatment, pipeline, overwrite=options.overwrite
    )
    return _report(outcomes, passed_over)


def _report(
    outcomes: Generator[Outcome, None, None],
    passed_over: Survey,
    sources: Sequence[Path] = (),
    *,
    count: bool = True,
) -> int:
    """Returns the exit status. With the jobs' `sources`, it shows what was found in each."""
    counts = collections.Counter(failed=len(passed_over.unreadable))
    for message in passed_over.unreadable:
        _log.error("%s", message)
    with contextlib.closing(outcomes):
        for index, (status, message) in enumerate(outcomes):
            counts[status] += 1
            if status == "failed":
                _log.error("%s", message)
            elif message and sources:
                _log.info("%s: %s", sources[index], message)
    if count:
        summary = "{written} written, {skipped} skipped as already finished, {failed} failed."
        _log.info("%s", summary.format_map(counts))
    if passed_over.left_out:
        _log.warning("left out as other types: %s", in_words(passed_over.left_out))
    return int(counts["failed"] > 0)
