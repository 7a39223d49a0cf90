"""Reads a picture's noise profile from the statistics of its cells.

Every input of its layers is a ratio or a rank, so a channel's offset and gain change nothing.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import CELL, SCALES
from denoisenet.models.profile import (
    SPECTRUM_SIZE,
    Profile,
    haar_kernel,
    ramps,
    shrunk,
    variance_at,
)

_QUANTILES = np.array([0.005, 0.04, 0.12, 0.25, 0.4, 0.6, 0.75, 0.88, 0.96, 0.995], np.float32)
_KNOTS = len(_QUANTILES)
_FEATURES = 18 * SCALES + 6 + 24
_WIDTH = 96
_HEADS = 4
_WINDOWS = (3, 7, 13)
_EYE = np.eye(3, dtype=np.float32)


def _mixed(values: Tensor, matrix: np.ndarray) -> Tensor:
    return ops.conv(values, matrix.astype(np.float32)[None, None])


_BY_CHANNEL = np.repeat(_EYE, 3, axis=0) / 3
_BY_KIND = np.kron(_EYE, [[0.5, 0], [0.5, 0], [0, 1]])
"""Merges across and down, and keeps the diagonal apart."""
_NEXT_CHANNEL = np.kron(np.roll(_EYE, 1, axis=0), _EYE)


def cell_statistics(images: Tensor) -> Tensor:
    """For each cell: its mean, least and greatest values, then for each scale the Haar details'
    variances, their covariances between channels, and their mean size. Last, for two scales,
    the energy in the cell's quietest quarter.
    """
    parts = [-ops.max_pool(-images, CELL, CELL), ops.max_pool(images, CELL, CELL)]
    quietest = []
    for scale in range(SCALES):
        side = CELL >> (scale + 1)
        details = ops.conv(images, haar_kernel(_EYE), 2)
        moments = [details * details, details * _mixed(details, _NEXT_CHANNEL), ops.abs(details)]
        if scale < 2:
            quarters = _mixed(shrunk(moments[0], side // 2), _BY_CHANNEL)
            quietest.append(-ops.max_pool(-quarters, 2, 2))
        if side > 1:  # a slope is no noise, so the details' mean is taken out
            mean, *moments = (shrunk(part, side) for part in (details, *moments))
            moments[0] -= 0.9999 * mean * mean
            moments[1] -= 0.9999 * mean * _mixed(mean, _NEXT_CHANNEL)
        parts += moments
        images = 2 * shrunk(images, 2)
    return ops.concatenate([images / CELL, *parts, *quietest], axis=3)


def value_bounds(images: Tensor) -> Tensor:
    """Nx2x3: each channel's least and greatest value."""
    ends = [end(images, axis=(1, 2), keepdims=True) for end in (ops.min, ops.max)]
    return ops.reshape(ops.concatenate(ends, axis=1), (-1, 2, 3))


def _log_ratio(value: Tensor, reference: Tensor, most: float = 1e4) -> Tensor:
    return ops.log(ops.clip(value / reference, 0, most) + 1e-3) / 4


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the cells, keeping their axes."""
    total, weight = (ops.sum(x, axis=(1, 2), keepdims=True) for x in (values * weights, weights))
    return total / (weight + 1e-12)


class Perceptron(keras.layers.Layer):
    """Acts on the last axis of a grid, always in float32."""

    def __init__(self, *sizes: int, last_gain: float = 0.01, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        gains = [2.0] * (len(sizes) - 2) + [last_gain]
        self.kernels = [
            self.add_weight((1, 1, inputs, outputs), keras.initializers.VarianceScaling(gain))
            for inputs, outputs, gain in zip(sizes, sizes[1:], gains, strict=False)
        ]
        self.biases = [self.add_weight((outputs,), "zeros") for outputs in sizes[1:]]
        self.built = True

    def call(self, values: Tensor, context: Tensor = 0) -> Tensor:
        """`context` is added to the first layer's sums."""
        values = ops.conv(values, self.kernels[0]) + self.biases[0] + context
        for kernel, bias in zip(self.kernels[1:], self.biases[1:], strict=True):
            values = ops.conv(ops.relu(values), kernel) + bias
        return values


