"""usage: denoisenet evaluate --clean DIR --noisy DIR

Prints PSNR and SSIM before and after restoring. Files are paired by name."""

import json
import math
from pathlib import Path

from absl import flags

from denoisenet.cli import restoring, terminal
from denoisenet.evaluation import COLUMNS, evaluate
from denoisenet.text import printable


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("clean", None, "The reference images.", options)
    flags.DEFINE_string("noisy", None, "The damaged images.", options)
    restoring.define_model(options, "denoise")
    restoring.define_device(options)
    flags.DEFINE_float(
        "peak",
        None,
        "White minus black. Default: 255 for 8 bits, else each clean file's range.",
        flag_values=options,
    )
    flags.DEFINE_bool("json", False, "Print JSON instead of a table.", options)


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    terminal.require(options, "clean", "noisy")
    if options.peak is not None and not 0 < options.peak < math.inf:
        raise flags.Error("--peak must be a positive number")
    scores = evaluate(
        Path(options.clean), Path(options.noisy), restoring.load(options), options.peak
    )
    if options.json:
        print(json.dumps(scores, indent=1))
        return
    print("PSNR before  PSNR after  SSIM before  SSIM after  Image")
    for row in (*scores["images"], {"name": "(mean)", **scores["mean"]}):
        print(
            "{:11.2f}{:12.2f}{:13.4f}{:12.4f} ".format(*(row[c] for c in COLUMNS)),
            printable(row["name"]),
        )
