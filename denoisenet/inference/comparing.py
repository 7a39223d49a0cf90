"""Aligns a neighbour with a frame, and finds where the two differ by no more than noise."""

from typing import NamedTuple

import cv2
import numpy as np

from denoisenet.arrays import Array
from denoisenet.geometry import STEP
from denoisenet.inference.frame import Frame, channel_mean
from denoisenet.inference.lines import line_offsets
from denoisenet.inference.motion import blurred, moved, moved_map, shrunk

_PROBES = 1000
_MOST_NOISE = {False: 1.2, True: 9.0}
"""How much more variance than the reading has may be noise, by whether the camera is fixed."""
_LEAST_NOISE = 0.5


class Comparison(NamedTuple):
    difference: Array
    """The aligned neighbour, in the frame's light, less the frame and less `lines`."""
    lines: tuple[Array, Array]
    """The part of that difference which whole rows share, and whole columns. Or zero."""
    weight: Array
    """A map from 0 to 1, of how far the two show the same."""
    changing: float
    """The variance of the noise that is new in each frame, over that of the reading."""


def _quantile(values: Array, share: float) -> float:
    """Of the values above zero, as flat borders say nothing of the noise."""
    values = values.ravel()[:: values.size // _PROBES | 1]
    values = values[values > 1e-6]
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


def _matching_light(frame: Frame, other: Frame, flow: Array) -> Array:
    """A matrix that gives the other frame's values the brightness and contrast of this one."""
    channels, units = len(frame.reading.unit), other.reading.unit / frame.reading.unit
    parts = (shrunk(part, 2) for part in (moved(other.coarse, flow), frame.coarse))
    pair = np.stack([part.reshape(-1, channels).T for part in parts])
    pair = pair[..., :: pair.shape[2] // _PROBES | 1].astype(np.float64)
    pair[0] *= units[:, None]
    gain = np.ones((channels, 1))
    for _ in range(2):  # what moved or flashed is left out
        misses = pair[1] - gain * pair[0]
        misses = np.abs(misses - np.sort(misses)[:, misses.shape[1] // 2, None])
        kept = misses <= 4 * np.sort(misses)[:, misses.shape[1] // 2, None]
        shares = kept / kept.sum(axis=1, keepdims=True)
        means = np.sum(shares * pair, axis=2, keepdims=True)
        spreads = np.sum(shares * np.square(pair - means), axis=2, keepdims=True) + 0.1
        gain = np.clip(np.sqrt(spreads[1] / spreads[0]), 0.5, 2)
    return np.hstack([np.diagflat(gain[:, 0] * units), means[1] - gain * means[0]])


def spot_energies(difference: Array) -> tuple[Array, Array]:
    """Maps of the mean and the peak energy of small spots.

    The mean is 1 for white noise of variance 1.
    """
    channels = 1 if difference.ndim == 2 else 3
    spots = np.square(blurred(shrunk(channel_mean(difference), 2), 0.55)) * (channels / 0.0725)
    return shrunk(spots, 2), cv2.dilate(spots, np.ones((4, 4), np.uint8))[1::2, 1::2]


def _mismatch(frame: Frame, difference: Array, most: float) -> tuple[Array, float]:
    """A map of the difference that noise can't explain, and `Comparison.changing`.

    Three energies are judged: of single pixels, of small spots, and of coarse shapes.
    Each is scaled to have a mean of 1 for white noise, and then by its usual value.
    """
    scale = 1 / (2 * frame.variance + 1e-6)
    fine = shrunk(channel_mean(np.square(difference)), STEP)
    around, peaks = spot_energies(difference)
    coarse = channel_mean(np.square(blurred(shrunk(difference, STEP), 0.8))) * 128
    fine, around, coarse = (blurred(energy * scale, 1.2) for energy in (fine, around, coarse))

    seen = [_quantile(*part) for part in ((fine, 0.4), (around, 0.45), (coarse, 0.45))]
    usual = np.clip(np.divide(seen, frame.energies), _LEAST_NOISE, most) * frame.energies
    mismatch = sum(
        cost * np.maximum(energy / np.float32(level) - allowed, 0)
        for energy, level, allowed, cost in zip(
            (fine, peaks * scale, coarse), usual, (1.0, 9, 2.5), (2.0, 0.5, 0.15), strict=True
        )
    )
    return np.asarray(mismatch), min(seen[0], most)


def compare(frame: Frame, other: Frame, distance: int) -> Comparison:
    """`other` lies `distance` frames later."""
    flow, is_fixed = frame.motion_to(other, distance)
    aligned = moved(other.values, flow, cv2.INTER_CUBIC)
    difference = cv2.transform(aligned, _matching_light(frame, other, flow))
    difference -= frame.values
    rows, columns = (line_offsets(difference, along) for along in (1, 0))
    for offsets in (rows, columns):
        if offsets.ndim:
            difference -= offsets
    mismatch, changing = _mismatch(frame, difference, _MOST_NOISE[is_fixed])
    known = moved_map(1 - other.gaps, flow)
    weight = 1 / (1 + mismatch)
    # Errors too faint to see are likelier near those that show, and between distant frames.
    weight *= known**4 * blurred(weight, 4) / (1 + 0.1 * (abs(distance) - 1))
    return Comparison(difference, (rows, columns), weight, changing)
