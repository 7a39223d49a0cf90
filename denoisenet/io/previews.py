"""Finds copies of the picture inside metadata, which would go on showing the old pixels."""

import re
from collections.abc import Iterator

BASE64_PICTURE = re.compile(rb"/9j/[24][\w+/]{20}|iVBORw0KGgo")
"""How a JPEG and a PNG begin in Base64."""
START_OF_SCAN, END_OF_IMAGE = 0xDA, 0xD9
_JPEG_START = re.compile(rb"\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]")  # Minolta spoils the first byte
_PNG_START = b"\x89PNG\r\n\x1a\n"
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


def jpeg_segments(data: bytes, position: int = 2) -> Iterator[tuple[int, int, int]]:
    """The marker of each segment of one JPEG, and where its body starts and ends."""
    while found := _MARKER.search(data, position):
        marker, start = found[0][1], found.end()
        if marker == END_OF_IMAGE:
            yield marker, start, start
            return
        position = start + int.from_bytes(data[start : start + 2])
        yield marker, start + 2, position


def _jpeg_end(data: bytes, position: int) -> int | None:
    """Where the JPEG whose first segment is at `position` ends, if it is one."""
    segments = jpeg_segments(data, position)
    for marker, start, end in segments:
        if data[position : start - 3].strip(b"\xff"):
            return None  # a real header's segments follow each other
        if marker == START_OF_SCAN:
            return next((at for other, at, _ in segments if other == END_OF_IMAGE), len(data))
        position = end
    return None


def _jpegs(data: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _JPEG_START.search(data, position):
        if end := _jpeg_end(data, found.start() + 1):
            yield max(found.start() - 1, 0), end
        position = end or found.end()


def holds_picture(data: bytes) -> bool:
    return bool(_PNG_START in data or BASE64_PICTURE.search(data) or any(_jpegs(data)))


def blank_jpegs(data: bytes) -> bytes:
    """Writes zeros over every JPEG, so that offsets into the rest stay right."""
    blanked = bytearray(data)
    for start, end in _jpegs(data):
        blanked[start:end] = bytes(end - start)
    return bytes(blanked)
