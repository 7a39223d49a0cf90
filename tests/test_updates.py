"""One update, against its closed form."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from denoisenet.training.devices import process_devices
from denoisenet.training.task import Stage
from denoisenet.training.updates import updater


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
    script = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tests import test_updates
assert test_updates.process_devices().strategy.num_replicas_in_sync == 2
test_updates.test_each_groups_summed_gradient_is_clipped_alone()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])
