import dataclasses
import functools
import json
import zipfile

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import denoisenet
from denoisenet import baselines, metrics
from denoisenet.catalog import describe
from denoisenet.inference.model import Model
from denoisenet.inference.runtimes import RUNTIMES
from denoisenet.inference.unit_tiles import run_tile
from denoisenet.models.autoencoder import PatchSsda, Ssda, ZoneSsda
from denoisenet.models.inpainter import _signs_of_ink
from denoisenet.models.mlp import PatchMlp
from denoisenet.models.patches import PatchGrid, hann
from denoisenet.models.saving import load_model, save_model
from denoisenet.runs import SHIPPED, find_run, shipped_names
from tests.helpers import add_noise, sample


@given(st.integers(2, 7), st.integers(1, 3), st.sampled_from([1, 3]))
def test_patches_are_cut_and_blended_as_by_loops(size, stride, channels):
    stride, rng = min(stride, size), np.random.default_rng(0)
    grid = PatchGrid(size, stride, channels, hann(size))
    image = rng.random((8 * stride + 6 * stride, 15 * stride, channels), np.float32)
    patches = grid.extract(image[None]).numpy()[0]
    others = rng.random(patches.shape, np.float32)
    total, weight = np.zeros_like(image), np.zeros_like(image)
    for row, column in np.ndindex(patches.shape[:2]):
        region = np.s_[row * stride : row * stride + size, column * stride : column * stride + size]
        np.testing.assert_array_equal(patches[row, column], image[region].ravel())
        total[region] += others[row, column].reshape(size, size, channels) * hann(size)[..., None]
        weight[region] += hann(size)[..., None]
    inner = (slice(grid.border, -grid.border or None),) * 2
    np.testing.assert_allclose(
        grid.blend(others[None]).numpy()[0][inner], total[inner] / weight[inner], atol=1e-5
    )


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 9, 1), (17, 10, 3)])
def test_an_identity_mlp_restores_every_pixel_at_any_size(shape):
    model = PatchMlp(5, [75])
    model.set_weights([np.eye(75), np.zeros(75)] * 2)
    image = np.random.default_rng(0).random((2, *shape), np.float32)
    np.testing.assert_allclose(model(image), image, atol=1e-5)


def test_tanh_sees_pixels_from_minus_one_to_one():
    model = PatchMlp(1, [3], "tanh")
    model.set_weights([np.eye(3), np.zeros(3)] * 2)
    pixels = np.array([[0, 0.5, 1]], np.float32)
    np.testing.assert_allclose(
        model.denoise_patches(pixels), (np.tanh([[-1, 0, 1]]) + 1) / 2, atol=1e-6
    )


def test_ssda_is_the_papers_formula_and_feedback_repeats_it():
    once, twice = Ssda((4, 3), [5]), Ssda((4, 3), [5], feedback=1)
    rng = np.random.default_rng(0)
    w1, b1, w2, b2 = weights = [rng.normal(size=w.shape) for w in once.get_weights()]
    once.set_weights(weights)
    twice.set_weights(weights)
    image = rng.random((1, 4, 3, 1), np.float32)
    hidden = 1 / (1 + np.exp(-(image.ravel() @ w1[0] + b1)))
    np.testing.assert_allclose(
        once(image).numpy().ravel(), 1 / (1 + np.exp(-(hidden @ w2[0] + b2))), atol=1e-6
    )
    np.testing.assert_allclose(twice(image), once(once(image)), atol=1e-6)


@given(st.integers(1, 23), st.integers(1, 23), st.integers(2, 12))
def test_zones_cover_any_size_without_seams(height, width, zone):
    model = ZoneSsda((height, width), zone, [2])
    model.reconstruct = lambda vectors: vectors
    image = np.random.default_rng(0).random((2, height, width, 1), np.float32)
    np.testing.assert_allclose(model.restore(image), image, atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: PatchMlp(4, [6, 5], "tanh"),
        lambda: Ssda((8, 6), [4, 3]),
        lambda: PatchSsda(4, [5, 5], 1),
        lambda: ZoneSsda((8, 6), 4, [3]),
    ],
)
def test_models_survive_saving_with_our_loader_and_with_keras(make, tmp_path):
    model, image = make(), np.random.default_rng(0).random((1, 8, 6, 3), np.float32)
    save_model(model, tmp_path / "model.keras")
    for load in (load_model, keras.saving.load_model):
        np.testing.assert_array_equal(load(tmp_path / "model.keras")(image), model(image))


