"""Marks laid over an image: lettering, scratches and dust.

A stencil is an HxWx1 array of coverage, 0 where the image shows and 1 under full ink.
"""

import functools
import string
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from denoisenet.arrays import Array, with_channels

_LETTERS = list(string.ascii_letters * 2 + string.digits + ".,:-/()&@!?" + " " * 18)
_FONT_FILES = [
    *(f"DejaVuSans{style}" for style in ("", "-Bold", "-Oblique", "Mono", "Mono-Bold")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic")),
    *("cmss10", "cmr10", "cmtt10"),
    *[None] * 3,  # Pillow's own sans serif
]


@functools.cache
def _font(name: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    import matplotlib

    if name is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf"), size)


def _stencil(canvas: Image.Image) -> Array:
    return np.asarray(canvas, np.float32)[..., None] / 255


def lettering(height: int, width: int, rng: Generator, *, plain: bool = False) -> Array:
    """Lines of random text. `plain` keeps it level and of modest size."""
    size = int(rng.integers(12, 22) if plain else np.exp(rng.uniform(np.log(10), np.log(48))))
    font = _font(_FONT_FILES[rng.integers(len(_FONT_FILES))], size)
    angle = 0 if plain or rng.random() < 0.65 else rng.uniform(-180, 180)
    side = int(np.hypot(height, width)) + 1
    canvas = Image.new("L", (side, side) if angle else (width, height))
    draw = ImageDraw.Draw(canvas)
    if not plain and rng.random() < 0.15:
        draw.fontmode = "1"
    pitch = int(size * rng.uniform(1.3, 2.8))
    for top in range(-int(rng.integers(size)), canvas.height, pitch):
        line = "".join(rng.choice(_LETTERS, 2 * canvas.width // size + 3))
        draw.text((-int(rng.integers(size)), top), line, fill=255, font=font)
    if angle:
        left, top = (side - width) // 2, (side - height) // 2
        canvas = canvas.rotate(angle, Image.Resampling.BILINEAR)
        canvas = canvas.crop((left, top, left + width, top + height))
    return _stencil(canvas)


def scratches(height: int, width: int, rng: Generator) -> Array:
    """Straight and bent lines, hard-edged or smooth, 1 to 5 pixels wide."""
    zoom = 1 if rng.random() < 0.55 else 3
    canvas = Image.new("L", (width * zoom, height * zoom))
    draw = ImageDraw.Draw(canvas)
    extent = max(height, width)
    for _ in range(rng.integers(1, 3 + extent // 32)):
        bend = 0 if rng.random() < 0.6 else rng.normal(0, 0.08, 16) + rng.normal(0, 0.06)
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(np.zeros(16) + bend)
        moves = np.stack([np.cos(heading), np.sin(heading)], 1) * extent * rng.uniform(0.04, 0.25)
        path = np.cumsum(moves, axis=0)
        path += rng.random(2) * (width, height) - path[rng.integers(3, 13)]
        points = path if np.any(bend) else path[[0, -1]]
        thickness = rng.uniform(1, 4 if rng.random() < 0.85 else 6)
        draw.line((points * zoom).ravel().tolist(), 255, int(thickness * zoom), joint="curve")
    return _stencil(canvas.reduce(zoom))


def dust(height: int, width: int, rng: Generator) -> Array:
    """Small irregular specks."""
    canvas = Image.new("L", (width * 2, height * 2))
    draw = ImageDraw.Draw(canvas)
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    for _ in range(rng.integers(1, 4 + height * width // 600)):
        radii = np.exp(rng.uniform(0, 1.6)) * rng.uniform(0.6, 1.3, (8, 1))
        outline = rng.random(2) * (width, height) + circle * radii
        draw.polygon((outline * 2).ravel().tolist(), 255)
    return _stencil(canvas.reduce(2))


def holes(height: int, width: int, rng: Generator) -> Array:
    """Brush strokes and boxes, as someone would paint in a mask."""
    canvas = Image.new("L", (width, height))
    draw = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(1, 3)):
        start = rng.random(2) * (width, height)
        if rng.random() < 0.4:
            draw.rectangle([*start, *(start + rng.uniform(3, 24, 2))], 255)
        else:
            path = start + np.cumsum(rng.normal(0, 10, (4, 2)), axis=0)
            draw.line(path.ravel().tolist(), 255, int(rng.integers(4, 16)), joint="curve")
    return _stencil(canvas)


def random_ink(rng: Generator, channels: int) -> Array:
    """Black, white, a grey, a pure colour or any colour."""
    choices = [
        np.zeros(3),
        np.ones(3),
        np.full(3, rng.random()),
        rng.integers(0, 2, 3),
        rng.random(3),
    ]
    ink = choices[rng.choice(5, p=[0.28, 0.32, 0.08, 0.12, 0.2])]
    return with_channels(ink.astype(np.float32), channels)


def paint(image: Array, stencil: Array, ink: Array | float) -> Array:
    return image + stencil * (ink - image)


def overlay(
    image: Array, rng: Generator, *, shape: Callable[[int, int, Generator], Array]
) -> Array:
    """Paints one of the stencils above in black or white."""
    return paint(image, shape(image.shape[0], image.shape[1], rng), float(rng.integers(2)))
