"""Stacked sigmoid autoencoders (Skribtsov and Surikov, equations 1 to 4)."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Array, Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.base import ImageModel
from denoisenet.models.patches import PatchGrid, hann


class ZoneDense(keras.layers.Layer):
    """sigmoid(xW + b) on zones x samples x inputs, with separate weights for each zone."""

    def __init__(self, zones: int, inputs: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        limit = (6 / (inputs + outputs)) ** 0.5
        start = keras.initializers.RandomUniform(-limit, limit)
        self.kernel = self.add_weight(
            name="kernel", shape=(zones, inputs, outputs), initializer=start
        )
        self.bias = self.add_weight(name="bias", shape=(zones * outputs,), initializer="zeros")
        self.built = True

    def call(self, values: Tensor) -> Tensor:
        bias = ops.reshape(self.bias, (self.kernel.shape[0], 1, -1))
        return ops.sigmoid(ops.matmul(values, self.kernel) + bias)


class Autoencoder(ImageModel):
    """Encoder i and decoder i form the autoencoder that layer-by-layer pretraining trains.

    A subclass says how grey images become vectors (`split`) and images again (`join`).
    `feedback` feeds the output in again that many times (Shcherbakov and Batishcheva).
    A `centred` one subtracts the mean training vector from its input; the paper doesn't say.
    """

    def _stack(
        self, zones: int, inputs: int, hidden: Sequence[int], feedback: int, centred: bool
    ) -> None:
        pairs = list(itertools.pairwise([inputs, *hidden]))
        self.encoders = [ZoneDense(zones, outer, inner) for outer, inner in pairs]
        self.decoders = [ZoneDense(zones, inner, outer) for outer, inner in pairs]
        self.feedback, self.centred = feedback, centred
        if centred:
            self.mean = self.add_weight(
                name="mean", shape=(zones, 1, inputs), initializer="zeros", trainable=False
            )
        self.built = True

    def start_at(self, mean_sample: Array) -> None:
        """Takes the mean training sample as the input's centre, and as the first output."""
        mean = self.split(ops.cast(mean_sample[None], "float32"))
        if self.centred:
            self.mean.assign(mean)
        output = ops.clip(ops.ravel(mean), 0.01, 0.99)
        self.decoders[0].bias.assign(ops.log(output / (1 - output)))

    def split(self, images: Tensor) -> Tensor:
        """Training samples to zones x samples x inputs."""
        return ops.reshape(images, (1, -1, self.encoders[0].kernel.shape[1]))

    def encode(self, vectors: Tensor, levels: Sequence[int]) -> Tensor:
        for level in levels:
            if level == 0 and self.centred:
                vectors -= self.mean
            vectors = self.encoders[level](vectors)
        return vectors

    def decode(self, codes: Tensor, levels: Sequence[int]) -> Tensor:
        for level in reversed(levels):
            codes = self.decoders[level](codes)
        return codes

    def reconstruct(self, vectors: Tensor) -> Tensor:
        levels = range(len(self.encoders))
        return self.decode(self.encode(vectors, levels), levels)

    def _pass(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def restore(self, tiles: Tensor) -> Tensor:
        for _ in range(1 + self.feedback):
            tiles = self._pass(tiles)
        return tiles


@keras.saving.register_keras_serializable("denoisenet")
class Ssda(Autoencoder):
    """The paper's model: the whole image is one vector."""

    def __init__(
        self,
        size: Sequence[int],
        hidden: Sequence[int] = (512,),
        feedback: int = 0,
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        height, width = size
        arguments = {"size": (height, width), "hidden": tuple(hidden), "feedback": feedback}
        super().__init__(arguments | {"centred": centred}, **kwargs)
        self.geometry = Geometry(channels=1, size=(height, width))
        self.image_shape = (-1, height, width, 1)
        self._stack(1, height * width, hidden, feedback, centred)

    def _pass(self, images: Tensor) -> Tensor:
        return ops.reshape(self.reconstruct(self.split(images)), self.image_shape)


@keras.saving.register_keras_serializable("denoisenet")
class PatchSsda(Autoencoder):
    """The model of Xie, Xu and Chen (2012): one autoencoder slides over the image."""

    def __init__(
        self,
        patch_size: int = 12,
        hidden: Sequence[int] = (360, 360),
        feedback: int = 0,
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        arguments = {"patch_size": patch_size, "hidden": tuple(hidden), "feedback": feedback}
        super().__init__(arguments | {"centred": centred}, **kwargs)
        stride = min(2, patch_size)
        self.grid = PatchGrid(patch_size, stride, 1, hann(patch_size))
        reach = self.grid.border * (1 + feedback)
        self.geometry = Geometry(1, stride, border=reach, overlap=reach, tile=360)
        self._stack(1, patch_size**2, hidden, feedback, centred)

    def _pass(self, images: Tensor) -> Tensor:
        patches = self.grid.extract(images)
        restored = self.reconstruct(self.split(patches))
        return self.grid.blend(ops.reshape(restored, ops.shape(patches)))


def _zone_starts(side: int, zone: int) -> list[int]:
    """Evenly spread, from edge to edge, overlapping by at least half."""
    count = 1 + -(-(side - zone) // max(zone // 2, 1))
    return np.linspace(0, side - zone, count).round().astype(int).tolist()


@keras.saving.register_keras_serializable("denoisenet")
class ZoneSsda(Autoencoder):
    """The paper's future work: an autoencoder for each overlapping zone, blended by a window."""

    def __init__(
        self,
        size: Sequence[int],
        zone_size: int = 16,
        hidden: Sequence[int] = (64,),
        feedback: int = 0,
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        height, width = size
        arguments = {"size": (height, width), "zone_size": zone_size, "hidden": tuple(hidden)}
        super().__init__(arguments | {"feedback": feedback, "centred": centred}, **kwargs)
        self.geometry = Geometry(channels=1, size=(height, width))
        self.rows, self.columns = (_ZoneAxis(side, min(zone_size, side)) for side in size)
        zones = self.rows.count * self.columns.count
        self._stack(zones, self.rows.zone * self.columns.zone, hidden, feedback, centred)

    def split(self, images: Tensor) -> Tensor:
        rows, columns = self.rows, self.columns
        pixels = rows.pixels[:, None, :, None] * columns.side + columns.pixels[:, None, :]
        pixels = pixels.reshape(rows.count * columns.count, -1)
        flat = ops.reshape(images, (-1, rows.side * columns.side))
        return ops.transpose(ops.take(flat, pixels, axis=1), (1, 0, 2))

    def _pass(self, images: Tensor) -> Tensor:
        rows, columns = self.rows, self.columns
        zones = ops.transpose(self.reconstruct(self.split(images)), (1, 0, 2))
        zones = ops.reshape(zones, (-1, columns.count, rows.zone, columns.zone))
        zones = ops.reshape(ops.transpose(zones, (0, 2, 1, 3)), (-1, columns.pixels.size))
        strips = ops.reshape(ops.matmul(zones, columns.blend), (-1, rows.pixels.size, columns.side))
        return ops.matmul(rows.blend.T, strips)[..., None]


class _ZoneAxis:
    """Where the zones lie along one axis, and the matrix that blends them there."""

    def __init__(self, side: int, zone: int) -> None:
        self.side, self.zone = side, zone
        self.pixels = np.add.outer(_zone_starts(side, zone), np.arange(zone))
        self.count = len(self.pixels)
        blend = np.zeros((self.pixels.size, side), np.float32)
        window = np.hanning(zone + 2)[1:-1]
        blend[np.arange(self.pixels.size), self.pixels.ravel()] = np.tile(window, self.count)
        self.blend = blend / blend.sum(axis=0)
