"""Measures what a few minutes of `denoisenet train` gain over the shipped denoiser."""

import itertools
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import flags
from PIL import Image
from scipy import stats
from skimage import data as images

import denoisenet
from denoisenet import DenoisenetError
from denoisenet.arrays import Array, to_uint8
from denoisenet.corruptions import noise
from denoisenet.evaluation import evaluate
from denoisenet.folders import images_in
from denoisenet.io.formats import write_pixels
from denoisenet.runs import Run
from denoisenet.training.self_supervision import METHODS
from denoisenet.training.settings import make_settings
from denoisenet.training.tasks import adapt
from denoisenet.training.tasks.common import starting_denoiser
from denoisenet.training.train import train
from denoisenet.training.updates import updater
from experiments.common import CACHE, DATA, SEED, mean_psnr, run_main, store

_TRACE_STEPS = 200
_MINUTES = flags.DEFINE_float("minutes", 5, "Training time of each case.")
_CASES = flags.DEFINE_list(
    "cases",
    ["microscopy", "nikon", "interference"],
    "Add `canon` for a second camera, or `methods` to compare self-supervised methods.",
)


def _folder(name: str) -> Path:
    """Runs are cached for one version of the shipped model."""
    return Path(CACHE.value, f"adapt-{denoisenet.load().fingerprint[:8]}", name)


def _taken_by(maker: str, data: Path) -> list[str]:
    return [path.name for path in images_in(data / "camera/noisy") if path.name.startswith(maker)]


def _copy_pairs(source: Path, names: Sequence[str], target: Path) -> Path:
    for side in ("clean", "noisy"):
        (target / side).mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(source / side / name, target / side / name)
    return target


def _psnr(pairs: Path, model: str | Path) -> dict[str, float]:
    return evaluate(pairs / "clean", pairs / "noisy", denoisenet.load(model))["mean"]


def _adapt(name: str, test: Path, **settings: Any) -> dict[str, Any]:
    settings = {"minutes": _MINUTES.value, "seed": SEED.value} | settings
    run: Run = train(make_settings(**settings), _folder(name))
    shipped, adapted, result = (
        _psnr(test, "denoise"),
        _psnr(test, run.folder),
        run.record()["result"],
    )
    return {
        "input": round(shipped["psnr_before"], 3),
        "shipped": round(shipped["psnr_after"], 3),
        "adapted": round(adapted["psnr_after"], 3),
        "minutes": settings["minutes"],
        "updates": result["steps"],
        "kept_update": result["kept"]["step"],
    }


def microscopy(data: Path) -> dict[str, Any]:
    """The references are used for scoring only."""
    return _adapt("microscopy", data / "microscopy", noisy=data / "microscopy/noisy")


def _camera(maker: str, data: Path) -> dict[str, Any]:
    """Alternate scenes train and test. A file's scene is the word before its number."""
    names, case = _taken_by(maker, data), maker.lower()
    scenes = sorted({name.split("_")[4] for name in names})
    training, test = (
        _copy_pairs(
            data / "camera",
            [n for n in names if n.split("_")[4] in scenes[half::2]],
            _folder(f"{case}-{half}"),
        )
        for half in (0, 1)
    )
    return _adapt(case, test, data=training / "clean", noisy=training / "noisy") | {
        "training_scenes": scenes[::2]
    }


def nikon(data: Path) -> dict[str, Any]:
    return _camera("Nikon", data)


def canon(data: Path) -> dict[str, Any]:
    """The recipe for pairs was chosen on this case."""
    return _camera("Canon", data)


