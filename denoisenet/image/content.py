"""Tells measurements from what only looks like them: borders, flat areas, labels and dithers.

Every function takes HxWxC pixels of any type. `valid` has their shape.
"""

import functools
import itertools
import operator
from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.page import Page

Area = tuple[slice, slice]
_FLAT_SPAN = 8
"""An area is flat if it holds a square with this many steps across, and no change."""
_STRIP = 128
_PROBES = 64
_FEW_VALUES = 8
_LEVEL_SHARE = 0.6
"""In labels, more pixels than this equal the next one."""
_LONE_SHARE = 0.02
"""In labels, few of the pixels on edges are unlike all their neighbours."""
_SINGLES_SHARE = 0.15
"""Up to about three photons a pixel, this share of the counts above zero are ones."""


def all_channels(flags: Array) -> Array:
    """As `all`, which is slow over a short last axis."""
    return functools.reduce(np.logical_and, (np.moveaxis(flags, -1, 0)))


def inside_borders(page: Page, channels: slice) -> Area:
    """What is left without the outer rows and columns that hold one value, or no data."""
    edges = [[0, size] for size in page.pixels.shape[:2]]

    def is_blank(axis: int, index: int) -> bool:
        line = [slice(*edges[0]), slice(*edges[1]), channels]
        line[axis] = slice(index, index + 1)
        valid = page.valid(lambda array: array[tuple(line)]).squeeze(axis).T
        values = map(np.compress, valid, page.pixels[tuple(line)].squeeze(axis).T)
        return valid.shape[1] > 1 and all((part == part[:1]).all() for part in values)

    before = None
    while before != (before := str(edges)):
        for axis, ends in enumerate(edges):
            while ends[1] - ends[0] > 1 and is_blank(axis, ends[0]):
                ends[0] += 1
            while ends[1] - ends[0] > 1 and is_blank(axis, ends[1] - 1):
                ends[1] -= 1
    return slice(*edges[0]), slice(*edges[1])


def value_range(page: Page, area: Area, channels: slice) -> Array:
    """2xC: each channel's least and greatest measurement, or 0 if it has none."""
    ends = []
    for top in range(area[0].start, area[0].stop, _STRIP):
        strip = slice(top, min(top + _STRIP, area[0].stop)), area[1], channels
        values = page.pixels[strip]
        if page.may_have_gaps and not (valid := page.valid(operator.itemgetter(strip))).all():
            values = np.where(valid, values, np.nan)
        # Rows first: NumPy is slow to reduce over a short last axis.
        ends += [end.reduce(end.reduce(values)) for end in (np.fmin, np.fmax)]
    return np.nan_to_num(np.array([np.fmin.reduce(ends), np.fmax.reduce(ends)], np.float64))


def fill_areas(page: Page) -> Array | None:
    """HxWxC, and true in areas of one value that lies far from a channel's other values."""
    height, width, _ = page.pixels.shape
    rows, stride = slice(0, None, height // _PROBES + 1), width // _PROBES + 1
    probes, beside = (page.pixels[rows, start : start + width - 1 : stride] for start in (0, 1))
    valid, fills = page.valid(lambda array: array[rows, : width - 1 : stride]), None
    for channel in itertools.chain(*page.channel_groups()):
        values, nexts = (part[..., channel][valid[..., channel]] for part in (probes, beside))
        for end in (values.min(), values.max()) if values.size else ():
            at_end = values == end
            if np.mean(nexts[at_end] == end) < _LEVEL_SHARE:
                continue
            distances = np.unique(np.abs(values[~at_end] / 2.0 - end / 2.0))
            if len(distances) > _FEW_VALUES and 5 * distances[0] > distances[-1]:
                fills = np.zeros(page.pixels.shape, bool) if fills is None else fills
                fills[..., channel] |= page.pixels[..., channel] == end
    return fills


def _swept(flags: Array, combine: Callable[[Array, Array], Array]) -> Array:
    """Combines each square of `_FLAT_SPAN` flags."""
    for shift in 2 ** np.arange(int(np.log2(_FLAT_SPAN))):
        flags = combine(flags[shift:], flags[:-shift])
        flags = combine(flags[:, shift:], flags[:, :-shift])
    return flags


def flat_areas(pixels: Array) -> Array | None:
    """HxW, and true inside areas of one colour. None if there is no such area."""
    if min(pixels.shape[:2]) <= _FLAT_SPAN:
        return None
    # A flat square holds a 3x3 of every third pixel, which is much quicker to rule out.
    level = functools.reduce(
        np.logical_and,
        (_level_squares(pixels[::3, ::3, c, None].copy()) for c in range(pixels.shape[2])),
    )
    if not (level[1:, 1:] & level[:-1, :-1]).any():
        return None
    corners = _swept(_level_squares(pixels), np.logical_and)
    inside = _swept(np.pad(corners, _FLAT_SPAN), np.logical_or)
    inside = inside[1:] | inside[:-1]
    return inside[:, 1:] | inside[:, :-1]


def _level_squares(pixels: Array) -> Array:
    across = pixels[:, 1:] == pixels[:, :-1]
    return all_channels(across[1:] & across[:-1] & (pixels[1:, 1:] == pixels[:-1, 1:]))


def _is_dithered(cells: Array) -> bool:
    """A few values, whose steps undo each other more often than noise's do.

    For noise that is half of the time at most, and 0.43 if four values are common.
    """
    shares = np.unique(cells[:, ::4, ::4, 0], return_counts=True)[1]
    if not 0 < len(shares) <= _FEW_VALUES:
        return False
    steps = np.sign(np.diff(cells.astype(np.float64), axis=2))
    undone = -np.mean(steps[:, :, 1:] * steps[:, :, :-1], axis=(1, 2, 3))
    limit = 0.48 if np.count_nonzero(shares > 0.05 * shares.sum()) >= 4 else 0.55
    return bool(np.median(undone / (np.mean(steps**2, axis=(1, 2, 3)) + 1e-9)) > limit)


def is_drawn(cells: Array, valid: Array) -> bool:
    """Whether these NxSxSxC samples come from labels, a mask or a dither."""
    channels = (cells[..., c][valid[..., c]] for c in range(cells.shape[3]))
    if all(((c == c.min()) | (c == c.max())).all() for c in channels if c.size):
        return True
    if _is_dithered(cells[valid.all(axis=(1, 2, 3))]):
        return True
    known = all_channels(valid)[:, 1:-1, 1:-1]

    def equals_neighbour(row: int, column: int) -> Array:
        moved = np.roll(cells, (row - 1, column - 1), (1, 2))
        return all_channels(moved == cells)[:, 1:-1, 1:-1][known]

    if np.count_nonzero(equals_neighbour(1, 0)) <= _LEVEL_SHARE * np.count_nonzero(known):
        return False
    alike = sum(equals_neighbour(*offset).astype(int) for offset in np.ndindex(3, 3)) - 1
    return bool(np.count_nonzero(alike == 0) <= _LONE_SHARE * np.count_nonzero(alike < 8))


def is_few_counts(values: Array) -> bool:
    """Whether one channel's samples are small counts of something, on any offset and gain."""
    above = values[values > values.min()] if values.size else values
    if not above.size or np.mean(above == above.min()) < _SINGLES_SHARE:
        return False
    steps = np.diff(np.unique(values)[:3].astype(np.float64))
    is_even = len(steps) == 2 and abs(steps[1] - steps[0]) < 0.01 * steps[0]
    return bool(is_even and np.mean(above == above.max()) < _SINGLES_SHARE)
