"""Measures the offsets that a sensor's read-out adds to whole rows (`along` is 1) or columns."""

import cv2
import numpy as np

from denoisenet.arrays import Array
from denoisenet.inference.frame import channel_mean
from denoisenet.inference.motion import blurred

NO_LINES = np.zeros((), np.float32)
_SEGMENTS = 15
_LEAST_AGREEMENT = 1.6


def line_offsets(values: Array, along: int) -> Array:
    """They broadcast to `values`. There are none unless most lines stand out from the next,
    alike in both halves of the picture.
    """

    def steps(values: Array, segments: int) -> Array:
        size = (segments, len(values)) if along else (values.shape[1], segments)
        means = cv2.resize(values, size, interpolation=cv2.INTER_AREA)
        means = np.expand_dims(np.moveaxis(means, along, 0), 1 + along)
        return np.diff(means, axis=2 - along, prepend=means.take([0], 2 - along))

    if min(values.shape[:2]) < 2 * _SEGMENTS:
        return NO_LINES
    first, second = steps(channel_mean(values), 2)
    shared, apart = np.median(np.abs([first + second, first - second]).reshape(2, -1), axis=1)
    if shared <= _LEAST_AGREEMENT * apart:
        return NO_LINES
    offsets = np.cumsum(np.median(steps(values, _SEGMENTS), axis=0), axis=1 - along)
    offsets -= blurred(offsets, 5)
    most = 8 * np.median(np.abs(offsets))
    return offsets.clip(-most, most)


def fixed_offsets(values: Array, along: int, most: float) -> Array:
    """For lines that may be the scene's own: their irregular part, if its RMS is under `most`."""
    offsets = line_offsets(values, along)
    if not offsets.any() or offsets.std() > most:
        return NO_LINES
    waves = np.fft.rfft(offsets, axis=1 - along)
    irregular = np.abs(waves) < 6 * np.median(np.abs(waves))
    return np.fft.irfft(waves * irregular, offsets.size // offsets[0, 0].size, axis=1 - along)
