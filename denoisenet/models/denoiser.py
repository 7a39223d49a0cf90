"""The shipped blind denoiser."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.base import ImageModel
from denoisenet.models.noise_meter import NoiseMeter
from denoisenet.models.unet import UNet

_READINGS = 32
_HIGH_PASS = np.full((3, 3, 3, 1), -1 / 9, np.float32)
_HIGH_PASS[1, 1] += 1
_NEIGHBOURS = np.tile(
    np.array([[1, 4, 1], [4, 0, 4], [1, 4, 1]], "f4")[..., None, None], (1, 1, 3, 1)
)


def _impulse_repair(centred: Tensor) -> Tensor:
    """What would move each black or white sample to the mean of its other neighbours."""
    ordinary = ops.relu6(1530 * (1 - ops.abs(centred))) / 6
    weight = ops.depthwise_conv(ordinary, _NEIGHBOURS, padding="same")
    total = ops.depthwise_conv(ordinary * centred, _NEIGHBOURS, padding="same")
    return (1 - ordinary) * (total - weight * centred) / (weight + 0.05)


@keras.saving.register_keras_serializable("denoisenet")
class Denoiser(ImageModel):
    """A U-Net gives each sample a correction and two gates, which act at full resolution.

    One gate replaces a pure black or white sample by its neighbours, if it is an impulse. The
    other keeps or drops a sample's difference from its 3x3 mean.
    """

    half_precision_weights = True

    def __init__(
        self, widths: Sequence[int] = (48, 80, 128), bottom_blocks: int = 2, **kwargs: Any
    ) -> None:
        super().__init__({"widths": tuple(widths), "bottom_blocks": bottom_blocks}, **kwargs)
        self.unet = UNet(6, 9, widths, bottom_blocks, _READINGS)
        self.meter = NoiseMeter(_READINGS, cell=self.unet.multiple)
        overlap = self.unet.reach + self.meter.reach
        self.geometry = Geometry(3, self.unet.multiple, overlap=overlap, tile=1024)
        self.built = True

    def restore(self, tiles: Tensor) -> Tensor:
        centred = 2 * tiles - 1
        repair = _impulse_repair(centred)
        repaired = centred + repair
        outputs = self.unet(ops.concatenate([repaired, repair], axis=3), self.meter(repaired))
        correction, detail_gate, repair_gate = ops.split(outputs, 3, axis=3)
        centred += ops.sigmoid(4 * repair_gate) * repair
        detail = ops.depthwise_conv(centred, _HIGH_PASS, padding="same")
        return 0.5 * (centred + detail_gate * detail) + (0.25 * correction + 0.5)
