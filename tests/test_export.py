import io
import json
import re
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import onnx
import pytest
import tensorflow as tf
from PIL import Image

import denoisenet
from denoisenet.export import FORMATS, exporter, writers
from denoisenet.export.decoding import decoded
from denoisenet.inference.runtimes import RUNTIMES
from denoisenet.models.base import Signature
from denoisenet.models.saving import load_model
from denoisenet.training.settings import make_settings
from denoisenet.training.train import train
from tests.helpers import ROOT, add_noise, make_faces, psnr, read, sample
from tests.pins import STORED
from tests.test_safe_writing import room_for

LOADER = """
import sys, numpy as np
sys.modules["denoisenet"] = None
for format, path in zip(sys.argv[2::2], sys.argv[3::2]):
    if format == "saved_model":
        import tensorflow as tf
        model = tf.saved_model.load(path)
        run = lambda x: model.signatures["serving_default"](image=x)["restored"]
    elif format == "litert":
        from ai_edge_litert.interpreter import Interpreter
        runner = Interpreter(path).get_signature_runner("serving_default")
        run = lambda x: runner(image=x)["restored"]
    else:
        import onnxruntime
        session = onnxruntime.InferenceSession(path)
        run = lambda x: session.run(["restored"], {"image": x})[0]
    images = np.load(sys.argv[1]).values()
    np.savez(path + ".npz", *(run(image[None] / np.float32(255)) for image in images))
"""
IMAGES = [add_noise(sample(size=(41, 67))), add_noise(sample(size=(64, 9), grey=True))[..., None]]


def check_exports(cli, folder, model, images, formats=FORMATS, sigma=None):
    arguments = []
    for format in formats:
        cli(
            "export",
            "--model",
            model,
            "--format",
            format,
            "--output",
            folder / format,
            *([f"--sigma={sigma}"] if sigma else []),
        )
        arguments += [format, folder / format]
    np.savez(folder / "images.npz", *images)
    subprocess.run([sys.executable, "-c", LOADER, folder / "images.npz", *arguments], check=True)
    for format in formats:
        for image, result in zip(images, np.load(folder / f"{format}.npz").values(), strict=True):
            expected = (
                denoisenet.inpaint(image)
                if model == "inpaint"
                else denoisenet.denoise(image, model, sigma=sigma)
            )
            levels = 3 if model == "denoise" else 1  # the command runs in int8
            assert np.mean(np.abs(result[0] * 255 - expected) > levels) <= (
                0.005 if model == "inpaint" else 0
            )


def test_the_denoiser_exports_with_its_notes_and_a_bytes_signature(tmp_path, cli):
    check_exports(cli, tmp_path, "denoise", IMAGES)
    notes = json.loads((tmp_path / "saved_model/assets.extra/denoisenet.json").read_text())
    assert notes["tile_overlap"] == denoisenet.load().geometry.overlap
    assert notes["megabytes_per_megapixel"] > 10
    assert "tile_overlap" in onnx.load(tmp_path / "onnx").metadata_props[0].value
    assert b"tile_overlap" in (tmp_path / "litert").read_bytes()

    loaded = tf.saved_model.load(str(tmp_path / "saved_model"))
    with_alpha = np.dstack([IMAGES[0], IMAGES[0][..., 0]])
    palette = Image.fromarray(IMAGES[0]).quantize()
    palette.save(tmp_path / "palette.bmp")
    files = [
        imagecodecs.png_encode(with_alpha),
        imagecodecs.png_encode(IMAGES[0] * np.uint16(250)),
        imagecodecs.jpeg8_encode(IMAGES[1][..., 0]),
        (tmp_path / "palette.bmp").read_bytes(),
    ]
    answers = loaded.signatures["serving_bytes"](image_bytes=tf.constant(list(map(bytes, files))))[
        "restored_bytes"
    ]
    narrow, wide, grey, colours = map(imagecodecs.png_decode, answers.numpy())
    expected = denoisenet.denoise(palette.convert("RGB"))
    np.testing.assert_allclose(colours, expected.astype(int), atol=3)
    expected = np.dstack([denoisenet.denoise(IMAGES[0]), IMAGES[0][..., 0]])
    np.testing.assert_allclose(narrow, expected.astype(int), atol=3)
    np.testing.assert_array_equal(narrow[..., 3], expected[..., 3])
    assert (wide.dtype, grey.dtype, grey.shape) == (np.uint16, np.uint8, (64, 9))


