"""Writes an export, checks it against its source in a new process, and moves it into place."""

import contextlib
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from denoisenet import __version__
from denoisenet.arrays import Array
from denoisenet.catalog import describe
from denoisenet.corruptions import noise
from denoisenet.errors import DenoisenetError, needs_extra
from denoisenet.export import FORMATS
from denoisenet.geometry import Geometry
from denoisenet.io import atomic

_PROBE = "probe.npz"
_TOLERANCE = 0.5 / 255
_OUTLIER_SHARE = 1e-3
"""A threshold in a model can tip either way on a rounding error, at a few pixels."""


def export(
    model: str | Path,
    format: str,
    output: str | Path,
    *,
    sigma: float | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Exports a shipped model, a run folder or `"dct"`. Returns the notes stored with it."""
    output = Path(output)
    if format not in FORMATS:
        raise DenoisenetError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    description = describe(model, sigma)
    run = description.run
    atomic.refuse_existing(output, overwrite)
    if output.is_dir() and any(output.iterdir()) and not (output / "saved_model.pb").exists():
        raise DenoisenetError(
            f"{output} is a folder that holds no SavedModel, so it is not replaced"
        )
    if run and output.resolve() in (run.litert_file.resolve(), run.keras_file.resolve()):
        raise DenoisenetError(f"{output} is part of the model itself; choose another name")
    if format == "onnx":
        with needs_extra("onnx"):
            for module in ("onnxruntime", "tf2onnx"):
                importlib.import_module(module)

    from denoisenet.export.writers import WRITERS, restored

    source = description.keras_model()
    write, note = WRITERS[format]
    images = _probe_images(source.geometry)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export", dir=output.parent) as scratch:
        draft = Path(scratch, "export")
        with _writing(output):
            write(source, draft)
            np.savez(Path(scratch, _PROBE), *images)
        results, peaks = _run_elsewhere(format, draft)
        for image, result in zip(images, results, strict=True):
            _check(restored(source, image).numpy(), result)
        notes = _notes(source.geometry, images, peaks)
        with _writing(output):
            note(draft, json.dumps(notes, indent=1))
            _move_into_place(draft, output)
    return notes


@contextlib.contextmanager
def _writing(output: Path) -> Iterator[None]:
    """TensorFlow and its converters have exceptions of their own for a full disk."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise DenoisenetError(f"can't write {output}: {cause}") from error


def _move_into_place(draft: Path, output: Path) -> None:
    """A network disk may report that it is full only when a file is flushed."""
    for path in filter(Path.is_file, (draft, *draft.rglob("*"))):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    if output.is_dir() or (output.exists() and draft.is_dir()):
        if output.is_dir() and draft.is_dir():
            shutil.copymode(output, draft)
        output.rename(draft.with_name("replaced"))
    if draft.is_dir():
        draft.replace(output)
    else:
        with atomic.replacing(output) as partial:
            draft.replace(partial)


def _probe_images(geometry: Geometry) -> list[Array]:
    """Noisy textures: a grey pair of odd size, then a larger colour pair that shows the memory."""
    rng, side = np.random.default_rng(0), min(geometry.tile, 360)
    images = []
    for count, size, channels in ((2, (37, 51), 1), (2, (side, side - 1), 3)):
        shape = (*(geometry.size or size), channels)
        textures = [0.5 + 2 * noise.blur(noise.normal(rng, shape), 4) for _ in range(count)]
        images.append(noise.quantise(noise.gaussian(np.stack(textures), rng, 20)))
    return images


def _run_elsewhere(format: str, path: Path) -> tuple[list[Array], list[int]]:
    arrays = path.with_name(_PROBE)
    command = [
        sys.executable,
        "-P",
        "-m",
        "denoisenet.export.probe",
        format,
        str(path),
        str(arrays),
    ]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        cause = done.stderr.strip().splitlines()[-1:] or [f"exit status {done.returncode}"]
        raise DenoisenetError(f"the export does not run, so it was not written: {cause[0]}")
    with np.load(arrays) as results:
        return [results[name] for name in results], json.loads(done.stdout.splitlines()[-1])


def _check(expected: Array, result: Array) -> None:
    if (
        result.shape != expected.shape
        or np.mean(~(np.abs(result - expected) <= _TOLERANCE)) > _OUTLIER_SHARE
    ):
        raise DenoisenetError("the export disagrees with its source model, so it was not written")


def _notes(geometry: Geometry, images: list[Array], peaks: list[int]) -> dict[str, Any]:
    megapixels = images[1][..., 0].size / 1e6
    return {
        "denoisenet_version": __version__,
        "input": "image: float32, NxHxWxC, 0 to 1, with C 1 or 3",
        "output": "restored: the same shape and range",
        "fixed_size": geometry.size,
        "tile_overlap": geometry.overlap,
        "tile_offset_multiple": geometry.multiple,
        "megabytes_per_megapixel": None
        if geometry.size
        else round(max(peaks[1] - peaks[0], 0) / 1e6 / megapixels),
    }
