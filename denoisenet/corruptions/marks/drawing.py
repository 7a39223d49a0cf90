"""The chances, fields, paths and inks that the painters share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from denoisenet.arrays import Array

Painted = tuple[Array, Array]
Painter = Callable[[Array, Generator], Painted]
Option = TypeVar("Option")


def pick(rng: Generator, options: Sequence[tuple[Option, float]]) -> Option:
    """One of the options, each with its weight."""
    ends = np.cumsum([weight for _, weight in options])
    return options[int(np.searchsorted(ends, rng.random() * ends[-1], "right"))][0]


def colour(*values: float | Array) -> Array:
    return np.clip(np.hstack(values) + np.zeros(3), 0, 1).astype(np.float32)


def any_ink(rng: Generator) -> Array:
    inks = [
        (colour(0), 22),
        (colour(1), 28),
        (colour(rng.uniform(0.8, 1) + rng.normal(0, 0.03, 3)), 8),
        (colour(rng.uniform(0, 0.2) + rng.normal(0, 0.03, 3)), 6),
        (colour(rng.random()), 4),
        (colour(rng.integers(0, 2, 3)), 12),
        (colour(rng.random(3)), 20),
    ]
    return pick(rng, inks)


def wear_ink(rng: Generator, dark: float) -> Array:
    """Bare paper or dirt; `dark` is the chance of dirt."""
    if rng.random() < dark:
        return colour(rng.uniform(0, 0.25) * (1 + rng.random() * np.array([0.4, 0, -0.4])))
    warmth = rng.uniform(-0.04, 0.16) * (rng.random() < 0.75)
    return colour(min(1, rng.uniform(0.72, 1.1)) - warmth * np.array([0, rng.uniform(0.2, 0.6), 1]))


def blurred(plane: Array, sigma: float) -> Array:
    """Over the first two axes."""
    return ndimage.gaussian_filter(plane, sigma, truncate=3, axes=(0, 1)) if sigma > 0.2 else plane


def resized(plane: Array, side: int, method: Image.Resampling = Image.Resampling.BICUBIC) -> Array:
    return np.asarray(Image.fromarray(np.ascontiguousarray(plane)).resize((side, side), method))


def field(side: int, cell: float, rng: Generator) -> Array:
    """Smooth noise with a deviation near 1, and features `cell` pixels across."""
    cells = min(side, int(side / cell) + 2)
    return resized(rng.standard_normal((cells, cells), np.float32), side)


def rough(side: int, cell: float, rng: Generator) -> Array:
    """Noise with features from `cell` pixels to ten times that."""
    return 0.65 * np.sum([field(side, cell * factor, rng) for factor in (1, 3, 10)], axis=0)


def coverage(canvas: Image.Image) -> Array:
    return np.asarray(canvas, np.float32) / 255


def paint(image: Array, cover: Array, ink: Array) -> Array:
    return image + cover[..., None] * (ink - image)


def path(
    rng: Generator,
    start: Array,
    heading: float,
    length: float,
    *,
    step: float = 4,
    wander: float = 0,
    jitter: float = 0,
    curl: float = 0,
) -> Array:
    """Nx2 points. At each step the heading drifts by `wander`, shakes by `jitter`, and turns by a
    steady `curl`, all in radians.
    """
    count = max(2, min(int(length / step) + 1, 160))
    turns = heading + np.cumsum(rng.normal(curl, wander, count)) + rng.normal(0, jitter, count)
    moves = np.stack([np.cos(turns), np.sin(turns)], 1) * length / (count - 1)
    moves[0] = 0
    return start + np.cumsum(moves, axis=0)


def through(points: Array, side: int, rng: Generator) -> Array:
    """Moves a path so that it passes a random place in the square."""
    return points + rng.random(2) * side - points[rng.integers(len(points))]


class Sketch:
    """A square stencil, drawn `zoom` times larger so that its edges come out smooth."""

    def __init__(self, side: int, zoom: int = 3) -> None:
        self.zoom = zoom
        self._canvas = Image.new("L", (side * zoom, side * zoom))
        self._draw = ImageDraw.Draw(self._canvas)

    def line(self, points: Array, width: float, strength: float = 1) -> None:
        thickness = max(1, round(width * self.zoom))
        joint = "curve" if thickness > 8 else None
        self._draw.line(self._scaled(points), round(255 * strength), thickness, joint)

    def uneven_line(self, points: Array, widths: Array, strengths: Array) -> None:
        """Each segment has its own width and strength."""
        ends = (points * self.zoom).tolist()
        thicknesses = np.maximum(1, np.rint(widths * self.zoom)).astype(int).tolist()
        levels = (255 * np.clip(strengths, 0, 1)).astype(int).tolist()
        for (x, y), end, thickness, level in zip(ends, ends[1:], thicknesses, levels, strict=False):
            if level > 0:
                self._draw.line([x, y, *end], level, thickness)
                if thickness > 6:
                    radius = thickness / 2 - 1
                    self._draw.ellipse([x - radius, y - radius, x + radius, y + radius], level)

    def polygon(self, points: Array, strength: float = 1) -> None:
        self._draw.polygon(self._scaled(points), round(255 * strength))

    def blob(
        self, rng: Generator, centre: Array, radius: float, ragged: float, strength: float = 1
    ) -> None:
        """An ellipse whose outline strays by the share `ragged`."""
        outline = _CIRCLE * rng.lognormal(0, ragged, len(_CIRCLE))
        stretch = rng.lognormal(0, 0.25)
        outline = outline.real * stretch + 1j * outline.imag / stretch
        outline *= radius * np.exp(1j * rng.uniform(0, np.pi))
        self.polygon(centre + np.stack([outline.real, outline.imag], 1), strength)

    def cover(self) -> Array:
        return coverage(self._canvas.reduce(self.zoom))

    def _scaled(self, points: Array) -> list[float]:
        return list((np.asarray(points) * self.zoom).ravel().tolist())


_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12)
