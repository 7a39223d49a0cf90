"""Converts TensorFlow functions to LiteRT."""

import tempfile
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from denoisenet.models.base import ImageModel, Signature


def concrete_functions(signatures: Mapping[str, Signature]) -> dict[str, Any]:
    return {
        name: tf.function(function, autograph=False).get_concrete_function(
            **{key: tf.TensorSpec(shape, name=key) for key, shape in shapes.items()}
        )
        for name, (function, shapes) in signatures.items()
    }


def signatures_to_litert(
    signatures: Mapping[str, Signature], *, half: bool = False, int8: bool = False
) -> bytes:
    functions = concrete_functions(signatures)
    module = tf.Module()
    module.weights = [
        variable for function in functions.values() for variable in function.variables
    ]
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, functions)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(functions))
        if half or int8:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if half:
            converter.target_spec.supported_types = [tf.float16]
        return bytes(converter.convert())


def litert_core(model: ImageModel) -> bytes:
    """The model's own signatures. This is what `denoise` and `inpaint` run."""
    return signatures_to_litert(
        model.signatures(), half=model.half_precision_weights, int8=model.has_int8
    )
