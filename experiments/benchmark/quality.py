"""Runs each method in a process of its own, and draws quality against speed."""

import importlib.util
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from denoisenet import DenoisenetError, metrics
from denoisenet.arrays import Array
from denoisenet.memory import with_peak_memory
from experiments.benchmark.cases import DAMAGE, load_case
from experiments.benchmark.methods import METHODS, onnx_model
from experiments.common import DATA, QUICK, SAMPLES, store
from experiments.drawing import new_figure

_ONNX = flags.DEFINE_multi_string("onnx", [], "A peer's ONNX file. Its name is the file's stem.")
_CBM3D = flags.DEFINE_bool(
    "cbm3d", True, "Score CBM3D too, if `bm3d` is installed. It takes about 20 s an image."
)

_MAIN = ("kodak24", "gauss25")
_DENOISING = [
    *(
        ("kodak24", kind)
        for kind in ("gauss15", "gauss50", "poisson", "speckle", "impulse", "jpeg", "clean", "text")
    ),
    ("cbsd68", "gauss25"),
    ("bsd68", "gauss25"),
    *((name, "real") for name in ("phone/test", "camera:Nikon", "fmd", "microscopy")),
]
_OURS = ["denoise", "denoise_fast"]


def _plan(peers: list[str]) -> list[tuple[tuple[str, str], list[str]]]:
    """Each case, and the methods that run on it."""
    rivals = ["thesis_relu", "dct", "non-local means", "wavelet", *peers]
    if _CBM3D.value and not QUICK.value and importlib.util.find_spec("bm3d"):
        rivals.append("cbm3d")
    plan = [(_MAIN, ["input", *_OURS, *rivals])]
    plan += [(case, ["input", *_OURS]) for case in _DENOISING]
    return plan[:1] if QUICK.value else plan


def measure(name: str, kind: str, pairs: list[tuple[Array, Array]]) -> dict[str, float]:
    method = METHODS.get(name) or onnx_model(name)
    sigma = float(kind.removeprefix("gauss")) if kind.startswith("gauss") else 0
    corner = pairs[0][1][:32, :32].copy()
    method(corner, sigma)  # loading is not timed
    start = time.perf_counter()
    results = [method(damaged, sigma) for _, damaged in pairs]
    seconds = time.perf_counter() - start
    _, peak = with_peak_memory(lambda: method(pairs[0][1], sigma))  # its polling takes time
    # A denoiser must keep lettering, so there it is scored against its own input.
    targets = [pair[1] if name in _OURS and kind == "text" else pair[0] for pair in pairs]
    scores = [
        [score(a, b, 255) for score in (metrics.psnr, metrics.ssim)]
        for a, b in zip(targets, results, strict=True)
    ]
    psnr, ssim = np.mean(scores, axis=0)
    megapixels = sum(clean.shape[0] * clean.shape[1] for clean, _ in pairs) / 1e6
    return {
        "psnr": round(psnr, 3),
        "worst_psnr": round(min(score for score, _ in scores), 3),
        "ssim": round(ssim, 4),
        "seconds_per_megapixel": round(seconds / megapixels, 3),
        "peak_megabytes": round(peak / 1e6),
    }


def _draw(rows: list[dict[str, Any]]) -> Figure:
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    for row in rows:
        if (row["set"], row["damage"]) == _MAIN and row["method"] != "input":
            point = row["seconds_per_megapixel"], row["psnr"]
            axes.scatter(*point, color="tab:red" if row["method"] in _OURS else "tab:blue")
            axes.annotate(
                row["method"], point, (6, -3), textcoords="offset points", parse_math=False
            )
    axes.set(
        xscale="log",
        xlabel="Seconds per megapixel (less is better)",
        ylabel="Mean PSNR (dB)",
        title="Gaussian noise, sigma 25",
    )
    axes.margins(0.1)
    axes.set_xlim(right=4 * axes.get_xlim()[1])  # room for the last label
    return figure


def main() -> None:
    if not QUICK.value and not DATA.value:
        raise DenoisenetError(
            "--data must name the folder of the test sets; docs/benchmarks.md lists them"
        )
    rows = []
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for (folder, kind), methods in _plan(_ONNX.value):
            pairs = load_case(
                SAMPLES if QUICK.value else Path(str(DATA.value), folder),
                kind,
                DAMAGE.value,
                1 if QUICK.value else None,
            )
            for method in methods:
                scores = pool.submit(measure, method, kind, pairs).result()
                rows.append(
                    {
                        "set": folder,
                        "damage": kind,
                        "images": len(pairs),
                        "method": Path(method).stem,
                        **scores,
                    }
                )
                print(*rows[-1].values(), sep="\t", flush=True)
    damage = Path(DAMAGE.value).name if DAMAGE.value else "denoisenet.corruptions"
    store("benchmark/quality", _draw(rows), {"rows": rows, "damage": damage})
