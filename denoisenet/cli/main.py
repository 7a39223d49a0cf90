"""Picks the verb, parses its flags, and turns a user's mistake into one line."""

import ctypes
import importlib
import logging
import os
import platform
import signal
import sys
from collections.abc import Sequence

from absl import flags

import denoisenet
from denoisenet.cli import terminal
from denoisenet.errors import DenoisenetError

_VERBS = {
    "denoise": "remove noise from images, folders and videos",
    "inpaint": "remove overlaid text, scratches and dust",
    "ui": "do both on a local page, with a preview and a brush",
    "train": "adapt the denoiser to your sensor, or train a preset",
    "evaluate": "measure PSNR and SSIM against clean images",
    "export": "write a model as a SavedModel, LiteRT or ONNX file",
    "models": "list the shipped models and the presets",
}
_HELP_FLAGS = {"-h", "--help", "-help"}
_M_ARENA_MAX = -8
_USAGE = "\n".join(
    [
        "usage: denoisenet VERB [arguments]",
        "",
        *(f"  {verb:10}{summary}" for verb, summary in _VERBS.items()),
        "",
        "`denoisenet VERB --help` lists a verb's flags.",
    ]
)


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] in {*_HELP_FLAGS, "help"}:
        print(_USAGE)
        return 0 if arguments else 2
    if arguments[0] == "--version":
        print(denoisenet.__version__)
        return 0
    if arguments[0] not in _VERBS:
        raise flags.Error(f"unknown verb {arguments[0]!r}; choose from {', '.join(_VERBS)}")
    verb = importlib.import_module(f"denoisenet.cli.{arguments[0]}")
    options = flags.FlagValues()
    verb.define(options)
    if _HELP_FLAGS.intersection(arguments):
        print(f"{verb.__doc__}\n\n{terminal.flag_help(options)}")
        return 0
    return int(verb.run(options, options(list(arguments))[1:]) or 0)


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    log = logging.getLogger("denoisenet")
    with terminal.messages(log):
        try:
            return _dispatch(arguments)
        except (flags.Error, DenoisenetError, OSError) as error:
            log.error("%s", error)
            return 2 if isinstance(error, flags.Error) else 1
        except MemoryError:
            log.error("out of memory")
            return 1
        except KeyboardInterrupt:
            log.error("interrupted")
            return 130


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if platform.libc_ver()[0] == "glibc":
        # A thread's own heap is unmapped whenever it is empty, and faulted in for each frame.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if not os.environ.get("DENOISENET_VERBOSE"):
        terminal.silence_libraries()
    sys.exit(run(sys.argv[1:]))
