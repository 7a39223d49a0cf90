"""Which values stand for black and white."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.page import Page, Source

_SAMPLES = 1 << 20
_TAIL_PERCENT = 0.05
_TAIL_REACH = 4
_DRIFT = 0.05


class Levels(NamedTuple):
    black: float
    white: float

    def working_type(self, stored: np.dtype) -> np.dtype:
        return _working_type(stored, self.white - self.black)

    def to_unit(self, values: Array) -> Array:
        return to_unit(values, self.black, self.white)


def _working_type(stored: np.dtype, span: float | Array) -> np.dtype:
    """A float type that loses nothing of the stored one."""
    ordinary = np.all((span > 1e-30) & (span < 1e30))
    return np.result_type(stored, np.float32 if ordinary else np.float64)


def to_unit(values: Array, black: float | Array, white: float | Array) -> Array:
    """A new float32 array with black 0 and white 1. Those may differ between the channels."""
    span = white - black
    unit = values.astype(_working_type(values.dtype, span))
    with np.errstate(over="ignore", invalid="ignore"):
        if np.any(black):
            unit -= black
        unit /= span + (span == 0)
        return unit.astype(np.float32, copy=False)


def type_levels(page: Page) -> Levels | None:
    """The range of an 8-bit or narrower type. Other types say nothing about their data."""
    if page.levels:
        return Levels(*page.levels)
    if page.pixels.dtype == bool:
        return Levels(0, 1)
    if page.pixels.itemsize > 1:
        return None
    limits = np.iinfo(page.pixels.dtype)
    return Levels(limits.min, page.top or limits.max)


def sample(page: Page, count: int) -> Array:
    """About `count` of the page's valid values, from scattered pixels, the same every time."""
    channels = [c for group in page.channel_groups() for c in group]
    height, width, _ = page.pixels.shape
    places: tuple[Array | slice, ...] = slice(None), slice(None)
    if height * width * len(channels) > count:
        rng, pixels = np.random.default_rng(0), max(count // len(channels), 1)
        places = np.divmod(np.sort(rng.integers(height * width, size=pixels)), width)

    def part(array: Array) -> Array:
        return array[places][..., channels]

    return part(page.pixels)[page.valid(part)].astype(np.float64)


def robust_levels(values: Array) -> Levels:
    """The range without its far tails. Values outside it are not clipped."""
    if not values.size:
        return Levels(0, 0)
    black, low, high, white = np.percentile(values, [_TAIL_PERCENT, 1, 99, 100 - _TAIL_PERCENT])
    if high > low:  # a few bright stars must not make the sky's noise too faint to see
        reach = _TAIL_REACH * (high - low)
        black, white = max(black, low - reach), min(white, high + reach)
    if black == white:
        black, white = values.min(), values.max()
    return Levels(float(black), float(white))


class FileLevels:
    """One range for all the pages of a file that share a type."""

    def __init__(self, pages: Callable[[], Iterable[Page]], page_count: int) -> None:
        self._pages, self._page_count = pages, page_count
        self._by_type: dict[np.dtype, Levels] = {}

    def of(self, page: Page) -> Levels:
        """The first call for a wide type reads the file through."""
        if levels := type_levels(page):
            return levels
        kind = page.pixels.dtype
        if kind not in self._by_type:
            pages = [page] if self._page_count == 1 else self._pages()
            quota = max(_SAMPLES // self._page_count, 16)
            values = [sample(other, quota) for other in pages if other.pixels.dtype == kind]
            self._by_type[kind] = robust_levels(np.concatenate(values))
        return self._by_type[kind]


class StreamLevels:
    """The range of a live stream: that of its first frame, widened when the scene leaves it."""

    def __init__(self) -> None:
        self._levels = Levels(0, 0)

    def of(self, page: Page) -> Levels:
        if levels := type_levels(page):
            return levels
        (black, white), seen = self._levels, robust_levels(sample(page, _SAMPLES))
        slack = _DRIFT * (white - black)
        if black == white:
            self._levels = seen
        elif seen.black < seen.white and (seen.black < black - slack or seen.white > white + slack):
            self._levels = Levels(min(black, seen.black), max(white, seen.white))
        return self._levels


def source_levels(source: Source) -> FileLevels | StreamLevels:
    if source.page_count is None:
        return StreamLevels()
    return FileLevels(source.pages, source.page_count)
