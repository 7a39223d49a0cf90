"""The before/after picture of `--compare`."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from denoisenet.arrays import Array, to_uint8, with_channels
from denoisenet.image.levels import FileLevels, Levels
from denoisenet.image.page import Page

_PANEL = 384
_CAPTION = 28
_GAP = 6
_GAIN = 4


def comparison(before: Page, after: Page, levels: Levels | None) -> Array:
    """Before, after and what was removed: the whole image above, a 100% crop below."""
    levels = levels or FileLevels(lambda: [before], 1).of(before)
    height, width, _ = before.pixels.shape
    group = (before.channel_groups() or [[0]])[0]

    def panels(region: tuple[slice, slice]) -> list[Array]:
        old, new = (
            np.nan_to_num(levels.to_unit(p.pixels[region][..., group])).clip(0, 1)
            for p in (before, after)
        )
        old, new = (1 - old, 1 - new) if before.model == "cmyk" else (old, new)
        return [old, new, 0.5 + _GAIN * (old - new)]

    step = max(1, max(height, width) // (3 * _PANEL))
    whole = panels((slice(None, None, step), slice(None, None, step)))
    top, left = (max(0, (side - _PANEL) // 2) for side in (height, width))
    crop = panels((slice(top, top + _PANEL), slice(left, left + _PANEL)))
    rows = [[_thumbnail(panel) for panel in row] for row in (whole, crop)]
    canvas = Image.new(
        "RGB",
        (3 * (_PANEL + _GAP) + _GAP, sum(row[0].height + _CAPTION for row in rows) + _GAP),
        "white",
    )
    draw, y = ImageDraw.Draw(canvas), 0
    for row, note in zip(rows, ("", ", centre at 100%"), strict=True):
        for column, title in enumerate(("Before", "After", f"Removed (x{_GAIN})")):
            x = _GAP + column * (_PANEL + _GAP)
            draw.text((x, y + _GAP), title + note, "black", ImageFont.load_default(16))
            canvas.paste(row[column], (x, y + _CAPTION))
        y += row[0].height + _CAPTION
    return np.asarray(canvas)


def _thumbnail(panel: Array) -> Image.Image:
    image = Image.fromarray(to_uint8(with_channels(panel, 3)))
    image.thumbnail((_PANEL, _PANEL))
    return image
