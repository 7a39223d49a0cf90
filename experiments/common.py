"""What every script shares: flags, cached training runs, and how a result is stored."""

import hashlib
import importlib.metadata
import json
import logging
import platform
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from absl import app, flags
from matplotlib.figure import Figure
from PIL import Image

from denoisenet import DenoisenetError, corruptions, metrics
from denoisenet.arrays import Array, to_uint8
from denoisenet.cli import terminal
from denoisenet.cores import usable_cores
from denoisenet.io import atomic
from denoisenet.runs import Run
from denoisenet.training.settings import applicable, make_settings

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data/samples"
T = TypeVar("T")
_log = logging.getLogger("denoisenet.experiments")
Result = tuple[Figure, dict[str, Any]]

DATA = flags.DEFINE_string(
    "data", None, "The data of a full run: a folder, tfds:NAME or feret:DIR."
)
QUICK = flags.DEFINE_bool(
    "quick", False, "Only show that it runs: seconds, on the bundled samples."
)
OUTPUT = flags.DEFINE_string(
    "output", None, "Where results go. Default: experiments/results, or runs/quick."
)
CACHE = flags.DEFINE_string("cache", "runs/cache", "Where training runs are kept, and shared.")
SEED = flags.DEFINE_integer("seed", 0, "Seed of training and of the test noise.")


def machine() -> dict[str, Any]:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    libraries = {
        name: importlib.metadata.version(name) for name in ("tensorflow", "keras", "ai-edge-litert")
    }
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": usable_cores(),
        **libraries,
    }


def store(name: str, figure: Figure | None, record: dict[str, Any]) -> None:
    """Writes NAME.json and NAME.png under --output."""
    folder = Path(OUTPUT.value or ("runs/quick" if QUICK.value else ROOT / "experiments/results"))
    atomic.write_json(
        folder / f"{name}.json",
        record | {"seed": SEED.value, "quick": QUICK.value, "machine": machine()},
    )
    if figure:
        with atomic.replacing(folder / f"{name}.png") as partial:
            figure.savefig(partial, format="png", dpi=100)
    print(folder / f"{name}.json", flush=True)


def label(source: str | None) -> str | None:
    """Names data without the folders above it, which are the user's own business."""
    if source is None or source.startswith("tfds:"):
        return source
    return "feret" if source.startswith("feret:") else "/".join(Path(source).resolve().parts[-2:])


class Study:
    """The data and the training runs behind one paper's figures."""

    topic: str
    quick_settings: Mapping[str, Any] = {}

    def __init__(self, data: str | None) -> None:
        self.quick, self.seed = QUICK.value, SEED.value
        if not self.quick and not data:
            raise DenoisenetError("a full run needs --data; --quick uses the bundled samples")
        self.data = str(SAMPLES) if self.quick else str(data)
        self.description: dict[str, Any] = {"source": label(self.data)}
        self.runs: dict[str, dict[str, Any]] = {}
        """The settings and the cost of the runs that the current figure has used."""
        self._finished: dict[str, Run] = {}

    def sweep(self, values: Sequence[T]) -> Sequence[T]:
        """A quick run takes the first value only."""
        return values[:1] if self.quick else values

    def train(self, preset: str, **given: Any) -> Run:
        """Trains, resumes, or finds the finished run in the cache."""
        from denoisenet.training.train import train

        given = {"seed": self.seed, **given, **(self.quick_settings if self.quick else {})}
        settings = make_settings(preset, **given)
        shown = applicable(settings) | {
            n: label(getattr(settings, n)) for n in ("data", "validation")
        }
        key = hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:12]
        folder = Path(CACHE.value, f"{preset}-{key}")
        cost_file = folder / "cpu_seconds.json"
        if key not in self._finished:
            own = (f"{n}={shown[n]}" for n, value in given.items() if value is not None)
            _log.info("%s with %s", preset, ", ".join(own))
            start = time.process_time()
            self._finished[key] = train(settings, folder)
            if not cost_file.exists():
                atomic.write_json(cost_file, round(time.process_time() - start))
        self.runs[key] = shown | {"cpu_seconds": json.loads(cost_file.read_bytes())}
        return self._finished[key]

    def damage(self, images: Array, spec: str) -> Array:
        """8-bit images, NxHxWxC, with the same damage every time."""
        corrupt = corruptions.parse(spec)
        noisy = [
            corrupt(image / np.float32(255), np.random.default_rng([self.seed, index]))
            for index, image in enumerate(images)
        ]
        return to_uint8(np.stack(noisy))

    def make(self, name: str, draw: Callable[[Any], Result]) -> None:
        self.runs = {}
        _log.info("Making %s/%s", self.topic, name)
        figure, numbers = draw(self)
        store(
            f"{self.topic}/{name}",
            figure,
            {"numbers": numbers, "settings": list(self.runs.values()), "data": self.description},
        )


def run_main(main: Callable[[], None]) -> None:
    """Parses the flags, and turns a user's mistake into one line."""

    def guarded(arguments: list[str]) -> None:
        if arguments[1:]:
            raise SystemExit(f"error: unexpected argument {arguments[1]!r}; lists take commas")
        terminal.silence_libraries()
        logging.getLogger().handlers = [logging.NullHandler()]
        try:
            with terminal.messages(logging.getLogger("denoisenet")):
                main()
        except DenoisenetError as error:
            raise SystemExit(f"error: {error}") from None

    # `--help` lists the main module's flags only, so it adopts those of the modules that it uses.
    for module, defined in list(flags.FLAGS.flags_by_module_dict().items()):
        for flag in defined if module.startswith("experiments.") else ():
            flags.FLAGS.register_key_flag_for_module(sys.argv[0], flag)
    app.run(guarded)


def script(study: type[Study], file: str, draw: Callable[[Any], Result]) -> None:
    run_main(lambda: study(DATA.value).make(Path(file).stem, draw))


def sample(name: str) -> Array:
    return np.asarray(Image.open(SAMPLES / f"{name}.png"))


def mean_psnr(clean: Array, other: Array) -> float:
    return round(
        float(np.mean([metrics.psnr(a, b, 255) for a, b in zip(clean, other, strict=True)])), 3
    )


def slope(wanted: Array, found: Array) -> float:
    """How much of the pattern `wanted` is in `found`, by least squares: 0 is none, 1 is all."""
    return round(float(np.sum(wanted * found) / np.sum(wanted**2)), 3)
