"""Scores the inpainter on each kind of mark, with and without the true mask, against Telea's."""

import functools
import runpy
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from absl import flags
from PIL import Image

import denoisenet
from denoisenet import DenoisenetError, metrics
from denoisenet.arrays import Array, to_uint8
from denoisenet.corruptions.marks import dust, scanning, scratches, text
from denoisenet.folders import images_in
from experiments.common import DATA, QUICK, SAMPLES, run_main, store

_MODEL = flags.DEFINE_string("inpainter", "inpaint", "The shipped model or run to score.")
_RIVAL = flags.DEFINE_string("rival", None, "Another inpainter's run folder, to score beside it.")
_WEAR = flags.DEFINE_string(
    "wear", None, "A script whose wear(clean, kind, index) gives soft marks, in place of ours."
)
_CRISP = flags.DEFINE_string(
    "crisp", None, "A script whose damage(clean, kind, index) gives crisp marks, in place of ours."
)

_SOFT_PAINTERS = {
    "crack": scratches.cracks,
    "dust": dust.specks,
    "stamp": text.date_stamp,
    "subtitle": text.subtitle,
    "watermark": text.watermark,
}
_CRISP_PAINTERS = {"text": text.overlay, "scratch": scratches.drawn_lines}
Case = tuple[Array, Array, Array]
"""The marked picture, the right result, and the true mask."""
Method = Callable[[Array, Array], Array]


def _our_case(clean: Array, kind: str, index: int) -> Case:
    rng = np.random.default_rng([zlib.crc32(kind.encode()), index])
    side = min(clean.shape[:2])
    image = clean[:side, :side] / np.float32(255)
    painted, cover = (_SOFT_PAINTERS | _CRISP_PAINTERS)[kind](image, rng)
    if kind in _CRISP_PAINTERS:
        return to_uint8(painted), to_uint8(image), cover > 0
    marked, truth = scanning.saved([painted, image], rng, grey=False)
    return marked, truth, cover > 0.03


def _script(path: str) -> dict[str, Any]:
    sys.path.append(str(Path(path).parent))  # it may import its neighbours
    return runpy.run_path(path)


def _cases(kind: str, pictures: list[Array]) -> list[Case]:
    if kind == "clean":
        return [(clean, clean, np.zeros(clean.shape[:2], bool)) for clean in pictures]
    if kind in _CRISP_PAINTERS and _CRISP.value:
        damage = _script(_CRISP.value)["damage"]
        pairs = [(damage(clean, kind, index), clean) for index, clean in enumerate(pictures)]
        return [(marked, clean, (marked != clean).any(axis=2)) for marked, clean in pairs]
    is_scripted = kind in _SOFT_PAINTERS and _WEAR.value
    make = _script(str(_WEAR.value))["wear"] if is_scripted else _our_case
    return [make(clean, kind, index) for index, clean in enumerate(pictures)]


def _methods() -> dict[str, Method]:
    def ours(model: Any, masked: bool, image: Array, mask: Array) -> Array:
        return denoisenet.inpaint(image, model, mask=mask if masked else None)

    methods: dict[str, Method] = {
        "input": lambda image, mask: image,
        "telea, mask": lambda image, mask: cv2.inpaint(
            image, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA
        ),
    }
    for name, source in (("inpaint", _MODEL.value), ("rival", _RIVAL.value)):
        if source:
            model = denoisenet.load(source, threads=1)
            methods[name] = functools.partial(ours, model, False)
            methods[f"{name}, mask"] = functools.partial(ours, model, True)
    return methods


def _measure(method: Method, cases: list[Case]) -> dict[str, float]:
    method(cases[0][0], cases[0][2])  # loading is not timed
    start = time.process_time()
    results = [method(marked, mask) for marked, _, mask in cases]
    seconds = time.process_time() - start
    scores = [
        metrics.psnr(case[1], result, 255) for case, result in zip(cases, results, strict=True)
    ]
    return {
        "psnr": round(float(np.mean(scores)), 2),
        "worst_psnr": round(min(scores), 2),
        "unchanged": sum(np.array_equal(c[0], r) for c, r in zip(cases, results, strict=True)),
        "cpu_seconds_per_megapixel": round(1e6 * seconds / sum(case[2].size for case in cases), 3),
    }


def main() -> None:
    if not QUICK.value and not DATA.value:
        raise DenoisenetError("--data must name a folder of clean pictures")
    paths = images_in(SAMPLES)[:1] if QUICK.value else images_in(Path(str(DATA.value)))
    pictures, methods = [np.array(Image.open(path).convert("RGB")) for path in paths], _methods()
    rows = []
    for kind in ["subtitle"] if QUICK.value else [*_SOFT_PAINTERS, *_CRISP_PAINTERS, "clean"]:
        cases = _cases(kind, pictures)
        for name, method in methods.items():
            if kind != "clean" or name in ("inpaint", "rival"):
                rows.append({"marks": kind, "method": name, **_measure(method, cases)})
                print(*rows[-1].values(), sep="\t", flush=True)
    scripts = [Path(script.value).name for script in (_WEAR, _CRISP) if script.value]
    store("benchmark/marks", None, {"images": len(paths), "scripts": scripts, "rows": rows})


if __name__ == "__main__":
    run_main(main)
