"""The thesis's data, and the plot that its three sweeps share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import denoisenet
from denoisenet.arrays import Array
from denoisenet.folders import images_in
from denoisenet.runs import Run
from experiments.common import SAMPLES, Result, Study, label, mean_psnr, sample, slope
from experiments.drawing import new_figure, picture_grid

_VALIDATION = flags.DEFINE_string("validation", None, "Validation images, if --data is a folder.")
_TEST = flags.DEFINE_string("test_images", None, "The thesis's test images. Default: our samples.")
PHOTOS = flags.DEFINE_string("photos", None, "Natural photographs, to train on instead of CIFAR.")

ACTIVATIONS = {"tanh": "TanH", "relu": "ReLU"}
READINGS: dict[str, dict[str, Any]] = {
    f"{output} output, {start}": {"output_activation": output, "start_deviation": deviation}
    for output in ("linear", "relu")
    for start, deviation in (("Glorot's start", None), ("deviation 0.1", 0.1), ("deviation 1", 1.0))
}
"""The thesis names neither. Normal weights are what TensorFlow programs of its day began with."""


class Thesis(Study):
    topic = "thesis"
    quick_settings: Mapping[str, Any] = {"steps": 4, "width": 8, "batch_size": 8}

    def __init__(self, data: str | None) -> None:
        super().__init__(data)
        folder = _TEST.value or str(SAMPLES)
        paths, side = self.sweep(images_in(Path(folder))), 32 if self.quick else None
        self.test_images = {
            p.stem: np.asarray(Image.open(p).convert("RGB"))[:side, :side] for p in paths
        }
        self.portrait = sample("astronaut")[30:190, 90:250]
        self._thumbnails: dict[Run, Array] = {}
        self.description |= {"validation": label(_VALIDATION.value), "test_images": label(folder)}

    def network(self, activation: str, **settings: Any) -> Run:
        return self.train(
            f"thesis_{activation}",
            **{"data": self.data, "validation": _VALIDATION.value, **settings},
        )

    def scores(self, restore: Callable[[Array], Array], sigma: float = 25) -> dict[str, float]:
        """PSNR on each test image."""
        return {
            name: mean_psnr(
                clean[None], restore(self.damage(clean[None], f"gauss:{sigma}")[0])[None]
            )
            for name, clean in self.test_images.items()
        }

    def run_scores(self, run: Run, sigma: float = 25) -> dict[str, float]:
        return self.scores(lambda noisy: denoisenet.denoise(noisy, run.folder), sigma)

    def thumbnail(self, run: Run) -> Array:
        if run not in self._thumbnails:
            noisy = self.damage(self.portrait[None], "gauss:25")[0]
            self._thumbnails[run] = denoisenet.denoise(noisy, run.folder)
        return self._thumbnails[run]

    def summary(self, run: Run) -> dict[str, Any]:
        return {
            "validation_psnr": round(run.history()[-1]["validation_psnr"], 3),
            "test_psnr": self.run_scores(run),
            "colour_kept": colour_kept(self.portrait, self.thumbnail(run)),
            "contrast_kept": contrast_kept(self.portrait, self.thumbnail(run)),
        }

    def dead_units(self, run: Run) -> list[float]:
        """For each layer, the output included, the share that is zero on every noisy test patch."""
        from denoisenet.models.mlp import PatchMlp
        from denoisenet.models.saving import load_model

        model, shares = load_model(run.keras_file), []
        assert isinstance(model, PatchMlp)
        noisy = (self.damage(image[None], "gauss:25")[0] for image in self.test_images.values())
        size = model.get_config()["patch_size"]
        windows = (sliding_window_view(image, (size, size, 3))[::8, ::8] for image in noisy)
        values = np.concatenate([w.reshape(-1, 3 * size**2) for w in windows]) / np.float32(255)
        for layer in (*model.hidden_layers, model.output_layer):
            values = layer(values).numpy()
            shares.append(round(float(np.mean(~values.any(axis=0))), 3))
        return shares


def colour_kept(clean: Array, restored: Array) -> float:
    """The slope of the result's colour against the original's: 1 is all of it, 0 is grey."""
    return slope(*(image - image.mean(axis=2, keepdims=True) for image in (clean, restored)))


def contrast_kept(clean: Array, restored: Array) -> float:
    """The slope of the result's brightness against the original's: 1 is all of it, 0 is flat."""
    return slope(*(image.mean(axis=2) - image.mean() for image in (clean, restored)))


def sweep_figure(study: Thesis, runs: dict[str, dict[str, Run]]) -> Result:
    """For each activation, the validation curves of its runs beside their results on a sample."""
    figure, numbers = new_figure(12, 4 * len(runs)), {}
    for row, (activation, variants) in zip(
        figure.subfigures(len(runs), 1, squeeze=False)[:, 0], runs.items(), strict=True
    ):
        left, right = row.subfigures(1, 2)
        axes, panels = left.subplots(), []
        for name, run in variants.items():
            curve = {entry["step"]: entry["validation_loss"] for entry in run.history()[1:]}
            axes.semilogy(list(curve), list(curve.values()), label=name)
            panels.append((name, study.thumbnail(run)))
            numbers[f"{activation}, {name}"] = study.summary(run)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set(
            title=ACTIVATIONS[activation],
            xlabel="Update",
            ylabel="Validation MSE (pixels from 0 to 1)",
        )
        left.legend(loc="outside lower center", ncols=3)
        picture_grid(right, [panels[start : start + 3] for start in range(0, len(panels), 3)])
    return figure, numbers


def readings_figure(study: Thesis, variants: dict[str, dict[str, Any]]) -> Result:
    """A row for each variant of the ReLU network: its result on a sample under every reading."""
    rows, numbers = [], {}
    for name, settings in variants.items():
        panels = []
        for reading in study.sweep(list(READINGS)):
            run = study.network("relu", **settings, **READINGS[reading])
            summary = study.summary(run) | {"dead_units": study.dead_units(run)}
            numbers[f"{reading}, {name}"] = summary
            title = f"{reading}\n{name}: {summary['validation_psnr']:.1f} dB"
            panels.append((title, study.thumbnail(run)))
        rows.append(panels)
    figure = new_figure(13, 2.8 * len(rows))
    picture_grid(figure, rows)
    return figure, numbers
