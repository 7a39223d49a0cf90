"""Files at addresses such as `gs://bucket/name`, through Beam's file systems.

A plain path is used where it lies, which keeps its permissions and its atomic writes.
"""

import contextlib
import glob
import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from denoisenet.batch import ledger
from denoisenet.batch.plan import (
    INPUT_SUFFIXES,
    Job,
    make_plan,
    named_files,
    no_images,
    output_names,
)
from denoisenet.errors import DenoisenetError, reading
from denoisenet.folders import Survey
from denoisenet.io.atomic import location


class Addresses(NamedTuple):
    """A job whose files may lie anywhere."""

    source: str
    target: str
    mask_target: str | None = None


def is_remote(address: str) -> bool:
    return FileSystems.get_scheme(address) is not None


def absolute(address: str) -> str:
    """The same place, from whichever folder a worker runs in."""
    return address.rstrip("/") if is_remote(address) else str(Path(address).absolute())


def _open(address: str) -> IO[bytes]:
    return FileSystems.open(address, compression_type=CompressionTypes.UNCOMPRESSED)


def read(address: str) -> bytes:
    with _open(address) as file:
        return file.read()


def download(address: str, path: Path) -> None:
    with _open(address) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target, 1 << 20)


def upload(path: Path, address: str) -> None:
    """The file appears whole or not at all."""
    partial = f"{posixpath.dirname(address)}/.{uuid.uuid4().hex}.partial"
    try:
        with (
            path.open("rb") as source,
            FileSystems.create(partial, compression_type=CompressionTypes.UNCOMPRESSED) as target,
        ):
            shutil.copyfileobj(source, target, 1 << 20)
        FileSystems.rename([partial], [address])
    finally:
        if FileSystems.exists(partial):
            FileSystems.delete([partial])


def files_under(folder: str) -> list[str]:
    [found] = FileSystems.match([f"{glob.escape(folder)}/**"])
    return sorted(file.path for file in found.metadata_list)


def remove_folder(folder: str) -> None:
    with contextlib.suppress(OSError):
        if is_remote(folder):
            FileSystems.delete([f"{folder}/"])
        else:
            shutil.rmtree(folder)  # Beam would take the name for a pattern


class Receipts:
    """A folder's ledger, for workers that can't append to one file."""

    def __init__(self, folder: str) -> None:
        self._folder, lines = f"{folder}/{ledger.RECEIPTS}", f"{folder}/{ledger.FILE_NAME}"
        self._known = set(read(lines).split()) if FileSystems.exists(lines) else set()

    def __contains__(self, entry: str) -> bool:
        return entry.encode() in self._known or FileSystems.exists(f"{self._folder}/{entry}")

    def add(self, entry: str) -> None:
        FileSystems.create(f"{self._folder}/{entry}").close()


def plan_addresses(
    inputs: Sequence[str],
    output: str,
    save_mask: str | None,
    reads: Sequence[Path],
    format: str | None = None,
) -> tuple[list[Addresses], Survey]:
    """As `make_plan`, always into a folder. Also returns what it passed over."""
    folders = [absolute(folder) for folder in (output, save_mask) if folder]
    sources, passed_over = [absolute(source) for source in inputs], Survey()
    if any(map(is_remote, (*sources, *folders))):
        _check_folders(folders)
        found = [
            pair
            for source in sources
            for pair in _named_files(source, folders, passed_over, len(sources) > 1)
        ]
        outputs = output_names([name for _, name in found], format)
        jobs = [
            Addresses(address, f"{folders[0]}/{new}", save_mask and f"{folders[1]}/{name}.tif")
            for (address, name), new in zip(found, outputs, strict=True)
        ]
    else:
        plan = make_plan(sources, f"{folders[0]}/", save_mask and folders[1], reads, format=format)
        passed_over = plan.passed_over
        jobs = [Addresses(*(str(path) for path in job if path)) for job in plan.jobs]
    _check_distinct(jobs, reads)
    return jobs, passed_over


def _check_folders(folders: Sequence[str]) -> None:
    for folder in folders:
        if Path(folder).suffix.lower() in INPUT_SUFFIXES and not os.path.isdir(folder):
            raise DenoisenetError(f"{folder} names a file, but these inputs need a folder")
        with reading(folder):
            FileSystems.get_filesystem(folder)


def _named_files(
    source: str, folders: Sequence[str], passed_over: Survey, nested: bool
) -> Iterator[tuple[str, str]]:
    for folder in folders:
        if f"{folder}/".startswith(f"{source}/"):
            raise DenoisenetError(f"the output {folder} lies inside the input {source}")
    if not is_remote(source):
        if not os.path.exists(source):
            raise DenoisenetError(f"{source} does not exist")
        for path, name in named_files(Path(source), passed_over, nested=nested):
            yield str(path), name.as_posix()
        return
    with reading(source):
        addresses = files_under(source)
        if not addresses and FileSystems.exists(source):
            yield source, posixpath.basename(source)
            return
    parent, found = f"{posixpath.basename(source)}/" * nested, Survey()
    for address in addresses:
        name = Path(address.removeprefix(source).lstrip("/"))
        if address.endswith("/") or any(part.startswith(".") for part in name.parts):
            continue
        if name.suffix.lower() in INPUT_SUFFIXES:
            found.files.append(name)
            yield address, parent + name.as_posix()
        else:
            found.left_out[name.suffix.lower()] += 1
    if not found.files:
        raise no_images(source, found.left_out)
    passed_over.left_out += found.left_out


def _check_distinct(jobs: Sequence[Addresses], reads: Sequence[Path]) -> None:
    """No output may replace even its own input: a retry would restore that file twice."""

    def place(address: str) -> str:
        return address if is_remote(address) else os.path.realpath(address)

    taken = {place(job.source): "is also an input" for job in jobs}
    taken |= {place(str(path)): "is also an input" for path in reads}
    for job in jobs:
        if job.mask_target and Job(Path(job.source), Path()).is_video:
            raise DenoisenetError("--save_mask takes images, not video")
        for target in filter(None, job[1:]):
            spot = target if is_remote(target) else str(location(Path(target)))
            if spot in taken:
                raise DenoisenetError(f"the output {target} {taken[spot]}")
            taken[spot] = f"would be made from both {job.source} and another input"
