"""The presets, and `make_settings`, which lays a user's flags over one."""

import dataclasses
import os
import typing
from dataclasses import dataclass
from typing import Any

from denoisenet.errors import DenoisenetError
from denoisenet.training.methods import (
    AdaptSettings,
    DenoiserSettings,
    InpainterSettings,
    PatchSsdaSettings,
    Settings,
    SsdaSettings,
    ThesisSettings,
    ZoneSsdaSettings,
)


@dataclass(frozen=True)
class Preset:
    summary: str
    method: type[Settings]
    values: dict[str, Any]
    """These replace the method's defaults."""

    def flags(self) -> dict[str, Any]:
        """The flags that have a value and an effect when the user gives none."""
        settings = self.method("", **self.values)
        shown = flag_fields(self.method).keys() - settings.unused().keys()
        return {n: v for n, v in applicable(settings).items() if n in shown and v is not None}


_THESIS = {
    "steps": 20_000,
    "max_images": 5000,
    "batch_size": 300,
    "patch_size": 15,
    "layers": 1,
    "width": 256,
    "sigma": "25",
    "output_activation": "linear",
    "start_deviation": None,
}
_AUTOENCODER = {
    "steps": 200,
    "batch_size": 512,
    "learning_rate": 1e-3,
    "layers": 1,
    "noise": None,
    "feedback": 0,
    "centring": "mean",
    "optimizer": "rprop_decay",
    "max_step": 0.01,
    "sparsity_weight": 0.0,
    "sparsity_target": 0.05,
}
_UNET = {"batch_size": 16, "patch_size": 64, "learning_rate": 7e-4, "init": None, "minutes": 60.0}
_DENOISER = _UNET | {"learning_rate": 2e-3}

PRESETS = {
    "adapt": Preset(
        "Fine-tunes the shipped denoiser to your images (the default)",
        AdaptSettings,
        _UNET
        | {
            "minutes": 5.0,
            "batch_size": 4,
            "patch_size": 128,
            "learning_rate": 1.5e-4,
            "init": "denoise",
            "noisy": None,
            "noise": None,
            "self_supervision": None,
        },
    ),
    "denoise": Preset("The blind denoiser, from a random start", DenoiserSettings, _DENOISER),
    "denoise_fast": Preset(
        "A smaller blind denoiser, from a random start",
        DenoiserSettings,
        _DENOISER | {"widths": "32,48,96", "blocks": "1+1,1+1,1+0"},
    ),
    "inpaint": Preset(
        "The blind inpainter, from a random start",
        InpainterSettings,
        _UNET | {"batch_size": 4, "patch_size": 128, "learning_rate": 2e-3},
    ),
    "thesis_relu": Preset(
        "Groenbroek's patch MLP with ReLU",
        ThesisSettings,
        _THESIS | {"activation": "relu", "dropout": 0.0, "learning_rate": 1e-5},
    ),
    "thesis_tanh": Preset(
        "Groenbroek's patch MLP with TanH",
        ThesisSettings,
        _THESIS | {"activation": "tanh", "dropout": 0.3, "learning_rate": 1e-3},
    ),
    "ssda": Preset(
        "Skribtsov and Surikov's autoencoder, for aligned grey images",
        SsdaSettings,
        _AUTOENCODER | {"width": 512, "decay_lambda": 0.05, "max_step": 0.1},
    ),
    "ssda_zones": Preset(
        "An autoencoder for each overlapping zone of aligned grey images",
        ZoneSsdaSettings,
        _AUTOENCODER | {"width": 64, "decay_lambda": 0.01, "zone_size": 12},
    ),
    "ssda_xie": Preset(
        "Xie, Xu and Chen's patch autoencoder, for one known kind of damage",
        PatchSsdaSettings,
        _AUTOENCODER
        | {
            "steps": 4000,
            "batch_size": 256,
            "optimizer": "soap",
            "learning_rate": 3e-3,
            "layers": 2,
            "width": 360,
            "patch_size": 12,
            "noise": "gauss:50",
            "decay_lambda": 1e-6,
            "sparsity_weight": 0.001,
        },
    ),
}


def flag_fields(*methods: type[Settings]) -> dict[str, tuple[Any, dict[str, Any]]]:
    """The type, and the help and limits, of each flag of these methods, or else of every preset."""
    flags = {}
    for method in methods or (preset.method for preset in PRESETS.values()):
        for field in dataclasses.fields(method):
            if field.metadata:
                kind = (typing.get_args(field.type) or [field.type])[0]
                flags[field.name] = kind, dict(field.metadata)
    return flags


def make_settings(preset: str = "adapt", **given: Any) -> Any:
    """The settings of the preset's method, with `given` on top; None counts as not given."""
    if preset not in PRESETS:
        raise DenoisenetError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    method, values = PRESETS[preset].method, dict(PRESETS[preset].values)
    given = {name: _plain(value) for name, value in given.items() if value is not None}
    for name in given.keys() - flag_fields(method).keys():
        raise DenoisenetError(f"--{name} does not apply to the preset {preset}")
    if "steps" in given and "minutes" in given:
        raise DenoisenetError("give --steps or --minutes, not both")
    if "steps" in given or "minutes" in given:
        values |= {"steps": None, "minutes": None}
    settings = method(preset, **values | given)
    for name, reason in settings.unused().items():
        if name in given:
            raise DenoisenetError(f"--{name} does not apply, as {reason}")
    if not any(getattr(settings, name) for name in method.sources):
        raise DenoisenetError(f"name the training images with --{' or --'.join(method.sources)}")
    return settings


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def applicable(settings: Settings) -> dict[str, Any]:
    """The settings as a run folder records them."""
    return dataclasses.asdict(settings)
