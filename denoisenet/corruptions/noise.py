"""Single kinds of noise.

Each function takes an image (HxWxC, or a batch where it says so), a generator and a level, and
returns a new, unclipped image. Levels named `sigma` are in 8-bit grey levels.
"""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from denoisenet.arrays import Array, to_uint8


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def normal(rng: Generator, shape: tuple[int, ...]) -> Array:
    return rng.standard_normal(shape, np.float32)


def blur(image: Array, radius: float) -> Array:
    """Gaussian blur of each channel; `radius` is the standard deviation in pixels."""
    return ndimage.gaussian_filter(image, (radius, radius, 0), truncate=3)


def resized(image: Array, height: int, width: int, method: int = Image.Resampling.LANCZOS) -> Array:
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(image, 2, 0))
    return np.stack([np.asarray(plane.resize((width, height), method)) for plane in planes], -1)


def slow_field(rng: Generator, height: int, width: int) -> Array:
    """HxWx1, with a few gentle hills and a deviation of about 1."""
    hills = normal(rng, (*rng.integers(2, 5, 2), 1))
    return resized(hills, height, width, Image.Resampling.BICUBIC)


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
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=quality, subsampling=2 * subsample)
    return np.asarray(Image.open(encoded)).reshape(image.shape) / np.float32(255)


def jpeg(image: Array, rng: Generator, sigma: float = 15, *, quality: int = 75) -> Array:
    """White noise, then compression."""
    return compress(gaussian(image, rng, sigma), quality)
