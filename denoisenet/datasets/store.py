"""Decoded training images, kept on disk so that a set may be larger than memory."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from denoisenet.arrays import Array
from denoisenet.image.levels import to_unit

BLOCK = 16


class Plane(NamedTuple):
    """An HxWxC image in its own type, and the values that stand for black and white.

    Those may differ between the channels.
    """

    pixels: Array
    black: float | Array = 0
    white: float | Array = 255

    def unit(self, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        """A region as float32, with black 0 and white 1."""
        return to_unit(self.pixels[rows, columns], self.black, self.white)


class ImageStore:
    """Random access to a list of images."""

    def __init__(self, planes: Sequence[Plane]) -> None:
        self.planes = list(planes)
        self._area_so_far = np.cumsum([p.pixels.shape[0] * p.pixels.shape[1] for p in self.planes])

    def __len__(self) -> int:
        return len(self.planes)

    def __getitem__(self, index: int) -> Array:
        return self.planes[index].unit()

    def random_index(self, rng: Generator) -> int:
        """An image, with a chance that follows its area."""
        return int(np.searchsorted(self._area_so_far, rng.integers(self._area_so_far[-1]), "right"))

    def random_crop(self, size: int, rng: Generator) -> Array:
        """A square from anywhere in the set. Smaller images are mirrored out to `size`."""
        return self._crop(self.planes[self.random_index(rng)], size, rng, 1)

    def sensor_crop(self, index: int, size: int, rng: Generator) -> Array:
        """A flipped square of one image. Never turned, as a sensor's rows and columns differ.

        Half of them start on the grid of JPEG's blocks, as every whole image does.
        """
        crop = self._crop(self.planes[index], size, rng, rng.choice((1, BLOCK)))
        return crop[:: rng.choice((1, -1)), :: rng.choice((1, -1))]

    def fitting_side(self, wanted: int) -> int:
        """A crop size that most of the data can fill, since mirrored noise is not real noise."""
        shapes = np.array([plane.pixels.shape[:2] for plane in self.planes])
        areas = shapes.prod(axis=1)
        fits = np.quantile(shapes.min(axis=1), 0.1, weights=areas, method="inverted_cdf")
        return max(BLOCK, min(wanted, int(fits)) // BLOCK * BLOCK)

    @staticmethod
    def _crop(plane: Plane, size: int, rng: Generator, step: int) -> Array:
        top, left = (
            rng.integers(max(n - size, 0) // step + 1) * step for n in plane.pixels.shape[:2]
        )
        crop = plane.unit(slice(top, top + size), slice(left, left + size))
        if crop.shape[:2] == (size, size):
            return crop
        return np.pad(
            crop, ((0, size - crop.shape[0]), (0, size - crop.shape[1]), (0, 0)), "symmetric"
        )

    def fingerprint(self) -> str:
        """Changes when any pixel does."""
        digest = hashlib.sha256()
        for plane in self.planes:
            digest.update(repr(plane.pixels.shape).encode())
            digest.update(np.ascontiguousarray(plane.pixels).data)
        return digest.hexdigest()


def spool(planes: Iterable[Plane], folder: Path | None = None) -> ImageStore:
    """Writes the images, one at a time, to a nameless file in `folder`, and maps it."""
    layout = []
    with tempfile.TemporaryFile(dir=folder) as file:
        for pixels, black, white in planes:
            layout.append((pixels.shape, pixels.dtype, file.tell(), black, white))
            file.write(np.ascontiguousarray(pixels).data)
            file.write(bytes(-pixels.nbytes % 8))
        if not layout:
            return ImageStore([])
        file.flush()
        mapped = np.memmap(file, np.uint8, "r")
    return ImageStore(
        [
            Plane(np.ndarray(shape, dtype, mapped, offset), black, white)
            for shape, dtype, offset, black, white in layout
        ]
    )
