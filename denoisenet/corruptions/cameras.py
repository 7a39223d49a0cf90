"""The noise of random cameras: coloured, coarse, and tied to brightness.

Each kind takes an image, a generator and `sigma`, the RMS that comes out in 8-bit grey levels.
"""

import numpy as np
from numpy.random import Generator
from scipy import fft

from denoisenet.arrays import Array
from denoisenet.baselines import dct_matrix
from denoisenet.corruptions.noise import log_uniform, normal, slow_field

_OCTAVES = np.log2([1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 0.35, 1 / 2, 0.71])
_BAYER = np.array([[0, 1], [1, 2]])


def _at_level(field: Array, sigma: float) -> Array:
    return field * np.float32(sigma / 255 / (np.sqrt(np.mean(np.square(field))) + 1e-12))


def unevenness(rng: Generator, height: int, width: int) -> Array:
    """A factor on the noise, as lifted corners or shadows give. Stitching and masks give steps."""
    field = slow_field(rng, height, width)
    if rng.random() < 0.5:
        field = 2 * np.round(field / rng.uniform(0.7, 1.5)).clip(-1, 1)
    return np.exp(field * rng.uniform(0.1, 0.6))


def _coloured(
    rng: Generator, shape: tuple[int, ...], cutoff: float, pinkness: float, wobble: float
) -> Array:
    """PxHxW planes of unit variance, whose spectrum slopes by `pinkness` and ends at `cutoff`."""
    stretch = np.exp(rng.normal(0, 0.3)) if rng.random() < 0.25 else 1
    down, across = fft.fftfreq(shape[1])[:, None] * stretch, fft.rfftfreq(shape[2]) / stretch
    frequency = np.hypot(down, across).astype(np.float32) + 1e-6
    bumps = np.interp(np.log2(frequency), _OCTAVES, rng.normal(0, wobble, len(_OCTAVES)))
    gain = np.exp(bumps, dtype=np.float32) * (frequency + 1 / 50) ** -pinkness
    gain *= (1 + (frequency / cutoff) ** rng.uniform(2, 4)) ** -rng.uniform(0.5, 1.5)
    gain[0, 0] = 0
    return _at_level(fft.irfft2(fft.rfft2(normal(rng, shape)) * gain, shape[1:]), 255)


def _with_chroma(luma: Array, chroma: Array, rng: Generator) -> Array:
    angle, flattening = rng.uniform(0, np.pi), np.exp(rng.normal(0, 0.2))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    colours = dct_matrix(3)
    colours[1:] = (turn * [[flattening], [1 / flattening]]) @ colours[1:]
    if rng.random() < 0.6:  # chroma as JPEG has it, which leaves the weighted luma alone
        colours[1:] -= colours[1:] @ np.array([[0.299], [0.587], [0.114]], np.float32)
    field = np.moveaxis(np.concatenate([luma, chroma]), 0, -1) @ colours
    return field * np.exp(normal(rng, (3,)) * 0.15) if rng.random() < 0.4 else field


def _following_brightness(field: Array, image: Array, rng: Generator, power: float) -> Array:
    """The level also sinks into crushed blacks and burnt highlights, as tone curves make it."""
    tone = np.clip(image if rng.random() < 0.5 else image.mean(axis=2, keepdims=True), 0, 1)
    level = (tone + rng.uniform(0.05, 0.3)) ** power
    if rng.random() < 0.4:
        level *= np.minimum(tone / rng.uniform(0.03, 0.25) + rng.uniform(0.2, 0.6), 1)
    if rng.random() < 0.6:
        level *= np.minimum((1 - tone) / rng.uniform(0.02, 0.5) + 0.3 * (tone < 1), 1)
    if rng.random() < 0.15:
        level *= unevenness(rng, *image.shape[:2])
    return field * level


def grain(image: Array, rng: Generator, sigma: float = 10) -> Array:
    """Noise with one random spectrum for luma and another for chroma."""
    size = image.shape[:2]
    pinkness = rng.uniform(0, 0.6) if rng.random() < 0.6 else 0
    field = _coloured(rng, (1, *size), log_uniform(rng, 0.12, 1.2), pinkness, 0.2)
    if rng.random() < 0.3:  # a camera or a codec has flattened some spots, and left others
        patches = _coloured(rng, (1, *size), log_uniform(rng, 0.04, 0.3), 0, 0)
        field *= np.exp(patches * np.float32(rng.uniform(0.1, 0.45)))
    if image.shape[2] == 1:
        field = field[0, ..., None]
    else:
        share = 0 if rng.random() < 0.12 else log_uniform(rng, 0.15, 1.5)
        chroma = _coloured(rng, (2, *size), log_uniform(rng, 0.04, 1), rng.uniform(0, 0.5), 0.2)
        if rng.random() < 0.3:  # shadows are often drained of colour
            chroma *= np.clip(image[..., 1] / rng.uniform(0.15, 0.5), rng.uniform(0.2, 0.6), 1)
        field = _with_chroma(field, share * chroma, rng)
    if rng.random() < 0.75:
        field = _following_brightness(field, image, rng, rng.uniform(-0.8, 0.6))
    return image + _at_level(field, sigma)


