"""usage: denoisenet inpaint INPUT... --output PATH

Finds and removes overlaid text, scratches and dust. All other pixels stay as they are."""

from pathlib import Path

from absl import flags

from denoisenet.batch.masks import read_mask
from denoisenet.cli import restoring
from denoisenet.inference.inpaint import InpaintOptions


def define(options: flags.FlagValues) -> None:
    restoring.define_files(options)
    restoring.define_model(options, "inpaint")
    restoring.define_device(options)
    flags.DEFINE_string("mask", None, "An image that is white where to repair.", options)
    flags.DEFINE_string(
        "save_mask", None, "Write what was repaired to this file, or folder.", options
    )


def run(options: flags.FlagValues, inputs: list[str]) -> int:
    asked = InpaintOptions(read_mask(Path(options.mask)) if options.mask else None)
    return restoring.restore(options, inputs, asked, [options.mask], options.save_mask)
