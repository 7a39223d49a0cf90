"""The blind inpainter: its finder and its filler learn side by side."""

import functools

import numpy as np
from keras import ops
from numpy.random import Generator
from scipy import ndimage

from denoisenet.arrays import Tensor, with_channels
from denoisenet.corruptions import blind, noise, overlays
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.datasets.scenes import random_scene
from denoisenet.datasets.store import ImageStore
from denoisenet.models.inpainter import Inpainter
from denoisenet.training.methods import InpainterSettings
from denoisenet.training.task import Task
from denoisenet.training.tasks import common

_FAINTEST_MARK = 4 / 255


def _sample(store: ImageStore, size: int, rng: Generator) -> Batch:
    """The marked image, the clean one, where the marks are, a user's mask, and a blind flag."""
    clean = random_scene(store, size, rng, marks=False)
    if rng.random() < 0.08:
        clean = noise.quantise(noise.gaussian(clean, rng, rng.uniform(1, 8)))
    marked, stencil = blind.any_marks(clean, rng)
    marked = noise.quantise(marked)
    visible = np.abs(marked - clean).max(axis=-1, keepdims=True) > _FAINTEST_MARK
    if rng.random() < 0.08:
        marked = noise.compress(marked, int(rng.integers(75, 98)))
    mask = stencil > 0
    if rng.random() < 0.25:
        mask = ndimage.binary_dilation(mask, np.ones((3, 3, 1), bool))
    if rng.random() < 0.25 or not mask.any():
        mask |= overlays.holes(size, size, rng) > 0
    is_blind = np.full((1, 1, 1), rng.random() < 0.6)
    parts = with_channels(marked, 3), with_channels(clean, 3), visible, mask, is_blind
    return [part.astype(np.float32) for part in parts]


def _losses(
    model: Inpainter,
    marked: Tensor,
    clean: Tensor,
    visible: Tensor,
    given: Tensor,
    is_blind: Tensor,
) -> Tensor:
    odds = model.find(marked)
    # To miss a mark costs more the stronger it is; to repair a clean pixel costs little.
    weight = 1 + 8 * ops.mean(ops.abs(marked - clean), axis=3, keepdims=True)
    finding = ops.mean(
        weight * ops.binary_crossentropy(visible, odds, from_logits=True), axis=(1, 2, 3)
    )
    odds = ops.stop_gradient(odds)
    mask = is_blind * model.found(odds) + (1 - is_blind) * given
    return finding + common.crop_rmse(mask * (model.fill(marked, mask, is_blind, odds) - clean))


def make_task(settings: InpainterSettings) -> Task:
    model = common.starting_model(settings, Inpainter)
    training, validation = common.load_data(settings)
    make_validation = stacked(
        functools.partial(_sample, validation, 96), common.validation_count(settings, 300)
    )
    marked, clean, *_ = make_validation(generator(settings.seed, Stream.VALIDATION))
    stage = common.unet_stage(
        model,
        settings,
        functools.partial(_sample, training, settings.patch_size),
        functools.partial(_losses, model),
    )
    validate = common.psnr_validation(model, marked, clean)
    return Task(model, [stage], validate, marked[:4], training.fingerprint(), keep_best=True)
