"""The shipped inpainter: one U-Net finds marks, and another repairs them."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.base import ImageModel
from denoisenet.models.unet import UNet

_GUESS_RADIUS = 6
"""In cells of 2x2 pixels."""
_GUESS_LINE = 256 * np.exp(-1.6 * np.abs(np.arange(-_GUESS_RADIUS, _GUESS_RADIUS + 1)))
"""The gain cancels out. It keeps the far taps within float16, in which LiteRT stores constants."""
_GUESS_REACH = 16


def _doubling_kernel() -> Tensor:
    """Bilinear weights from a 3x3 neighbourhood of RGB cells to a cell's four pixels."""
    taps = np.array([[0.25, 0], [0.75, 0.75], [0, 0.25]], np.float32)
    return np.einsum("ya,xb,ij->yxiabj", taps, taps, np.eye(3, dtype=np.float32)).reshape(
        3, 3, 3, 12
    )


def _first_guess(centred: Tensor, known: Tensor) -> Tensor:
    """A mean of the known pixels nearby, in which the nearest count most. Grey if none is near."""
    sums = ops.average_pool(ops.concatenate([centred * known, known], axis=3), 2, 2)
    kernel = np.repeat(_GUESS_LINE.astype(np.float32)[:, None, None, None], 4, axis=2)
    for one_way in (kernel, kernel.swapaxes(0, 1)):
        sums = ops.depthwise_conv(sums, one_way, padding="same")
    colours, weights = ops.split(sums, [3], axis=3)
    cells = colours / (weights + 1e-3)
    return ops.depth_to_space(ops.conv(cells, _doubling_kernel(), padding="same"), 2)


@keras.saving.register_keras_serializable("denoisenet")
class Retoucher(ImageModel):
    """`find` and `fill` run apart, so that the whole picture's evidence can come between them."""

    half_precision_weights = True

    def __init__(
        self,
        finder_widths: Sequence[int] = (32, 48, 80, 96),
        filler_widths: Sequence[int] = (32, 48, 64),
        **kwargs: Any,
    ) -> None:
        widths = {"finder_widths": tuple(finder_widths), "filler_widths": tuple(filler_widths)}
        super().__init__(widths, **kwargs)
        self.finder = UNet(4, 5, finder_widths, bottom_blocks=2)
        self.filler = UNet(8, 5, filler_widths, bottom_blocks=3)
        multiple = max(self.finder.multiple, self.filler.multiple)
        overlap = self.finder.reach + _GUESS_REACH + self.filler.reach
        self.geometry = Geometry(3, multiple, overlap=overlap, tile=1024, finds_marks=True)
        self.built = True

    def find(self, images: Tensor) -> Tensor:
        """For each pixel, the log-odds of a mark, those of its opacity, and a logit for each kind."""
        centred = 2 * images - 1
        # Pure black and white turn on a grey level or two, too fine for a convolution to learn.
        purity = ops.relu(ops.conv(ops.abs(centred), np.full((1, 1, 3, 1), 8, np.float32)) - 23)
        found = self.finder(ops.concatenate([centred, purity], axis=3))
        return 4 * ops.cast(found, "float32")

    def fill(self, images: Tensor, belief: Tensor, opacity: Tensor) -> Tensor:
        """Repairs the pixels in and around the marks; elsewhere the result means nothing.

        `belief` is the chance of a mark, which the filler may then see through. Where it is -1,
        the pixel is hidden: its value has no effect at all.
        """
        hidden, marked = ops.relu(-belief), ops.abs(belief)
        centred = (2 * images - 1) * (1 - hidden)
        guess = _first_guess(centred, ops.square(ops.relu(1 - 2 * marked)))
        centred += hidden * guess
        towards = (guess - centred) * marked
        inputs = ops.concatenate([centred, towards, belief, opacity * ops.relu(belief)], axis=3)
        outputs = ops.cast(self.filler(inputs), "float32")
        change, repaint, gain = ops.split(outputs, [3, 4], axis=3)
        return 0.5 * (centred * (1 + gain) + towards * (1 + repaint) + change) + 0.5
