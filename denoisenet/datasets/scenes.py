"""Widens a few hundred photographs into the variety of clean pictures that users bring."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from denoisenet.arrays import LUMA, Array, to_uint8, with_channels
from denoisenet.corruptions import blind, noise, overlays
from denoisenet.datasets.store import ImageStore


def turn(image: Array, rng: Generator) -> Array:
    """One of the square's eight symmetries."""
    symmetry = int(rng.integers(8))
    return np.rot90(image[::-1] if symmetry & 4 else image, symmetry & 3)


def _rescaled_crop(store: ImageStore, size: int, rng: Generator, soft: bool) -> Array:
    """Enlarged crops stand for the many-megapixel photograph, which is soft at 100%."""
    choice = rng.random()
    zoom = 1 if choice < 0.6 else rng.uniform(1, 2) if choice < 0.84 else rng.uniform(0.3, 0.95)
    zoom = noise.log_uniform(rng, 0.12, 0.8) if soft else zoom
    source = ImageStore([store.planes[store.random_index(rng)]])
    side = min(round(size * zoom), max(size, min(source.planes[0].pixels.shape[:2])))
    crop = with_channels(source.random_crop(side, rng), 3)
    if soft and rng.random() < 0.75:  # its own grain, enlarged, would pass for detail
        detail, faint = crop - noise.blur(crop, 2), rng.uniform(1, 6) / 255
        crop = crop - detail / (1 + np.square(detail / faint))
    return crop if side == size else noise.resized(crop, size, size)


def _recoloured(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.12:
        image = image[..., rng.permutation(3)]
    if rng.random() < 0.35:
        luma = (image @ LUMA)[..., None]
        image = luma + (image - luma) * rng.uniform(0.5, 1.8)
    if rng.random() < 0.35:
        image = np.maximum(image, 0) ** noise.log_uniform(rng, 0.6, 1.8)
        image = image * rng.uniform(0.85, 1.15, 3).astype(np.float32) * rng.uniform(0.6, 1.25)
    return image


def _shapes(size: int, rng: Generator) -> Array:
    """Flat and shaded shapes, as in drawings and charts."""
    canvas = Image.new("RGB", (size * 2, size * 2), tuple(rng.integers(0, 256, 3)))
    draw = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(0, 30)):
        corner = rng.uniform(-size / 2, 2 * size, 2)
        shape = (draw.ellipse, draw.rectangle)[rng.integers(2)]
        shape(
            [*corner, *(corner + np.exp(rng.uniform(2, np.log(2 * size), 2)))],
            tuple(rng.integers(0, 256, 3)),
        )
    ramp = np.linspace(-1, 1, size, dtype=np.float32)
    slopes = rng.normal(0, 0.06, (2, 3)).astype(np.float32) * rng.integers(2)
    shading = ramp[:, None, None] * slopes[0] + ramp[:, None] * slopes[1]
    return np.asarray(canvas.reduce(2), np.float32) / 255 + shading


def stars(size: int, rng: Generator) -> Array:
    """Points of light, many faint and a few bright, with peaks from 1 up."""
    count = int(size**2 * noise.log_uniform(rng, 1e-4, 6e-3)) + 1
    radius = noise.log_uniform(rng, 0.7, 2.2)
    reach = int(4 * radius) + 1
    peaks = np.minimum(rng.random(count) ** -rng.uniform(0.3, 1.3), 3000)
    colours = peaks[:, None] * rng.uniform(rng.uniform(0.4, 1), 1, (count, 3))
    offsets = np.arange(-reach, reach + 1)
    distances = (offsets - rng.uniform(-0.5, 0.5, (2, count, 1))) / radius
    down, across = np.exp(-(distances**2) / 2)
    rows, columns = rng.integers(size, size=(2, count, 1)) + offsets + reach
    sky = np.zeros((size + 2 * reach, size + 2 * reach, 3), np.float32)
    light = np.einsum("ni,nj,nc->nijc", down, across, colours).astype(np.float32)
    np.add.at(sky, (rows[:, :, None], columns[:, None]), light)
    return sky[reach:-reach, reach:-reach]


def _screened(image: Array, rng: Generator) -> Array:
    """A dither or a halftone, whose dots are the picture."""
    if rng.random() < 0.5:
        palette = Image.fromarray(to_uint8(image)).quantize(int(rng.integers(2, 24)))
        dithered = Image.fromarray(to_uint8(image)).quantize(palette=palette)
        return np.asarray(dithered.convert("RGB"), np.float32) / 255
    places = np.indices(image.shape[:2], np.float32)[..., None] * rng.uniform(0.6, 1.6)
    angle = rng.uniform(0, np.pi, 3 if rng.random() < 0.4 else 1)
    along, across = (places[0] * np.cos(a) + places[1] * np.sin(a) for a in (angle, angle + 1.57))
    screen = 0.5 + (np.cos(along) + np.cos(across)) / 4
    return np.clip(0.5 + (image - screen) * noise.log_uniform(rng, 3, 100), 0, 1)


def photograph(store: ImageStore, size: int, rng: Generator, *, soft: bool = False) -> Array:
    """An RGB crop, turned, rescaled and recoloured. It is neither clipped nor rounded."""
    crop = _recoloured(turn(_rescaled_crop(store, size, rng, soft), rng), rng)
    return np.ascontiguousarray(crop, np.float32)


def texture(store: ImageStore, size: int, rng: Generator) -> Array:
    """Grass, gravel or fur from edge to edge: the busiest of some small crops, mirrored."""

    def quietest_cell(crop: Array) -> float:
        steps = np.abs(np.diff(np.diff(crop[..., 1], axis=0), axis=1))
        return float(steps[:48, :48].reshape(4, 12, 4, 12).mean(axis=(1, 3)).min())

    crops = (_rescaled_crop(store, 56, rng, soft=False) for _ in range(24))
    crop = _recoloured(turn(max(crops, key=quietest_cell), rng), rng)
    crop = crop + (crop - noise.blur(crop, 3)) * rng.uniform(0, 0.8)
    return np.pad(crop, ((0, size), (0, size), (0, 0)), "reflect")[:size, :size]


def perhaps_grey(image: Array, rng: Generator, chance: float) -> Array:
    return with_channels(image.astype(np.float32), 1 if rng.random() < chance else 3)


def random_scene(store: ImageStore, size: int, rng: Generator) -> Array:
    """A clean square crop, grey (one channel) or RGB. Some get lettering, lines or stars."""
    image = _shapes(size, rng) if rng.random() < 0.025 else photograph(store, size, rng)
    extra = rng.random()
    if extra < 0.06:
        image = blind.any_marks(image, rng)[0]
    elif extra < 0.07:
        page = np.full_like(image, min(rng.uniform(0.7, 1.1), 1))
        image = overlays.paint(page, overlays.lettering(size, size, rng), rng.uniform(0, 0.3))
    elif extra < 0.085:
        image = image * rng.uniform(0, 0.5) + stars(size, rng) * rng.uniform(0.05, 0.3)
    elif extra < 0.093:
        image = _screened(image, rng)
    return noise.quantise(perhaps_grey(image, rng, 0.17))
