"""Saves and loads `.keras` files."""

import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from denoisenet.errors import DenoisenetError, reading
from denoisenet.io import atomic
from denoisenet.models.autoencoder import PatchSsda, Ssda, ZoneSsda
from denoisenet.models.base import ImageModel
from denoisenet.models.denoiser import Denoiser
from denoisenet.models.inpainter import Inpainter
from denoisenet.models.mlp import PatchMlp

_CLASSES = {
    kind.__name__: kind for kind in (Denoiser, Inpainter, PatchMlp, Ssda, PatchSsda, ZoneSsda)
}


def save_model(model: ImageModel, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.keras"))
        atomic.write_bytes(path, Path(folder, "model.keras").read_bytes())


def load_model(path: Path) -> ImageModel:
    """Builds one of our own classes from plain values, so the file can name no code to run."""
    with reading(path):
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("config.json"))
        if saved["class_name"] not in _CLASSES:
            raise DenoisenetError(f"{saved['class_name']!r} is not a denoisenet model")
        model = _CLASSES[saved["class_name"]](**{k: _plain(v) for k, v in saved["config"].items()})
        model.load_weights(path)
    return model


def _plain(value: object) -> Any:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["config"]["value"]
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if not isinstance(value, int | float | str):
        raise DenoisenetError("its configuration holds an object where a plain value belongs")
    return value
