"""What Apache Beam adds to a folder run: `python -m experiments.benchmark.beam_overhead`.

Tiny files keep the model's share small. Two folder sizes tell the start from the cost of a file.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from denoisenet.io.formats import write_pixels

_COUNTS = 20, 3020
_REPEATS = 3
_RUNNERS = {
    "plain": [],
    "beam": ["--beam_options=runner=FnApiRunner"],
    "beam_two_processes": [
        "--beam_options=runner=FnApiRunner,direct_running_mode=multi_processing,direct_num_workers=2"
    ],
}


def _cpu_seconds(folder: Path, flags: list[str]) -> float:
    """Of the command and its workers."""
    with tempfile.TemporaryDirectory() as output:
        verb = ["denoise", str(folder), "-o", output, "--model=thesis_relu", "--threads=1"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "denoisenet", *verb, *flags], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    rng, results = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(count)) for count in _COUNTS]
        for folder, count in zip(folders, _COUNTS, strict=True):
            for index in range(count):
                write_pixels(
                    folder / f"{index}.png", rng.integers(255, size=(16, 16, 3), dtype="u1")
                )
        for name, flags in _RUNNERS.items():
            few, many = (min(_cpu_seconds(f, flags) for _ in range(_REPEATS)) for f in folders)
            each = (many - few) / (_COUNTS[1] - _COUNTS[0])
            results[name] = {
                "start_seconds": round(few - _COUNTS[0] * each, 2),
                "milliseconds_a_file": round(1000 * each, 2),
            }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
