"""The whole state of an unfinished run, in one file that is replaced atomically."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import keras
import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, reading
from denoisenet.io import atomic


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    stage: int = 0
    loss_sum: float = 0.0
    """Training losses since the last validation."""
    history: list[dict[str, float]] = field(default_factory=list)
    best_step: int = 0


@dataclass
class Checkpoint:
    progress: Progress
    weights: list[Array]
    optimizer: list[Array]
    best_weights: list[Array]

    def save(self, path: Path) -> None:
        arrays = {
            f"{group}_{index}": array
            for group in _GROUPS
            for index, array in enumerate(getattr(self, group))
        }
        arrays["progress"] = np.array(json.dumps(dataclasses.asdict(self.progress)))
        with atomic.replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with reading(path), np.load(path, allow_pickle=False) as arrays:
            groups = (
                [arrays[name] for name in arrays if name.startswith(group)] for group in _GROUPS
            )
            return cls(Progress(**json.loads(arrays["progress"].item())), *groups)


_GROUPS = ("weights", "optimizer", "best_weights")


def values(variables: Sequence[keras.Variable]) -> list[Array]:
    return [np.asarray(variable.numpy()) for variable in variables]


def assign(variables: Sequence[keras.Variable], arrays: Sequence[Array]) -> None:
    if [tuple(v.shape) for v in variables] != [array.shape for array in arrays]:
        raise DenoisenetError(
            "the checkpoint belongs to another model; pass --overwrite to start anew"
        )
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array)