class Poll(keras.layers.Layer):
    """Sums the cells up in several ways, each with its own choice of cells to listen to."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.attention = Perceptron(_WIDTH, _HEADS, last_gain=0.5)
        self.summary = Perceptron(_WIDTH + _HEADS + 1, 2 * _WIDTH, _WIDTH, last_gain=1)
        self.built = True

    def call(self, cells: Tensor, valid: Tensor) -> Tensor:
        weights = ops.exp(6 * ops.tanh(self.attention(cells) / 3)) * valid
        spread = _mixed(weights, np.repeat(np.eye(_HEADS), _WIDTH // _HEADS, axis=1))
        count = ops.minimum(ops.sum(valid, axis=(1, 2), keepdims=True), 200)
        evidence = ops.log(ops.concatenate([_mean(weights, valid), count / 200], axis=3) + 1e-3) / 4
        return self.summary(ops.concatenate([_mean(cells, spread), evidence], axis=3))


class Meter(keras.layers.Layer):
    """Each cell, in the light of all the others, guesses its noise level and says how sure it is.

    Cells of like brightness pool their guesses into a curve, and neighbours into a map.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.describe = Perceptron(_FEATURES, _WIDTH, _WIDTH, last_gain=1)
        self.polls = [Poll() for _ in range(3)]
        self.revise = [Perceptron(_WIDTH, _WIDTH, _WIDTH, last_gain=0.3) for _ in range(2)]
        self.guess = Perceptron(_WIDTH, 6)
        self.whole = Perceptron(_WIDTH, _WIDTH, SPECTRUM_SIZE + 3)
        self.curve = Perceptron(4 * _KNOTS, _WIDTH, _WIDTH, 2 * _KNOTS + 2)
        self.brief = Perceptron(_WIDTH + len(_WINDOWS), 32)
        self.map = Perceptron(2 * len(_WINDOWS), 32, len(_WINDOWS))
        self.built = True

    def read(self, statistics: Tensor, usable: Tensor, bounds: Tensor) -> Profile:
        """`usable` is 1 for a cell that holds data, and `bounds` (Nx2x3) each channel's range."""
        mean, least, greatest = (statistics[..., i : i + 3] for i in (0, 3, 6))
        varies = ops.cast(greatest > least, "float32") * usable
        valid = ops.max(varies, axis=3, keepdims=True) + 1e-9
        fine = _mixed(ops.relu(statistics[..., 9:18]), _BY_CHANNEL)
        span = bounds[:, None, 1:] - bounds[:, None, :1]
        fine += ops.square(1e-4 * (greatest - least)) + ops.square(1e-9 * span)
        typical = ops.exp(_mean(ops.log(fine + 1e-30), varies))
        fine += 1e-8 * typical + (1 - varies) * 1e-2 * typical
        own = ops.log(fine / typical) / 2
        knots = _quantiles(mean, valid)
        rank = _mixed(ramps(mean, knots), np.tile(_EYE, (_KNOTS - 1, 1))) / (_KNOTS - 1)

        features, colour = _features(statistics, fine, bounds)
        cells = self.describe(ops.concatenate([*features, ops.tanh(own / 3) * 3, rank - 0.5], 3))
        for poll, revise in zip(self.polls, self.revise, strict=False):
            cells += revise(cells, poll(cells, valid))
        context = self.polls[-1](cells, valid)
        change, sureness = ops.split(self.guess(cells), 2, axis=3)
        guesses = own + 2 * change
        weights = ops.exp(6 * ops.tanh(sureness / 3)) * (varies + 1e-4 * valid)

        whole = self.whole(context)
        spectrum, balance = whole[..., :-3], whole[..., -3:]
        balance = ops.tanh(balance) - ops.mean(ops.tanh(balance), axis=3, keepdims=True)
        balance *= ops.minimum(1e4 * _mean(colour, valid), 1)
        scale = ops.sqrt(typical)
        knots, variances = self._curve(mean, knots, bounds, scale, guesses, weights, valid, context)
        misses = guesses - ops.log(variance_at(mean, knots, variances)) / 2
        return Profile(
            (scale * ops.exp(balance))[:, 0, 0],
            knots,
            variances * ops.exp(-2 * balance[:, 0]),
            self._map(misses, weights, valid, context),
            2 * spectrum[:, 0, 0],
        )

    def _curve(
        self,
        mean: Tensor,
        knots: Tensor,
        bounds: Tensor,
        scale: Tensor,
        guesses: Tensor,
        weights: Tensor,
        valid: Tensor,
        context: Tensor,
    ) -> tuple[Tensor, Tensor]:
        def by_knot(values: Tensor) -> Tensor:
            """Nx1x3xK"""
            return ops.transpose(ops.reshape(values, (-1, 1, _KNOTS, 3)), (0, 1, 3, 2))

        def by_channel(values: Tensor) -> Tensor:
            return ops.reshape(values, (-1, 1, 3, 1))

        size = 3 * _KNOTS
        tents = _mixed(ramps(mean, knots), np.eye(size - 3, size, 3) - np.eye(size - 3, size))
        tents += np.float32(np.arange(size) < 3)
        repeat = np.tile(_EYE, _KNOTS)
        shares = (ops.relu(tents) + 1e-5) * _mixed(weights, repeat)
        overall = by_channel(_mean(guesses, weights))
        pooled = by_knot(_mean(_mixed(guesses, repeat), shares)) - overall
        level = by_channel(scale) * ops.exp(ops.stop_gradient(overall))
        heights = by_knot(knots - bounds[:, :1])
        inputs = [
            ops.tanh(pooled / 2) * 2,
            ops.log(by_knot(_mean(shares, valid)) + 1e-6) / 4,
            _log_ratio(heights, level, 1e3),
            _log_ratio(by_knot(bounds[:, 1:] - knots), level, 10),
        ]
        outputs = self.curve(ops.concatenate(inputs, axis=3), context)
        trust, shift = ops.split(outputs[..., :-2], 2, axis=3)
        below, beyond = ops.split(outputs[..., -2:], 2, axis=3)
        logarithms = overall + ops.sigmoid(2 * trust) * pooled + shift
        logarithms = ops.concatenate([logarithms[..., :1] + below, logarithms], axis=3)
        variances = ops.exp(2 * ops.clip(logarithms, -9, 12))
        # Past the brightest cells the curve goes on at a slope, however bright a lamp may be.
        further = by_channel(bounds[:, 1] - knots[:, -1]) / (heights[..., -1:] + level)
        top = variances[..., -1:] * (1 + ops.relu(further) * 2 * ops.sigmoid(4 * beyond - 2))
        variances = ops.transpose(ops.concatenate([variances, top], axis=3)[:, 0], (0, 2, 1))
        return ops.concatenate([bounds[:, :1], knots, bounds[:, 1:]], axis=1), variances

    def _map(self, misses: Tensor, weights: Tensor, valid: Tensor, context: Tensor) -> Tensor:
        weights /= ops.mean(_mean(weights, valid), axis=3, keepdims=True) + 1e-12
        sums = ops.concatenate(
            [ops.mean(x, axis=3, keepdims=True) for x in (misses * weights, weights)], axis=3
        )
        pooled = [_smoothed(sums, side) for side in _WINDOWS]
        totals, evidence = (ops.concatenate([p[..., i : i + 1] for p in pooled], 3) for i in (0, 1))
        near = totals / (evidence + 0.02)
        unevenness = ops.log(_mean(ops.square(near), evidence) + 1e-4) / 4
        inputs = ops.concatenate([ops.tanh(2 * near), ops.log(evidence + 0.02) / 2], axis=3)
        trust = self.map(inputs, self.brief(ops.concatenate([context, unevenness], axis=3)))
        logarithm = ops.sum(ops.sigmoid(2 * trust - 2) * near, axis=3, keepdims=True)
        return ops.exp(2 * ops.clip(logarithm, -5, 5))


