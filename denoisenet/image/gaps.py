"""Stand-in values for missing pixels, so that they spoil no neighbour."""

import numpy as np

from denoisenet.arrays import Array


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
    """Gives each pixel of `gaps`, which is HxW, the values of the nearest one outside them."""
    from scipy import ndimage

    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    result = pixels.copy()
    result[gaps] = pixels[tuple(nearest[:, gaps])]
    return result
