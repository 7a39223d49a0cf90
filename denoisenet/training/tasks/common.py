"""Parts that several training methods share."""

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator
from typing import TypeVar, cast

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy._core._multiarray_umath import __cpu_features__
from numpy.random import Generator

from denoisenet.arrays import Array, Tensor
from denoisenet.datasets.pipelines import Batch, fresh_batches, stacked
from denoisenet.datasets.splits import load_split
from denoisenet.datasets.store import ImageStore
from denoisenet.errors import DenoisenetError
from denoisenet.models.base import ImageModel
from denoisenet.models.denoiser import Denoiser
from denoisenet.models.metered import MeteredDenoiser
from denoisenet.models.saving import load_model, model_class
from denoisenet.optimizers import Soap
from denoisenet.runs import find_run
from denoisenet.training.methods import Settings, UNetSettings
from denoisenet.training.task import Stage

UNetModel = TypeVar("UNetModel", bound=ImageModel)

_WARM_UP_STEPS = 50
_WARM_UP_SHARE = 0.1
ERROR_FLOOR = 1e-6
"""Added to a crop's mean squared error, which keeps roots and logarithms of it tame."""


@contextlib.contextmanager
def bfloat16_if_native(settings: UNetSettings) -> Iterator[None]:
    """The networks of format 1 know only float32."""
    is_able = not settings.init or find_run(settings.init).interface() in ("metered", "retouch")
    before = keras.config.dtype_policy()
    # Only oneDNN has quick kernels for it.
    is_quick = __cpu_features__.get("AVX512BF16") and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    if is_able and is_quick:
        keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def load_data(settings: Settings, *, regions: bool = True) -> tuple[ImageStore, ImageStore]:
    return load_split(
        str(settings.data), settings.validation, settings.max_images, settings.seed, regions=regions
    )


def starting_model(settings: UNetSettings, kind: type[UNetModel]) -> UNetModel:
    """The model that `--init` names, or a new one."""
    if settings.network:
        kind = cast(type[UNetModel], model_class(settings.network))
    arguments = settings.network_arguments()
    for name in arguments.keys() - inspect.signature(kind).parameters.keys():
        raise DenoisenetError(f"--{name} does not apply to a {kind.__name__}")
    model = load_model(find_run(settings.init).keras_file) if settings.init else kind(**arguments)
    if not isinstance(model, kind):
        raise DenoisenetError(
            f"--init {settings.init} is a {type(model).__name__}, not a {kind.__name__}"
        )
    if settings.patch_size % model.geometry.multiple:
        raise DenoisenetError(f"--patch_size must be a multiple of {model.geometry.multiple}")
    return model


def starting_denoiser(settings: UNetSettings) -> ImageModel:
    """A new one is metered, but `--init` may also name a plain U-Net."""
    is_plain = settings.init and find_run(settings.init).interface() == "plain"
    return starting_model(settings, Denoiser if is_plain else MeteredDenoiser)


def crop_rmse(error: Tensor) -> Tensor:
    """Each crop's root mean square, which lets mild noise weigh as much as heavy noise."""
    return ops.sqrt(ops.mean(ops.square(error), axis=(1, 2, 3)) + ERROR_FLOOR)


def unet_stage(
    model: ImageModel,
    settings: Settings,
    make_sample: Callable[[Generator], Batch],
    sample_losses: Callable[..., Tensor],
    *,
    samples: int | None = None,
    weight_decay: float | None = None,
) -> Stage:
    """SOAP with a warm-up, then a linear decay to zero. `samples` replaces the batch size."""
    count = samples or settings.batch_size
    optimizer = Soap(settings.learning_rate, weight_decay=weight_decay)
    optimizer.exclude_from_weight_decay([v for v in model.trainable_variables if v.ndim == 1])

    def rate(step: int, done: float) -> float:
        warm_up = max((step + 1) / _WARM_UP_STEPS, done / _WARM_UP_SHARE)
        return settings.learning_rate * min(warm_up, 1 - done)

    return Stage(
        model.trainable_variables,
        optimizer,
        fresh_batches(stacked(make_sample, count), settings.seed),
        lambda *batch: sample_losses(*batch) / count,
        rate=rate,
    )


def in_chunks(function: Callable[..., Tensor], arrays: Batch, size: int) -> Callable[[], Array]:
    """Returns a call that applies `function` to the rows of `arrays`, in chunks of about `size`."""
    compiled = tf.function(function, autograph=False, reduce_retracing=True)
    count = max(1, len(arrays[0]) // max(size, 2))  # oneDNN is very slow on a batch of one
    chunks = list(zip(*(np.array_split(array, count) for array in arrays), strict=True))
    return lambda: np.concatenate([compiled(*chunk) for chunk in chunks])


def scores(mean_squared_errors: Array) -> dict[str, float]:
    psnr = -10 * np.log10(mean_squared_errors + ERROR_FLOOR)
    return {
        "validation_loss": float(mean_squared_errors.mean()),
        "validation_psnr": float(psnr.mean()),
    }


def psnr_validation(
    restore: Callable[[Tensor], Tensor], damaged: Array, clean: Array
) -> Callable[[], dict[str, float]]:
    def errors(inputs: Tensor, targets: Tensor) -> Tensor:
        return ops.mean(ops.square(restore(inputs) - targets), axis=(1, 2, 3))

    measure = in_chunks(errors, (damaged, clean), 2**17 // damaged[0, ..., 0].size)
    return lambda: scores(measure())


def expected_steps(settings: Settings) -> int:
    """Roughly, for a run that ends by the clock."""
    return settings.steps or int(500 * (settings.minutes or 0))


def validation_count(settings: Settings, most: int) -> int:
    """Crops to validate on: few enough that validation stays a small part of a short run."""
    return int(np.clip(expected_steps(settings) // 20, 8, most))
