"""Array types that the whole package shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Unless a docstring says otherwise, an image is float32, HxWxC, with black 0 and white 1."""

Tensor: TypeAlias = Any
"""A tensor of whichever backend Keras runs on."""

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
CHANNEL_MEAN = np.full((3, 1), 1 / 3, np.float32)


def with_channels(image: Array, channels: int) -> Array:
    """Converts a grey or RGB image, or a batch of them, to 1 or 3 channels."""
    if image.shape[-1] == channels:
        return image
    if channels == 1:
        return (image @ LUMA)[..., None]
    return np.repeat(image, 3, axis=-1)


def add_clipped(image: Array, change: Array) -> Array:
    """Adds up to black or white. What already lies beyond them moves no further out."""
    return np.clip(image + change, np.minimum(image, 0), np.maximum(image, 1))


def to_uint8(image: Array) -> Array:
    """Clips to black and white, and rounds to 8 bits."""
    return np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
