"""Moves square blocks of pixels into the channels, and back.

Colab's Keras lacks these two in `keras.ops`. TensorFlow's own become single LiteRT operations.
"""

from typing import Any

import keras

from denoisenet.arrays import Tensor


def _library() -> Any:
    if keras.backend.backend() != "tensorflow":
        return keras.ops
    import tensorflow as tf

    return tf.nn


def space_to_depth(images: Tensor, side: int) -> Tensor:
    return _library().space_to_depth(images, side)


def depth_to_space(cells: Tensor, side: int) -> Tensor:
    return _library().depth_to_space(cells, side)
