"""Marks that were drawn into a lossless picture share one exact colour: strong evidence of more."""

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.content import flat_areas
from denoisenet.image.levels import Levels
from denoisenet.image.regions import cells_touched, enlarged, widened
from denoisenet.marks import CELL, Marks

_SURE = 215
_SOLID = 190
_MOST_PROBES = 5000
_LEAST_PIXELS = 30
_LEAST_SHARE = 0.1
_NEAR = 6.5 / 255
_HARD_SHARE = 0.88
_FAINT = 5
_LEAST_EXPLAINED = 0.8
"""Of the first search's sure pixels beside the ink. With less, the marks have other colours too."""
_WELL_FORESEEN = 0.4
"""If the first search found less of the ink, the marks don't run on over plain paper."""


def one_ink(pixels: Array, marks: Marks, levels: Levels) -> Array | None:
    """The value that many solid marks have exactly, and few have only nearly, as in a JPEG."""
    rows, columns = np.nonzero((marks.belief > _SURE) & (marks.opacity > _SOLID))
    if len(rows) < _LEAST_PIXELS:
        return None
    step = len(rows) // _MOST_PROBES + 1
    colours, counts = np.unique(pixels[rows[::step], columns[::step]], axis=0, return_counts=True)
    unit, best = levels.to_unit(colours), counts.argmax()
    nearly = counts[np.abs(unit - unit[best]).max(axis=1) < _NEAR].sum() - counts[best]
    is_ink = counts[best] >= max(_LEAST_PIXELS, _LEAST_SHARE * counts.sum(), 2 * nearly)
    return colours[best] if is_ink else None


def confirmed(pixels: Array, is_ink: Array, first: Marks, inked: Marks) -> Array | None:
    """The cells in which the search for the ink replaces the `first`, unless the two disagree."""
    cores = inked.cores()
    exact = cells_touched(cores & is_ink, CELL)
    near = widened(cells_touched(cores, CELL)) & widened(exact, 2)
    area = enlarged(near, CELL, cores.shape)
    sure = area & (first.belief > _SURE)
    explained = np.count_nonzero(sure & widened(cores))
    if explained <= _LEAST_EXPLAINED * np.count_nonzero(sure):
        return None
    if (flat := flat_areas(pixels)) is None:
        return near
    # Print on plain paper may have a caption's ink. It stays, unless the marks run on into it.
    seen = near & widened(cells_touched(first.cores(), CELL))
    if explained >= _WELL_FORESEEN * np.count_nonzero(area & cores):
        from scipy import ndimage

        seen = ndimage.binary_propagation(seen, mask=near)
    return seen | (near & ~widened(cells_touched(flat & ~cores, CELL), 2))


def sharpened(inked: Marks, is_ink: Array) -> Marks:
    """Where nearly all sure pixels have the ink itself, the marks have no soft rim."""
    sure = inked.belief > _SURE
    if np.count_nonzero(sure & is_ink) <= _HARD_SHARE * np.count_nonzero(sure):
        return inked
    exact = is_ink & (inked.belief > _FAINT)
    return Marks(255 * exact.view(np.uint8), 255 * exact.view(np.uint8), exact)
