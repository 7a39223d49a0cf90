"""Ways to learn from noisy images alone.

Each has `sample`, which makes a training example from a noisy crop, and `losses`, which gives
one loss for each example of a batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops
from numpy.random import Generator

from denoisenet.arrays import Array, Tensor
from denoisenet.datasets.pipelines import Batch
from denoisenet.training.noise_model import NoiseModel

Denoise = Callable[[Tensor], Tensor]

RECORRUPTION = 0.5
_HIDDEN_SHARE = 0.03
_NEIGHBOUR_PAIRS = np.array([(0, 1), (0, 2), (1, 3), (2, 3), (1, 0), (2, 0), (3, 1), (3, 2)])


class Method(NamedTuple):
    sample: Callable[[Array, NoiseModel, Generator], Batch]
    losses: Callable[..., Tensor]


def _mean_square(error: Tensor) -> Tensor:
    return ops.mean(ops.square(error), axis=(1, 2, 3))


def _recorrupted_sample(noisy: Array, model: NoiseModel, rng: Generator) -> Batch:
    """Pang et al. (2021): the two results hold noise that is uncorrelated between them."""
    extra = model.sample(noisy, rng)
    return noisy + RECORRUPTION * extra, noisy - extra / RECORRUPTION


def _neighbour_sample(noisy: Array, model: NoiseModel, rng: Generator) -> Batch:
    """Huang et al. (2021): two adjacent pixels of each 2x2 cell, as one-hot choices."""
    cells = len(noisy) // 2
    picks = np.eye(4, dtype=np.float32)[_NEIGHBOUR_PAIRS[rng.integers(8, size=(cells, cells))]]
    return noisy, picks[:, :, 0], picks[:, :, 1]


def _neighbour_losses(denoise: Denoise, noisy: Tensor, first: Tensor, second: Tensor) -> Tensor:
    def pick(images: Tensor, choice: Tensor) -> Tensor:
        corners = ops.split(ops.space_to_depth(images, 2), 4, axis=3)
        return sum(corner * choice[..., i : i + 1] for i, corner in enumerate(corners))

    whole = ops.stop_gradient(denoise(noisy))
    error = denoise(pick(noisy, first)) - pick(noisy, second)
    return _mean_square(error) + _mean_square(error - pick(whole, first) + pick(whole, second))


def _blind_spot_sample(noisy: Array, model: NoiseModel, rng: Generator) -> Batch:
    """Krull et al. (2019): a few pixels are replaced by one nearby, and must be predicted."""
    hidden = rng.random(noisy.shape[:2]) < _HIDDEN_SHARE
    where = np.array(np.nonzero(hidden))
    nearby = (where + rng.choice([-2, -1, 1, 2], where.shape)).clip(0, len(noisy) - 1)
    masked = noisy.copy()
    masked[hidden] = noisy[tuple(nearby)]
    return masked, noisy, hidden[..., None] / np.float32(_HIDDEN_SHARE**0.5)


METHODS = {
    "recorrupted": Method(_recorrupted_sample, lambda denoise, x, y: _mean_square(denoise(x) - y)),
    "neighbours": Method(_neighbour_sample, _neighbour_losses),
    "blind_spot": Method(
        _blind_spot_sample, lambda denoise, x, y, weight: _mean_square(weight * (denoise(x) - y))
    ),
}