def test_an_exported_inpainter_finds_marks_or_takes_a_mask(tmp_path, cli, monkeypatch):
    # An export searches once, and does not look again for an ink.
    monkeypatch.setattr("denoisenet.inference.search.one_ink", lambda *_: None)
    check_exports(cli, tmp_path, "inpaint", IMAGES)
    clean = read(ROOT / "data/samples/cat.png")[:171, :203]
    marked = read(ROOT / "data/marked.png")[:171, :203]
    mask = (marked != clean).any(axis=2)
    inputs = {"image": marked[None] / np.float32(255), "mask": np.float32(mask[None, ..., None])}
    by_mask, blind = (psnr(clean, denoisenet.inpaint(marked, mask=m)) for m in (mask, None))
    for format in FORMATS:
        run = RUNTIMES[format](tmp_path / format, 1)
        result = 255 * run("serving_masked", inputs)["restored"][0]
        np.testing.assert_allclose(result[~mask], marked[~mask], atol=1e-3)
        assert psnr(clean, result) > by_mask - 0.3
        result = 255 * run("serving_default", {"image": inputs["image"]})["restored"][0]
        assert psnr(clean, result) > max(blind - 0.5, psnr(clean, marked) + 6)


@pytest.mark.parametrize(("model", "sigma"), [("thesis_relu", None), ("dct", 25)])
def test_the_other_named_models_export(model, sigma, tmp_path, cli):
    check_exports(cli, tmp_path, model, IMAGES, ("litert", "onnx"), sigma)


def test_a_face_model_exports_at_its_fixed_size(tmp_path, cli):
    faces = make_faces(tmp_path / "faces")
    run = train(
        make_settings("ssda_zones", data=faces, zone_size=8, width=4, steps=20), tmp_path / "run"
    )
    face = read(faces / "00.png")
    check_exports(cli, tmp_path, run.folder, [face[..., None], add_noise(np.dstack([face] * 3))])


def test_an_export_that_disagrees_is_not_written(tmp_path, cli, monkeypatch):
    def write_wrongly(model, path):
        halve = Signature(lambda image: {"restored": image * 0.5}, {"image": (None,) * 4})
        path.write_bytes(writers.signatures_to_litert({"serving_default": halve}))

    monkeypatch.setitem(writers.WRITERS, "litert", (write_wrongly, writers.note_litert))
    assert (
        "disagrees"
        in cli("export", "--format=litert", "--output", tmp_path / "a.tflite", status=1).err
    )
    assert not list(tmp_path.iterdir())


def test_overwrite_spares_a_folder_that_is_no_export(tmp_path, cli):
    (tmp_path / "mine.txt").write_text("keep")
    assert "not replaced" in cli("export", "--output", tmp_path, "--overwrite", status=1).err


@pytest.mark.parametrize(("bits", "grey"), [(8, False), (8, True), (4, False), (1, False)])
@pytest.mark.parametrize("top_down", [False, True])
def test_a_palette_bmp_is_served_in_its_colours(bits, grey, top_down):
    rng = np.random.default_rng(0)
    palette = rng.integers(256, size=(2**bits, 1 if grey else 3)) + np.zeros(3, int)
    indices = rng.integers(2**bits, size=(5, 11, 1), dtype=np.uint8)
    rows = np.packbits(np.unpackbits(indices, axis=2)[..., -bits:].reshape(5, -1), axis=1)
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))
    table = np.pad(palette, ((0, 0), (0, 1))).astype(np.uint8).tobytes()
    header = 54 + len(table), 40, 11, -5 if top_down else 5, 1, bits
    file = struct.pack("<2s8xIIiiHH24x", b"BM", *header) + table + rows.tobytes()
    expected = np.array(Image.open(io.BytesIO(file)).convert("RGB"))[..., : 1 if grey else 3]
    np.testing.assert_array_equal(decoded(tf.constant(file), tf.uint8), expected)


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_that_a_full_disk_cuts_leaves_the_old_one(format, tmp_path, cli, monkeypatch):
    run, old = STORED / "format_1/patch_mlp", tmp_path / "out/old"
    old.parent.mkdir()
    old.write_bytes(b"old")
    write, note = writers.WRITERS[format]
    write(load_model(run / "model.keras"), tmp_path / "whole")
    size = max(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    monkeypatch.setattr(
        exporter, "_probe_images", lambda geometry: [np.zeros((1, 1, 1, 1), "f4")] * 2
    )

    def cut_notes(path, notes):
        with room_for(99 if path.is_dir() else path.stat().st_size // 2):
            note(path, notes)

    arguments = ("export", "--model", run, "--format", format, "--output", old, "--overwrite")
    for limit in (size // 2, size - 200):
        with room_for(limit):
            assert re.search("can't write|not written", cli(*arguments, status=1).err)
    monkeypatch.setitem(writers.WRITERS, format, (write, cut_notes))
    monkeypatch.setattr(exporter, "_run_elsewhere", lambda *_: ([None] * 2, [0, 0]))
    monkeypatch.setattr(exporter, "_check", lambda *_: None)
    assert "can't write" in cli(*arguments, status=1).err
    assert [(path, path.read_bytes()) for path in old.parent.iterdir()] == [(old, b"old")]
