"""What follows a JPEG's picture: a gain map, a motion clip, or anything else."""

import struct
from collections.abc import Iterator

from denoisenet.io import previews, xmp
from denoisenet.io.picture import Companion

INDEX = b"MPF\0"
ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
GAIN_MAP, CLIP = "gain map", "motion clip"
XMP_NAMES = {GAIN_MAP: xmp.GAIN_MAP, CLIP: xmp.CLIP}
_GAIN_MAP_SIGNS = (b"ns.adobe.com/hdr-gain-map/", b"aux:hdrgainmap", ISO_GAIN_MAP)
_START = b"\xff\xd8\xff"
_BASELINE_PRIMARY = 0x030000


def split(trailer: bytes, packet: bytes | None) -> tuple[tuple[Companion, ...], tuple[str, ...]]:
    """The parts that can go along, and names for the rest. `packet` is the picture's XMP."""
    found, lost = {}, []
    length = dict(xmp.appended(packet)).get(xmp.CLIP, 0)
    if 0 < length <= len(trailer) and (clip := _movie(trailer[-length:])):
        found[CLIP] = clip
        trailer = trailer[:-length] + trailer[-length:][len(clip) :]
    for picture, header in list(_pictures(trailer)):
        trailer = trailer.replace(picture, b"", 1)
        if GAIN_MAP not in found and any(sign in header for sign in _GAIN_MAP_SIGNS):
            found[GAIN_MAP] = picture
        else:
            lost = ["appended picture (a preview, a depth map or another view)"]
    if trailer.strip(b"\0\xff\r\n "):
        lost.append(f"trailer ({len(trailer)} bytes after the picture)")
    return tuple(Companion(name, found[name]) for name in XMP_NAMES if name in found), tuple(lost)


def _pictures(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each whole JPEG, and its header."""
    start = data.find(_START)
    while start >= 0:
        segments = list(previews.jpeg_segments(data, start + 2))
        scans = [at for marker, at, _ in segments if marker == previews.START_OF_SCAN]
        end = segments[-1][2] if segments else len(data)
        if scans and segments[-1][0] == previews.END_OF_IMAGE:
            yield data[start:end], data[start : scans[0]]
        start = data.find(_START, end)


def _movie(data: bytes) -> bytes:
    """The MP4 boxes at the start. Samsung counts its own footer in with them."""
    end = 0
    while data[4:8] == b"ftyp" and data[end + 4 : end + 8].isalnum():
        size = int.from_bytes(data[end : end + 4]) or len(data) - end
        size = int.from_bytes(data[end + 8 : end + 16]) if size == 1 else size
        if not 8 <= size <= len(data) - end:
            break
        end += size
    return data[:end]


def index(picture_size: int, gain_map_size: int, position: int) -> bytes:
    """The Multi-Picture Format segment for a picture and its gain map, to stand at `position`."""
    tags = [(0xB000, 7, 4, int.from_bytes(b"0100")), (0xB001, 4, 1, 2), (0xB002, 7, 32, 50)]
    entries = [
        (_BASELINE_PRIMARY, picture_size, 0),
        (0, gain_map_size, max(picture_size - position - len(INDEX), 0)),
    ]
    return b"".join(
        [
            INDEX + b"MM\0*" + struct.pack(">IH", 8, len(tags)),
            *(struct.pack(">HHII", *tag) for tag in tags),
            bytes(4),
            *(struct.pack(">III4x", *entry) for entry in entries),
        ]
    )
