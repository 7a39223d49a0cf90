"""Single kinds of noise.

Each function takes an image (HxWxC, or a batch where it says so), a generator and a level, and
returns a new, unclipped image. Levels named `sigma` are in 8-bit grey levels.
"""

import imagecodecs
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from denoisenet.arrays import Array, to_uint8

_GAMMA = 2.2
_BAYER = np.array([[0, 1], [1, 2]])


def normal(rng: Generator, shape: tuple[int, ...]) -> Array:
    return rng.standard_normal(shape, np.float32)


def blur(image: Array, radius: float) -> Array:
    """Gaussian blur of each channel; `radius` is the standard deviation in pixels."""
    return ndimage.gaussian_filter(image, (radius, radius, 0), truncate=3)


def quantise(image: Array) -> Array:
    """What an 8-bit file would keep."""
    return np.rint(np.clip(image, 0, 1) * 255) / np.float32(255)


def gaussian(image: Array, rng: Generator, sigma: float = 25) -> Array:
    """White noise. Takes batches too."""
    return image + normal(rng, image.shape) * np.float32(sigma / 255)


def poisson(image: Array, rng: Generator, photons: float = 30) -> Array:
    """Shot noise, with `photons` collected at white."""
    return (rng.poisson(np.maximum(image, 0) * photons) / photons).astype(np.float32)


def amplified(image: Array, rng: Generator, photons: float, excess: float) -> Array:
    """Shot noise through a photomultiplier or an EMCCD, whose pulses vary in height.

    `excess` is the pulses' relative variance, which multiplies the noise's by 1 + `excess`.
    """
    counts = rng.poisson(np.maximum(image, 0) * photons)
    return (rng.gamma(counts / excess, excess) / photons).astype(np.float32)


def speckle(image: Array, rng: Generator, spread: float = 0.2) -> Array:
    """Multiplicative noise with relative standard deviation `spread`."""
    return image * (1 + normal(rng, image.shape) * np.float32(spread))


def impulse(
    image: Array,
    rng: Generator,
    share: float = 0.1,
    *,
    whole_pixels: bool = False,
    any_value: bool = False,
    salt: float = 0.5,
) -> Array:
    """Replaces `share` of the samples by white (with chance `salt`), black, or any value."""
    shape = (*image.shape[:2], 1) if whole_pixels else image.shape
    values = rng.random(shape, np.float32)
    if not any_value:
        values = (values < salt).astype(np.float32)
    return np.where(rng.random(shape, np.float32) < share, values, image)


def correlated(
    image: Array, rng: Generator, sigma: float = 15, *, radius: float = 0.8, shared: float = 0.5
) -> Array:
    """Noise blurred over `radius` pixels, `shared` of whose variance is common to all channels."""
    own, common = normal(rng, image.shape), normal(rng, (*image.shape[:2], 1))
    field = blur(own * (1 - shared) ** 0.5 + common * shared**0.5, radius)
    return image + field * np.float32(sigma / 255 / np.sqrt(np.mean(field**2)))


def stripes(image: Array, rng: Generator, sigma: float = 10, *, rows: bool = False) -> Array:
    """One offset for each column, or for each row, as sensor read-out leaves."""
    height, width, channels = image.shape
    depth = channels if rng.random() < 0.3 else 1
    shape = (height, 1, depth) if rows else (1, width, depth)
    return image + normal(rng, shape) * np.float32(sigma / 255)


def compress(image: Array, quality: int, *, subsample: bool = True) -> Array:
    """A round trip through JPEG."""
    pixels = to_uint8(image)
    pixels = np.ascontiguousarray(pixels if image.shape[-1] == 3 else pixels[..., 0])
    subsampling = ("420" if subsample else "444") if image.shape[-1] == 3 else None
    encoded = imagecodecs.jpeg8_encode(pixels, level=quality, subsampling=subsampling)
    return imagecodecs.jpeg8_decode(encoded).reshape(image.shape) / np.float32(255)


def jpeg(image: Array, rng: Generator, sigma: float = 15, *, quality: int = 75) -> Array:
    """White noise, then compression."""
    return compress(gaussian(image, rng, sigma), quality)


def _demosaicked(noise: Array, rng: Generator) -> Array:
    """What is left of RGB noise after Bayer sampling and colour-difference interpolation."""
    rows, columns = (np.arange(n) + rng.integers(2) for n in noise.shape[:2])
    sampled = (_BAYER[rows[:, None] % 2, columns % 2][..., None] == np.arange(3)).astype(np.float32)
    tent = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32)[..., None]

    def fill(values: Array) -> Array:
        spread = ndimage.convolve(values * sampled, tent)
        return np.where(sampled > 0, values, spread / np.maximum(coverage, 1))

    coverage = ndimage.convolve(sampled, tent)
    bilinear = fill(noise)
    green = bilinear[..., 1:2]
    mix = np.float32(rng.random())
    return mix * bilinear + (1 - mix) * (green + fill(noise - green))


def camera(image: Array, rng: Generator, sigma: float = 8) -> Array:
    """A random camera: shot and read noise in linear light, demosaicking, colour correction,
    the camera's own smoothing and sharpening. `sigma` is the level that comes out, on average.
    """
    if image.shape[-1] == 1:
        return camera(np.repeat(image, 3, axis=-1), rng, sigma * 1.4).mean(axis=-1, keepdims=True)
    linear = np.maximum(image, 0) ** _GAMMA
    read_variance = 10 ** rng.uniform(-3, -1)
    gains = np.array([rng.uniform(1, 2.2), 1, rng.uniform(1, 2.2)], np.float32)
    noise = normal(rng, image.shape) * np.sqrt(gains * (linear + gains * read_variance))
    noise = _demosaicked(noise, rng)
    noise *= (linear + 10 ** rng.uniform(-2, -0.8)) ** (1 / _GAMMA - 1)  # slope of the tone curve
    luma = noise.mean(axis=-1, keepdims=True)
    chroma = noise - luma
    if rng.random() < 0.7:
        radius = rng.uniform(0.5, 3.5)
        chroma = blur(chroma, radius) * radius * rng.uniform(0.5, 1.6)
    else:
        chroma *= rng.uniform(0.7, 1.8)
    if rng.random() < 0.6:
        luma = blur(luma, rng.uniform(0.3, 0.9))
    if rng.random() < 0.4:
        luma = luma + rng.uniform(0.3, 1.5) * (luma - blur(luma, 1.2))
    noise = luma + chroma
    return (image + noise * (sigma / 255 / np.sqrt(np.mean(noise**2)))).astype(np.float32)
