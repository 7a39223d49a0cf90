"""Measures the noise around each place, so that the U-Net need not spend its layers on that."""

from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.baselines import dct_matrix
from denoisenet.models.unet import convolution

_WINDOW = 5
_FREQUENCIES = [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 2), (3, 0), (0, 3), (3, 3)]
_BANDS = np.stack(
    [
        np.einsum("i,j,k->ijk", dct_matrix(4)[down], dct_matrix(4)[across], colour)
        for down, across in _FREQUENCIES
        for colour in dct_matrix(3)
    ],
    axis=-1,
).astype(np.float32)


class NoiseMeter(keras.layers.Layer):
    """Reads the level of a few DCT bands: in each cell, on average around it, and in the
    quietest cell nearby, where there is little but noise. Two small layers combine them.
    """

    def __init__(self, outputs: int, cell: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first = convolution(3 * _BANDS.shape[-1], 48, 1, gain=2, activation="relu")
        self.second = convolution(48, outputs, 1, gain=2, activation="relu")
        self.cell, self.reach = cell, cell * (_WINDOW // 2)
        self.built = True

    def call(self, centred: Tensor) -> Tensor:
        bands = ops.abs(ops.conv(centred, _BANDS, strides=2, padding="same"))
        level = 0.7 * ops.log(ops.average_pool(bands, self.cell // 2) + 0.004) + 1.7
        average = ops.average_pool(level, _WINDOW, 1, "same")
        quietest = -ops.max_pool(-level, _WINDOW, 1, "same")
        return self.second(self.first(ops.concatenate([level, average, quietest], axis=3)))
