"""A run's TensorBoard log and its picture."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from matplotlib.figure import Figure

from denoisenet.arrays import Array, with_channels
from denoisenet.io import atomic
from denoisenet.training.checkpoint import Progress


def tensorboard_log(folder: Path) -> Callable[[dict[str, float]], None]:
    writer = tf.summary.create_file_writer(str(folder))

    def log(record: dict[str, float]) -> None:
        with writer.as_default():
            for name in record.keys() - {"step"}:
                tf.summary.scalar(name, record[name], step=int(record["step"]))
        writer.flush()

    return log


def draw(path: Path, progress: Progress, before: Array, after: Array) -> None:
    """The curves, above validation crops before and after."""
    figure = Figure(figsize=(10, 8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(2, 3)).flat
    curves = {"loss": "Training loss", "validation_loss": "Validation loss"}
    if "validation_psnr" in progress.history[0]:
        curves["validation_psnr"] = "Validation PSNR (dB)"
    for axes, (name, label) in zip(top.subplots(1, len(curves)), curves.items(), strict=True):
        points = [(entry["step"], entry[name]) for entry in progress.history if name in entry]
        axes.plot(*zip(*points, strict=True), marker=".")
        axes.axvline(progress.best_step, color="grey", linestyle=":", label="weights kept")
        logarithmic = name != "validation_psnr" and min((y for _, y in points), default=0) > 0
        axes.set(xlabel="Update", ylabel=label, yscale="log" if logarithmic else "linear")
    axes.legend()
    grid = bottom.subplots(2, len(before), squeeze=False)
    for row, images, label in zip(grid, (before, after), ("Before", "After"), strict=True):
        for axes, image in zip(row, images, strict=True):
            axes.imshow(with_channels(image, 3).clip(0, 1), interpolation="nearest")
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(label)
    with atomic.replacing(path) as partial:
        figure.savefig(partial, format="png")
