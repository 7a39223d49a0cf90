"""Clean things that look like marks: signs, wires, bars, highlights, codes and printed pages."""

import numpy as np
from numpy.random import Generator
from PIL import Image

from denoisenet.arrays import LUMA, Array
from denoisenet.corruptions.marks import drawing
from denoisenet.corruptions.marks.drawing import Sketch, blurred, colour, paint
from denoisenet.corruptions.marks.typesetting import lettering
from denoisenet.corruptions.noise import log_uniform


def _lit(image: Array, ink: Array, rng: Generator) -> Array:
    """A surface of that colour, under the scene's light and with some of its texture."""
    luma = image @ LUMA
    light = 1 + rng.uniform(0.03, 0.15) * drawing.field(len(image), log_uniform(rng, 15, 90), rng)
    light += rng.uniform(0.05, 0.5) * (luma - luma.mean())
    return np.clip((0.06 + 0.84 * ink) * light[..., None], 0, 1)


def _panel(side: int, rng: Generator) -> tuple[Array, Array]:
    """A quadrilateral's coverage and corners."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(0.12, 0.5, 2) * side
    corners = corners @ (np.eye(2) + rng.normal(0, 0.08, (2, 2))) + rng.uniform(0.2, 0.8, 2) * side
    sketch = Sketch(side, 2)
    sketch.polygon(corners)
    return blurred(sketch.cover(), rng.uniform(0.3, 0.8)), corners


def sign(image: Array, rng: Generator) -> Array:
    """Lettering on a board of its own."""
    side, (board, _) = len(image), _panel(len(image), rng)
    words, _ = lettering(
        side, rng, log_uniform(rng, 9, 60), angle=rng.normal(0, 0.2), skewed=rng.random() < 0.8
    )
    ground, ink = drawing.any_ink(rng), drawing.any_ink(rng)
    if np.abs(ground - ink).max() < 0.3:
        ink = colour(float(ground.mean() < 0.5))
    words = blurred(words, rng.uniform(0.3, 0.9)) * (blurred(board, 3) > 0.93)
    face = paint(np.zeros_like(image) + ground, words, ink)
    return paint(image, board, _lit(image, face, rng))


def bars(image: Array, rng: Generator) -> Array:
    """A window's glazing bars, or a railing."""
    side, (pane, corners) = len(image), _panel(len(image), rng)
    sketch, width = Sketch(side), log_uniform(rng, 0.8, 4)
    for first, second, third, fourth in (corners, np.roll(corners, 1, axis=0)):
        for share in np.linspace(0, 1, int(log_uniform(rng, 2, 12))):
            ends = [first + share * (second - first), fourth + share * (third - fourth)]
            sketch.line(np.array(ends), width * (1.8 if share in (0, 1) else 1))
    image = paint(image, pane * (rng.random() < 0.75), image * rng.uniform(0.1, 0.6))
    ink = colour(rng.uniform(0.6, 1.1) if rng.random() < 0.7 else rng.uniform(0, 0.2))
    return paint(image, blurred(sketch.cover(), rng.uniform(0.3, 0.8)), _lit(image, ink, rng))


