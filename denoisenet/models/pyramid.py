"""The network that is told its noise: an int8 U-Net that steers float filter banks.

The U-Net sees the banks' coefficients in units of the noise, and says how much of each is noise.
So it never carries the picture's precision, and its errors shrink with the noise.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import MARGIN
from denoisenet.models.int8 import (
    GAIN,
    INPUT,
    RECTIFIED,
    SIGNED,
    Arithmetic,
    Block,
    Convolution,
    Range,
)
from denoisenet.models.profile import (
    BAND_SHARES,
    BANDS,
    HAAR,
    OPPONENTS,
    SPECTRUM_SIZE,
    Profile,
    local_variance,
    shrunk,
)
from denoisenet.models.shuffle import depth_to_space

_FILTERS = 16
_KNEE = 4
"""A coefficient of this many sigmas takes half of the U-Net's input range."""
_EMBEDDING = 48
_BOUND_WIDTH = 1 / 64
_NEIGHBOURS = np.tile(
    np.array([[1, 4, 1], [4, 0, 4], [1, 4, 1]], np.float32)[..., None, None], (1, 1, 3, 1)
)


def _starting_banks() -> tuple[np.ndarray, np.ndarray]:
    """Haar's nine details, which the synthesis inverts, and seven wider filters."""
    slope = np.outer([1, 2, 2, 1], [1, 1, -1, -1]) / 40**0.5
    spot = np.pad(np.full((2, 2), 3), 1, constant_values=-1) / 48**0.5
    shapes = [(np.pad(shape, 1), colour) for shape in HAAR for colour in OPPONENTS]
    shapes += [*itertools.product((slope, slope.T), OPPONENTS), (spot, OPPONENTS[0])]
    analysis = np.stack([shape[..., None] * colour for shape, colour in shapes], axis=-1)
    synthesis = np.zeros((3, 3, _FILTERS, 12))
    synthesis[1, 1, :9] = analysis[1:3, 1:3, :, :9].reshape(12, 9).T
    return analysis, synthesis


