"""The paper's faces, and what its figures share."""

import hashlib
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

import denoisenet
from denoisenet.arrays import Array, to_uint8, with_channels
from denoisenet.datasets.sources import read_source
from denoisenet.folders import images_in
from denoisenet.io.formats import write_pixels
from denoisenet.runs import Run
from experiments.common import CACHE, Study, mean_psnr, sample

RULES = {"rprop": "Ordinary RPROP", "rprop_decay": "The paper's rule"}
READINGS = {"mean": "centred", "none": "uncentred"}
SIGMAS = (0, 10, 25, 50, 75, 100, 150)
TABLE2_SIGMAS = (0, 25, 50, 75, 100)
_STEP_LIMITS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_ASTRONAUT_EYES = (143 + 100j, 186 + 103j)


def astronaut(shape: Sequence[int], eye_gap: float, eye_level: float) -> Array:
    """Our public-domain face, with its eyes at those shares of the width and of the height."""
    left, right = _ASTRONAUT_EYES
    middle, height, width = (left + right) / 2, *shape[:2]
    upright = (
        Image.fromarray(sample("astronaut"))
        .convert("L")
        .rotate(
            np.angle(right - left, deg=True),
            Image.Resampling.BICUBIC,
            center=(middle.real, middle.imag),
        )
    )
    across = abs(right - left) / eye_gap
    down = across * height / width
    x, y = middle.real - across / 2, max(0, middle.imag - eye_level * down)
    face = upright.resize((width, height), Image.Resampling.LANCZOS, (x, y, x + across, y + down))
    return np.asarray(face)[..., None]


def _framed_like(faces: Array) -> Array:
    """Our face, in the framing that is most like the mean of `faces`."""
    mean = faces.mean(axis=0)
    framings = itertools.product(np.linspace(0.3, 0.55, 11), np.linspace(0.2, 0.5, 13))
    return max(
        (astronaut(mean.shape, *framing) for framing in framings),
        key=lambda face: np.corrcoef(face.ravel(), mean.ravel())[0, 1],
    )


def read_grey(source: str | Path, split: str = "train") -> Array:
    """8-bit images, NxHxWx1."""
    return np.stack([to_uint8(with_channels(p.unit(), 1)) for p in read_source(str(source), split)])


