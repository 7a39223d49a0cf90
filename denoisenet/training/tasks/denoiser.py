"""The blind denoiser: its meter and its network learn side by side, from whole noisy pictures."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from keras import ops
from numpy.random import Generator

from denoisenet.arrays import Tensor
from denoisenet.datasets.noisy_pictures import noisy_picture, usable_cells
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.datasets.sources import read_pairs
from denoisenet.datasets.store import ImageStore, spool
from denoisenet.geometry import CELL
from denoisenet.models.base import ImageModel
from denoisenet.models.int8 import ROUNDED, Range
from denoisenet.models.metered import MeteredDenoiser
from denoisenet.training import noise_losses
from denoisenet.training.methods import DenoiserSettings
from denoisenet.training.task import Task
from denoisenet.training.tasks import common

_PICTURE_SIDE = 256
_WEIGHT_DECAY = 0.02
_RAISED_SHARE = 0.025
"""This share is told of too much noise, as by `--strength`, and must only keep its tone."""


@tf.function(jit_compile=True, autograph=False)
def _on_grid(values: Tensor, allowed: Range) -> Tensor:
    return tf.cast(ROUNDED.value(tf.cast(values, tf.float32), allowed), values.dtype)


@tf.function(jit_compile=True, autograph=False)
def _where_unclipped(gradient: Tensor, values: Tensor, allowed: Range) -> Tensor:
    return gradient * tf.cast((values >= allowed.low) & (values <= allowed.high), gradient.dtype)


def _rounded(values: Tensor, allowed: Range) -> Tensor:
    """`ROUNDED.value` as one operation each way, which saves a third of the network's time."""

    @tf.custom_gradient
    def rounded(values: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return _on_grid(values, allowed), lambda g: _where_unclipped(g, values, allowed)

    return rounded(values)


def _crops_per_picture(patch_size: int) -> int:
    """Four large crops would mostly repeat each other."""
    return 4 if 2 * patch_size <= _PICTURE_SIDE else 1


def _sample(
    store: ImageStore,
    pairs: ImageStore | None,
    patch_size: int,
    raised_share: float,
    rng: Generator,
) -> Batch:
    side = max(_PICTURE_SIDE, -(-patch_size // CELL) * CELL)
    strength = np.array(rng.uniform(1.3, 3) if rng.random() < raised_share else 1)
    draws = rng.random(1), strength, 0.9999 * rng.random((_crops_per_picture(patch_size), 2))
    parts = *noisy_picture(store, pairs, side, rng), usable_cells(side // CELL, rng), *draws
    return [part.astype(np.float32) for part in parts]


def _validation_sample(store: ImageStore, patch_size: int, rng: Generator) -> Batch:
    """Never a clean picture, whose PSNR swings by decibels over changes that nobody sees."""
    while True:
        sample = _sample(store, None, patch_size, 0, rng)
        if np.abs(sample[1]).mean() > 1 / 255:
            return sample


def _errors(model: ImageModel, side: int, *batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each picture's loss in the meter, and each crop's errors and noise."""
    noisy, noise, *_, strength, where = batch
    if isinstance(model, MeteredDenoiser):
        losses, told = noise_losses.meter_losses(model.meter, *batch[:-2])
        told = told._replace(variances=told.variances * ops.square(strength)[:, None, None])
        crops = noise_losses.cut(noisy, noise, told, where, side)
        errors = noise_losses.crop_errors(model.pyramid, crops, ROUNDED._replace(value=_rounded))
        is_raised = ops.repeat(strength > 1, _crops_per_picture(side))
        return losses, noise_losses.only_in_tone(errors, is_raised), crops.noise
    corners = noise_losses.crop_corners(where, noisy.shape[1], side)
    noisy, noise = (noise_losses.squares(part, corners, side) for part in (noisy, noise))
    inside = ops.clip(noisy, 0, 1)
    return 0, model.restore(inside) - inside + noise, noise


def make_task(settings: DenoiserSettings) -> Task:
    with common.bfloat16_if_native(settings):
        model = common.starting_denoiser(settings)
    training, validation = common.load_data(settings)
    folders = [Path(settings.pairs or "", name) for name in ("clean", "noisy")]
    pairs = spool(read_pairs(*folders)) if settings.pairs else None
    side = settings.patch_size
    errors = functools.partial(_errors, model, side)

    def by_picture(values: Tensor) -> Tensor:
        return ops.mean(ops.reshape(values, (-1, _crops_per_picture(side))), axis=1)

    def losses(*batch: Tensor) -> Tensor:
        in_meter, *crops = errors(*batch)
        return in_meter + by_picture(noise_losses.crop_losses(*crops))

    def squared_errors(*batch: Tensor) -> Tensor:
        return by_picture(ops.mean(ops.square(errors(*batch)[1]), axis=(1, 2, 3)))

    stage = common.unet_stage(
        model,
        settings,
        functools.partial(_sample, training, pairs, side, _RAISED_SHARE),
        losses,
        samples=-(-settings.batch_size // _crops_per_picture(side)),
        weight_decay=_WEIGHT_DECAY,
    )
    if isinstance(model, MeteredDenoiser):
        # One picture in a hundred would give half of the gradient's variance.
        stage.clipped = [part.trainable_variables for part in (model.meter, model.pyramid)]
    count = common.validation_count(settings, 200)
    held = stacked(functools.partial(_validation_sample, validation, side), count)(
        generator(settings.seed, Stream.VALIDATION)
    )
    measure = common.in_chunks(squared_errors, held, 8)
    fingerprint = training.fingerprint() + (pairs.fingerprint() if pairs else "")
    return Task(
        model, [stage], lambda: common.scores(measure()), held[0][:4], fingerprint, keep_best=True
    )
