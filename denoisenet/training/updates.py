"""One update of a stage, on any number of devices.

Every replica sees the whole batch and takes its own rows, so that the summed gradient is the
one that a single device would get.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from denoisenet.arrays import Tensor
from denoisenet.training.task import Stage


def _clipped(gradients: Sequence[Tensor], stage: Stage) -> list[Tensor]:
    """Keras would clip each replica's part, and all groups as one."""
    own = dict(zip(map(id, stage.variables), gradients, strict=True))
    for group in stage.clipped:
        whole = tf.distribute.get_replica_context().all_reduce("sum", [own[id(v)] for v in group])
        excess = tf.maximum(tf.linalg.global_norm(whole), 1)
        own |= {id(v): own[id(v)] / excess for v in group}
    return list(own.values())


def updater(stage: Stage, strategy: tf.distribute.Strategy, first_step: int) -> Callable[[], float]:
    """Returns a function that makes the next update, and returns the loss before it."""
    iterator = iter(stage.batches(first_step))
    lookahead = iter(stage.batches(first_step)) if stage.statistic and stage.chunks > 1 else None
    replicas = strategy.num_replicas_in_sync

    def loss_and_gradients(batch: Sequence[Tensor], context: Sequence[Tensor]) -> list[Tensor]:
        if replicas > 1:
            own = tf.distribute.get_replica_context().replica_id_in_sync_group
            batch = [part[own::replicas] for part in batch]
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(stage.loss(*batch, *context))
        return [loss, *tape.gradient(loss, stage.variables)]

    def apply(gradients: Sequence[Tensor]) -> None:
        stage.optimizer.apply(gradients, stage.variables)

    if stage.fuse and replicas == 1:
        apply = tf.function(apply, jit_compile=True, autograph=False)

    def finish(
        batch: Sequence[Tensor], context: Sequence[Tensor], totals: Sequence[Tensor] | None
    ) -> Tensor:
        loss, *gradients = add(batch, context, totals)
        apply(_clipped(gradients, stage))
        return loss

    def add(
        batch: Sequence[Tensor], context: Sequence[Tensor], totals: Sequence[Tensor] | None
    ) -> list[Tensor]:
        terms = loss_and_gradients(batch, context)
        return terms if totals is None else [a + b for a, b in zip(totals, terms, strict=True)]

    @tf.function(autograph=False)
    def accumulate(context: Sequence[Tensor], totals: Sequence[Tensor] | None) -> list[Tensor]:
        return strategy.run(add, (iterator.get_next(), context, totals))

    @tf.function(autograph=False)
    def last(context: Sequence[Tensor], totals: Sequence[Tensor] | None) -> Tensor:
        batch = iterator.get_next()
        if stage.statistic and not context:
            context = [stage.statistic(*batch)]
        return strategy.reduce("sum", strategy.run(finish, (batch, context, totals)), axis=None)

    def update() -> float:
        context, totals = [], None
        if stage.statistic and lookahead:
            context = [sum(stage.statistic(*next(lookahead)) for _ in range(stage.chunks))]
        for _ in range(stage.chunks - 1):
            totals = accumulate(context, totals)
        return float(last(context, totals))

    return update
