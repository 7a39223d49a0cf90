"""Runs an export in a process of its own: `python -m denoisenet.export.probe FORMAT PATH ARRAYS`.

It replaces the images in the `.npz` file ARRAYS by their results, and prints their peak memory.
"""

import functools
import json
import sys
from pathlib import Path

import numpy as np

from denoisenet.arrays import Array
from denoisenet.cores import usable_cores
from denoisenet.geometry import DEFAULT_SIGNATURE
from denoisenet.inference.runtimes import RUNTIMES
from denoisenet.memory import with_peak_memory


def main(format: str, path: str, arrays: str) -> None:
    runtime = RUNTIMES[format](Path(path), usable_cores())

    def run(image: Array) -> Array:
        return runtime(DEFAULT_SIGNATURE, {"image": image})["restored"]

    with np.load(arrays) as images:
        results, peaks = zip(
            *(with_peak_memory(functools.partial(run, images[n])) for n in images), strict=True
        )
    np.savez(arrays, *results)
    print(json.dumps(peaks))


if __name__ == "__main__":
    main(*sys.argv[1:])
