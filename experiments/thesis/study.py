"""The thesis's data, and the plot that its three sweeps share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

import denoisenet
from denoisenet.arrays import Array
from denoisenet.folders import images_in
from denoisenet.runs import Run
from experiments.common import SAMPLES, Result, Study, label, mean_psnr, sample
from experiments.drawing import new_figure, picture_grid

_VALIDATION = flags.DEFINE_string("validation", None, "Validation images, if --data is a folder.")
_TEST = flags.DEFINE_string("test_images", None, "The thesis's test images. Default: our samples.")
PHOTOS = flags.DEFINE_string("photos", None, "Natural photographs, to train on instead of CIFAR.")

ACTIVATIONS = {"tanh": "TanH", "relu": "ReLU"}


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
        return denoisenet.denoise(self.damage(self.portrait[None], "gauss:25")[0], run.folder)

    def summary(self, run: Run) -> dict[str, Any]:
        return {
            "validation_psnr": round(run.history()[-1]["validation_psnr"], 3),
            "test_psnr": self.run_scores(run),
            "colour_kept": colour_kept(self.portrait, self.thumbnail(run)),
        }


def colour_kept(clean: Array, restored: Array) -> float:
    """The slope of the result's colour against the original's: 1 is all of it, 0 is grey."""
    wanted, found = (image - image.mean(axis=2, keepdims=True) for image in (clean, restored))
    return round(float(np.sum(wanted * found) / np.sum(wanted**2)), 3)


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
