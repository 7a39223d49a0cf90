"""Finds the marks of a whole picture: at its own scale, and in smaller copies for large ones."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from denoisenet.arrays import Array, with_channels
from denoisenet.image.content import all_channels
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page
from denoisenet.image.regions import cells_touched, enlarged, widened
from denoisenet.inference.ink import confirmed, one_ink, sharpened
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Advance, ignore
from denoisenet.inference.tiling import Tile, tiles
from denoisenet.inference.unit_tiles import unit_tile
from denoisenet.marks import CELL, MARK_KINDS, Marks

_SHRINK = 4
_SMALLEST_COPY = 48
_SMALLEST_WITH_WEAR = 250
"""A scratch or a speck that is wide in a smaller copy than this is a part of the scene."""
_COARSE_DOUBT = 2.8
"""Taken off the log-odds in a smaller copy, where every highlight is crisp."""
_SENSITIVITY_SPAN = 8
"""In log-odds, from a sensitivity of 0 to one of 1."""
_SURE = 215
_NOWHERE = -100
_ODDS_STEPS = 10
"""Log-odds are stored in a byte, in tenths."""
_STRIP = 16 * CELL


class Survey:
    """What the finder saw of a whole picture."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        cells = [-(-side // CELL) for side in shape]
        self.odds, self.opacity = np.full(shape, -127, np.int8), np.zeros(shape, np.uint8)
        self.peaks = np.full((*cells, 1), _NOWHERE, np.float32)
        self.kinds = np.zeros((*cells, len(MARK_KINDS)), np.float32)

    def add(self, tile: Tile, seen: dict[str, Array]) -> None:
        _put(self.odds, np.rint(_ODDS_STEPS * seen["odds"][0, ..., 0]).clip(-127, 127), tile)
        _put(self.opacity, 255 * seen["opacity"][0, ..., 0], tile)
        _put(self.peaks, seen["peaks"][0], tile, CELL)
        _put(self.kinds, seen["kinds"][0], tile, CELL)


class Search(NamedTuple):
    model: Model
    options: InpaintOptions

    def marks(
        self, page: Page, channels: slice, levels: Levels, within: Array | None, advance: Advance
    ) -> Marks:
        def read(tile: Tile) -> Array:
            return with_channels(unit_tile(page, channels, tile, levels).unit, 3)

        shape, lean = page.pixels.shape[:2], _SENSITIVITY_SPAN * (self.options.sensitivity - 0.5)
        survey, small = self._survey(read, shape, within, advance, "survey")
        marks = self._judged(survey, within, lean)
        pixels = page.pixels[..., channels]
        if (ink := one_ink(pixels, marks, levels)) is not None:
            told = with_channels(levels.to_unit(ink).clip(0, 1), 3)
            told = np.append(told, np.float32(1)).reshape(1, 1, 1, 4)
            closer = self._survey(read, shape, within, ignore, "survey_ink", ink=told)[0]
            inked = self._judged(closer, within, lean)
            is_ink = all_channels(pixels == ink)
            if (near := confirmed(pixels, is_ink, marks, inked)) is not None:
                # Any other marks must now be a family by themselves.
                survey.peaks[near] = _NOWHERE
                marks = self._judged(survey, within, lean)
                area = enlarged(near, CELL, shape)
                for plane, better in zip(marks, sharpened(inked, is_ink), strict=True):
                    np.copyto(plane, better, where=area)
        self._add_larger(marks, small, within, lean)
        if within is not None:
            marks.belief[~within] = marks.exact[~within] = 0
        return marks

    def _survey(
        self,
        read: Callable[[Tile], Array],
        shape: tuple[int, ...],
        within: Array | None,
        advance: Advance,
        signature: str,
        **told: Array,
    ) -> tuple[Survey, Array]:
        """Also returns a smaller copy of the picture."""
        survey, plan = Survey(shape), tiles(shape[0], shape[1], self.model.geometry)
        small = np.zeros((*(-(-side // _SHRINK) for side in shape), 3), np.float32)
        for tile in plan:
            image = read(tile)
            _put(small, _shrunk(image), tile, _SHRINK)
            if within is None or within[tile.write].any():
                survey.add(tile, self.model.run(signature, image=image[None], **told))
            advance(1 / len(plan))
        return survey, small

    def _add_larger(self, marks: Marks, copy: Array, within: Array | None, lean: float) -> None:
        shape, lean = copy.shape[:2], lean - _COARSE_DOUBT
        if min(shape) < _SMALLEST_COPY:
            return
        within = None if within is None else cells_touched(within, _SHRINK)
        survey, small = self._survey(lambda t: t.cut(copy), shape, within, ignore, "survey_small")
        large = self._judged(survey, within, lean, only_text=min(shape) < _SMALLEST_WITH_WEAR)
        self._add_larger(large, small, within, lean)
        _add_large(marks, large)

    def _judged(
        self, survey: Survey, within: Array | None, lean: float, *, only_text: bool = False
    ) -> Marks:
        if within is not None:
            survey.peaks[~cells_touched(within, CELL)] = _NOWHERE
        asked = set(self.options.marks) & ({"text"} if only_text else set(MARK_KINDS))
        wanted = np.array([[[[kind in asked for kind in MARK_KINDS]]]], np.float32)
        verdict = self.model.run(
            "judge", peaks=survey.peaks[None] + lean, kinds=survey.kinds[None], wanted=wanted
        )
        belief = _beliefs(survey.odds, verdict["shift"][0, ..., 0] + lean)
        return Marks(belief, survey.opacity, np.zeros(belief.shape, bool))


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