def smoothed(image: Array, rng: Generator, sigma: float = 4) -> Array:
    """What a camera's own noise reduction leaves: coarse grain, blotches, and rough edges."""
    size = image.shape[:2]
    field = _coloured(rng, (1, *size), log_uniform(rng, 0.18, 0.7), rng.uniform(0.2, 0.85), 0.15)
    if rng.random() < 0.4:  # small values were taken for noise, and large ones kept
        field = _at_level(field * np.abs(field) ** rng.uniform(0, 0.6), 255)
    if rng.random() < 0.5:
        slope = np.hypot(*np.gradient(image.mean(axis=2))) if min(size) > 1 else 0
        field *= 1 + rng.uniform(0, 0.8) * np.minimum(slope * (255 / sigma), 1)
    if image.shape[2] == 1:
        field = field[0, ..., None]
    else:
        chroma = _coloured(rng, (2, *size), log_uniform(rng, 0.035, 0.2), rng.uniform(0, 0.7), 0.15)
        field = _with_chroma(field, log_uniform(rng, 0.2, 0.9) * chroma, rng)
    field = _following_brightness(field, image, rng, rng.uniform(-0.7, 0.2))
    return image + _at_level(field, sigma)


def _around(plane: Array, distance: int) -> tuple[Array, Array]:
    """The mean of each sample's two neighbours at that distance: down, and across."""
    wide, far = np.pad(plane, distance, "reflect"), 2 * distance
    inner = slice(distance, -distance)
    return (wide[far:, inner] + wide[:-far, inner]) / 2, (
        wide[inner, far:] + wide[inner, :-far]
    ) / 2


def demosaicked(mosaic: Array, sites: Array, sharpness: float) -> Array:
    """Interpolates a Bayer mosaic, whose colours are `sites`: each colour alone at a `sharpness`
    of 0, and as differences from a corrected green at 1.
    """
    green = sum(_around(mosaic, 1)) / 2 + sharpness / 2 * (mosaic - sum(_around(mosaic, 2)) / 2)
    green = np.where(sites == 1, mosaic, green)
    planes = []
    for colour in (0, 2):
        plane = (mosaic - sharpness * green) * (sites == colour)
        plane += _around(plane, 1)[0]
        planes.append(plane + _around(plane, 1)[1] + sharpness * green)
    return np.stack([planes[0], green, planes[1]], axis=-1)


def bayer_sites(rng: Generator, height: int, width: int) -> Array:
    rows, columns = (np.arange(n) + rng.integers(2) for n in (height, width))
    return _BAYER[rows[:, None] % 2, columns % 2]


def developed(image: Array, rng: Generator, sigma: float = 8) -> Array:
    """Shot and read noise on a mosaic, then white balance, demosaicking, colour correction and
    a tone curve. The level is `sigma` before that curve clips it.
    """
    if image.shape[-1] == 1:
        return developed(np.repeat(image, 3, axis=-1), rng, sigma * 1.4).mean(-1, keepdims=True)
    gamma, toe = rng.uniform(1.9, 2.7), log_uniform(rng, 0.025, 0.2)
    shoulder = rng.uniform(0, 1.2) * (rng.random() < 0.7)
    shown = image.clip(0, 1)
    squeeze = 1 + shoulder * (1 - shown)
    tone = shown / squeeze + toe
    linear = tone**gamma
    sites = bayer_sites(rng, *image.shape[:2])
    gains = np.array([rng.uniform(1.2, 3), 1, rng.uniform(1.2, 3)], np.float32)[sites]
    light = np.take_along_axis(linear, sites[..., None], 2)[..., 0] - toe**gamma
    light = np.maximum(0.7 * light + 0.3 * (linear[..., 1] - toe**gamma), 0)
    mosaic = normal(rng, sites.shape)
    if rng.random() < 0.2:
        mosaic += normal(rng, (len(sites), 1)) * rng.uniform(0, 0.2)
    mosaic *= np.sqrt(gains * (light + gains * log_uniform(rng, 1e-3, 0.2)))
    field = demosaicked(mosaic, sites, 1 if rng.random() < 0.55 else rng.random())
    leaks = (
        -rng.uniform(0, 0.55)
        * rng.uniform(0.3, 1.2, (3, 3))
        * [[0, 1, 0.5], [1.5, 0, 1.5], [0.3, 1, 0]]
    )
    field = field @ (leaks + np.diag(1 - leaks.sum(axis=0))).astype(np.float32)
    if rng.random() < 0.15:
        field *= unevenness(rng, *sites.shape)
    slope = tone / (gamma * linear) * np.square(squeeze) / (1 + shoulder)
    spread = np.sqrt(np.mean(np.square(field * slope))) + 1e-12
    field *= np.float32(sigma / 255 / spread) * (image < 1)
    tone = np.maximum(linear + field, toe**gamma) ** (1 / gamma) - toe
    return tone * (1 + shoulder) / (1 + shoulder * tone) + (image - shown)
