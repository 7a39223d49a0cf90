"""Whole noisy pictures, from which the meter and the denoiser learn.

Their values have any scale on which noise worth removing is above 1/255.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from denoisenet.arrays import Array, with_channels
from denoisenet.corruptions import blind, cameras, noise
from denoisenet.corruptions.noise import log_uniform
from denoisenet.datasets import scenes
from denoisenet.datasets.store import ImageStore

Pair = tuple[Array, Array]
"""Noisy, then clean."""

_REAL_SHARE = 0.11


def _ordinary(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = scenes.random_scene(store, side, rng)
    noisy = blind.any_noise(clean, rng)
    if rng.random() < 0.04:  # resized after it was taken
        part = round(side * rng.uniform(0.33, 0.95))
        noisy, clean = (noise.resized(x[:part, :part], side, side) for x in (noisy, clean))
        return noise.quantise(noisy), noise.quantise(clean)
    return noisy, clean


def _textured(store: ImageStore, side: int, rng: Generator) -> Pair:
    """With no smooth place to show that it is clean, a texture passes for grain."""
    clean = noise.quantise(scenes.perhaps_grey(scenes.texture(store, side, rng), rng, 0.3))
    clean = blind.perhaps_saved(clean, rng, 0.3, 75)
    return clean if rng.random() < 0.6 else blind.any_noise(clean, rng), clean


def _large_photograph(store: ImageStore, side: int, rng: Generator) -> Array:
    """A crop of a large photograph: soft, and often dull and dark."""
    clean = scenes.photograph(store, side, rng, soft=rng.random() < 0.9)
    return (clean * rng.uniform(0.35, 1.15) + rng.uniform(0, 0.1)).clip(0, 1)


def _high_iso(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = _large_photograph(store, side, rng)
    return noise.quantise(blind.smoothed_in_camera(clean, rng)), clean


def _converted_raw(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = _large_photograph(store, side, rng)
    return noise.quantise(cameras.developed(clean, rng, log_uniform(rng, 5, 40))), clean


def _dim_scene(store: ImageStore, side: int, rng: Generator, grey: float) -> Array:
    """Glowing things on a dark ground, with a peak near 1."""
    scene = scenes.perhaps_grey(scenes.photograph(store, side, rng), rng, grey).clip(0, 1)
    scene = (1 - scene if rng.random() < 0.3 else scene) ** rng.uniform(1, 3.5)
    if rng.random() < 0.4:  # filaments and membranes
        scene = np.abs(scene - noise.blur(scene, rng.uniform(1, 3))) + rng.uniform(0, 0.3) * scene
    if rng.random() < 0.2:
        scene += with_channels(np.minimum(scenes.stars(side, rng), 6), scene.shape[2]) * scene.std()
    scene = noise.blur(scene, log_uniform(rng, 0.6, 2.5))
    return scene / (np.quantile(scene[::3, ::3], 0.999) + 1e-3) + log_uniform(rng, 0.002, 0.15)


def _fluorescence(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = _dim_scene(store, side, rng, 0.85) * rng.uniform(0.2, 1)
    if clean.shape[2] == 3 and rng.random() < 0.7:  # unrelated dyes, or none
        clean[..., rng.integers(3)] = scenes.turn(clean, rng)[..., 0]
        clean[..., rng.integers(3)] = scenes.turn(clean, rng)[..., 0] * rng.integers(2)
    noisy = blind.shot(clean, rng).astype(np.float32)
    return (noise.quantise(noisy), clean.clip(0, 1)) if rng.random() < 0.6 else (noisy, clean)


def _echoes(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = with_channels(_large_photograph(store, side, rng), 1) * rng.uniform(0.5, 1)
    return noise.quantise(blind.coherent_speckle(clean, rng)), clean


def _few_photons(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = _dim_scene(store, side, rng, 0.8)
    if rng.random() < 0.3:
        clean += rng.uniform(0, 2)
    photons = log_uniform(rng, 0.03, 6) / clean.mean()
    scale = np.float32(0.15 * np.sqrt(photons / clean.mean()))
    return noise.poisson(clean, rng, photons) * scale, clean * scale


def _linear_noise(clean: Array, rng: Generator, shot: float) -> Array:
    """Unclipped: read noise of 1, and `shot` more variance for each unit of light."""
    field = noise.normal(rng, clean.shape)
    if rng.random() < 0.25:
        field = cameras.grain(np.full_like(clean, 0.5), rng, 255) - 0.5
    variance = 1 + shot * np.maximum(clean, 0)
    if rng.random() < 0.15:
        variance += np.square(clean * log_uniform(rng, 0.01, 0.2))
    return clean + field * np.sqrt(variance)


def _sky(store: ImageStore, side: int, rng: Generator) -> Pair:
    clean = scenes.stars(side, rng) * log_uniform(rng, 2, 12) * (rng.random() < 0.9)
    clean += _dim_scene(store, side, rng, 0.5) * log_uniform(rng, 0.3, 30) * rng.integers(2)
    clean = scenes.perhaps_grey(clean, rng, 0.7)
    return _linear_noise(clean, rng, log_uniform(rng, 1e-3, 0.3)) / 30, clean / 30


def _wide_range(store: ImageStore, side: int, rng: Generator) -> Pair:
    """Linear light, up to many thousand times the noise."""
    clean = scenes.perhaps_grey(scenes.photograph(store, side, rng), rng, 0.45).clip(0, 1)
    peak = log_uniform(rng, 10, 300)
    if rng.random() < 0.5:
        radius = log_uniform(rng, 0.7, 8)
        clean, peak = noise.blur(clean, radius), peak * radius**2
    if rng.random() < 0.3:  # steep and smooth, in channels that may have nothing in common
        count, radius = rng.choice([1, clean.shape[2]]), log_uniform(rng, 2, 16)
        hills = noise.blur(noise.normal(rng, (side, side, count)), radius)
        clean = np.exp(hills * (0.3 / hills.std()) - 1) + 0 * clean
        peak = log_uniform(rng, 10, 2e4)
    clean = clean ** rng.uniform(1, 3) * peak
    if rng.random() < 0.4:
        clean *= np.exp(noise.slow_field(rng, side, side) * rng.uniform(0.5, 2))
    shot = log_uniform(rng, 0.01, 2) * (rng.random() < 0.6)
    return _linear_noise(clean, rng, shot) / 60, clean / 60


def _real(store: ImageStore, pairs: ImageStore, side: int, rng: Generator) -> Pair:
    """Real noise: as it came, or under another picture's detail."""
    both = scenes.turn(pairs.random_crop(side, rng), rng)
    noisy, clean = (with_channels(part, 3) for part in np.split(both, 2, axis=2))
    if rng.random() < 0.7:
        other = scenes.photograph(store, side, rng, soft=rng.random() < 0.7).clip(0, 1)
        detail = other - noise.blur(other, log_uniform(rng, 3, 12))
        # Black and white stay: if the detail were added, clipped samples would give it away.
        odds = np.exp(detail * rng.uniform(1, 5))
        noisy, clean = (part * odds / (1 + (odds - 1) * part) for part in (noisy, clean))
    order = slice(None, None, -1 if rng.random() < 0.25 else 1)
    return blind.perhaps_saved(noise.quantise(noisy[..., order]), rng, 0.08, 80), clean[..., order]


