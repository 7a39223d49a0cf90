"""The parts that both tabs use, and the two that Gradio lacks. Their scripts are in `static/`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from denoisenet.ui import display
from denoisenet.ui.uploads import Shown

STATIC = Path(__file__).parent / "static"
_DETAIL = 896, 512
"""The most that the 100% view shows."""
QUIET: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
EMPTY_VIEWER: dict[str, Any] = dict.fromkeys(["value", "before", "after", "detail"], "")
"""Gradio passes no None on to a prop."""
Updates = dict[Any, Any]


def scripted(name: str, **props: Any) -> gr.HTML:
    """Props reach the script as data, and never become markup."""
    return gr.HTML(
        html_template=(STATIC / f"{name}.html").read_text("utf-8"),
        js_on_load=(STATIC / f"{name}.js").read_text("utf-8"),
        apply_default_css=False,
        elem_classes=name,
        **props,
    )


def viewer() -> gr.HTML:
    """Before and after, whole and at 100%. Its value is the place that the user has picked."""
    return scripted("viewer", **EMPTY_VIEWER)


def detail(
    shown: Shown,
    place: display.Place | None,
    after: Callable[[display.Box], Image.Image],
    label: str,
) -> dict[str, Any]:
    """The viewer's 100% view. `after` gives a part of the result."""
    size = shown.image.size
    place = place or (size[0] / 2, size[1] / 2)
    box = display.around(place, _DETAIL, size)
    return {
        "size": size,
        "box": box,
        "place": place,
        "label": label,
        "before": display.exact(shown.image.crop(box)),
        "after": display.exact(after(box)),
    }


def on_files(files: gr.File, opened: Callable[..., Updates], inputs: list[Any], **more: Any) -> Any:
    """Calls `opened(paths, names, *inputs)`. Only the browser knows the files' whole names."""
    script = "(files, _, ...rest) => [files, [files ?? []].flat().map(f => f.orig_name), ...rest]"
    return files.change(opened, [files, gr.JSON(visible=False), *inputs], js=script, **more)


def progress_bar() -> dict[str, Any]:
    """Leaves room for one, and returns the settings of long work, which takes turns."""
    room = gr.HTML(min_height=70)
    return {"show_progress_on": room, "concurrency_id": "work", "api_visibility": "private"}


def status_box() -> gr.Textbox:
    return gr.Textbox(label="Status", interactive=False, lines=2, max_lines=8, autoscroll=False)


def command_box() -> gr.Textbox:
    return gr.Textbox(
        label="The same as a command", interactive=False, buttons=["copy"], elem_classes="command"
    )


def offer(path: Path | None) -> Any:
    """For a download button."""
    return gr.update(value=path and str(path), interactive=path is not None)
