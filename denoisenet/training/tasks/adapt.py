"""Fine-tunes a denoiser: on pairs, on synthetic damage, or on noisy images alone."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from keras import ops
from numpy.random import Generator

from denoisenet import corruptions
from denoisenet.arrays import Array, Tensor, with_channels
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.datasets.scenes import turn
from denoisenet.datasets.sources import read_pairs
from denoisenet.datasets.splits import hold_out, load_split
from denoisenet.datasets.store import ImageStore, spool
from denoisenet.errors import DenoisenetError
from denoisenet.models.base import ImageModel
from denoisenet.models.denoiser import Denoiser
from denoisenet.training.noise_model import NoiseModel
from denoisenet.training.self_supervision import METHODS
from denoisenet.training.settings import Settings
from denoisenet.training.task import Task
from denoisenet.training.tasks import common

_VALIDATION_SIDE = 96
_SIDE_MULTIPLE = 16
_MAX_CORRELATION = 0.2
"""On camera noise (0.6), every method lowered the PSNR while the validation loss improved."""


def _denoise(model: ImageModel, images: Tensor) -> Tensor:
    """As in inference, what lies beyond black or white passes through."""
    inside = ops.clip(images, 0, 1)
    return model.restore(inside) + images - inside


def _fitting_side(store: ImageStore, wanted: int) -> int:
    """A crop size that most of the data can fill, since mirrored noise is not real noise."""
    shapes = np.array([plane.pixels.shape[:2] for plane in store.planes])
    fits = np.quantile(shapes.min(axis=1), 0.1, weights=shapes.prod(axis=1), method="inverted_cdf")
    return max(_SIDE_MULTIPLE, min(wanted, int(fits)) // _SIDE_MULTIPLE * _SIDE_MULTIPLE)


def _flipped_crop(store: ImageStore, size: int, rng: Generator) -> Array:
    """Never turned: a sensor's rows and columns differ."""
    return store.random_crop(size, rng)[:: rng.choice((1, -1)), :: rng.choice((1, -1))]


def _supervised(
    model: ImageModel,
    settings: Settings,
    stores: tuple[ImageStore, ImageStore],
    make_pair: Callable[[ImageStore, int, Generator], Batch],
) -> Task:
    def sample(store: ImageStore, side: int) -> Callable[[Generator], Batch]:
        side = _fitting_side(store, side)
        return lambda rng: [with_channels(part, 3) for part in make_pair(store, side, rng)]

    denoise = functools.partial(_denoise, model)
    make_validation = stacked(
        sample(stores[1], _VALIDATION_SIDE), common.validation_count(settings, 200)
    )
    noisy, clean = make_validation(generator(settings.seed, Stream.VALIDATION))
    stage = common.unet_stage(
        model,
        settings,
        sample(stores[0], settings.patch_size),
        lambda x, y: common.crop_rmse(denoise(x) - y),
    )
    validate = common.psnr_validation(denoise, noisy, clean)
    return Task(model, [stage], validate, noisy[:4], stores[0].fingerprint(), keep_best=True)


def _from_pairs(model: ImageModel, settings: Settings) -> Task:
    if settings.validation:
        raise DenoisenetError("--validation does not apply to pairs; some of them are held out")
    planes = spool(read_pairs(Path(str(settings.data)), Path(str(settings.noisy)))).planes
    stores = hold_out(ImageStore(planes[: settings.max_images]), settings.seed)
    return _supervised(
        model, settings, stores, lambda *crop: np.split(_flipped_crop(*crop), 2, axis=2)
    )


def _from_synthetic(model: ImageModel, settings: Settings) -> Task:
    corrupt = corruptions.parse(settings.noise or "any")

    def make_pair(store: ImageStore, size: int, rng: Generator) -> Batch:
        clean = turn(store.random_crop(size, rng), rng)
        return corrupt(clean, rng), clean

    return _supervised(model, settings, common.load_data(settings), make_pair)


def _measure_noise(model: ImageModel, store: ImageStore, count: int, rng: Generator) -> NoiseModel:
    side = _fitting_side(store, 64)
    noisy = np.stack([store.random_crop(side, rng) for _ in range(count)])
    denoised = common.in_chunks(functools.partial(_denoise, model), [with_channels(noisy, 3)], 16)()
    return NoiseModel(noisy, with_channels(denoised, noisy.shape[3]))


def from_noisy(
    model: ImageModel, settings: Settings, max_correlation: float = _MAX_CORRELATION
) -> Task:
    training, validation = load_split(
        str(settings.noisy), settings.validation, settings.max_images, settings.seed
    )
    fixed, count = (
        generator(settings.seed, Stream.VALIDATION),
        common.validation_count(settings, 200),
    )
    noises = {}
    for channels in (1, 3):
        planes = [
            p for p in (*training.planes, *validation.planes) if p.pixels.shape[2] == channels
        ]
        if planes:
            noises[channels] = _measure_noise(model, ImageStore(planes), 2 * count, fixed)
    correlation = max(noise.neighbour_correlation() for noise in noises.values())
    if correlation > max_correlation:
        raise DenoisenetError(
            f"this noise is shared between neighbouring pixels (correlation {correlation:.2f}), "
            "so noisy images alone would make the model worse; use it as it is, or add --data pairs"
        )

    method = METHODS[settings.self_supervision]

    def sample(store: ImageStore, side: int) -> Callable[[Generator], Batch]:
        side = _fitting_side(store, side)

        def make(rng: Generator) -> Batch:
            noisy = _flipped_crop(store, side, rng)
            parts = method.sample(noisy, noises[noisy.shape[2]], rng)
            return [with_channels(part, 3) if part.shape[2] == 1 else part for part in parts]

        return make

    denoise = functools.partial(_denoise, model)
    stage = common.unet_stage(
        model,
        settings,
        sample(training, settings.patch_size),
        functools.partial(method.losses, denoise),
    )
    held = stacked(sample(validation, _VALIDATION_SIDE), count)(fixed)
    measure = common.in_chunks(functools.partial(method.losses, denoise), held, 16)
    preview = np.stack(
        [with_channels(validation.random_crop(held[0].shape[1], fixed), 3) for _ in range(4)]
    )
    return Task(
        model,
        [stage],
        lambda: {"validation_loss": float(measure().mean())},
        preview,
        training.fingerprint(),
        keep_best=True,
    )


def make_task(settings: Settings) -> Task:
    if settings.noisy and settings.noise:
        raise DenoisenetError("--noise damages clean images, so it does not go with --noisy")
    model = common.starting_model(settings, Denoiser)
    if settings.noisy:
        return _from_pairs(model, settings) if settings.data else from_noisy(model, settings)
    return _from_synthetic(model, settings)
