"""From settings to a finished run folder."""

import dataclasses
import importlib
import logging
import shutil
from pathlib import Path
from typing import Any

import keras

from denoisenet.conversion import litert_core
from denoisenet.errors import DenoisenetError
from denoisenet.io import atomic
from denoisenet.models.saving import save_model
from denoisenet.runs import FORMAT_VERSION, Run, shipped_names
from denoisenet.training import report
from denoisenet.training.checkpoint import Progress
from denoisenet.training.devices import process_devices
from denoisenet.training.loop import Loop
from denoisenet.training.methods import Settings
from denoisenet.training.settings import applicable
from denoisenet.training.task import Task

_log = logging.getLogger(__name__)
_PATH_SETTINGS = ("data", "noisy", "pairs", "validation")
_BEFORE_THEY_WERE_SETTINGS = {
    "centring": "none",
    "output_activation": "linear",
    "start_deviation": None,
}


def train(settings: Settings, output: str | Path, *, overwrite: bool = False) -> Run:
    """Trains into `output`. With the same settings and data, an unfinished run there resumes,
    and a finished one is returned as it is.
    """
    run = Run(Path(output))
    _check_folder(run, settings)
    earlier = run.record() if run.record_file.exists() else {}
    if overwrite or not ("result" in earlier or run.checkpoint_file.exists()):
        earlier = {}
    if earlier:
        _check_same_settings(run, earlier["settings"], applicable(settings))
    devices = process_devices()
    keras.utils.set_random_seed(settings.seed)
    method = importlib.import_module(f"denoisenet.training.tasks.{settings.task}")
    with devices.strategy.scope():
        task: Task = method.make_task(settings)
    record = {
        "format_version": FORMAT_VERSION,
        "settings": applicable(settings),
        "data": task.fingerprint,
    }
    if earlier and earlier["data"] != task.fingerprint:
        raise DenoisenetError(
            f"{run.folder} was trained on other images; pass --overwrite to start anew"
        )
    if earlier and "result" in earlier:
        _log.info("%s has already finished.", run.folder)
        return run
    devices.everyones(0)  # no worker still looks at the folder when the chief changes it
    if devices.is_chief and not earlier:
        _start(run, record)
    devices.everyones(0)
    log = report.tensorboard_log(run.log_folder) if devices.is_chief else lambda record: None
    progress = Loop(task, settings, devices, run.checkpoint_file, log).run()
    if devices.is_chief:
        _finish(run, record, task, progress)
    devices.everyones(0)
    return run


def _check_folder(run: Run, settings: Settings) -> None:
    folder = run.folder.resolve()
    in_use = folder.is_file() or any(not p.name.startswith(".") for p in folder.glob("*"))
    if in_use and not run.record_file.exists():
        raise DenoisenetError(f"{run.folder} exists and is not a run; name a new or empty folder")
    for name in (*_PATH_SETTINGS, "init"):
        source = getattr(settings, name, None)
        is_shipped = name == "init" and source in shipped_names()
        if source and not is_shipped and folder.is_relative_to(Path(source).resolve()):
            raise DenoisenetError(
                f"the output {run.folder} lies inside --{name}; choose another folder"
            )


def _check_same_settings(run: Run, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Data may move: the fingerprint vouches for it."""
    stored = _BEFORE_THEY_WERE_SETTINGS | stored
    for name, value in wanted.items():
        if name in stored and stored[name] != value and name not in _PATH_SETTINGS:
            raise DenoisenetError(
                f"{run.folder} holds a run with --{name}={stored[name]}, not {value}; "
                "choose another folder, or pass --overwrite"
            )


def _start(run: Run, record: dict[str, Any]) -> None:
    run.checkpoint_file.unlink(missing_ok=True)
    atomic.write_json(run.record_file, record)
    for stale in (run.keras_file, run.litert_file, run.history_file, run.picture_file):
        stale.unlink(missing_ok=True)
    shutil.rmtree(run.log_folder, ignore_errors=True)


def _finish(run: Run, record: dict[str, Any], task: Task, progress: Progress) -> None:
    kept = next(entry for entry in progress.history if entry["step"] == progress.best_step)
    if progress.best_step == 0:
        _log.warning(
            "Training did not help on the held-out data, so the run keeps its starting weights."
        )
    model = task.model.from_config(task.model.get_config())  # a copy that is tied to no devices
    model.set_weights(task.model.get_weights())
    save_model(model, run.keras_file)
    atomic.write_bytes(run.litert_file, litert_core(model))
    atomic.write_json(run.history_file, progress.history)
    report.draw(run.picture_file, progress, task.preview, model(task.preview).numpy())
    result = {
        "steps": progress.step,
        "seconds": round(progress.seconds, 1),
        "start": progress.history[0],
        "kept": kept,
    }
    description = {"interface": model.interface, "geometry": dataclasses.asdict(model.geometry)}
    atomic.write_json(run.record_file, record | description | {"result": result})
    run.checkpoint_file.unlink(missing_ok=True)
    name = "validation_psnr" if "validation_psnr" in kept else "validation_loss"
    summary = "%s: %d updates in %.0f s; %s went from %.4g to %.4g."
    _log.info(
        summary,
        run.folder,
        progress.step,
        progress.seconds,
        name,
        progress.history[0][name],
        kept[name],
    )
