"""Cracks, creases, scuffs, film scratches and drawn lines."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage, spatial

from denoisenet.arrays import Array
from denoisenet.corruptions.marks import drawing
from denoisenet.corruptions.marks.drawing import Painted, Sketch, blurred, colour, paint
from denoisenet.corruptions.noise import log_uniform


def _drift(count: int, memory: float, rng: Generator) -> Array:
    """Noise of deviation 1 that changes over `memory` steps."""
    knots = rng.standard_normal(int(count / memory) + 2)
    return np.interp(np.arange(count) / memory, np.arange(len(knots)), knots)


def _frayed(cover: Array, width: float, rng: Generator) -> Array:
    """Tears a stroke's edges, as paper fibres and flaking emulsion do."""
    soft = blurred(cover, max(0.6, width * rng.uniform(0.2, 0.45)))
    noise = drawing.rough(len(cover), max(1, width * rng.uniform(0.25, 0.6)), rng)
    torn = soft * (1 + rng.uniform(0.2, 0.6) * noise)
    return np.clip((torn - rng.uniform(0.08, 0.25)) * rng.uniform(1.6, 4), 0, 1)


def _bared(image: Array, cover: Array, width: float, rng: Generator, dark: float) -> Painted:
    """Shows paper or dirt under `cover`, perhaps with a shadow from a lifted edge."""
    side, ink = len(image), drawing.wear_ink(rng, dark)
    if rng.random() < 0.12:  # paper with the print's own tint
        ink = colour(image.mean((0, 1)) - image.mean() + rng.uniform(0.7, 1))
    shadow = np.zeros_like(cover)
    if ink.mean() > 0.5 and rng.random() < 0.3:
        offset = rng.normal(0, 1, 2)
        offset *= max(1, width * rng.uniform(0.3, 0.8)) / np.hypot(*offset)
        shadow = ndimage.shift(cover, np.rint(offset), order=0) * rng.uniform(0.2, 0.8)
        shadow *= np.clip(0.7 + 0.5 * drawing.field(side, 12, rng), 0, 1)
    if rng.random() < 0.55:
        stain = (
            rng.uniform(0.02, 0.16) * drawing.rough(side, log_uniform(rng, 1, 3), rng)[..., None]
        )
        ink = np.clip(ink + stain * colour(0.8, 0.9, 1), 0, 1)
    return paint(paint(image, shadow, colour(0.05)), cover, ink), np.maximum(cover, shadow)


def cracks(image: Array, rng: Generator) -> Painted:
    """Branching breaks in the emulsion, from hairlines to torn bands."""
    side = len(image)
    width = log_uniform(rng, 0.8, 4) if rng.random() < 0.7 else log_uniform(rng, 3, 12)
    sketch, step = Sketch(side, 3 if width < 4 else 2), log_uniform(rng, 2.5, 7) * max(1, width / 4)
    wander, jitter = log_uniform(rng, 0.02, 0.35), rng.uniform(0, 0.5) * (rng.random() < 0.6)
    swell, flicker = rng.uniform(0.1, 0.55), rng.uniform(0, 0.3)
    solid, memory = (
        rng.uniform(0.55, 1.2),
        drawing.pick(rng, [(1, 1), (log_uniform(rng, 1, 10), 2)]),
    )
    branching, flaking = rng.uniform(0, 0.07), rng.uniform(0, 0.15) * (rng.random() < 0.4)

    def draw(points: Array, thickness: float, depth: int) -> None:
        count = len(points)
        widths = thickness * np.exp(swell * _drift(count, log_uniform(rng, 1.5, 12), rng))
        if rng.random() < 0.5:
            widths *= np.minimum(1, np.linspace(rng.uniform(1, 5), 0.2, count))
        strengths = solid * (rng.uniform(0.7, 1) if depth else 1) + flicker * _drift(
            count, memory, rng
        )
        sketch.uneven_line(points, widths, strengths)
        for index in np.flatnonzero(rng.random(count) < flaking):
            place = points[index] + rng.normal(0, thickness * 0.8, 2)
            sketch.blob(rng, place, thickness * log_uniform(rng, 0.3, 1.3), 0.35, min(1, solid))
        for index in np.flatnonzero(rng.random(count - 1) < branching * (depth < 2))[:3]:
            across, down = points[index + 1] - points[index]
            heading = np.arctan2(down, across) + rng.choice([-1, 1]) * rng.uniform(0.2, 1.6)
            length = log_uniform(rng, 12, 130)
            twig = drawing.path(
                rng, points[index], heading, length, step=step, wander=wander, jitter=jitter
            )
            draw(twig, thickness * rng.uniform(0.35, 0.9), depth + 1)

    for index in range(int(log_uniform(rng, 1.4, 6.5))):
        length, heading = side * log_uniform(rng, 0.2, 2), rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.2:  # along a fold
            heading = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.04)
        points = drawing.path(
            rng, np.zeros(2), heading, length, step=step, wander=wander, jitter=jitter
        )
        draw(
            drawing.through(points, side, rng),
            width * (log_uniform(rng, 0.3, 1.2) if index else 1),
            0,
        )
    cover = sketch.cover()
    if width > 1.5 and rng.random() < (0.4 if width < 4 else 0.85):
        cover = np.maximum(_frayed(cover, width, rng), cover * rng.uniform(0, 0.6))
    return _bared(image, blurred(cover, rng.uniform(0, 0.9)), width, rng, dark=0.3)


