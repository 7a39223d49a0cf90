"""Keeps a model from learning the few scenes of a paired set, in place of its noise."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from denoisenet.arrays import Array, add_clipped, with_channels
from denoisenet.datasets.pipelines import Batch
from denoisenet.datasets.scenes import turn
from denoisenet.datasets.store import ImageStore, Plane

_MEASURED_CROPS = 200
_MEASURED_PIXELS = 50_000
_MAX_EXPLAINED = 0.3
_OVERLAID_SHARE = 0.6


def random_pair(store: ImageStore, size: int, rng: Generator) -> Batch:
    return np.split(store.sensor_crop(store.random_index(rng), size, rng), 2, axis=2)


def is_noise(store: ImageStore, rng: Generator) -> bool:
    """False if much of the damage follows from the clean image, as blur or haze does."""
    side, predictors, damage = store.fitting_side(32), [], []
    for _ in range(_MEASURED_CROPS):
        noisy, clean = random_pair(store, side, rng)
        blurred = ndimage.gaussian_filter(clean, (1.5, 1.5, 0))
        predictors.append(np.stack([np.ones_like(clean), clean, blurred], -1).reshape(-1, 3))
        damage.append((noisy - clean).ravel())
    inputs, target = np.concatenate(predictors), np.concatenate(damage)
    explained = inputs @ np.linalg.lstsq(inputs, target)[0]
    return bool(np.sum(explained**2) < _MAX_EXPLAINED * np.sum(target**2))


def _offset(pair: Plane, rng: Generator) -> Array:
    """How much brighter each noisy channel is, as far as its mean and its middle values agree.

    Impulses and lettering move only the mean, and sparse photons only the middle.
    """
    height, width = pair.pixels.shape[:2]
    places = rng.choice(height * width, min(height * width, _MEASURED_PIXELS), replace=False)
    chosen = pair._replace(pixels=pair.pixels[None, *np.divmod(places, width)])
    error = np.subtract(*np.split(chosen.unit()[0], 2, axis=1))
    median = np.median(error, axis=0)
    spread = np.median(np.abs(error - median), axis=0)
    middle = error.clip(median - spread, median + spread).mean(axis=0)
    return np.median([error.mean(axis=0), middle, np.zeros_like(middle)], axis=0)


def without_drift(store: ImageStore, rng: Generator) -> ImageStore:
    """Moves each clean image to its noisy one's brightness and colour, as light changes between
    shots. An offset that the pairs agree on belongs to the sensor, and stays to be learned.
    """
    offsets = [_offset(pair, rng) for pair in store.planes]
    table = np.array([np.broadcast_to(offset, 3) for offset in offsets])
    mean = table.mean(axis=0)
    shared = np.where(np.abs(mean) > 2 * table.std(axis=0), mean, 0)
    planes = []
    for pair, offset in zip(store.planes, offsets, strict=True):
        drift = offset - (shared if len(offset) == 3 else shared.mean())
        shift = np.concatenate([np.zeros(len(drift)), drift]) * (pair.white - pair.black)
        planes.append(pair._replace(black=pair.black - shift, white=pair.white - shift))
    return ImageStore(planes)


def overlaid_pair(store: ImageStore, size: int, rng: Generator) -> Batch:
    """A pair, often with another clean crop laid over both sides: new detail under real noise.

    That crop is shrunk, which makes it sharp, and weakens what noise it has. It is added, which
    keeps the sensor's noise as it is.
    """
    pair = random_pair(store, size, rng)
    if rng.random() >= _OVERLAID_SHARE:
        return pair
    zoom = int(rng.integers(2, 4))
    _, clean = random_pair(store, size * zoom, rng)
    detail = turn(clean.reshape(size, zoom, size, zoom, -1).mean(axis=(1, 3)), rng)
    detail = with_channels(detail - detail.mean(axis=(0, 1)), pair[0].shape[2]) * rng.uniform(-1, 1)
    return [add_clipped(side, detail) for side in pair]
