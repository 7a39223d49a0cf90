"""PSNR and SSIM. Both need the peak value: the distance from black to white."""

import numpy as np

from denoisenet.arrays import Array

PSNR_CAP = 100.0


def psnr(clean: Array, other: Array, peak: float) -> float:
    """In dB over all samples, capped at 100."""
    error = float(np.mean(((clean.astype(np.float64) - other) / peak) ** 2))
    return float(-10 * np.log10(max(error, 10 ** (-PSNR_CAP / 10))))


def ssim(clean: Array, other: Array, peak: float, valid: Array | None = None) -> float:
    """Wang et al. (2004) on HxW or HxWxC: an 11x11 Gaussian window, averaged over channels.

    Windows that touch a sample outside `valid` are left out, unless all do.
    """
    from scipy import ndimage

    def local_mean(plane: Array) -> Array:
        smooth = ndimage.gaussian_filter(plane, 1.5, radius=5)
        return smooth[5:-5, 5:-5] if min(plane.shape) > 10 else smooth

    valid = np.ones(clean.shape, bool) if valid is None else valid
    means = []
    for first, second, known in zip(
        *(np.moveaxis(np.atleast_3d(a), 2, 0) for a in (clean, other, valid)), strict=True
    ):
        x, y = (np.where(known, plane, 0).astype(np.float64) / peak for plane in (first, second))
        mean_x, mean_y = local_mean(x), local_mean(y)
        squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
        light = (2 * product + 0.01**2) / (squares + 0.01**2)
        structure = (2 * (local_mean(x * y) - product) + 0.03**2) / (
            local_mean(x * x + y * y) - squares + 0.03**2
        )
        whole = True if known.all() else local_mean((~known).astype(np.float32)) == 0
        means.append(np.mean(light * structure, where=whole if np.any(whole) else True))
    return float(np.mean(means))
