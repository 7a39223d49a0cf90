"""Decides which input goes to which output, before any work starts."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from denoisenet.errors import DenoisenetError
from denoisenet.folders import Survey, in_words, survey
from denoisenet.io.atomic import location
from denoisenet.io.formats import IMAGE_SUFFIXES, RAW_SUFFIXES, format_for
from denoisenet.io.picture import Saving
from denoisenet.io.video import VIDEO_SUFFIXES

INPUT_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


class Job(NamedTuple):
    source: Path
    target: Path
    mask_target: Path | None = None
    compare: Path | None = None

    @property
    def is_video(self) -> bool:
        return self.source.suffix.lower() in VIDEO_SUFFIXES


class Plan(NamedTuple):
    jobs: list[Job]
    folder: Path | None
    """The output, if that is a folder."""
    passed_over: Survey
    """What the input folders hold besides the jobs."""


def single_job(
    source: Path,
    target: Path,
    mask_target: Path | None = None,
    compare: Path | None = None,
    reads: Sequence[Path] = (),
) -> Job:
    """`reads` are further files, such as a mask, that no output may replace."""
    if not source.is_file():
        raise DenoisenetError(
            f"{source} {'is not a file' if source.exists() else 'does not exist'}"
        )
    job = Job(source, target, mask_target, compare)
    _check_formats(job)
    _check_jobs([job], {source}, reads)
    return job


def make_plan(
    inputs: Sequence[str],
    output: str,
    save_mask: str | None = None,
    reads: Sequence[Path] = (),
    compare: Path | None = None,
    format: str | None = None,
) -> Plan:
    """One file to another, or any files and folders into a folder, in `format` if one is named."""
    sources, target = [Path(name) for name in inputs], Path(output)
    masks = Path(save_mask) if save_mask else None
    for source in sources:
        if not source.exists():
            raise DenoisenetError(f"{source} does not exist")
    names_folder = target.is_dir() or output.endswith(("/", os.sep)) or not target.suffix
    if len(sources) == 1 and not sources[0].is_dir() and not names_folder:
        if format and target.suffix.lower() != _suffix(format):
            raise DenoisenetError(f"--format {format} is for folders, and {target} says otherwise")
        return Plan([single_job(sources[0], target, masks, compare, reads)], None, Survey())
    _check_folders(sources, [target, *([masks] if masks else [])])
    passed_over = Survey()
    found = [
        pair
        for source in sources
        for pair in named_files(source, passed_over, nested=len(sources) > 1)
    ]
    outputs = output_names([str(name) for _, name in found], format)
    jobs = [
        Job(path, target / output, masks and masks / f"{name}.tif", compare)
        for (path, name), output in zip(found, outputs, strict=True)
    ]
    _check_jobs(jobs, set(sources), reads)
    return Plan(jobs, target, passed_over)


def named_files(source: Path, passed_over: Survey, *, nested: bool) -> list[tuple[Path, Path]]:
    """Each input, and its name in the output folder. Adds what it leaves to `passed_over`."""
    if not source.is_dir():
        return [(source, Path(source.name))]
    found = survey(source, INPUT_SUFFIXES)
    if not found.files and not found.unreadable:
        raise no_images(source, found.left_out)
    passed_over.left_out += found.left_out
    passed_over.unreadable += found.unreadable
    parent = Path(source.resolve().name if nested else "")
    return [(path, parent / path.relative_to(source)) for path in found.files]


def _suffix(format: str) -> str:
    suffix = "." + format.lower().lstrip(".")
    if suffix not in VIDEO_SUFFIXES:
        format_for(Path(f"NAME{suffix}"))
    return suffix


def output_names(names: Sequence[str], format: str | None) -> list[str]:
    """A raw file becomes a TIFF, and `format` changes the images or the videos, as it fits.

    Where NAME.CR2 would take the name of another output, it keeps its old extension too.
    """
    wanted = format and _suffix(format)

    def suffix_for(old: str) -> str:
        if wanted and (wanted in VIDEO_SUFFIXES) == (old.lower() in VIDEO_SUFFIXES):
            return old if old.lower() == wanted else wanted
        return ".tif" if old.lower() in RAW_SUFFIXES else old

    parts = [(stem, old, suffix_for(old)) for stem, old in map(os.path.splitext, names)]
    uses = collections.Counter((stem + new).casefold() for stem, _, new in parts)
    return [
        stem + old * (old != new and uses[(stem + new).casefold()] > 1) + new
        for stem, old, new in parts
    ]


def check_saving(targets: Sequence[Path], saving: Saving) -> None:
    """Refuses a setting that no output would heed."""
    suffixes = {target.suffix.lower() for target in targets}
    images = suffixes & IMAGE_SUFFIXES
    heeded = {
        "dtype": (images, "images"),
        "quality": (
            any(format_for(Path(f"NAME{s}")).qualities for s in images),
            "JPEG, WebP, HEIC and AVIF",
        ),
        "crf": (suffixes & VIDEO_SUFFIXES, "video"),
    }
    for name, (is_heeded, kinds) in heeded.items():
        if targets and getattr(saving, name) and not is_heeded:
            raise DenoisenetError(f"--{name} is for {kinds}, and no output is such a file")


def no_images(folder: Path | str, left_out: collections.Counter[str]) -> DenoisenetError:
    others = f", only {in_words(left_out)}" if left_out else ""
    return DenoisenetError(f"{folder} holds no images{others}")


def _check_jobs(jobs: Sequence[Job], named: set[Path], reads: Sequence[Path]) -> None:
    for job in jobs:
        if job.is_video and (job.compare or job.mask_target):
            raise DenoisenetError("--compare and --save_mask take images, not video")
        if job.compare and len(jobs) > 1:
            raise DenoisenetError("--compare takes a single input image")
        if job.compare:
            format_for(job.compare)
    _check_distinct(jobs, named, reads)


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
        if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in INPUT_SUFFIXES):
            raise DenoisenetError(f"{folder} names a file, but these inputs need a folder")
        for source in sources:
            if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
                raise DenoisenetError(f"the output {folder} lies inside the input {source}")


def _check_distinct(jobs: Sequence[Job], named: set[Path], reads: Sequence[Path]) -> None:
    """An output may replace its own `named` input, and nothing else that is read or written."""
    read = (*reads, *(job.source for job in jobs))
    inputs = {place for path in read for place in (location(path), path.resolve())}
    writers: dict[Path, Path] = {}
    for job in jobs:
        for position, target in enumerate((job.target, job.mask_target, job.compare)):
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
