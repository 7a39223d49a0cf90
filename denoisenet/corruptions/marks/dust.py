"""Specks, fibres and spots."""

import numpy as np
from numpy.random import Generator

from denoisenet.arrays import Array
from denoisenet.corruptions.marks import drawing
from denoisenet.corruptions.marks.drawing import Painted, Sketch, blurred, colour, paint
from denoisenet.corruptions.noise import log_uniform


def _fibres(sketch: Sketch, side: int, count: int, solid: float, rng: Generator) -> None:
    for _ in range(count):
        points = drawing.path(
            rng,
            rng.random(2) * side,
            rng.uniform(0, 2 * np.pi),
            log_uniform(rng, 5, 40) if rng.random() < 0.8 else log_uniform(rng, 40, 160),
            step=rng.uniform(1.5, 4),
            wander=log_uniform(rng, 0.05, 0.45),
            curl=rng.normal(0, 0.1),
        )
        width, strength = log_uniform(rng, 0.5, 2), solid * rng.uniform(0.6, 1)
        unevenness = rng.lognormal(0, rng.uniform(0, 0.3), (2, len(points)))
        sketch.uneven_line(points, width * unevenness[0], strength * unevenness[1])


def specks(image: Array, rng: Generator) -> Painted:
    """Dust of mixed sizes, with lint and hairs among it."""
    side, crisp = len(image), rng.random() < 0.1
    sketch, radius, variety = (
        Sketch(side, 1 if crisp else 3),
        log_uniform(rng, 0.55, 2.6),
        rng.uniform(0.2, 0.6),
    )
    ragged, solid = rng.uniform(0, 0.4), min(1, rng.uniform(0.5, 1.5))
    faintest = 1 if crisp else rng.uniform(0.3, 0.9)
    for _ in range(int(log_uniform(rng, 8, 120 / max(1, radius)) * (side / 192) ** 2) + 1):
        size, strength = radius * rng.lognormal(0, variety), solid * rng.uniform(faintest, 1)
        sketch.blob(rng, rng.random(2) * side, size, ragged, strength)
    _fibres(sketch, side, int(log_uniform(rng, 0.5, 10)), solid, rng)
    cover = blurred(sketch.cover(), 0 if crisp else rng.uniform(0, 1))
    ink = drawing.any_ink(rng) if crisp else drawing.wear_ink(rng, 0.35)
    return paint(image, cover, ink), cover


def hairs(image: Array, rng: Generator) -> Painted:
    sketch = Sketch(len(image))
    _fibres(sketch, len(image), int(log_uniform(rng, 2, 12)), 1, rng)
    cover = blurred(sketch.cover(), rng.uniform(0, 1))
    return paint(image, cover, drawing.wear_ink(rng, 0.45)), cover


def spots(image: Array, rng: Generator) -> Painted:
    """Foxing, mould, and dust that is out of focus."""
    side, radius = len(image), log_uniform(rng, 2, 8)
    sketch, ragged = Sketch(side, 2), rng.uniform(0, 0.35)
    for _ in range(int(log_uniform(rng, 2, 70 / radius))):
        sketch.blob(
            rng,
            rng.random(2) * side,
            radius * log_uniform(rng, 0.3, 1.3),
            ragged,
            rng.uniform(0.4, 1),
        )
    cover = blurred(sketch.cover(), radius * rng.uniform(0.1, 0.4))
    rust = colour(
        rng.uniform(0.4, 0.8) * np.array([1, rng.uniform(0.6, 0.85), rng.uniform(0.2, 0.5)])
    )
    inks = [(image * rust, 2), (image * rng.uniform(0.1, 0.6), 2), (drawing.wear_ink(rng, 0), 2)]
    return paint(image, cover, drawing.pick(rng, inks)), cover
