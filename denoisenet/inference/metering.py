"""Measures a page's noise once, on a bounded number of its cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from denoisenet.arrays import Array, with_channels
from denoisenet.geometry import CELL, STEP
from denoisenet.image import content
from denoisenet.image.gaps import filled
from denoisenet.image.page import Page
from denoisenet.inference.model import Model

_MOST_CELLS = 576
_EXAMINED_CELLS = 32
_FAR = 1e7
"""Values further than this many noise levels from the middle are seen as that far."""


def along_rows(values: Array, like: Array) -> Array:
    """One value for each channel, repeated along a row of `like`, which NumPy applies quickly."""
    return np.tile(values.astype(like.dtype), (like.shape[1], 1))


def working_type(pixels: Array, unit: Array) -> np.dtype:
    is_ordinary = 1e-20 < unit.min() <= unit.max() < 1e20
    return np.result_type(pixels, np.float32 if is_ordinary else np.float64)


def in_units(pixels: Array, middle: Array, unit: Array, *, spread: bool = True) -> Array:
    """float32, from one channel or three. `spread` copies one to three."""
    values = pixels.astype(working_type(pixels, unit))
    with np.errstate(over="ignore", invalid="ignore"):
        values -= along_rows(middle, values)
        values *= along_rows(1 / unit, values)
    if pixels.itemsize > 1:
        np.clip(values, -_FAR, _FAR, out=values)
    values = values.astype(np.float32, copy=False)
    return with_channels(values, 3) if spread else values


def _cell_starts(size: int, count: int) -> Array:
    available = max(size // CELL, 1)
    return CELL * np.linspace(0, available - 1, int(np.clip(count, 1, available))).round().astype(
        int
    )


class Sample:
    """Whole cells from all over an area of the page, side by side."""

    def __init__(self, page: Page, area: content.Area, channels: slice) -> None:
        self.page, self.area, self.channels = page, area, channels
        height, width = page.pixels[area].shape[:2]
        down = _cell_starts(height, round((_MOST_CELLS * height / width) ** 0.5))
        across = _cell_starts(width, _MOST_CELLS // len(down))
        self.starts = down[:_MOST_CELLS], across
        self.pixels = self._cut(page.pixels)
        missing = page.missing
        if missing is not None:
            missing = self._cut(np.broadcast_to(missing, page.pixels.shape))
        self.valid = Page(self.pixels, no_data=page.no_data, missing=missing).valid()

    def _cut(self, array: Array) -> Array:
        array = array[*self.area, self.channels]
        if min(array.shape[:2]) < CELL:
            short = [(0, max(CELL - size, 0)) for size in array.shape[:2]]
            array = np.pad(array, [*short, (0, 0)], "symmetric")
        rows, columns = ((starts[:, None] + np.arange(CELL)).ravel() for starts in self.starts)
        if rows[-1] < len(rows) and columns[-1] < len(columns):
            return array[: len(rows), : len(columns)]
        return array[rows].take(columns, axis=1)

    def _by_cell(self, array: Array) -> Array:
        return array.reshape(len(self.starts[0]), CELL, -1, CELL, array.shape[2]).swapaxes(1, 2)

    @cached_property
    def examined(self) -> tuple[Array, Array]:
        """A few cells that vary, NxSxSxC, and where they are valid."""
        cells, valid = self._by_cell(self.pixels), self._by_cell(self.valid)
        order = np.random.default_rng(0).permutation(cells.shape[0] * cells.shape[1])
        for count in (_EXAMINED_CELLS, len(order)):
            chosen = np.divmod(order[:count], cells.shape[1])
            some, known = cells[chosen], valid[chosen]
            steps = (some[:, 1:] != some[:, :-1]) & known[:, 1:] & known[:, :-1]
            steps |= (
                (some[:, :, 1:] != some[:, :, :-1]) & known[:, :, 1:] & known[:, :, :-1]
            ).swapaxes(1, 2)
            varied = np.flatnonzero(steps.any(axis=(1, 2, 3)))[:_EXAMINED_CELLS]
            if len(varied) > _EXAMINED_CELLS // 2:
                break
        return some[varied], known[varied]

    def values(self) -> list[Array]:
        """Each channel's valid values in the examined cells."""
        cells, valid = self.examined
        return [cells[..., c][valid[..., c]] for c in range(cells.shape[3])]

    @cached_property
    def is_counts(self) -> bool:
        return any(map(content.is_few_counts, self.values()))

    def usable(self) -> Array:
        """1 for the cells without gaps, or for all if those are too few."""
        if self.valid.all():
            return np.ones((*map(len, self.starts), 1), np.float32)
        has_data = self.valid.any(axis=(0, 1))
        share = self._by_cell(self.valid[..., has_data]).mean(axis=(2, 3, 4))[..., None]
        return (share >= 0.85 * share.max()).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """A noise profile. `middle`, `unit` and `bounds` are in the page's own values."""

    middle: Array
    unit: Array
    bounds: Array
    knots: Array
    variances: Array
    spectrum: Array
    place: Array
    """One value for each sampled cell."""
    starts: tuple[Array, Array]
    """Where those cells begin, down and across."""

    @property
    def has_impulses(self) -> bool:
        return bool(self.spectrum[-1] > 0)

    @cached_property
    def level(self) -> float:
        """The noise's RMS at middling brightness, in the page's own values."""
        middling = self.variances[len(self.variances) // 2] * np.exp(np.log(self.place).mean())
        return float(np.mean(np.sqrt(middling) * self.unit))

    @cached_property
    def prominence(self) -> float:
        """The noise where it is strong, over the picture's typical finest detail."""
        by_brightness = np.sort(self.variances[1:-1].mean(axis=1))[-3]
        return float(np.sqrt(by_brightness * self.place.max()))

    def place_at(self, top: int, left: int, height: int, width: int) -> Array:
        """`place` for each square of a part of the measured area, interpolated."""
        place = self.place
        for starts, first, size in zip(self.starts, (top, left), (height, width), strict=True):
            centres = first + np.arange(STEP / 2, size, STEP) - CELL / 2
            position = np.interp(centres, starts, np.arange(len(starts)))
            before, share = position.astype(int), (position % 1).astype(np.float32)[:, None]
            after = np.minimum(before + 1, len(starts) - 1)
            place = (place[before] * (1 - share) + place[after] * share).T
        return place


class Merged(NamedTuple):
    """A page's channels, averaged with those of its neighbours."""

    values: Array
    """HxWxC in the units of the reading, and padded to whole squares of `STEP` pixels."""
    left: Array
    """For each square: the variance of the noise, over what the reading says."""
    reading: Reading

    def left_at(self, top: int, left: int, height: int, width: int) -> Array:
        """For each square of a part of the page."""
        rows, columns = (
            np.arange(first + STEP // 2, first + size, STEP) // STEP
            for first, size in ((top, height), (left, width))
        )
        return self.left.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def _rough_scale(values: Array) -> tuple[float, float]:
    """A middle and a step, only so that float32 holds the picture well."""
    distinct = np.unique(values[:: len(values) // 1024 + 1]).astype(np.float64)
    if len(distinct) < 2:
        return (distinct[0], max(abs(distinct[0]), 1)) if len(distinct) else (0, 1)
    return distinct[len(distinct) // 2], float(np.median(np.diff(distinct / 2))) * len(distinct)


def measure(model: Model, sample: Sample) -> Reading:
    bounds = content.value_range(sample.page, sample.area, sample.channels)
    middle, step = np.transpose([_rough_scale(values) for values in sample.values()])
    pixels = sample.pixels if sample.valid.all() else filled(sample.pixels, sample.valid)
    profile = model.run(
        "meter",
        cells=in_units(pixels, middle, step)[None],
        usable=sample.usable()[None],
        bounds=in_units(bounds[:, None], middle, step).reshape(1, 2, 3),
    )
    unit, knots, variances, spectrum, place = (
        profile[name][0] for name in ("unit", "knots", "variances", "spectrum", "place")
    )
    knots = np.clip(knots / unit, -_FAR, _FAR)
    unit = unit[: len(step)] * step
    return Reading(middle, unit, bounds, knots, variances, spectrum, place[..., 0], sample.starts)
