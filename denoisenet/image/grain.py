"""Borrows a picture's own grain for its repairs, which would else show as smooth patches."""

from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.regions import cells_touched, enlarged, widened

_BLOCK = 8
_REACH = 2
"""In blocks."""
_QUIET_SHARE = 0.2
"""Grain is what even the quietest blocks have. More is texture, which can't be guessed."""
_SHUFFLE = np.random.default_rng(0).integers(1 << 20, size=(23, 23))
_ACROSS = np.tile(np.arange(_BLOCK, dtype=np.float32) - (_BLOCK - 1) / 2, (_BLOCK, 1))
_PLANES = np.stack([p.ravel() / np.linalg.norm(p) for p in (_ACROSS**0, _ACROSS, _ACROSS.T)])


def _detrended(blocks: Array) -> Array:
    """Takes the best plane out of each row of a block's pixels."""
    blocks = np.fmin(np.fmax(blocks, 0), 1).reshape(-1, _BLOCK**2)
    return blocks - np.einsum("nk,kp->np", np.einsum("np,kp->nk", blocks, _PLANES), _PLANES)


class Grain:
    """The grain around the `mask` of HxWxC `pixels`. What lies under the mask has no effect."""

    def __init__(self, pixels: Array, mask: Array, to_unit: Callable[[Array], Array]) -> None:
        from scipy import ndimage

        marked, depth = cells_touched(mask, _BLOCK), pixels.shape[2]
        high, wide = (side // _BLOCK for side in mask.shape)
        blocks = pixels[: high * _BLOCK, : wide * _BLOCK].reshape(high, _BLOCK, wide, _BLOCK, depth)
        rows, columns = np.nonzero((widened(marked, _REACH) & ~marked)[:high, :wide])
        green = _detrended(to_unit(blocks[..., depth // 2][rows, :, columns]))
        deviations = np.sqrt(np.einsum("np,np->n", green, green) / _BLOCK**2)
        quiet = float(np.quantile(deviations, _QUIET_SHARE)) if len(rows) else 0.0
        levels = np.full(marked.shape, quiet, np.float32)
        levels[rows, columns] = np.minimum(deviations, quiet)
        self._levels = ndimage.minimum_filter(levels, 2 * _REACH + 1)

        side = len(_SHUFFLE) * _BLOCK
        self._mosaic = np.zeros((side, side, depth), np.float32)
        donors = np.flatnonzero((deviations <= quiet) & (deviations > 1e-4))
        if len(donors):
            chosen = donors[_SHUFFLE.ravel() % len(donors)]
            grains = _detrended(
                to_unit(blocks[rows[chosen], :, columns[chosen]]).transpose(0, 3, 1, 2)
            )
            grains = grains.reshape(len(chosen), -1)
            grains /= grains.std(axis=1, keepdims=True)
            grains = grains.reshape(*_SHUFFLE.shape, depth, _BLOCK, _BLOCK)
            self._mosaic = grains.transpose(0, 3, 1, 4, 2).reshape(self._mosaic.shape)

    def over(self, rows: slice, columns: slice, share: Array) -> Array:
        """What to add to a region that starts on a block, the same whichever tile asks.

        `share` says for each pixel of the region how much of its grain was lost.
        """
        cells = self._levels[rows.start // _BLOCK :, columns.start // _BLOCK :]
        high, wide = (-(-side // _BLOCK) for side in share.shape)
        levels = share * enlarged(cells[:high, :wide], _BLOCK, share.shape)
        grain = self._mosaic
        for axis, span in ((1, columns), (0, rows)):
            grain = grain.take(span.start + np.arange(share.shape[axis]), axis, mode="wrap")
        for plane in np.moveaxis(grain, 2, 0):
            plane *= levels
        return grain
