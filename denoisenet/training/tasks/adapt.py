"""Fine-tunes a denoiser: on pairs, on synthetic damage, or on noisy images alone."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path

from keras import ops
from numpy.random import Generator

from denoisenet import corruptions
from denoisenet.arrays import Tensor, with_channels
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.datasets.scenes import turn
from denoisenet.datasets.sources import read_pairs
from denoisenet.datasets.splits import hold_out, load_split
from denoisenet.datasets.store import ImageStore, spool
from denoisenet.errors import DenoisenetError
from denoisenet.geometry import CELL
from denoisenet.inference.model import load
from denoisenet.models.base import ImageModel
from denoisenet.models.denoiser import Denoiser
from denoisenet.models.metered import MeteredDenoiser
from denoisenet.training import pairs
from denoisenet.training.frame_pairs import FramePairs, sequences_in
from denoisenet.training.methods import AdaptSettings
from denoisenet.training.noise_losses import meter_losses
from denoisenet.training.noisy_set import NoisySet
from denoisenet.training.self_supervision import BLIND_SPOT, RISK, Method
from denoisenet.training.task import Task
from denoisenet.training.tasks import common

_MakePair = Callable[[ImageStore, int, Generator], Batch]

_log = logging.getLogger(__name__)
_VALIDATION_SIDE = 128
_UPDATES_PER_TILE = 8
_LEAST_TILES = 32
_NEW_NETWORK_RATE = 2e-3
_MAX_CORRELATION = 0.2
"""Above it the validation loss prefers the worse model."""
_TRUSTED_PAIR_GAIN = 3.0
"""In dB. A smaller gain is partly that of scenes learned by heart."""
_MAX_LASTING = 0.15
_LEAST_FRAME_GAIN = 0.5
"""In dB. Held-out frames show the training scene, which alone brings up to about this much."""


def _denoise(model: ImageModel, images: Tensor) -> Tensor:
    """As in inference, what lies beyond black or white passes through."""
    if model.any_scale:
        return model.restore(images)
    inside = ops.clip(images, 0, 1)
    return model.restore(inside) + images - inside


def _meter_losses(model: ImageModel, noisy: Tensor, clean: Tensor) -> Tensor:
    """A meter must learn that new damage is noise, or the network would be told of none."""
    if not isinstance(model, MeteredDenoiser):
        return 0
    everywhere = ops.ones_like(noisy[..., :1])
    cells, never = everywhere[:, ::CELL, ::CELL], everywhere[:, 0, 0]
    return meter_losses(model.meter, noisy, noisy - clean, everywhere, cells, never)[0]


def _supervised(
    model: ImageModel,
    settings: AdaptSettings,
    stores: tuple[ImageStore, ImageStore],
    training_pair: _MakePair,
    validation_pair: _MakePair,
) -> Task:
    def sample(make_pair: _MakePair, store: ImageStore, side: int) -> Callable[[Generator], Batch]:
        side = store.fitting_side(side)
        return lambda rng: [with_channels(part, 3) for part in make_pair(store, side, rng)]

    denoise = functools.partial(_denoise, model)
    make_validation = stacked(
        sample(validation_pair, stores[1], _VALIDATION_SIDE), common.validation_count(settings, 200)
    )
    noisy, clean = make_validation(generator(settings.seed, Stream.VALIDATION))
    stage = common.unet_stage(
        model,
        settings,
        sample(training_pair, stores[0], settings.patch_size),
        lambda x, y: common.crop_rmse(denoise(x) - y) + _meter_losses(model, x, y),
    )
    validate = common.psnr_validation(denoise, noisy, clean)
    return Task(model, [stage], validate, noisy[:4], stores[0].fingerprint(), keep_best=True)


def _from_pairs(model: ImageModel, settings: AdaptSettings) -> Task:
    if settings.validation:
        raise DenoisenetError("--validation does not apply to pairs; some of them are held out")
    planes = spool(read_pairs(Path(str(settings.data)), Path(str(settings.noisy)))).planes
    store, training_pair = ImageStore(planes[: settings.max_images]), pairs.random_pair
    rng = generator(settings.seed, Stream.SPLIT, 1)
    if len(store) and pairs.is_noise(store, rng):
        store, training_pair = pairs.without_drift(store, rng), pairs.overlaid_pair
    elif len(store) and isinstance(model, MeteredDenoiser):
        _log.info("This damage follows from the picture and is no noise, so a new U-Net learns it.")
        rate = max(settings.learning_rate, _NEW_NETWORK_RATE)
        model, settings = Denoiser(), dataclasses.replace(settings, learning_rate=rate)
    stores = hold_out(store, settings.seed)
    task = _supervised(model, settings, stores, training_pair, pairs.random_pair)
    task.trusted_gain = _TRUSTED_PAIR_GAIN * (training_pair is pairs.overlaid_pair)
    return task


def _from_synthetic(model: ImageModel, settings: AdaptSettings) -> Task:
    corrupt = corruptions.parse(settings.noise or "any")

    def make_pair(store: ImageStore, size: int, rng: Generator) -> Batch:
        clean = turn(store.random_crop(size, rng), rng)
        return corrupt(clean, rng), clean

    return _supervised(model, settings, common.load_data(settings), make_pair, make_pair)


def _from_noisy(model: ImageModel, settings: AdaptSettings) -> Task:
    noisy, method = str(settings.noisy), settings.self_supervision
    if method == "blind_spot" or noisy.startswith(("tfds:", "feret:")):
        return _from_stills(model, settings)
    sequences, stills = sequences_in(Path(noisy))
    needs_frames = method == "frames" or any(picture.format == "video" for picture in sequences)
    if needs_frames or sum(picture.page_count for picture in sequences) > stills:
        if len((found := FramePairs(sequences, load(str(settings.init)))).store):
            _log.info("Learning from %d frames and their neighbours.", len(found.store))
            if stills:
                _log.warning("Left out %d images that belong to no sequence.", stills)
            return _from_frames(model, settings, found)
        if needs_frames:
            raise DenoisenetError(f"{noisy} holds no frames whose neighbours show the same scene")
    return _from_stills(model, settings)


def _from_frames(model: ImageModel, settings: AdaptSettings, found: FramePairs) -> Task:
    if settings.validation:
        raise DenoisenetError("--validation does not apply to frames; some of them are held out")
    stores = hold_out(ImageStore(found.store.planes[: settings.max_images]), settings.seed)
    task = _supervised(model, settings, stores, pairs.overlaid_pair, pairs.random_pair)
    task.least_gain = _LEAST_FRAME_GAIN
    if found.lasting_share > _MAX_LASTING:
        _log.warning(
            "Much of this noise lasts from frame to frame (%.0f%%), as a codec's or a fixed "
            "pattern does, so the frames would teach the model to keep it. Record without "
            "compression, or add clean pairs with --data.",
            100 * found.lasting_share,
        )
        task.stages = []
    return task


def _from_stills(model: ImageModel, settings: AdaptSettings) -> Task:
    if isinstance(model, MeteredDenoiser):
        model.meter.trainable = False  # it learns from true noise only
    stores = load_split(
        str(settings.noisy), settings.validation, settings.max_images, settings.seed
    )
    fixed = generator(settings.seed, Stream.VALIDATION)
    start = load(str(settings.init))
    most = max(_LEAST_TILES, common.expected_steps(settings) // _UPDATES_PER_TILE)
    training = NoisySet(stores[0], start, most, fixed)
    validation = NoisySet(stores[1], start, _LEAST_TILES, fixed)
    correlation = training.neighbour_correlation()
    too_correlated = correlation > _MAX_CORRELATION
    if too_correlated:
        _log.warning(
            "This noise is shared between neighbouring pixels (correlation %.2f), so noisy images "
            "alone could make the model worse. To improve on it, "
            "add clean pairs with --data, or give it a sequence.",
            correlation,
        )

    def sample(method: Method, images: NoisySet, side: int) -> Callable[[Generator], Batch]:
        side = images.store.fitting_side(side)

        def make(rng: Generator) -> Batch:
            parts = method.sample(images.random_crop(side, rng), rng)
            return [with_channels(part, 3) if part.shape[2] == 1 else part for part in parts]

        return make

    denoise = functools.partial(_denoise, model)
    stage = common.unet_stage(
        model,
        settings,
        sample(BLIND_SPOT, training, settings.patch_size),
        lambda *batch: ops.sqrt(BLIND_SPOT.losses(denoise, *batch) + common.ERROR_FLOOR),
    )
    count = common.validation_count(settings, 200)
    held = stacked(sample(RISK, validation, _VALIDATION_SIDE), count)(fixed)
    measure = common.in_chunks(functools.partial(RISK.losses, denoise), held, 16)
    return Task(
        model,
        [] if too_correlated else [stage],
        lambda: {"validation_loss": float(measure().mean())},
        held[0][:4],
        stores[0].fingerprint(),
        keep_best=True,
    )


def make_task(settings: AdaptSettings) -> Task:
    if settings.noisy and settings.noise:
        raise DenoisenetError("--noise damages clean images, so it does not go with --noisy")
    model = common.starting_denoiser(settings)
    if settings.noisy:
        return _from_pairs(model, settings) if settings.data else _from_noisy(model, settings)
    return _from_synthetic(model, settings)
