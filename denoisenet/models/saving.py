"""Saves and loads `.keras` files."""

import importlib
import json
import pkgutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras

from denoisenet import models
from denoisenet.errors import DenoisenetError, reading
from denoisenet.io import atomic
from denoisenet.models.base import ImageModel


def model_class(name: str) -> type[ImageModel]:
    """Any model that a file of this package registers with Keras."""
    for module in pkgutil.iter_modules(models.__path__, f"{models.__name__}."):
        importlib.import_module(module.name)
    kind = keras.saving.get_registered_object(f"denoisenet>{name}")
    if not (isinstance(kind, type) and issubclass(kind, ImageModel)):
        raise DenoisenetError(f"{name!r} is not a denoisenet model")
    return kind


def save_model(model: ImageModel, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.keras"))
        atomic.write_bytes(path, Path(folder, "model.keras").read_bytes())


def load_model(path: Path) -> ImageModel:
    """Builds one of our own classes from plain values, so the file can name no code to run."""
    with reading(path):
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("config.json"))
        kind = model_class(saved["class_name"])
        model = kind(**{name: _plain(value) for name, value in saved["config"].items()})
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
