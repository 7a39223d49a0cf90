"""Boolean HxW masks: widening them, and moving between pixels and cells."""

import numpy as np

from denoisenet.arrays import Array


def widened(mask: Array, steps: int = 1) -> Array:
    """By a square. It is quick for a few steps."""
    mask = mask.copy()
    for view in (mask, mask.T):
        for _ in range(steps):
            view[1:] |= view[:-1].copy()
            view[:-1] |= view[1:].copy()
    return mask


def with_rim(mask: Array) -> Array:
    """Adds the pixels that share a side with it."""
    result = mask.copy()
    for view, source in ((result, mask), (result.T, mask.T)):
        view[1:] |= source[:-1]
        view[:-1] |= source[1:]
    return result


def grown(mask: Array, radius: int) -> Array:
    """By a disc."""
    if radius <= 1 or not mask.any():
        return widened(mask, radius)
    from scipy import ndimage

    return np.asarray(ndimage.distance_transform_edt(~mask) < radius + 0.5)


def cells_touched(mask: Array, side: int) -> Array:
    """Which cells of that side hold any of the mask. The last ones may be partial."""
    for _ in "yx":
        cells = mask[::side].copy()
        for start in range(1, side):
            cells[: len(mask[start::side])] |= mask[start::side]
        mask = cells.T
    return mask


def enlarged(cells: Array, side: int, shape: tuple[int, ...]) -> Array:
    """Each cell's value at each of its pixels."""
    return cells.repeat(side, axis=1)[:, : shape[1]].repeat(side, axis=0)[: shape[0]]
