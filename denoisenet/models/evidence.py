"""Weighs the finder's alarms against each other: marks come in families, and false alarms don't."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from denoisenet.arrays import Tensor

_REGION = 41
_NEIGHBOURHOOD = 5
"""Both are sides, in cells."""
_ABSENT = 64.0
_MOST_FROM_A_CELL = 3.0


class Caution(NamedTuple):
    """The first two have a value for each of `MARK_KINDS`."""

    sure: Sequence[float] = (4.0, 4.0, 2.0)
    """The log-odds from which a cell is evidence of its kind of mark."""
    family: Sequence[float] = (7.0, 6.0, 12.0)
    """The evidence that some region must hold before any mark of that kind is repaired."""
    seed: float = 0.5
    """The log-odds that a mark must then reach somewhere nearby."""


def _box_sums(cells: Tensor, side: int) -> Tensor:
    ones = np.ones((side, 1, cells.shape[3], 1), np.float32)
    for kernel in (ones, ones.swapaxes(0, 1)):
        cells = ops.depthwise_conv(cells, kernel, padding="same")
    return cells


def verdict(peaks: Tensor, kinds: Tensor, wanted: Tensor, caution: Caution) -> Tensor:
    """What to add to the log-odds of each cell of a whole picture.

    `peaks` are each cell's highest log-odds, `kinds` its shares of the kinds of mark, and
    `wanted` is 1 for each kind that is looked for.
    """
    sure, enough = (np.array(values, np.float32) for values in (caution.sure, caution.family))
    evidence = _box_sums(kinds * ops.clip(peaks - sure, 0, _MOST_FROM_A_CELL), _REGION)
    family = ops.max(evidence, axis=(1, 2), keepdims=True)
    present = wanted * ops.cast(family > enough, "float32")
    belongs = ops.cast(ops.sum(kinds * present, axis=3, keepdims=True) > 0.5, "float32")
    seeds = belongs * ops.cast(peaks > caution.seed, "float32")
    return _ABSENT * (belongs * ops.minimum(_box_sums(seeds, _NEIGHBOURHOOD), 1) - 1)
