"""Ways to learn from noisy images alone.

Each has `sample`, which makes a training example from a noisy crop, and `losses`, which gives
one loss for each example of a batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops
from numpy.random import Generator

from denoisenet.arrays import Tensor, add_clipped
from denoisenet.datasets.pipelines import Batch
from denoisenet.models.shuffle import space_to_depth
from denoisenet.training.noisy_set import NoisyCrop

Denoise = Callable[[Tensor], Tensor]

_RECORRUPTION = 0.5
_HIDDEN_SHARE = 0.1
_NEIGHBOUR_PAIRS = np.array([(0, 1), (0, 2), (1, 3), (2, 3), (1, 0), (2, 0), (3, 1), (3, 2)])


class Method(NamedTuple):
    sample: Callable[[NoisyCrop, Generator], Batch]
    losses: Callable[..., Tensor]


def _mean_square(error: Tensor) -> Tensor:
    return ops.mean(ops.square(error), axis=(1, 2, 3))


def _recorrupted_sample(crop: NoisyCrop, rng: Generator) -> Batch:
    """Pang et al. (2021): the two results hold noise that is uncorrelated between them."""
    noisy, extra = crop.noisy, crop.noise.sample(crop.noisy, rng)
    return add_clipped(noisy, _RECORRUPTION * extra), noisy - extra / _RECORRUPTION


def _neighbour_sample(crop: NoisyCrop, rng: Generator) -> Batch:
    """Huang et al. (2021): two adjacent pixels of each 2x2 cell, as one-hot choices."""
    cells = len(crop.noisy) // 2
    picks = np.eye(4, dtype=np.float32)[_NEIGHBOUR_PAIRS[rng.integers(8, size=(cells, cells))]]
    return crop.noisy, picks[:, :, 0], picks[:, :, 1]


def _neighbour_losses(denoise: Denoise, noisy: Tensor, first: Tensor, second: Tensor) -> Tensor:
    def pick(images: Tensor, choice: Tensor) -> Tensor:
        corners = ops.split(space_to_depth(images, 2), 4, axis=3)
        return sum(corner * choice[..., i : i + 1] for i, corner in enumerate(corners))

    whole = ops.stop_gradient(denoise(noisy))
    error = denoise(pick(noisy, first)) - pick(noisy, second)
    return _mean_square(error) + _mean_square(error - pick(whole, first) + pick(whole, second))


def _blind_spot_sample(crop: NoisyCrop, rng: Generator) -> Batch:
    """Krull et al. (2019): a few pixels are replaced by one nearby, and must be predicted.

    That alone throws each pixel's own value away. So the other pixels must follow the starting
    model, with the same total weight, and the result learns the mean of the two.
    """
    noisy = crop.noisy
    hidden = rng.random(noisy.shape[:2]) < _HIDDEN_SHARE
    where = np.array(np.nonzero(hidden))
    nearby = (where + rng.choice([-2, -1, 1, 2], where.shape)).clip(0, len(noisy) - 1)
    masked = noisy.copy()
    masked[hidden] = noisy[tuple(nearby)]
    hidden = hidden[..., None]
    weight = np.where(hidden, _HIDDEN_SHARE, 1 - _HIDDEN_SHARE) ** -0.5
    return masked, np.where(hidden, noisy, crop.denoised), weight.astype(np.float32)


METHODS = {
    "recorrupted": Method(_recorrupted_sample, lambda denoise, x, y: _mean_square(denoise(x) - y)),
    "neighbours": Method(_neighbour_sample, _neighbour_losses),
    "blind_spot": Method(
        _blind_spot_sample, lambda denoise, x, y, weight: _mean_square(weight * (denoise(x) - y))
    ),
}


def _risk_sample(crop: NoisyCrop, rng: Generator) -> Batch:
    """One pixel of each 3x3 cell gets an adjacent pixel's noise in place of its own."""
    removed = crop.noisy - crop.denoised
    adjacent = np.roll(removed, rng.choice((-1, 1)), axis=int(rng.integers(2)))
    cells = tuple(slice(1 + start, -1, 3) for start in rng.integers(3, size=2))
    swap = np.zeros_like(removed)
    swap[cells] = (adjacent - removed)[cells]
    share = swap[cells].size / swap.size
    return crop.noisy, swap, *np.array([share, crop.noise.variance], "f4").reshape(2, 1, 1, 1)


def _risks(
    denoise: Denoise, noisy: Tensor, swap: Tensor, share: Tensor, variance: Tensor
) -> Tensor:
    result = denoise(noisy)
    passed = swap * (denoise(noisy + swap) - result) / share
    return ops.mean((ops.square(result - noisy) + passed) / variance, axis=(1, 2, 3))


RISK = Method(_risk_sample, _risks)
"""Validates every method: the squared error plus the noise's variance, in units of the latter.

That is the distance to the noisy image, plus twice the covariance of result and noise (Efron 2004).
Swapping noise measures the covariance for any distribution, if neighbours are independent.
"""
