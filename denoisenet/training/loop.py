"""The training loop: stages, validation, checkpoints and the clock."""

import itertools
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.training import checkpoint
from denoisenet.training.checkpoint import Checkpoint, Progress
from denoisenet.training.devices import Devices
from denoisenet.training.methods import Settings
from denoisenet.training.task import Stage, Task
from denoisenet.training.updates import updater

CHECKPOINT_SECONDS = 30


def _score(record: dict[str, float]) -> float:
    return record.get("validation_psnr", -record["validation_loss"])


class Loop:
    """Trains `task.model`, going on from the checkpoint if there is one."""

    def __init__(
        self,
        task: Task,
        settings: Settings,
        devices: Devices,
        checkpoint_path: Path,
        log: Callable[[dict[str, float]], None],
    ) -> None:
        self.task, self.settings, self.devices = task, settings, devices
        self.checkpoint_path, self.log = checkpoint_path, log
        self.progress = Progress()
        self.first_weights = checkpoint.values(task.model.weights) if task.trusted_gain else []
        self.best_weights: list[Array] = []
        self.saved_optimizer: list[Array] = []
        if checkpoint_path.exists():
            saved = Checkpoint.load(checkpoint_path)
            checkpoint.assign(task.model.weights, saved.weights)
            self.progress, self.best_weights = saved.progress, saved.best_weights
            self.saved_optimizer = saved.optimizer
        if len(set(devices.everyones(self.progress.step))) > 1:
            raise DenoisenetError(
                "the workers see different checkpoints; put --output on shared storage"
            )

    def done(self) -> float:
        """The share of the run that lies behind."""
        if self.settings.steps:
            return self.progress.step / self.settings.steps
        return self.progress.seconds / (60 * (self.settings.minutes or 0))

    def run(self) -> Progress:
        """Leaves the weights to keep in the model."""
        progress, stages = self.progress, self.task.stages
        if not progress.history:
            self._validate()
        ends = [*itertools.accumulate(stage.share for stage in stages[:-1]), 1.0]
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=1.0,
            initial=min(self.done(), 1),
            bar_format=layout,
            disable=not self.devices.is_chief,
            mininterval=0.1 if sys.stderr.isatty() else 5,  # a pipe keeps every redrawing
        ) as bar:
            while progress.stage < len(stages):
                self._run_stage(stages[progress.stage], ends[progress.stage], bar)
                progress.stage += 1
        if self.task.keep_best:
            checkpoint.assign(self.task.model.weights, self._weights_to_keep())
        else:
            progress.best_step = progress.step
        return progress

    def _weights_to_keep(self) -> list[Array]:
        scores = list(map(_score, self.progress.history))
        if max(scores) - scores[0] >= self.task.trusted_gain:
            return self.best_weights
        return [(a + b) / 2 for a, b in zip(self.first_weights, self.best_weights, strict=True)]

    def _run_stage(self, stage: Stage, end: float, bar: tqdm) -> None:
        progress = self.progress
        with self.devices.strategy.scope():
            stage.optimizer.build(list(stage.variables))
        if self.saved_optimizer:
            checkpoint.assign(stage.optimizer.variables, self.saved_optimizer)
            self.saved_optimizer = []
        update = updater(stage, self.devices.strategy, progress.step)
        saved_at = clock = time.monotonic()
        while (before := self.done()) < end:
            if stage.rate:
                stage.optimizer.learning_rate.assign(stage.rate(progress.step, before))
            loss = update()
            progress.step += 1
            self._check_finite(loss)
            progress.loss_sum += loss
            clock, then = time.monotonic(), clock
            progress.seconds += self.devices.everyones(clock - then)[0]
            after = min(self.done(), 1)
            if int(after * self.task.validations + 1e-9) > int(
                before * self.task.validations + 1e-9
            ):
                bar.set_postfix(self._validate(), refresh=False)
            bar.update(after - bar.n)
            if self.devices.is_chief and clock - saved_at >= CHECKPOINT_SECONDS:
                state = (
                    checkpoint.values(v)
                    for v in (self.task.model.weights, stage.optimizer.variables)
                )
                Checkpoint(progress, next(state), next(state), self.best_weights).save(
                    self.checkpoint_path
                )
                saved_at = time.monotonic()

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise DenoisenetError(
                f"the loss became {loss} at step {self.progress.step}; "
                "lower --learning_rate, or look for extreme values in the images"
            )

    def _validate(self) -> dict[str, float]:
        progress, scores = self.progress, self.task.validate()
        self._check_finite(scores["validation_loss"])
        record = {"step": progress.step, "seconds": round(progress.seconds, 2), **scores}
        if progress.history:
            record["loss"] = progress.loss_sum / (progress.step - progress.history[-1]["step"])
        to_beat = [
            _score(old) + self.task.least_gain * (not old["step"]) for old in progress.history
        ]
        if self.task.keep_best and all(_score(record) > old for old in to_beat):
            self.best_weights = checkpoint.values(self.task.model.weights)
            progress.best_step = progress.step
        progress.history.append(record)
        progress.loss_sum = 0.0
        self.log(record)
        return scores
