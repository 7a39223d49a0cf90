"""From pages and masks to what a browser can show."""

import base64
import io
import operator
from typing import Any

import numpy as np
from PIL import Image

from denoisenet.arrays import Array, to_uint8
from denoisenet.image.levels import FileLevels, Levels
from denoisenet.image.page import Page

Place = tuple[float, float]
"""Across and down, in the pixels of the upright picture."""
Box = tuple[int, int, int, int]
_LONGEST_SIDE = 2560
_STRIP = 256


def stretch(page: Page) -> Levels:
    """The type's range for 8 bits, and the range of the data for wider types."""
    return FileLevels(lambda: [page], 1).of(page)


def rendered(page: Page, levels: Levels, icc: bytes | None) -> Image.Image:
    """In 8 bits: the colour channels, or else the first band. Gaps are transparent."""
    group = (page.channel_groups() or [[0]])[0]
    has_alpha = bool(page.alpha) or page.may_have_gaps
    height, width, _ = page.pixels.shape
    shown = np.empty((height, width, len(group) + has_alpha), np.uint8)
    for top in range(0, height, _STRIP):
        rows = slice(top, top + _STRIP)
        shown[rows, :, : len(group)] = _colours(page, page.pixels[rows], group, levels)
        if has_alpha:
            valid = page.valid(operator.itemgetter(rows))[..., group].all(axis=2)
            shown[rows, :, -1] = valid * _opacity(page, page.pixels[rows])
    image = Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown)
    if icc and icc[16:20] == (b"RGB " if len(group) == 3 else b"GRAY"):
        image.info["icc_profile"] = icc
    return image


def _colours(page: Page, pixels: Array, group: list[int], levels: Levels) -> Array:
    if page.model == "cmyk":
        paper = 1 - levels.to_unit(pixels[..., :4]).clip(0, 1)
        return to_uint8(paper[..., :3] * paper[..., 3:])
    colours = pixels[..., group[0] : group[-1] + 1]
    if pixels.dtype == np.uint8 and levels == (0, 255):
        return colours
    return to_uint8(np.nan_to_num(levels.to_unit(colours)))


def _opacity(page: Page, pixels: Array) -> Array | int:
    if not page.alpha:
        return 255
    top = page.top or (np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1)
    return to_uint8(np.nan_to_num(pixels[..., page.alpha[0]] / top))


def around(place: Place, size: tuple[int, int], whole: tuple[int, int]) -> Box:
    """A box of that width and height, as nearly centred on the place as the picture allows."""
    left, top = (
        max(0, min(round(centre - side / 2), limit - side))
        for centre, side, limit in zip(place, size, whole, strict=True)
    )
    return left, top, min(left + size[0], whole[0]), min(top + size[1], whole[1])


def _fitted(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1, _LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _address(image: Image.Image, format: str, **options: Any) -> str:
    image.save(data := io.BytesIO(), format, icc_profile=image.info.get("icc_profile"), **options)
    return f"data:image/{format};base64,{base64.b64encode(data.getbuffer()).decode()}"


def exact(image: Image.Image) -> str:
    """A data URL. Noise does not compress, so no time is spent on trying."""
    return _address(image, "png", compress_level=0)


def whole(image: Image.Image) -> str:
    """A data URL of a picture of any size, made small enough to send."""
    small = image.resize(_fitted(image.size), Image.Resampling.BOX)
    if "A" in small.mode and small.getchannel("A").getextrema() != (255, 255):
        return _address(small, "png", compress_level=1)
    return _address(small.convert(small.mode.rstrip("A")), "jpeg", quality=90, subsampling=0)


def overlay(mask: Array) -> str:
    """Opaque at the marks, and as large as `whole`, where even the thinnest still shows."""
    cover = Image.fromarray(mask * np.uint8(255))
    cover = cover.resize(_fitted(cover.size), Image.Resampling.BOX).point([0] + [255] * 255, "1")
    return _address(cover, "png", transparency=0)
