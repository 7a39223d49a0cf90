"""usage: denoisenet train [--preset NAME] [--data CLEAN] [--noisy NOISY] --output RUN

With no preset, adapts the shipped denoiser: to pairs (--data and --noisy), to noisy images alone
(--noisy), or to synthetic damage (--data and --noise). Flags that you leave out come from the
preset; `denoisenet models` lists them. The same command resumes an interrupted run."""

import os
import typing

from absl import flags

from denoisenet.cli import terminal
from denoisenet.cores import usable_cores
from denoisenet.training.settings import flag_fields, make_settings

_DEFINERS: dict[type, typing.Callable[..., object]] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("preset", "adapt", "What to train.", options)
    terminal.define_output(options, "The run folder.")
    flags.DEFINE_bool("overwrite", False, "Start anew in place of the run that is there.", options)
    terminal.define_threads(options)
    for name, (kind, details) in flag_fields().items():
        choices = f" One of {', '.join(details['choices'])}." if "choices" in details else ""
        _DEFINERS[kind](name, None, details["help"] + choices, flag_values=options)


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    terminal.require(options, "output")
    settings = make_settings(
        options.preset, **{name: options[name].value for name in flag_fields()}
    )
    # TensorFlow leaves oneDNN off on AMD processors. It speeds their convolutions up too, but for
    # a batch of one it falls back to reference code that is hundreds of times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(settings.batch_size > 1)))
    if options.threads or "TF_NUM_INTRAOP_THREADS" not in os.environ:
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(options.threads or usable_cores())

    from denoisenet.training.train import train

    train(settings, options.output, overwrite=options.overwrite)
