"""The Repair tab."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Source
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.io.formats import write_pixels
from denoisenet.marks import MARK_KINDS
from denoisenet.ui import display, widgets
from denoisenet.ui.jobs import Report, Request, new_folder, reporting
from denoisenet.ui.strokes import Stroke, painted
from denoisenet.ui.uploads import Shown, uploads
from denoisenet.ui.widgets import QUIET, Updates, offer

_MODEL = "inpaint"


@dataclass
class _Desk:
    """What one browser tab has open."""

    shown: Shown | None = None
    found: Array | None = None
    """The marks of the first page. None if no kind is looked for."""


def _search(kinds: list[str], sensitivity: float) -> Request:
    return Request("inpaint", _MODEL, {"marks": kinds, "sensitivity": sensitivity})


def build(folder: Path) -> None:
    state = gr.State(_Desk())
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            file = gr.File(label="Picture", height=130)
            kinds = gr.CheckboxGroup(MARK_KINDS, value=list(MARK_KINDS), label="Look for")
            sensitivity = gr.Slider(
                0, 1, InpaintOptions.sensitivity, step=0.05, label="Sensitivity"
            )
            with gr.Row():
                start = gr.Button("Repair", variant="primary", interactive=False, min_width=100)
                download = gr.DownloadButton("Download", interactive=False, min_width=100)
            download_mask = gr.DownloadButton("Download the mask", interactive=False)
            status = widgets.status_box()
            work = widgets.progress_bar()
        with gr.Column(scale=3, min_width=280):
            painter = widgets.scripted("painter", picture="", marks="")
            viewer = widgets.viewer()
            command = widgets.command_box()
    outputs = [start, download, download_mask, status, painter, viewer, command]

    def outdated() -> Updates:
        return {download: offer(None), download_mask: offer(None), command: ""}

    def opened(path: str | None, names: list[str], desk: _Desk) -> Updates:
        desk.shown = desk.found = None
        report, picture = Report(), None
        for upload in uploads([path] if path else [], names):
            with report.attempt(upload):
                desk.shown = Shown(upload)
                picture = {"url": display.whole(desk.shown.image), "size": desk.shown.image.size}
        return outdated() | {
            painter: gr.update(value=[], picture=picture or "", marks=""),
            viewer: gr.update(**widgets.EMPTY_VIEWER),
            start: gr.update(interactive=picture is not None),
            status: str(report),
        }

    def find(desk: _Desk, progress: gr.Progress = gr.Progress(), *values: Any) -> Updates:  # noqa: B008
        request, shown, desk.found = _search(*values), desk.shown, None
        if not shown:
            return gr.skip()
        report, picture = Report([shown.caption()]), shown.picture
        if request.options["marks"]:
            with report.attempt(shown.upload):
                advance = reporting(progress, folder, 1 / picture.page_count)
                source = Source(picture.pages, picture.page_count)
                desk.found = next(request.treatment().restore(source, advance)).mask
        marks = "" if desk.found is None else display.overlay(desk.found)
        share = 0 if desk.found is None else np.mean(desk.found)
        report.lines.append(f"Marks cover {100 * share:.3g}%." if share else "No marks found.")
        return outdated() | {painter: gr.update(marks=marks), status: str(report)}

    def repair(
        desk: _Desk,
        strokes: list[Stroke] | None,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
        *values: Any,
    ) -> Updates:
        request, report, shown, updates = _search(*values), Report(), desk.shown, outdated()
        if not shown:
            return gr.skip()
        made, files, mask = new_folder(folder), [shown.upload], None
        suffix = ".tif" if shown.picture.page_count > 1 and not strokes else ".png"
        stem = re.sub(r"\W", "_", Path(shown.upload.name).stem)  # that no browser will rename
        mask_file = made / f"{stem}_mask{suffix}"
        with report.attempt(shown.upload, made):
            if strokes:
                found = np.zeros(shown.image.size[::-1], bool) if desk.found is None else desk.found
                request, mask = Request("inpaint", _MODEL, {}), painted(found, strokes)
            elif not request.options["marks"]:
                raise DenoisenetError("choose a kind of mark to look for, or paint what to repair")
            target = made / request.output_names(files)[0]
            advance = reporting(progress, folder)
            if mask is not None:  # one page, which `--mask` applies to a whole stack
                write_pixels(mask_file, mask * np.uint8(255))
            masks = {"mask" if strokes else "save_mask": mask_file}
            report.lines.append(request.restore(shown.upload, target, advance, **masks))
            shown.set_result(target)
            before, after = display.whole(shown.image), shown.after and display.whole(shown.after)
            updates = {
                download: offer(target),
                download_mask: offer(mask_file),
                command: request.command(files, **({"mask": mask_file.name} if strokes else {})),
                viewer: gr.update(before=before, after=after),
            }
        return updates | {status: str(report)}

    def look(desk: _Desk, place: display.Place | None) -> Any:
        if not (desk.shown and desk.shown.after):
            return gr.skip()
        return gr.update(detail=widgets.detail(desk.shown, place, desk.shown.after.crop, "After"))

    work["outputs"] = outputs
    finding = {"fn": find, "inputs": [state, kinds, sensitivity], **work}
    looking = {"fn": look, "inputs": [state, viewer], "outputs": viewer, **QUIET}
    widgets.on_files(file, opened, [state], **work).then(**finding)
    gr.on([kinds.change, sensitivity.change], trigger_mode="always_last", **finding)
    painter.input(outdated, None, outputs, **QUIET, concurrency_id="work")
    start.click(repair, [state, painter, kinds, sensitivity], **work).then(**looking)
    viewer.select(trigger_mode="always_last", **looking)
