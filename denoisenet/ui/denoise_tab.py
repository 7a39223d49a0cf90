"""The Denoise tab."""

import functools
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from denoisenet.catalog import describe
from denoisenet.errors import DenoisenetError
from denoisenet.inference.denoise import MAX_STRENGTH
from denoisenet.inference.stream import OPERATIONS
from denoisenet.runs import shipped_names
from denoisenet.ui import display, widgets
from denoisenet.ui.jobs import Report, Request, new_folder, reporting
from denoisenet.ui.uploads import Shown, Upload, uploads
from denoisenet.ui.widgets import QUIET, Updates, offer

_SLIDER: dict[str, Any] = {"maximum": MAX_STRENGTH, "value": 1, "step": 0.05}


class _Finished(NamedTuple):
    request: Request
    results: dict[Upload, Path]
    download: Path | None
    lines: list[str]


@dataclass
class _Desk:
    """What one browser tab has open."""

    files: list[Upload] = field(default_factory=list)
    shown: Shown | None = None
    lines: list[str] = field(default_factory=list)
    """About the file on show."""
    finished: _Finished | None = None


def denoisers(own: str | Path | None) -> list[str]:
    """The models to offer, with the default first."""
    names = [n for n in shipped_names() if "denoise" in OPERATIONS[describe(n).interface]]
    names = list(dict.fromkeys([str(own or "denoise"), *names]))
    Request("denoise", names[0], {}).treatment()  # checks it, and makes the first preview quick
    return names


def _request(model: str, strength: float, colour_strength: float) -> Request:
    return Request("denoise", model, {"strength": strength, "colour_strength": colour_strength})


def _sliders(model: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the two strengths may be. Not every model can be told a noise level."""
    try:
        _request(model, MAX_STRENGTH, MAX_STRENGTH).treatment()
    except DenoisenetError:
        return {"maximum": 1, "value": 1}, {"interactive": False, "value": 1}
    return {"maximum": MAX_STRENGTH}, {"interactive": True}


def build(folder: Path, models: list[str]) -> None:
    state = gr.State(_Desk())
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            files = gr.File(label="Pictures", file_count="multiple", height=130)
            which = gr.Dropdown(label="On show", visible=False, interactive=True, filterable=False)
            strength, colour = (
                gr.Slider(label=label, **_SLIDER | limits)
                for label, limits in zip(
                    ("Strength", "Colour strength"), _sliders(models[0]), strict=True
                )
            )
            model = gr.Dropdown(models, label="Model", filterable=False)
            with gr.Row():
                start = gr.Button("Denoise", variant="primary", interactive=False, min_width=100)
                download = gr.DownloadButton("Download", interactive=False, min_width=100)
            status = widgets.status_box()
            work = widgets.progress_bar()
        with gr.Column(scale=3, min_width=280):
            viewer = widgets.viewer()
            command = widgets.command_box()
    settings = [model, strength, colour]
    outputs = [which, start, download, status, viewer, command]

    def put_on_show(desk: _Desk, choices: list[Upload]) -> Updates:
        """The first that can be read."""
        report, shown = Report(), None
        for file in choices:
            with report.attempt(file):
                shown = Shown(file)
                report.lines.append(shown.caption())
                break
        desk.shown, desk.lines = shown, report.lines
        before = display.whole(shown.image) if shown else ""
        return {
            viewer: gr.update(**widgets.EMPTY_VIEWER) | {"before": before},
            status: str(report),
        }

    def opened(paths: list[str] | None, names: list[str], desk: _Desk) -> Updates:
        desk.files, desk.finished = uploads(paths or [], names), None
        updates = put_on_show(desk, desk.files)
        return updates | {
            which: gr.update(
                choices=[(file.name, index) for index, file in enumerate(desk.files)],
                value=desk.shown and desk.files.index(desk.shown.upload),
                visible=len(desk.files) > 1,
            ),
            start: gr.update(interactive=desk.shown is not None),
            download: offer(None),
            command: "",
        }

    def chosen(desk: _Desk, index: int) -> Updates:
        return put_on_show(desk, desk.files[index : index + 1])

    def look(desk: _Desk, place: display.Place | None, *values: Any) -> Updates:
        """Shows and offers the result if it has these settings, and else a preview."""
        request, shown, report = _request(*values), desk.shown, Report()
        finished = desk.finished if desk.finished and desk.finished.request == request else None
        updates: Updates = {download: offer(finished.download if finished else None), command: ""}
        report.lines += finished.lines if finished else desk.lines
        if shown:
            view: dict[str, Any] = {"detail": ""}
            with report.attempt(shown.upload):
                updates[command] = request.command(desk.files or [shown.upload])
                if shown.set_result(finished.results.get(shown.upload) if finished else None):
                    view["after"] = display.whole(shown.after) if shown.after else ""
                preview = functools.partial(shown.preview, request.treatment())
                after = (shown.after.crop, "After") if shown.after else (preview, "Preview")
                view["detail"] = widgets.detail(shown, place, *after)
            updates[viewer] = gr.update(**view)
        return updates | {status: str(report)}

    def denoise(desk: _Desk, progress: gr.Progress = gr.Progress(), *values: Any) -> Updates:  # noqa: B008
        request, report, results = _request(*values), Report(), {}
        made = new_folder(folder) / "denoised"
        advance = reporting(progress, folder, len(desk.files))
        for file, name in zip(desk.files, request.output_names(desk.files), strict=True):
            with report.attempt(file, made):
                report.lines.append(request.restore(file, made / name, advance))
                results[file] = made / name
        result = next(iter(results.values()), None)
        if result and len(desk.files) > 1:
            result = Path(shutil.make_archive(str(made), "zip", made))
        desk.finished = _Finished(request, results, result, report.lines)
        return {status: str(report)}

    work["outputs"] = outputs
    looking = {"fn": look, "inputs": [state, viewer, *settings], "outputs": outputs, **QUIET}
    widgets.on_files(files, opened, [state], **work).then(**looking)
    which.input(chosen, [state, which], **work).then(**looking)
    start.click(denoise, [state, *settings], **work).then(**looking)
    model.change(
        lambda name: [gr.update(**limits) for limits in _sliders(name)],
        model,
        [strength, colour],
        **QUIET,
    ).then(**looking)
    changes = [viewer.select, strength.change, colour.change]
    gr.on(changes, trigger_mode="always_last", **looking)
