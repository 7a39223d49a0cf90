"""Averages a frame with its neighbours, and works out how much noise that leaves."""

import dataclasses
from collections.abc import Mapping

import cv2
import numpy as np

from denoisenet.arrays import Array
from denoisenet.geometry import SCALES
from denoisenet.inference.comparing import compare
from denoisenet.inference.frame import Frame
from denoisenet.inference.lines import NO_LINES, fixed_offsets
from denoisenet.inference.metering import Merged, Reading
from denoisenet.inference.motion import MAX_SIDE, enlarged

_LEAST_AGREEMENT = 0.2
"""Under this mean weight, a neighbour shows another scene."""
_INDEPENDENT = 0.6
"""Noise that is new in each frame shows at least this much of its variance in a comparison."""
_SMOOTHED = 0.87
"""Interpolation leaves a little less noise than the weights say."""


def _told(reading: Reading, left: Array) -> Reading:
    """The mean is not clipped, and its coarse noise falls less, as the flow follows that a little."""
    knots, spectrum = reading.knots.copy(), reading.spectrum.copy()
    knots[[0, -1]] += [[-3], [3]]
    spectrum[:-2] -= 0.05 * np.arange(SCALES).repeat(6) * np.log(min(left.mean(), 1))
    return dataclasses.replace(reading, knots=knots, spectrum=spectrum)


def merge(frame: Frame, neighbours: Mapping[int, Frame]) -> Merged | None:
    """`neighbours` are by their distance in frames. None if they have nothing to add."""
    change, lines = np.zeros_like(frame.values), [(NO_LINES, NO_LINES)]
    total, squares = np.ones((2, *frame.variance.shape), np.float32)
    changing = np.zeros_like(total)

    def at_full_size(weight: Array) -> Array:
        return enlarged(cv2.merge([weight] * len(frame.reading.unit)), change.shape)

    for distance, other in neighbours.items():
        if other.values.shape != change.shape or max(change.shape) > MAX_SIDE:
            continue
        found = compare(frame, other, distance)
        if found.weight.mean() >= _LEAST_AGREEMENT:
            cv2.accumulateProduct(found.difference, at_full_size(found.weight), change)
            total += found.weight
            squares += found.weight**2
            changing += found.weight * found.changing
            lines.append(found.lines)
    if len(lines) == 1:
        return None
    change *= at_full_size(1 / total)
    change += frame.values
    for along, offsets in zip((1, 0), zip(*lines, strict=True), strict=True):
        if any(map(np.ndim, offsets)):
            change += np.median(np.broadcast_arrays(*offsets), axis=0)
        if (fixed := fixed_offsets(change, along, frame.variance.mean() ** 0.5)).ndim:
            change -= fixed

    # A codec carries noise from frame to frame, and a sensor has a pattern: no mean lowers those.
    changing /= total - 1 + 1e-6
    share = np.minimum(changing / _INDEPENDENT, 1)
    left = 1 - share + share * np.maximum(changing, 1) * squares / total**2
    left *= _SMOOTHED ** np.minimum(total - 1, 1)
    return Merged(np.atleast_3d(change), left, _told(frame.reading, left))
