import json
import subprocess
import sys

import imagecodecs
import numpy as np
import onnx
import pytest
import tensorflow as tf

import denoisenet
from denoisenet.export import FORMATS, writers
from denoisenet.training.settings import make_settings
from denoisenet.training.train import train
from tests.helpers import add_noise, make_faces, read, sample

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
            assert np.mean(np.abs(result[0] * 255 - expected) > 1) <= (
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
    files = [
        imagecodecs.png_encode(with_alpha),
        imagecodecs.png_encode(IMAGES[0] * np.uint16(250)),
        imagecodecs.jpeg8_encode(IMAGES[1][..., 0]),
    ]
    answers = loaded.signatures["serving_bytes"](image_bytes=tf.constant(list(map(bytes, files))))[
        "restored_bytes"
    ]
    narrow, wide, grey = map(imagecodecs.png_decode, answers.numpy())
    np.testing.assert_allclose(narrow, denoisenet.denoise(with_alpha).astype(int), atol=1)
    assert (wide.dtype, grey.dtype, grey.shape) == (np.uint16, np.uint8, (64, 9))


@pytest.mark.parametrize(
    ("model", "sigma"), [("inpaint", None), ("thesis_relu", None), ("dct", 25)]
)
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
        path.write_bytes(writers.to_litert(lambda image: image * 0.5, writers._spec(model)))

    monkeypatch.setitem(writers.WRITERS, "litert", (write_wrongly, writers.note_litert))
    assert (
        "disagrees"
        in cli("export", "--format=litert", "--output", tmp_path / "a.tflite", status=1).err
    )
    assert not list(tmp_path.iterdir())


def test_overwrite_spares_a_folder_that_is_no_export(tmp_path, cli):
    (tmp_path / "mine.txt").write_text("keep")
    assert "not replaced" in cli("export", "--output", tmp_path, "--overwrite", status=1).err
