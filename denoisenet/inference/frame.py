"""A frame that is ready to be compared with its neighbours.

A map has one value for each square of `STEP` pixels. Grey values have no channel axis.
"""

import operator

import cv2
import numpy as np

from denoisenet.arrays import CHANNEL_MEAN, Array
from denoisenet.geometry import STEP
from denoisenet.image.gaps import filled
from denoisenet.inference.metering import Reading, Sample, along_rows, in_units
from denoisenet.inference.motion import MAX_SIDE, Motion, blurred, guide_of, motion_between, shrunk

_MOST_GAIN = 100
_CLIPPED_OFF = 0.9
"""What a clipped sample has lost on average, over the RMS of the noise that is left there."""


def channel_mean(values: Array) -> Array:
    return values if values.ndim == 2 else cv2.transform(values, CHANNEL_MEAN.T)


def _in_whole_squares(values: Array) -> Array:
    below, right = (-side % STEP for side in values.shape[:2])
    return cv2.copyMakeBorder(values, 0, below, 0, right, cv2.BORDER_REFLECT)


def _unclip(values: Array, pixels: Array, reading: Reading) -> None:
    """A mean of clipped samples would be too light near black, and too dark near white."""
    for end, sign in ((0, -1), (-1, 1)):
        lost = sign * _CLIPPED_OFF * np.sqrt(reading.variances[end, : len(reading.unit)])
        values += (pixels == along_rows(reading.bounds[end], pixels)) * along_rows(lost, values)


def _energies(reading: Reading) -> Array:
    """Of the noise in single pixels, small spots and coarse shapes. All are 1 for white noise."""
    luma, chroma = np.exp(2 * reading.spectrum[:-2]).reshape(-1, 2, 3).mean(axis=2).T
    # The spectrum is of RGB, so grey noise shows three times as strong in its luma.
    spots = luma[1:] @ [0.6, 0.3, 0.1] * len(reading.unit) / 3
    return np.array([1, spots, np.mean(luma[2:] + 2 * chroma[2:]) / 3], np.float32)


class Frame:
    """One group of a page's channels, in the units of its own reading."""

    def __init__(self, sample: Sample, reading: Reading, *, quick: bool) -> None:
        """A `quick` frame's motion is found at a quarter of its resolution, and not at half."""
        self.reading, self.quick = reading, quick
        page, own = sample.page, operator.itemgetter((..., sample.channels))
        pixels = own(page.pixels)
        self.gaps = np.zeros([-(-side // STEP) for side in pixels.shape[:2]], np.float32)
        """A map, which is 1 where some data is missing."""
        if page.may_have_gaps and not (valid := page.valid(own)).all():
            pixels, gaps = filled(pixels, valid), np.asarray(~valid.all(axis=2), np.float32)
            self.gaps = np.sign(shrunk(_in_whole_squares(gaps), STEP))
        values = in_units(pixels, reading.middle, reading.unit, spread=False)
        if pixels.dtype.kind != "f" and not sample.is_counts:
            _unclip(values, pixels, reading)
        self.values = _in_whole_squares(values)
        half = shrunk(self.values, 2)
        self.coarse = shrunk(half, 2)
        self.guide = guide_of(channel_mean(self.coarse if quick else half))
        self.variance = self._variance(sample)
        """A map of the noise, as the reading has it."""
        self.energies = _energies(reading)
        self._motions: dict[int, Motion] = {}

    def _variance(self, sample: Sample) -> Array:
        reading, brightness = self.reading, cv2.split(blurred(self.coarse, 0.7))
        curves = zip(brightness, reading.knots.T, reading.variances.T, strict=False)
        variance = np.mean([np.interp(*curve) for curve in curves], axis=0, dtype=np.float32)
        top, left = (part.start for part in sample.area)
        return variance * reading.place_at(-top, -left, *self.values.shape[:2])

    def is_comparable(self, other: "Frame") -> bool:
        if other.values.shape != self.values.shape or max(self.values.shape) > MAX_SIDE:
            return False
        apart = np.abs(np.log(other.reading.unit) - np.log(self.reading.unit)).max()
        return bool(apart < np.log(_MOST_GAIN))

    def motion_to(self, other: "Frame", distance: int) -> Motion:
        """Of each pair of frames, the earlier one searches, and leaves the answer for the later."""
        if distance in self._motions:
            return self._motions.pop(distance)
        motion = motion_between(self.guide, other.guide, refined=not self.quick)
        if distance > 0:
            other._motions[-distance] = motion.inverse()
        return motion
