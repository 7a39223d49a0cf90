"""What the meter and the network learn from a batch of noisy pictures. Only `keras.ops` is used."""

from typing import NamedTuple

import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import CELL, MARGIN, STEP
from denoisenet.models.int8 import Arithmetic
from denoisenet.models.meter import Meter, cell_statistics, value_bounds
from denoisenet.models.profile import Profile, local_variance, shrunk, spectrum_of
from denoisenet.models.pyramid import Pyramid, impulse_repair

_FAINTEST = 0.25 / 255
"""Noise and errors under this count as none."""
_TOLD_THE_TRUTH = 0.35
"""This share of the profiles is corrected, so that the network heeds what it is told."""


class Crops(NamedTuple):
    images: Tensor
    """With their margin, in the profile's units."""
    noise: Tensor
    """In the pictures' own values."""
    profile: Profile


def _energy(values: Tensor) -> Tensor:
    return ops.mean(ops.square(values), axis=(1, 2, 3))


def _picture_mean(values: Tensor, weights: Tensor) -> Tensor:
    return ops.sum(values * weights, axis=(1, 2)) / (ops.sum(weights, axis=(1, 2)) + 1e-6)


def _lopsided(too_low: Tensor) -> Tensor:
    """Reading low leaves noise, which costs more than reading high."""
    return ops.mean(ops.sqrt(ops.square(too_low) + 1e-4) + 0.2 * too_low, axis=1)


def meter_losses(
    meter: Meter, noisy: Tensor, noise: Tensor, counted: Tensor, usable: Tensor, chance: Tensor
) -> tuple[Tensor, Profile]:
    """Each picture's loss, and the profile to tell the network. `chance` is Nx1, from 0 to 1."""
    bounds = value_bounds(noisy)
    read = meter.read(cell_statistics(noisy), usable, bounds)
    read = read._replace(place=ops.repeat(ops.repeat(read.place, CELL // STEP, 1), CELL // STEP, 2))
    padded = ops.pad(noisy, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), "symmetric")
    variance = local_variance(padded, read) * ops.square(read.unit)[:, None, None]
    noise *= counted
    weights = shrunk(counted, STEP)
    energy = shrunk(ops.square(noise), STEP) / (weights + 1e-6) + _FAINTEST**2
    ratio = energy / (variance + 1e-14)
    surprise = _picture_mean(ratio - ops.log(ratio) - 1, weights)
    too_low = ops.log(_picture_mean(ops.minimum(ratio, 50), weights) + 1e-6) / 2

    is_noisy = ops.cast(ops.mean(ops.abs(noise), axis=(1, 2, 3)) > _FAINTEST, "float32")
    spectrum = spectrum_of(noise / ops.stop_gradient(read.unit)[:, None, None])
    scaled, in_units = Profile(*map(ops.stop_gradient, read)).in_units(noisy)
    repaired = (
        noise + counted * impulse_repair(scaled, in_units.knots) * in_units.unit[:, None, None]
    )
    has_impulses = ops.cast(_energy(repaired) < 0.4 * _energy(noise), "float32")
    shape, odds = read.spectrum[:, :-1], read.spectrum[:, -1]
    in_use = ops.cast(ops.min(bounds[:, 1] - bounds[:, 0], axis=1) > 0, "float32")
    balance = ops.log(read.unit) - ops.mean(ops.log(read.unit), axis=1, keepdims=True)
    losses = (
        ops.mean(ops.log1p(ops.relu(surprise)), axis=1)
        + 0.5 * _lopsided(too_low)
        + is_noisy * _lopsided(spectrum - shape)
        + 0.3 * ops.binary_crossentropy(has_impulses, odds, from_logits=True)
        + 0.5 * in_use * ops.mean(ops.sqrt(ops.square(balance) + 1e-4), axis=1)
    )
    truthful = ops.cast(chance < _TOLD_THE_TRUTH, "float32")
    shape += 0.7 * truthful * is_noisy[:, None] * (spectrum - shape)
    told = read._replace(
        variances=read.variances * ops.exp(2 * truthful * too_low)[:, None],
        spectrum=ops.concatenate([shape, odds[:, None]], axis=1),
    )
    return losses, Profile(*map(ops.stop_gradient, told))


def squares(pictures: Tensor, corners: Tensor, side: int) -> Tensor:
    """NxCx2 corners give NC squares. What lies outside a picture is mirrored."""
    count, size = ops.shape(pictures)[0], pictures.shape[1]
    places = corners[..., None] + np.arange(side, dtype=np.int32)
    places = ops.minimum(ops.maximum(places, -1 - places), 2 * size - 1 - places)
    first = ops.arange(count, dtype="int32")[:, None, None, None] * size**2
    flat = first + places[:, :, 0, :, None] * size + places[:, :, 1, None]
    taken = ops.take(ops.reshape(pictures, (-1, pictures.shape[3])), flat, axis=0)
    return ops.reshape(taken, (-1, side, side, pictures.shape[3]))


def crop_corners(where: Tensor, size: int, side: int) -> Tensor:
    """`where` is NxCx2, from 0 up to 1, for C crops of each picture."""
    return ops.cast(where * ((size - side) // Pyramid.multiple + 1), "int32") * Pyramid.multiple


def cut(noisy: Tensor, noise: Tensor, told: Profile, where: Tensor, side: int) -> Crops:
    corners = crop_corners(where, noisy.shape[1], side)
    profile = Profile(*(ops.repeat(part, where.shape[1], axis=0) for part in told))
    profile = profile._replace(place=squares(told.place, corners // STEP, side // STEP))
    images, profile = profile.in_units(squares(noisy, corners - MARGIN, side + 2 * MARGIN))
    return Crops(images, squares(noise, corners, side), profile)


def crop_errors(network: Pyramid, crops: Crops, arithmetic: Arithmetic) -> Tensor:
    """The result less the truth, in the pictures' own values."""
    images, profile = crops.images[:, MARGIN:-MARGIN, MARGIN:-MARGIN], crops.profile
    result = images - network.noise(crops.images, profile, arithmetic)
    result = ops.minimum(
        ops.maximum(result, profile.knots[:, None, :1]), profile.knots[:, None, -1:]
    )
    return (result - images) * profile.unit[:, None, None] + crops.noise


def only_in_tone(errors: Tensor, chosen: Tensor) -> Tensor:
    """The same errors, but of the `chosen` crops (N) only each channel's mean has a gradient."""
    tone = ops.mean(errors, axis=(1, 2), keepdims=True)
    return ops.where(chosen[:, None, None, None], tone + ops.stop_gradient(errors - tone), errors)


def crop_losses(errors: Tensor, noise: Tensor) -> Tensor:
    """The RMS error, over what is usual at that noise level. Blotches count extra."""
    level = ops.sqrt(_energy(noise)) + 1 / 255
    usual = 0.25 * level * (ops.minimum(level, 0.2) / 0.1) ** -0.3
    error = ops.sqrt(_energy(errors) + 0.5 * _energy(shrunk(errors, 8)) + _FAINTEST**2)
    return 2 * ops.log1p(error / usual / 2)
