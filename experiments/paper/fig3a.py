"""Figure 3a: a fixed camera's stream. The models learn its early frames, and restore the rest.

A real stream has no clean version, so we add noise and score against the recorded frames.
"""

import numpy as np
from absl import flags

from denoisenet import DenoisenetError
from denoisenet.arrays import Array
from denoisenet.metrics import psnr
from experiments.common import Result, label, mean_psnr, sample, script
from experiments.drawing import new_figure
from experiments.paper.study import TABLE2_SIGMAS, Paper, as_folder, read_grey, restore

_STREAM = flags.DEFINE_string("stream", None, "A fixed camera's frames. Default: synthetic ones.")
_LONGEST_SIDE = 200
"""Larger frames are binned: `ssda` has a thousand weights for each pixel."""
_MOVING = 40
"""Grey levels by which a pixel differs from the early frames' mean, where something moves."""


def _frames(study: Paper) -> Array:
    if study.quick or not _STREAM.value:
        frames = np.repeat(sample("rocket")[None, ::8, ::8, 1:2], 12, axis=0)
        for index, frame in enumerate(frames):
            frame[10:16, 2 * index : 2 * index + 3] = 255
        return frames
    frames = read_grey(_STREAM.value)
    if len(frames) < 4:
        raise DenoisenetError("--stream needs a folder of at least four frames")
    side = -(-max(frames.shape[1:3]) // _LONGEST_SIDE)
    rows, columns = (length // side for length in frames.shape[1:3])
    bins = frames[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side, 1)
    return bins.mean(axis=(2, 4)).round().astype(np.uint8)


def draw(study: Paper) -> Result:
    frames = _frames(study)
    early, late = np.split(frames, [len(frames) * 3 // 4])
    data = dict.fromkeys(("data", "validation"), as_folder(early))
    uncentred = {"centring": "none", "max_step": study.step_limit(centring="none")}
    runs = {
        "ssda": study.model("ssda", **data),
        "ssda, uncentred": study.model("ssda", **data, **uncentred),
        "ssda_zones": study.model("ssda_zones", **data),
    }
    still = np.broadcast_to(early.mean(axis=0), late.shape)
    moving = np.abs(late - still) > _MOVING
    noisy = {sigma: study.noisy(late, sigma) for sigma in TABLE2_SIGMAS}
    results = {
        "Noisy input": {sigma: images for sigma, images in noisy.items() if sigma},
        "The early frames' mean": dict.fromkeys(noisy, still),
        **{name: {s: restore(run, x) for s, x in noisy.items()} for name, run in runs.items()},
    }
    measures = {"Whole frames": lambda images: mean_psnr(late, images)}
    if moving.any():
        measures["What moves"] = lambda images: round(psnr(late[moving], images[moving], 255), 3)
    figure, numbers = new_figure(11, 4.5), {}
    plots = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, (title, measure) in zip(plots, measures.items(), strict=True):
        curves = {name: {s: measure(x) for s, x in row.items()} for name, row in results.items()}
        for name, curve in curves.items():
            axes.plot(
                list(curve), list(curve.values()), "o-" if name in runs else ".--", label=name
            )
        axes.set(title=title, xlabel="Sigma added (grey levels)", ylabel="PSNR (dB)")
        numbers[title] = curves
    plots[0].legend()
    source = "synthetic" if study.quick else label(_STREAM.value) or "synthetic"
    figure.suptitle(
        f"{source}: {len(early)} frames learned, {len(late)} restored", parse_math=False
    )
    stream = {"source": source, "size": frames.shape[1:3], "frames": [len(early), len(late)]}
    return figure, numbers | {"stream": stream | {"moving_share": round(moving.mean(), 5)}}


if __name__ == "__main__":
    script(Paper, __file__, draw)
