"""RPROP with weight decay (Skribtsov and Surikov, equations 7 to 10)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from denoisenet.arrays import Tensor

_REFUSED_OPTIONS = {
    "weight_decay": "it is scaled by the learning rate; use decay_lambda",
    "clipnorm": "clipping before replicas add up can flip a sign",
    "clipvalue": "clipping before replicas add up can flip a sign",
    "global_clipnorm": "clipping before replicas add up can flip a sign",
    "gradient_accumulation_steps": "it weighs a short batch like a full one, which can flip a sign",
    "use_ema": "it overwrites the weights that the next step may have to move back",
    "decay": "Keras ignores it; use decay_lambda",
}


def _dense(gradient: Tensor, variable: Tensor) -> Tensor:
    """An embedding's gradient is a list of rows, in which a row can repeat."""
    return ops.add(ops.zeros(variable.shape, variable.dtype), gradient)


class _Rprop(keras.optimizers.Optimizer):
    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        decay_lambda: float,
        eta_plus: float = 1.2,
        eta_minus: float = 0.5,
        min_step: float = 1e-6,
        max_step: float = 0.01,
        decay_biases: bool = False,
        **kwargs: Any,
    ) -> None:
        for option, reason in _REFUSED_OPTIONS.items():
            if kwargs.get(option):
                raise ValueError(f"{type(self).__name__} does not take `{option}`: {reason}.")
        if callable(learning_rate):
            raise ValueError("`learning_rate` is only the first step size; it takes no schedule.")
        if not 0 < min_step <= learning_rate * (1 + 1e-6) or learning_rate > max_step * (1 + 1e-6):
            raise ValueError("Step sizes need 0 < min_step <= learning_rate <= max_step.")
        if not 0 < eta_minus < 1 < eta_plus:
            raise ValueError("Step factors need 0 < eta_minus < 1 < eta_plus.")
        if not 0 <= decay_lambda < self._lambda_limit:
            raise ValueError(f"`decay_lambda` must be at least 0 and under {self._lambda_limit}.")
        super().__init__(learning_rate=float(learning_rate), **kwargs)
        self.decay_lambda, self.decay_biases = decay_lambda, decay_biases
        self.eta_plus, self.eta_minus = eta_plus, eta_minus
        self.min_step, self.max_step = min_step, max_step

    _lambda_limit = math.inf

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._step_sizes = [self.add_variable_from_reference(v, "step_size") for v in variables]
        self._signs = [self.add_variable_from_reference(v, "last_sign") for v in variables]
        self._lambdas = [self.decay_lambda if self._decays(v) else 0.0 for v in variables]

    def _decays(self, variable: keras.Variable) -> bool:
        is_bias = variable.name.split(":")[0].endswith(("bias", "beta"))
        return (self.decay_biases or not is_bias) and self._use_weight_decay(variable)

    def _move(self, gradient: Tensor, index: int, first_step: Tensor) -> Tensor:
        """Adapts the step sizes and returns dw."""
        sign = ops.sign(gradient)
        last_sign = ops.convert_to_tensor(self._signs[index])
        stored = ops.convert_to_tensor(self._step_sizes[index])
        first_step = ops.clip(ops.cast(first_step, stored.dtype), self.min_step, self.max_step)
        last_step = ops.where(stored > 0, stored, first_step)
        agreement = sign * last_sign
        flipped = agreement < 0
        grown = ops.where(
            agreement > 0, ops.minimum(last_step * self.eta_plus, self.max_step), last_step
        )
        step = ops.where(flipped, ops.maximum(last_step * self.eta_minus, self.min_step), grown)
        self.assign(self._step_sizes[index], step)
        self.assign(self._signs[index], ops.where(flipped, ops.zeros_like(sign), sign))
        # The last move was -last_sign * last_step, so after a flip this takes it back.
        return -sign * ops.where(flipped, last_step, step)

    def get_config(self) -> dict[str, Any]:
        names = ("decay_lambda", "eta_plus", "eta_minus", "min_step", "max_step", "decay_biases")
        return super().get_config() | {name: getattr(self, name) for name in names}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        """A callback may have moved the rate out of the steps' bounds before it was saved."""
        rate = min(max(config["learning_rate"], config["min_step"]), config["max_step"])
        return super().from_config(config | {"learning_rate": rate}, custom_objects)


@keras.saving.register_keras_serializable("denoisenet")
class RpropDecay(_Rprop):
    """RPROP whose weight decay stays out of the gradient.

    Each weight has a step size. It grows by `eta_plus` while the gradient keeps its sign. When
    the sign flips it shrinks by `eta_minus`, the last move is undone, and the gradient is
    forgotten (Riedmiller and Braun 1993; the paper leaves this out). Then, on every update,

        w <- w + dw - 2 * decay_lambda * w

    RPROP reads only signs, so give it the gradient of the whole training set. It can't
    warn of mini-batches: `fit` tells an optimizer nothing of batches or epochs.

    Args:
        learning_rate: The first step size. Changing it after the first update has no effect.
        decay_lambda: The paper's lambda, under 0.5.
        eta_plus, eta_minus: Factors by which a step size grows and shrinks.
        min_step, max_step: Bounds of the step sizes.
        decay_biases: Also decay variables whose names end in `bias` or `beta`.
    """

    _lambda_limit = 0.5

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        move = self._move(_dense(gradient, variable), index, learning_rate)
        self.assign_add(variable, move - 2 * self._lambdas[index] * variable)


@keras.saving.register_keras_serializable("denoisenet")
class Rprop(_Rprop):
    """Ordinary RPROP on `loss + decay_lambda * sum(w**2)`, which the paper compares with.

    It adds the penalty's gradient itself. The arguments are those of `RpropDecay`.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        gradient = _dense(gradient, variable) + 2 * self._lambdas[index] * variable
        self.assign_add(variable, self._move(gradient, index, learning_rate))
