"""Overlaid text, subtitles, watermarks, logos and date stamps."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from denoisenet.arrays import Array
from denoisenet.corruptions.marks import drawing
from denoisenet.corruptions.marks.drawing import Painted, Sketch, blurred, colour, paint
from denoisenet.corruptions.marks.typesetting import lettering
from denoisenet.corruptions.noise import log_uniform

_SYMBOLS = "©®™@&§★☆♥♦♣♠☀☁☂☎☯☺♫✈✓✦✿❖➤◆●◐▲■◎"
_SEGMENT_ENDS = {
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 0.5), "c": (1, 0.5, 1, 1), "d": (0, 1, 1, 1),
    "e": (0, 0.5, 0, 1), "f": (0, 0, 0, 0.5), "g": (0, 0.5, 1, 0.5),
    "'": (1, -0.05, 0.95, 0.22), ".": (0.4, 0.9, 0.4, 1.05),
}  # fmt: skip
_NUMERALS = "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg abcdef bc abcdfg ' ' . g"


def _angle(rng: Generator, level: float) -> float:
    """`level` is the chance of level text."""
    if rng.random() < level:
        return 0
    return drawing.pick(
        rng, [(rng.uniform(-0.9, 0.9), 5), (rng.uniform(-3.2, 3.2), 2), (np.pi / 2, 1)]
    )


def _shadow(cover: Array, points: float, rng: Generator) -> Array:
    offset = np.maximum(1, points * rng.uniform(0.02, 0.09)) * np.array(
        [1, rng.choice([1, 1, 0, -1])]
    )
    shadow = ndimage.shift(cover, np.rint(offset * (rng.random() < 0.8)), order=0)
    if rng.random() < 0.6:
        shadow = blurred(shadow, min(points * rng.uniform(0.02, 0.1), 4)) * rng.uniform(1, 2)
    return np.minimum(shadow, 1) * min(1, rng.uniform(0.5, 1.2))


def overlay(image: Array, rng: Generator) -> Painted:
    """A caption or a page of text, in one ink."""
    lines = 1000 if rng.random() < 0.6 else int(rng.integers(1, 4))
    points = log_uniform(rng, 11, 44) if rng.random() < 0.85 else log_uniform(rng, 40, 120)
    cover, _ = lettering(
        len(image), rng, points, lines=lines, pitch=rng.uniform(1.2, 2.8), angle=_angle(rng, 0.75)
    )
    if rng.random() < 0.15:
        cover = cover * rng.uniform(0.6, 1)
    return paint(image, cover, drawing.any_ink(rng)), cover


def subtitle(image: Array, rng: Generator) -> Painted:
    """Letters with an outline, a shadow or both."""
    points = log_uniform(rng, 15, 48) if rng.random() < 0.85 else log_uniform(rng, 40, 100)
    outline = max(1, round(points * rng.uniform(0.03, 0.12))) if rng.random() < 0.78 else 0
    cover, inner = lettering(
        len(image),
        rng,
        points,
        lines=int(rng.integers(1, 4)),
        pitch=rng.uniform(1.1, 1.7),
        angle=_angle(rng, 0.95),
        outline=outline,
    )
    yellow = colour(1, rng.uniform(0.8, 1.1), rng.uniform(-0.1, 0.45))
    inks = [(colour(rng.uniform(0.88, 1.15)), 6), (yellow, 2.5), (drawing.any_ink(rng), 1.5)]
    ink = drawing.pick(rng, inks)
    edge = colour(rng.uniform(-0.2, 0.12) if ink.max() > 0.5 else 1)
    if rng.random() < 0.08:
        edge = colour(rng.random(3))
    if rng.random() < 0.12:
        cover = np.maximum(inner, blurred(cover, rng.uniform(0.5, 1.5)) * rng.uniform(0.6, 1))
    if not outline or rng.random() < 0.2:
        cover = np.maximum(cover, _shadow(cover, points, rng))
    return paint(image, cover, edge) + inner[..., None] * (ink - edge), cover


def _logo(side: int, points: float, rng: Generator) -> Array:
    """Rings, frames and facets, often around a word."""
    sketch, centre, radius = Sketch(side, 2), rng.uniform(0.2, 0.8, 2) * side, 0.55 * points
    for _ in range(rng.integers(1, 4)):
        corners = int(rng.choice([3, 4, 4, 5, 6, 10, 48, 48, 48]))
        turns = np.linspace(0, 2 * np.pi, corners + 1) + np.pi / 4 * rng.integers(8)
        ring = np.stack([np.cos(turns), np.sin(turns)], 1) * radius * rng.uniform(0.4, 1)
        if corners == 10:
            ring[1::2] *= 0.45
        ring += centre + rng.normal(0, 0.3 * radius, 2) * (rng.random() < 0.4)
        if rng.random() < 0.35:
            sketch.polygon(ring)
        else:
            sketch.line(
                ring[: max(3, int(len(ring) * rng.uniform(0.6, 2)))],
                radius * log_uniform(rng, 0.04, 0.3),
            )
    words, _ = lettering(side, rng, max(12, points * rng.uniform(0.2, 0.6)), lines=1)
    return np.abs(sketch.cover() - words * (rng.random() < 0.7))


def _watermark_stencil(side: int, points: float, rng: Generator) -> Array:
    style, angle = rng.random(), _angle(rng, 0.55)
    if style < 0.14:
        return _logo(side, max(points, 40), rng)
    if style < 0.2:
        return lettering(side, rng, points, lines=1, letters=_SYMBOLS + " " * 20)[0]
    lines = 1000 if rng.random() < 0.35 else int(rng.integers(1, 3))
    hollow = max(1, round(points / 40)) if style < 0.27 else 0
    cover, inner = lettering(
        side, rng, points, lines=lines, pitch=rng.uniform(1.2, 4), angle=angle, outline=hollow
    )
    if style > 0.94:  # the diagonals of a stock photograph
        sketch, width, slope = Sketch(side), rng.uniform(0.8, 2.5), rng.uniform(0.5, 1.2)
        for sign in (1, -1):
            sketch.line(rng.random(2) * side + side * np.outer([-1, 1], [1, sign * slope]), width)
        cover = np.maximum(cover, sketch.cover())
    return cover - inner * rng.uniform(0.5, 1) if hollow else cover


def watermark(image: Array, rng: Generator) -> Painted:
    """Translucent words and logos."""
    points = log_uniform(rng, 36, 130) if rng.random() < 0.6 else log_uniform(rng, 14, 210)
    stencil, opacity = _watermark_stencil(len(image), points, rng), rng.uniform(0.14, 0.72)
    if rng.random() < 0.06:
        opacity = rng.uniform(0.7, 1)
    inks = [(colour(1), 11), (colour(rng.uniform(0.4, 0.9)), 2), (colour(0), 2.5)]
    inks = inks[1:] if image.mean() > 0.8 else inks
    ink, cover = drawing.pick(rng, [*inks, (colour(rng.random(3)), 2.5)]), stencil * opacity
    if rng.random() < 0.14:
        shadow = _shadow(stencil, min(points, 50), rng) * opacity * (1 - stencil)
        return paint(paint(image, shadow, colour(0)), cover, ink), cover + shadow
    if ink.min() < 0.6 and rng.random() < 0.35:  # ink that soaks in, or lies behind the print
        if rng.random() < 0.4:
            cover *= np.clip(0.8 + 0.3 * drawing.rough(len(image), 1.5, rng), 0, 1)
        return paint(image, cover, image * ink), cover
    return paint(image, cover, ink), cover


def _segment_digits(side: int, height: float, rng: Generator) -> Array:
    sketch, numerals = Sketch(side, 3 if height < 40 else 2), _NUMERALS.split()
    width, thickness = height * rng.uniform(0.38, 0.62), height * rng.uniform(0.07, 0.19)
    slant = rng.uniform(0, 0.2) * (rng.random() < 0.5)
    gap = rng.uniform(0.2, 0.75) * thickness * (rng.random() < 0.65)
    pitch, dotted = width + thickness + height * rng.uniform(0.08, 0.35), rng.random() < 0.12
    left, top = (
        rng.uniform(-0.2, 0.55) * side,
        rng.uniform(-0.15 * height, max(1, side - 0.85 * height)),
    )
    pointed = rng.random() < 0.5
    for _ in range(rng.integers(3, 11)):
        for name in numerals[rng.integers(len(numerals))]:
            ends = np.reshape(_SEGMENT_ENDS[name], (2, 2)) * (width, height) + (left, top)
            ends[:, 0] -= slant * (ends[:, 1] - top)
            along = (ends[1] - ends[0]) / np.hypot(*(ends[1] - ends[0]))
            if dotted:
                for dot in np.linspace(ends[0], ends[1], 4):
                    sketch.blob(rng, dot, min(thickness / 2, height / 14), 0)
            elif pointed and gap:
                start, end = ends[0] + gap * along / 2, ends[1] - gap * along / 2
                tip, across = along * thickness / 2, along[::-1] * (thickness / 2, -thickness / 2)
                corners = [start, start + tip + across, end - tip + across, end]
                sketch.polygon(np.array([*corners, end - tip - across, start + tip - across]))
            else:
                inset = gap or -thickness / 2 * pointed
                sketch.line(ends + np.outer([inset, -inset], along), thickness)
        left += pitch * (1 if rng.random() < 0.6 else rng.uniform(1.4, 3))
    return sketch.cover()


def date_stamp(image: Array, rng: Generator) -> Painted:
    """Digits that a camera exposed onto its film, or drew into its file."""
    side, height = len(image), log_uniform(rng, 13, 110)
    if rng.random() < 0.8:
        cover = _segment_digits(side, height, rng)
    else:
        cover, _ = lettering(side, rng, 1.2 * height, lines=1, letters="00112234567899  /.:'-")
    if rng.random() < 0.15:
        cover = np.rot90(cover, int(rng.integers(1, 4)))
    if rng.random() < 0.2:
        cover = np.array(Image.fromarray(cover).rotate(rng.normal(0, 2), Image.Resampling.BILINEAR))
    hues = [
        (colour(1, rng.uniform(0.2, 0.6), rng.uniform(0, 0.2)), 5),
        (colour(1, rng.uniform(0, 0.22), rng.uniform(0, 0.22)), 3),
        (colour(1, rng.uniform(0.6, 1), rng.uniform(0, 0.4)), 2),
        (colour(rng.uniform(0.3, 1), 1, rng.uniform(0.2, 1)), 0.7),
    ]
    ink = drawing.pick(rng, hues) * min(1, rng.uniform(0.75, 1.2))
    if rng.random() < 0.15:
        rim = (
            ndimage.maximum_filter(cover, 2 * int(1 + height / 30) + 1)
            if rng.random() < 0.5
            else cover
        )
        return paint(paint(image, rim, colour(0)), cover, ink), rim
    cover = blurred(cover, max(0.4, height * rng.uniform(0.01, 0.06))) * rng.uniform(0.7, 1.4)
    if rng.random() < 0.6:
        cover *= 1 + rng.uniform(0, 0.16) * drawing.rough(side, max(1, height / 25), rng)
    cover = np.clip(cover, 0, 1)
    halo = blurred(cover, min(6, 0.1 * height)) * rng.uniform(0, 0.5) * (rng.random() < 0.4)
    image = paint(image, halo, np.maximum(image, ink * colour(1, 0.4, 0.3)))
    blends = [
        (image + ink * (1 - image), 5),
        (np.minimum(1, (image**2.2 + ink**2.2) ** (1 / 2.2)), 2),
        (np.minimum(1, image + ink), 1),
        (ink + (image - ink) * rng.uniform(0, 0.4), 3),  # a negative's dyes inhibit each other
    ]
    return paint(image, cover, drawing.pick(rng, blends)), np.maximum(cover, halo)
