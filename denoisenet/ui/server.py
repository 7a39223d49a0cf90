"""Starts and stops the page, with every way out of the machine switched off."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import gradio as gr
from starlette.middleware import Middleware

from denoisenet.errors import DenoisenetError
from denoisenet.ui import denoise_tab, repair_tab
from denoisenet.ui.guard import Guard
from denoisenet.ui.widgets import STATIC

_running = contextlib.ExitStack()
"""Gradio finds its folder through the environment, so a process has one page at a time."""


class Server:
    def __init__(self, url: str, cleanup: contextlib.ExitStack) -> None:
        self.url, self._cleanup = url, cleanup

    def close(self) -> None:
        """Stops the page, and deletes its uploads and results."""
        self._cleanup.close()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def launch(port: int | None = None, model: str | Path | None = None) -> Server:
    """Serves the page from another thread, in place of an earlier one. A notebook shows it inline.

    Args:
        port: On 127.0.0.1. Default: the first free one from 7860.
        model: A denoiser's run folder, which is offered before the shipped models.
    """
    models = denoise_tab.denoisers(model)
    _running.close()
    with contextlib.ExitStack() as cleanup:
        temporary = tempfile.TemporaryDirectory(prefix="denoisenet-", ignore_cleanup_errors=True)
        folder = Path(cleanup.enter_context(temporary)).resolve()
        cleanup.enter_context(mock.patch.dict(os.environ, GRADIO_TEMP_DIR=str(folder)))
        with gr.Blocks(title="denoisenet", analytics_enabled=False) as page:
            gr.Markdown("# denoisenet")
            with gr.Tab("Denoise", elem_id="denoise"):
                denoise_tab.build(folder, models)
            with gr.Tab("Repair", elem_id="repair"):
                repair_tab.build(folder)
        cleanup.callback(page.close, verbose=False)
        url = _serve(page, port, folder)
        return Server(url, _running.enter_context(cleanup.pop_all()))


def _serve(page: gr.Blocks, port: int | None, folder: Path) -> str:
    guard = Middleware(Guard, folder, behind_proxy="google.colab" in sys.modules)
    try:
        with mock.patch.dict(os.environ, no_proxy="*"):  # Gradio calls its own address
            return page.launch(
                server_name="127.0.0.1",
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                num_workers=0,
                run_history=False,
                enable_monitoring=False,
                app_kwargs={"middleware": [guard]},
                theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                css_paths=STATIC / "page.css",
                footer_links=[],
                height=900,
                quiet=True,
                prevent_thread_lock=True,
            )[1]
    except OSError as error:
        cause = f"port {port} is taken or not allowed" if port else "no port is free"
        raise DenoisenetError(f"{cause}; name another with --port") from error
