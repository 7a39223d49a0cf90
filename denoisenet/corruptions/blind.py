"""The wide, random mixtures of damage that the shipped models learn from."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from denoisenet.arrays import Array
from denoisenet.corruptions import cameras, noise, overlays
from denoisenet.corruptions.noise import log_uniform


def _white(image: Array, rng: Generator) -> Array:
    sigma = rng.uniform(12, 54) if rng.random() < 0.72 else log_uniform(rng, 1.5, 80)
    added = noise.normal(rng, image.shape) * (sigma / 255)
    if rng.random() < 0.11:
        added *= cameras.unevenness(rng, *image.shape[:2])
    if rng.random() < 0.07:
        gains = rng.random(image.shape[-1:], np.float32) ** rng.uniform(0.3, 3)
        added *= gains / gains.max()
    return image + added


def shot(image: Array, rng: Generator) -> Array:
    photons = log_uniform(rng, 8, 300) if rng.random() < 0.7 else rng.uniform(15, 50)
    if rng.random() < (0.6 if image.shape[-1] == 1 else 0.1):
        dark = image.min()  # an offset, which brings no photons
        noisy = dark + noise.amplified(image - dark, rng, photons, rng.uniform(0.1, 1))
    else:
        noisy = noise.poisson(image, rng, photons)
    if rng.random() < 0.25:  # a detector that smears each photon a little
        noisy = image + noise.blur(noisy - image, rng.uniform(0.3, 0.6))
    return noise.gaussian(noisy, rng, log_uniform(rng, 1, 12)) if rng.random() < 0.4 else noisy


def _multiplicative(image: Array, rng: Generator) -> Array:
    spread = rng.uniform(0.05, 0.4)
    if rng.random() < 0.7:
        return noise.speckle(image, rng, spread)
    shape = image.shape if rng.random() < 0.5 else (*image.shape[:2], 1)
    return image * rng.gamma(spread**-2, spread**2, shape).astype(np.float32)


def coherent_speckle(image: Array, rng: Generator) -> Array:
    """Of ultrasound, radar and lasers: waves that interfere, in grains of a few pixels."""
    waves = noise.normal(rng, (*image.shape[:2], 2 * int(rng.integers(1, 5))))
    waves = ndimage.gaussian_filter(waves, [log_uniform(rng, 0.4, 1.6) for _ in "yx"], axes=(0, 1))
    factor = np.square(waves).sum(axis=2, keepdims=True) ** rng.uniform(0.2, 0.7)
    return image * factor / factor.mean()


def _impulses(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.25:
        image = noise.gaussian(image, rng, log_uniform(rng, 2, 25))
    return noise.impulse(
        image,
        rng,
        rng.uniform(0.02, 0.25) if rng.random() < 0.8 else log_uniform(rng, 0.002, 0.05),
        whole_pixels=rng.random() < 0.3,
        any_value=rng.random() < 0.2,
        salt=0.5 if rng.random() < 0.8 else int(rng.integers(2)),
    )


def _patterned(image: Array, rng: Generator) -> Array:
    sigma = log_uniform(rng, 1, 20)
    for rows in ([False], [True], [False, True])[rng.integers(3)]:
        lines = noise.stripes(image, rng, sigma, rows=rows) - image
        if rng.random() < 0.35:  # streaks, which change along the line
            size = [*image.shape[:2]]
            size[rows] = int(rng.integers(2, 9))
            lines = noise.resized(noise.normal(rng, (*size, 1)), *image.shape[:2]) * (sigma / 255)
        image = image + lines
    grain = noise.gaussian if rng.random() < 0.6 else cameras.grain
    return grain(image, rng, max(sigma * log_uniform(rng, 0.3, 4), 1))


def _saved_as_jpeg(image: Array, rng: Generator, quality: int, subsample: bool) -> Array:
    """Sometimes cropped afterwards, so that the blocks don't start at the corner."""
    top, left = rng.integers(16, size=2) if rng.random() < 0.4 else (0, 0)
    padded = np.pad(image, ((top, 0), (left, 0), (0, 0)), "symmetric")
    return noise.compress(padded, quality, subsample=subsample)[top:, left:]


def perhaps_saved(image: Array, rng: Generator, chance: float, lowest_quality: int) -> Array:
    """As a camera or an editor may leave it: with that chance, as a JPEG."""
    if rng.random() >= chance:
        return image
    return _saved_as_jpeg(image, rng, int(rng.integers(lowest_quality, 100)), rng.random() < 0.75)


def _grain(image: Array, rng: Generator) -> Array:
    return perhaps_saved(cameras.grain(image, rng, log_uniform(rng, 2, 40)), rng, 0.4, 50)


def _developed(image: Array, rng: Generator) -> Array:
    return perhaps_saved(cameras.developed(image, rng, log_uniform(rng, 3, 45)), rng, 0.35, 60)


def smoothed_in_camera(image: Array, rng: Generator) -> Array:
    sigma = log_uniform(rng, 2, 6 if rng.random() < 0.7 else 18)
    return perhaps_saved(cameras.smoothed(image, rng, sigma), rng, 0.9, 68)


def _compressed(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.8:
        noisy = noise.gaussian(image, rng, rng.uniform(4, 28))
    else:
        noisy = shot(image, rng)
    return _saved_as_jpeg(noisy, rng, int(rng.integers(55, 94)), rng.random() < 0.8)


def _none(image: Array, rng: Generator) -> Array:
    return image


_NOISE_SHARES = {
    _white: 0.41,
    shot: 0.07,
    _multiplicative: 0.05,
    _impulses: 0.04,
    _grain: 0.12,
    _developed: 0.09,
    smoothed_in_camera: 0.04,
    _patterned: 0.04,
    _compressed: 0.06,
    _none: 0.08,
}


def any_noise(image: Array, rng: Generator) -> Array:
    """Noise of a random kind and level, or none. Mostly clipped to 8 bits, as files are."""
    kind = list(_NOISE_SHARES)[rng.choice(len(_NOISE_SHARES), p=list(_NOISE_SHARES.values()))]
    noisy = kind(image, rng).astype(np.float32)
    return noise.quantise(noisy) if kind is not _none and rng.random() < 0.88 else noisy


def any_marks(image: Array, rng: Generator) -> tuple[Array, Array]:
    """Text, scratches or dust in any ink, or none. Returns the marked image and the stencil."""
    height, width, channels = image.shape
    covered = np.zeros((height, width, 1), np.float32)
    shapes = [overlays.lettering, overlays.scratches, overlays.dust]
    for _ in range(rng.choice(3, p=[0.15, 0.75, 0.1])):
        stencil = shapes[rng.choice(3, p=[0.5, 0.38, 0.12])](height, width, rng)
        opacity = 1 if rng.random() < 0.8 else rng.uniform(0.35, 0.9)
        image = overlays.paint(image, stencil * opacity, overlays.random_ink(rng, channels))
        covered = np.maximum(covered, stencil)
    return image.astype(np.float32), covered
