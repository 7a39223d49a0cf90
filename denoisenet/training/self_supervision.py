"""How to learn from noisy stills alone, and how to validate on them.

Each has `sample`, which makes a training example from a noisy crop, and `losses`, which gives
one loss for each example of a batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops
from numpy.random import Generator

from denoisenet.arrays import Tensor
from denoisenet.datasets.pipelines import Batch
from denoisenet.training.noisy_set import NoisyCrop

Denoise = Callable[[Tensor], Tensor]

_HIDDEN_SHARE = 0.1


class Method(NamedTuple):
    sample: Callable[[NoisyCrop, Generator], Batch]
    losses: Callable[..., Tensor]


def _mean_square(error: Tensor) -> Tensor:
    return ops.mean(ops.square(error), axis=(1, 2, 3))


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


BLIND_SPOT = Method(
    _blind_spot_sample, lambda denoise, x, y, weight: _mean_square(weight * (denoise(x) - y))
)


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
"""Validates: the squared error plus the noise's variance, in units of the latter.

That is the distance to the noisy image, plus twice the covariance of result and noise (Efron 2004).
Swapping noise measures the covariance for any distribution, if neighbours are independent.
"""
