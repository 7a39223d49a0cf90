"""A model of a sensor's noise, measured from noisy crops and a denoiser's results on them."""

import numpy as np
from scipy import fft, ndimage

from denoisenet.arrays import Array

_LEVELS = 8
_LEAST_VARIANCE = 1e-6


def _brightness(images: Array) -> Array:
    return ndimage.gaussian_filter(images, 1.5, axes=(-3, -2))


class NoiseModel:
    """Gaussian noise whose level follows the brightness, and whose neighbours are correlated.

    What a denoiser removed understates the noise. But for a least-squares denoiser, the noise's
    covariance is that between the removed part and the noisy image (Stein's lemma).
    """

    def __init__(self, noisy: Array, denoised: Array) -> None:
        """Both are NxSxSxC, with one or three channels."""
        removed, brightness = noisy - denoised, _brightness(noisy)
        self.variance = float(np.mean(removed**2)) + _LEAST_VARIANCE
        self._curves = [
            _level_curve(brightness[..., c].ravel(), removed[..., c].ravel())
            for c in range(noisy.shape[3])
        ]
        spread = self._spread(brightness)
        detail = noisy - ndimage.gaussian_filter(denoised, 3, axes=(1, 2))
        removed, detail = (fft.rfft2(part / spread, axes=(1, 2)) for part in (removed, detail))
        spectrum = np.mean(removed * detail.conj(), axis=0).real.sum(axis=2)
        self._covariance = fft.irfft2(spectrum, noisy.shape[1:3])[:2, :2]

    def neighbour_correlation(self) -> float:
        """How alike the noise of adjacent pixels is, from 0 (independent) to 1."""
        (own, across), (down, _) = self._covariance
        return float(max(across, down) / own) if own > 0 else 0.0

    def _spread(self, brightness: Array) -> Array:
        channels = [np.interp(brightness[..., c], *curve) for c, curve in enumerate(self._curves)]
        return np.stack(channels, axis=-1).astype(np.float32)


def _level_curve(brightness: Array, removed: Array) -> tuple[list[float], list[float]]:
    order = np.argsort(brightness)
    # Narrower bins toward the bright end, where few pixels carry most of the shot noise.
    edges = (1 - np.linspace(1, 0, _LEVELS + 1)[1:-1] ** 2.5) * len(order)
    bins = [part for part in np.split(order, edges.astype(int)) if part.size]
    return [brightness[b].mean() for b in bins], [
        np.sqrt(np.mean(removed[b] ** 2)) + 1e-6 for b in bins
    ]
