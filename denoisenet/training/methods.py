"""The settings of each training method. Each field that has a help text is a flag of `train`."""

import dataclasses
import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from denoisenet.errors import DenoisenetError


def _flag(default: Any, help: str, **limits: Any) -> Any:
    """`low` and `high` are inclusive, `above` and `below` exclusive; `choices` lists values."""
    return dataclasses.field(default=default, metadata={"help": help, **limits})


def _patch_size() -> Any:
    return _flag(64, "Side of the training patches.", low=1)


def _noise() -> Any:
    return _flag(None, "Synthetic damage, such as gauss:10-50+columns:5 or text.")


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


@dataclass(frozen=True)
class Settings:
    """What every method has."""

    task: ClassVar[str]
    """The module under `training/tasks` that sets the work up."""
    sources: ClassVar[tuple[str, ...]] = ("data",)
    """The settings that name training images. At least one must be given."""

    preset: str
    data: str | None = _flag(None, "Clean images: a folder, tfds:NAME or feret:DIR.")
    validation: str | None = _flag(None, "Clean validation images. Default: held out.")
    steps: int | None = _flag(None, "Number of updates.", low=1)
    minutes: float | None = _flag(None, "Training time, instead of --steps.", above=0)
    seed: int = _flag(0, "Seed of the weights, the patches and the noise.", low=0, high=2**32 - 1)
    max_images: int | None = _flag(None, "Train on at most this many images.", low=1)
    batch_size: int = _flag(8, "Patches in an update; for RPROP, images in a chunk.", low=1)
    learning_rate: float = _flag(1e-3, "Learning rate; for RPROP, the first step size.", above=0)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if getattr(self, field.name) is not None:
                _check(field, getattr(self, field.name))

    def unused(self) -> dict[str, str]:
        """The settings that have no effect beside the others, and why."""
        return {}


@dataclass(frozen=True)
class UNetSettings(Settings):
    init: str | None = _flag(None, "The shipped model or run to start from.")
    widths: str | None = _flag(None, "Channels at each level of a new U-Net, such as 32,64,96.")
    patch_size: int = _patch_size()
    network: str | None = None
    """The name of a model's class, where a preset trains another than the task's own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.widths is not None and not re.fullmatch(r"[1-9]\d*(, *[1-9]\d*)+", self.widths):
            raise DenoisenetError("--widths must be two or more positive numbers, such as 32,64,96")

    def network_arguments(self) -> dict[str, Any]:
        return {"widths": tuple(map(int, self.widths.split(",")))} if self.widths else {}

    def unused(self) -> dict[str, str]:
        return {"widths": "the model of --init has its own"} if self.init else {}


@dataclass(frozen=True)
class DenoiserSettings(UNetSettings):
    task = "denoiser"

    pairs: str | None = _flag(
        None, "Real pairs to learn from too: a folder with clean/ and noisy/."
    )
    blocks: str | None = _flag(
        None, "Residual blocks down and up at each level of a new denoiser, such as 1+2,1+1,1+1."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blocks is not None and not re.fullmatch(r"\d\+\d(, *\d\+\d){2}", self.blocks):
            raise DenoisenetError("--blocks must be three sums, such as 1+2,1+1,1+1")

    def network_arguments(self) -> dict[str, Any]:
        blocks = [tuple(map(int, b.split("+"))) for b in (self.blocks or "").split(",") if b]
        return super().network_arguments() | ({"blocks": blocks} if blocks else {})

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        return unused | {"blocks": unused["widths"]} if self.init else unused


@dataclass(frozen=True)
class InpainterSettings(UNetSettings):
    task = "inpainter"


@dataclass(frozen=True)
class AdaptSettings(UNetSettings):
    task = "adapt"
    sources = ("data", "noisy")

    noisy: str | None = _flag(None, "Noisy images or video, or images paired by name with --data.")
    noise: str | None = _noise()
    self_supervision: str | None = _flag(
        None,
        "How to learn from noise alone. Default: frames where most of --noisy is sequences.",
        choices=("frames", "blind_spot"),
    )

    def unused(self) -> dict[str, str]:
        supervised = {"self_supervision": "--data gives clean images"} if self.data else {}
        return super().unused() | supervised


@dataclass(frozen=True)
class DenseSettings(Settings):
    layers: int = _flag(1, "Hidden layers; an autoencoder mirrors them.", low=1)
    width: int = _flag(256, "Units in each hidden layer.", low=1)


@dataclass(frozen=True)
class ThesisSettings(DenseSettings):
    task = "thesis"

    patch_size: int = _patch_size()
    activation: str = _flag("relu", "Activation of the thesis's network.", choices=("relu", "tanh"))
    output_activation: str = _flag(
        "linear", "Activation of the thesis's output layer.", choices=("linear", "relu")
    )
    start_deviation: float | None = _flag(
        None, "Start from normal weights of this deviation. Default: Glorot's uniform.", above=0
    )
    dropout: float = _flag(0.0, "Share of hidden units dropped.", low=0, below=1)
    sigma: str = _flag("25", "Noise of the thesis's network: a level, or a range LOW-HIGH.")


@dataclass(frozen=True)
class SsdaSettings(DenseSettings):
    task = "autoencoder"

    noise: str | None = _noise()
    optimizer: str = _flag(
        "rprop_decay",
        "An autoencoder's optimizer.",
        choices=("rprop_decay", "rprop", "adam", "soap"),
    )
    centring: str = _flag(
        "mean", "What an autoencoder subtracts from its input.", choices=("mean", "none")
    )
    decay_lambda: float = _flag(0.05, "Weight of the decay or of the penalty.", low=0)
    max_step: float = _flag(0.01, "RPROP's largest step size.", above=0)
    sparsity_weight: float = _flag(0.0, "Weight of the KL sparsity term.", low=0)
    sparsity_target: float = _flag(
        0.05, "Mean activation that KL sparsity asks for.", above=0, below=1
    )
    feedback: int = _flag(0, "Times that an autoencoder's output is fed in again.", low=0)

    def unused(self) -> dict[str, str]:
        unused = {}
        if not self.optimizer.startswith("rprop"):
            unused["max_step"] = f"--optimizer is {self.optimizer}, not RPROP"
        if not self.sparsity_weight:
            unused["sparsity_target"] = "--sparsity_weight is 0"
        return unused


@dataclass(frozen=True)
class ZoneSsdaSettings(SsdaSettings):
    zone_size: int = _flag(16, "Side of each zone.", low=2)


@dataclass(frozen=True)
class PatchSsdaSettings(SsdaSettings):
    patch_size: int = _patch_size()
