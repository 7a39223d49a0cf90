"""Times an update of the thesis's network, input pipeline included, against its matrix products."""

import time
from collections.abc import Callable

import numpy as np

from denoisenet.training.settings import make_settings
from experiments.common import DATA, QUICK, SAMPLES, label, run_main, store


def _milliseconds(step: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return 1000 * (time.perf_counter() - start) / count


def main() -> None:
    import tensorflow as tf

    from denoisenet.training.tasks.thesis import make_task
    from denoisenet.training.updates import updater

    data = DATA.value or str(SAMPLES)
    stage = make_task(make_settings("thesis_relu", data=data)).stages[0]
    stage.optimizer.build(stage.variables)
    update = updater(stage, tf.distribute.get_strategy(), 0)
    rng = np.random.default_rng(0)
    operands = [
        tf.constant(rng.random(shape, np.float32)) for shape in ((300, 675), (675, 256), (256, 675))
    ]

    @tf.function
    def products(patches: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> list[tf.Tensor]:
        hidden = patches @ first
        output = hidden @ second
        back = tf.matmul(output, second, transpose_b=True)
        return [
            tf.matmul(hidden, output, transpose_a=True),
            tf.matmul(patches, back, transpose_a=True),
        ]

    steps = (update, lambda: products(*operands))
    rounds = [[_milliseconds(step, 2 if QUICK.value else 200) for step in steps] for _ in range(6)]
    whole, bare = np.median(rounds[1:], axis=0)
    numbers = {
        "update_ms": round(whole, 2),
        "products_ms": round(bare, 2),
        "ratio": round(whole / bare, 2),
    }
    print(numbers)
    store("benchmark/training_speed", None, numbers | {"data": label(data)})


if __name__ == "__main__":
    run_main(main)
