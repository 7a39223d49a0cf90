"""DCT denoising (Yu and Sapiro, "DCT image denoising", IPOL 2011)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoisenet.arrays import Array
from denoisenet.geometry import Geometry

DCT_SIZE = 16
DCT_GEOMETRY = Geometry(
    channels=3, border=DCT_SIZE - 1, overlap=DCT_SIZE - 1, tile=128, takes_grey=True
)


def dct_matrix(size: int) -> Array:
    """The orthonormal DCT-II; each row is one frequency."""
    frequency, position = np.ogrid[:size, :size]
    matrix = np.cos(np.pi * frequency * (position + 0.5) / size)
    return (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)


def dct_limits(threshold: float) -> Array:
    """The threshold of each coefficient. A patch's mean is always kept, so dark areas stay put."""
    return np.float32(threshold) * (np.arange(DCT_SIZE**2) > 0)


def _overlap_add(windows: Array) -> Array:
    """Undoes a sliding window over the first axis, whose offsets lie on the last."""
    total = np.zeros((len(windows) + DCT_SIZE - 1, *windows.shape[1:-1]), np.float32)
    for offset in range(DCT_SIZE):
        total[offset : offset + len(windows)] += windows[..., offset]
    return total / DCT_SIZE


def dct_denoise(tile: Array, sigma: float) -> Array:
    """Zeroes the coefficients under 3 sigma in every 16x16 patch of the decorrelated channels.

    `sigma` is in 8-bit grey levels. The outer 15 pixels of the result are not valid.
    """
    colours, basis = dct_matrix(tile.shape[-1]), dct_matrix(DCT_SIZE)
    limits = dct_limits(3 * sigma / 255).reshape(DCT_SIZE, DCT_SIZE)

    def transform(windows: Array, matrix: Array) -> Array:
        return (windows.reshape(-1, DCT_SIZE) @ matrix).reshape(windows.shape)

    planes = []
    for plane in np.moveaxis(tile @ colours.T, -1, 0):
        columns = transform(sliding_window_view(plane, DCT_SIZE, axis=0), basis.T)
        spectra = transform(sliding_window_view(columns.swapaxes(0, 1), DCT_SIZE, axis=0), basis.T)
        spectra *= np.abs(spectra) > limits
        columns = _overlap_add(transform(spectra, basis)).swapaxes(0, 1)
        planes.append(_overlap_add(transform(columns, basis)))
    return np.stack(planes, axis=-1) @ colours
