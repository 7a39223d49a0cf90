"""Reads a TIFF page by page, and notes how each page was stored."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TiffFile, TiffPage

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.image.shapes import native_order
from denoisenet.io import exif, tiff_layout, tiff_tags
from denoisenet.io.picture import Metadata, Picture
from denoisenet.io.tiff_layout import Entry
from denoisenet.io.tiff_tags import Tag

_LOSSLESS = {
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.LZMA),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD),
}
_PREDICTORS = (PREDICTOR.HORIZONTAL, PREDICTOR.FLOATINGPOINT)
_MODELS = {
    PHOTOMETRIC.MINISBLACK: "bands",
    PHOTOMETRIC.MINISWHITE: "bands",
    PHOTOMETRIC.MASK: "bands",
    PHOTOMETRIC.PALETTE: "bands",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
_PER_INCH = {tifffile.RESUNIT.INCH: 1, tifffile.RESUNIT.CENTIMETER: 2.54}
_GDAL_TOLERANCE = 4 * float(np.finfo(np.float32).eps)


class TiffLayout(NamedTuple):
    byte_order: Literal["<", ">"]
    bigtiff: bool
    contiguous: bool = False
    """ImageJ reads a stack as one block of pixels after the first page's tags."""
    is_ome: bool = False
    page_equivalents: float = 0
    """The size of all directories, in first pages."""
    blocks: tuple[int, ...] = ()
    """Where each page's pixels start, in a stack whose readers count on their place."""
    dtype: np.dtype | None = None


class Stored(NamedTuple):
    """How a page was stored. A position counts the file's directories of all kinds."""

    position: int
    storage: dict[str, Any]
    """Arguments for `TiffWriter.write`."""
    overviews: tuple[tuple[int, tuple[int, int], dict[str, Any]], ...] = ()
    """The position, size and own tags of each."""
    masks: tuple[Page, ...] = ()
    exif: bytes | None = None
    """That of a later page. The first one's is in the picture's metadata."""
    dtype: np.dtype | None = None


def read(path: Path) -> Picture:
    with TiffFile(path) as tiff:
        found = tiff_layout.directories(tiff)
        if not found:
            raise DenoisenetError("the TIFF file has no readable page")
        _check_whole(tiff, found)
        entries = tiff_layout.classify(found)
        roles = collections.defaultdict(list)
        for directory, entry in zip(found, entries, strict=True):
            roles[entry.role].append(directory)
        pages = roles["page"]
        for directory in (*pages, *roles["mask"]):
            _check_supported(directory)
        count = _frames_after_one_directory(tiff) or len(pages)
        if tiff.is_imagej and (tiff.imagej_metadata or {}).get("images", 1) > count:
            raise DenoisenetError("the stack has fewer pages than it states; the file is cut short")
        places = [(directory.offset, directory.treeindex) for directory in found]
        return Picture(
            path,
            "TIFF",
            count,
            pages[0].imagelength * pages[0].imagewidth,
            lambda: _pages(path, places, entries, count),
            _metadata(path, found, pages[0], has_mask=bool(roles["mask"])),
            _layout(tiff, found, pages, count),
            tiff_layout.axes(tiff, pages, count),
            len(roles["overview"]) // count,
        )


def _layout(tiff: TiffFile, found: list[TiffPage], pages: list[TiffPage], count: int) -> TiffLayout:
    first, blocks, contiguous = pages[0], [], False
    if len(found) == len(pages) and all(_is_bare(page, first) for page in pages):
        blocks = [page.dataoffsets[0] for page in pages]
        if count > len(pages):
            blocks = [blocks[0] + index * first.nbytes for index in range(count)]
        adjacent = all(b - a == first.nbytes for a, b in itertools.pairwise(blocks))
        contiguous = count > len(pages) or (tiff.is_imagej and adjacent)
    keeps_places = contiguous or tiff_layout.has_index_map(tiff)
    return TiffLayout(
        tiff.byteorder,
        tiff.is_bigtiff,
        contiguous,
        tiff.is_ome,
        sum(directory.size for directory in found) / first.size,
        tuple(blocks) if keeps_places and not any(map(tiff_tags.stale, pages)) else (),
        first.dtype,
    )


def _is_bare(page: TiffPage, first: TiffPage) -> bool:
    """Whether the pixels lie in the file as they do in memory, and as the first page's do."""
    is_indexed = page.photometric == PHOTOMETRIC.PALETTE and not _is_intensity(page)
    is_alike = (page.shaped, page.dtype) == (first.shaped, first.dtype)
    return page.is_final and not page.is_tiled and is_alike and not is_indexed


