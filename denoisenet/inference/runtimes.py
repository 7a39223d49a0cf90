"""The runtimes. An engine maps one padded float32 tile, HxWxC, to another."""

import hashlib
import os
from typing import Protocol

import numpy as np

from denoisenet import baselines
from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, reading
from denoisenet.geometry import FIND_MARKS, Geometry
from denoisenet.runs import Run


class Engine(Protocol):
    geometry: Geometry
    fingerprint: str
    """Changes when the results would."""

    def __call__(self, tile: Array) -> Array: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LiteRtEngine:
    """Starts in a fraction of the time that TensorFlow takes to import."""

    def __init__(self, run: Run) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.geometry = run.geometry()
        with reading(run.litert_file):
            content = run.litert_file.read_bytes()
            self._interpreter = Interpreter(model_content=content, num_threads=usable_cores())
        self.fingerprint = hashlib.sha256(content).hexdigest()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._shape: tuple[int, ...] = ()

    def __call__(self, tile: Array) -> Array:
        if tile.shape != self._shape:
            self._interpreter.resize_tensor_input(self._input, (1, *tile.shape))
            self._interpreter.allocate_tensors()
            self._shape = tile.shape
        self._interpreter.tensor(self._input)()[0] = tile
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output)[0]


class TensorFlowEngine:
    """Runs the Keras model on a TensorFlow device."""

    def __init__(self, run: Run, device: str) -> None:
        import tensorflow as tf

        from denoisenet.models.saving import load_model

        if not tf.config.list_logical_devices(device):
            raise DenoisenetError(
                f"TensorFlow finds no {device}; leave --device out to use the CPU"
            )
        with tf.device(f"/{device}:0"):
            model = load_model(run.keras_file)
        self.geometry = model.geometry
        self.fingerprint = hashlib.sha256(run.keras_file.read_bytes()).hexdigest()
        self._restore = tf.function(model.restore, autograph=False, reduce_retracing=True)

    def __call__(self, tile: Array) -> Array:
        return np.array(self._restore(tile[None])[0])


class DctEngine:
    geometry = baselines.DCT_GEOMETRY

    def __init__(self, sigma: float) -> None:
        self.sigma, self.fingerprint = sigma, f"dct {sigma}"

    def __call__(self, tile: Array) -> Array:
        return baselines.dct_denoise(tile, self.sigma)


def run_tile(engine: Engine, tile: Array, mask: Array | None) -> tuple[Array, Array | None]:
    """Fits a grey or RGB tile to the engine's channels. Also returns the mask that it used."""
    geometry, grey = engine.geometry, tile.shape[2] == 1
    if isinstance(engine, DctEngine):
        return engine(tile), None
    if geometry.channels == 1:
        return np.concatenate(
            [engine(plane) for plane in np.split(tile, tile.shape[2], 2)], 2
        ), None
    tile = np.repeat(tile, 3, axis=2) if grey else tile
    if geometry.finds_marks:
        given = np.full(tile.shape[:2], FIND_MARKS, np.float32) if mask is None else mask
        tile = np.dstack([tile, given.astype(np.float32)])
    result = engine(tile)
    restored = result[..., :3] @ np.full((3, 1), 1 / 3, np.float32) if grey else result[..., :3]
    return restored, result[..., 3] > 0.5 if geometry.finds_marks else None