def crazing(image: Array, rng: Generator) -> Painted:
    """The net of fine cracks in old varnish."""
    side, width = len(image), log_uniform(rng, 0.5, 1.8)
    sketch, count = Sketch(side), int(log_uniform(rng, 12, 70))
    cells = spatial.Voronoi(rng.uniform(-0.2, 1.2, (count, 2)) * side)
    for ridge in cells.ridge_vertices:
        ends = cells.vertices[ridge]
        if min(ridge) >= 0 and np.abs(ends).max() < 2 * side and rng.random() < 0.8:
            points = np.linspace(ends[0], ends[1], 6)
            points[1:-1] += rng.normal(0, 0.9, (4, 2))
            sketch.line(points, width * rng.uniform(0.6, 1.3), rng.uniform(0.4, 1))
    return _bared(image, blurred(sketch.cover(), rng.uniform(0, 0.7)), width, rng, dark=0.5)


def creases(image: Array, rng: Generator) -> Painted:
    """Long, nearly straight folds, worn white in places."""
    side, width = len(image), log_uniform(rng, 1.2, 8)
    sketch = Sketch(side, 2)
    for _ in range(rng.integers(1, 4)):
        heading = rng.uniform(0, np.pi) if rng.random() < 0.6 else np.pi / 2 * rng.integers(2)
        points = drawing.path(
            rng, np.zeros(2), heading, 2.5 * side, wander=0.015, jitter=rng.uniform(0, 0.25)
        )
        points, count = drawing.through(points, side, rng), len(points)
        for strand in range(rng.integers(1, 4)):
            aside = strand * 0.6 * width * np.stack([_drift(count, 8, rng) for _ in "xy"], 1)
            widths = width / (1 + strand) * np.exp(0.3 * _drift(count, log_uniform(rng, 1, 8), rng))
            sketch.uneven_line(
                points + aside, widths, 0.9 - 0.2 * strand + 0.25 * _drift(count, 12, rng)
            )
    cover = blurred(_frayed(sketch.cover(), width, rng), rng.uniform(0, 1))
    return _bared(image, cover * min(1, rng.uniform(0.45, 1.3)), width, rng, dark=0.1)


def flakes(image: Array, rng: Generator) -> Painted:
    """Patches where the emulsion is gone, often along an edge."""
    side, radius = len(image), log_uniform(rng, 3, 16)
    sketch, start, heading = Sketch(side, 1), rng.random(2) * side, rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.4:
        start, heading = np.array([rng.uniform(0, radius), 0]), np.pi / 2
    for centre in drawing.path(
        rng, start, heading, side * rng.uniform(0.1, 1), step=2 * radius, wander=0.1
    ):
        sketch.blob(
            rng, centre + rng.normal(0, radius / 2, 2), radius * log_uniform(rng, 0.2, 1), 0.35
        )
    cover = np.rot90(_frayed(sketch.cover(), min(radius, 7), rng), int(rng.integers(4)))
    return _bared(image, cover, 2, rng, dark=0.1)


