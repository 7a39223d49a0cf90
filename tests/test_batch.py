"""`restore_file`, mask files, and what a folder run notices."""

import os

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import denoisenet
from denoisenet import DenoisenetError, restore_file
from denoisenet.batch.masks import read_mask
from denoisenet.inference.model import Model
from tests.helpers import add_noise, read, sample, save
from tests.pins import STORED

DENOISER = STORED / "format_1/denoiser"
NOISY = add_noise(sample(size=40))
MASK = np.eye(40, dtype=bool)


def test_restore_file_writes_what_the_command_does(tmp_path, cli):
    source = save(tmp_path / "a.jpg", NOISY, dpi=(300, 300), xmp=b"<x/>")
    mask = save(tmp_path / "mask.png", MASK)
    for number, (arguments, options) in enumerate(
        [
            (("denoise", "--strength=0.5"), {"strength": 0.5}),
            (("inpaint",), {"model": "inpaint"}),
            (("inpaint",), {"operation": "inpaint"}),
            (("inpaint", "--mask", mask), {"mask": MASK}),
            (("inpaint", "--mask", mask), {"mask": str(mask)}),
        ]
    ):
        by_command, by_call = (tmp_path / f"{number}{way}.jpg" for way in "ab")
        cli(*arguments, source, "-o", by_command)
        findings = restore_file(str(source), by_call, **options)
        assert by_call.read_bytes() == by_command.read_bytes()
    assert [page["repaired"] for page in findings] == [1 / 40]
    assert Image.open(by_call).info["dpi"] == (300, 300)


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        ("a.png", "a.png", {}, "exists"),
        ("a.png", "mask.png", {"mask": "mask.png", "overwrite": True}, "also an input"),
        ("absent.png", "b.png", {}, "does not exist"),
        (".", "b.png", {}, "not a file"),
        ("a.png", "b", {}, "no image format"),
        ("a.png", "b.png", {"strenght": 1}, "no option 'strenght'"),
        ("a.png", "b.png", {"operation": "sharpen"}, "unknown operation"),
        ("a.png", "b.png", {"operation": "denoise", "mask": MASK}, "no option 'mask'"),
        ("a.png", "b.png", {"mask": MASK[1:]}, "^a.png: the mask is 40x39"),
    ],
)
def test_restore_file_names_a_mistake(source, target, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {save(tmp_path / "a.png", NOISY), save(tmp_path / "mask.png", MASK)}
    with pytest.raises(DenoisenetError, match=cause):
        restore_file(source, target, **options)
    assert set(tmp_path.iterdir()) == files


@pytest.mark.parametrize("output", ["out", "in/a.png"])
def test_an_input_that_changes_during_its_run_leaves_no_stale_output(output, tmp_path, cli):
    source, run = save(tmp_path / "in/a.png", NOISY), Model.run

    def run_and_edit(*arguments, **inputs):
        save(source, NOISY[:30])
        return run(*arguments, **inputs)

    arguments = ("denoise", source, "-o", tmp_path / output, "--model", DENOISER, "--overwrite")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Model, "run", run_and_edit)
        assert "changed while" in cli(*arguments, status=1).err
    assert list(tmp_path.rglob("*.png")) == [source]
    np.testing.assert_array_equal(read(source), NOISY[:30])
    assert "1 written" in cli("denoise", source, "-o", tmp_path / "out", "--model", DENOISER).err
    expected = denoisenet.denoise(NOISY[:30], DENOISER)
    np.testing.assert_array_equal(read(tmp_path / "out/a.png"), expected)


def test_a_folder_run_names_all_that_it_did_not_do(tmp_path, cli, monkeypatch):
    folder, listdir = tmp_path / "in", os.listdir
    for name in ("a.png", "locked/b.png", "z/c.png"):
        save(folder / name, NOISY)
    for name in ("a.gif", "z/b.GIF", "c.psd", "README", ".hidden.gif"):
        (folder / name).write_text("something else")
    for name, target in {"z/up": "..", "self": "self", "ring.png": "ring.png"}.items():
        (folder / name).symlink_to(target)
    (folder / "gone.png").symlink_to("nowhere")

    def guarded(path):  # permissions don't stop root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", guarded)
    err = cli("denoise", folder, "-o", tmp_path / "out", "--model", DENOISER, status=1).err
    assert "2 written, 0 skipped as already finished, 2 failed" in err
    assert "2 .gif, 1 without an extension, 1 .psd" in err
    assert f"can't read {folder}/locked: Permission denied" in err
    assert f"can't read {folder}/gone.png" in err
    for name in ("z/up", "self", "ring.png"):
        assert f"{folder}/{name} is a link that leads in a circle" in err


def lettering(blur=0):
    canvas = Image.new("L", (160, 48))
    ImageDraw.Draw(canvas).text((6, 6), "Jiffy quiz", 255, ImageFont.load_default(30))
    return np.array(canvas.filter(ImageFilter.GaussianBlur(blur)))


@pytest.mark.parametrize("blur", [0, 1])
@pytest.mark.parametrize(
    "form",
    [
        lambda cover: cover,
        lambda cover: cover * np.uint16(257),
        lambda cover: np.dstack([np.full_like(cover, 255)] * 3 + [cover]),
    ],
)
def test_a_soft_edge_counts_as_masked(blur, form, tmp_path):
    mask = read_mask(save(tmp_path / "mask.png", form(lettering(blur))))
    np.testing.assert_array_equal(mask, lettering(blur) > 0)


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_a_jpeg_masks_ringing_does_not(quality, tmp_path):
    hard = lettering() > 127
    jpeg = save(tmp_path / "hard.jpg", hard * np.uint8(255), quality=quality)
    for path in (jpeg, save(tmp_path / "saved_again.png", read(jpeg))):
        np.testing.assert_array_equal(read_mask(path), hard)
    soft = read_mask(save(tmp_path / "soft.jpg", lettering(1), quality=quality))
    assert soft[lettering(1) > 60].all()
    assert soft[lettering(1) == 0].mean() < 0.01
