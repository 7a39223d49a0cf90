"""Reading and embedding EXIF blocks."""

import logging
import struct
from pathlib import Path
from typing import BinaryIO

import tifffile
from PIL import ExifTags, Image, TiffImagePlugin

PREFIX = b"Exif\0\0"
DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
PLACEHOLDERS = {code: code - 1 for code in DIRECTORIES}
"""tifffile writes no EXIF directories, so it writes these unused tags, which sort alike."""
DESCRIPTIVE_TAGS = (269, 270, 271, 272, 274, 305, 306, 315, 33432)


def parse(block: bytes | None) -> Image.Exif:
    """A damaged block counts as empty, as it does for viewers."""
    exif = Image.Exif()
    try:
        exif.load(block or b"")
    except (SyntaxError, struct.error, ValueError):
        logging.getLogger(__name__).debug("unreadable EXIF block")
        return Image.Exif()
    return exif


def orientation(block: bytes | None) -> int:
    value = parse(block).get(ExifTags.Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def from_tiff(path: Path, offset: int, *, byte_order: str, bigtiff: bool) -> bytes | None:
    """The camera's tags in the TIFF directory at `offset`, as a block."""
    source, kept = Image.Exif(), Image.Exif()
    with path.open("rb") as file:
        source.endian, source.bigtiff = byte_order, bigtiff
        source.load_from_fp(file, offset)
        kept.update({code: source[code] for code in DESCRIPTIVE_TAGS if code in source})
        for code in DIRECTORIES:
            if code in source:
                kept[code] = _directory(source, code)
    return kept.tobytes().removeprefix(PREFIX) if kept else None


def _directory(exif: Image.Exif, code: int) -> dict[int, object]:
    tags = dict(exif.get_ifd(code))
    if ExifTags.IFD.Interop in tags:
        tags[ExifTags.IFD.Interop] = exif.get_ifd(ExifTags.IFD.Interop)
    return tags


def attach_to_tiff(file: BinaryIO, exif: Image.Exif) -> None:
    """Appends the EXIF directories, and points the first page's placeholders at them."""
    with tifffile.TiffFile(file, offset=0) as tiff:
        order, bigtiff = tiff.byteorder, tiff.is_bigtiff
        entries = {c: tiff.pages.first.tags[PLACEHOLDERS[c]] for c in DIRECTORIES if c in exif}
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "H", 43 if bigtiff else 42)
    for code, entry in entries.items():
        directory = TiffImagePlugin.ImageFileDirectory_v2(
            header + bytes(12 if bigtiff else 4), group=code
        )
        directory.update(_directory(exif, code))
        offset = file.seek(file.seek(0, 2) + 1 & ~1)
        file.write(directory.tobytes(offset))
        file.seek(entry.offset)
        file.write(struct.pack(order + "H", code))
        file.seek(entry.valueoffset)
        file.write(struct.pack(order + ("Q" if bigtiff else "I"), offset))
