"""Converts TensorFlow functions to LiteRT."""

from collections.abc import Callable

import tensorflow as tf

from denoisenet.arrays import Tensor
from denoisenet.models.base import ImageModel


def to_litert(
    function: Callable[[Tensor], Tensor], spec: tf.TensorSpec, *, half: bool = False
) -> bytes:
    """The signature `serving_default` takes `image` and returns `restored`."""
    module = tf.Module()
    module.serve = tf.function(lambda image: {"restored": function(image)}, autograph=False)
    concrete = module.serve.get_concrete_function(spec)
    module.weights = list(concrete.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], module)
    if half:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    return bytes(converter.convert())


def litert_core(model: ImageModel) -> bytes:
    """The network alone, for one padded tile. This is what `denoise` runs."""
    geometry = model.geometry
    shape = (1, *(geometry.size or (None, None)), geometry.channels + geometry.finds_marks)
    return to_litert(
        model.restore, tf.TensorSpec(shape, name="image"), half=model.half_precision_weights
    )
