"""Pairs from noisy sequences: a frame, and the mean of its aligned neighbours.

Their noise is independent of the frame's, so they teach what a clean image would (Lehtinen et al.
2018). No meter helps to align them, as the noise may be of a kind that it can't read yet.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from denoisenet import folders
from denoisenet.arrays import Array
from denoisenet.datasets.sources import planes_of
from denoisenet.datasets.store import ImageStore, Plane, spool
from denoisenet.geometry import STEP
from denoisenet.image.levels import FileLevels
from denoisenet.inference import motion
from denoisenet.inference.frame import channel_mean
from denoisenet.inference.model import Model
from denoisenet.inference.sequence import windows
from denoisenet.io.formats import IMAGE_SUFFIXES, open_image, open_video
from denoisenet.io.picture import Picture
from denoisenet.io.video import VIDEO_SUFFIXES
from denoisenet.training.noisy_set import denoised

_NEIGHBOURS = 3
_MOST_PIXELS = 25_000_000
_COARSE = 2.5
"""A blur of this radius leaves little of any noise."""
_BRIGHTNESSES = 12
_LEAST_COVER = 0.3


def sequences_in(source: Path) -> tuple[list[Picture], int]:
    """The videos and the stacks that may run along time, and the number of other images."""
    sequences, others = [], 0
    for path in folders.images_in(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES):
        is_video = path.suffix.lower() in VIDEO_SUFFIXES
        picture = open_video(path, fields_apart=True) if is_video else open_image(path)
        kinds = {axis.kind for axis in picture.axes}
        if picture.page_count > 1 and ("time" in kinds or kinds in (set(), {"other"})):
            sequences.append(picture)
        else:
            others += picture.page_count
    return sequences, others


def _scene_and_guide(image: Array) -> tuple[Array, Array]:
    scene = motion.blurred(channel_mean(image), _COARSE)
    return scene, motion.guide_of(motion.shrunk(scene, 2))


def _by_brightness(values: Array, brightness: Array, summary: Callable[[Array], float]) -> Array:
    """For each pixel, a summary of the values of the pixels that are as bright."""
    some, levels = values[::2, ::2].ravel(), brightness[::2, ::2].ravel()
    bins = np.array_split(np.argsort(levels), _BRIGHTNESSES)
    curve = [(levels[part].mean(), summary(some[part])) for part in bins]
    return np.interp(brightness, *np.transpose(curve))


def _aligned(frame: Array, scene: Array, guide: Array, other: Array) -> tuple[Array, Array]:
    """`other` as it lies in `frame`, and where the two show the same."""
    flow = motion.motion_between(guide, _scene_and_guide(other)[1], refined=True).flow
    difference = np.atleast_3d(motion.moved(other, flow, cv2.INTER_LANCZOS4)) - frame
    difference -= np.median(motion.blurred(difference, _COARSE)[::4, ::4], axis=(0, 1))
    coarse, fine = (
        motion.blurred(np.square(channel_mean(part)), 3)
        for part in (motion.blurred(difference, _COARSE), difference)
    )
    is_same_scene = np.median(coarse) < 0.03 * max(scene.var(), np.median(fine))
    inside = motion.moved_map(np.ones_like(scene), flow) > 0.99
    agrees = inside & is_same_scene
    for energy, most in ((coarse, 6), (fine, 1.9)):
        agrees &= energy <= most * _by_brightness(energy, scene, lambda e: np.quantile(e, 0.3))
    return frame + difference, motion.blurred(agrees.astype(np.float32), 1.5) > 0.95


def _pair(frame: Array, others: Iterable[Array], start: Model) -> Iterator[tuple[Plane, Array]]:
    """The pair, unless too little of it agrees, and the sums for `FramePairs.lasting_share`.

    Where no neighbour agrees, the target is the starting model's result.
    """
    total, count = np.zeros_like(frame), np.zeros((*frame.shape[:2], 1), np.float32)
    scene, guide = _scene_and_guide(frame)
    for other in others:
        if other.shape == frame.shape and not np.array_equal(other, frame):
            aligned, agrees = _aligned(frame, scene, guide, other)
            total += aligned * agrees[..., None]
            count += agrees[..., None]
    if np.mean(count > 0) >= _LEAST_COVER:
        result = denoised(frame, start)
        target = np.where(count > 0, total / np.maximum(count, 1), result)
        for theirs, own in zip(np.moveaxis(result, 2, 0), np.moveaxis(target, 2, 0), strict=True):
            # A mean of clipped noise is biased near black and white, which the model undoes.
            own += _by_brightness(theirs - own, motion.blurred(theirs + own, 1.5), np.mean)
        removed = (frame - result) * (count > 0)
        sums = np.array([np.vdot(removed, target - result), np.vdot(removed, removed)])
        yield Plane(np.dstack([frame, target]), 0, 1), sums


def _unit(plane: Plane) -> Array:
    return plane.unit(*(slice(side // STEP * STEP) for side in plane.pixels.shape[:2]))


def _pairs(picture: Picture, every: int, start: Model) -> Iterator[tuple[Plane, Array]]:
    levels = FileLevels(picture.pages, picture.page_count)
    pages = (list(planes_of(picture.path, page, levels.of(page))) for page in picture.pages())
    stride = max(picture.page_count // picture.axes[0].size, 1) if picture.axes else 1
    for index, (planes, around) in enumerate(windows(pages, picture.axes, *[_NEIGHBOURS] * 2)):
        for place, plane in enumerate(planes if index // stride % every == 0 else ()):
            if 2 * STEP <= min(plane.pixels.shape[:2]) <= max(plane.pixels.shape) < motion.MAX_SIDE:
                others = (_unit(o[place]) for o in around.values() if len(o) == len(planes))
                yield from _pair(_unit(plane), others, start)


class FramePairs:
    """Of long sequences, evenly spaced frames are taken."""

    def __init__(self, sequences: Sequence[Picture], start: Model) -> None:
        every = 1 + sum(p.page_count * p.page_pixels for p in sequences) // _MOST_PIXELS
        found = itertools.chain.from_iterable(_pairs(p, every, start) for p in sequences)
        totals = np.zeros(2)

        def planes() -> Iterator[Plane]:
            for plane, sums in found:
                totals[:] += sums
                yield plane

        self.store: ImageStore = spool(planes())
        self.lasting_share = float(totals[0] / (totals[1] + 1e-20))
        """How much of what the starting model removes is in the neighbours too."""
