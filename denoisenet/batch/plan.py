"""Decides which input goes to which output, before any work starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from denoisenet.errors import DenoisenetError
from denoisenet.folders import find_files
from denoisenet.io.atomic import location
from denoisenet.io.formats import IMAGE_SUFFIXES, format_for

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"})


class Job(NamedTuple):
    source: Path
    target: Path
    mask_target: Path | None = None

    @property
    def is_video(self) -> bool:
        return self.source.suffix.lower() in VIDEO_SUFFIXES


class Plan(NamedTuple):
    jobs: list[Job]
    folder: Path | None
    """The output, if that is a folder."""


def make_plan(
    inputs: Sequence[str],
    output: str,
    save_mask: str | None = None,
    reads: Sequence[Path] = (),
    compare: Path | None = None,
) -> Plan:
    """`reads` are further files, such as a mask, that no output may replace."""
    sources, target = [Path(name) for name in inputs], Path(output)
    for source in sources:
        if not source.exists():
            raise DenoisenetError(f"{source} does not exist")
    names_folder = target.is_dir() or output.endswith(("/", os.sep)) or not target.suffix
    if len(sources) == 1 and not sources[0].is_dir() and not names_folder:
        plan = Plan([Job(sources[0], target, Path(save_mask) if save_mask else None)], None)
        _check_formats(plan.jobs[0])
    else:
        folders = [target, *([Path(save_mask)] if save_mask else [])]
        _check_folders(sources, folders)
        jobs = [
            Job(path, target / name, Path(save_mask, f"{name}.tif") if save_mask else None)
            for source in sources
            for path, name in _named_files(source, nested=len(sources) > 1)
        ]
        plan = Plan(jobs, target)
    if (compare or save_mask) and any(job.is_video for job in plan.jobs):
        raise DenoisenetError("--compare and --save_mask take images, not video")
    if compare and len(plan.jobs) > 1:
        raise DenoisenetError("--compare takes a single input image")
    if compare:
        format_for(compare)
    _check_distinct(plan.jobs, set(sources), reads, compare)
    return plan


def _named_files(source: Path, *, nested: bool) -> list[tuple[Path, Path]]:
    if not source.is_dir():
        return [(source, Path(source.name))]
    paths = find_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    if not paths:
        raise DenoisenetError(f"{source} holds no images")
    parent = Path(source.resolve().name if nested else "")
    return [(path, parent / path.relative_to(source)) for path in paths]


def _check_formats(job: Job) -> None:
    if not job.is_video:
        format_for(job.target)
    elif job.target.suffix.lower() not in VIDEO_SUFFIXES:
        raise DenoisenetError(
            f"{job.target}: a video needs one of {', '.join(sorted(VIDEO_SUFFIXES))}"
        )
    if job.mask_target:
        format_for(job.mask_target)


def _check_folders(sources: Sequence[Path], folders: Sequence[Path]) -> None:
    for folder in folders:
        if not folder.is_dir() and (
            folder.exists() or folder.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
        ):
            raise DenoisenetError(f"{folder} names a file, but these inputs need a folder")
        for source in sources:
            if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
                raise DenoisenetError(f"the output {folder} lies inside the input {source}")


def _check_distinct(
    jobs: Sequence[Job], named: set[Path], reads: Sequence[Path], compare: Path | None
) -> None:
    """An output may replace its own `named` input, and nothing else that is read or written."""
    read = (*reads, *(job.source for job in jobs))
    inputs = {place for path in read for place in (location(path), path.resolve())}
    writers: dict[Path, Path] = {}
    for job in jobs:
        for position, target in enumerate((job.target, job.mask_target, compare)):
            if target is None:
                continue
            real = location(target)
            if real in writers:
                raise DenoisenetError(
                    f"{writers[real]} and {job.source} would both be written to {target}"
                )
            own = job.source in named and real in (location(job.source), job.source.resolve())
            if real in inputs and (position or not own):
                raise DenoisenetError(f"the output {target} is also an input")
            writers[real] = job.source
