"""What reaches the terminal, and how."""

import contextlib
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Iterator

from absl import flags
from tqdm import tqdm

from denoisenet.text import printable


def silence_libraries() -> None:
    """TensorFlow and LiteRT write straight to file descriptor 2, whatever their log level.

    So Python's stderr moves to a copy of it, and the original goes nowhere.
    """
    sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())
    for name in ("absl", "tensorflow"):
        logging.getLogger(name).addFilter(lambda record: False)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        tqdm.write(prefix + printable(record.getMessage()), file=sys.stderr)


@contextlib.contextmanager
def messages(log: logging.Logger) -> Iterator[None]:
    """Shows the package's log, one line for each message, above any progress bar."""
    handler = _Lines()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


def flag_help(options: flags.FlagValues) -> str:
    lines = []
    for name in options:
        flag = options[name]
        if name == flag.short_name:
            continue
        default = "" if flag.default is None or flag.boolean else f" Default: {flag.default}."
        start = f"  --{name}".ljust(22)
        lines.append(
            textwrap.fill(
                flag.help + default, 100, initial_indent=start, subsequent_indent=" " * 22
            )
        )
    return "\n".join(lines)


def define_output(options: flags.FlagValues, help: str) -> None:
    flags.DEFINE_string("output", None, f"{help} Short: -o.", options, short_name="o")


def define_threads(options: flags.FlagValues) -> None:
    text = "CPU threads. Default: all the cores, or the container's quota."
    flags.DEFINE_integer("threads", None, text, lower_bound=1, flag_values=options)


def require(options: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not options[name].value:
            raise flags.Error(f"--{name} is required")


def refuse_arguments(arguments: list[str]) -> None:
    if arguments:
        raise flags.Error(f"unexpected argument {arguments[0]!r}; this verb takes flags only")
