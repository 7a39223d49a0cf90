"""What the page does without a browser."""

import base64
import io
import logging
import os
import socket
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import denoisenet
from denoisenet import ui
from denoisenet.image.page import Page
from denoisenet.ui import display
from denoisenet.ui.jobs import Report, Request, reporting
from denoisenet.ui.strokes import painted
from denoisenet.ui.uploads import Shown, Upload, uploads
from tests.helpers import ROOT, add_noise, psnr, read, sample, save


def shown(page):
    return np.array(display.rendered(page, display.stretch(page), None))


def decoded(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


@pytest.mark.parametrize(
    ("dtype", "black", "step"), [("uint16", 30_000, 2), ("int16", -300, 1), ("float32", -1, 1e-3)]
)
def test_a_wide_type_is_stretched_over_its_data(dtype, black, step):
    ramp = np.tile(np.arange(256), (300, 1))
    pixels = shown(Page.plain((black + step * ramp).astype(dtype)))
    assert (np.atleast_3d(pixels)[..., 0] == ramp).all()


def test_gaps_and_alpha_are_transparent_and_ink_is_dark():
    assert shown(Page.plain(np.array([[0, np.nan, 1]]))).tolist() == [[[0, 255], [0, 0], [255] * 2]]
    assert shown(Page.plain(np.uint8([[[1, 2, 3, 40]]]))).tolist() == [[[1, 2, 3, 40]]]
    ink = Page(np.uint8([[[255, 0, 0, 0], [0, 0, 0, 255]]]), "cmyk")
    assert shown(ink).tolist() == [[[0, 255, 255], [0, 0, 0]]]


def test_a_hairline_still_shows_on_a_picture_that_is_shown_smaller():
    mask = np.zeros((40, 10_240), bool)
    mask[:, 4001] = True
    opaque = np.array(decoded(display.overlay(mask)).convert("RGBA"))[..., 3] > 0
    assert opaque.shape == (10, 2560) and opaque[:, 1000].all() and opaque.sum() == 10


@given(st.lists(st.tuples(st.floats(-20, 80), st.floats(-20, 80)), min_size=1, max_size=4))
def test_a_stroke_covers_what_lies_within_half_its_width(points):
    stroke = {"erases": False, "width": 13, "points": points}
    mask = painted(np.zeros((60, 60), bool), [stroke])
    ends = np.array(points + points[-1:])
    path = np.linspace(ends[:-1], ends[1:], 200).reshape(-1, 2)
    centres = np.moveaxis(np.mgrid[:60, :60][::-1], 0, -1)[:, :, None] + 0.5
    distance = np.linalg.norm(centres - path, axis=-1).min(axis=-1)
    assert mask[distance < 4.5].all() and not mask[distance > 8.5].any()
    assert (painted(np.ones((60, 60), bool), [stroke | {"erases": True}]) == ~mask).all()


def test_names_are_kept_apart_and_inside_their_folder():
    files = uploads("1234", ["a.png", "A.png", "../b\n.png", "c.dng"])
    names = Request("denoise", "denoise", {}).output_names(files)
    assert names == ["a.png", "A (2).png", ".._b_n.png", "c.tif"]


def test_a_preview_is_close_to_the_result_of_the_whole_picture(tmp_path):
    pixels = add_noise(np.tile(sample(size=(64, 100)), (1, 16, 1)))
    picture = Shown(Upload(save(tmp_path / "a.png", pixels), "a.png"))
    preview = picture.preview(Request("denoise", "denoise", {}).treatment(), (1300, 8, 1500, 60))
    assert psnr(denoisenet.denoise(pixels)[8:60, 1300:1500], np.array(preview)) > 42


def test_a_report_names_the_users_files_and_not_our_copies(tmp_path):
    report, file = Report(), Upload(tmp_path / "copy.png", "mine.png")
    with report.attempt(file, tmp_path / "out"):
        logging.getLogger("denoisenet.io").warning("%s: no thumbnail", tmp_path / "out/b.png")
        Shown(file)
    assert str(report).splitlines() == [
        "warning: b.png: no thumbnail",
        "error: can't read mine.png: No such file or directory",
    ]


def test_progress_reaches_the_end_and_a_stopped_page_ends_the_work(tmp_path):
    source, steps = ROOT / "data/marked.png", []
    [found] = denoisenet.restore_file(
        source,
        tmp_path / "a.png",
        save_mask=tmp_path / "mask.png",
        progress=reporting(steps.append, tmp_path),
    )
    assert steps == sorted(steps) and steps[-1] == pytest.approx(1)
    assert (read(tmp_path / "mask.png") > 0).mean() == pytest.approx(found["repaired"])
    with pytest.raises(denoisenet.DenoisenetError, match="stopped"):
        reporting(steps.append, tmp_path / "gone")


def test_a_second_page_replaces_the_first_and_a_taken_port_is_named():
    ui.launch()
    folder = Path(os.environ["GRADIO_TEMP_DIR"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(denoisenet.DenoisenetError, match=f"port {port} is taken"):
            ui.launch(port)
    assert not folder.exists() and "GRADIO_TEMP_DIR" not in os.environ
    with pytest.raises(denoisenet.DenoisenetError, match="erases marks"):
        ui.launch(model="inpaint")
