"""usage: denoisenet denoise INPUT... --output PATH

Removes noise from images, stacks, videos, and folders of them. Nothing else in a file changes."""

from absl import flags

from denoisenet.cli import restoring
from denoisenet.inference.denoise import DenoiseOptions


def define(options: flags.FlagValues) -> None:
    restoring.define_files(options)
    restoring.define_model(options, "denoise")
    restoring.define_device(options)
    flags.DEFINE_float("strength", 1.0, "Less than 1 keeps some grain.", flag_values=options)


def run(options: flags.FlagValues, inputs: list[str]) -> int:
    if not 0 <= options.strength <= 1:
        raise flags.Error("--strength must be from 0 to 1")
    return restoring.restore(options, inputs, DenoiseOptions(options.strength))
