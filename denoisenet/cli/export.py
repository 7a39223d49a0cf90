"""usage: denoisenet export [--model NAME_OR_RUN] --format FORMAT --output PATH

Writes the whole image-to-image function in a form that loads without denoisenet."""

import json
import logging

from absl import flags

from denoisenet.cli import restoring, terminal
from denoisenet.export import FORMATS


def define(options: flags.FlagValues) -> None:
    restoring.define_model(options, "denoise")
    flags.DEFINE_enum("format", "saved_model", FORMATS, "What to write.", options)
    terminal.define_output(options, "A folder for saved_model, else a file.")
    flags.DEFINE_bool("overwrite", False, "Replace the export that is there.", options)


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    terminal.require(options, "output")

    from denoisenet.export.exporter import export

    notes = export(
        options.model,
        options.format,
        options.output,
        sigma=options.sigma,
        overwrite=options.overwrite,
    )
    logging.getLogger(__name__).info("%s is written, and agrees with its source.", options.output)
    print(json.dumps(notes, indent=1))
