"""The blind denoiser: varied scenes under every kind of noise."""

import functools

from numpy.random import Generator

from denoisenet.arrays import with_channels
from denoisenet.corruptions import blind
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.datasets.scenes import random_scene
from denoisenet.datasets.store import ImageStore
from denoisenet.models.denoiser import Denoiser
from denoisenet.training.methods import DenoiserSettings
from denoisenet.training.task import Task
from denoisenet.training.tasks import common


def _sample(store: ImageStore, size: int, rng: Generator) -> Batch:
    clean = random_scene(store, size, rng, marks=True)
    return with_channels(blind.any_noise(clean, rng), 3), with_channels(clean, 3)


def make_task(settings: DenoiserSettings) -> Task:
    model = common.starting_model(settings, Denoiser)
    training, validation = common.load_data(settings)
    make_validation = stacked(
        functools.partial(_sample, validation, 96), common.validation_count(settings, 400)
    )
    noisy, clean = make_validation(generator(settings.seed, Stream.VALIDATION))
    stage = common.unet_stage(
        model,
        settings,
        functools.partial(_sample, training, settings.patch_size),
        lambda inputs, targets: common.crop_rmse(model.restore(inputs) - targets),
    )
    validate = common.psnr_validation(model.restore, noisy, clean)
    return Task(model, [stage], validate, noisy[:4], training.fingerprint(), keep_best=True)
