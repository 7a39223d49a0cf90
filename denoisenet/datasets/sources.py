"""Turns what `--data` and `--noisy` name into images."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from denoisenet import folders
from denoisenet.arrays import Array
from denoisenet.datasets.store import Plane
from denoisenet.errors import DenoisenetError
from denoisenet.image.gaps import filled
from denoisenet.image.levels import FileLevels, Levels, robust_levels, sample
from denoisenet.image.page import Page
from denoisenet.io.formats import open_image
from denoisenet.io.picture import Picture

T = TypeVar("T")
_log = logging.getLogger(__name__)


def read_source(
    source: str, split: str, limit: int | None = None, seed: int = 0
) -> Iterator[Plane]:
    """The images of a folder, of `tfds:NAME` or of `feret:DIR`. `split` is `train` or `test`.

    A folder with more than `limit` files gives a random choice of them.
    """
    kind, _, name = source.partition(":")
    if kind == "tfds":
        from denoisenet.datasets import tfds_source

        yield from tfds_source.read(name, split, limit)
    elif kind == "feret":
        from denoisenet.datasets import feret

        yield from feret.read(Path(name).expanduser(), split, limit)
    else:
        paths = folders.images_in(Path(source))
        if limit is not None and len(paths) > limit:
            paths = [
                paths[i]
                for i in sorted(np.random.default_rng(seed).permutation(len(paths))[:limit])
            ]
        for path in _progress(paths):
            picture = open_image(path)
            levels = FileLevels(picture.pages, picture.page_count)
            for page in picture.pages():
                yield from planes_of(path, page, levels.of(page))


def _progress(paths: Iterable[T]) -> Iterable[T]:
    return tqdm(paths, "Reading", unit="file", leave=False, disable=None)


def _plane(name: str | Path, pixels: Array, valid: Array, levels: Levels) -> Iterator[Plane]:
    """The pixels with their gaps filled, or nothing if a channel is all gaps."""
    if not valid.any(axis=(0, 1)).all():
        _log.warning("%s: left out an image with a channel that holds no data", name)
        return
    black, white = levels
    pixels = pixels if valid.all() else filled(pixels, valid)
    yield Plane(pixels, black, white if white > black else black + 1)


def planes_of(path: Path, page: Page, levels: Levels) -> Iterator[Plane]:
    """One grey or RGB plane for each group of channels, as the models see them."""
    for group in page.channel_groups():
        kept = group[:1] if page.is_grey(slice(group[0], group[-1] + 1)) else group
        yield from _plane(path, page.pixels[..., kept], page.valid()[..., kept], levels)


def paired_pages(clean: Picture, noisy: Picture) -> Iterator[tuple[Page, Page]]:
    """Raises, with both names, if the files differ in size or in their number of pages."""
    names = f"{clean.path} and {noisy.path}"
    if clean.page_count != noisy.page_count:
        raise DenoisenetError(f"{names} have {clean.page_count} and {noisy.page_count} pages")
    for pair in zip(clean.pages(), noisy.pages(), strict=True):
        sizes = [
            "{1}x{0}x{2}".format(*page.pixels.shape[:2], page.pixels.shape[2] - len(page.alpha))
            for page in pair
        ]
        if sizes[0] != sizes[1]:
            raise DenoisenetError(f"{names} differ in size: {sizes[0]} and {sizes[1]}")
        _check_same_scale(*pair, names)
        yield pair


def _check_same_scale(clean: Page, noisy: Page, names: str) -> None:
    """Files of different types pair up only if their values are in the same units."""
    if clean.pixels.dtype == noisy.pixels.dtype:
        return
    spans = [robust_levels(sample(page, 1 << 16)) for page in (clean, noisy)]
    sizes = sorted(max(abs(span.black), abs(span.white)) for span in spans)
    if sizes[1] > 8 * sizes[0]:
        raise DenoisenetError(
            f"{names} are {clean.pixels.dtype} and {noisy.pixels.dtype} on different scales; "
            "save both in the same units"
        )


def read_pairs(clean: Path, noisy: Path) -> Iterator[Plane]:
    """Planes that hold the noisy channels, then the clean ones, on the noisy file's scale."""
    for _, clean_path, noisy_path in _progress(folders.matched(clean, noisy)):
        source = open_image(noisy_path)
        levels = FileLevels(source.pages, source.page_count)
        for target, page in paired_pages(open_image(clean_path), source):
            for group in page.channel_groups():
                parts = [p.pixels[..., group] for p in (page, target)]
                valid = np.dstack([p.valid()[..., group] for p in (page, target)])
                names = f"{clean_path} and {noisy_path}"
                yield from _plane(names, np.concatenate(parts, axis=-1), valid, levels.of(page))
