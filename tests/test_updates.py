"""One update, against its closed form."""

import keras
import numpy as np
import tensorflow as tf

from denoisenet.training.devices import process_devices
from denoisenet.training.task import Stage
from denoisenet.training.updates import updater
from tests.helpers import on_two_cpus


def test_each_groups_summed_gradient_is_clipped_alone():
    strategy, slopes = process_devices().strategy, [3.0, 4.0, 0.5, 7.0]
    with strategy.scope():
        weights = [keras.Variable(np.zeros(1, np.float32)) for _ in slopes]
        optimizer = keras.optimizers.SGD(1.0)
        optimizer.build(weights)
    stage = Stage(
        weights,
        optimizer,
        lambda _: tf.data.Dataset.from_tensors(([3.0, -2.0],)).repeat(),
        lambda x: -x * sum(w * slope for w, slope in zip(weights, slopes, strict=True)),
        clipped=[weights[:2], weights[2:3]],
    )
    updater(stage, strategy, 0)()
    np.testing.assert_allclose([w.numpy()[0] for w in weights], [0.6, 0.8, 0.5, 7], rtol=1e-5)


def test_two_devices_clip_as_one():
    on_two_cpus(
        "from tests import test_updates\n"
        "test_updates.test_each_groups_summed_gradient_is_clipped_alone()"
    )
