"""TIFF tags by name, and which of them are copied."""

from enum import IntEnum
from typing import Any

import numpy as np
import tifffile
from tifffile import DATATYPE, TiffPage, TiffTag

from denoisenet.io import photoshop, previews, xmp


class Tag(IntEnum):
    DESCRIPTION = 270
    ORIENTATION = 274
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    SOFTWARE = 305
    SMALLEST = 340
    LARGEST = 341
    XMP = 700
    IPTC = 33723
    PHOTOSHOP = 34377
    GEO_KEYS = 34735
    LAYERS = 37724
    NO_DATA = 42113
    IMAGEJ = 50839
    CONTENT_CREDENTIALS = 52545


NAMES = {
    Tag.GEO_KEYS: "GeoTIFF tags",
    Tag.IMAGEJ: "ImageJ tags",
    Tag.NO_DATA: "no-data value",
    Tag.IPTC: "IPTC",
}
_OLD_PIXELS: dict[int, str] = {
    Tag.LAYERS: "set of Photoshop layers",
    Tag.CONTENT_CREDENTIALS: "record of content credentials",
}
# Tags that describe the encoding, point into the file, or are given to the writer by name.
_REWRITTEN_NAMES = """
    NewSubfileType SubfileType Thresholding ImageDescription MinSampleValue MaxSampleValue
    XResolution YResolution ResolutionUnit FreeOffsets FreeByteCounts T4Options T6Options Software
    ColorMap JPEGTables JPEGProc JPEGInterchangeFormat JPEGInterchangeFormatLength
    JPEGRestartInterval JPEGLosslessPredictors JPEGPointTransforms JPEGQTables JPEGDCTables
    JPEGACTables YCbCrCoefficients YCbCrSubSampling YCbCrPositioning ReferenceBlackWhite
"""
_REWRITTEN = {
    *tifffile.TIFF.TAG_FILTERED,
    *(tifffile.TIFF.TAGS[name] for name in _REWRITTEN_NAMES.split()),
}
_FRACTION_TYPES: dict[int, str] = {DATATYPE.RATIONAL: "u4", DATATYPE.SRATIONAL: "i4"}


def raw(tag: TiffTag) -> bytes:
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.valuebytecount)


def _copied(page: TiffPage) -> list[TiffTag]:
    pointers = (DATATYPE.IFD, DATATYPE.IFD8)
    return [t for t in page.tags.values() if t.code not in _REWRITTEN and t.dtype not in pointers]


def scrubbed(tag: TiffTag) -> bytes | None:
    """The tag's bytes without copies of the old pixels, or None if it can't be kept."""
    if tag.code in _OLD_PIXELS:
        return None
    value = raw(tag)
    if tag.code == Tag.XMP:
        return xmp.scrubbed(value)
    if tag.code == Tag.PHOTOSHOP:
        return photoshop.scrubbed(value) or None
    if tag.code == Tag.IPTC:
        return previews.blank_jpegs(value)
    return None if previews.holds_picture(value) else value


def stale(page: TiffPage) -> list[TiffTag]:
    """The tags that can't be copied as they are."""
    return [tag for tag in _copied(page) if scrubbed(tag) != raw(tag)]


def left_behind(page: TiffPage) -> list[str]:
    dropped = (t.code for t in stale(page) if t.code != Tag.PHOTOSHOP and scrubbed(t) is None)
    return [_OLD_PIXELS.get(code, f"tag {code} (a preview)") for code in dropped]


def _extra_tag(tag: TiffTag, value: bytes) -> tuple[Any, ...]:
    if kind := _FRACTION_TYPES.get(tag.dtype):  # tifffile would miscount their bytes
        numbers = np.frombuffer(value, tag.parent.tiff.byteorder + kind).tolist()
        return tag.code, tag.dtype, tag.count, numbers, True
    if len(value) != tag.valuebytecount:
        return tag.code, DATATYPE.BYTE, len(value), value, True
    return tag.code, tag.dtype, tag.count, value, True


def carried(page: TiffPage) -> dict[str, Any]:
    """Arguments with which `TiffWriter.write` gives a page these tags and tiles."""
    tags = page.tags
    # Descriptions go as plain tags, which keeps a second one, and any encoding.
    descriptions = [raw(tag).rstrip(b"\0") for tag in tags.getall(Tag.DESCRIPTION) or []]
    values = ((tag, scrubbed(tag)) for tag in _copied(page))
    arguments: dict[str, Any] = {
        "tile": (page.tilelength, page.tilewidth) if page.is_tiled else None,
        "subfiletype": page.subfiletype,
        "subifds": len(page.subifds) if page.subifds else None,
        "software": raw(tags[Tag.SOFTWARE]).rstrip(b"\0") if Tag.SOFTWARE in tags else False,
        "extratags": [
            *(_extra_tag(tag, value) for tag, value in values if value is not None),
            *((Tag.DESCRIPTION, DATATYPE.ASCII, 0, text, True) for text in descriptions),
        ],
    }
    resolution = [tags.valueof(code, (0, 0)) for code in (Tag.X_RESOLUTION, Tag.Y_RESOLUTION)]
    if all(denominator for _, denominator in resolution):
        arguments |= {"resolution": tuple(resolution), "resolutionunit": page.resolutionunit}
    return arguments
