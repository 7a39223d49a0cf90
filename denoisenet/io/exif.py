"""Reading and embedding EXIF blocks."""

import contextlib
import logging
import mmap
import struct
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin

from denoisenet.io import maker_note, previews

PREFIX = b"Exif\0\0"
DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
PLACEHOLDERS = {code: code - 1 for code in DIRECTORIES}
"""tifffile writes no EXIF directories, so it writes these unused tags, which sort alike."""
_Tag = ExifTags.Base
CAMERA_TAGS = (_Tag.Make, _Tag.Model, _Tag.Orientation, _Tag.DateTime, _Tag.Artist, _Tag.Copyright)
DESCRIPTIVE_TAGS: tuple[int, ...] = (
    *CAMERA_TAGS,
    _Tag.DocumentName,
    _Tag.ImageDescription,
    _Tag.Software,
)
_THUMBNAIL_DATA = (
    (_Tag.JpegIFOffset, _Tag.JpegIFByteCount),
    (_Tag.StripOffsets, _Tag.StripByteCounts),
)


def parse(block: bytes | None) -> Image.Exif:
    """A damaged block counts as empty, as it does for viewers."""
    exif = Image.Exif()
    try:
        exif.load(block or b"")
    except (SyntaxError, struct.error, ValueError):
        logging.getLogger(__name__).debug("unreadable EXIF block")
        return Image.Exif()
    return exif


def scrubbed(block: bytes | None) -> bytes | None:
    """The block without its prefix, its thumbnail and a maker note's previews. Nothing moves."""
    data = bytearray(previews.blank_jpegs((block or b"").removeprefix(PREFIX)))
    order = "<" if data.startswith(b"II") else ">"
    with contextlib.suppress(struct.error, TypeError):  # a damaged block
        (first,) = struct.unpack_from(order + "I", data, 4)
        link = first + 2 + 12 * struct.unpack_from(order + "H", data, first)[0]
        thumbnail = parse(bytes(data)).get_ifd(ExifTags.IFD.IFD1)
        struct.pack_into(order + "I", data, link, 0)
        for offsets, lengths in _THUMBNAIL_DATA:
            parts = (np.ravel(thumbnail.get(code, ())).tolist() for code in (offsets, lengths))
            for start, length in zip(*parts, strict=False):
                is_last = start + length >= len(data)
                data[start : start + length] = b"" if is_last else bytes(max(length, 0))
    return bytes(data) or None


def byte_order(block: bytes | None) -> Literal["<", ">"]:
    """That of the block if it has a maker note, which may not state its own."""
    return ">" if _maker_note(parse(block)) and (block or b"").startswith(b"MM") else "<"


def _maker_note(exif: Image.Exif) -> bytes:
    note = exif.get_ifd(ExifTags.IFD.Exif).get(_Tag.MakerNote) if ExifTags.IFD.Exif in exif else b""
    return note if isinstance(note, bytes) else b""


def _with_note_moved(data: bytes, start: int, note: bytes, old: int) -> bytes:
    """`data` is to stand at `start`, and holds a maker note that stood at `old`."""
    if not note or note not in data:
        return data
    return data.replace(note, maker_note.moved(note, old, start + data.find(note)), 1)


def orientation(block: bytes | None) -> int:
    value = parse(block).get(ExifTags.Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def from_tiff(path: Path, offset: int, *, byte_order: str, bigtiff: bool) -> bytes | None:
    """The camera's tags in the TIFF directory at `offset`, as a block."""
    source, kept = Image.Exif(), Image.Exif()
    with path.open("rb") as file:
        source.endian, source.bigtiff, kept.endian = byte_order, bigtiff, byte_order
        source.load_from_fp(file, offset)
        kept.update({code: source[code] for code in DESCRIPTIVE_TAGS if code in source})
        for code in DIRECTORIES:
            if code in source:
                kept[code] = directory(source, code)
        note = _maker_note(source)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            old = whole.find(note)
    block = kept.tobytes().removeprefix(PREFIX) if kept else b""
    return scrubbed(_with_note_moved(block, 0, note, old))


def directory(exif: Image.Exif, code: int) -> dict[int, object]:
    tags = dict(exif.get_ifd(code))
    if ExifTags.IFD.Interop in tags:
        tags[ExifTags.IFD.Interop] = exif.get_ifd(ExifTags.IFD.Interop)
    return tags


def attach_to_tiff(file: BinaryIO, page: tifffile.TiffPage, block: bytes) -> None:
    """Appends the EXIF directories to the file, and points the page's placeholders at them."""
    exif, order, bigtiff = parse(block), page.parent.byteorder, page.parent.is_bigtiff
    note = _maker_note(exif)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "H", 43 if bigtiff else 42)
    for code in (code for code in DIRECTORIES if code in exif):
        stored = TiffImagePlugin.ImageFileDirectory_v2(
            header + bytes(12 if bigtiff else 4), group=code
        )
        stored.update(directory(exif, code))
        offset, entry = file.seek(file.seek(0, 2) + 1 & ~1), page.tags[PLACEHOLDERS[code]]
        file.write(_with_note_moved(stored.tobytes(offset), offset, note, block.find(note)))
        file.seek(entry.offset)
        file.write(struct.pack(order + "H", code))
        file.seek(entry.valueoffset)
        file.write(struct.pack(order + ("Q" if bigtiff else "I"), offset))
