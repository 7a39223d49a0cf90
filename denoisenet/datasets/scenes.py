"""Widens a few hundred photographs into the variety of clean pictures that users bring."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from denoisenet.arrays import LUMA, Array, with_channels
from denoisenet.corruptions import blind, noise, overlays
from denoisenet.datasets.store import ImageStore


def turn(image: Array, rng: Generator) -> Array:
    """One of the square's eight symmetries."""
    symmetry = int(rng.integers(8))
    return np.rot90(image[::-1] if symmetry & 4 else image, symmetry & 3)


def _rescaled_crop(store: ImageStore, size: int, rng: Generator) -> Array:
    choice = rng.random()
    zoom = 1 if choice < 0.55 else rng.uniform(1, 1.8) if choice < 0.78 else rng.uniform(0.35, 1)
    crop = with_channels(store.random_crop(round(size * zoom), rng), 3)
    if crop.shape[0] == size:
        return crop
    planes = (Image.fromarray(np.ascontiguousarray(crop[..., c])) for c in range(3))
    resized = [np.asarray(plane.resize((size, size), Image.Resampling.LANCZOS)) for plane in planes]
    return np.stack(resized, axis=-1)


def _recoloured(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.2:
        image = image[..., rng.permutation(3)]
    if rng.random() < 0.35:
        luma = (image @ LUMA)[..., None]
        image = luma + (image - luma) * rng.uniform(0.7, 2.2)
    if rng.random() < 0.35:
        image = np.maximum(image, 0) ** blind.log_uniform(rng, 0.6, 1.8)
        image = image * rng.uniform(0.85, 1.15, 3).astype(np.float32) * rng.uniform(0.6, 1.25)
    return image


def _shapes(size: int, rng: Generator) -> Array:
    """Flat and shaded shapes, as in drawings and charts."""
    canvas = Image.new("RGB", (size * 2, size * 2), tuple(rng.integers(0, 256, 3)))
    draw = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(0, 10)):
        corner = rng.uniform(-size, 2 * size, 2)
        shape = (draw.ellipse, draw.rectangle)[rng.integers(2)]
        shape([*corner, *(corner + rng.uniform(4, 2 * size, 2))], tuple(rng.integers(0, 256, 3)))
    ramp = np.linspace(-1, 1, size, dtype=np.float32)
    slopes = rng.normal(0, 0.06, (2, 3)).astype(np.float32) * rng.integers(2)
    shading = ramp[:, None, None] * slopes[0] + ramp[:, None] * slopes[1]
    return np.asarray(canvas.reduce(2), np.float32) / 255 + shading


def _stars(image: Array, rng: Generator) -> Array:
    """Points of light on a dark ground, as in the sky or under a microscope."""
    size = image.shape[0]
    points = np.zeros_like(image)
    rows, columns = rng.integers(0, size, (2, rng.integers(2, 30)))
    points[rows, columns] = rng.exponential(0.35, (len(rows), 1)) * rng.uniform(
        0.7, 1, (len(rows), 3)
    )
    radius = rng.uniform(0.6, 1.8)
    return image * rng.uniform(0, 0.35) + noise.blur(points, radius) * (2 * np.pi * radius**2)


def random_scene(store: ImageStore, size: int, rng: Generator, *, marks: bool) -> Array:
    """A clean square crop, grey (one channel) or RGB. `marks` adds lettering and lines to keep."""
    if rng.random() < 0.04:
        image = _shapes(size, rng)
    else:
        image = _recoloured(turn(_rescaled_crop(store, size, rng), rng), rng)
    extra = rng.random()
    if marks and extra < 0.07:
        image = blind.any_marks(image, rng)[0]
    elif marks and extra < 0.08:
        page = np.full_like(image, rng.uniform(0.7, 1))
        image = overlays.paint(page, overlays.lettering(size, size, rng), rng.uniform(0, 0.3))
    elif marks and extra < 0.11:
        image = _stars(image, rng)
    elif extra > 0.96:  # dim and soft, as fluorescence is
        image = noise.blur(np.maximum(image, 0) ** rng.uniform(1.5, 3), rng.uniform(0.6, 1.5))
    image = with_channels(image.astype(np.float32), 1 if rng.random() < 0.2 else 3)
    return noise.quantise(image)