def _check_whole(tiff: TiffFile, directories: list[TiffPage]) -> None:
    """tifffile only logs a broken chain of pages, and would lose those after the break."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    ends = (
        o + n for d in directories for o, n in zip(d.dataoffsets, d.databytecounts, strict=False)
    )
    if any(file.read(tiff.tiff.offsetsize)) or max(ends, default=0) > file.size:
        raise DenoisenetError("the TIFF file is cut short or damaged")


def _frames_after_one_directory(tiff: TiffFile) -> int:
    """ImageJ gives a stack of over 4 GiB one directory only."""
    if len(tiff.pages) > 1 or not (tiff.is_imagej or tiff.is_shaped or tiff.is_stk):
        return 0
    series = tiff.series[0]
    return int(series.size // tiff.pages.first.size) if series.is_truncated else 0


def _is_jpeg_colour(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG


def _check_supported(page: TiffPage) -> None:
    if page.photometric not in _MODELS and not _is_jpeg_colour(page):
        name = getattr(page.photometric, "name", page.photometric)
        raise DenoisenetError(f"TIFF with {name} colour is not supported; save it as RGB or grey")
    if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1:
        raise DenoisenetError(
            "TIFF with complex samples, mixed depths or 3-D tiles is not supported"
        )
    check_size((page.imagelength, page.imagewidth, page.samplesperpixel), page.dtype.itemsize)


def _metadata(path: Path, found: list[TiffPage], page: TiffPage, *, has_mask: bool) -> Metadata:
    tiff, first = page.parent, found[0]
    others = [name for code, name in tiff_tags.NAMES.items() if code in page.tags]
    others += ["OME-XML"] * tiff.is_ome + ["ImageJ description"] * tiff.is_imagej
    dpi = None
    unit = page.resolutionunit
    if unit in _PER_INCH and Tag.X_RESOLUTION in page.tags and min(page.resolution) > 0:
        x, y = (value * _PER_INCH[tifffile.RESUNIT(unit)] for value in page.resolution)
        dpi = x, y
    block = None
    if any(code in first.tags for code in (*exif.DIRECTORIES, *exif.CAMERA_TAGS)):
        block = _exif(path, first)
    elif first.description and not (tiff.is_shaped or others):
        others.append("description")
    xmp = tiff_tags.scrubbed(first.tags[Tag.XMP]) if Tag.XMP in first.tags else None
    lost = dict.fromkeys(name for each in found for name in tiff_tags.left_behind(each))
    icc = page.iccprofile or first.iccprofile
    return Metadata(block, icc, xmp, dpi, (*others, *["mask"] * has_mask), tuple(lost))


def _exif(path: Path, directory: TiffPage) -> bytes | None:
    tiff = directory.parent
    return exif.from_tiff(
        path, directory.offset, byte_order=tiff.byteorder, bigtiff=tiff.is_bigtiff
    )


def _pages(
    path: Path, places: list[tuple[int, tuple[int, ...]]], entries: list[Entry], count: int
) -> Iterator[Page]:
    belongs = collections.defaultdict(list)
    for position, entry in enumerate(entries):
        belongs[entry].append(position)
    with TiffFile(path) as tiff:

        def load(position: int) -> TiffPage:
            tiff.filehandle.seek(places[position][0])
            return TiffPage(tiff, places[position][1])

        positions = [entry.owner for entry in entries if entry.role == "page"]
        for position in positions:
            directory = load(position)
            page, block = _page(directory, position), None
            if position and any(code in directory.tags for code in exif.DIRECTORIES):
                block = _exif(path, directory)
            masks = tuple(_page(load(at), at) for at in belongs[Entry("mask", position)])
            small = ((at, load(at)) for at in belongs[Entry("overview", position)])
            overviews = tuple((at, tiff_layout.size(d), tiff_tags.carried(d)) for at, d in small)
            native = page.native._replace(overviews=overviews, masks=masks, exif=block)
            yield dataclasses.replace(page, native=native, missing=_with_masks(page, masks))
        first = tiff.pages.first
        for index in range(len(positions), count):
            tiff.filehandle.seek(first.dataoffsets[0] + index * first.nbytes)
            samples = tiff.filehandle.read_array(
                np.dtype(first.dtype).newbyteorder(tiff.byteorder), first.size
            )
            yield _page(first, index, samples.reshape(first.shaped))


def _with_masks(page: Page, masks: tuple[Page, ...]) -> Array | None:
    """A mask of the page's own size is zero where there is no data."""
    missing = page.missing
    for mask in masks:
        hidden = upright(mask.stored() == 0, page.orientation)
        if hidden.shape in (page.pixels.shape, (*page.pixels.shape[:2], 1)):
            missing = hidden if missing is None else missing | hidden
    return missing


