"""The DCT baseline as a Keras model, for export."""

from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet import baselines
from denoisenet.arrays import Tensor
from denoisenet.models.base import ImageModel
from denoisenet.models.patches import PatchGrid


@keras.saving.register_keras_serializable("denoisenet")
class Dct(ImageModel):
    """The same function as `baselines.dct_denoise`."""

    def __init__(self, sigma: float, **kwargs: Any) -> None:
        super().__init__({"sigma": sigma}, **kwargs)
        size = baselines.DCT_SIZE
        self.grid = PatchGrid(size, 1, 1, np.ones((size, size)))
        self.geometry = baselines.DCT_GEOMETRY
        self.threshold = 3 * sigma / 255
        self.built = True

    def call(self, image: Tensor) -> Tensor:
        # Grey repeated over three channels has sqrt(3) times the noise in the first component.
        gain = ops.sqrt(ops.cast(ops.shape(image)[3], "float32") / 3)
        return super().call(image * gain) / gain

    def restore(self, tiles: Tensor) -> Tensor:
        colours = baselines.dct_matrix(3)
        basis = np.kron(*[baselines.dct_matrix(baselines.DCT_SIZE)] * 2)
        planes = []
        for plane in ops.split(ops.matmul(tiles, colours.T), 3, axis=3):
            spectrum = ops.matmul(self.grid.extract(plane), basis.T)
            spectrum *= ops.cast(
                ops.abs(spectrum) > baselines.dct_limits(self.threshold), "float32"
            )
            planes.append(self.grid.blend(ops.matmul(spectrum, basis)))
        return ops.matmul(ops.concatenate(planes, axis=3), colours)
