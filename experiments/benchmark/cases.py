"""The test sets, and the damage that they are given."""

import runpy
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from absl import flags
from PIL import Image

from denoisenet import corruptions
from denoisenet.arrays import Array, to_uint8
from denoisenet.folders import images_in, matched

DAMAGE = flags.DEFINE_string(
    "damage", None, "A script with damage(clean, kind, index), in place of ours."
)
_SPECS = {
    "clean": "gauss:0",
    "poisson": "poisson:30",
    "speckle": "speckle:0.2",
    "impulse": "impulse:0.1",
    "jpeg": "jpeg:15",
}


def _own_damage(clean: Array, kind: str, index: int) -> Array:
    corrupt = corruptions.parse(_SPECS.get(kind, kind.replace("gauss", "gauss:")))
    rng = np.random.default_rng([zlib.crc32(kind.encode()), index])
    noisy = corrupt(np.atleast_3d(clean) / np.float32(255), rng)
    return to_uint8(noisy).reshape(clean.shape)


def load_case(
    folder: Path, kind: str, damage_script: str | None, limit: int | None
) -> list[tuple[Array, Array]]:
    """Clean and damaged images. The kind `real` reads the subfolders `clean` and `noisy`,
    and of `FOLDER:PREFIX` only the files whose names start so.
    """
    if kind == "real":
        name, _, prefix = folder.name.partition(":")
        pairs = matched(*(folder.with_name(name) / side for side in ("clean", "noisy")))
        pairs = [pair for pair in pairs if pair[1].name.startswith(prefix)][:limit]
        return [(np.asarray(Image.open(a)), np.asarray(Image.open(b))) for _, a, b in pairs]
    damage: Callable[[Array, str, int], Array] = (
        runpy.run_path(damage_script)["damage"] if damage_script else _own_damage
    )
    images = [np.array(Image.open(path)) for path in images_in(folder)[:limit]]
    return [(clean, damage(clean, kind, index)) for index, clean in enumerate(images)]