def _storage(page: TiffPage) -> dict[str, Any]:
    """Arguments with which `TiffWriter.write` stores a page like this one."""
    lossless = page.compression in _LOSSLESS
    return tiff_tags.carried(page) | {
        "photometric": PHOTOMETRIC.RGB if _is_jpeg_colour(page) else page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "compression": page.compression if lossless else COMPRESSION.ADOBE_DEFLATE,
        "predictor": page.predictor if lossless and page.predictor in _PREDICTORS else None,
    }


def _is_intensity(page: TiffPage) -> bool:
    """Whether a palette only tints measured levels, as a microscope's look-up table does."""
    rises = np.diff(np.asarray(page.colormap, int), axis=1) >= 0
    return bool(page.parent.is_imagej or (page.bitspersample >= 8 and rises.all()))


def _stated_no_data(directory: TiffPage) -> Decimal | None:
    try:
        return Decimal(str(directory.tags.valueof(Tag.NO_DATA)).replace(",", "."))
    except InvalidOperation:
        return None


def _no_data(pixels: Array, stated: Decimal) -> tuple[float, Array | None]:
    """The value that marks missing pixels, and which are missing if several values do.

    GDAL matches floats to within a few steps. A tag that was printed with fewer digits than its
    value has, as -3.40282e+38 is, means the nearest value that rounds to it.
    """
    value = float(stated)
    if not np.isfinite(value) or value == 0:
        return value, None
    _, digits, exponent = stated.as_tuple()
    is_rounded = (int(exponent) > 0 and abs(value) > 1e9) or len(digits) >= 6
    reach = _GDAL_TOLERANCE * abs(value) * (pixels.dtype.kind == "f")
    for tolerance in (reach, *[10.0 ** int(exponent) / 2] * is_rounded):
        near = (pixels >= np.float64(value - tolerance)) & (pixels <= np.float64(value + tolerance))
        if len(values := np.unique(pixels[near])):
            nearest = values[np.abs(values.astype(float) - value).argmin()].item()
            return nearest, near if len(values) > 1 and tolerance == reach else None
    return value, None


def _page(directory: TiffPage, position: int, samples: Any = None) -> Page:
    stated = _stated_no_data(directory)
    if samples is None:
        if stated is not None and np.dtype(directory.dtype).kind == "f":
            # What a tile that was never written holds. tifffile takes 0 for a rounded tag.
            top = float(np.finfo(np.dtype(directory.dtype)).max)
            directory.nodata = float(np.clip(float(stated), -top, top))
        samples = directory.asarray(squeeze=False)
    return _interpreted(directory, position, samples, stated)


def _interpreted(directory: TiffPage, position: int, samples: Any, stated: Decimal | None) -> Page:
    pixels = native_order(samples[:, 0])
    pixels = pixels[0] if len(pixels) == 1 else np.moveaxis(pixels[..., 0], 0, -1)
    storage = _storage(directory)
    model = _MODELS[storage["photometric"]]
    bits = directory.bitspersample
    top = 2**bits - 1 if pixels.dtype.kind in "ub" and bits < 8 * pixels.itemsize else None
    pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if directory.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels[..., 0] = (top or np.iinfo(pixels.dtype).max) - pixels[..., 0]
    elif directory.photometric == PHOTOMETRIC.PALETTE and _is_intensity(directory):
        storage["colormap"] = directory.colormap
    elif directory.photometric == PHOTOMETRIC.PALETTE:
        colours = np.asarray(directory.colormap).T
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        pixels = np.concatenate(
            [colours[pixels[..., 0]], pixels[..., 1:].astype(np.uint8)], axis=-1
        )
        model, top = "rgb", None
        storage |= {"photometric": PHOTOMETRIC.RGB, "predictor": None}
    extras = dict(enumerate(directory.extrasamples, pixels.shape[2] - len(directory.extrasamples)))
    alpha = tuple(c for c, meaning in extras.items() if meaning != EXTRASAMPLE.UNSPECIFIED)
    if model == "rgb" and pixels.shape[2] == 4 and not extras:
        alpha = (3,)
    turn = int(directory.tags.valueof(Tag.ORIENTATION, 1))
    turn = turn if turn in range(1, 9) else 1
    pixels = upright(pixels, turn)
    no_data, missing = (None, None) if stated is None else _no_data(pixels, stated)
    return Page(
        pixels,
        model,
        (0,) if directory.is_mask else alpha,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in extras.values(),
        top=top,
        no_data=no_data,
        missing=missing,
        orientation=turn,
        native=Stored(position, storage, dtype=pixels.dtype),
    )
