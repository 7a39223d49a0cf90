"""What adapting on pairs takes from them, and what it leaves out."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from denoisenet.corruptions import noise
from denoisenet.datasets.store import ImageStore, Plane
from denoisenet.training import pairs
from denoisenet.training.devices import process_devices
from denoisenet.training.loop import Loop
from denoisenet.training.settings import make_settings
from denoisenet.training.task import Stage, Task
from tests.helpers import sample

CLEAN = [0.2 + 0.6 * sample(name, 128) / np.float32(255) for name in ("cat", "coffee", "rocket")]


def store_of(damage, images=CLEAN):
    rng = np.random.default_rng(0)
    return ImageStore(
        [Plane(np.dstack([damage(clean, rng), clean]) * 255) for clean in images],
    )


def offsets(store):
    return [255 * np.subtract(*np.split(pair.unit(), 2, 2)).mean((0, 1)) for pair in store.planes]


def lettering(clean, rng):
    return np.where(rng.random((*clean.shape[:2], 1)) < 0.4, rng.integers(2), clean)


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda clean, rng: noise.gaussian(clean, rng, 4), True),
        (lambda clean, rng: noise.poisson(clean, rng, 5), True),
        (lambda clean, rng: noise.impulse(clean, rng, 0.1), True),
        (lambda clean, rng: noise.gaussian(0.8 * clean, rng, 4), False),
        (lambda clean, rng: noise.gaussian(clean + 0.1, rng, 4), False),
        (lambda clean, rng: ndimage.uniform_filter(clean, (3, 3, 1)), False),
        (lambda clean, rng: clean, False),
    ],
)
def test_noise_is_told_from_damage_that_follows_the_picture(damage, expected):
    assert pairs.is_noise(store_of(damage), np.random.default_rng(0)) == expected


@pytest.mark.parametrize("sensor_offset", [0, 6])
@pytest.mark.parametrize("channels", [(3, 3, 3), (1, 1, 1), (3, 1, 3)])
def test_drifting_light_goes_and_the_sensors_own_offset_stays(sensor_offset, channels):
    drifts = iter([-1.4, 0.3, 1.1])

    def damage(clean, rng):
        return noise.quantise(noise.gaussian(clean + (sensor_offset + next(drifts)) / 255, rng, 4))

    store = store_of(damage, [c[..., :n] for c, n in zip(CLEAN, channels, strict=True)])
    steady = pairs.without_drift(store, np.random.default_rng(0))
    np.testing.assert_allclose(np.concatenate(offsets(steady)), sensor_offset, atol=0.2)
    np.testing.assert_allclose(steady[0][..., 0], store[0][..., 0], atol=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        lettering,
        lambda clean, rng: noise.impulse(clean, rng, 0.3),
        lambda clean, rng: noise.poisson(clean, rng, 1),
    ],
)
def test_lopsided_damage_is_not_taken_for_drift(damage):
    store = store_of(damage)
    steady = pairs.without_drift(store, np.random.default_rng(0))
    np.testing.assert_allclose(offsets(steady), offsets(store), atol=2.5)


@pytest.mark.parametrize("channels", [1, 3])
def test_an_overlay_changes_the_picture_and_keeps_the_noise(channels):
    faint = [0.4 + 0.2 * clean[..., :channels] for clean in CLEAN]
    store, changed = store_of(lambda clean, rng: noise.gaussian(clean, rng, 4), faint), 0
    for seed in range(20):
        plain, overlaid = (
            make(store, 32, np.random.default_rng(seed))
            for make in (pairs.random_pair, pairs.overlaid_pair)
        )
        np.testing.assert_allclose(np.subtract(*overlaid), np.subtract(*plain), atol=1e-6)
        assert overlaid[0].dtype == np.float32
        changed += not np.allclose(overlaid[1], plain[1])
    assert 6 < changed < 18


def test_a_small_gain_keeps_the_mean_of_the_first_and_the_best_weights(tmp_path):
    def trained(trusted_gain):
        weight = keras.Variable(np.zeros(1, np.float32))
        batches = tf.data.Dataset.from_tensors((1.0,)).repeat()
        stage = Stage([weight], keras.optimizers.SGD(1.0), lambda _: batches, lambda x: -x * weight)
        task = Task(
            SimpleNamespace(weights=[weight]),
            [stage],
            lambda: {"validation_loss": -weight.numpy().item()},
            preview=None,
            fingerprint="",
            keep_best=True,
            trusted_gain=trusted_gain,
        )
        settings = make_settings(noisy="unused", steps=2)
        Loop(task, settings, process_devices(), tmp_path / "checkpoint.npz", print).run()
        return weight.numpy().item()

    assert (trained(1.5), trained(3)) == (2, 1)
