"""Writes a TIFF page by page, the way its source was stored where that was a TIFF."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from denoisenet.arrays import Array
from denoisenet.image.overviews import reduced
from denoisenet.image.page import Page
from denoisenet.io import exif, ome, tiff_layout
from denoisenet.io.picture import Metadata, Picture, Target
from denoisenet.io.tiff_read import Stored, TiffLayout
from denoisenet.io.tiff_tags import Tag

_CLASSIC_LIMIT = 2**32 - 2**28

Directory = tuple[Array, dict[str, Any]]
"""Samples, and the arguments that `TiffWriter.write` stores them with."""


def write(target: Target, pages: Iterator[Page], source: Picture) -> None:
    first = next(pages)
    pages = itertools.chain([first], pages)
    order = exif.byte_order(source.metadata.exif)
    layout = source.native_for("TIFF") or TiffLayout(order, bigtiff=False)
    description = None
    if layout.is_ome:
        with tifffile.TiffFile(source.path) as tiff:
            description = ome.description(tiff, target.name)
        if first.native.dtype != first.pixels.dtype:
            description = ome.retyped(description, first.pixels.dtype)
    if layout.blocks and layout.dtype == first.pixels.dtype:
        _patch(target.file, pages, source, description)
        return
    large = first.pixels.nbytes * max(source.page_count, layout.page_equivalents) > _CLASSIC_LIMIT
    truncate = large and layout.contiguous and not layout.bigtiff and not layout.is_ome
    bigtiff = layout.bigtiff or (large and not truncate)
    cameras = {0: source.metadata.exif} if source.metadata.exif else {}
    directories = _with_placeholders(
        _directories(pages, source.metadata, cameras), cameras, bigtiff
    )
    samples, storage = next(directories)
    if description:
        at = [tag[0] for tag in storage["extratags"]].index(Tag.DESCRIPTION)
        storage["extratags"][at] = (Tag.DESCRIPTION, "s", 0, description, True)
    with tifffile.TiffWriter(
        target.file, bigtiff=bigtiff, byteorder=layout.byte_order, ome=False
    ) as writer:
        if truncate:
            frames = itertools.chain([samples], (later for later, _ in directories))
            storage |= {"shape": (source.page_count, *samples.shape), "dtype": samples.dtype}
            writer.write(frames, truncate=True, metadata=None, **storage)
        else:
            for data, arguments in itertools.chain([(samples, storage)], directories):
                _store(
                    writer,
                    target.file,
                    data,
                    arguments | {"contiguous": layout.contiguous},
                    layout.byte_order,
                )
    if cameras:
        with tifffile.TiffFile(target.file, offset=0) as tiff:
            written = tiff_layout.directories(tiff)
            for position, block in cameras.items():
                exif.attach_to_tiff(target.file, written[position], block)


def _store(
    writer: tifffile.TiffWriter,
    file: BinaryIO,
    samples: Array,
    storage: dict[str, Any],
    order: Literal["<", ">"],
) -> None:
    """tifffile would copy bare samples whole to write them, so it only makes room for those."""
    is_bare = storage["compression"] == COMPRESSION.NONE and not (
        storage.get("tile") or storage.get("predictor")
    )
    if not is_bare or samples.dtype == bool:
        writer.write(samples, metadata=None, **storage)
        return
    room: Any = writer.write(
        shape=samples.shape, dtype=samples.dtype, returnoffset=True, metadata=None, **storage
    )
    end = file.tell()
    _put(file, room[0], samples, order)
    file.seek(end)


def _put(file: BinaryIO, start: int, samples: Array, order: Literal["<", ">"]) -> int:
    """Writes a few rows at a time, and returns the number of bytes."""
    file.seek(start)
    flags: Any = ["external_loop", "buffered"]
    dtype = samples.dtype.newbyteorder(order)
    for part in np.nditer(samples, flags, op_dtypes=dtype, order="C", buffersize=1 << 20):
        file.write(np.ascontiguousarray(part).data)
    return samples.nbytes


def _with_placeholders(
    directories: Iterator[Directory], cameras: dict[int, bytes], bigtiff: bool
) -> Iterator[Directory]:
    for position, (samples, storage) in enumerate(directories):
        camera = exif.parse(cameras[position]) if position in cameras else ()
        codes = (exif.PLACEHOLDERS[code] for code in exif.DIRECTORIES if code in camera)
        tags = [(code, "Q" if bigtiff else "I", 1, 0, True) for code in codes]
        yield samples, storage | {"extratags": [*storage["extratags"], *tags]}


def _patch(
    file: BinaryIO, pages: Iterator[Page], source: Picture, description: bytes | None
) -> None:
    """Puts new pixels into a copy of the source, whose headers and indexes then stay right."""
    layout, size = source.native, 0
    for start, page in zip(layout.blocks, pages, strict=True):
        samples, _ = _directory(page, page.native.storage)
        size = _put(file, start, samples, layout.byte_order)
    starts = sorted(layout.blocks)
    with source.path.open("rb") as original:
        ends = [*starts, original.seek(0, 2)]
        for start, end in zip([0, *(block + size for block in starts)], ends, strict=True):
            original.seek(file.seek(start))
            for position in range(start, end, 1 << 24):
                file.write(original.read(min(end - position, 1 << 24)))
    if description:
        with tifffile.TiffFile(file, offset=0) as tiff:
            tiff.pages.first.tags[Tag.DESCRIPTION].overwrite(description)


def _directories(
    pages: Iterator[Page], metadata: Metadata, cameras: dict[int, bytes]
) -> Iterator[Directory]:
    """Pages, their masks and their new overviews, in the order that the source had them.

    The EXIF of later pages is added to `cameras`, by position.
    """
    waiting: dict[int, Directory] = {}
    following = 0
    for index, page in enumerate(pages):
        stored = page.native or Stored(index, _storage_for(page, metadata))
        if stored.exif:
            cameras[stored.position] = stored.exif
        if stored.dtype is not None and stored.dtype != page.pixels.dtype:
            stored = stored._replace(storage=_retyped(stored.storage))
        waiting[stored.position] = _directory(page, stored.storage)
        for mask in stored.masks:
            waiting[mask.native.position] = _directory(mask, mask.native.storage)
        for position, size, tags in stored.overviews:
            pixels = reduced(page, *(size[::-1] if page.orientation > 4 else size))
            overview = dataclasses.replace(page, pixels=pixels, missing=None)
            waiting[position] = _directory(overview, stored.storage | tags)
        while following in waiting:
            yield waiting.pop(following)
            following += 1


def _retyped(storage: dict[str, Any]) -> dict[str, Any]:
    """Without what holds only for the old type. Pages have black at zero, whatever the file had."""
    is_grey = storage["photometric"] in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE)
    photometric = PHOTOMETRIC.MINISBLACK if is_grey else storage["photometric"]
    tags = [tag for tag in storage["extratags"] if tag[0] not in (Tag.SMALLEST, Tag.LARGEST)]
    return storage | {
        "photometric": photometric,
        "colormap": None,
        "predictor": None,
        "extratags": tags,
    }


def _directory(page: Page, storage: dict[str, Any]) -> Directory:
    pixels, storage = page.stored(), dict(storage)
    if storage["photometric"] == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels = pixels.copy()
        pixels[..., 0] = (page.top or np.iinfo(pixels.dtype).max) - pixels[..., 0]
    if page.top == 1 and pixels.shape[2] == 1:
        pixels = pixels.astype(bool)
    elif page.top:
        # tifffile packs odd depths only without compression.
        storage |= {"bitspersample": page.top.bit_length(), "compression": None, "predictor": None}
    if pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    elif storage["planarconfig"] == tifffile.PLANARCONFIG.SEPARATE:
        pixels = np.moveaxis(pixels, -1, 0)
    return pixels, storage


def _storage_for(page: Page, metadata: Metadata) -> dict[str, Any]:
    """How to store a page that comes from another format."""
    photometric, own_channels = {
        "bands": (PHOTOMETRIC.MINISBLACK, 1),
        "rgb": (PHOTOMETRIC.RGB, 3),
        "cmyk": (PHOTOMETRIC.SEPARATED, 4),
    }[page.model]
    channels, camera = page.pixels.shape[2], exif.parse(metadata.exif)
    extras = [
        EXTRASAMPLE.UNASSALPHA if c in page.alpha else EXTRASAMPLE.UNSPECIFIED
        for c in range(own_channels, channels)
    ]
    texts = {
        c: camera[c].encode("latin-1", "replace")
        for c in exif.DESCRIPTIVE_TAGS
        if isinstance(camera.get(c), str)
    }
    storage: dict[str, Any] = {
        "photometric": photometric,
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": extras or None,
        "compression": "zlib",
        "compressionargs": {"level": 3},
        "description": texts.pop(Tag.DESCRIPTION, None),
        "software": texts.pop(Tag.SOFTWARE, False),
        "iccprofile": metadata.icc,
        "extratags": [(code, "s", 0, text, True) for code, text in texts.items()],
    }
    if page.orientation != 1:
        storage["extratags"].append((Tag.ORIENTATION, "H", 1, page.orientation, True))
    if page.no_data is not None:
        storage["extratags"].append((Tag.NO_DATA, "s", 0, repr(page.no_data), True))
    if metadata.xmp:
        storage["extratags"].append((Tag.XMP, "B", len(metadata.xmp), metadata.xmp, True))
    if metadata.dpi:
        storage |= {"resolution": tuple(map(float, metadata.dpi)), "resolutionunit": "inch"}
    return storage