def wires(image: Array, rng: Generator) -> Array:
    """Cables and rigging, which show against the sky and pass behind all else."""
    side, luma = len(image), blurred(image @ LUMA, 1)
    sketch, heading, sag = Sketch(side), rng.uniform(0, np.pi), rng.normal(0, 0.008)
    width, fan = log_uniform(rng, 0.5, 2), log_uniform(rng, 0.005, 0.3)
    for _ in range(rng.integers(2, 8)):
        points = drawing.path(
            rng, np.zeros(2), rng.normal(heading, fan), 4 * side, step=16, curl=sag
        )
        sketch.line(points - points[len(points) // 2] + rng.random(2) * side, width)
    sky = np.clip((luma - np.quantile(luma, rng.uniform(0.3, 0.6))) * 25, 0, 1)
    cover = blurred(sketch.cover(), rng.uniform(0.4, 0.8)) * sky
    return paint(image, cover, image * rng.uniform(0.15, 0.6))


def highlights(image: Array, rng: Generator) -> Array:
    """Glints on the scene's own ridges, as on water, metal and eyes."""
    luma = image @ LUMA
    ridges = blurred(luma, rng.uniform(0.5, 1)) - blurred(luma, 2.5)
    low, high = np.quantile(ridges, [1 - log_uniform(rng, 0.003, 0.04), 0.9995])
    cover = np.clip((ridges - low) / max(high - low, 0.03) * rng.uniform(1, 3), 0, 1)
    return paint(image, blurred(cover, 0.5), colour(rng.uniform(0.85, 1.1)))


def stars(image: Array, rng: Generator) -> Array:
    """Round points of light, mostly faint, in a dark sky."""
    points, radius = np.zeros_like(image), rng.uniform(0.5, 1.5)
    rows, columns = rng.integers(0, len(image), (2, int(log_uniform(rng, 10, 500))))
    lights = rng.lognormal(-1.7, 1, (len(rows), 1)) * rng.uniform(0.7, 1, (len(rows), 3))
    points[rows, columns] = lights * 2 * np.pi * radius**2
    return np.minimum(1, blurred(image, 5) * rng.uniform(0, 0.25) + blurred(points, radius))


def code(image: Array, rng: Generator) -> Array:
    """The pattern of a QR code or a bar code, inside its quiet zone."""
    side, modules = len(image), 21 + 4 * int(rng.integers(6))
    bits = rng.random((modules, modules)) < 0.5
    if rng.random() < 0.2:
        bits[:] = bits[0]
    else:
        ring = np.abs(np.mgrid[-3:5, -3:5]).max(axis=0)
        for view in (bits, bits[::-1], bits[:, ::-1]):
            view[:8, :8] = (ring != 2) & (ring != 4)
    shades = 1 + np.pad(~bits, rng.integers(1, 5), constant_values=True).astype(np.uint8)
    width = (
        len(shades) * int(log_uniform(rng, 2, 12))
        if rng.random() < 0.6
        else int(log_uniform(rng, 70, 350))
    )
    canvas = Image.new("L", (2 * side, 2 * side))
    corner = 2 * (rng.uniform(0.2, 0.8, 2) * side - width / 2).astype(int)
    pattern = Image.fromarray(127 * shades).resize((2 * width, 2 * width), Image.Resampling.NEAREST)
    canvas.paste(pattern, tuple(corner.tolist()))
    levels = np.asarray(canvas.rotate(rng.normal(0, 15) * (rng.random() < 0.3)))
    card, light = (
        drawing.coverage(Image.fromarray(255 * (levels > low).astype(np.uint8)).reduce(2))
        for low in (0, 127)
    )
    black, white = max(0, rng.uniform(-0.2, 0.2)), min(1, rng.uniform(0.75, 1.3))
    return paint(image, card, colour(black)) + light[..., None] * (white - black)


def page(image: Array, rng: Generator) -> Array:
    """A printed page, a form, a drawing or a screen, perhaps around the picture."""
    side = len(image)
    paper, ink = drawing.wear_ink(rng, 0), drawing.wear_ink(rng, 1) * rng.integers(2)
    if rng.random() < 0.2:
        ink = colour(rng.random(3) * 0.7)
    if rng.random() < 0.15:
        paper, ink = ink, paper
    cover, _ = lettering(
        side,
        rng,
        log_uniform(rng, 9, 32) if rng.random() < 0.85 else log_uniform(rng, 30, 80),
        lines=1000 if rng.random() < 0.75 else int(rng.integers(1, 5)),
        pitch=log_uniform(rng, 1.1, 2.6),
        angle=rng.normal(0, 0.03) * (rng.random() < 0.3),
    )
    sketch, width = Sketch(side, int(rng.choice([1, 3]))), log_uniform(rng, 0.8, 3)
    for _ in range(rng.integers(1, 8) * (rng.random() < 0.35)):
        rule = np.array([[-1, 1], [0, 0]]) * side * rng.uniform(0.2, 2)
        sketch.line(rng.random(2) * side + rule[:: rng.choice([1, -1])].T, width)
    if rng.random() < 0.2:  # handwriting, or a plot
        cover = cover * (rng.random() < 0.5)
        for _ in range(rng.integers(1, 10)):
            start, turn = rng.random(2) * side, log_uniform(rng, 0.02, 0.7)
            sketch.line(
                drawing.path(
                    rng, start, rng.uniform(0, 6.3), log_uniform(rng, 30, 300), wander=turn
                ),
                width,
            )
    sheet = paint(np.zeros_like(image) + paper, np.maximum(cover, sketch.cover()), ink)
    if rng.random() < 0.35:
        sheet = _lit(image * 0.2, sheet, rng)
    if rng.random() < 0.15:
        edge = int(side * rng.uniform(0.2, 0.6))
        sheet[:edge] = image[:edge]
    return sheet
