"""Covers an image with equal tiles whose kept parts equal the whole-image result."""

import itertools
from typing import NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.geometry import Geometry


class Span(NamedTuple):
    """One axis of a tile."""

    read: slice
    """Of the image."""
    padding: tuple[int, int]
    """Mirrored pixels around what was read."""
    keep: slice
    """Of the padded tile."""
    write: slice
    """Of the image."""


class Tile(NamedTuple):
    rows: Span
    columns: Span

    @property
    def keep(self) -> tuple[slice, slice]:
        return self.rows.keep, self.columns.keep

    @property
    def write(self) -> tuple[slice, slice]:
        return self.rows.write, self.columns.write

    def cut(self, image: Array) -> Array:
        return self.padded(image[self.rows.read, self.columns.read])

    def padded(self, region: Array) -> Array:
        if not any(self.rows.padding + self.columns.padding):
            return region
        padding = [self.rows.padding, self.columns.padding] + [(0, 0)] * (region.ndim - 2)
        return np.pad(region, padding, "symmetric")


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _spans(size: int, geometry: Geometry, origin: int) -> list[Span]:
    border, overlap = geometry.border, geometry.overlap
    padded = _round_up(size + 2 * border, geometry.multiple)
    count = 1 if geometry.size else max(1, -(-(padded - 2 * overlap) // geometry.tile))
    length = _round_up(-(-(padded + 2 * overlap * (count - 1)) // count), geometry.multiple)
    spans, done = [], 0
    for index in range(count):
        start = min(index * (length - 2 * overlap), padded - length) - border
        stop = start + length
        until = size if stop + border == padded else min(stop - overlap, size)
        if until > done:
            read = slice(max(start, 0), min(stop, size))
            padding = (read.start - start, stop - read.stop)
            read, write = (
                slice(s.start + origin, s.stop + origin) for s in (read, slice(done, until))
            )
            spans.append(Span(read, padding, slice(done - start, until - start), write))
            done = until
    return spans


def tiles(height: int, width: int, geometry: Geometry, top: int = 0, left: int = 0) -> list[Tile]:
    """With `top` and `left`, they cover a part of a larger image as if it were all."""
    return [
        Tile(*spans)
        for spans in itertools.product(_spans(height, geometry, top), _spans(width, geometry, left))
    ]
