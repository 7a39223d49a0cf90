"""Flags and steps that `denoise`, `inpaint` and `evaluate` share."""

import logging
from pathlib import Path

from absl import flags

import denoisenet
from denoisenet.batch.local import Batch
from denoisenet.batch.plan import Plan, make_plan
from denoisenet.batch.work import Treatment
from denoisenet.cli import terminal
from denoisenet.inference.restorer import Restorer


def define_model(options: flags.FlagValues, default: str) -> None:
    flags.DEFINE_string("model", default, "A shipped model, a run folder, or dct.", options)
    flags.DEFINE_float(
        "sigma", None, "The noise level for dct, in 8-bit grey levels.", flag_values=options
    )


def define_device(options: flags.FlagValues) -> None:
    flags.DEFINE_enum("device", "cpu", ["cpu", "gpu"], "Where the model runs.", options)


def define_files(options: flags.FlagValues) -> None:
    terminal.define_output(options, "A file, whose extension picks the format, or a folder.")
    flags.DEFINE_bool("overwrite", False, "Replace outputs that exist.", options)
    flags.DEFINE_string("compare", None, "Also write a before/after picture to this file.", options)


def load(options: flags.FlagValues) -> Restorer:
    return denoisenet.load(options.model, device=options.device, sigma=options.sigma)


def plan(
    options: flags.FlagValues,
    inputs: list[str],
    mask: str | None = None,
    save_mask: str | None = None,
) -> Plan:
    if not inputs:
        raise flags.Error("name at least one input file or folder")
    terminal.require(options, "output")
    return make_plan(
        inputs, options.output, save_mask, [Path(mask)] if mask else [], _compare(options)
    )


def _compare(options: flags.FlagValues) -> Path | None:
    return Path(options.compare) if options.compare else None


def work(options: flags.FlagValues, plan: Plan, treatment: Treatment) -> int:
    counts = Batch(plan, treatment, overwrite=options.overwrite, compare=_compare(options)).run()
    if plan.folder:
        logging.getLogger(__name__).info(
            "%d written, %d skipped as already finished, %d failed.",
            counts["written"],
            counts["skipped"],
            counts["failed"],
        )
    return int(counts["failed"] > 0)
