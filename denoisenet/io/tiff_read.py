"""Reads a TIFF page by page, and notes how each page was stored."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.image.shapes import native_order
from denoisenet.io import exif
from denoisenet.io.picture import Metadata, Picture

_LOSSLESS = {
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.LZMA),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD),
}
_MODELS = {
    PHOTOMETRIC.MINISBLACK: "bands",
    PHOTOMETRIC.MINISWHITE: "bands",
    PHOTOMETRIC.MASK: "bands",
    PHOTOMETRIC.PALETTE: "bands",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
# Tags that describe the encoding, point into the file, or are given to the writer by name.
_REWRITTEN_TAGS = {
    *tifffile.TIFF.TAG_FILTERED,
    *(254, 255, 263, 266, 270, 280, 281, 282, 283, 288, 289, 292, 293, 296, 305, 320, 347),
    *(*range(512, 522), 529, 530, 531, 532),
}
_NAMED_TAGS = {34735: "GeoTIFF tags", 50839: "ImageJ tags", 42113: "no-data value", 33723: "IPTC"}
_FRACTION_TYPES: dict[int, str] = {
    tifffile.DATATYPE.RATIONAL: "u4",
    tifffile.DATATYPE.SRATIONAL: "i4",
}
_PER_INCH = {tifffile.RESUNIT.INCH: 1, tifffile.RESUNIT.CENTIMETER: 2.54}


class TiffLayout(NamedTuple):
    byte_order: Literal["<", ">"]
    bigtiff: bool
    contiguous: bool
    """ImageJ reads a stack as one block of pixels after the first page's tags."""


def read(path: Path) -> Picture:
    with TiffFile(path) as tiff:
        directories = list(_directories(tiff))
        if not directories:
            raise DenoisenetError("the TIFF file has no readable page")
        _check_whole(tiff, directories)
        for directory in directories:
            _check_supported(directory)
        count = _frames_after_one_directory(tiff) or len(directories)
        first = directories[0]
        if tiff.is_imagej and (tiff.imagej_metadata or {}).get("images", 1) > count:
            raise DenoisenetError("the stack has fewer pages than it states; the file is cut short")
        contiguous = count > len(directories) or (
            tiff.is_imagej and first.compression == COMPRESSION.NONE and not first.is_tiled
        )
        layout = TiffLayout(tiff.byteorder, tiff.is_bigtiff, contiguous)
        area = first.imagelength * first.imagewidth
        return Picture(
            path, "TIFF", count, area, lambda: _pages(path), _metadata(path, tiff), layout
        )


def _directories(tiff: TiffFile) -> Iterator[TiffPage]:
    """Each page, followed by its reduced copies."""
    for index in range(len(tiff.pages)):
        page = tiff.pages[index].aspage()
        yield page
        yield from (copy.aspage() for copy in page.pages or ())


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


def _metadata(path: Path, tiff: TiffFile) -> Metadata:
    first = tiff.pages.first
    others = [name for code, name in _NAMED_TAGS.items() if code in first.tags]
    others += ["OME-XML"] * tiff.is_ome + ["ImageJ description"] * tiff.is_imagej
    dpi = None
    if first.resolutionunit in _PER_INCH and 282 in first.tags and min(first.resolution) > 0:
        x, y = (
            value * _PER_INCH[tifffile.RESUNIT(first.resolutionunit)] for value in first.resolution
        )
        dpi = x, y
    block = None
    if any(code in first.tags for code in (*exif.DIRECTORIES, 271, 272, 274, 306, 315, 33432)):
        block = exif.from_tiff(
            path, first.offset, byte_order=tiff.byteorder, bigtiff=tiff.is_bigtiff
        )
    elif first.description and not (tiff.is_shaped or others):
        others.append("description")
    xmp = _raw(first, first.tags[700]) if 700 in first.tags else None
    return Metadata(block, first.iccprofile, xmp, dpi, tuple(others))


