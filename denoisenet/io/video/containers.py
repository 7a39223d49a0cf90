"""What FFmpeg's libraries leave undone: noticing a cut file, and Matroska's pixel aspect."""

from collections.abc import Iterator
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

_SEGMENT, _TRACKS, _TRACK, _NAME, _VIDEO, _VOID = 0x18538067, 0x1654AE6B, 0xAE, 0x536E, 0xE0, 0xEC
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT = 0x54B0, 0x54BA, 0x54B2
ROOM = " " * 64
"""Follows a Matroska track's title until `set_display_size` takes its place."""


def ends_early(path: Path) -> bool:
    """Whether the file is shorter than its own structure says. MPEG streams do not say."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(8)
        is_avi, is_mp4 = head.startswith(b"RIFF"), head[4:] in (b"ftyp", b"moov", b"mdat", b"wide")
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            return (
                next((end for kind, _, end in _elements(file, 0, size) if kind == _SEGMENT), 0)
                > size
            )
        position = 0
        while position + 8 <= size and (is_avi or is_mp4):
            file.seek(position)
            head = file.read(16)
            if is_avi:
                kind, length = head[:4], 8 + int.from_bytes(head[4:8], "little")
                if length in (8, 8 + 0xFFFFFFFF):  # written to a pipe
                    break
            else:
                kind, length = head[4:8], int.from_bytes(head[:4]) or size - position
                length = int.from_bytes(head[8:]) if length == 1 else length
            position += max(length, 8)
            if position > size:
                return kind in (b"RIFF", b"mdat", b"moof", b"moov")
    return False


def _number(file: BinaryIO) -> tuple[int, int]:
    """An EBML number with its marker bit, and that bit."""
    first = file.read(1) or b"\x80"
    length = 9 - max(first[0].bit_length(), 1)
    return int.from_bytes(first + file.read(length - 1)), 1 << 7 * length


def _elements(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The kind of each EBML element, and where its body starts and ends."""
    while start < end:
        file.seek(start)
        kind, (length, marker) = _number(file)[0], _number(file)
        body, is_unknown = file.tell(), length == 2 * marker - 1
        start = end if is_unknown else body + length % marker
        yield kind, body, start


def _children(body: bytes) -> list[tuple[int, bytes]]:
    return [(kind, body[start:end]) for kind, start, end in _elements(BytesIO(body), 0, len(body))]


def _encoded(kind: int, body: bytes) -> bytes:
    width = (len(body) + 1).bit_length() // 7 + 1
    length = (len(body) | 1 << 7 * width).to_bytes(width)
    return kind.to_bytes((kind.bit_length() + 7) // 8) + length + body


def set_display_size(file: BinaryIO, width: int, height: int, pixel_aspect: Fraction) -> None:
    """PyAV can't hand the muxer a pixel aspect, so the track is rewritten at the same length."""
    span = (0, file.seek(0, 2))
    for wanted in (_SEGMENT, _TRACKS):
        span = next((start, end) for kind, start, end in _elements(file, *span) if kind == wanted)
    for start, end in [(a, b) for kind, a, b in _elements(file, *span) if kind == _TRACK]:
        file.seek(start)
        children = _children(file.read(end - start))
        if not any(kind == _NAME and body.endswith(ROOM.encode()) for kind, body in children):
            continue
        shown = width * pixel_aspect / height
        sizes = {_DISPLAY_WIDTH: shown.numerator, _DISPLAY_HEIGHT: shown.denominator}
        sizes[_DISPLAY_UNIT] = 3  # a ratio
        track = b""
        for kind, body in children:
            if kind == _NAME and not (body := body.removesuffix(ROOM.encode())):
                continue
            if kind == _VIDEO:
                body = b"".join(_encoded(k, b) for k, b in _children(body) if k not in sizes)
                body += b"".join(_encoded(k, value.to_bytes(4)) for k, value in sizes.items())
            track += _encoded(kind, body)
        spare = end - start - len(track) - 9
        file.seek(start)
        file.write(track + bytes([_VOID]) + (spare | 1 << 56).to_bytes(8) + bytes(spare))
