"""Borrows a picture's own grain for its repairs, which would else show as smooth patches."""

from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.regions import cells_touched, widened

_BLOCK = 8
_REACH = 2
"""In blocks."""
_QUIET_SHARE = 0.2
"""Grain is what even the quietest blocks have. More is texture, which can't be guessed."""
_MOST_DONORS = 512
_SHUFFLE = np.random.default_rng(0).integers(1 << 20, size=(61, 67))


def _detrending() -> Array:
    """The matrix that takes the best plane out of a block's pixels."""
    planes = np.vstack([np.ones(_BLOCK**2), *np.indices((_BLOCK, _BLOCK)).reshape(2, -1)]).T
    return (np.eye(_BLOCK**2) - planes @ np.linalg.pinv(planes)).astype(np.float32)


class Grain:
    """The grain around the `mask` of HxWxC `pixels`. What lies under the mask has no effect."""

    def __init__(self, pixels: Array, mask: Array, to_unit: Callable[[Array], Array]) -> None:
        from scipy import ndimage

        marked = cells_touched(mask, _BLOCK)
        rows, columns, depth = *(side // _BLOCK for side in mask.shape), pixels.shape[2]
        places = np.nonzero((widened(marked, _REACH) & ~marked)[:rows, :columns])
        blocks = pixels[: rows * _BLOCK, : columns * _BLOCK].reshape(
            rows, _BLOCK, columns, _BLOCK, depth
        )
        blocks = np.nan_to_num(to_unit(blocks[places[0], :, places[1]])).clip(0, 1)
        blocks = blocks.transpose(0, 3, 1, 2).reshape(-1, _BLOCK**2) @ _detrending()
        blocks = blocks.reshape(-1, depth, _BLOCK, _BLOCK)
        deviations = np.sqrt(np.einsum("ncyx,ncyx->n", blocks, blocks) / (depth * _BLOCK**2))
        quiet = float(np.quantile(deviations, _QUIET_SHARE)) if len(blocks) else 0.0
        donors = np.flatnonzero((deviations <= quiet) & (deviations > 1e-4))[:_MOST_DONORS]
        self._donors = (blocks[donors] / deviations[donors, None, None, None]).transpose(0, 2, 3, 1)
        levels = np.full(marked.shape, quiet, np.float32)
        levels[places] = np.minimum(deviations, quiet)
        self._levels = ndimage.minimum_filter(levels, 2 * _REACH + 1)

    def at(self, rows: Array, columns: Array) -> Array:
        """NxC values to add at those pixels, the same whichever tile asks."""
        if not len(self._donors):
            return np.zeros((len(rows), 1), np.float32)
        block = rows // _BLOCK, columns // _BLOCK
        donor = _SHUFFLE[block[0] % len(_SHUFFLE), block[1] % _SHUFFLE.shape[1]] % len(self._donors)
        return self._donors[donor, rows % _BLOCK, columns % _BLOCK] * self._levels[block][:, None]
