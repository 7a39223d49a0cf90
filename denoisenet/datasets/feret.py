"""A user's own copy of colour or grey FERET: frontal poses, aligned on the eyes."""

import bz2
import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from denoisenet.arrays import Array
from denoisenet.datasets.store import Plane
from denoisenet.errors import DenoisenetError, reading
from denoisenet.folders import find_files

TRAINING_FACES, TEST_FACES = 1085, 275
HEIGHT, WIDTH = 112, 92
EYES = (28 + 52j, 64 + 52j)
"""Where the eyes land, as x + yj: the one on the image's left first."""

_COLOUR = re.compile(r"(?P<stem>(?P<person>\d{5})_\d{6}_f[ab](_[abc])?)\.ppm(\.bz2)?", re.I)
_GREY = re.compile(r"(?P<stem>(?P<person>\d{5})(fa|fb|ba|bj|bk)\w*_\d{6})\.tif(\.bz2)?", re.I)
_EYE = re.compile(r"^\s*(left|right)_eye_coord(?:inate)?s\s*=[ \t]*(\d+)[ \t]+(\d+)", re.M)


class Face(NamedTuple):
    person: str
    path: Path
    eyes: tuple[complex, complex]


def _eyes(path: Path) -> tuple[complex, complex] | None:
    found = {
        side: complex(int(x), int(y))
        for side, x, y in _EYE.findall(path.read_text("utf-8-sig", "replace"))
    }
    # The subject's right eye is on the image's left.
    return (found["right"], found["left"]) if len(set(found.values())) == 2 else None


def find_faces(root: Path) -> list[Face]:
    """The colour set if there is one, as its second disc also holds the grey set."""
    if not root.is_dir():
        raise DenoisenetError(f"{root} is not a folder")
    files = find_files(root, {".bz2", ".ppm", ".tif", ".txt", ".gnd"})
    truths = {path.stem: path for path in files if "name_value" in path.parts}
    images = [path for path in files if "images" in path.relative_to(root).parts]
    for pattern in (_COLOUR, _GREY):
        faces = {}
        for path in images:
            name = pattern.fullmatch(path.name)
            if name and name["stem"] in truths and (eyes := _eyes(truths[name["stem"]])):
                faces[name["stem"]] = Face(name["person"], path, eyes)
        if faces:
            return [faces[stem] for stem in sorted(faces)]
    raise DenoisenetError(f"{root} holds no frontal FERET images with eye coordinates")


def split_faces(faces: list[Face]) -> dict[str, list[Face]]:
    """No person is in both parts, and each gives a first face before any gives a second.

    A partial copy is split in the paper's proportion.
    """
    by_person: dict[str, list[Face]] = {}
    for face in faces:
        by_person.setdefault(face.person, []).append(face)
    if len(by_person) < 2:
        raise DenoisenetError("FERET needs at least two people, to keep one for testing")
    people = [
        list(by_person.values())[i] for i in np.random.default_rng(0).permutation(len(by_person))
    ]
    cut = max(1, round(len(people) * TEST_FACES / (TRAINING_FACES + TEST_FACES)))

    def in_turns(group: list[list[Face]], count: int) -> list[Face]:
        ranked = [(turn, face) for own in group for turn, face in enumerate(own)]
        return [face for _, face in sorted(ranked, key=lambda pair: pair[0])[:count]]

    return {
        "train": in_turns(people[cut:], TRAINING_FACES),
        "test": in_turns(people[:cut], TEST_FACES),
    }


def align(image: Image.Image, eyes: tuple[complex, complex]) -> Array:
    """Turns, scales and crops a face so that its eyes land on `EYES`. Returns 8-bit grey."""
    step = (eyes[1] - eyes[0]) / (EYES[1] - EYES[0])
    zoom = max(1, round(abs(step)))  # sampled finely and then averaged, against aliasing
    centre = 0.5 + 0.5j
    origin = eyes[0] + centre - step * (EYES[0] + centre)
    step /= zoom
    matrix = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
    size = (WIDTH * zoom, HEIGHT * zoom)
    aligned = image.convert("L").transform(
        size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
    )
    return np.asarray(aligned.reduce(zoom))[..., None]


def read(root: Path, split: str, limit: int | None) -> Iterator[Plane]:
    for face in split_faces(find_faces(root))[split][:limit]:
        with reading(face.path):
            content = face.path.read_bytes()
            image = Image.open(
                BytesIO(bz2.decompress(content) if face.path.suffix.lower() == ".bz2" else content)
            )
            yield Plane(align(image, face.eyes))