def _split_folder(folder: Path) -> list[Array]:
    """Its `train` and `test`; else the last fifth of its subfolders (people) or files is tested."""
    if (folder / "train").is_dir() and (folder / "test").is_dir():
        return [read_grey(folder / split) for split in ("train", "test")]
    paths = images_in(folder)
    owners = [path.relative_to(folder).parts[0] for path in paths]
    people = sorted(
        set(owners), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
    )
    tested = set(people[-max(1, len(people) // 5) :])
    faces = np.stack([read_grey(path)[0] for path in paths])
    is_test = np.array([owner in tested for owner in owners])
    return [faces[~is_test], faces[is_test]]


def as_folder(images: Array) -> str:
    """Writes them into the cache, under a name that changes when any pixel does."""
    name = f"{len(images)}-{hashlib.sha256(images.tobytes()).hexdigest()[:12]}"
    folder = Path(CACHE.value, "images", name)
    for index, image in enumerate(images):
        if not (path := folder / f"{index:05}.png").exists():
            write_pixels(path, image)
    return str(folder)


class Paper(Study):
    """Settings are chosen by training on nine tenths of the training faces, and scoring on the
    rest. The figures' models then train on all of them, and are scored on the test faces.
    """

    topic = "paper"
    quick_settings: Mapping[str, Any] = {"steps": 60, "width": 16}

    def __init__(self, data: str | None) -> None:
        super().__init__(data)
        if self.quick:
            framings = itertools.product(np.linspace(0.35, 0.5, 7), (0.3, 0.4))
            faces = np.stack([astronaut((28, 23), *framing) for framing in framings])
            self.training, self.test = np.delete(faces, [4, 9], axis=0), faces[[4, 9]]
        elif self.data.startswith("feret:"):
            self.training, self.test = (read_grey(self.data, split) for split in ("train", "test"))
        else:
            self.training, self.test = _split_folder(Path(self.data))
        self.face = _framed_like(self.training)[None]
        order = np.random.default_rng(self.seed).permutation(len(self.training))
        held, rest = np.split(self.training[order], [max(1, len(order) // 10)])
        self.validation = held
        self._all, self._held, self._rest = map(as_folder, (self.training, held, rest))
        self.description |= {
            "training_faces": len(self.training),
            "validation_faces_among_them": len(held),
            "test_faces": len(self.test),
            "size": self.test.shape[1:3],
        }
        self._trials: dict[Run, dict[int, float]] = {}

    def model(self, preset: str, **settings: Any) -> Run:
        return self.train(preset, **{"data": self._all, "validation": self._held, **settings})

    def trial(self, preset: str, **settings: Any) -> dict[int, float]:
        """PSNR by sigma on the validation faces, of a model that has not seen them."""
        run = self.model(preset, data=self._rest, **settings)
        if run not in self._trials:
            self._trials[run] = self.scores(run, self.validation)
        return self._trials[run]

    def step_trials(self, **settings: Any) -> dict[float, dict[int, float]]:
        """Tries step limits for `ssda`, until the best one has a worse one on either side."""
        trials = {0.03: self.trial("ssda", max_step=0.03, **settings)}
        while not self.quick:
            at = _STEP_LIMITS.index(best(trials))
            untried = [step for step in _STEP_LIMITS[max(at - 1, 0) : at + 2] if step not in trials]
            if not untried:
                break
            trials[untried[-1]] = self.trial("ssda", max_step=untried[-1], **settings)
        return dict(sorted(trials.items()))

    def step_limit(self, **settings: Any) -> float:
        return best(self.step_trials(**settings))

    def tuned(self, **settings: Any) -> Run:
        """`ssda` with other settings, at the step limit that suits them."""
        return self.model("ssda", max_step=self.step_limit(**settings), **settings)

    def models(self) -> dict[str, Run]:
        return {
            "ssda": self.model("ssda"),
            "ssda, uncentred": self.tuned(centring="none"),
            "ssda_zones": self.model("ssda_zones"),
        }

    def noisy(self, images: Array, sigma: float) -> Array:
        return self.damage(images, f"gauss:{sigma}")

    def scores(self, run: Run, clean: Array) -> dict[int, float]:
        return {s: mean_psnr(clean, restore(run, self.noisy(clean, s))) for s in TABLE2_SIGMAS}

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

    return np.asarray(load_model(run.keras_file).encoders[0].kernel)[0]


def best(trials: Mapping[float, dict[int, float]]) -> float:
    """The candidate with the highest mean PSNR over the sigmas."""
    return max(trials, key=lambda candidate: sum(trials[candidate].values()))


def gini(weights: Array) -> float:
    """The Gini index of their sizes (Hurley and Rickard 2009), as a measure of sparsity.

    It is 0 if all are equal, 0.41 if they are normal, and near 1 if few are not zero.
    """
    sizes = np.sort(np.abs(weights), axis=None).astype(float)
    return round(
        float(2 * np.average(np.arange(0.5, sizes.size), weights=sizes) / sizes.size - 1), 3
    )


def sparsity(weights: Array) -> dict[str, float]:
    """Of inputs x hidden units. Idle units raise `gini`, but not `gini_within_units`."""
    norms = np.linalg.norm(weights, axis=0)
    in_use = weights.T[norms > 0.1 * np.quantile(norms, 0.99)]
    return {
        "gini": gini(weights),
        "gini_within_units": float(np.median([gini(unit) for unit in in_use])),
        "units_in_use": len(in_use),
        "under_1_percent_of_largest": round(
            float(np.mean(np.abs(weights) < 0.01 * np.abs(weights).max())), 4
        ),
    }


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"mean": round(float(np.mean(values)), 4), "min": min(values), "max": max(values)}
