"""Which of a TIFF's directories are pages, overviews and masks, and how the pages are arranged."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from denoisenet.image.page import Axis
from denoisenet.io import ome

_THUMBNAIL_SIDE = 256
_SLIDE_PHOTO = re.compile(r"\b(label|macro)\b", re.IGNORECASE)
_KINDS: dict[str, Literal["time", "depth", "channels"]] = {
    "T": "time",
    "Z": "depth",
    "C": "channels",
}

Role = Literal["page", "overview", "mask"]


class Entry(NamedTuple):
    role: Role
    owner: int
    """The position of the page that this directory is, or belongs to."""


def directories(tiff: TiffFile) -> list[TiffPage]:
    """Each directory of the main chain, followed by those under it."""
    chain = (tiff.pages[index].aspage() for index in range(len(tiff.pages)))
    return [d for page in chain for d in (page, *(sub.aspage() for sub in page.pages or ()))]


def size(directory: TiffPage) -> tuple[int, int]:
    return directory.imagelength, directory.imagewidth


def _shows(small: TiffPage, large: TiffPage) -> bool:
    """Whether `small` is a reduced copy of `large`. A slide's label is flagged as one too."""
    (height, width), (full_height, full_width) = size(small), size(large)
    if height * width >= full_height * full_width or _SLIDE_PHOTO.search(small.description):
        return False
    skew = abs(height * full_width - width * full_height)
    if skew <= 2 * max(full_height, full_width) + height * full_width / 50:
        return small.is_reduced or small.is_subifd or large.is_svs
    return small.is_reduced and max(height, width) <= _THUMBNAIL_SIDE


def _is_mask(directory: TiffPage) -> bool:
    return directory.is_mask or directory.photometric == PHOTOMETRIC.MASK


def classify(found: Sequence[TiffPage]) -> list[Entry]:
    entries: list[Entry] = []
    pages: list[int] = []
    leads = len(found) > 1 and found[0].is_reduced and not found[1].is_reduced
    if leads and not _is_mask(found[1]) and _shows(found[0], found[1]):
        entries.append(Entry("overview", 1))  # some cameras put the thumbnail first
    alike = itertools.groupby(
        found[len(entries) :], lambda d: (size(d), d.subfiletype, _is_mask(d))
    )
    for _, group in alike:
        run = list(group)
        # A run of equal directories may follow as many pages, one for each.
        owners = pages[-len(run) :] if len(pages) >= len(run) else pages[-1:] * len(run)
        for directory, owner in itertools.zip_longest(run, owners):
            if owner is not None and _is_mask(directory):
                entries.append(Entry("mask", owner))
            elif owner is not None and _shows(directory, found[owner]):
                entries.append(Entry("overview", owner))
            else:
                pages.append(len(entries))
                entries.append(Entry("page", len(entries)))
    return entries


def has_index_map(tiff: TiffFile) -> bool:
    """Whether Micro-Manager's own header, with its settings, follows that of the TIFF."""
    tiff.filehandle.seek(8)
    order: Literal["little", "big"] = "little" if tiff.byteorder == "<" else "big"
    return int.from_bytes(tiff.filehandle.read(4), order) in (54773648, 483729)


def axes(tiff: TiffFile, pages: Sequence[TiffPage], count: int) -> tuple[Axis, ...]:
    """As the file states them, if they account for all `count` pages."""
    found: list[tuple[str, int]] = []
    if count == 1:
        return ()
    if has_index_map(tiff):
        index = (tiff.micromanager_metadata or {}).get("IndexMap", np.empty((0, 5), int))
        places = {row[4]: row[:4] for row in index.tolist()}
        found = _raster("CZTR", [places.get(page.offset) for page in pages])
    elif tiff.is_ome:  # tifffile's series would open every file of a set
        planes = ome.planes(tiff)
        found = _raster("RCZT", [planes.get(page.index) for page in pages])
    elif tiff.is_imagej or tiff.is_shaped or tiff.is_stk or tiff.is_fluoview:
        series = tiff.series[0]
        depth = max(len(series.shape) - pages[0].ndim, 0)
        found = list(zip(series.axes[:depth], series.shape, strict=False))
    if math.prod(length for _, length in found) != count:
        return ()
    return tuple(Axis(_KINDS.get(name, "other"), length) for name, length in found if length > 1)


def _raster(names: str, places: Sequence[Sequence[int] | None]) -> list[tuple[str, int]]:
    """The axes, slowest first, that put pages at these places. None do, if they are shuffled."""
    if None in places:
        return []
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in np.array(places).T])
    order = np.argsort((np.diff(ranks) != 0).sum(axis=1), kind="stable")
    shape = (ranks.max(axis=1) + 1)[order].tolist()
    if (np.ravel_multi_index(tuple(ranks[order]), shape) != np.arange(len(places))).any():
        return []
    return [(names[axis], length) for axis, length in zip(order, shape, strict=True)]