_SITUATIONS: dict[Callable[[ImageStore, int, Generator], Pair], float] = {
    _ordinary: 0.67,
    _textured: 0.025,
    _high_iso: 0.08,
    _converted_raw: 0.055,
    _fluorescence: 0.04,
    _echoes: 0.015,
    _few_photons: 0.02,
    _sky: 0.04,
    _wide_range: 0.055,
}


def _patch(side: int, rng: Generator) -> Array:
    """HxWx1: a lamp, a caption's box, a border, or all that lies outside a field of view."""
    down, across = np.ogrid[:side, :side]
    centre, radius = rng.uniform(0, side, 2), log_uniform(rng, 2, side / 3)
    distances = np.abs(down - centre[0]), np.abs(across - centre[1])
    shapes = (
        lambda: np.hypot(*distances) < radius,
        lambda: np.maximum(distances[0] * rng.uniform(0.5, 2), distances[1]) < radius,
        lambda: down + rng.normal(0, 0.3) * (across - side / 2) < radius,
        lambda: np.hypot(down - side / 2, across - side / 2) > side * rng.uniform(0.3, 0.6),
    )
    return shapes[rng.integers(4)]()[..., None]


def _hot_pixels(shape: tuple[int, ...], rng: Generator) -> Array:
    """Peaks of about 1: single samples, or spread by demosaicking."""
    hot = np.zeros(shape[:2], np.float32)
    count = int(hot.size * log_uniform(rng, 1e-4, 3e-3)) + 1
    hot.flat[rng.integers(hot.size, size=count)] = rng.uniform(0.3, 1.3, count)
    if shape[2] == 1:
        return hot[..., None]
    if rng.random() < 0.2:
        return hot[..., None] * (rng.integers(3, size=(*hot.shape, 1)) == np.arange(3))
    if rng.random() < 0.4:
        tent = hot[..., None] * (rng.integers(3, size=(*hot.shape, 1)) == np.arange(3))
        tent = noise.blur(tent, rng.uniform(0.5, 0.85))
        return np.where(tent > 0.02 * tent.max(), tent / tent.max(), 0)
    return cameras.demosaicked(hot, cameras.bayer_sites(rng, *hot.shape), rng.random() ** 3)


