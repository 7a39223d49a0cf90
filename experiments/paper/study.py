"""The paper's faces, and what its figures share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

import denoisenet
from denoisenet.arrays import Array, to_uint8, with_channels
from denoisenet.datasets import feret
from denoisenet.datasets.sources import read_source
from denoisenet.datasets.store import Plane
from denoisenet.folders import images_in
from denoisenet.io.formats import write_pixels
from denoisenet.runs import Run
from experiments.common import CACHE, Study, mean_psnr, sample

MODELS = ("ssda", "ssda_zones")
RULES = {"rprop": "Ordinary RPROP", "rprop_decay": "The paper's rule"}
SIGMAS = (0, 10, 25, 50, 75, 100, 150)
_ASTRONAUT_EYES = (143 + 100j, 186 + 103j)


def astronaut(height: int, width: int, shift: complex = 0) -> Array:
    """Our public-domain face, framed like the training faces; `shift` moves it."""
    eyes = (_ASTRONAUT_EYES[0] + shift, _ASTRONAUT_EYES[1] + shift)
    face = Image.fromarray(feret.align(Image.fromarray(sample("astronaut")), eyes)[..., 0])
    return np.asarray(face.resize((width, height), Image.Resampling.LANCZOS))[..., None]


def _grey(planes: Iterable[Plane]) -> Array:
    return np.stack([to_uint8(with_channels(p.unit(), 1)) for p in planes])


def _split_folder(folder: Path) -> list[Array]:
    """The last fifth of the subfolders (people), or of the files, is the test set."""
    paths = images_in(folder)
    owners = [path.relative_to(folder).parts[0] for path in paths]
    people = sorted(
        set(owners), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
    )
    tested = set(people[-max(1, len(people) // 5) :])
    faces = _grey(plane for path in paths for plane in [next(read_source(str(path), "train"))])
    is_test = np.array([owner in tested for owner in owners])
    return [faces[~is_test], faces[is_test]]


class Paper(Study):
    topic = "paper"
    quick_settings: Mapping[str, Any] = {"steps": 4, "width": 8}

    def __init__(self, data: str | None) -> None:
        super().__init__(data)
        if self.quick:
            faces = np.stack([astronaut(28, 23, complex(i % 4, i // 4)) for i in range(14)])
            self.training, self.test = faces[:12], faces[12:]
        elif self.data.startswith("feret:"):
            self.training, self.test = (
                _grey(read_source(self.data, split)) for split in ("train", "test")
            )
        else:
            self.training, self.test = _split_folder(Path(self.data))
        self.face = astronaut(*self.test.shape[1:3])[None]
        self.description |= {
            "training_faces": len(self.training),
            "test_faces": len(self.test),
            "size": self.test.shape[1:3],
        }
        self.folder = Path(CACHE.value, "faces", "x".join(map(str, self.training.shape[:3])))
        for index, face in enumerate(self.training):
            write_pixels(self.folder / f"{index:05}.png", face)

    def model(self, preset: str, **settings: Any) -> Run:
        return self.train(preset, data=str(self.folder), **settings)

    def models(self) -> dict[str, Run]:
        return {preset: self.model(preset) for preset in MODELS}

    def noisy(self, images: Array, sigma: float) -> Array:
        return self.damage(images, f"gauss:{sigma}")

    def score(self, run: Run, spec: str) -> float:
        return mean_psnr(self.test, restore(run, self.damage(self.test, spec)))

    def sigma_curves(
        self, axes: Axes, cases: dict[str, tuple[Array, Run | None]]
    ) -> dict[str, Any]:
        """Plots PSNR against sigma for each pair of clean images and model (None: no model)."""
        curves = {}
        for name, (clean, run) in cases.items():
            sigmas = [sigma for sigma in SIGMAS if sigma or run]
            noisy = (self.noisy(clean, sigma) for sigma in sigmas)
            curves[name] = {
                s: mean_psnr(clean, restore(run, x) if run else x)
                for s, x in zip(sigmas, noisy, strict=True)
            }
            axes.plot(sigmas, list(curves[name].values()), "o-" if run else "k.--", label=name)
        axes.set(xlabel="Sigma (grey levels)", ylabel="Mean PSNR (dB)")
        axes.legend()
        return curves

    def examples(
        self, runs: dict[str, Run], damaged: dict[str, Array]
    ) -> list[list[tuple[str, Array]]]:
        """Rows of our own face: each damaged version, then each model's results."""
        rows = [[(name, image[0]) for name, image in damaged.items()]]
        for name, run in runs.items():
            results = [restore(run, image) for image in damaged.values()]
            rows.append([(f"{name}\n{mean_psnr(self.face, r):.1f} dB", r[0]) for r in results])
        return rows


def restore(run: Run, images: Array) -> Array:
    return denoisenet.denoise(images, run.folder)


def encoder_weights(run: Run) -> Array:
    """Inputs x hidden units."""
    from denoisenet.models.saving import load_model

    return load_model(run.keras_file).get_weights()[0][0]


def sparsity(weights: Array) -> float:
    """The share of weights under 1% of the largest."""
    return round(float(np.mean(np.abs(weights) < 0.01 * np.abs(weights).max())), 4)


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"mean": round(float(np.mean(values)), 4), "min": min(values), "max": max(values)}
