"""Training samples for the inpainter: a scene, its marks, and the way of both into a file."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from denoisenet.arrays import LUMA, Array, to_uint8, with_channels
from denoisenet.corruptions.marks import drawing, dust, scanning, scratches, text
from denoisenet.corruptions.marks.drawing import Painter, Sketch, blurred, pick
from denoisenet.corruptions.noise import log_uniform
from denoisenet.datasets import decoys
from denoisenet.datasets.store import ImageStore

_PAINTERS: list[tuple[Painter, int, tuple[float, ...]]] = [
    # The place in `MARK_KINDS`, then the weight in each of the settings below.
    (text.overlay, 0, (9, 32, 2, 0)),
    (text.subtitle, 0, (15, 10, 2, 0)),
    (text.watermark, 0, (21, 11, 5, 12)),
    (text.date_stamp, 0, (11, 3, 9, 0)),
    (scratches.cracks, 1, (25, 5, 26, 1)),
    (scratches.creases, 1, (2, 1, 10, 1)),
    (scratches.crazing, 1, (0.5, 0.2, 1.5, 0)),
    (scratches.flakes, 1, (0.3, 0.1, 3, 0)),
    (scratches.scuffs, 1, (2, 1, 9, 0)),
    (scratches.film_scratches, 1, (5, 5, 8, 0)),
    (scratches.drawn_lines, 1, (6, 26, 1.5, 0)),
    (dust.specks, 2, (24, 7, 22, 1)),
    (dust.hairs, 2, (1, 0.5, 2, 0)),
    (dust.spots, 2, (0.7, 0.3, 2.5, 1)),
]
_INKED = [((text.overlay, 0), 60), ((scratches.drawn_lines, 1), 32), ((dust.specks, 2), 8)]
_INKED_SHARE = 0.33
_PHOTOGRAPH, _LOSSLESS, _PRINT, _PAGE = range(4)
_DECOYS = [
    (decoys.sign, 4),
    (decoys.bars, 3),
    (decoys.wires, 2),
    (decoys.highlights, 3),
    (decoys.code, 1.5),
    (decoys.stars, 0.8),
]
_FAINTEST = 4 / 255
_DULLEST = 0.2


class Sample(NamedTuple):
    """Squares of 8-bit pixels. The first two are RGB, and the rest have one channel."""

    marked: Array
    clean: Array
    kind: Array
    """0 where there is no mark, else 1 more than the mark's place in `MARK_KINDS`."""
    opacity: Array
    given: Array
    """A user's mask, as 0 and 1."""
    chances: Array
    """1x1x2 random bytes, with which the loss varies what the filler is told."""
    ink: Array
    """1x1x4: a colour, then 255 if the finder is told that the marks have exactly that."""


def _photograph(store: ImageStore, side: int, rng: Generator) -> Array:
    zoom = pick(rng, [(1, 5), (log_uniform(rng, 1, 2.2), 4), (log_uniform(rng, 0.4, 1), 1.2)])
    tilted = rng.random() < 0.15
    extent = round(side * (1.3 if tilted else 1))
    size = min(round(extent * zoom), max(extent, 420))
    # The busier of two crops has more that could be taken for a mark.
    crop = max((store.random_crop(size, rng) for _ in range(rng.integers(1, 3))), key=_detail)
    picture = Image.fromarray(to_uint8(with_channels(crop, 3)))
    if tilted:
        picture = picture.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR)
    start = (extent - side) // 2
    image = drawing.coverage(picture.resize((extent, extent), Image.Resampling.LANCZOS))
    image = image[start : start + side, start : start + side][:, :: rng.choice([1, -1])]
    return np.rot90(image, int(rng.integers(4)) * (rng.random() < 0.3))


def _detail(image: Array) -> float:
    return float(np.abs(np.diff(image[::8, :, 0])).mean())


