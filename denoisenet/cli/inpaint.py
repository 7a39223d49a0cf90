"""usage: denoisenet inpaint INPUT... --output PATH

Finds and removes text, watermarks, date stamps, cracks, scratches and dust.
All other pixels stay as they are."""

from pathlib import Path

from absl import flags

from denoisenet.batch.masks import read_mask
from denoisenet.cli import restoring
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.marks import MARK_KINDS


def define(options: flags.FlagValues) -> None:
    restoring.define_files(options)
    restoring.define_model(options, "inpaint")
    restoring.define_device(options)
    flags.DEFINE_string("mask", None, "An image that is white where to repair.", options)
    flags.DEFINE_string("marks", ",".join(MARK_KINDS), "The kinds of mark to look for.", options)
    flags.DEFINE_string("within", None, "An image that is white where to look.", options)
    flags.DEFINE_float(
        "sensitivity",
        InpaintOptions.sensitivity,
        "From 0 to 1: higher finds more.",
        flag_values=options,
    )
    flags.DEFINE_integer(
        "grow", 0, "Widen the mask, given or found, by this many pixels.", flag_values=options
    )
    flags.DEFINE_string(
        "save_mask", None, "Write what was repaired to this file, or folder.", options
    )


def run(options: flags.FlagValues, inputs: list[str]) -> int:
    files = options.mask, options.within
    mask, within = (read_mask(Path(file)) if file else None for file in files)
    asked = InpaintOptions(mask, options.marks, within, options.sensitivity, options.grow)
    return restoring.restore(options, inputs, asked, files, options.save_mask)
