"""Times whole commands beside a bare FFDNet script, and measures large images and stacks."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pillow_heif
import psutil
import tifffile
from absl import flags
from PIL import Image

from denoisenet.arrays import Array
from denoisenet.batch.plan import output_names
from experiments.benchmark.mosaics import write_dng
from experiments.common import QUICK, run_main, sample, store

_FFDNET = flags.DEFINE_string("ffdnet", None, "FFDNet's ONNX file, to time beside ours.")

_BARE_SCRIPT = """
import sys, numpy as np, onnxruntime, PIL.Image
session = onnxruntime.InferenceSession(sys.argv[1])
image = np.asarray(PIL.Image.open(sys.argv[2])).transpose(2, 0, 1)[None] / np.float32(255)
sigma = np.full([1] * len(session.get_inputs()[1].shape), 25 / 255, np.float32)
result = session.run(None, {"image": image, "sigma": sigma})[0][0].transpose(1, 2, 0)
PIL.Image.fromarray(np.rint(result.clip(0, 1) * 255).astype(np.uint8)).save(sys.argv[3])
"""


def _picture(height: int, width: int) -> Array:
    tile = sample("astronaut")
    noisy = (
        (tile + np.random.default_rng(0).normal(0, 25, tile.shape)).clip(0, 255).astype(np.uint8)
    )
    return np.tile(noisy, (height // len(tile) + 1, width // len(tile) + 1, 1))[:height, :width]


def _timed(*arguments: object, repeats: int = 1) -> dict[str, float]:
    """The quickest of several runs of Python with these arguments, and the most memory held."""
    times, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = psutil.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        times.append(time.perf_counter() - start)
    return {"seconds": round(min(times), 2), "peak_mebibytes": round(peak / 2**20)}


def _ours(source: Path, repeats: int = 1, model: str = "denoise") -> dict[str, float]:
    return _timed(
        "-m",
        "denoisenet",
        "denoise",
        source,
        "--output",
        source.with_name(*output_names([f"out{source.suffix}"], None)),
        "--overwrite",
        f"--model={model}",
        repeats=repeats,
    )


def main() -> None:
    shrink, rows = 10 if QUICK.value else 1, {}
    with tempfile.TemporaryDirectory() as folder:
        for name, height, width, repeats in (
            ("500x500.png", 500, 500, 5),
            ("12mp.tif", 3000, 4000, 3),
            ("48mp.jpg", 6000, 8000, 1),
        ):
            path, repeats = Path(folder, name), 1 if QUICK.value else repeats
            Image.fromarray(_picture(height // shrink, width // shrink)).save(path)
            rows[name] = _ours(path, repeats)
            rows[f"{name}, denoise_fast"] = _ours(path, repeats, "denoise_fast")
            if _FFDNET.value and name != "48mp.jpg":
                rows[f"{name}, FFDNet"] = _timed(
                    "-c", _BARE_SCRIPT, _FFDNET.value, path, path.with_stem("peer"), repeats=repeats
                )
        for kind in ("uint16", "float32"):
            path = Path(folder, f"48mp_{kind}.tif")
            tifffile.imwrite(
                path, _picture(6000 // shrink, 8000 // shrink).astype(kind), photometric="rgb"
            )
            rows[path.name] = _ours(path)
        heic = pillow_heif.from_pillow(Image.fromarray(_picture(3024 // shrink, 4032 // shrink)))
        heic.save(Path(folder, "12mp.heic"), tile_size=512, enc_params={"preset": "ultrafast"})
        rows["12mp.heic"] = _ours(Path(folder, "12mp.heic"))
        raw = write_dng(Path(folder, "24mp.dng"), _picture(4000 // shrink, 6000 // shrink), 500)
        rows["24mp.dng"] = _ours(raw)
        page = _picture(256 // shrink, 256 // shrink)[..., 0] * np.uint16(16)
        for pages in (30, 300):
            tifffile.imwrite(Path(folder, "stack.tif"), np.stack([page] * pages), imagej=True)
            rows[f"{pages} pages of 256x256"] = _ours(Path(folder, "stack.tif"))
    print(*rows.items(), sep="\n")
    store("benchmark/speed", None, {"rows": rows})


if __name__ == "__main__":
    run_main(main)
