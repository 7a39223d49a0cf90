"""Finds the marks of a whole picture: at its own scale, and in smaller copies for large ones."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from denoisenet.arrays import Array, with_channels
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page
from denoisenet.image.regions import cells_touched, enlarged, widened
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Advance, ignore
from denoisenet.inference.tiling import Tile, tiles
from denoisenet.inference.unit_tiles import unit_tile
from denoisenet.marks import CELL, LEAST_BELIEF, MARK_KINDS

_SHRINK = 4
_SMALLEST_COPY = 48
_COARSE_DOUBT = 2.8
"""Taken off the log-odds in a smaller copy, where every highlight is crisp."""
_SENSITIVITY_SPAN = 8
"""In log-odds, from a sensitivity of 0 to one of 1."""
_SURE = 215
_NOWHERE = -100
_ODDS_STEPS = 10
"""Log-odds are stored in a byte, in tenths."""
_STRIP = 16 * CELL


class Marks(NamedTuple):
    """Two HxW arrays of bytes, in which 255 stands for 1."""

    belief: Array
    opacity: Array

    def cores(self) -> Array:
        return self.belief > 255 * LEAST_BELIEF


class Search(NamedTuple):
    model: Model
    options: InpaintOptions

    def marks(
        self, page: Page, channels: slice, levels: Levels, within: Array | None, advance: Advance
    ) -> Marks:
        def read(tile: Tile) -> Array:
            return unit_tile(page, channels, tile, levels).unit

        lean = _SENSITIVITY_SPAN * (self.options.sensitivity - 0.5)
        return self._at_all_scales(read, page.pixels.shape[:2], within, lean, advance)

    def _at_all_scales(
        self,
        read: Callable[[Tile], Array],
        shape: tuple[int, ...],
        within: Array | None,
        lean: float,
        advance: Advance,
        signature: str = "survey",
    ) -> Marks:
        plan = tiles(shape[0], shape[1], self.model.geometry)
        small = np.zeros((*(-(-side // _SHRINK) for side in shape), 3), np.float32)

        def surveys() -> Iterator[tuple[Tile, dict[str, Array]]]:
            for tile in plan:
                image = with_channels(read(tile), 3)
                _put(small, _shrunk(image), tile, _SHRINK)
                if within is None or within[tile.write].any():
                    yield tile, self.model.run(signature, image=image[None])
                advance(1 / len(plan))

        marks = self._judged(surveys(), shape, within, lean)
        if min(small.shape[:2]) >= _SMALLEST_COPY:
            area = None if within is None else cells_touched(within, _SHRINK)
            large = self._at_all_scales(
                lambda tile: tile.cut(small),
                small.shape[:2],
                area,
                lean - _COARSE_DOUBT,
                ignore,
                "survey_small",
            )
            _add_large(marks, large)
        if within is not None:
            marks.belief[~within] = 0
        return marks

    def _judged(
        self,
        surveys: Iterator[tuple[Tile, dict[str, Array]]],
        shape: tuple[int, ...],
        within: Array | None,
        lean: float,
    ) -> Marks:
        cells = [-(-side // CELL) for side in shape]
        odds, opacity = np.full(shape, -127, np.int8), np.zeros(shape, np.uint8)
        peaks = np.full((*cells, 1), _NOWHERE, np.float32)
        kinds = np.zeros((*cells, len(MARK_KINDS)), np.float32)
        for tile, seen in surveys:
            _put(odds, np.rint(_ODDS_STEPS * seen["odds"][0, ..., 0]).clip(-127, 127), tile)
            _put(opacity, 255 * seen["opacity"][0, ..., 0], tile)
            _put(peaks, seen["peaks"][0], tile, CELL)
            _put(kinds, seen["kinds"][0], tile, CELL)
        if within is not None:
            peaks[~cells_touched(within, CELL)] = _NOWHERE
        wanted = np.array([[[[kind in self.options.marks for kind in MARK_KINDS]]]], np.float32)
        verdict = self.model.run(
            "judge", peaks=peaks[None] + lean, kinds=kinds[None], wanted=wanted
        )
        return Marks(_beliefs(odds, verdict["shift"][0, ..., 0] + lean), opacity)


def _beliefs(odds: Array, shift: Array) -> Array:
    """In strips, so that no floats of the picture's size are held."""
    belief = np.zeros(odds.shape, np.uint8)
    for top in range(0, len(odds), _STRIP):
        rows, cells = slice(top, top + _STRIP), shift[top // CELL : (top + _STRIP) // CELL]
        shifted = odds[rows] / np.float32(_ODDS_STEPS) + enlarged(cells, CELL, odds[rows].shape)
        belief[rows] = 127.5 * np.tanh(shifted / 2) + 127.5  # a sigmoid that can't overflow
    return belief


def _put(whole: Array, values: Array, tile: Tile, cell: int = 1) -> None:
    """Stores the kept part of a tile's values, of which there is one for each cell."""
    write, keep = (
        tuple(slice(span.start // cell, -(-span.stop // cell)) for span in spans)
        for spans in (tile.write, tile.keep)
    )
    whole[write] = values[keep]


def _shrunk(image: Array) -> Array:
    for _ in "yx":
        image = functools.reduce(np.add, (image[start::_SHRINK] for start in range(_SHRINK)))
        image = np.ascontiguousarray(image.swapaxes(0, 1))
    return image / _SHRINK**2


def _add_large(marks: Marks, large: Marks) -> None:
    """Only what is wide and sure in the smaller copy counts: thin marks show best at full size."""
    wide = widened(~widened(large.belief < _SURE), 3)
    if not wide.any():
        return
    height, width = marks.belief.shape
    belief, opacity = (
        np.asarray(
            Image.fromarray(plane).resize(
                (width, height),
                Image.Resampling.BILINEAR,
                (0, 0, width / _SHRINK, height / _SHRINK),
            )
        )
        for plane in (large.belief * wide, large.opacity)
    )
    # Where the full size shows the same mark, its sharper outline stands.
    missed = (belief > marks.belief) & ~widened(marks.cores(), 2)
    missed |= (belief > np.maximum(marks.belief, _SURE)) & ~marks.cores()
    marks.belief[missed], marks.opacity[missed] = belief[missed], opacity[missed]
