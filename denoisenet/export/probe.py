"""Runs an export in a process of its own: `python -m denoisenet.export.probe FORMAT PATH ARRAYS`.

It replaces the images in the `.npz` file ARRAYS by their results, and prints their peak memory.
"""

import functools
import json
import sys
from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.memory import with_peak_memory


def _open(format: str, path: str) -> Callable[[Array], Array]:
    if format == "litert":
        from ai_edge_litert.interpreter import Interpreter

        runner = Interpreter(path).get_signature_runner("serving_default")
        return lambda image: runner(image=image)["restored"]
    if format == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda image: session.run(["restored"], {"image": image})[0]
    import tensorflow as tf

    loaded = tf.saved_model.load(path)
    return lambda image: loaded.signatures["serving_default"](image=image)["restored"].numpy()


def main(format: str, path: str, arrays: str) -> None:
    run = _open(format, path)
    with np.load(arrays) as images:
        results, peaks = zip(
            *(with_peak_memory(functools.partial(run, images[n])) for n in images), strict=True
        )
    np.savez(arrays, *results)
    print(json.dumps(peaks))


if __name__ == "__main__":
    main(*sys.argv[1:])
