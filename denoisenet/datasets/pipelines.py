"""tf.data pipelines that cut patches and corrupt them on the fly.

Batch number n depends on the seed and on n alone. So a run can resume anywhere, every worker
gets the same batches, and validation can use a stream that training never does.
"""

import enum
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.random import Generator

from denoisenet.arrays import Array, Tensor

Batch = Sequence[Array]


class Stream(enum.IntEnum):
    TRAINING = 0
    VALIDATION = 1
    SPLIT = 2
    POOL = 3


def generator(seed: int, stream: Stream, index: int = 0) -> Generator:
    return np.random.Generator(np.random.SFC64([seed, stream, index]))


def stacked(make_sample: Callable[[Generator], Batch], count: int) -> Callable[[Generator], Batch]:
    """Makes batches from a function that makes one sample."""

    def make_batch(rng: Generator) -> Batch:
        return [
            np.stack(part) for part in zip(*(make_sample(rng) for _ in range(count)), strict=True)
        ]

    return make_batch


def numbered_batches(make_batch: Callable[[int], Batch], first: int) -> tf.data.Dataset:
    """Batches `first`, `first + 1` and so on, prepared while the model trains."""
    shapes = [(None, *part.shape[1:]) for part in make_batch(first)]

    def as_floats(index: np.int64) -> Batch:
        return [part.astype(np.float32, copy=False) for part in make_batch(int(index))]

    @tf.autograph.experimental.do_not_convert
    def load(index: Tensor) -> tuple[Tensor, ...]:
        parts = tf.numpy_function(as_floats, [index], [tf.float32] * len(shapes), stateful=False)
        return tuple(map(tf.ensure_shape, parts, shapes))

    return tf.data.Dataset.range(first, 2**62).map(load).prefetch(4)


def fresh_batches(
    make_batch: Callable[[Generator], Batch], seed: int
) -> Callable[[int], tf.data.Dataset]:
    """New patches and new noise for every update, from any given update on."""

    def batch(step: int) -> Batch:
        return make_batch(generator(seed, Stream.TRAINING, step))

    return lambda first: numbered_batches(batch, first)
