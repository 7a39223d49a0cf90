"""What time does to a print, and what a scanner and a file do to it after the marks."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image

from denoisenet.arrays import LUMA, Array, to_uint8
from denoisenet.corruptions.marks.drawing import blurred, colour, field, resized
from denoisenet.corruptions.noise import log_uniform


def grain(side: int, deviation: float, rng: Generator, *, grey: bool) -> Array:
    cell = 1 if rng.random() < 0.55 else log_uniform(rng, 1.2, 4)
    noise = field(side, cell, rng)[..., None]
    if not grey and rng.random() < 0.5:
        cell *= rng.choice([1, 2])
        noise = 0.8 * noise + rng.uniform(0.2, 0.8) * np.dstack(
            [field(side, cell, rng) for _ in "rgb"]
        )
    return (deviation * noise).astype(np.float32)


def aged(image: Array, rng: Generator) -> Array:
    """A grey, sepia or faded print, often soft and grainy."""
    luma, style = (image @ LUMA)[..., None], rng.random()
    black, white = rng.uniform(0, 0.25) * (rng.random() < 0.8), min(1, rng.uniform(0.6, 1.15))
    image = luma if style < 0.65 else luma + (image - luma) * rng.uniform(0.35, 1.1)
    if rng.random() < 0.6:
        image = blurred(image, log_uniform(rng, 0.5, 2))
    if rng.random() < 0.6:
        image = image + grain(len(image), log_uniform(rng, 1.5, 12) / 255, rng, grey=style < 0.65)
    image = black + (white - black) * np.clip(image, 0, 1) ** log_uniform(rng, 0.7, 1.6)
    if style < 0.2:
        return np.repeat(image, 3, axis=2)
    if style > 0.65:
        return image ** rng.lognormal(0, 0.2, 3).astype(np.float32)
    tone = log_uniform(rng, 0.08, 1) * np.array([-0.15, rng.uniform(0, 0.3), 1], np.float32)
    return image ** (1 + tone) * colour(1 - rng.uniform(0, 0.3) * tone)


def through_lens(planes: Array, side: int, rng: Generator, *, soft: bool) -> Array:
    """Blurs and resamples a stack of planes to `side` pixels."""
    if soft:
        planes = blurred(planes, log_uniform(rng, 0.35, 1.3))
    if len(planes) == side:
        return planes
    method = Image.Resampling(rng.choice([1, 2, 3, 3, 4 if len(planes) > side else 2]))
    return np.dstack([resized(plane, side, method) for plane in np.moveaxis(planes, 2, 0)])


def _compressed(pixels: Array, quality: int, subsampling: int, offset: Array) -> Array:
    """Through JPEG, with its blocks shifted as a later crop would leave them."""
    padded, buffer = np.pad(pixels, ((offset[0], 0), (offset[1], 0), (0, 0)), "edge"), io.BytesIO()
    Image.fromarray(padded).save(buffer, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(buffer))[offset[0] :, offset[1] :]


def saved(images: list[Array], rng: Generator, *, grey: bool) -> list[Array]:
    """Gives each image the same grain, sharpening and compression. Returns 8-bit pixels."""
    if rng.random() < 0.65:
        noise = grain(len(images[0]), log_uniform(rng, 0.8, 7) / 255, rng, grey=grey)
        images = [image + noise for image in images]
    if rng.random() < 0.22:
        radius, amount = rng.uniform(0.6, 1.8), rng.uniform(0.3, 1.5)
        images = [image + amount * (image - blurred(image, radius)) for image in images]
    images = [to_uint8(image) for image in images]
    if rng.random() < 0.7:
        quality = int(rng.integers(80, 98) if rng.random() < 0.7 else rng.integers(45, 80))
        subsampling, offset = (
            2 * (rng.random() < 0.75),
            rng.integers(0, 16, 2) * (rng.random() < 0.5),
        )
        images = [_compressed(image, quality, subsampling, offset) for image in images]
    return images
