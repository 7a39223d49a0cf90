"""Groenbroek's training: mean squared error on patches under fresh Gaussian noise, with Adam."""

import math
from collections.abc import Callable

import keras
import numpy as np
from keras import ops
from numpy.random import Generator

from denoisenet.arrays import Array, Tensor, with_channels
from denoisenet.corruptions import noise, parse_range
from denoisenet.datasets.pipelines import Batch, Stream, fresh_batches, generator
from denoisenet.datasets.store import ImageStore
from denoisenet.errors import DenoisenetError
from denoisenet.models.mlp import PatchMlp
from denoisenet.training.methods import ThesisSettings
from denoisenet.training.task import Stage, Task
from denoisenet.training.tasks import common

_MAX_PATCHES = 200_000
_MAX_VALIDATION_PATCHES = 4000
_POOL_BATCHES = 50


def grid_patches(store: ImageStore, size: int, limit: int, rng: Generator) -> Array:
    """Patches that don't overlap, four from a CIFAR image; a random `limit` of them if more."""
    grids = [
        (plane.pixels.shape[0] // size, plane.pixels.shape[1] // size) for plane in store.planes
    ]
    total = sum(map(math.prod, grids))
    if not total:
        raise DenoisenetError(
            f"no training or validation image is as large as a {size}x{size} patch"
        )
    patches = []
    for index, (rows, columns) in enumerate(grids):
        cells = with_channels(store[index][: rows * size, : columns * size], 3)
        cells = cells.reshape(rows, size, columns, size, 3).swapaxes(1, 2).reshape(-1, 3 * size**2)
        patches.append(cells[rng.random(len(cells)) < limit / total])
    return np.concatenate(patches)


def _sigma_range(text: str) -> tuple[float, float]:
    low, high = parse_range(text)
    if not 0 <= low <= high <= 255:
        raise DenoisenetError(
            f"--sigma must be a level from 0 to 255, or a range LOW-HIGH, not {text!r}"
        )
    return low, high


def _pooled(draw: Callable[[int], Array], shape: tuple[int, int]) -> Callable[[Generator], Array]:
    """Gives arrays of independent random numbers, as windows anywhere on one long draw.

    Drawing them anew for each update would cost almost as much as the network does.
    """
    size = math.prod(shape)
    pool = draw(size + min(_POOL_BATCHES * size, 2**24))
    return lambda rng: pool[rng.integers(len(pool) - size) :][:size].reshape(shape)


def make_task(settings: ThesisSettings) -> Task:
    low, high = _sigma_range(str(settings.sigma))
    if settings.activation == "tanh" and settings.output_activation == "relu":
        raise DenoisenetError("a ReLU output can't give TanH's pixels, which run from -1 to 1")
    size, count = settings.patch_size, settings.batch_size
    training, validation = common.load_data(settings)
    fixed = generator(settings.seed, Stream.VALIDATION)
    patches = grid_patches(training, size, _MAX_PATCHES, fixed)
    clean = grid_patches(validation, size, _MAX_VALIDATION_PATCHES, fixed)
    model = PatchMlp(
        size,
        [settings.width] * settings.layers,
        settings.activation,
        settings.output_activation,
        settings.start_deviation,
    )

    def add(batch: Array, unit_noise: Array, rng: Generator) -> Array:
        noisy = unit_noise * rng.uniform(low / 255, high / 255, (len(batch), 1)).astype(np.float32)
        noisy += batch
        return noisy.clip(0, 1, out=noisy)

    def corrupt(batch: Array, rng: Generator) -> Array:
        return add(batch, noise.normal(rng, batch.shape), rng)

    pools, kept = generator(settings.seed, Stream.POOL), np.float32(1 - settings.dropout)
    unit_noise = _pooled(lambda n: noise.normal(pools, (n,)), (count, patches.shape[1]))
    mask = _pooled(lambda n: (pools.random(n, np.float32) < kept) / kept, (count, settings.width))

    def make_batch(rng: Generator) -> Batch:
        batch = patches[rng.integers(len(patches), size=count)]
        # Dropout is drawn here, so that it too follows from the seed, on any number of devices.
        masks = [mask(rng) for _ in range(settings.layers if settings.dropout else 0)]
        return add(batch, unit_noise(rng), rng), batch, *masks

    def loss(noisy: Tensor, target: Tensor, *masks: Tensor) -> Tensor:
        error = model.denoise_patches(noisy, masks) - target
        in_own_units = 4 if model.centred else 1
        return ops.sum(error * error, axis=1) * (in_own_units / count / patches.shape[1])

    noisy = corrupt(clean, fixed)
    measure = common.in_chunks(
        lambda x, y: ops.mean(ops.square(model.denoise_patches(x) - y), axis=1),
        (noisy, clean),
        1000,
    )
    optimizer = keras.optimizers.Adam(settings.learning_rate, epsilon=1e-8)
    stage = Stage(
        model.trainable_variables,
        optimizer,
        fresh_batches(make_batch, settings.seed),
        loss,
        fuse=True,
    )
    crops = np.stack([with_channels(validation.random_crop(32, fixed), 3) for _ in range(4)])
    preview = corrupt(crops.reshape(4, -1), fixed).reshape(crops.shape)
    return Task(
        model,
        [stage],
        lambda: common.scores(measure().mean(keepdims=True)),
        preview,
        training.fingerprint(),
        validations=40,
    )
