"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each axis's gradient covariance."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from denoisenet.arrays import Tensor


def _axis_sizes(shape: Sequence[int]) -> list[int]:
    """The axes that get a basis: a kernel's taps, inputs and outputs. Vectors get none."""
    if len(shape) == 4:
        return [size for size in (shape[0] * shape[1], shape[2], shape[3]) if size > 1]
    return list(shape) if len(shape) > 1 else []


def _rotate(tensor: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """Multiplies each axis by its basis. Every product moves the first axis to the end."""
    shape = tensor.shape
    for basis in bases:
        tensor = ops.matmul(ops.transpose(ops.reshape(tensor, (basis.shape[0], -1))), basis)
    return ops.reshape(tensor, shape)


@keras.saving.register_keras_serializable("denoisenet")
class Soap(keras.optimizers.Optimizer):
    """Trains the U-Nets. Unlike the paper, it gives a kernel's taps a basis of their own, and
    carries both moments over to each new basis.
    """

    def __init__(
        self,
        learning_rate: float = 2e-3,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        refresh_every: int = 40,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta_1, self.beta_2, self.refresh_every = beta_1, beta_2, refresh_every

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [self.add_variable_from_reference(v, "mean") for v in variables]
        self._squares = [self.add_variable_from_reference(v, "square") for v in variables]
        sizes = [_axis_sizes(v.shape) for v in variables]
        self._covariances = [[self.add_variable((n, n)) for n in axes] for axes in sizes]
        self._bases = [[self.add_variable((n, n), "identity") for n in axes] for axes in sizes]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        step = self.iterations + 1
        bases = [ops.convert_to_tensor(basis) for basis in self._bases[index]]
        covariances = []
        for basis, stored in zip(bases, self._covariances[index], strict=True):
            rows = ops.reshape(gradient, (basis.shape[0], -1))
            outer = ops.matmul(rows, ops.transpose(rows))
            covariances.append(stored + (1 - self.beta_2) * (outer - stored))
            self.assign(stored, covariances[-1])
            gradient = ops.matmul(ops.transpose(rows), basis)
        gradient = ops.reshape(gradient, variable.shape)

        mean = self.beta_1 * self._means[index] + (1 - self.beta_1) * gradient
        square = self.beta_2 * self._squares[index] + (1 - self.beta_2) * ops.square(gradient)
        count = ops.cast(step, variable.dtype)
        rate = learning_rate * ops.sqrt(1 - self.beta_2**count) / (1 - self.beta_1**count)
        move = rate * mean * ops.rsqrt(square + 1e-20)
        self.assign_sub(variable, _rotate(move, [ops.transpose(basis) for basis in bases]))

        def refreshed() -> list[Tensor]:
            fresh = [_eigenvectors(covariance) for covariance in covariances]
            changes = [ops.matmul(ops.transpose(a), b) for a, b in zip(bases, fresh, strict=True)]
            return [_rotate(mean, changes), _rotate(square, [c * c for c in changes]), *fresh]

        due = ops.logical_or(step < 8, ops.equal(step % self.refresh_every, 0))
        state = ops.cond(due, refreshed, lambda: [mean, square, *bases])
        slots = [self._means[index], self._squares[index], *self._bases[index]]
        for slot, value in zip(slots, state, strict=True):
            self.assign(slot, value)

    def get_config(self) -> dict[str, Any]:
        own = {"beta_1": self.beta_1, "beta_2": self.beta_2, "refresh_every": self.refresh_every}
        return super().get_config() | own


def _eigenvectors(covariance: Tensor) -> Tensor:
    # Scaled and lifted, as the solver fails on tiny, singular or non-finite matrices.
    scaled = ops.nan_to_num(covariance / (ops.trace(covariance) + 1e-30), posinf=0, neginf=0)
    return ops.eigh(scaled + 1e-6 * ops.eye(covariance.shape[0]))[1]
