"""Holds validation data out of a training set."""

import numpy as np

from denoisenet.datasets.pipelines import Stream, generator
from denoisenet.datasets.sources import read_source
from denoisenet.datasets.store import BLOCK, ImageStore, Plane, spool
from denoisenet.errors import DenoisenetError

_ENOUGH_IMAGES = 10
_MAX_VALIDATION_IMAGES = 1000


def hold_out(
    store: ImageStore, seed: int, *, regions: bool = True
) -> tuple[ImageStore, ImageStore]:
    """A random tenth of the images or, of fewer than ten, a strip across the middle of each."""
    if not len(store):
        raise DenoisenetError("the training images hold no usable pixels")
    if len(store) < _ENOUGH_IMAGES and regions:
        thirds = [_cut(plane) for plane in store.planes]
        return ImageStore([p for a, _, b in thirds for p in (a, b)]), ImageStore(
            [m for _, m, _ in thirds]
        )
    if len(store) < 2:
        raise DenoisenetError("one image can't serve both training and validation; add more")
    order = generator(seed, Stream.SPLIT).permutation(len(store))
    count = int(np.clip(len(store) // 10, 1, _MAX_VALIDATION_IMAGES))
    training, validation = (
        [store.planes[i] for i in sorted(part)] for part in (order[count:], order[:count])
    )
    return ImageStore(training), ImageStore(validation)


def _cut(plane: Plane) -> list[Plane]:
    axis = int(plane.pixels.shape[1] > plane.pixels.shape[0])
    length = plane.pixels.shape[axis]
    if length < 16:
        raise DenoisenetError("so few images must be at least 16 pixels long, to hold a region out")
    step = BLOCK if length >= 10 * BLOCK else 1
    parts = np.split(plane.pixels, [round(length * at / step) * step for at in (0.42, 0.58)], axis)
    return [plane._replace(pixels=part) for part in parts]


def load_split(
    data: str, validation: str | None, limit: int | None, seed: int, *, regions: bool = True
) -> tuple[ImageStore, ImageStore]:
    """At most `limit` training images, and validation images that are not among them."""
    if validation is None and data.startswith(("tfds:", "feret:")):
        validation = data
    if validation:
        training = spool(read_source(data, "train", limit, seed))
        held = spool(read_source(validation, "test", _MAX_VALIDATION_IMAGES))
        if not len(training) or not len(held):
            raise DenoisenetError("the training or validation images hold no usable pixels")
    else:
        with_spare = limit and max(limit * 10 // 9 + 1, _ENOUGH_IMAGES)
        training, held = hold_out(
            spool(read_source(data, "train", with_spare, seed)), seed, regions=regions
        )
    if limit and len(training) > limit:
        chosen = sorted(generator(seed, Stream.SPLIT, 1).permutation(len(training))[:limit])
        training = ImageStore([training.planes[i] for i in chosen])
    return training, held
