"""The table of runtimes. Each opens a stored model, and runs its signatures on named arrays."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from denoisenet import baselines
from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, reading

Runtime = Callable[[str, dict[str, Array]], dict[str, Array]]
"""From a signature's name and its inputs to its outputs, which the caller may change."""


def _litert(path: Path, threads: int) -> Runtime:
    """Starts in a fraction of the time that TensorFlow takes to import."""
    from ai_edge_litert.interpreter import Interpreter

    with reading(path):
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
    runner = functools.cache(interpreter.get_signature_runner)
    return lambda signature, inputs: runner(signature)(**inputs)


def _keras(path: Path, threads: int, device: str = "GPU") -> Runtime:
    import tensorflow as tf

    from denoisenet.models.saving import load_model

    if not tf.config.list_logical_devices(device):
        raise DenoisenetError(f"TensorFlow finds no {device}; leave --device out to use the CPU")
    with tf.device(f"/{device}:0"):
        model = load_model(path)
    functions = {
        name: tf.function(signature.function, autograph=False, reduce_retracing=True)
        for name, signature in model.signatures().items()
    }
    return lambda signature, inputs: _as_arrays(functions[signature](**inputs))


def _saved_model(path: Path, threads: int) -> Runtime:
    import tensorflow as tf

    loaded = tf.saved_model.load(str(path))
    return lambda signature, inputs: _as_arrays(loaded.signatures[signature](**inputs))


def _as_arrays(tensors: dict[str, Any]) -> dict[str, Array]:
    return {name: np.array(tensor) for name, tensor in tensors.items()}


def _onnx(path: Path, threads: int) -> Runtime:
    """An ONNX file has one signature, without a name."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda signature, inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _dct(sigma: float, threads: int) -> Runtime:
    return lambda signature, inputs: {
        "restored": baselines.dct_denoise(inputs["image"][0], sigma)[None]
    }


RUNTIMES: dict[str, Callable[[Any, int], Runtime]] = {
    "litert": _litert,
    "keras": _keras,
    "saved_model": _saved_model,
    "onnx": _onnx,
    "dct": _dct,
}
