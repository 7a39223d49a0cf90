"""Figure 3: (a) a grey video stream; (b) noise on images that the autoencoder has made."""

import itertools
import time
from pathlib import Path

import numpy as np
from absl import flags

import denoisenet
from denoisenet.arrays import Array
from denoisenet.errors import needs_extra
from experiments.common import Result, script
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import (
    Paper,
    astronaut,
    restore,
)

_VIDEO = flags.DEFINE_string("video", None, "A video of a face. Default: a synthetic one.")


def _frames(study: Paper) -> Array:
    height, width = study.test.shape[1:3]
    if not _VIDEO.value:
        sway = 3 * np.exp(2j * np.pi * np.arange(50) / 50)
        return study.noisy(np.stack([astronaut(height, width, shift) for shift in sway]), 50)
    with needs_extra("video"):
        from denoisenet.io.video.read import read_frames
    frames = itertools.islice(read_frames(Path(_VIDEO.value)), 500)
    return np.stack(
        [f.to_ndarray(width=width, height=height, format="gray")[..., None] for f in frames]
    )


def draw(study: Paper) -> Result:
    runs, frames = study.models(), _frames(study)
    shown = np.linspace(0, len(frames) - 1, 4).astype(int)
    rows, speeds = [[(f"Frame {index}", frames[index]) for index in shown]], {}
    for name, run in runs.items():
        model, start = denoisenet.load(run.folder), time.perf_counter()
        results = list(denoisenet.denoise_frames(frames, model))
        speeds[name] = round(len(frames) / (time.perf_counter() - start))
        rows.append([(name, results[index]) for index in shown])
    figure = new_figure(12, 5.5)
    stream, curves = figure.subfigures(1, 2, squeeze=False).flat
    kind = "recorded" if _VIDEO.value else "synthetic"
    stream.suptitle(f"(a) A {kind} grey stream")
    picture_grid(stream, rows)
    curves.suptitle("(b) Against images that the same model has made")
    cases = {name: (restore(run, study.test), run) for name, run in runs.items()}
    second_pass = study.sigma_curves(
        curves.subplots(), {"Noisy input": (cases["ssda"][0], None), **cases}
    )
    return figure, {"video": kind, "frames_per_second": speeds, "second_pass": second_pass}


if __name__ == "__main__":
    script(Paper, __file__, draw)
