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
from experiments.benchmark.cases import load_case
from experiments.benchmark.methods import METHODS, Hints, onnx_model
from experiments.common import DATA, QUICK, SAMPLES, store
from experiments.drawing import new_figure

_ONNX = flags.DEFINE_multi_string("onnx", [], "A peer's ONNX file. Its name is the file's stem.")
_DAMAGE = flags.DEFINE_string(
    "damage", None, "A script with damage(clean, kind, index), in place of ours."
)
_CBM3D_IMAGES = flags.DEFINE_integer(
    "cbm3d_images", 24, "Images to give CBM3D, which takes half a minute for each."
)

_MAIN = ("kodak24", "gauss25")
_DENOISING = [
    *(
        ("kodak24", kind)
        for kind in ("gauss15", "gauss50", "poisson", "speckle", "impulse", "jpeg", "clean", "text")
    ),
    *(("cbsd68", "gauss25"), ("bsd68", "gauss25"), ("camera", "real"), ("microscopy", "real")),
]


def _plan(peers: list[str]) -> list[tuple[tuple[str, str], list[str], int | None]]:
    """Each case, the methods that run on it, and how many of its images they get."""
    rivals = ["thesis_relu", "dct", "non-local means", "wavelet", *peers]
    plan: list[tuple[tuple[str, str], list[str], int | None]] = [
        (_MAIN, ["input", "denoise", *rivals], None)
    ]
    plan += [(case, ["input", "denoise"], None) for case in _DENOISING]
    plan += [(("kodak24", "clean"), ["inpaint"], None)]
    plan += [
        (("kodak24", kind), ["input", "inpaint", "inpaint --mask", "telea"], None)
        for kind in ("text", "scratch")
    ]
    if QUICK.value:
        return [(case, methods, 1) for case, methods, _ in (plan[0], plan[-1])]
    if importlib.util.find_spec("bm3d") and _CBM3D_IMAGES.value:
        plan.append((_MAIN, ["denoise", "cbm3d"], _CBM3D_IMAGES.value))
    return plan


def measure(name: str, kind: str, pairs: list[tuple[Array, Array]]) -> dict[str, float]:
    method = METHODS.get(name) or onnx_model(name)
    sigma = float(kind.removeprefix("gauss")) if kind.startswith("gauss") else 0
    hints = [Hints(sigma, np.atleast_3d(clean != damaged).max(axis=2)) for clean, damaged in pairs]
    corner = pairs[0][1][:32, :32].copy()
    method(corner, Hints(sigma, np.eye(32, dtype=bool)))  # loading is not timed
    start = time.perf_counter()
    results, peak = with_peak_memory(
        lambda: [method(pair[1], hint) for pair, hint in zip(pairs, hints, strict=True)]
    )
    seconds = time.perf_counter() - start
    # A denoiser must keep lettering, so there it is scored against its own input.
    targets = [pair[1] if (name, kind) == ("denoise", "text") else pair[0] for pair in pairs]
    scores = [
        [score(a, b, 255) for score in (metrics.psnr, metrics.ssim)]
        for a, b in zip(targets, results, strict=True)
    ]
    psnr, ssim = np.mean(scores, axis=0)
    megapixels = sum(hint.mask.size for hint in hints) / 1e6
    return {
        "psnr": round(psnr, 3),
        "ssim": round(ssim, 4),
        "seconds_per_megapixel": round(seconds / megapixels, 3),
        "peak_megabytes": round(peak / 1e6),
    }


def _draw(rows: list[dict[str, Any]]) -> Figure:
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    for row in rows:
        if (row["set"], row["damage"], row["images"]) == (*_MAIN, rows[0]["images"]) and row[
            "method"
        ] != "input":
            point = row["seconds_per_megapixel"], row["psnr"]
            axes.scatter(*point, color="tab:red" if row["method"] == "denoise" else "tab:blue")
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
        for (folder, kind), methods, limit in _plan(_ONNX.value):
            pairs = load_case(
                SAMPLES if QUICK.value else Path(str(DATA.value), folder),
                kind,
                _DAMAGE.value,
                limit,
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
    damage = Path(_DAMAGE.value).name if _DAMAGE.value else "denoisenet.corruptions"
    store("benchmark/quality", _draw(rows), {"rows": rows, "damage": damage})
