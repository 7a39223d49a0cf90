"""A loaded model, which threads, forked children and other processes can all use."""

import ctypes
import functools
import hashlib
import operator
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from denoisenet.arrays import Array
from denoisenet.catalog import Description, describe, refuse_sigma
from denoisenet.cores import usable_cores
from denoisenet.errors import DenoisenetError, reading
from denoisenet.geometry import DEFAULT_SIGNATURE
from denoisenet.inference.runtimes import RUNTIMES, Runtime


class Model:
    """Threads take turns, call by call. A pickled one is loaded again, once in each process."""

    def __init__(
        self, description: Description, device: str = "cpu", threads: int | None = None
    ) -> None:
        self.description, self.device, self._asked_threads = description, device, threads
        self.geometry, self.threads = description.geometry, threads or usable_cores()
        self._turn = threading.Lock()
        # Once glibc has freed a block this large, it keeps smaller ones for reuse: see mallopt(3).
        # Fresh pages for each tile's arrays would cost a fifth of a video's time.
        np.empty(31 << 20, np.uint8)
        with _forking:
            self._runtime: Runtime | None = self._open()
            _models.add(self)

    def _open(self) -> Runtime:
        runtime, source = self.description.runtime(self.device)
        return RUNTIMES[runtime](source, self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self.description, self.device, self._asked_threads)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes when the results would."""
        runtime, source = self.description.runtime(self.device)
        if not isinstance(source, Path):
            return f"{runtime} {source}"
        with reading(source):
            return hashlib.sha256(source.read_bytes()).hexdigest()

    def run(self, signature: str = DEFAULT_SIGNATURE, /, **inputs: Array) -> dict[str, Array]:
        """The inputs are float32, in the signature's own shapes, batch axis included."""
        with self._turn:
            self._runtime = self._runtime or self._open()
            outputs = self._runtime(signature, inputs)
        if not all(np.isfinite([output.min(), output.max()]).all() for output in outputs.values()):
            raise DenoisenetError("the model gave values that are not numbers")
        return outputs


def load(
    model: str | Path | Model = "denoise",
    *,
    device: str = "cpu",
    sigma: float | None = None,
    threads: int | None = None,
) -> Model:
    """Loads a shipped model by name, a run folder, or `"dct"` with its `sigma`.

    `device="gpu"` runs the Keras model through TensorFlow instead of LiteRT. `threads` defaults to
    the cores that the process may use.
    """
    if threads is not None and operator.index(threads) < 1:
        raise DenoisenetError(f"--threads must be at least 1, not {threads}")
    if not isinstance(model, Model):
        return _loaded(describe(model, sigma), device, threads and int(threads))
    refuse_sigma(sigma)
    return _loaded(model.description, model.device, int(threads)) if threads else model


@functools.lru_cache(maxsize=2)
def _loaded(description: Description, device: str, threads: int | None) -> Model:
    return Model(description, device, threads)


_models: "weakref.WeakSet[Model]" = weakref.WeakSet()
_paused: list[Model] = []
_forking = threading.RLock()


def _pause() -> None:
    """A fork waits until no runtime is at work, so that the child inherits no lock that is held."""
    _forking.acquire()
    for model in list(_models):
        model._turn.acquire()
        _paused.append(model)


def _resume() -> None:
    while _paused:
        _paused.pop()._turn.release()
    _forking.release()


def _resume_in_child() -> None:
    """A runtime's threads did not come along, and even to free it would wait for them forever."""
    for model in _paused:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(model._runtime))
        model._runtime = None
    _resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume_in_child)
