"""Flags and steps that `denoise`, `inpaint` and `evaluate` share."""

import collections
import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

from absl import flags

import denoisenet
from denoisenet.batch.local import run_locally
from denoisenet.batch.plan import make_plan
from denoisenet.cli import terminal
from denoisenet.folders import in_words
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Options
from denoisenet.inference.stream import Treatment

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
    flags.DEFINE_bool("overwrite", False, "Replace outputs that exist.", options)
    flags.DEFINE_string("compare", None, "Also write a before/after picture to this file.", options)


def load(options: flags.FlagValues) -> Model:
    return denoisenet.load(
        options.model, device=options.device, sigma=options.sigma, threads=options.threads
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
    compare = Path(options.compare) if options.compare else None
    plan = make_plan(inputs, options.output, save_mask, [Path(p) for p in reads if p], compare)
    outcomes = run_locally(plan, Treatment(load(options), asked), overwrite=options.overwrite)
    counts = collections.Counter(failed=len(plan.passed_over.unreadable))
    for message in plan.passed_over.unreadable:
        _log.error("%s", message)
    with contextlib.closing(outcomes):
        for status, message in outcomes:
            counts[status] += 1
            if status == "failed":
                _log.error("%s", message)
            elif message and len(plan.jobs) == 1:
                _log.info("%s: %s", plan.jobs[0].source, message)
    if plan.folder:
        summary = "%(written)d written, %(skipped)d skipped as already finished, %(failed)d failed."
        _log.info(summary, counts)
    if plan.passed_over.left_out:
        _log.warning("left out as other types: %s", in_words(plan.passed_over.left_out))
    return int(counts["failed"] > 0)
