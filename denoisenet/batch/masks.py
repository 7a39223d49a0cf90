"""Mask files: white means repair."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page
from denoisenet.io import atomic
from denoisenet.io.formats import open_image, write_image
from denoisenet.io.picture import Picture


def read_mask(path: Path) -> Array:
    """True where the file, as a viewer shows it over black, is brighter than half."""
    picture = open_image(path)
    if picture.page_count > 1:
        raise DenoisenetError(f"{path}: a mask has one page, not {picture.page_count}")
    page = next(picture.pages())
    colours = np.delete(page.pixels, page.alpha, axis=2)
    if page.model == "cmyk":
        return colours.max(axis=2) <= np.iinfo(colours.dtype).max // 2
    brightness = np.nan_to_num(colours.max(axis=2))
    # Programs save masks as 0 and 1, or as 0 and 255, in any type.
    top = float(brightness.max())
    mask = brightness > (top if top <= 1 else page.top or max(top, 255)) / 2
    if top > 1 and not mask.any() and np.isin(brightness, (0, top)).all():
        raise DenoisenetError(f"{path}: the mask's marks are dark ({top:g}); white means repair")
    for channel in page.alpha:
        opaque = page.pixels[..., channel] > page.pixels[..., channel].max() / 2
        mask &= opaque
        if opaque.any() and not opaque.all() and not mask.any():
            raise DenoisenetError(f"{path}: the mask's marks are dark; white means repair")
    return mask


class PackedMask:
    """One bit for each pixel, so that the masks of a whole stack fit in memory."""

    def __init__(self, mask: Array) -> None:
        self._bits, self._width = np.packbits(mask, axis=1), mask.shape[1]

    def page(self) -> Page:
        return Page.plain(np.unpackbits(self._bits, axis=1, count=self._width) * np.uint8(255))


def write_masks(
    path: Path, masks: Sequence[PackedMask], finished: atomic.Hook | None, source: Path
) -> None:
    def pages() -> Iterator[Page]:
        return (mask.page() for mask in masks)

    write_image(path, pages(), Picture(source, "", len(masks), 0, pages), finished)
