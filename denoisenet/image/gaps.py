"""Stand-in values for missing pixels, so that they spoil no neighbour."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoisenet.arrays import Array

_REACH = 6
_ROUNDS = 8


def filled(pixels: Array, valid: Array) -> Array:
    """Mirrors the valid pixels of each channel into its gaps, which keeps the noise's texture."""
    from scipy import ndimage

    result = np.where(valid, pixels, pixels.dtype.type(0))
    last = np.array(pixels.shape[:2])[:, None] - 1
    for channel in range(pixels.shape[2]):
        known, plane = valid[..., channel], result[..., channel]
        if known.all() or not known.any():
            continue
        gaps = np.array(np.nonzero(~known))
        nearest = ndimage.distance_transform_edt(
            ~known, return_distances=False, return_indices=True
        )
        nearest = nearest[:, ~known]
        mirrored = np.clip(2 * nearest - gaps, 0, last)
        plane[~known] = plane[tuple(np.where(known[tuple(mirrored)], mirrored, nearest))]
    return result


def nearest_filled(pixels: Array, gaps: Array) -> Array:
    """Fills `gaps`, which is HxW, with values from nearby: flat stays flat, and edges run on."""
    from scipy import ndimage

    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    result = pixels.copy()
    result[gaps] = pixels[tuple(nearest[:, gaps])]
    side = 2 * _REACH + 1
    for plane in np.moveaxis(result, 2, 0):
        steps = (np.diff(plane, axis=a, append=plane.take([-1], a)) != 0 for a in (0, 1))
        near_an_edge = np.nonzero(gaps & ndimage.maximum_filter(np.logical_or(*steps), side))
        for _ in range(_ROUNDS):  # a median, over and over, straightens an edge
            windows = sliding_window_view(np.pad(plane, _REACH, "edge"), (side, side))
            around = windows[..., ::2, ::2][near_an_edge].reshape(-1, (_REACH + 1) ** 2)
            plane[near_an_edge] = np.sort(around, axis=1)[:, around.shape[1] // 2]
    return result
