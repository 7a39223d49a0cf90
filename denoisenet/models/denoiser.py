"""The shipped blind denoiser."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.base import ImageModel
from denoisenet.models.unet import UNet

_HIGH_PASS = np.full((3, 3, 3, 1), -1 / 9, np.float32)
_HIGH_PASS[1, 1] += 1


@keras.saving.register_keras_serializable("denoisenet")
class Denoiser(ImageModel):
    """output = input + correction + gate * (input - its 3x3 mean), with both from a U-Net.

    The gate is the path at full resolution: it can keep or drop a pixel's own value.
    """

    half_precision_weights = True

    def __init__(
        self, widths: Sequence[int] = (48, 80, 128), bottom_blocks: int = 2, **kwargs: Any
    ) -> None:
        super().__init__({"widths": tuple(widths), "bottom_blocks": bottom_blocks}, **kwargs)
        self.unet = UNet(3, 6, widths, bottom_blocks)
        self.geometry = Geometry(3, self.unet.multiple, overlap=self.unet.reach, tile=1280)
        self.built = True

    def restore(self, tiles: Tensor) -> Tensor:
        centred = 2 * tiles - 1
        correction, gate = ops.split(self.unet(centred), 2, axis=3)
        detail = ops.depthwise_conv(centred, _HIGH_PASS, padding="same")
        return tiles + 0.25 * correction + 0.5 * gate * detail
