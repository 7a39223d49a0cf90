"""What each quality of a lossy output costs against the truth, and where to denoise a raw file.

The defaults are chosen from this, so --data must be clean photographs that are in no test set.
"""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import pillow_heif
from PIL import Image

import denoisenet
from denoisenet import metrics
from denoisenet.arrays import Array, to_uint8
from denoisenet.folders import images_in
from denoisenet.image.page import Page, Source
from denoisenet.inference.stream import Treatment, options_for
from denoisenet.io import camera
from denoisenet.io.formats import open_image, open_video, write_image
from denoisenet.io.picture import Picture, Saving
from denoisenet.io.video.frames import FramePixels, woven
from experiments.benchmark import mosaics
from experiments.common import DATA, QUICK, SAMPLES, SEED, label, run_main, store

BUDGET = 0.1
"""In dB, on average over the pictures and the noise levels."""
_SIGMAS = (5, 15, 30)
_ELECTRONS = (4000, 500, 100)
_QUALITIES = {
    ".jpg": (90, 93, 95, 96, 97, 98, 99, 100),
    ".webp": (85, 90, 93, 95, 97, 98, 99, 100),
    ".heic": (54, 60, 66, 70, 74, 78, 84),
    ".avif": (80, 87, 90, 93, 95, 97, 99),
}
_CAMERA_QUALITY = {".jpg": 92, ".webp": 85, ".heic": 55, ".avif": 80}
_CRFS = {
    "libx264": (18, 16, 14, 12, 10, 8, 6),
    "libx265": (20, 18, 16, 14, 12, 10, 8),
    "libvpx-vp9": (28, 24, 20, 16, 12, 8, 4),
    "libsvtav1": (24, 20, 16, 12, 8, 5, 2),
}
_CAMERA = {
    "libx264": {"crf": "18"},
    "libx265": {"crf": "18", "preset": "veryfast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "5"},
    "libsvtav1": {"crf": "16", "preset": "10"},
}


def _photos() -> list[Image.Image]:
    """Their middles at full size, off the grid of any JPEG that they were saved as."""
    paths, side = images_in(Path(DATA.value or SAMPLES)), 64 if QUICK.value else 256
    rng, found = np.random.default_rng(SEED.value), []
    for index in rng.permutation(len(paths))[: 1 if QUICK.value else 12]:
        image = Image.open(paths[index]).convert("RGB")
        left, top = ((length - side) // 16 * 8 + 3 for length in image.size)
        found.append(image.crop((left, top, left + side, top + side)))
    return found


def _noisy(clean: Array, sigma: float, seed: int) -> Array:
    return to_uint8(
        (clean + np.random.default_rng([SEED.value, seed]).normal(0, sigma, clean.shape)) / 255
    )


def _restored(source: Source) -> list[Array]:
    model = denoisenet.load("denoise")
    return [result.page.pixels for result in Treatment(model, options_for(model)).restore(source)]


def _costs(
    picture: Picture, truth: Array, pixels: list[Array], target: Path, savings: Sequence[Saving]
) -> Iterator[tuple[float, float]]:
    """For each way of saving: the loss in dB, and the size beside the input's."""
    peak, is_video = (1, True) if picture.format == "video" else (255, False)
    best = metrics.psnr(truth, np.stack(pixels).clip(0, peak), peak)
    for saving in savings:
        pages = (
            dataclasses.replace(page, pixels=new)
            for page, new in zip(picture.pages(), pixels, strict=True)
        )
        write_image(target, pages, picture, same_scene=True, saving=saving)
        saved = np.stack(
            [page.pixels for page in (open_video if is_video else open_image)(target).pages()]
        )
        yield (
            best - metrics.psnr(truth, saved.clip(0, peak), peak),
            target.stat().st_size / picture.path.stat().st_size,
        )


def _table(settings: Sequence[int], runs: list[list[tuple[float, float]]]) -> dict[str, Any]:
    """`runs` go through the noise levels in turn. `settings` go from small files to large."""
    costs, sizes = np.moveaxis(np.array(runs), 2, 0)
    rows = {
        setting: {
            "cost_db": round(costs[:, index].mean(), 3),
            "cost_db_by_sigma": {
                s: round(costs[i :: len(_SIGMAS), index].mean(), 3) for i, s in enumerate(_SIGMAS)
            },
            "size": round(sizes[:, index].mean(), 2),
        }
        for index, setting in enumerate(settings)
    }
    means = costs.mean(axis=0)
    # Where no setting is within the budget, it counts from the best one.
    limit = BUDGET + means.min() * (means.min() >= BUDGET)
    return {"choice": settings[int(np.argmax(means < limit))], "rows": rows}


def _sweep(values: Sequence[int]) -> Sequence[int]:
    return values[-2:] if QUICK.value else values


def stills(photos: list[Image.Image], folder: Path) -> dict[str, Any]:
    """Each input is in the output's format, with halved colour resolution as cameras save it."""
    pillow_heif.register_heif_opener()
    runs: dict[tuple[str, str], list[Any]] = {}
    for index, sigma, suffix in itertools.product(range(len(photos)), _SIGMAS, _QUALITIES):
        clean, source = np.asarray(photos[index]), folder / f"in{suffix}"
        noisy = Image.fromarray(_noisy(clean, sigma, index))
        noisy.save(
            source, quality=_CAMERA_QUALITY[suffix], speed=8, enc_params={"preset": "veryfast"}
        )
        picture = open_image(source)
        pixels = _restored(Source(picture.pages, 1))
        savings = [Saving(quality=quality) for quality in _sweep(_QUALITIES[suffix])]
        outputs = {"4:2:0": picture, "4:4:4": dataclasses.replace(picture, coding="lossy")}
        for chroma in {".webp": ["4:2:0"], ".heic": list(outputs)}.get(suffix, ["4:4:4"]):
            costs = _costs(outputs[chroma], clean[None], pixels, folder / f"out{suffix}", savings)
            runs.setdefault((suffix, chroma), []).append(list(costs))
    return {
        f"{suffix} {chroma}": _table(_sweep(_QUALITIES[suffix]), found)
        for (suffix, chroma), found in runs.items()
    }


def _as_stored(picture: Picture, pixels: list[Array]) -> list[Array]:
    """A video keeps its pixel format at any setting, so that rounding is not counted as a cost."""
    pages = (
        dataclasses.replace(p, pixels=new) for p, new in zip(picture.pages(), pixels, strict=True)
    )
    return [FramePixels(frame).page().pixels for frame in woven(pages)]


def _film(photo: Image.Image) -> Array:
    """The camera pans, turns and zooms, by fractions of a pixel."""
    side, frames = photo.width, []
    for step in range(4 if QUICK.value else 10):
        turned = photo.rotate(0.4 * step, Image.Resampling.BICUBIC)
        box = np.array([0.1, 0.1, 0.8, 0.8]) + step * np.array([0.006, 0.002, 0.008, 0.004])
        frames.append(
            turned.resize(
                (max(side * 3 // 4, 64),) * 2, Image.Resampling.LANCZOS, tuple(box * side)
            )
        )
    return np.array(frames)


def videos(photos: list[Image.Image], folder: Path) -> dict[str, Any]:
    tables = {}
    for encoder, crfs in _CRFS.items():
        runs = []
        for index, sigma in ((i, s) for i in range(min(len(photos), 4)) for s in _SIGMAS):
            clean = _film(photos[index])
            with av.open(folder / "in.mkv", "w") as output:
                stream: Any = output.add_stream(encoder, 25, _CAMERA[encoder])
                stream.height, stream.width = clean.shape[1:3]
                for frame in _noisy(clean, sigma, index):
                    output.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
                output.mux(stream.encode())
            picture = open_video(folder / "in.mkv")
            pixels = _as_stored(picture, _restored(Source(picture.pages, picture.page_count)))
            savings = [Saving(crf=crf) for crf in _sweep(crfs)]
            runs.append(list(_costs(picture, clean / 255, pixels, folder / "out.mkv", savings)))
        tables[encoder] = _table(_sweep(crfs), runs)
    return tables


def raw(photos: list[Image.Image], folder: Path) -> dict[int, dict[str, float]]:
    """PSNR against the same mosaic without noise, both developed."""

    def denoised(pixels: Array) -> Array:
        return (
            _restored(Source(lambda: iter([Page.plain(pixels, levels=(0, 65535))]), 1))[0] / 65535
        )

    rows = {}
    for electrons in _ELECTRONS:
        scores = []
        for index, photo in enumerate(map(np.asarray, photos)):
            truth = camera.develop(mosaics.write_dng(folder / "clean.dng", photo)) / 65535
            path = mosaics.write_dng(folder / "noisy.dng", photo, electrons, SEED.value + index)
            noisy, linear = camera.develop(path), camera.develop(path, curve=(1, 1))
            results = (noisy / 65535, mosaics.to_srgb(denoised(linear)), denoised(noisy))
            scores.append([metrics.psnr(truth, result, 1) for result in results])
        names = ("noisy", "before_the_curve", "after_the_curve")
        rows[electrons] = dict(zip(names, np.mean(scores, axis=0).round(2).tolist(), strict=True))
    return rows


def main() -> None:
    photos = _photos()
    with tempfile.TemporaryDirectory() as folder:
        record = {part.__name__: part(photos, Path(folder)) for part in (stills, videos, raw)}
    store("benchmark/saving", None, record | {"data": label(DATA.value)})


if __name__ == "__main__":
    run_main(main)
