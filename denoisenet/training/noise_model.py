"""A model of a sensor's noise, measured from noisy crops and a denoiser's results on them."""

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from denoisenet.arrays import Array
from denoisenet.baselines import dct_matrix
from denoisenet.corruptions import noise

_LEVELS = 8
_LAGS = 5
_MAX_GAIN = 4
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
        self._colours = dct_matrix(noisy.shape[3])
        spread = self._spread(brightness)
        detail = noisy - ndimage.gaussian_filter(denoised, 3, axes=(1, 2))
        removed, detail = (
            fft.rfft2(part / spread @ self._colours.T, axes=(1, 2)) for part in (removed, detail)
        )
        size = noisy.shape[1]
        own, joint = (
            _near_lags(np.mean(removed * other.conj(), axis=0).real, size)
            for other in (removed, detail)
        )
        self._own, self._joint = own / size**2, joint / size**2

    def neighbour_correlation(self) -> float:
        """How alike the noise of adjacent pixels is, from 0 (independent) to 1."""
        covariance = self._joint.sum(axis=2)
        adjacent = max(covariance[_LAGS, _LAGS + 1], covariance[_LAGS + 1, _LAGS])
        return float(adjacent / covariance[_LAGS, _LAGS]) if covariance[_LAGS, _LAGS] > 0 else 0.0

    def _spread(self, brightness: Array) -> Array:
        channels = [np.interp(brightness[..., c], *curve) for c, curve in enumerate(self._curves)]
        return np.stack(channels, axis=-1).astype(np.float32)

    def sample(self, noisy: Array, rng: Generator) -> Array:
        """Fresh noise like that in the square crop `noisy`."""
        size = len(noisy)
        own, joint = (_spectrum(lags, size) for lags in (self._own, self._joint))
        own = np.maximum(own, 0)
        power = np.clip(joint, own, _MAX_GAIN * own)
        white = fft.rfft2(noise.normal(rng, noisy.shape), axes=(0, 1))
        field = fft.irfft2(white * np.sqrt(power), (size, size), axes=(0, 1))
        return (field @ self._colours * self._spread(_brightness(noisy))).astype(np.float32)


def _level_curve(brightness: Array, removed: Array) -> tuple[list[float], list[float]]:
    order = np.argsort(brightness)
    # Narrower bins toward the bright end, where few pixels carry most of the shot noise.
    edges = (1 - np.linspace(1, 0, _LEVELS + 1)[1:-1] ** 2.5) * len(order)
    bins = [part for part in np.split(order, edges.astype(int)) if part.size]
    return [brightness[b].mean() for b in bins], [
        np.sqrt(np.mean(removed[b] ** 2)) + 1e-6 for b in bins
    ]


def _near_lags(spectrum: Array, size: int) -> Array:
    """The covariance up to `_LAGS` pixels away, tapered toward that distance."""
    lags = np.arange(-_LAGS, _LAGS + 1)
    covariance = fft.irfft2(spectrum, (size, size), axes=(0, 1))[np.ix_(lags % size, lags % size)]
    taper = np.minimum(1, (_LAGS + 1 - np.abs(lags)) / 3)
    return covariance * np.outer(taper, taper)[..., None]


def _spectrum(covariance: Array, size: int) -> Array:
    lags = np.arange(-_LAGS, _LAGS + 1) % size
    wrapped = np.zeros((size, size, covariance.shape[2]))
    np.add.at(wrapped, np.ix_(lags, lags), covariance)
    return fft.rfft2(wrapped, axes=(0, 1)).real
