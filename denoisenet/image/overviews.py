"""Reduced copies of a page."""

import itertools
import operator

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.page import Page

_STRIP_SAMPLES = 1 << 22


def reduced(page: Page, height: int, width: int) -> Array:
    """Each pixel is the mean of the valid ones that it covers, or the first if none is valid."""
    full_height, full_width, _ = page.pixels.shape
    rows = (2 * np.arange(height + 1) * full_height + height) // (2 * height)
    columns = np.minimum((2 * np.arange(width) * full_width + width) // (2 * width), full_width - 1)
    rows[:-1] = np.minimum(rows[:-1], full_height - 1)
    result = page.pixels[np.ix_(rows[:-1], columns)]
    step = max(_STRIP_SAMPLES * height // page.pixels.size, 1)
    for top, bottom in itertools.pairwise([*range(0, height, step), height]):
        strip = np.s_[rows[top] : max(rows[bottom], rows[bottom - 1] + 1), :]
        pixels = page.pixels[strip]
        valid = page.valid(operator.itemgetter(strip))
        sums, counts = (
            np.add.reduceat(np.add.reduceat(a, rows[top:bottom] - rows[top], 0, float), columns, 1)
            for a in (np.where(valid, pixels, 0), valid)
        )
        means = sums / np.maximum(counts, 1)
        means = means if result.dtype.kind == "f" else np.rint(means)
        np.copyto(result[top:bottom], means, "unsafe", counts > 0)
    return result