def _with_interference(clean: Array, rng: np.random.Generator) -> Array:
    """Slanted waves, as a poorly shielded cable leaves, over mild noise."""
    rows, columns = np.indices(clean.shape[:2])
    waves = np.sin(
        rng.uniform(0.7, 0.9) * columns + rng.uniform(0.4, 0.6) * rows + rng.uniform(0, 7)
    )
    return (
        np.rint(clean + 15 * waves[..., None] + rng.normal(0, 5, clean.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def interference(data: Path) -> dict[str, Any]:
    rng, folders = np.random.default_rng(SEED.value), []
    for name, limit in (("bsds400", 60), ("kodak24", None)):
        folders.append(_folder(f"interference-{name}"))
        for path in images_in(data / name)[:limit]:
            clean = np.asarray(Image.open(path).convert("RGB"))
            for side, pixels in (("clean", clean), ("noisy", _with_interference(clean, rng))):
                write_pixels(folders[-1] / side / f"{path.stem}.tif", pixels)
    return _adapt("interference", folders[1], data=folders[0] / "clean", noisy=folders[0] / "noisy")


def _canon_corners(data: Path) -> Path:
    """Real noise, correlated between neighbours."""
    for side, name in itertools.product(("clean", "noisy"), _taken_by("Canon", data)[::3]):
        corner = np.asarray(Image.open(data / "camera" / side / name))[:256, :256]
        write_pixels((_folder("corners") / side / name).with_suffix(".png"), corner)
    return _folder("corners")


def _simulated_microscope() -> Path:
    """Two dim, soft frames through a photomultiplier, at 150 and at 20 photons at white."""
    rng, folder = np.random.default_rng(SEED.value), _folder("simulated")
    frames = [
        (images.immunohistochemistry().mean(axis=2), 3, 0.9, 150),
        (images.gravel(), 5, 1.3, 20),
    ]
    for grey, power, radius, photons in frames:
        glow = noise.blur((1 - grey[..., None] / grey.max()) ** power, radius)
        glow = np.maximum(glow - np.quantile(glow, 0.15), 0)
        glow = np.minimum(glow * 0.07 / glow.mean(), 0.9)
        for side, light in (("clean", glow), ("noisy", noise.amplified(glow, rng, photons, 0.3))):
            write_pixels(folder / side / f"{photons}.png", to_uint8(light + 3 / 255))
    return folder


def methods(data: Path) -> dict[str, Any]:
    """Compares the self-supervised methods, and their validation loss with the true PSNR."""
    numbers = {}
    for name, pairs in (("canon", _canon_corners(data)), ("simulated", _simulated_microscope())):
        traces = {method: _trace(method, pairs) for method in METHODS}
        points = [point for trace in traces.values() for point in trace[1:]]
        losses, scores = ([point[key] for point in points] for key in ("validation_loss", "psnr"))
        rank_correlation = round(float(stats.spearmanr(losses, scores).statistic), 2)
        numbers[name] = traces | {"rank_correlation": rank_correlation}
    return numbers


def _trace(method: str, pairs: Path) -> list[dict[str, float]]:
    """Validation loss and true PSNR at five points of one short run."""
    # With minutes, not steps, the validation set has the size that a default run gives it.
    settings = make_settings(
        noisy=pairs / "noisy", self_supervision=method, batch_size=8, seed=SEED.value
    )
    task = adapt.from_noisy(starting_denoiser(settings), settings, max_correlation=1)
    stage, points = task.stages[0], []
    stage.optimizer.build(stage.variables)
    update = updater(stage, tf.distribute.get_strategy(), 0)
    clean, noisy = (
        np.stack([np.atleast_3d(np.asarray(Image.open(path))) for path in images_in(pairs / side)])
        for side in ("clean", "noisy")
    )
    for step in range(_TRACE_STEPS + 1):
        if step % (_TRACE_STEPS // 4) == 0:
            restored = to_uint8(task.model(noisy / np.float32(255)).numpy())
            points.append({"update": step, **task.validate(), "psnr": mean_psnr(clean, restored)})
        if stage.rate:
            stage.optimizer.learning_rate.assign(stage.rate(step, step / _TRACE_STEPS))
        update()
    return points


def main() -> None:
    cases: dict[str, Callable[[Path], dict[str, Any]]] = {
        f.__name__: f for f in (microscopy, nikon, canon, interference, methods)
    }
    if not DATA.value or not set(_CASES.value) <= set(cases):
        raise DenoisenetError(
            f"give --data, the folder of the sets, and --cases from {', '.join(cases)}"
        )
    for name in _CASES.value:
        numbers = cases[name](Path(DATA.value))
        print(name, numbers, flush=True)
        store(f"benchmark/adaptation_{name}", None, {"numbers": numbers})


if __name__ == "__main__":
    run_main(main)