@pytest.mark.parametrize(
    "change",
    [
        {"class_name": "Lambda"},
        {
            "config": {
                "activation": {"module": "builtins", "class_name": "function", "config": "print"}
            }
        },
    ],
)
def test_loading_builds_nothing_that_the_file_names(change, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr(
            "config.json", json.dumps({"class_name": "PatchMlp", "config": {}} | change)
        )
    with pytest.raises(denoisenet.DenoisenetError, match=r"not a denoisenet model|plain value"):
        load_model(tmp_path / "model.keras")


METERED = ["denoise", "denoise_fast"]


def in_tensorflow(name):
    """What `--device gpu` runs, on the CPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RUNTIMES, "keras", functools.partial(RUNTIMES["keras"], device="CPU"))
        return Model(describe(name), "gpu")


@pytest.mark.parametrize("name", shipped_names())
def test_litert_agrees_with_the_keras_model(name):
    noisy = add_noise(sample(size=(45, 70)), 10)
    noisy[20:22] = 255
    restore = denoisenet.inpaint if name == "inpaint" else denoisenet.denoise
    result = restore(noisy, name).astype(int)
    by_keras = (
        load_model(find_run(name).keras_file)(noisy[None] / np.float32(255)).numpy()[0].clip(0, 1)
    )
    by_engine = restore(noisy, in_tensorflow(name))
    allowed = 0.002 if name in ("inpaint", *METERED) else 0  # a rounding error can tip a gate
    levels = 3 if name in METERED else 1  # int8 rounds inside the network too
    assert np.mean(np.abs(result - by_keras * 255) > levels) <= allowed
    assert np.mean(np.abs(result - by_engine) > levels) <= allowed


@pytest.mark.parametrize("name", shipped_names())
def test_litert_agrees_on_flat_areas_and_in_wide_holes(name):
    """There sums fall to zero, and only a small constant keeps a quotient finite."""
    engines = denoisenet.load(name), in_tensorflow(name)
    side = 96 + 2 * engines[0].geometry.border
    hole = np.zeros((side, side), bool)
    hole[20:70, 20:70] = True
    for level in (0, 0.5, 1):
        tile = sample(size=(side, side)) / np.float32(255)
        tile[hole] = level
        if name in METERED:
            lite, full = (denoisenet.denoise(tile, engine) for engine in engines)
        elif name == "inpaint":
            planes = dict.fromkeys(("belief", "opacity"), -np.float32(hole[None, ..., None]))
            lite, full = (e.run("repair", image=tile[None], **planes)["restored"] for e in engines)
        else:
            lite, full = (run_tile(engine, tile, hole)[0] for engine in engines)
        assert np.abs(lite - full).max() < 1 / 255


def test_a_result_that_is_not_a_number_is_refused(monkeypatch):
    monkeypatch.setitem(
        RUNTIMES, "litert", lambda *_: lambda _, x: {"restored": x["image"] * np.nan}
    )
    with pytest.raises(denoisenet.DenoisenetError, match="not numbers"):
        denoisenet.denoise(sample(size=(16, 16)), Model(describe("thesis_relu")))


@pytest.mark.parametrize("name", [*shipped_names(), "dct"])
def test_tiles_equal_the_whole_image(name, monkeypatch):
    model = denoisenet.load(name, sigma=25 if name == "dct" else None)
    side = 2 * model.geometry.overlap + 101
    image = add_noise(
        np.tile(sample(), (4, 4, 1))[:side, : side + 2], 5 if name == "inpaint" else 25
    )
    image[::40] = 0
    restore = denoisenet.inpaint if name == "inpaint" else denoisenet.denoise
    results = []
    for tile in (1000, 56):
        monkeypatch.setattr(model, "geometry", dataclasses.replace(model.geometry, tile=tile))
        results.append(restore(image, model).astype(int))
    assert np.abs(results[0] - results[1]).max() <= 1


def test_the_signs_of_ink_turn_on_single_grey_levels():
    levels = np.array([[0, 0, 255, 250], [0, 90, 90, 250], [9, 9, 9, 9]], np.float32)
    centred = np.repeat(levels[None, ..., None] / 127.5 - 1, 3, axis=3)
    signs = np.asarray(_signs_of_ink(centred))[0, :2, :3]
    np.testing.assert_allclose(signs[..., 0], [[1, 1, 1], [1, 0, 0]], atol=1e-4)
    np.testing.assert_allclose(signs[..., 3], [[1, 0, 0], [0, 1, 0]], atol=1e-4)
    np.testing.assert_allclose(signs[..., 4], [[1, 0, 0], [0, 0, 0]], atol=1e-4)


def test_the_shipped_weights_stay_under_20_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 20e6


def test_dct_equals_a_patch_by_patch_reference():
    image = add_noise(sample(size=(36, 38))) / np.float32(255)
    planes, total = fft.dct(image, norm="ortho"), np.zeros(image.shape)
    for row, column in np.ndindex(21, 23):
        region = np.s_[row : row + 16, column : column + 16]
        spectrum = fft.dctn(planes[region], axes=(0, 1), norm="ortho")
        keep = np.abs(spectrum) > 3 * 25 / 255
        keep[0, 0] = True
        total[region] += fft.idctn(spectrum * keep, axes=(0, 1), norm="ortho")
    expected = fft.idct(total / 256, norm="ortho")
    np.testing.assert_allclose(
        baselines.dct_denoise(image, 25)[15:-15, 15:-15], expected[15:-15, 15:-15], atol=2e-4
    )


@given(st.integers(11, 30), st.sampled_from([1, 3]), st.integers(1, 60))
def test_metrics_match_scikit_image(size, channels, sigma):
    clean = sample(size=size)[..., :channels]
    noisy = add_noise(clean, sigma)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert metrics.psnr(clean, noisy, 255) == pytest.approx(peak_signal_noise_ratio(clean, noisy))
    assert metrics.ssim(clean, noisy, 255) == pytest.approx(
        structural_similarity(clean, noisy, **options)
    )
