"""Fills the inside of masked areas that are wider than the inpainter can see across."""

from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.page import Page


def shrink_holes(
    page: Page, mask: Array, fill: Callable[[Array, Array], Array], rim: int = 6
) -> tuple[Array, Array]:
    """Fills the cores from a half-size copy, by `fill`. Returns the pixels and the rims left.

    Pixels within `rim` of a known one are left to the model.
    """
    from scipy import ndimage

    pixels = page.pixels
    core = ndimage.minimum_filter(mask, 2 * rim + 1, mode="nearest")
    if not core.any():
        return pixels, mask
    height, width = ((side + 1) // 2 for side in mask.shape)
    total = np.zeros((height, width, pixels.shape[2]), np.result_type(pixels.dtype, np.float32))
    count = np.zeros((height, width, 1), np.float32)
    usable = ~mask & page.valid().all(axis=2) if page.may_have_gaps else ~mask
    for row, column in np.ndindex(2, 2):
        known = usable[row::2, column::2, None]
        part = slice(known.shape[0]), slice(known.shape[1])
        total[part] += np.where(known, pixels[row::2, column::2], 0)
        count[part] += known
    if not count.any():
        return pixels, mask
    small = fill(total / np.maximum(count, 1), count[..., 0] == 0)
    where = np.array(np.nonzero(core)) / 2 - 0.25
    values = [
        ndimage.map_coordinates(plane, where, order=1, mode="nearest")
        for plane in np.moveaxis(small, 2, 0)
    ]
    pixels = pixels.astype(small.dtype)
    pixels[core] = np.stack(values, axis=-1)
    return pixels, mask & ~core
