"""Everything that decides a training run, and the presets. Each field is a flag of `train`."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from denoisenet.errors import DenoisenetError


def _setting(default: Any, help: str, **limits: Any) -> Any:
    """`low` and `high` are inclusive, `above` and `below` exclusive; `choices` lists values."""
    return dataclasses.field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Settings:
    preset: str = "adapt"
    data: str | None = _setting(None, "Clean images: a folder, tfds:NAME or feret:DIR.")
    noisy: str | None = _setting(None, "Noisy images: alone, or paired by name with --data.")
    validation: str | None = _setting(None, "Clean validation images. Default: held out.")
    noise: str | None = _setting(None, "Synthetic damage, such as gauss:10-50+columns:5 or text.")
    init: str | None = _setting(None, "The shipped model or run to start from.")
    steps: int | None = _setting(None, "Number of updates.", low=1)
    minutes: float | None = _setting(None, "Training time, instead of --steps.", above=0)
    seed: int = _setting(
        0, "Seed of the weights, the patches and the noise.", low=0, high=2**32 - 1
    )
    max_images: int | None = _setting(None, "Train on at most this many images.", low=1)
    batch_size: int = _setting(8, "Patches in an update; for RPROP, images in a chunk.", low=1)
    learning_rate: float = _setting(1e-3, "Learning rate; for RPROP, the first step size.", above=0)
    patch_size: int = _setting(64, "Side of the training patches.", low=1)
    layers: int = _setting(1, "Hidden layers; an autoencoder mirrors them.", low=1)
    width: int = _setting(256, "Units in each hidden layer.", low=1)
    activation: str = _setting(
        "relu", "Activation of the thesis's network.", choices=("relu", "tanh")
    )
    output_activation: str = _setting(
        "linear", "Activation of the thesis's output layer.", choices=("linear", "relu")
    )
    start_deviation: float | None = _setting(
        None, "Start from normal weights of this deviation. Default: Glorot's uniform.", above=0
    )
    dropout: float = _setting(0.0, "Share of hidden units dropped.", low=0, below=1)
    sigma: str = _setting("25", "Noise of the thesis's network: a level, or a range LOW-HIGH.")
    optimizer: str = _setting(
        "rprop_decay",
        "An autoencoder's optimizer.",
        choices=("rprop_decay", "rprop", "adam", "soap"),
    )
    centring: str = _setting(
        "mean", "What an autoencoder subtracts from its input.", choices=("mean", "none")
    )
    decay_lambda: float = _setting(0.05, "Weight of the decay or of the penalty.", low=0)
    max_step: float = _setting(0.01, "RPROP's largest step size.", above=0)
    sparsity_weight: float = _setting(0.0, "Weight of the KL sparsity term.", low=0)
    sparsity_target: float = _setting(
        0.05, "Mean activation that KL sparsity asks for.", above=0, below=1
    )
    feedback: int = _setting(0, "Times that an autoencoder's output is fed in again.", low=0)
    zone_size: int = _setting(16, "Side of each zone.", low=2)
    self_supervision: str = _setting(
        "blind_spot",
        "How to learn from noisy images alone.",
        choices=("neighbours", "recorrupted", "blind_spot"),
    )


@dataclass(frozen=True)
class Preset:
    summary: str
    method: str
    """The module under `training/tasks` that sets the work up."""
    values: dict[str, Any]
    """The settings that apply, beyond the common ones, with their defaults."""


_COMMON = ("data", "validation", "steps", "minutes", "seed", "max_images")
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
    "steps": 300,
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

PRESETS = {
    "adapt": Preset(
        "Fine-tunes the shipped denoiser to your images (the default)",
        "adapt",
        _UNET
        | {
            "minutes": 5.0,
            "learning_rate": 1.5e-4,
            "init": "denoise",
            "noisy": None,
            "noise": None,
            "self_supervision": "blind_spot",
        },
    ),
    "denoise": Preset("The blind denoiser, from a random start", "denoiser", _UNET),
    "inpaint": Preset("The blind inpainter, from a random start", "inpainter", _UNET),
    "thesis_relu": Preset(
        "Groenbroek's patch MLP with ReLU",
        "thesis",
        _THESIS | {"activation": "relu", "dropout": 0.0, "learning_rate": 1e-5},
    ),
    "thesis_tanh": Preset(
        "Groenbroek's patch MLP with TanH",
        "thesis",
        _THESIS | {"activation": "tanh", "dropout": 0.3, "learning_rate": 1e-3},
    ),
    "ssda": Preset(
        "Skribtsov and Surikov's autoencoder, for aligned grey images",
        "autoencoder",
        _AUTOENCODER | {"width": 512, "decay_lambda": 0.05, "max_step": 0.1},
    ),
    "ssda_zones": Preset(
        "An autoencoder for each overlapping zone of aligned grey images",
        "autoencoder",
        _AUTOENCODER | {"width": 64, "decay_lambda": 0.001, "zone_size": 12},
    ),
    "ssda_xie": Preset(
        "Xie, Xu and Chen's patch autoencoder, for one known kind of damage",
        "autoencoder",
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


def flag_fields() -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(Settings) if field.metadata]


def _check(field: dataclasses.Field[Any], value: Any) -> None:
    limits = field.metadata
    if "choices" in limits and value not in limits["choices"]:
        raise DenoisenetError(f"--{field.name} must be one of {', '.join(limits['choices'])}")
    if isinstance(value, float) and not math.isfinite(value):
        raise DenoisenetError(f"--{field.name} must be a finite number")
    for name, words, holds in (
        ("low", "at least", lambda limit: value >= limit),
        ("high", "at most", lambda limit: value <= limit),
        ("above", "above", lambda limit: value > limit),
        ("below", "below", lambda limit: value < limit),
    ):
        if name in limits and not holds(limits[name]):
            raise DenoisenetError(f"--{field.name} must be {words} {limits[name]}, not {value}")


def make_settings(preset: str = "adapt", **given: Any) -> Settings:
    """The preset with `given` on top; None counts as not given."""
    if preset not in PRESETS:
        raise DenoisenetError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    given = {name: value for name, value in given.items() if value is not None}
    values = dict(PRESETS[preset].values)
    for name in given:
        if name not in values and name not in _COMMON:
            raise DenoisenetError(f"--{name} does not apply to the preset {preset}")
    if "steps" in given and "minutes" in given:
        raise DenoisenetError("give --steps or --minutes, not both")
    if "steps" in given or "minutes" in given:
        values |= {"steps": None, "minutes": None}
    paths: dict[str, Any] = {
        name: str(given[name]) for name in ("data", "noisy", "validation", "init") if name in given
    }
    settings = Settings(preset, **(values | given | paths))
    for field in flag_fields():
        if getattr(settings, field.name) is not None:
            _check(field, getattr(settings, field.name))
    if not settings.data and not settings.noisy:
        raise DenoisenetError(
            "name the training images with --data" + " or --noisy" * (preset == "adapt")
        )
    return settings


def applicable(settings: Settings) -> dict[str, Any]:
    """The settings that the preset reads, as a run folder records them."""
    names = {"preset", *_COMMON, *PRESETS[settings.preset].values}
    return {name: value for name, value in dataclasses.asdict(settings).items() if name in names}
