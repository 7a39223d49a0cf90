"""Sets random words in the fonts that come with Matplotlib and Pillow."""

import functools
import string
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from denoisenet.arrays import Array
from denoisenet.corruptions.marks.drawing import coverage, pick

_FONTS: list[tuple[str, float]] = [
    ("", 7),  # Pillow's own sans serif
    *((f"DejaVuSans{style}", 3) for style in ("", "-Bold")),
    *((f"DejaVuSans{style}", 1) for style in ("-Oblique", "-BoldOblique", "Mono", "Mono-Bold")),
    *((f"DejaVuSerif{style}", 0.7) for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *((f"STIXGeneral{style}", 1) for style in ("", "Bol", "Italic", "BolIta")),
    *(("cmss10", 2), ("cmr10", 0.5), ("cmb10", 0.5), ("cmmi10", 0.5), ("cmtt10", 0.7)),
]
_LATIN = [
    (string.ascii_lowercase * 2 + "aeioutnsr" * 4 + "ABCDEHIMSTW.,!?" + " " * 20, 4),
    (string.ascii_letters + string.digits[:4] + " " * 10, 4),
    (string.ascii_uppercase + " " * 4, 2.5),
    (string.ascii_letters + string.digits * 3 + ".,:-/()&@" + " " * 12, 1.5),
]
_OTHER_SCRIPTS = [
    (0x410, 0x450),
    (0x3B1, 0x3C9),
    (0x5D0, 0x5EA),
    (0xFE8F, 0xFEF4),
    (0x10D0, 0x10F0),
]


@functools.lru_cache(600)
def _font(name: str, points: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    import matplotlib

    if not name:
        return ImageFont.load_default(points)
    file = Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf")
    return ImageFont.truetype(file, points, layout_engine=ImageFont.Layout.BASIC)


def lettering(
    side: int,
    rng: Generator,
    points: float,
    *,
    lines: int = 1000,
    pitch: float = 1.4,
    angle: float = 0,
    outline: int = 0,
    letters: str = "",
    skewed: bool = False,
) -> tuple[Array, Array]:
    """Lines of random text: the coverage with the outline, and that of the letters alone.

    `pitch` is in lines' heights, and `angle` in radians. `skewed` text is seen from one side.
    """
    name, size = pick(rng, _FONTS) if letters.isascii() else "DejaVuSans", int(points)
    if not letters and name in ("DejaVuSans", "DejaVuSans-Bold") and rng.random() < 0.25:
        letters = (
            "".join(map(chr, range(*_OTHER_SCRIPTS[rng.integers(len(_OTHER_SCRIPTS))]))) + "   "
        )
    alphabet = list(letters or pick(rng, _LATIN))
    stretch = rng.uniform(0.8, 1.4) if skewed or rng.random() < 0.2 else 1
    warped = bool(angle or skewed or stretch != 1)
    extent = int(side * (1.4 if angle or skewed else max(1, stretch)))
    canvas = Image.new("RGB" if outline else "L", (extent, extent))
    draw = ImageDraw.Draw(canvas)
    if not warped and rng.random() < 0.06:
        draw.fontmode = "1"
    bolder = int(size * rng.uniform(0.01, 0.05)) if rng.random() < 0.2 else 0
    step = size * pitch
    whole_lines = rng.random() < (0.8 if lines > 4 else 0.45)
    lines = min(lines, int(extent / step) + 2)
    first = (extent - (lines - 1) * step) / 2 + rng.uniform(-0.5, 0.5) * max(
        min(step, side / 2), 0.9 * side - lines * step
    )
    for row in range(lines):
        most = int(2 * extent / size) + 2
        count = most if whole_lines else int(rng.integers(2, most + 1))
        centre = extent / 2 + rng.uniform(-0.5, 0.5) * (size if whole_lines else 0.7 * side)
        place, words = (
            (round(centre), round(first + row * step)),
            "".join(rng.choice(alphabet, count)),
        )
        font = _font(name, size)
        if outline:
            draw.text(place, words, "yellow", font, "mm", stroke_width=outline, stroke_fill="red")
        else:
            draw.text(place, words, 255, font, "mm", stroke_width=bolder)
    if warped:
        cos, sin = np.cos(angle), np.sin(angle)
        shear = rng.normal(0, 0.25) if skewed else 0
        matrix = np.array([[stretch, shear], [0, 1]]) @ np.array([[cos, -sin], [sin, cos]])
        shift = extent / 2 - matrix @ (side / 2, side / 2)
        tilt = rng.normal(0, 0.15 / side, 2) * skewed
        terms = [*np.column_stack([matrix, shift]).ravel(), *tilt]
        canvas = canvas.transform(
            (side, side), Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR
        )
    cover = coverage(canvas)
    return (cover[..., 0], cover[..., 1]) if outline else (cover, cover)
