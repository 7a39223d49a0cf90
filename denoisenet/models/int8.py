"""Convolutions whose every tensor has a fixed range, so that they run in int8 with no calibration.

The network learns to live inside those ranges. Their steps are powers of two, which bfloat16 holds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from keras.quantizers import fake_quant_with_min_max_vars

from denoisenet.arrays import Tensor


class Range(NamedTuple):
    """256 values."""

    low: float
    step: float

    @property
    def high(self) -> float:
        return self.low + 255 * self.step


SIGNED = Range(-4, 1 / 32)
RECTIFIED = Range(0, 1 / 64)
INPUT = Range(-1, 1 / 128)
GAIN = Range(0, 1 / 256)


class Arithmetic(NamedTuple):
    """How values and kernels are put on their grids."""

    value: Callable[[Tensor, Range], Tensor]
    kernel: Callable[[Tensor], Tensor]


def _clipped(values: Tensor, allowed: Range) -> Tensor:
    return ops.clip(values, allowed.low, allowed.high)


def _snapped(values: Tensor, step: Tensor) -> Tensor:
    return values + ops.stop_gradient(ops.round(values / step) * step - values)


def kernel_peaks(kernel: Tensor) -> Tensor:
    """The weight that each output channel stores as 127."""
    return ops.max(ops.abs(kernel), axis=(0, 1, 2)) + 1e-6


FLOAT = Arithmetic(_clipped, lambda kernel: kernel)
ROUNDED = Arithmetic(
    lambda values, allowed: _snapped(_clipped(values, allowed), allowed.step),
    lambda kernel: _snapped(kernel, kernel_peaks(kernel) / 127),
)
"""What int8 gives, with gradients that pass straight through the rounding."""


def _marked_kernel(kernel: Tensor) -> Tensor:
    peaks = kernel_peaks(kernel)
    return fake_quant_with_min_max_vars(kernel, -peaks, peaks, narrow_range=True, axis=-1)


MARKED = Arithmetic(
    lambda values, allowed: fake_quant_with_min_max_vars(values, allowed.low, allowed.high),
    _marked_kernel,
)
"""The same values, from operations that LiteRT's converter turns into real int8."""


class Convolution(keras.layers.Layer):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        *,
        gain: float = 1.0,
        bias: float | None = 0.0,
        stride: int = 1,
        output: Range = SIGNED,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        start = keras.initializers.VarianceScaling(gain)
        self.kernel = self.add_weight((size, size, inputs, outputs), start, autocast=False)
        self.bias = np.zeros(outputs, np.float32)
        if bias is not None:
            self.bias = self.add_weight(
                (outputs,), keras.initializers.Constant(bias), autocast=False
            )
        self.stride, self.output_range = stride, output
        self.built = True

    def apply(self, features: Tensor, arithmetic: Arithmetic) -> Tensor:
        kernel = ops.cast(arithmetic.kernel(ops.convert_to_tensor(self.kernel)), self.compute_dtype)
        sums = ops.conv(ops.cast(features, self.compute_dtype), kernel, self.stride, "same")
        return arithmetic.value(sums + ops.cast(self.bias, self.compute_dtype), self.output_range)


class Block(keras.layers.Layer):
    """A residual block."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first = Convolution(width, width, 3, gain=2, output=RECTIFIED)
        self.second = Convolution(width, width, 3, gain=0.2)
        self.built = True

    def apply(self, features: Tensor, arithmetic: Arithmetic) -> Tensor:
        change = self.second.apply(self.first.apply(features, arithmetic), arithmetic)
        return arithmetic.value(features + change, SIGNED)