def noisy_picture(
    store: ImageStore, pairs: ImageStore | None, side: int, rng: Generator
) -> tuple[Array, Array, Array]:
    """An RGB picture, its noise, and where that noise is of the kind that the meter should read."""
    if pairs and rng.random() < _REAL_SHARE:
        noisy, clean = _real(store, pairs, side, rng)
    else:
        situation = list(_SITUATIONS)[rng.choice(len(_SITUATIONS), p=list(_SITUATIONS.values()))]
        noisy, clean = situation(store, side, rng)
    counted = np.ones((side, side, 1), bool)
    low, high = noisy.min(), noisy.max()
    is_clipped = low >= 0 and high <= 1
    spread = np.abs(noisy - clean)[::4, ::4].mean()
    if rng.random() < (0.07 if is_clipped else 0.2) and spread > 1 / 255:
        hot = _hot_pixels(noisy.shape, rng) * (spread * log_uniform(rng, 10, 100))
        counted = ~hot.any(axis=2, keepdims=True)
        noisy = np.minimum(noisy + hot, 1 if is_clipped else np.inf)
    if rng.random() < (0.04 if is_clipped else 0.3):
        patch = _patch(side, rng)
        value = rng.choice([0, 1, rng.random()])
        if not is_clipped:
            value = (high, low)[rng.integers(2)] + rng.choice([-0.3, 1, 1]) * (
                high - low
            ) * log_uniform(rng, 0.01, 1000)
        noisy, clean = (np.where(patch, np.float32(value), part) for part in (noisy, clean))
        counted &= ~patch
    noisy, error = (with_channels(part.astype(np.float32), 3) for part in (noisy, noisy - clean))
    return noisy, error.clip(-6e4, 6e4).astype(np.float16), counted


def usable_cells(count: int, rng: Generator) -> Array:
    """Which of a picture's cells the meter may read: mostly all, but some pictures are tiny."""
    usable = np.ones((count, count, 1), np.float32)
    if rng.random() < 0.07:
        usable[rng.integers(2, count + 1) :] = usable[:, rng.integers(2, count + 1) :] = 0
    return usable
