"""Skribtsov and Surikov's training (equations 5 and 6), with stacking and KL sparsity.

The loss of an update is half the sum of squared errors over its samples, on 0-to-1 pixels.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.random import Generator

from denoisenet import corruptions
from denoisenet.arrays import Array, Tensor, with_channels
from denoisenet.datasets.pipelines import (
    Batch,
    Stream,
    fresh_batches,
    generator,
    numbered_batches,
    stacked,
)
from denoisenet.datasets.store import ImageStore
from denoisenet.errors import DenoisenetError
from denoisenet.models.autoencoder import Autoencoder, PatchSsda, Ssda, ZoneSsda
from denoisenet.optimizers import Rprop, RpropDecay, Soap
from denoisenet.training.methods import PatchSsdaSettings, SsdaSettings, ZoneSsdaSettings
from denoisenet.training.task import Stage, Task
from denoisenet.training.tasks import common

_MINI_BATCH = {"adam": keras.optimizers.Adam, "soap": Soap}
_PRETRAINING_SHARE = 0.5
_MAX_WEIGHTS = 500_000_000
_MAX_CACHED_PIXELS = 100_000_000
_SCENE = 48
"""Patches are cut from damaged crops of this size, so that lettering has its usual density."""
_PATCHES_PER_SCENE = 32


def _grey(image: Array) -> Array:
    return with_channels(image, 1).clip(0, 1)


class _Samples:
    """Pairs of input and target: whole grey images or, for `ssda_xie`, patches."""

    def __init__(self, store: ImageStore, settings: SsdaSettings) -> None:
        self.store, self.settings = store, settings
        self.corrupt = (
            corruptions.parse(settings.noise) if settings.noise else lambda image, rng: image
        )
        self.patch_size = settings.patch_size if isinstance(settings, PatchSsdaSettings) else 0
        self.of_patches = self.patch_size > 0
        self.full_batch = settings.optimizer not in _MINI_BATCH
        size = settings.batch_size
        self.chunks = -(-len(store) // size) if self.full_batch else 1
        self.per_update = len(store) if self.full_batch else size
        if self.of_patches and self.full_batch:
            raise DenoisenetError(
                "ssda_xie draws new patches for each update, so it needs --optimizer soap or adam"
            )

    def pair(self, clean: Array, rng: Generator) -> Batch:
        clean = _grey(clean)
        return self.corrupt(clean, rng), clean

    def scene(self, rng: Generator) -> Batch:
        return self.pair(self.store.random_crop(max(_SCENE, self.patch_size), rng), rng)

    def images(self, indices: Sequence[int], stream: Stream) -> Batch:
        """Each image always gets the same noise, as RPROP needs a fixed objective."""
        pairs = [
            self.pair(self.store[i], generator(self.settings.seed, stream, i)) for i in indices
        ]
        return [np.stack(part) for part in zip(*pairs, strict=True)]

    def _patches(self, rng: Generator) -> Batch:
        count, size = self.settings.batch_size, self.patch_size
        scenes = stacked(self.scene, -(-count // _PATCHES_PER_SCENE))(rng)
        tops, lefts = rng.integers(scenes[0].shape[1] - size + 1, size=(2, count))
        windows = (
            np.lib.stride_tricks.sliding_window_view(s[..., 0], (size, size), (1, 2))
            for s in scenes
        )
        return [w[np.arange(count) // _PATCHES_PER_SCENE, tops, lefts][..., None] for w in windows]

    def batches(self, first_step: int) -> tf.data.Dataset:
        size, seed = self.settings.batch_size, self.settings.seed
        if self.of_patches:
            return fresh_batches(self._patches, seed)(first_step)
        if not self.full_batch:
            draw = stacked(
                lambda rng: self.pair(self.store[int(rng.integers(len(self.store)))], rng), size
            )
            return fresh_batches(draw, seed)(first_step)

        def chunk(number: int) -> Batch:
            return self.images(range(len(self.store))[number * size :][:size], Stream.TRAINING)

        chunks = numbered_batches(lambda index: chunk(index % self.chunks), 0)
        fits = len(self.store) * self.store[0].size <= _MAX_CACHED_PIXELS
        return chunks.take(self.chunks).cache().repeat() if fits else chunks

    def mean(self) -> Array:
        """The mean clean sample. Patches lie anywhere, so theirs is one grey."""
        greys = (_grey(self.store[index]) for index in range(len(self.store)))
        if self.of_patches:
            size = self.patch_size
            return np.full((size, size, 1), np.mean([grey.mean() for grey in greys]))
        return sum(greys, np.zeros(())) / len(self.store)


def _make_model(settings: SsdaSettings, stores: Sequence[ImageStore]) -> Autoencoder:
    stack = [settings.width] * settings.layers, settings.feedback, settings.centring == "mean"
    if isinstance(settings, PatchSsdaSettings):
        return PatchSsda(settings.patch_size, *stack)
    sizes = sorted({plane.pixels.shape[:2] for store in stores for plane in store.planes})
    if len(sizes) > 1:
        found = " and ".join(f"{width}x{height}" for height, width in sizes[:2])
        raise DenoisenetError(
            f"{settings.preset} needs aligned images of one size, but found {found}"
        )
    if _MINI_BATCH.get(settings.optimizer) is Soap:  # its covariances grow with the area squared
        raise DenoisenetError(f"--optimizer {settings.optimizer} is for ssda_xie only")
    zones = isinstance(settings, ZoneSsdaSettings)
    if (8 if zones else 2) * np.prod(sizes[0]) * settings.width > _MAX_WEIGHTS:
        raise DenoisenetError(
            f"that needs over {_MAX_WEIGHTS:,} weights; use smaller images or a lower --width"
        )
    if isinstance(settings, ZoneSsdaSettings):
        return ZoneSsda(sizes[0], settings.zone_size, *stack)
    return Ssda(sizes[0], *stack)


def _optimizer(settings: SsdaSettings) -> keras.optimizers.Optimizer:
    if settings.optimizer in _MINI_BATCH:
        return _MINI_BATCH[settings.optimizer](settings.learning_rate)
    kind = RpropDecay if settings.optimizer == "rprop_decay" else Rprop
    try:
        return kind(
            settings.learning_rate, decay_lambda=settings.decay_lambda, max_step=settings.max_step
        )
    except ValueError as error:
        raise DenoisenetError(str(error)) from error


def sparsity_penalty(codes: Tensor, mean_codes: Tensor, target: float) -> Tensor:
    """For each sample, KL(target || mean activation), summed over the units.

    The mean is that of the whole update, and counts as constant. The second term is zero, but
    its gradients add up to the true ones, however the samples are split into chunks.
    """
    mean = ops.clip(ops.stop_gradient(mean_codes), 1e-6, 1 - 1e-6)[:, None]
    divergence = target * ops.log(target / mean) + (1 - target) * ops.log((1 - target) / (1 - mean))
    slope = (1 - target) / (1 - mean) - target / mean
    return ops.sum(divergence + slope * (codes - ops.stop_gradient(codes)), axis=(0, 2))


def _stage(
    model: Autoencoder, samples: _Samples, settings: SsdaSettings, levels: range, share: float
) -> Stage:
    """Trains the autoencoders of `levels` on the codes of those below."""
    below = range(levels.start)
    layers = [side[level] for level in levels for side in (model.encoders, model.decoders)]
    sparse = settings.sparsity_weight > 0

    def codes_of(inputs: Tensor) -> Tensor:
        return model.encode(ops.stop_gradient(model.encode(model.split(inputs), below)), levels)

    def loss(inputs: Tensor, targets: Tensor, mean_codes: Tensor = None) -> Tensor:
        codes = codes_of(inputs)
        error = model.decode(codes, levels) - ops.stop_gradient(
            model.encode(model.split(targets), below)
        )
        losses = 0.5 * ops.sum(error * error, axis=(0, 2))
        if sparse:
            losses += settings.sparsity_weight * sparsity_penalty(
                codes, mean_codes, settings.sparsity_target
            )
        if not samples.full_batch:  # as Xie et al. do: against the mean error, not the sum
            losses += settings.decay_lambda * sum(
                ops.sum(ops.square(layer.kernel)) for layer in layers
            )
        return losses

    def statistic(inputs: Tensor, targets: Tensor) -> Tensor:
        return ops.sum(codes_of(inputs), axis=1) / samples.per_update

    rate: Callable[[int, float], float] | None = None
    if not samples.full_batch:
        rate = lambda step, done: settings.learning_rate * min(1, 3 * (1 - done))  # noqa: E731
    optimizer = _optimizer(settings)
    return Stage(
        [variable for layer in layers for variable in layer.trainable_variables],
        optimizer,
        samples.batches,
        loss,
        chunks=samples.chunks,
        statistic=statistic if sparse else None,
        rate=rate,
        share=share,
        fuse=not isinstance(optimizer, Soap),
    )


def make_task(settings: SsdaSettings) -> Task:
    training, validation = common.load_data(
        settings, regions=isinstance(settings, PatchSsdaSettings)
    )
    model = _make_model(settings, (training, validation))
    samples, held = _Samples(training, settings), _Samples(validation, settings)
    model.start_at(samples.mean())
    depth = settings.layers
    pretraining = [range(level, level + 1) for level in range(depth)] if depth > 1 else []
    stages = [
        _stage(model, samples, settings, levels, _PRETRAINING_SHARE / depth)
        for levels in pretraining
    ]
    stages.append(_stage(model, samples, settings, range(depth), 1 - sum(s.share for s in stages)))
    if held.of_patches:
        damaged, clean = stacked(held.scene, 16)(generator(settings.seed, Stream.VALIDATION))
    else:
        damaged, clean = held.images(range(len(validation)), Stream.VALIDATION)
    return Task(
        model,
        stages,
        common.psnr_validation(model, damaged, clean),
        damaged[:4],
        training.fingerprint(),
        validations=10,
    )
