"""Restores one file: read, the page stream, write."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from denoisenet.arrays import Array
from denoisenet.batch import masks
from denoisenet.batch.plan import Job
from denoisenet.cores import ahead
from denoisenet.errors import DenoisenetError, naming, reading
from denoisenet.image.page import Page, Source
from denoisenet.image.precision import widened
from denoisenet.inference.operation import Advance, Findings, ignore
from denoisenet.inference.stream import Treatment
from denoisenet.io import atomic
from denoisenet.io.formats import check_fits, open_image, open_video, write_image, write_pixels
from denoisenet.io.picture import Picture

_LARGE_PIXELS = 16_000_000
"""Pages past this size are held one at a time."""


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file is written to or replaced."""
    with reading(path):
        status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def restore_job(
    job: Job,
    treatment: Treatment,
    advance: Advance = ignore,
    finished: atomic.Hook | None = None,
    *,
    since: tuple[int, ...] | None = None,
    large: "threading.Lock | None" = None,
) -> list[Findings]:
    """Returns the findings of each page or frame.

    Nothing is written if the source changes meanwhile.
    `since` is an earlier `stamp` of the source. `large` is held while a large picture is restored.
    """
    since = since or stamp(job.source)

    def checked(partial: Path, target: Path) -> None:
        if target == atomic.location(job.target) and stamp(job.source) != since:
            raise DenoisenetError(f"{job.source} changed while it was being restored; run again")
        if finished:
            finished(partial, target)

    if job.is_video:  # a mask is as large as a whole frame
        picture = open_video(job.source, fields_apart=treatment.options.verb == "denoise")
    else:
        picture = open_image(job.source)
    with large if large and picture.page_pixels > _LARGE_PIXELS else contextlib.nullcontext():
        findings = _restore_picture(picture, job, treatment, advance, checked)
    return findings[:: picture.axes[-1].size] if job.is_video else findings


def _restore_picture(
    picture: Picture, job: Job, treatment: Treatment, advance: Advance, finished: atomic.Hook
) -> list[Findings]:
    is_small_stack = picture.page_count > 1 and picture.page_pixels <= _LARGE_PIXELS

    def overlapped(pages: Iterator[Page]) -> Iterator[Page]:
        has_room = is_small_stack and treatment.model.threads > 1
        return ahead(pages, 2 if job.is_video else 1) if has_room else pages

    saving = dataclasses.replace(treatment.saving, dtype=None) if job.is_video else treatment.saving
    findings: list[Findings] = []
    found: list[masks.PackedMask] = []
    sheets: list[Array] = []

    def fitting(page: Page) -> Page:
        page = widened(page, saving.dtype)
        check_fits(job.target, picture, page, saving.dtype)
        return page

    def restored_pages() -> Iterator[Page]:
        source = Source(
            lambda: overlapped(map(fitting, picture.pages())),
            picture.page_count,
            picture.axes,
            job.is_video,
        )
        with naming(job.source):
            for restored in treatment.restore(source, advance):
                findings.append(restored.findings)
                if job.mask_target and restored.mask is not None:
                    found.append(masks.PackedMask(restored.mask))
                if job.compare and not sheets:
                    from denoisenet.batch.compare import comparison

                    sheets.append(
                        comparison(fitting(next(picture.pages())), restored.page, restored.levels)
                    )
                yield restored.page
                del restored  # a large page leaves memory before the next is read

    same_scene = treatment.options.verb == "denoise"
    write_image(
        job.target,
        overlapped(restored_pages()),
        picture,
        finished,
        same_scene=same_scene,
        saving=saving,
    )
    if job.mask_target:
        masks.write_masks(job.mask_target, found, finished, job.source)
    if job.compare:
        write_pixels(job.compare, sheets[0], job.source)
    return findings