def _smoothed(values: Tensor, side: int) -> Tensor:
    taps = np.hanning(side + 2)[1:-1].astype(np.float32)
    kernel = np.tile((taps / taps.sum())[:, None, None, None], (1, 1, values.shape[3], 1))
    for one_way in (kernel, kernel.swapaxes(0, 1)):
        values = ops.depthwise_conv(values, one_way, padding="same")
    return values


def _quantiles(mean: Tensor, valid: Tensor) -> Tensor:
    """NxKx3, of the valid cells' brightness."""
    is_valid = valid > 0.5
    brightest = ops.max(mean, axis=(1, 2), keepdims=True)
    flat = ops.reshape(ops.where(is_valid, mean, brightest), (ops.shape(mean)[0], -1, 3))
    ordered = ops.sort(ops.transpose(flat, (0, 2, 1)), axis=2)
    count = ops.sum(ops.cast(is_valid, "float32"), axis=(1, 2))
    wanted = ops.cast(count * _QUANTILES, "int32")[:, None]
    places = ops.arange(ops.shape(ordered)[2], dtype="int32")[None, :, None]
    return ops.transpose(ops.matmul(ordered, ops.cast(places == wanted, "float32")), (0, 2, 1))


def _features(statistics: Tensor, fine: Tensor, bounds: Tensor) -> tuple[list[Tensor], Tensor]:
    """Each cell against its own finest detail. Also returns how unlike its channels are."""
    mean, least, greatest = (statistics[..., i : i + 3] for i in (0, 3, 6))
    low, high = bounds[:, None, :1], bounds[:, None, 1:]
    level, each_way = ops.sqrt(fine), _mixed(fine, 3 * _BY_CHANNEL.T)
    features, unlike = [], []
    for scale in range(SCALES):
        start = 9 + 27 * scale
        variance, shared, size = (statistics[..., i : i + 9] for i in range(start, start + 27, 9))
        relative = ops.relu(variance) / each_way
        shared /= ops.sqrt(each_way) * ops.sqrt(_mixed(each_way, _NEXT_CHANNEL))
        both = _mixed(relative, _BY_KIND) * _mixed(relative, _NEXT_CHANNEL @ _BY_KIND)
        both = ops.sqrt(both)
        unlike.append(ops.relu(both - _mixed(shared, _BY_KIND)) / (both + 1e-3))
        features += [
            _log_ratio(relative, 1),
            _log_ratio(unlike[-1], 0.5),
            2 * _log_ratio(_mixed(size, _BY_CHANNEL), level),
        ]
    features.append(_log_ratio(statistics[..., -6:], ops.concatenate([fine, fine], axis=3)))
    features += [_log_ratio(gap, level, 100) for gap in (mean - low, greatest - mean, mean - least)]
    features += [_log_ratio(gap, level, 10) for gap in (high - mean, least - low, high - greatest)]
    return features, ops.relu(ops.mean(unlike[0], axis=3, keepdims=True) - 1e-5)
