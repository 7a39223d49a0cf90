"""Averages a frame with its neighbours, and works out how much noise that leaves."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from denoisenet.arrays import Array
from denoisenet.geometry import STEP
from denoisenet.image.page import Axis
from denoisenet.inference.comparing import Comparison, compare, spot_energies
from denoisenet.inference.frame import Frame, channel_mean
from denoisenet.inference.lines import NO_LINES, fixed_offsets
from denoisenet.inference.measured import Measured
from denoisenet.inference.metering import Merged, Reading
from denoisenet.inference.motion import blurred, enlarged, shrunk
from denoisenet.inference.sequence import windows

_LEAST_AGREEMENT = 0.1
"""Under this mean weight, a neighbour shows another scene."""
_FLASH = 22
"""A spot with this much of the noise's energy is surely the scene's."""
_AT_A_FLASH = 0.7
"""The network is told of less noise there, or amid the quiet it would take it for a hot pixel."""
_REPEATED = 0.05
"""With less of its noise new, a neighbour is a copy of the frame."""
_INDEPENDENT = 0.6
"""Noise that is new in each frame shows at least this much of its variance in a comparison."""
_SMOOTHED = 0.87
"""Interpolation leaves a little less noise than the weights say."""


def _unclipped(reading: Reading) -> Reading:
    """With its bounds out of reach, so that the network takes no sample of a mean for clipped."""
    knots = reading.knots.copy()
    knots[[0, -1]] += [[-3], [3]]
    return dataclasses.replace(reading, knots=knots)


def _without_flashes(
    change: Array, frame: Frame, weights: Array, squares: Array, changing: Array
) -> Array:
    """A map that is 0 at spots which this frame alone has: all neighbours together show them."""
    noise = frame.variance * frame.energies[1] * np.maximum(changing, 1)
    peaks = spot_energies(change)[1] / (noise * (weights**2 + squares) + 1e-12)
    # Amid motion, where few neighbours agree anyway, a spot is more likely a misfit.
    calm = np.clip(5 * blurred(weights, 4) / weights.max() - 2.5, 0, 1)
    return 1 - cv2.dilate(calm * np.clip((peaks - _FLASH) / 6, 0, 1), np.ones((5, 5), np.uint8))


def _scenes_part(change: Array, frame: Frame, removed: Array, changing: Array) -> Array:
    """The smooth part of the change, where it is more than the noise that was `removed`.

    A faint shadow that moves passes for noise in each comparison, but not in their mean.
    """
    smooth = blurred(shrunk(change, STEP), 0.85)
    noise = frame.variance * frame.energies[2] * np.maximum(changing, 1) * np.maximum(removed, 0.1)
    energy = blurred(np.square(channel_mean(smooth)), 2) * len(frame.reading.unit)
    share = 1 - noise / np.maximum(160 * energy, noise + 1e-12)
    return smooth * cv2.merge([share] * len(frame.reading.unit))


def merge(frame: Frame, comparisons: Iterable[Comparison]) -> Merged | None:
    """None if the neighbours have nothing to add."""
    change, lines = np.zeros_like(frame.values), [(NO_LINES, NO_LINES)]
    total, squares = np.ones((2, *frame.variance.shape), np.float32)
    changing = np.zeros_like(total)

    def at_full_size(weight: Array) -> Array:
        return enlarged(cv2.merge([weight] * len(frame.reading.unit)), change.shape)

    for found in comparisons:
        if found.weight.mean() >= _LEAST_AGREEMENT and found.changing > _REPEATED:
            cv2.accumulateProduct(found.difference, at_full_size(found.weight), change)
            total += found.weight
            squares += found.weight**2
            changing += found.weight * found.changing
            lines.append(found.lines)
    if len(lines) == 1:
        return None
    changing /= total - 1 + 1e-6
    kept = _without_flashes(change, frame, total - 1, squares - 1, changing)
    total, squares = 1 + kept * (total - 1), 1 + kept**2 * (squares - 1)
    change *= at_full_size(kept / total)
    change -= enlarged(_scenes_part(change, frame, 1 - squares / total**2, changing), change.shape)
    change += frame.values
    for along, offsets in zip((1, 0), zip(*lines, strict=True), strict=True):
        if any(map(np.ndim, offsets)):
            change += np.median(np.broadcast_arrays(*offsets), axis=0)
        if (fixed := fixed_offsets(change, along, frame.variance.mean() ** 0.5)).ndim:
            change -= fixed

    # A codec carries noise from frame to frame, and a sensor has a pattern: no mean lowers those.
    share = np.minimum(changing / _INDEPENDENT, 1)
    left = 1 - share + share * np.maximum(changing, 1) * squares / total**2
    left *= _SMOOTHED ** np.minimum(total - 1, 1) * _AT_A_FLASH ** (1 - kept)
    return Merged(np.atleast_3d(change), left, _unclipped(frame.reading))


def with_neighbours(
    pages: Iterator[Measured],
    axes: Sequence[Axis],
    before: int,
    after: int,
    *,
    quick: bool,
    threads: int,
) -> Iterator[tuple[Measured, dict[int, Merged | None]]]:
    """Each page, and the merge of each of its groups of channels."""

    def prepared(page: Measured) -> tuple[Measured, dict[int, Frame]]:
        return page, {
            first: Frame(sample, reading, quick=quick)
            for first, (sample, reading) in page.groups.items()
            if not reading.has_impulses  # a mean would smear them
        }

    def merged(first: int, frame: Frame, around: dict[int, dict[int, Frame]]) -> Merged | None:
        others = {at: f[first] for at, f in around.items() if first in f}
        others = {at: other for at, other in others.items() if frame.is_comparable(other)}
        return merge(frame, spread(functools.partial(compare, frame), others.values(), others))

    with ThreadPoolExecutor(threads) as pool:
        spread: Callable[..., Iterator[Comparison]] = pool.map if not quick and threads > 1 else map
        for (page, frames), near in windows(map(prepared, pages), axes, before, after):
            around = {at: others for at, (_, others) in near.items()}
            yield page, {first: merged(first, frame, around) for first, frame in frames.items()}
