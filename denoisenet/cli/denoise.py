"""usage: denoisenet denoise INPUT... --output PATH

Removes noise from images, stacks, videos, and folders of them. Nothing else in a file changes."""

from absl import flags

from denoisenet.cli import restoring
from denoisenet.inference.denoise import MAX_NEIGHBOURS, MAX_STRENGTH, DenoiseOptions


def define(options: flags.FlagValues) -> None:
    restoring.define_files(options)
    restoring.define_model(options, "denoise")
    restoring.define_device(options)
    for name, text in (
        ("strength", "Less than 1 keeps some grain, and more than 1 smooths more."),
        ("colour_strength", "A factor on --strength, for colour alone."),
    ):
        flags.DEFINE_float(name, 1.0, text, 0, MAX_STRENGTH, options)
    flags.DEFINE_integer(
        "neighbours",
        None,
        "Frames on each side that help with a frame. Default: 5 in a video (1 with denoise_fast), "
        "and 0 in a stack.",
        0,
        MAX_NEIGHBOURS,
        options,
    )


def run(options: flags.FlagValues, inputs: list[str]) -> int:
    asked = DenoiseOptions(options.strength, options.colour_strength, options.neighbours)
    return restoring.restore(options, inputs, asked)