def _pages(path: Path) -> Iterator[Page]:
    with TiffFile(path) as tiff:
        for directory in _directories(tiff):
            yield _page(directory, directory.asarray(squeeze=False))
        first = tiff.pages.first
        for index in range(1, _frames_after_one_directory(tiff)):
            tiff.filehandle.seek(first.dataoffsets[0] + index * first.nbytes)
            samples = tiff.filehandle.read_array(
                np.dtype(first.dtype).newbyteorder(tiff.byteorder), first.size
            )
            yield _page(first, samples.reshape(first.shaped))


def _raw(page: TiffPage, tag: tifffile.TiffTag) -> bytes:
    page.parent.filehandle.seek(tag.valueoffset)
    return page.parent.filehandle.read(tag.valuebytecount)


def _value(page: TiffPage, tag: tifffile.TiffTag) -> bytes | list[int]:
    """The tag's own bytes, but numbers for fractions, whose bytes tifffile would miscount."""
    if kind := _FRACTION_TYPES.get(tag.dtype):
        return np.frombuffer(_raw(page, tag), page.parent.byteorder + kind).tolist()
    return _raw(page, tag)


def _storage(page: TiffPage) -> dict[str, Any]:
    """Arguments with which `TiffWriter.write` stores a page like this one."""
    lossless = page.compression in _LOSSLESS
    tags = page.tags
    # Descriptions go as plain tags, which keeps their bytes whatever their encoding.
    kept = [t for t in tags.values() if t.code not in _REWRITTEN_TAGS and t.dtype not in (13, 18)]
    storage: dict[str, Any] = {
        "photometric": PHOTOMETRIC.RGB if _is_jpeg_colour(page) else page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "compression": page.compression if lossless else COMPRESSION.ADOBE_DEFLATE,
        "predictor": page.predictor if lossless and page.predictor in (2, 3) else None,
        "tile": (page.tilelength, page.tilewidth) if page.is_tiled else None,
        "subfiletype": page.subfiletype,
        "subifds": len(page.subifds) if page.subifds else None,
        "software": _raw(page, tags[305]).rstrip(b"\0") if 305 in tags else False,
        "extratags": [(t.code, t.dtype, t.count, _value(page, t), True) for t in kept],
    }
    for position, tag in enumerate(tags.getall(270) or []):
        text = _raw(page, tag).rstrip(b"\0")
        if position == 0:
            storage["description"] = text
        else:
            storage["extratags"].append((270, 2, 0, text, True))
    if 282 in tags and 283 in tags and tags[282].value[1] and tags[283].value[1]:
        storage |= {
            "resolution": (tags[282].value, tags[283].value),
            "resolutionunit": page.resolutionunit,
        }
    return storage


def _is_intensity(page: TiffPage) -> bool:
    """Whether a palette only tints measured levels, as a microscope's look-up table does."""
    rises = np.diff(np.asarray(page.colormap, int), axis=1) >= 0
    return bool(page.parent.is_imagej or (page.bitspersample >= 8 and rises.all()))


def _page(directory: TiffPage, samples: Any) -> Page:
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
        model, top, storage["photometric"], storage["predictor"] = (
            "rgb",
            None,
            PHOTOMETRIC.RGB,
            None,
        )
    extras = dict(enumerate(directory.extrasamples, pixels.shape[2] - len(directory.extrasamples)))
    alpha = tuple(c for c, meaning in extras.items() if meaning != EXTRASAMPLE.UNSPECIFIED)
    if model == "rgb" and pixels.shape[2] == 4 and not extras:
        alpha = (3,)
    turn = int(directory.tags.valueof(274, 1))
    turn = turn if turn in range(1, 9) else 1
    page = Page(
        upright(pixels, turn),
        model,
        (0,) if directory.is_mask else alpha,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in extras.values(),
        top=top,
        orientation=turn,
        native=storage,
    )
    if 42113 in directory.tags:
        return dataclasses.replace(
            page, no_data=float(directory.tags[42113].value.replace(",", "."))
        )
    return page