def _regraded(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.15:
        image = image[..., rng.permutation(3)]
    if rng.random() < 0.35:
        luma = (image @ LUMA)[..., None]
        image = luma + (image - luma) * rng.uniform(0.5, 1.6)
    if rng.random() < 0.45:
        gains = (rng.uniform(0.9, 1.1, 3) * rng.uniform(0.75, 1.4)).astype(np.float32)
        image = np.maximum(image, 0) ** log_uniform(rng, 0.65, 1.6) * gains
    if rng.random() < 0.25:  # sharpened, so that fine detail is as crisp as any mark
        image = image + rng.uniform(0.3, 1.6) * (image - blurred(image, rng.uniform(0.6, 1.5)))
    return np.clip(image, 0, 1)


def _scene(store: ImageStore, side: int, setting: int, rng: Generator) -> Array:
    image = _photograph(store, side, rng)
    if setting == _PAGE:
        image = decoys.page(image, rng)
        return decoys.code(image, rng) if rng.random() < 0.12 else image
    if rng.random() < 0.16:
        image = pick(rng, _DECOYS)(image, rng)
    image = _regraded(image, rng)
    return scanning.aged(image, rng) if setting == _PRINT else image


def _marked(clean: Array, setting: int, rng: Generator) -> tuple[Array, Array]:
    """The marked image, and each kind's opacity."""
    families = pick(rng, [(0, 20), (1, 60), (2, 17), (3, 3)])
    if setting == _PRINT:
        families = pick(rng, [(0, 18), (1, 37), (2, 30), (3, 15)])
    elif setting == _PAGE:
        families = int(rng.random() < 0.55)
    image, covers = clean, np.zeros_like(clean)
    for _ in range(families):
        painter, kind, _ = pick(rng, [(row, row[2][setting]) for row in _PAINTERS])
        painted, cover = painter(image, rng)
        if np.abs(painted - image).sum() <= _DULLEST * 3 * cover.sum():  # white on white: again
            painted, cover = painter(image, rng)
        image, covers[..., kind] = np.clip(painted, 0, 1), np.maximum(covers[..., kind], cover)
    return image, covers


def _users_mask(marks: Array, rng: Generator) -> Array:
    """The marks, perhaps with a margin, and perhaps with brush strokes and boxes."""
    side = len(marks)
    mask = ndimage.maximum_filter(marks, pick(rng, [(1, 15), (3, 4), (5, 1)]))
    if mask.mean() > 0.5:
        mask = np.zeros_like(mask)
    if mask.mean() > 0.004 and rng.random() < 0.88:
        return mask
    sketch = Sketch(side, 1)
    for _ in range(rng.integers(2, 7)):
        start = rng.random(2) * (side - 1)
        if rng.random() < 0.3:
            sketch.polygon(
                start + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rng.uniform(3, 28, 2)
            )
        else:
            points = drawing.path(
                rng, start, rng.uniform(0, 6.3), log_uniform(rng, 15, 150), step=10, wander=0.4
            )
            sketch.line(points, log_uniform(rng, 1.5, 18))
    return mask | (sketch.cover() > 0)


def _largest(planes: Array) -> Array:
    """Over three channels; NumPy's own reduction is slow on so short an axis."""
    return np.maximum(np.maximum(planes[..., 0], planes[..., 1]), planes[..., 2])


def _in_one_ink(store: ImageStore, side: int, rng: Generator) -> tuple[Array, Array, Array, Array]:
    """A lossless picture with marks of one colour and without, each kind's opacity, and the ink."""
    clean = to_uint8(_scene(store, side, _LOSSLESS, rng)) / np.float32(255)
    if rng.random() < 0.15:  # a plain wall or sky
        clean = clean.mean(axis=(0, 1)) + (clean - clean.mean(axis=(0, 1))) * rng.uniform(0, 0.2)
        clean = np.clip(clean + rng.uniform(-0.4, 0.5), 0, 1)
    if rng.random() < 0.1:
        clean = with_channels(with_channels(clean, 1), 3)
    ink = to_uint8(
        drawing.colour(int(rng.integers(2))) if rng.random() < 0.5 else drawing.any_ink(rng)
    )
    covers = np.zeros_like(clean)
    for _ in range(pick(rng, [(0, 12), (1, 80), (2, 8)])):
        painter, kind = pick(rng, _INKED)
        cover = painter(clean, rng)[1]
        covers[..., kind] = np.maximum(covers[..., kind], cover / max(cover.max(), 0.5))
    return drawing.paint(clean, _largest(covers), ink / np.float32(255)), clean, covers, ink


def _in_any_setting(
    store: ImageStore, side: int, rng: Generator
) -> tuple[Array, Array, Array, Callable[[list[Array]], list[Array]]]:
    """The marked and the clean picture, each kind's opacity, and the way to save the two."""
    setting = pick(rng, [(_PHOTOGRAPH, 51), (_LOSSLESS, 17), (_PRINT, 27), (_PAGE, 5)])
    resampled = rng.random() < (0.35 if setting == _PRINT else 0.15)
    drawn_side = round(side / log_uniform(rng, 0.7, 2.4)) if resampled else side
    clean: Array = _scene(store, drawn_side, setting, rng).astype(np.float32)
    marked, covers = _marked(clean, setting, rng)
    if setting == _PRINT and rng.random() < 0.3:  # the scanner's own colours
        gamma, gain = rng.lognormal(0, 0.07, 3) * log_uniform(rng, 0.8, 1.3), rng.uniform(0.8, 1.05)
        marked, clean = (gain * np.maximum(image, 0) ** gamma for image in (marked, clean))
    grey = rng.random() < 0.1
    if grey:
        marked, clean = (with_channels(with_channels(image, 1), 3) for image in (marked, clean))
    digital = setting == _LOSSLESS or (setting == _PAGE and rng.random() < 0.4)
    soft = not digital and rng.random() < (0.45 if setting == _PRINT else 0.2)
    planes = np.concatenate([marked, clean, covers], axis=2, dtype=np.float32)
    marked, clean, covers = np.split(scanning.through_lens(planes, side, rng, soft=soft), 3, axis=2)
    save = _lossless if digital else functools.partial(scanning.saved, rng=rng, grey=grey)
    return marked, clean, covers, save


def _lossless(images: list[Array]) -> list[Array]:
    return list(map(to_uint8, images))


def marked_sample(store: ImageStore, side: int, rng: Generator) -> Sample:
    ink = np.zeros((1, 1, 4), np.uint8)
    save: Callable[[list[Array]], list[Array]] = _lossless
    if rng.random() < _INKED_SHARE:
        marked, clean, covers, colour = _in_one_ink(store, side, rng)
        ink[0, 0] = [*colour, 255]
    else:
        marked, clean, covers, save = _in_any_setting(store, side, rng)
    opacity, change = _largest(covers), _largest(np.abs(marked - clean))
    marks = (opacity > 0.2) | ((opacity > 0.02) & (change > _FAINTEST))
    kind = np.zeros(marks.shape, np.uint8)
    kind[marks] = 1 + covers[marks].argmax(axis=1)
    pair = save([marked, clean])
    given = _users_mask(opacity > 0.03, rng)
    kind, opacity, given = (
        plane.astype(np.uint8)[..., None] for plane in (kind, to_uint8(opacity), given)
    )
    chances = rng.integers(0, 256, (1, 1, 2), np.uint8)
    return Sample(pair[0], pair[1], kind, opacity, given, chances, ink)
