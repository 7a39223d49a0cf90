"""Mask files: white means repair."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, naming
from denoisenet.image.page import Page
from denoisenet.io import atomic
from denoisenet.io.formats import open_image, write_image
from denoisenet.io.picture import Picture

_LOSSLESS = ("PNG", "TIFF", "BMP", "PNM", "NumPy")
_RINGING = 0.12
"""What lossy compression may add to the black beside a mark."""
_HALF_TONES = 0.3, 0.7
_SOFT_SHARE = 0.06
"""A soft mark has that many half tones for each pixel of its outline. Ringing gives fewer."""


def read_mask(path: Path) -> Array:
    """True where the file, as shown over black, is brighter than half, and on soft edges there."""
    picture = open_image(path)
    if picture.page_count > 1:
        raise DenoisenetError(f"{path}: a mask has one page, not {picture.page_count}")
    with naming(path):
        cover = _cover(next(picture.pages()))
    return _with_soft_edges(cover, 0 if picture.format in _LOSSLESS else _RINGING)


def _cover(page: Page) -> Array:
    """From 0 (keep) to 1 (repair)."""
    brightest = np.nan_to_num(np.delete(page.pixels, page.alpha, axis=2).max(axis=2))
    if page.model == "cmyk":
        return 1 - brightest / np.float32(np.iinfo(brightest.dtype).max)
    # Programs save masks as 0 and 1, or as 0 and 255, in any type.
    top = float(brightest.max())
    cover = brightest / np.float32((top or 1) if top <= 1 else page.top or max(top, 255))
    if top > 1 and cover.max() <= 0.5 and np.isin(brightest, (0, top)).all():
        raise DenoisenetError(f"the mask's marks are dark ({top:g}); white means repair")
    for channel in page.alpha:
        opacity = page.pixels[..., channel] / np.float32(page.pixels[..., channel].max() or 1)
        cover *= opacity
        if opacity.min() <= 0.5 < opacity.max() and cover.max() <= 0.5:
            raise DenoisenetError("the mask's marks are dark; white means repair")
    return cover


def _with_soft_edges(cover: Array, ringing: float) -> Array:
    """Under a soft edge the picture still holds some of the mark, which would stay as a ghost."""
    core = cover > 0.5
    half_tones = (cover > _HALF_TONES[0]) & (cover < _HALF_TONES[1])
    if core.all() or not core.any() or not half_tones.any():
        return core
    from scipy import ndimage

    black = np.quantile(cover[~core], 0.25, method="lower")
    marks, count = ndimage.label(core | (cover > black + ringing), np.ones((3, 3)))
    outlines = core & ndimage.binary_dilation(~core)
    soft, outline = (np.bincount(marks[p], minlength=count + 1) for p in (half_tones, outlines))
    is_soft = (soft > _SOFT_SHARE * outline) & (outline > 0)
    # Among soft marks, a speck or a thin stroke may be too faint to have a core.
    is_soft |= soft[outline > 0].sum() > _SOFT_SHARE * outline.sum()
    is_soft[0] = False
    return core | is_soft[marks]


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
