"""The patch denoiser of Groenbroek's thesis, sections 2 and 3."""

from collections.abc import Sequence
from typing import Any

import keras

from denoisenet.arrays import Tensor
from denoisenet.models.base import ImageModel
from denoisenet.models.patches import PatchGrid, hann

_STRIDE = 3


def _dense(width: int, activation: str, deviation: float | None) -> keras.layers.Dense:
    start = keras.initializers.RandomNormal(stddev=deviation) if deviation else "glorot_uniform"
    return keras.layers.Dense(width, activation, kernel_initializer=start)


@keras.saving.register_keras_serializable("denoisenet")
class PatchMlp(ImageModel):
    """A multilayer perceptron from a noisy RGB patch to the clean one.

    The thesis names no output activation, starting weights or averaging weights. Ours are a linear
    output, Glorot's uniform weights (or normal ones of `start_deviation`), and a Hann window.
    """

    def __init__(
        self,
        patch_size: int = 15,
        hidden: Sequence[int] = (256,),
        activation: str = "relu",
        output_activation: str = "linear",
        start_deviation: float | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = {"patch_size": patch_size, "hidden": tuple(hidden), "activation": activation}
        super().__init__(arguments | {"output_activation": output_activation}, **kwargs)
        self.grid = PatchGrid(patch_size, min(_STRIDE, patch_size), 3, hann(patch_size))
        self.geometry = self.grid.geometry(tile=max(60, 5400 // patch_size))
        self.centred = activation == "tanh"
        sizes = [3 * patch_size**2, *hidden]
        self.hidden_layers = [_dense(width, activation, start_deviation) for width in hidden]
        self.output_layer = _dense(sizes[0], output_activation, start_deviation)
        for layer, size in zip([*self.hidden_layers, self.output_layer], sizes, strict=True):
            layer.build((None, size))
        self.built = True

    def denoise_patches(self, patches: Tensor, dropout_masks: Sequence[Tensor] = ()) -> Tensor:
        """ReLU sees pixels from 0 to 1, TanH from -1 to 1. Each mask scales one hidden layer."""
        values = 2 * patches - 1 if self.centred else patches
        for index, layer in enumerate(self.hidden_layers):
            values = layer(values)
            if dropout_masks:
                values *= dropout_masks[index]
        values = self.output_layer(values)
        return (values + 1) / 2 if self.centred else values

    def restore(self, tiles: Tensor) -> Tensor:
        return self.grid.blend(self.denoise_patches(self.grid.extract(tiles)))