class Level(keras.layers.Layer):
    """One scale: its filter banks, and its part of the U-Net."""

    def __init__(self, width: int, blocks: Sequence[int], hints: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        analysis, synthesis = _starting_banks()
        self.analysis, self.synthesis = (
            self.add_weight(bank.shape, keras.initializers.Constant(bank), autocast=False)
            for bank in (analysis.astype(np.float32), synthesis.astype(np.float32))
        )
        self.steering = self.add_weight(
            (1, 1, _EMBEDDING, _FILTERS + width), "zeros", autocast=False
        )
        self.stem = Convolution(_FILTERS + hints, width, 1, gain=3)
        self.before, self.after = ([Block(width) for _ in range(n)] for n in blocks)
        self.gains = Convolution(width, _FILTERS, 1, gain=0.01, bias=0.4, output=GAIN)
        self.residuals = Convolution(width, _FILTERS, 1, gain=1e-3, output=INPUT)
        self.built = True

    def coefficients(self, images: Tensor) -> Tensor:
        """No filter answers to a channel's offset."""
        return ops.conv(images, self.analysis - ops.mean(self.analysis, (0, 1), keepdims=True), 2)


class Link(keras.layers.Layer):
    """The ways down to the next scale, and back."""

    def __init__(self, fine: int, coarse: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.down = Convolution(fine, coarse, 2, stride=2, gain=0.5)
        self.up = Convolution(coarse, 4 * fine, 1, gain=0.3)
        start = np.zeros((3, 3, 3, 12), np.float32)
        start[1, 1] = np.tile(np.eye(3), 4) / 2
        self.enlarge = self.add_weight(
            start.shape, keras.initializers.Constant(start), autocast=False
        )
        self.built = True


class Pyramid(keras.layers.Layer):
    """Level i of three has `widths[i]` channels at 1 / 2**(i + 1) of the resolution, and
    `blocks[i]` residual blocks on the way down and on the way up.
    """

    multiple = 8

    def __init__(
        self,
        widths: Sequence[int],
        blocks: Sequence[Sequence[int]],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.levels = [
            Level(*level) for level in zip(widths, blocks, (12, 3, _FILTERS), strict=True)
        ]
        self.links = [Link(*pair) for pair in itertools.pairwise(widths)]
        self.embedding = keras.layers.Dense(_EMBEDDING, "relu", dtype="float32")
        self.embedding.build((None, SPECTRUM_SIZE))
        self.repairs = Convolution(12, widths[0], 1, bias=None)
        self.gates = Convolution(widths[0], 12, 1, gain=0.01, bias=0.8, output=GAIN)
        self.reach = -(-_reach(blocks) // self.multiple) * self.multiple
        """How far beyond an aligned tile the input can change its output."""
        self.built = True

    def noise(
        self, images: Tensor, profile: Profile, arithmetic: Arithmetic, *, impulses: bool = True
    ) -> Tensor:
        """The noise inside the images' margin, for images and a profile from `Profile.in_units`.

        `impulses=False` saves time where the profile has none.
        """
        variance = local_variance(images, profile)
        bands, others = profile.spectrum[:, :BANDS], profile.spectrum[:, BANDS:]
        total = ops.sum(ops.exp(2 * bands) * BAND_SHARES, axis=1, keepdims=True)
        has_impulses = ops.cast(others[:, 1:] > 0, "float32")
        shape = [(bands - ops.log(total) / 2) / 2, 2 * others[:, :1] + 0.5, has_impulses]
        told = self.embedding(ops.concatenate(shape, axis=1))[:, None, None]
        overall = ops.conv(variance, np.full((1, 1, 3, 1), 1 / 3, np.float32))
        level = ops.sqrt(overall * total[:, None, None])
        hints = [
            _at_bounds(_squares(images), profile.knots),
            ops.sqrt(variance / ops.average_pool(overall, 3, 1, "same")) - 1,
        ]
        if not impulses:
            return depth_to_space(self._run(images, level, told, hints, arithmetic)[0], 2)

        repair = has_impulses[:, None, None] * impulse_repair(images, profile.knots)
        images, repair = images + repair, _squares(repair)
        sigma = _resampled(level, np.full((1, 1, 1, 12), _KNEE, np.float32), 0)
        seen = arithmetic.value(repair / (ops.abs(repair) + sigma), INPUT)
        seen = self.repairs.apply(seen, arithmetic)
        noise, features = self._run(images, level, told, hints, arithmetic, seen)
        gates = ops.cast(self.gates.apply(features, arithmetic), "float32")
        return depth_to_space(noise - gates * repair, 2)

    def _run(
        self,
        images: Tensor,
        level: Tensor,
        told: Tensor,
        hints: Sequence[Tensor],
        arithmetic: Arithmetic,
        features: Tensor = None,
    ) -> tuple[Tensor, Tensor]:
        """The noise of each 2x2 square, and the last features. `features` join the first."""

        def rounded(values: Tensor, allowed: Range = SIGNED) -> Tensor:
            return ops.cast(arithmetic.value(values, allowed), self.compute_dtype)

        stored = []
        for index, part in enumerate(self.levels):
            if index:
                images = 2 * shrunk(images, 2)
                features = self.links[index - 1].down.apply(features, arithmetic)
            spare = (MARGIN >> index) - 1
            coefficients = part.coefficients(
                images[:, spare:-spare, spare:-spare] if spare else images
            )
            steering = ops.conv(told, part.steering)
            sigma = _resampled(level, _KNEE * ops.exp(steering[..., :_FILTERS]), index)
            seen = coefficients / (ops.abs(coefficients) + sigma)
            seen = ops.concatenate([seen, hints[index] if index < 2 else ops.abs(seen)], axis=3)
            entering = part.stem.apply(rounded(seen, INPUT), arithmetic)
            features = entering if features is None else rounded(entering + features)
            features = rounded(features * rounded(1 + steering[..., _FILTERS:], RECTIFIED))
            for block in part.before:
                features = block.apply(features, arithmetic)
            stored.append((features, coefficients, sigma))

        noise = None
        for index, part in reversed(list(enumerate(self.levels))):
            skip, coefficients, sigma = stored[index]
            if noise is not None:
                risen = self.links[index].up.apply(features, arithmetic)
                features = rounded(skip + rounded(depth_to_space(risen, 2)))
            for block in part.after:
                features = block.apply(features, arithmetic)
            gains, residuals = (
                ops.cast(head.apply(features, arithmetic), "float32")
                for head in (part.gains, part.residuals)
            )
            found = gains * coefficients + residuals * sigma
            own = ops.conv(found, part.synthesis, padding="same")
            if noise is not None:
                coarser = depth_to_space(noise, 2)
                own += ops.conv(coarser, self.links[index].enlarge, padding="same")
            noise = own
        return noise, features


def _reach(blocks: Sequence[Sequence[int]]) -> int:
    """How far a tile's edge disturbs the result."""
    reach = 0
    for index, (before, _) in enumerate(blocks):
        cell = 2 << index
        reach = (max(-(-reach // cell), 1) + 2 * before) * cell
    fine, middle, coarse = (after for _, after in blocks)
    return MARGIN + reach + 16 * coarse + max(8 * middle + 4 * fine, 12) + 2


def _squares(images: Tensor) -> Tensor:
    """The twelve samples of each 2x2 square inside the margin."""
    inside = images[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return ops.conv(inside, np.eye(12, dtype=np.float32).reshape(2, 2, 3, 12), 2)


def _at_bounds(samples: Tensor, knots: Tensor) -> Tensor:
    """-0.5 at a channel's least value, 0.5 at its greatest, and 0 between them.

    There noise is clipped, and there impulses land.
    """
    pixels = samples.shape[3] // 3
    low, high = (ops.tile(knots[:, None, i], (1, 1, pixels))[:, None] for i in (0, -1))
    inside = ops.minimum(ops.maximum(samples, low + _BOUND_WIDTH), high - _BOUND_WIDTH)
    return (samples - inside) * (0.5 / _BOUND_WIDTH)


def impulse_repair(images: Tensor, knots: Tensor) -> Tensor:
    """What would move each sample at a bound to the mean of its ordinary neighbours."""
    suspect = ops.cast(ops.abs(_at_bounds(images, knots)) > 0.25, "float32")
    weights = 1 - 0.995 * suspect
    total, weight = (
        ops.depthwise_conv(part, _NEIGHBOURS, padding="same")
        for part in (weights * images, weights)
    )
    return suspect * (total / weight - images)


def _resampled(level: Tensor, factors: Tensor, index: int) -> Tensor:
    """The level, which has the middle scale's resolution, times each filter's factor."""
    if index == 0:
        return depth_to_space(level * ops.tile(factors, (1, 1, 1, 4)), 2)
    return factors * (level if index == 1 else shrunk(level, 2))
