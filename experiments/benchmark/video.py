"""Scores and times video, beside FFmpeg's filters at their best settings."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import denoisenet
from denoisenet import metrics
from denoisenet.arrays import Array
from denoisenet.io.formats import write_pixels
from experiments.benchmark.cases import DAMAGE, load_case
from experiments.benchmark.clips import frames_in, read_clip, write_clip
from experiments.common import DATA, QUICK, ROOT, run_main, sample, store

_FFMPEG = flags.DEFINE_string("ffmpeg", None, "An FFmpeg program, whose filters are scored too.")
_RIVAL = flags.DEFINE_string("rival", None, "A checkout of another release, to time beside this.")

_OURS: dict[str, dict[str, Any]] = {
    "denoise": {},
    "denoise, frames alone": {"neighbours": 0},
    "denoise_fast": {"model": "denoise_fast"},
}
_FILTERS = {
    "hqdn3d": [
        f"hqdn3d={s}:{c * s}:{t}:{c * t}"
        for s, t, c in itertools.product((12, 24, 40), (8, 15, 30), (1, 2))
    ],
    "atadenoise": [
        f"atadenoise=0a={a}:1a={a}:2a={a}:0b={2 * a}:1b={2 * a}:2b={2 * a}:s={size}"
        for a, size in itertools.product((0.04, 0.08, 0.15, 0.3), (5, 9))
    ],
    "nlmeans": [f"nlmeans=s={s}:p={p}:r=11" for s, p in itertools.product((3, 4, 5, 7), (3, 5))],
}


def _psnr(clean: list[Array], frames: list[Array]) -> float:
    scores = [metrics.psnr(a, b, 255) for a, b in zip(clean, frames, strict=True)]
    return round(float(np.mean(scores)), 2)


def _filtered(source: Path, setting: str) -> list[Array]:
    """The filters get YUV, in which they do best, with all the colour that the source has."""
    target = source.with_name("filtered.mkv")
    pixels = "yuv420p" if source.suffix == ".mp4" else "yuv444p"
    arguments = [
        "-i",
        str(source),
        "-vf",
        f"format={pixels},{setting}",
        "-c:v",
        "ffv1",
        str(target),
    ]
    subprocess.run([str(_FFMPEG.value), "-v", "error", "-y", *arguments], check=True)
    return read_clip(target)


def _restored(source: Path, **options: Any) -> list[Array]:
    target = source.with_stem("restored")
    denoisenet.restore_file(source, target, overwrite=True, **options)
    return read_clip(target)


def _scores(source: Path, score: Callable[[list[Array]], float]) -> Iterator[tuple[str, Any]]:
    yield "input", score(read_clip(source))
    for name, options in _OURS.items():
        yield name, score(_restored(source, **options))
    yield "denoise_frames", score(list(denoisenet.denoise_frames(read_clip(source))))
    for name, settings in _FILTERS.items() if _FFMPEG.value else ():
        yield name, max((score(_filtered(source, setting)), setting) for setting in settings)


def _quality(pairs: list[tuple[Array, Array]], folder: Path) -> dict[str, Any]:
    clean, noisy = map(list, zip(*pairs, strict=True))
    sources = {
        "lossless": write_clip(folder / "noisy.mkv", noisy),
        "crf 23": write_clip(folder / "noisy.mp4", noisy, 23),
    }
    return {
        name: dict(_scores(source, lambda frames: _psnr(clean, frames)))
        for name, source in sources.items()
    }


def _flicker(frames: list[Array]) -> dict[str, float]:
    """`still` leaves out what the scene does: its brightness, and the pairs with a pan or a cut."""
    steps = np.diff(np.array(frames, np.float32), axis=0).reshape(len(frames) - 1, -1)
    still = np.median(np.abs(steps - steps.mean(axis=1, keepdims=True)).mean(axis=1))
    return {"all": round(float(np.abs(steps).mean()), 2), "still": round(float(still), 2)}


def _calmness(frames: list[Array], folder: Path) -> dict[str, Any]:
    source = write_clip(folder / "infrared.mkv", frames)
    results = {"input": frames} | {name: _restored(source, **how) for name, how in _OURS.items()}
    if _FFMPEG.value:
        results["hqdn3d, default"] = _filtered(source, "hqdn3d")
    return {name: _flicker(result) for name, result in results.items()}


def _rates(folder: Path) -> dict[str, float]:
    """Frames a second of whole commands, on a pan across a noisy picture. The best of two."""
    count, height, width = (4, 48, 64) if QUICK.value else (150, 480, 640)
    scene, rng = np.tile(sample("astronaut"), (2, 2, 1)), np.random.default_rng(0)
    views = (scene[i // 2 :][:height, i : i + width] for i in range(count))
    frames = [(v + rng.normal(0, 15, v.shape)).clip(0, 255).astype(np.uint8) for v in views]
    command = [sys.executable, "-m", "denoisenet", "denoise", "--overwrite", "--output=out.mp4"]
    command.append(str(write_clip(folder / "pan.mp4", frames, 23)))
    runs = {name: (ROOT, [f"--{k}={v}" for k, v in how.items()]) for name, how in _OURS.items()}
    runs |= {"rival": (Path(_RIVAL.value).resolve(), [])} if _RIVAL.value else {}
    rates = dict.fromkeys(runs, 0.0)
    for name, (code, options) in [*runs.items()] * (1 if QUICK.value else 2):
        start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(code)}
        subprocess.run(
            command + options, cwd=folder, env=environment, check=True, capture_output=True
        )
        rates[name] = max(rates[name], round(count / (time.perf_counter() - start), 1))
    return rates


def main() -> None:
    record: dict[str, Any] = {"quality": {}, "flicker": {}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record["frames_per_second"] = _rates(folder)
        if DATA.value:
            clips = sorted(Path(DATA.value, "clips").iterdir())
            for infrared in sorted(Path(DATA.value, "infrared").iterdir()):
                record["flicker"][infrared.name] = _calmness(frames_in(infrared), folder)
        else:
            clips = [folder / "pan"]
            for index in range(5):
                view = sample("astronaut")[100:196, 150 + index : 246 + index]
                write_pixels(clips[0] / f"{index}.png", view)
        for clip in clips:
            pairs = load_case(clip, "gauss25", DAMAGE.value, None)
            record["quality"][clip.name] = _quality(pairs, folder)
    print(*record.items(), sep="\n")
    store("benchmark/video", None, record)


if __name__ == "__main__":
    run_main(main)
