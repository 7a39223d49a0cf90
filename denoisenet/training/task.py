"""What a training method hands to the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import tensorflow as tf

from denoisenet.arrays import Array, Tensor
from denoisenet.models.base import ImageModel


@dataclass
class Stage:
    """One objective and one optimizer. Layer-by-layer pretraining has several in a row."""

    variables: Sequence[keras.Variable]
    optimizer: keras.optimizers.Optimizer
    batches: Callable[[int], tf.data.Dataset]
    """Endless batches (tuples of tensors), from the given update on."""
    loss: Callable[..., Tensor]
    """A batch's losses, one for each sample, weighted so that an update's add up to its loss."""
    chunks: int = 1
    """Batches whose gradients add up to one update."""
    statistic: Callable[..., Tensor] | None = None
    """Summed over an update's batches beforehand, then given to `loss` as its last argument."""
    rate: Callable[[int, float], float] | None = None
    """The learning rate, from the update's number and the share of the run that is done."""
    share: float = 1.0
    """This stage's part of the steps or minutes."""
    fuse: bool = False
    """Compile the optimizer with XLA, which pays where it dominates an update."""
    clipped: Sequence[Sequence[keras.Variable]] = ()
    """Groups of variables whose gradient is scaled down to a length of 1 where it is longer."""


@dataclass
class Task:
    model: ImageModel
    stages: Sequence[Stage]
    validate: Callable[[], dict[str, float]]
    """`validation_loss`, and `validation_psnr` where there are clean images."""
    preview: Array
    """A few damaged validation images, NxHxWxC, for the run's picture."""
    fingerprint: str
    """Identifies the data, so that a run resumes only on what it began with."""
    keep_best: bool = False
    least_gain: float = 0.0
    """With `keep_best`: the starting weights stay unless the score rises by more than this."""
    trusted_gain: float = 0.0
    """After a smaller rise than this, the result lies halfway from the start to the best."""
    validations: int = 20
