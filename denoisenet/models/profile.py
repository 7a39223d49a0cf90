"""A noise profile: what the meter reads, and what the network is told."""

from typing import NamedTuple

import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.baselines import dct_matrix
from denoisenet.geometry import SCALES, STEP

BANDS = 6 * SCALES
SPECTRUM_SIZE = BANDS + 2
KNOTS = 12
OPPONENTS = dct_matrix(3).astype(np.float32)
HAAR = np.array([[[1, -1], [1, -1]], [[1, 1], [-1, -1]], [[1, -1], [-1, 1]]], np.float32) / 2
"""Across, down and diagonal."""
BAND_SHARES = np.array(
    [[4.0**-scale / 3 * n] * 3 for scale in range(1, 5) for n in (1, 2)], np.float32
).ravel()
"""The part of white noise's variance that lies in each band."""


class Profile(NamedTuple):
    """For N pictures. Brightness and levels are in each picture's own values."""

    unit: Tensor
    """Nx3. Divided by this, the channels have the balance of an ordinary photograph."""
    knots: Tensor
    """NxKx3. Rising brightnesses, from each channel's least value to its greatest."""
    variances: Tensor
    """NxKx3. The noise's variance at each knot, over the unit's square."""
    place: Tensor
    """NxHxWx1. A factor on that variance, for each cell of the picture."""
    spectrum: Tensor
    """Nx26. The logarithm of each band's level, which is 0 for white noise, by scale, then luma
    and chroma, then direction. Then come the logarithm of the noise's mean size over its RMS,
    and the log-odds that it is mostly impulses at the bounds."""

    def in_units(self, images: Tensor) -> tuple[Tensor, "Profile"]:
        """The images and the profile as the network takes them, with mid-grey 0 and a unit of 1."""
        middle, unit = self.knots[:, self.knots.shape[1] // 2, None], self.unit[:, None]
        images = (images - middle[:, None]) / unit[:, None]
        return images, self._replace(knots=(self.knots - middle) / unit)


def shrunk(values: Tensor, side: int) -> Tensor:
    """The means of squares."""
    return ops.average_pool(values, side, side)


def ramps(brightness: Tensor, knots: Tensor) -> Tensor:
    """How far NxHxWx3 brightnesses have come from each knot to the next: NxHxWx(3K - 3)."""
    count = knots.shape[1] - 1
    starts, gaps = (
        ops.reshape(part, (-1, 1, 1, 3 * count))
        for part in (knots[:, :-1], knots[:, 1:] - knots[:, :-1])
    )
    spread = ops.conv(brightness, np.tile(np.eye(3, dtype=np.float32), count)[None, None])
    return ops.clip((spread - starts) * (1 / (gaps + 1e-20)), 0, 1)


def variance_at(brightness: Tensor, knots: Tensor, variances: Tensor) -> Tensor:
    """Interpolates the curve, on which shot noise is a straight line."""
    count = knots.shape[1] - 1
    rises = ops.reshape(variances[:, 1:] - variances[:, :-1], (-1, 1, 1, 3 * count))
    gather = np.tile(np.eye(3, dtype=np.float32), (count, 1))[None, None]
    total = ops.conv(ramps(brightness, knots) * rises, gather) + variances[:, None, :1]
    return ops.maximum(total, ops.min(variances, axis=1)[:, None, None])


def local_variance(images: Tensor, profile: Profile) -> Tensor:
    """For each square inside the images' margin. `profile.place` has one value for each."""
    taps = np.array([1, 2, 1], np.float32) / 4
    kernel = np.tile(np.outer(taps, taps)[..., None, None], (1, 1, 3, 1))
    squares = shrunk(images, STEP)
    brightness = (ops.depthwise_conv(squares, kernel) + squares[:, 1:-1, 1:-1]) / 2
    return variance_at(brightness, profile.knots, profile.variances) * profile.place


def haar_kernel(colours: np.ndarray) -> np.ndarray:
    """2x2x3xM, with each of `colours` in each direction."""
    return np.einsum("dij,ck->ijkcd", HAAR, colours).reshape(2, 2, 3, -1).astype(np.float32)


def spectrum_of(noise: Tensor) -> Tensor:
    """The `spectrum` of NxHxWx3 noise, without its last entry."""
    noise /= ops.sqrt(ops.mean(ops.square(noise), axis=(1, 2, 3), keepdims=True) + 1e-20)
    tails = ops.square(ops.mean(ops.abs(noise), axis=(1, 2, 3)))[:, None]
    bands = []
    for _ in range(SCALES):
        energy = ops.mean(ops.square(ops.conv(noise, haar_kernel(OPPONENTS), 2)), axis=(1, 2))
        bands += [energy[:, :3], (energy[:, 3:6] + energy[:, 6:]) / 2]
        noise = 2 * shrunk(noise, 2)
    return ops.log(ops.concatenate([*bands, tails], axis=1) + 2e-3) / 2
