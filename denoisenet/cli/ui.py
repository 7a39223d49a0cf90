"""usage: denoisenet ui

Opens a page on this machine, on which you denoise and repair pictures by eye. Ctrl-C stops it."""

import contextlib
import signal
import time
import webbrowser

from absl import flags

from denoisenet.cli import terminal
from denoisenet.errors import needs_extra


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_integer("port", None, "Default: the first free one from 7860.", 1, 65535, options)
    flags.DEFINE_bool("browser", True, "Open the page. --nobrowser prints its address.", options)
    flags.DEFINE_string("model", None, "A denoiser's run folder, to offer first.", options)


def run(options: flags.FlagValues, arguments: list[str]) -> None:
    terminal.refuse_arguments(arguments)
    with needs_extra("ui"):
        from denoisenet import ui
    if hasattr(signal, "SIGHUP"):  # closing the terminal clears the files too
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), ui.launch(options.port, options.model) as server:
        print(f"The page is at {server.url} until you press Ctrl-C.", flush=True)
        if options.browser:
            webbrowser.open(server.url)
        while True:
            time.sleep(1)
