"""PNG: libpng does the pixels, and the chunks around them are carried over."""

import contextlib
import itertools
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import png
from PIL import PngImagePlugin

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.io import exif, photoshop, previews, xmp
from denoisenet.io.picture import Metadata, Picture, Target

Chunk = tuple[bytes, bytes]

_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"hIST", b"sBIT", b"iDOT"}
# A capital last letter says that a chunk depends on the pixels. These stay true all the same.
_STILL_TRUE = {
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI"),
    *(b"bKGD", b"sPLT", b"tIME", b"sCAL", b"pCAL", b"sTER"),
}
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_LONGEST_TEXT = 1 << 26
_PROFILE = b"Raw profile type "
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
    found, lost = {}, set()
    chunks: list[Chunk] = []
    for kind, body in png.Reader(bytes=path.read_bytes()).chunks():
        found[kind] = b"" if kind == b"IDAT" else body
        if kind in _PIXEL_CHUNKS:
            continue
        if chunk := _scrubbed(kind, body):
            chunks.append(chunk)
        else:
            lost.add(
                "record of content credentials" if kind == b"caBX" else f"{kind.decode()} chunk"
            )
    depth, colour_type = found[b"IHDR"][8:10]
    top = None
    if colour_type == 0 and depth < 8:
        if b"tRNS" in found:
            chunks = _with_background(chunks, found, lambda b: [b[1] * 255 // (2**depth - 1)])
        else:
            top = 2**depth - 1
    elif colour_type == 3:
        chunks = _with_background(chunks, found, lambda b: found[b"PLTE"][3 * b[0] :][:3])
    block = exif.scrubbed(found.get(b"eXIf", info.get("exif")))
    turn = exif.orientation(block)
    others = {
        f"{kind.decode()} chunk"
        for kind, body in chunks
        if kind not in _PORTABLE_CHUNKS and not body.startswith(_XMP_HEADER)
    }
    metadata = Metadata(
        block,
        info.get("icc_profile"),
        xmp.scrubbed(info.get("xmp")),
        info.get("dpi"),
        tuple(sorted(others)),
        tuple(sorted(lost)),
    )

    def pages() -> Iterator[Page]:
        pixels = imagecodecs.png_decode(path.read_bytes())
        if top:
            pixels //= 255 // top
        yield Page.plain(upright(pixels, turn), top=top, orientation=turn)

    return Picture(path, "PNG", 1, area, pages, metadata, chunks)


def _scrubbed(kind: bytes, body: bytes) -> Chunk | None:
    """The chunk without copies of the old pixels, or None if it can't be kept."""
    if kind == b"eXIf":
        return kind, exif.scrubbed(body) or b""
    if kind in _STILL_TRUE:
        return kind, body
    if kind not in _TEXT_CHUNKS:
        return None if kind[3:].isupper() or previews.holds_picture(body) else (kind, body)
    keyword, text = _text(kind, body)
    if _XMP_HEADER.startswith(keyword + b"\0"):
        packet = xmp.scrubbed(text)
        if packet != text:
            return (b"iTXt", _XMP_HEADER + packet) if packet else None
    elif keyword.startswith(_PROFILE):
        return _scrubbed_profile(keyword, text) or (kind, body)
    elif previews.holds_picture(text):
        return None
    return kind, body


def _text(kind: bytes, body: bytes) -> tuple[bytes, bytes]:
    keyword, _, text = body.partition(b"\0")
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and text.startswith(b"\1"))
    if kind != b"tEXt":
        text = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
    with contextlib.suppress(zlib.error):
        text = zlib.decompressobj().decompress(text, _LONGEST_TEXT) if is_packed else text
    return keyword, text


def _scrubbed_profile(keyword: bytes, text: bytes) -> Chunk | None:
    """ImageMagick and GIMP store other formats' metadata as text. None if nothing changes."""
    try:
        name, _, digits = text.split(None, 2)
        old = bytes.fromhex(digits.decode())
    except ValueError:
        return None
    if old.startswith((exif.PREFIX, b"II*", b"MM\0*")):
        new = exif.PREFIX * old.startswith(exif.PREFIX) + (exif.scrubbed(old) or b"")
    else:
        new = (xmp.scrubbed(old) or b"") if name == b"xmp" else photoshop.scrubbed(old)
    text = b"\n%s\n%8d\n%s\n" % (name, len(new), new.hex("\n", -36).encode())
    return None if new == old else (b"zTXt", keyword + b"\0\0" + zlib.compress(text))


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
        # imagecodecs' own estimate forgets the byte that begins each row.
        room = (pixels.nbytes + len(pixels)) * 101 // 100 + 1024
        return bytes(imagecodecs.png_encode(pixels, level=3, out=room))
    buffer = BytesIO()
    writer = png.Writer(pixels.shape[1], pixels.shape[0], greyscale=True, bitdepth=top.bit_length())
    writer.write(buffer, pixels)
    return buffer.getvalue()


def write(target: Target, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    kept = source.native if source.format == "PNG" else list(_chunks_for(source.metadata))
    chunks = png.Reader(bytes=_encode(page.stored(), page.top)).chunks()
    png.write_chunks(target.file, itertools.chain([next(chunks)], kept, chunks))
