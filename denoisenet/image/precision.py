"""Changes a page's type, for an output that is to be more or less precise than its input."""

import dataclasses

import numpy as np

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page

DTYPES = ("uint8", "uint16", "float32")


def widened(page: Page, dtype: str | None) -> Page:
    """The page as it is to be restored: in `dtype` if that is finer than its own type."""
    if dtype is None or page.pixels.dtype == dtype:
        return page
    if dtype != "float32" and (
        page.pixels.dtype.name not in DTYPES[:2] or page.no_data is not None
    ):
        what = "a no-data value" if page.no_data is not None else f"{page.pixels.dtype} samples"
        raise DenoisenetError(f"{dtype} can't keep the meaning of {what}; use float32")
    return retyped(page, dtype) if np.can_cast(page.pixels.dtype, dtype) else page


def retyped(page: Page, dtype: str | None) -> Page:
    """Floats keep the page's units. Between integer types, white stays white."""
    if dtype is None or page.pixels.dtype == dtype:
        return page
    if dtype != "float32":
        return stretched(page, dtype)
    levels = page.levels
    if page.pixels.itemsize == 1:
        limits = np.iinfo(page.pixels.dtype)
        levels = (limits.min, page.top or limits.max)
    no_data = None if page.no_data is None else float(np.float32(page.no_data))
    pixels = page.pixels.astype(dtype)
    return dataclasses.replace(page, pixels=pixels, top=None, levels=levels, no_data=no_data)


def stretched(page: Page, dtype: str) -> Page:
    """With the largest value that the page can hold at the top of `dtype`."""
    white = np.iinfo(dtype).max
    pixels = page.pixels * np.float32(white / (page.top or np.iinfo(page.pixels.dtype).max))
    pixels = np.rint(pixels, out=pixels).astype(dtype)
    return dataclasses.replace(page, pixels=pixels, top=None, levels=(0, white))
