import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import denoisenet
from denoisenet.arrays import to_uint8
from denoisenet.corruptions import noise
from denoisenet.datasets.store import ImageStore, Plane
from denoisenet.training.noise_model import NoiseModel
from denoisenet.training.noisy_set import NoisyCrop, NoisySet
from denoisenet.training.self_supervision import BLIND_SPOT, RISK
from tests.helpers import add_noise, sample, save

FLAT = np.full((40, 48, 48, 1), 0.5, np.float32)


def rng(seed=0):
    return np.random.default_rng(seed)


def batch(method, noisy):
    model, generator = NoiseModel(noisy, FLAT), rng(1)
    samples = [method.sample(NoisyCrop(crop, FLAT[0], model), generator) for crop in noisy]
    return [np.stack(part) for part in zip(*samples, strict=True)]


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize(
    "denoise",
    [
        lambda images: images,
        lambda images: 0.5 + 0.3 * (images - 0.5),
        lambda images: np.maximum(images, 0.5),
        lambda images: ndimage.uniform_filter(images, 3, axes=(1, 2)),
    ],
)
def test_the_risk_is_one_plus_the_true_error(denoise, skewed):
    noisy = noise.amplified(FLAT, rng(), 4, 0.5) if skewed else noise.gaussian(FLAT, rng(), 15)
    left = np.mean((denoise(noisy) - FLAT) ** 2) / noisy.var()
    assert np.mean(RISK.losses(denoise, *batch(RISK, noisy))) == pytest.approx(1 + left, abs=0.06)


def test_hidden_pixels_weigh_as_much_as_the_starting_model():
    noisy = noise.gaussian(FLAT, rng(), 15)
    inputs, targets, weights = batch(BLIND_SPOT, noisy)
    hidden = targets != FLAT
    np.testing.assert_array_equal(targets[hidden], noisy[hidden])
    assert np.mean(inputs[hidden] == noisy[hidden]) < 0.005
    assert np.sum(weights[hidden] ** 2) == pytest.approx(np.sum(weights[~hidden] ** 2), rel=0.05)


def test_each_image_gets_its_own_noise_level():
    grey = np.full((96, 96, 1), 128, np.uint8)
    store = ImageStore([Plane(add_noise(grey, sigma)) for sigma in (8, 40)])
    images, generator = NoisySet(store, denoisenet.load(), 9, rng()), rng(1)
    crops = [images.random_crop(64, generator) for _ in range(12)]
    assert {round(crop.noisy.std() * 255 / 8) for crop in crops} == {1, 5}
    for crop in crops:
        assert crop.noise.variance**0.5 == pytest.approx(crop.noisy.std(), rel=0.12)


@given(st.integers(1, 700), st.integers(1, 40), st.sampled_from([1, 3]))
def test_tiles_hold_every_pixel_once(height, width, channels):
    pixels = rng().integers(0, 256, (height, width, channels), np.uint8)
    images = NoisySet(ImageStore([Plane(pixels)]), denoisenet.load(), 9, rng())
    tiles = [plane.pixels[..., :channels] for plane in images.store.planes]
    np.testing.assert_array_equal(to_uint8(np.vstack(tiles)), pixels)


def test_correlated_noise_gives_a_run_with_the_starting_weights(tmp_path, cli):
    noisy = to_uint8(noise.correlated(sample(size=200) / np.float32(255), rng()))
    save(tmp_path / "noisy/a.png", noisy)
    err = cli("train", "--noisy", tmp_path / "noisy", "--steps=3", "-o", tmp_path / "run").err
    assert "shared between neighbouring pixels" in err
    assert "keeps its starting weights" in err
    adapted = denoisenet.denoise(noisy, tmp_path / "run")
    np.testing.assert_array_equal(adapted, denoisenet.denoise(noisy))
