"""The devices and machines that share a run."""

import functools
import json
import os

import tensorflow as tf

from denoisenet.errors import DenoisenetError


def _cluster() -> object:
    """Schedulers set TF_CONFIG to nothing, or to `{}`, for a job on one machine."""
    try:
        return json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}").get("cluster")
    except (ValueError, AttributeError) as error:
        raise DenoisenetError(f"TF_CONFIG is not a JSON object: {error}") from error


class Devices:
    """One device, all local ones mirrored, or the workers that TF_CONFIG lists."""

    def __init__(self) -> None:
        self.is_chief, self.is_cluster = True, bool(_cluster())
        if self.is_cluster:
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            self.is_chief = self.strategy.extended.should_checkpoint
        else:
            local = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            names = [device.name for device in local]
            several = len(names) > 1
            self.strategy = (
                tf.distribute.MirroredStrategy(names) if several else tf.distribute.get_strategy()
            )

        @tf.function(autograph=False)
        def gather(value: tf.Tensor) -> tf.Tensor:
            return self.strategy.gather(self.strategy.run(tf.identity, (value,)), axis=0)

        self._gather = gather

    def everyones(self, value: float) -> list[float]:
        """The value that each replica's worker holds, the chief's first. Waits for all of them."""
        if not self.is_cluster:
            return [value]
        return self._gather(tf.constant([value], tf.float64)).numpy().tolist()


@functools.cache
def process_devices() -> Devices:
    """One for the whole process: two strategies would number their collective operations alike."""
    return Devices()
