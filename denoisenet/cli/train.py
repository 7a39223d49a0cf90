"""usage: denoisenet train [--preset NAME] [--data CLEAN] [--noisy NOISY] --output RUN

With no preset, adapts the shipped denoiser: to pairs (--data and --noisy), to noisy images alone
(--noisy), or to synthetic damage (--data and --noise). Flags that you leave out come from the
preset; `denoisenet models` lists them. The same command resumes an interrupted run."""

import os
import typing

from absl import flags

from denoisenet.cli import terminal
from denoisenet.training.settings import Settings, flag_fields, make_settings

_DEFINERS: dict[type, typing.Callable[..., object]] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("preset", "adapt", "What to train.", options)
    terminal.define_output(options, "The run folder.")
    flags.DEFINE_bool("overwrite", False, "Start anew in place of the run that is there.", options)
    types = typing.get_type_hints(Settings)
    for field in flag_fields():
        kind = (typing.get_args(types[field.name]) or [types[field.name]])[0]
        choices = field.metadata.get("choices")
        text = field.metadata["help"] + (f" One of {', '.join(choices)}." if choices else "")
        _DEFINERS[kind](field.name, None, text, flag_values=options)


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    terminal.require(options, "output")
    settings = make_settings(
        options.preset, **{f.name: options[f.name].value for f in flag_fields()}
    )
    # TensorFlow leaves oneDNN off on AMD processors. It speeds their convolutions up too, but for
    # a batch of one it falls back to reference code that is hundreds of times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(settings.batch_size > 1)))

    from denoisenet.training.train import train

    train(settings, options.output, overwrite=options.overwrite)
