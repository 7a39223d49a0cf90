"""usage: denoisenet models

Lists the shipped models, and the presets with their settings."""

import textwrap

from absl import flags

from denoisenet.catalog import summaries
from denoisenet.cli import terminal
from denoisenet.training.settings import PRESETS


def define(options: flags.FlagValues) -> None:
    """This verb has no flags."""


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    print("Models, for --model:")
    for name, summary in summaries().items():
        print(f"  {name:13}{summary}")
    print("\nPresets, for train --preset:")
    for name, preset in PRESETS.items():
        values = " ".join(f"--{flag}={value}" for flag, value in preset.flags().items())
        print(f"  {name:13}{preset.summary}")
        print(textwrap.indent(textwrap.fill(values, 84, break_on_hyphens=False), " " * 17))
