"""Measures what a few minutes of `denoisenet train` gain over the shipped denoiser."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from numpy.random import Generator
from PIL import Image

import denoisenet
from denoisenet import DenoisenetError
from denoisenet.arrays import Array, to_uint8
from denoisenet.corruptions import noise
from denoisenet.evaluation import evaluate
from denoisenet.folders import images_in
from denoisenet.io.formats import write_pixels
from denoisenet.runs import Run
from denoisenet.training.settings import make_settings
from denoisenet.training.train import train
from experiments.benchmark.clips import frames_in, write_clip
from experiments.common import CACHE, DATA, SEED, run_main, store

_MINUTES = flags.DEFINE_float("minutes", 5, "Training time of each case.")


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


def _with_interference(clean: Array, rng: Generator) -> Array:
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


def _damaged(
    source: Path,
    target: Path,
    damage: Callable[[Array, Generator], Array],
    rng: Generator,
    limit: int | None = None,
) -> Path:
    for path in images_in(source)[:limit]:
        clean = np.asarray(Image.open(path).convert("RGB"))
        for side, pixels in (("clean", clean), ("noisy", damage(clean, rng))):
            write_pixels(target / side / f"{path.stem}.tif", pixels)
    return target


def interference(data: Path) -> dict[str, Any]:
    rng = np.random.default_rng(SEED.value)
    training, test = (
        _damaged(data / name, _folder(f"interference-{name}"), _with_interference, rng, limit)
        for name, limit in (("bsds400", 60), ("kodak24", None))
    )
    return _adapt("interference", test, data=training / "clean", noisy=training / "noisy")


def _clip(name: str, data: Path, damage: Callable[[Array, Generator], Array]) -> dict[str, Any]:
    """Learns from one noisy clip alone, and is scored on stills."""
    rng, folder = np.random.default_rng(SEED.value), _folder(f"{name}-data")
    write_clip(
        folder / "clip.mkv", [damage(frame, rng) for frame in frames_in(data / "clips/walk")]
    )
    return _adapt(name, _damaged(data / "kodak24", folder, damage, rng), noisy=folder / "clip.mkv")


def clip_interference(data: Path) -> dict[str, Any]:
    return _clip("clip_interference", data, _with_interference)


def clip_gauss(data: Path) -> dict[str, Any]:
    """The shipped model knows this noise well, so there is nothing to gain and much to lose."""
    return _clip("clip_gauss", data, lambda clean, rng: to_uint8(noise.gaussian(clean / 255, rng)))


_ALL = {
    f.__name__: f for f in (microscopy, nikon, canon, interference, clip_interference, clip_gauss)
}
_CASES = flags.DEFINE_list("cases", list(_ALL), "The cases to run.")


def main() -> None:
    if not DATA.value or not set(_CASES.value) <= set(_ALL):
        raise DenoisenetError(
            f"give --data, the folder of the sets, and --cases from {', '.join(_ALL)}"
        )
    for name in _CASES.value:
        numbers = _ALL[name](Path(DATA.value))
        print(name, numbers, flush=True)
        store(f"benchmark/adaptation_{name}", None, {"numbers": numbers})


if __name__ == "__main__":
    run_main(main)
