"""Noisy images in tiles, each with the starting model's result and a noise model of its own.

One noise model for a whole set would fail as soon as two images differ in exposure or gain.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from denoisenet.arrays import Array
from denoisenet.datasets.store import ImageStore, Plane, spool
from denoisenet.image.page import Source
from denoisenet.image.shapes import array_page
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.model import Model
from denoisenet.inference.stream import Treatment
from denoisenet.inference.tiling import tiles
from denoisenet.training.noise_model import NoiseModel

_TILE = 320
_MEASURED_CROPS = 24


class NoisyCrop(NamedTuple):
    noisy: Array
    denoised: Array
    noise: NoiseModel


def denoised(image: Array, model: Model) -> Array:
    page = dataclasses.replace(array_page(image), levels=(0, 1))
    source = Source(functools.partial(iter, [page]), 1)
    return next(Treatment(model, DenoiseOptions()).restore(source)).page.pixels


def _denoised_tiles(images: ImageStore, model: Model, most: int, rng: Generator) -> Iterator[Plane]:
    geometry = dataclasses.replace(model.geometry, tile=_TILE, overlap=0)
    places = [
        (plane, tile)
        for plane in images.planes
        for tile in tiles(plane.pixels.shape[0], plane.pixels.shape[1], geometry)
    ]
    for index in sorted(rng.permutation(len(places))[:most]):
        plane, tile = places[index]
        noisy = plane._replace(pixels=tile.cut(plane.pixels)).unit()
        yield Plane(np.dstack([noisy, denoised(noisy, model)])[tile.keep], 0, 1)


class NoisySet:
    """A random choice of at most `most` tiles, so that a short run on a huge set starts soon."""

    def __init__(self, images: ImageStore, model: Model, most: int, rng: Generator) -> None:
        self.store = spool(_denoised_tiles(images, model, most, rng))
        self._noises = []
        for plane in self.store.planes:
            tile = ImageStore([plane])
            side = tile.fitting_side(64)
            crops = np.stack([tile.random_crop(side, rng) for _ in range(_MEASURED_CROPS)])
            self._noises.append(NoiseModel(*np.split(crops, 2, axis=3)))

    def neighbour_correlation(self) -> float:
        return float(np.median([noise.neighbour_correlation() for noise in self._noises]))

    def random_crop(self, size: int, rng: Generator) -> NoisyCrop:
        index = self.store.random_index(rng)
        noisy, result = np.split(self.store.sensor_crop(index, size, rng), 2, axis=2)
        return NoisyCrop(noisy, result, self._noises[index])
