"""usage: denoisenet models

Lists the shipped models, and the presets with their settings."""

import textwrap

from absl import flags

from denoisenet.cli import terminal
from denoisenet.runs import shipped_names
from denoisenet.training.settings import PRESETS

_PURPOSES = {
    "denoise": "Noise of any kind and level (the default of denoise)",
    "inpaint": "Overlaid text, scratches and dust (the default of inpaint)",
    "thesis_relu": "Groenbroek's patch MLP, for Gaussian noise of sigma 25",
}


def define(options: flags.FlagValues) -> None:
    """This verb has no flags."""


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    print("Models, for --model:")
    for name in shipped_names():
        print(f"  {name:13}{_PURPOSES[name]}")
    print(f"  {'dct':13}Yu and Sapiro's DCT baseline; needs --sigma")
    print("\nPresets, for train --preset:")
    for name, preset in PRESETS.items():
        values = " ".join(
            f"--{flag}={value}" for flag, value in preset.values.items() if value is not None
        )
        print(f"  {name:13}{preset.summary}")
        print(textwrap.indent(textwrap.fill(values, 84, break_on_hyphens=False), " " * 17))