def scuffs(image: Array, rng: Generator) -> Painted:
    """Short, fine scratches, some side by side."""
    side = len(image)
    sketch, width, solid = Sketch(side), log_uniform(rng, 0.5, 2), rng.uniform(0.3, 1)
    for _ in range(int(log_uniform(rng, 2, 20))):
        points = drawing.path(
            rng,
            rng.random(2) * side,
            rng.uniform(0, 2 * np.pi),
            log_uniform(rng, 6, 110),
            step=3,
            wander=log_uniform(rng, 0.01, 0.2),
            curl=rng.normal(0, 0.02),
        )
        taper = np.sin(np.linspace(0.4, 2.9, len(points)))
        for _ in range(1 if rng.random() < 0.8 else rng.integers(2, 5)):
            strengths = solid * rng.uniform(0.5, 1.2) * (taper + 0.25 * _drift(len(points), 2, rng))
            sketch.uneven_line(points + rng.normal(0, 3, 2), width * (0.5 + taper / 2), strengths)
    cover = blurred(sketch.cover(), rng.uniform(0, 0.7))
    return paint(image, cover, drawing.wear_ink(rng, 0.15)), cover


def film_scratches(image: Array, rng: Generator) -> Painted:
    """Soft, broken lines that run the way the film did."""
    side, turned = len(image), rng.random() < 0.3
    image = image.swapaxes(0, 1) if turned else image
    places, total = np.arange(side, dtype=np.float32), np.zeros((side, side), np.float32)
    ink, mixed = drawing.wear_ink(rng, 0.35), rng.random() < 0.4
    if rng.random() < 0.15:  # through some of the dye layers only
        ink = colour(rng.uniform(0.1, 0.7), rng.uniform(0.6, 1), rng.uniform(0.3, 1))
    steady = rng.random() < 0.45
    for _ in range(int(log_uniform(rng, 1, 8))):
        middle = rng.uniform(0, side) + np.zeros(side)
        strength = np.full(side, rng.uniform(0.18, 1))
        if not steady:
            middle += rng.normal(0, 0.015) * places + rng.uniform(0, 1) * _drift(side, 70, rng)
            strength *= 1 + rng.uniform(0.1, 0.7) * _drift(side, log_uniform(rng, 2, 60), rng)
        distance = np.abs(places - middle[:, None]) / log_uniform(rng, 0.5, 2.4)
        profile = np.exp(-(np.minimum(distance, 4) ** rng.uniform(2, 3)))
        cover = (profile * np.clip(strength, 0, 1)[:, None]).astype(np.float32)
        image = paint(image, cover, drawing.wear_ink(rng, 0.4) if mixed else ink)
        total = np.maximum(total, cover)
    return (image.swapaxes(0, 1), total.T) if turned else (image, total)


def drawn_lines(image: Array, rng: Generator) -> Painted:
    """Ruled lines and scribbles, hard-edged or smooth."""
    side = len(image)
    sketch, bent = Sketch(side, 1 if rng.random() < 0.55 else 3), rng.random() < 0.35
    widest = 3.5 if rng.random() < 0.85 else 9
    for _ in range(int(log_uniform(rng, 1, 14))):
        points = drawing.path(
            rng,
            np.zeros(2),
            rng.uniform(0, 2 * np.pi),
            side * rng.uniform(0.4, 3),
            step=8,
            wander=bent * rng.uniform(0, 0.2),
            curl=bent * rng.normal(0, 0.08),
        )
        points = drawing.through(points, side, rng)
        sketch.line(points if bent else points[[0, -1]], rng.uniform(0.6, widest))
    cover = sketch.cover() * (1 if rng.random() < 0.85 else rng.uniform(0.5, 1))
    return paint(image, cover, drawing.any_ink(rng)), cover
