"""Restores one file."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

import denoisenet
from denoisenet.arrays import Array
from denoisenet.batch import masks
from denoisenet.batch.compare import comparison
from denoisenet.batch.plan import Job
from denoisenet.errors import naming
from denoisenet.image.levels import FileLevels, Levels
from denoisenet.image.page import Page
from denoisenet.inference.restorer import Advance, Restorer
from denoisenet.io import atomic
from denoisenet.io.formats import check_fits, write_image, write_pixels
from denoisenet.io.picture import Picture

T = TypeVar("T")
LARGE_PIXELS = 16_000_000
"""Pages past this size are held one at a time."""


@dataclass(frozen=True)
class Treatment:
    """What is done to every page."""

    restorer: Restorer
    inpaint: bool = False
    strength: float = 1.0
    mask: Array | None = None

    def apply(self, page: Page, levels: Levels, advance: Advance) -> tuple[Page, Array | None]:
        if self.inpaint:
            return self.restorer.inpaint_page(page, levels, self.mask, advance)
        return self.restorer.denoise_page(page, levels, self.strength, advance), None

    def fingerprint(self) -> str:
        mask = self.mask is not None and hashlib.sha256(np.packbits(self.mask).data).hexdigest()
        return repr(
            (
                denoisenet.__version__,
                self.restorer.engine.fingerprint,
                self.inpaint,
                self.strength,
                mask,
            )
        )


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Makes the next item in another thread while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def restore_picture(
    picture: Picture,
    job: Job,
    treatment: Treatment,
    advance: Advance,
    finished: atomic.Hook | None,
    compare: Path | None,
) -> None:
    levels = FileLevels(picture.pages, picture.page_count)
    overlap = picture.page_count > 1 and picture.page_pixels <= LARGE_PIXELS
    found: list[masks.PackedMask] = []
    sheets: list[Array] = []

    def restore(page: Page) -> Page:
        check_fits(job.target, picture, page)
        span = levels.of(page)
        with naming(job.source):
            restored, mask = treatment.apply(
                page, span, lambda share: advance(share / picture.page_count)
            )
        if job.mask_target and mask is not None:
            found.append(masks.PackedMask(mask))
        if compare and not sheets:
            sheets.append(comparison(page, restored, span))
        return restored

    pages = (
        ahead(map(restore, ahead(picture.pages()))) if overlap else map(restore, picture.pages())
    )
    write_image(job.target, pages, picture, finished)
    if job.mask_target:
        masks.write_masks(job.mask_target, found, finished, job.source)
    if compare:
        write_pixels(compare, sheets[0], job.source)
