"""Runs of format 1, as 0.1.0 wrote them, serve every verb. `test_pins` has their pixels."""

import json

import keras
import numpy as np
import pytest

import denoisenet
from denoisenet.export import exporter
from denoisenet.geometry import DEFAULT_SIGNATURE
from denoisenet.inference.runtimes import RUNTIMES
from denoisenet.models.saving import load_model
from denoisenet.runs import Run
from tests.helpers import SAMPLES, add_noise, psnr, read, sample, save
from tests.pins import SIZE, STORED

RUNS = STORED / "format_1"
CLEAN = sample(size=SIZE)


@pytest.mark.parametrize("run", sorted(RUNS.iterdir()), ids=lambda run: run.name)
def test_a_stored_run_restores_evaluates_and_exports(run, tmp_path, cli, monkeypatch):
    verb = "inpaint" if run.name == "inpainter" else "denoise"
    clean, noisy = save(tmp_path / "a.png", CLEAN), save(tmp_path / "b.png", add_noise(CLEAN))
    expected = getattr(denoisenet, verb)(read(noisy), run)
    cli(verb, noisy, "-o", tmp_path / "c.png", "--model", run)
    np.testing.assert_array_equal(read(tmp_path / "c.png"), expected)
    scores = json.loads(
        cli("evaluate", "--clean", clean, "--noisy", noisy, "--model", run, "--json").out
    )
    assert scores["mean"]["psnr_after"] == pytest.approx(psnr(CLEAN, expected))

    monkeypatch.setattr(
        exporter, "_probe_images", lambda _: [np.full((1, *SIZE, 3), 0.5, "f4")] * 2
    )
    cli("export", "--model", run, "--format=litert", "-o", tmp_path / "export")
    image = read(noisy)[None] / np.float32(255)
    exported = RUNTIMES["litert"](tmp_path / "export", 1)(DEFAULT_SIGNATURE, {"image": image})
    by_keras = keras.saving.load_model(run / "model.keras")(image).numpy().clip(0, 1)
    for result in (exported["restored"], by_keras):
        assert np.mean(np.abs(result[0] * 255 - expected) > 1) < 0.01


@pytest.mark.parametrize(("preset", "name"), [("denoise", "denoiser"), ("inpaint", "inpainter")])
def test_training_goes_on_from_a_stored_run(preset, name, tmp_path, cli):
    short = ("--steps=1", "--batch_size=2", "--patch_size=32", "--learning_rate=1e-9")
    cli(
        "train",
        "--preset",
        preset,
        "--init",
        RUNS / name,
        "--data",
        SAMPLES,
        "-o",
        tmp_path,
        *short,
    )
    old, new = (load_model(Run(folder).keras_file) for folder in (RUNS / name, tmp_path))
    for before, after in zip(old.get_weights(), new.get_weights(), strict=True):
        np.testing.assert_allclose(after, before, atol=1e-6)
    restore, noisy = getattr(denoisenet, preset), add_noise(CLEAN)
    np.testing.assert_allclose(restore(noisy, tmp_path), restore(noisy, RUNS / name) * 1.0, atol=1)


def test_adapting_a_stored_run_to_synthetic_noise_gains(tmp_path, cli):
    start, noisy = RUNS / "denoiser", add_noise(sample(), 40)
    arguments = ("train", "--init", start, "--data", SAMPLES, "--noise=gauss:40", "-o", tmp_path)
    cli(*arguments, "--steps=60", "--batch_size=4", "--patch_size=32", "--learning_rate=0.01")
    before, after = (psnr(sample(), denoisenet.denoise(noisy, run)) for run in (start, tmp_path))
    assert after > before + 2
