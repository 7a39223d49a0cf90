"""Run folders. The shipped models are run folders too."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoisenet.errors import DenoisenetError, reading
from denoisenet.geometry import Geometry

FORMAT_VERSION = 2
SHIPPED = Path(__file__).resolve().parent / "weights"


@dataclass(frozen=True)
class Run:
    folder: Path

    def __reduce__(self) -> tuple[Any, ...]:
        """A shipped run goes by its name, as another machine may keep the package elsewhere."""
        if self.folder.parent == SHIPPED:
            return find_run, (self.folder.name,)
        return Run, (self.folder,)

    @property
    def record_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    @property
    def keras_file(self) -> Path:
        return self.folder / "model.keras"

    @property
    def litert_file(self) -> Path:
        return self.folder / "model.tflite"

    @property
    def picture_file(self) -> Path:
        return self.folder / "training.png"

    @property
    def checkpoint_file(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def log_folder(self) -> Path:
        return self.folder / "logs"

    def record(self) -> dict[str, Any]:
        """The settings, and once the run has finished, its `interface`, `geometry` and `result`."""
        with reading(self.record_file):
            record: dict[str, Any] = json.loads(self.record_file.read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise DenoisenetError("a newer denoisenet wrote it; upgrade to open it")
        return record

    def history(self) -> list[dict[str, float]]:
        with reading(self.history_file):
            return list(json.loads(self.history_file.read_bytes()))

    def geometry(self) -> Geometry:
        record = self.record()
        with reading(self.record_file):
            size = record["geometry"]["size"]
            return Geometry(**record["geometry"] | {"size": size and tuple(size)})

    def interface(self) -> str:
        """Format 1 did not name it, and had two."""
        return self.record().get("interface") or (
            "marks" if self.geometry().finds_marks else "plain"
        )


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/run.json"))


def find_run(model: str | Path, also: Sequence[str] = ()) -> Run:
    """A shipped model's name, else a finished run's folder. `./denoise` names a folder.

    `also` are further names that the caller would have taken.
    """
    if isinstance(model, str) and model in shipped_names():
        return Run(SHIPPED / model)
    run = Run(Path(model))
    if not run.record_file.is_file():
        known = ", ".join([*shipped_names(), *also])
        raise DenoisenetError(f"{str(model)!r} is neither a run folder nor a model ({known})")
    if "result" not in run.record():
        raise DenoisenetError(f"{model} has not finished; run its training command again to resume")
    return run
