"""PNG: libpng does the pixels, and the chunks around them are carried over."""

import itertools
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import png
from PIL import PngImagePlugin

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.io import exif
from denoisenet.io.picture import Metadata, Picture

Chunk = tuple[bytes, bytes]

_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"hIST", b"sBIT", b"iDOT", b"caBX"}
_PORTABLE_CHUNKS = {b"eXIf", b"iCCP", b"pHYs"}
_XMP_HEADER = b"XML:com.adobe.xmp\0\0\0\0\0"
_INCHES_PER_METRE = 1 / 0.0254


def read(path: Path) -> Picture:
    with PngImagePlugin.PngImageFile(path) as header:
        check_size((header.height, header.width, 4), 2)
        if header.is_animated:
            raise DenoisenetError(
                "animated PNG is not supported; save it as a TIFF stack or a video"
            )
        info, area = header.info, header.height * header.width
    found = {}
    chunks: list[Chunk] = []
    for kind, body in png.Reader(bytes=path.read_bytes()).chunks():
        found[kind] = b"" if kind == b"IDAT" else body
        if kind not in _PIXEL_CHUNKS:
            chunks.append((kind, body))
    depth, colour_type = found[b"IHDR"][8:10]
    top = None
    if colour_type == 0 and depth < 8:
        if b"tRNS" in found:
            chunks = _with_background(chunks, found, lambda b: [b[1] * 255 // (2**depth - 1)])
        else:
            top = 2**depth - 1
    elif colour_type == 3:
        chunks = _with_background(chunks, found, lambda b: found[b"PLTE"][3 * b[0] :][:3])
    block = found.get(b"eXIf", info.get("exif", b"")).removeprefix(exif.PREFIX) or None
    turn = exif.orientation(block)
    others = {
        f"{kind.decode()} chunk"
        for kind, body in chunks
        if kind not in _PORTABLE_CHUNKS and not body.startswith(_XMP_HEADER)
    }
    metadata = Metadata(
        block, info.get("icc_profile"), info.get("xmp"), info.get("dpi"), tuple(sorted(others))
    )

    def pages() -> Iterator[Page]:
        pixels = imagecodecs.png_decode(path.read_bytes())
        if top:
            pixels //= 255 // top
        yield Page.plain(upright(pixels, turn), top=top, orientation=turn)

    return Picture(path, "PNG", 1, area, pages, metadata, chunks)


def _with_background(
    chunks: list[Chunk], found: dict[bytes, bytes], levels: Callable[[bytes], Iterable[int]]
) -> list[Chunk]:
    """Restates the background colour for pixels that were expanded to 8 bits."""
    if b"bKGD" not in found:
        return chunks
    body = b"".join(struct.pack(">H", level) for level in levels(found[b"bKGD"]))
    return [(kind, body if kind == b"bKGD" else old) for kind, old in chunks]


def _chunks_for(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(d * _INCHES_PER_METRE) for d in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP_HEADER + metadata.xmp


def _encode(pixels: Array, top: int | None) -> bytes:
    pixels = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if top is None:
        return bytes(imagecodecs.png_encode(pixels, level=3))
    buffer = BytesIO()
    writer = png.Writer(pixels.shape[1], pixels.shape[0], greyscale=True, bitdepth=top.bit_length())
    writer.write(buffer, pixels)
    return buffer.getvalue()


def write(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    kept = source.native if source.format == "PNG" else list(_chunks_for(source.metadata))
    chunks = png.Reader(bytes=_encode(page.stored(), page.top)).chunks()
    png.write_chunks(file, itertools.chain([next(chunks)], kept, chunks))
