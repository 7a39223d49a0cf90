"""The image-to-image contract that every model keeps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import DEFAULT_SIGNATURE, FIND_MARKS, Geometry

MASKED_SHRINK = 4
"""`restore_masked` may work on a copy that is this much smaller."""


def mirror(images: Tensor, axis: int, border: int, multiple: int) -> Tensor:
    """NumPy's symmetric padding, for sizes known only at run time and pads of any length."""
    size = ops.shape(images)[axis]
    padded_size = (size + 2 * border + multiple - 1) // multiple * multiple
    position = ops.arange(padded_size, dtype="int32") + border * (2 * size - 1)
    position -= position // (2 * size) * (2 * size)
    return ops.take(images, ops.minimum(position, 2 * size - 1 - position), axis=axis)


def _in_colour(image: Tensor, restore: Callable[[Tensor], Tensor]) -> Tensor:
    """Runs a function of RGB images on grey or RGB ones."""
    count, height, width, channels = ops.shape(image)
    colour = ops.take(image, ops.minimum(ops.arange(3, dtype="int32"), channels - 1), axis=3)
    colour = restore(ops.reshape(colour, (count, height, width, 3)))
    is_grey = ops.cast(ops.equal(channels, 1), colour.dtype)
    colour += is_grey * (ops.mean(colour, axis=3, keepdims=True) - colour)
    return colour[..., :channels]


class Signature(NamedTuple):
    """A function that a run stores in its `model.tflite`."""

    function: Callable[..., dict[str, Tensor]]
    """From float32 keyword arguments to named outputs."""
    shapes: dict[str, tuple[int | None, ...]]
    """Of each argument; None is a free size."""


class ImageModel(keras.Model):
    """Maps float32 NxHxWxC images (0 to 1, grey or RGB) to restored ones of the same shape.

    A subclass sets `geometry`, builds its weights in `__init__`, and writes `restore`.
    """

    geometry: Geometry
    interface = "plain"
    """Names what `signatures` holds. `inference.stream.OPERATIONS` says who can run that."""
    half_precision_weights = False
    """Whether the LiteRT copy may store its weights as float16."""
    has_int8 = False
    """Whether its signatures mark a region that LiteRT is to run in int8."""
    any_scale = False
    """Whether `restore` takes values beyond 0 and 1."""

    def __init__(self, arguments: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # pixels stay float32 under mixed precision
        self._arguments = tuple(arguments.items())

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **dict(self._arguments)}

    def restore(self, tiles: Tensor) -> Tensor:
        """The network alone, on input that already fits `geometry`."""
        raise NotImplementedError

    def restore_masked(self, images: Tensor, mask: Tensor) -> Tensor:
        """For a model that finds marks: repairs the given ones instead."""
        return self.restore(ops.concatenate([images, mask], axis=3))

    def signatures(self) -> dict[str, Signature]:
        """What inference runs. By default, `restore` on one padded tile."""
        geometry = self.geometry
        shape = (1, *(geometry.size or (None, None)), geometry.channels + geometry.finds_marks)
        tile = Signature(lambda image: {"restored": self.restore(image)}, {"image": shape})
        return {DEFAULT_SIGNATURE: tile}

    def call(self, image: Tensor) -> Tensor:
        count, height, width, channels = ops.shape(image)
        if self.geometry.channels == 1:
            planes = ops.reshape(ops.transpose(image, (0, 3, 1, 2)), (-1, height, width, 1))
            planes = ops.reshape(self._any_size(planes), (count, channels, height, width))
            return ops.transpose(planes, (0, 2, 3, 1))
        return _in_colour(image, self._any_size)

    def masked(self, image: Tensor, mask: Tensor) -> Tensor:
        """As `call`, for a model that finds marks. `mask` is NxHxWx1: 1 to repair, 0 to keep."""
        _, height, width, _ = ops.shape(image)

        def repair(colour: Tensor) -> Tensor:
            both = ops.concatenate([colour, mask], axis=3)
            for axis in (1, 2):
                both = mirror(both, axis, 0, MASKED_SHRINK * self.geometry.multiple)
            return self.restore_masked(both[..., :3], both[..., 3:])[:, :height, :width, :3]

        return _in_colour(image, repair)

    def _any_size(self, images: Tensor) -> Tensor:
        geometry = self.geometry
        _, height, width, _ = ops.shape(images)
        if geometry.size:
            return self.restore(images)
        for axis in (1, 2):
            images = mirror(images, axis, geometry.border, geometry.multiple)
        if geometry.finds_marks:
            images = ops.pad(images, ((0, 0), (0, 0), (0, 0), (0, 1)), constant_values=FIND_MARKS)
        start = geometry.border
        restored = self.restore(images)
        return restored[:, start : start + height, start : start + width, : geometry.channels]
