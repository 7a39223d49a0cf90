"""The shipped blind inpainter."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.base import ImageModel
from denoisenet.models.unet import UNet

_GUESS_RADIUS = 8
_GUESS_GAIN = 1024
"""Cancels out. LiteRT stores constants as float16, where a bare 1e-9 would be zero."""
_RIM_WINDOW = 5
_RIM_ODDS = -1.0
_STEP_RIGHT = np.zeros((3, 3, 3, 1), np.float32)
_STEP_RIGHT[1, 1], _STEP_RIGHT[1, 2] = -1, 1


def _signs_of_ink(centred: Tensor) -> Tensor:
    """Which samples are pure black or white, and which pixels equal the next one, across or down.

    Both turn on a grey level or two, which is too fine for a convolution to learn.
    """
    steps = [
        ops.sum(ops.abs(ops.depthwise_conv(centred, step, padding="same")), axis=3, keepdims=True)
        for step in (_STEP_RIGHT, _STEP_RIGHT.swapaxes(0, 1))
    ]
    return ops.relu(1 - 48 * ops.concatenate([ops.abs(1 - ops.abs(centred)), *steps], axis=3))


def _first_guess(images: Tensor, mask: Tensor) -> Tensor:
    """Inside the mask, a mean of the known pixels nearby in which the nearest count most."""
    line = np.exp(-1.2 * np.abs(np.arange(-_GUESS_RADIUS, _GUESS_RADIUS + 1)), dtype=np.float32)
    kernel = np.repeat(_GUESS_GAIN * line[:, None, None, None], 4, axis=2)
    known = 1 - mask
    sums = ops.concatenate([images * known, known], axis=3)
    for one_way in (kernel, kernel.swapaxes(0, 1)):
        sums = ops.depthwise_conv(sums, one_way, padding="same")
    colours, weights = ops.split(sums, [3], axis=3)
    return images * known + mask * colours / (weights + 1e-9 * _GUESS_GAIN**2)


@keras.saving.register_keras_serializable("denoisenet")
class Inpainter(ImageModel):
    """One U-Net finds the marks, and a second fills them.

    `restore` takes RGB and a mask (1 repair, 0 keep, or `FIND_MARKS` everywhere), and returns
    RGB and the mask that it used. Pixels outside that mask come back as they were. A pixel is
    found when its log-odds pass `threshold`, which is above zero because erasing is dangerous.
    Right beside such a pixel less is enough, so that a mark's soft rim goes with it.
    """

    interface = "marks"
    half_precision_weights = True

    def __init__(
        self,
        finder_widths: Sequence[int] = (24, 48, 64),
        filler_widths: Sequence[int] = (32, 56, 80),
        threshold: float = 2.0,
        **kwargs: Any,
    ) -> None:
        widths = {"finder_widths": tuple(finder_widths), "filler_widths": tuple(filler_widths)}
        super().__init__(widths | {"threshold": threshold}, **kwargs)
        self.finder = UNet(8, 1, finder_widths, bottom_blocks=2)
        self.filler = UNet(8, 4, filler_widths, bottom_blocks=1)
        self.threshold = threshold
        multiple = max(self.finder.multiple, self.filler.multiple)
        overlap = self.finder.reach + _GUESS_RADIUS + self.filler.reach
        self.geometry = Geometry(3, multiple, overlap=overlap, tile=1024, finds_marks=True)
        self.built = True

    def find(self, images: Tensor) -> Tensor:
        """The log-odds that each pixel is marked."""
        centred = 2 * images - 1
        return 4 * self.finder(ops.concatenate([centred, _signs_of_ink(centred)], axis=3)) - 2

    def found(self, odds: Tensor) -> Tensor:
        near_a_mark = ops.max_pool(odds, _RIM_WINDOW, 1, "same") > self.threshold
        return ops.cast(near_a_mark, odds.dtype) * ops.cast(odds > _RIM_ODDS, odds.dtype)

    def fill(self, images: Tensor, mask: Tensor, blind: Tensor, odds: Tensor) -> Tensor:
        """Where `blind` is 1, it keeps some of what shows through the ink, the more so where the
        finder is in doubt. A user's mask hides all.
        """
        centred = 2 * images - 1
        guess = _first_guess(centred, mask)
        showing, doubt = (centred - guess) * blind, ops.sigmoid(-odds) * blind
        inputs = ops.concatenate([guess, showing, mask * (1 - 2 * blind), doubt], axis=3)
        change, gate = ops.split(self.filler(inputs), [3], axis=3)
        filled = guess + change + (doubt + gate) * showing
        return images * (1 - mask) + mask * (0.5 * filled + 0.5)

    def restore(self, tiles: Tensor) -> Tensor:
        images, given = ops.split(tiles, [3], axis=3)
        blind, odds = ops.relu(-given), self.find(images)
        mask = blind * self.found(odds) + ops.relu(given)
        return ops.concatenate([self.fill(images, mask, blind, odds), mask], axis=3)
