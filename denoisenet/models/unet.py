"""A residual U-Net that works at half resolution and below, where a CPU is quick."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.models.shuffle import depth_to_space, space_to_depth


def convolution(
    inputs: int, outputs: int, size: int, *, gain: float = 1.0, **options: Any
) -> keras.layers.Conv2D:
    start = keras.initializers.VarianceScaling(gain)
    layer = keras.layers.Conv2D(outputs, size, padding="same", kernel_initializer=start, **options)
    layer.build((None, None, None, inputs))
    return layer


class Residual(keras.layers.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first = convolution(width, width, 3, gain=2, activation="relu")
        self.second = convolution(width, width, 3, gain=0.1)
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features))


class UNet(keras.layers.Layer):
    """Level i has `widths[i]` channels at 1 / 2**(i + 1) of the resolution.

    It has no normalisation and no global pooling, so a tile gives what the whole image would.
    A `context` of that many channels, at the coarsest resolution, scales the first and the last
    features, and is added to the coarsest.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        bottom_blocks: int,
        context: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        steps = list(itertools.pairwise(widths))
        self.stem = convolution(4 * inputs, widths[0], 3)
        self.before = [Residual(fine) for fine, _ in steps]
        self.down = [convolution(fine, coarse, 2, strides=2) for fine, coarse in steps]
        self.bottom = [Residual(widths[-1]) for _ in range(bottom_blocks)]
        self.up = [convolution(coarse, 4 * fine, 1) for fine, coarse in steps]
        self.after = [Residual(fine) for fine, _ in steps]
        self.head = convolution(widths[0], 4 * outputs, 3, gain=1e-3)
        if context:
            self.steer = [convolution(context, widths[level], 1, gain=0.01) for level in (0, -1, 0)]
        self.multiple = 2 ** len(widths)
        cells = [2 ** (level + 1) for level in range(len(widths))]
        self.reach = 2 * cells[0] + 4 * sum(cells[:-1]) + 2 * bottom_blocks * cells[-1]
        """How far beyond an aligned tile the input can change its output."""
        self.reach = -(-self.reach // self.multiple) * self.multiple
        self.built = True

    def _scaled(self, features: Tensor, change: Tensor) -> Tensor:
        zoom = self.multiple // 2
        return features * depth_to_space(ops.concatenate([1 + change] * zoom**2, axis=3), zoom)

    def call(self, images: Tensor, context: Tensor = None) -> Tensor:
        features = self.stem(space_to_depth(images, 2))
        if context is not None:
            first_scale, shift, last_scale = (layer(context) for layer in self.steer)
            features = self._scaled(features, first_scale)
        skips = []
        for block, down in zip(self.before, self.down, strict=True):
            skips.append(block(features))
            features = down(skips[-1])
        if context is not None:
            features += shift
        for block in self.bottom:
            features = block(features)
        for up, block in zip(self.up[::-1], self.after[::-1], strict=True):
            features = block(depth_to_space(up(features), 2) + skips.pop())
        if context is not None:
            features = self._scaled(features, last_scale)
        return depth_to_space(self.head(features), 2)
