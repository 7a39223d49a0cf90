"""JPEG: Pillow does the pixels, and the segments around them are carried over."""

import hashlib
import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from PIL import JpegImagePlugin

from denoisenet.image.page import Page
from denoisenet.io import jpeg_trailer, photo, photoshop, previews, xmp
from denoisenet.io.picture import Picture, Target

_USUAL_QUALITY, _HALVED = 98, 2
_APP0, _APP1, _APP2, _APP11, _APP13, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xFE
_LONGEST_BODY = 65533
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_REWRITTEN = (
    *(b"JFIF", b"Exif", b"ICC_PROFILE", b"Adobe", _XMP, _EXTENDED_XMP, _PHOTOSHOP),
    *(jpeg_trailer.INDEX, jpeg_trailer.ISO_GAIN_MAP),
)
_THUMBNAILS = (b"JFXX", b"FPXR")

Segment = tuple[int, bytes]


class _Native(NamedTuple):
    segments: list[Segment]
    xmp: bytes | None
    """As it was read: it still announces the appended parts."""
    extended_xmp: bytes | None
    gain_map_segments: list[Segment]


def read(path: Path) -> Picture:
    with JpegImagePlugin.JpegImageFile(path) as image:
        picture, packet = photo.opened(path, "JPEG", image), image.info.get("xmp")
        is_halved = JpegImagePlugin.get_sampling(image) == _HALVED
    data = path.read_bytes()
    spans = list(previews.jpeg_segments(data))
    segments = [(m, data[start:end]) for m, start, end in spans if _APP0 <= m <= _COMMENT]
    is_whole = spans[-1][0] == previews.END_OF_IMAGE
    companions, appended = jpeg_trailer.split(data[spans[-1][2] :] if is_whole else b"", packet)
    kept, lost = _own_segments(segments)
    whole = _extended_xmp(segments)
    extended = xmp.scrubbed(whole)
    if previews.holds_picture(whole or b""):
        lost.append("picture in XMP (an original or a depth map)")
    others = {_name(marker) for marker, _ in kept} | ({"extended XMP"} if extended else set())
    metadata = replace(
        picture.metadata,
        others=tuple(sorted(others)),
        left_behind=(*lost, *appended),
        companions=companions,
    )
    iso = [segment for segment in segments if segment[1].startswith(jpeg_trailer.ISO_GAIN_MAP)]
    return replace(
        picture,
        metadata=metadata,
        native=_Native(kept, packet, extended, iso),
        coding="halved" if is_halved else "lossy",
    )


def _name(marker: int) -> str:
    return "COM segment" if marker == _COMMENT else f"APP{marker - _APP0} segment"


def _own_segments(segments: list[Segment]) -> tuple[list[Segment], list[str]]:
    """The segments to copy, and names for those that hold, or vouch for, the old pixels."""
    own = [s for s in segments if not s[1].startswith((*_REWRITTEN, *_THUMBNAILS))]
    lost = {}
    for marker in sorted({marker for marker, _ in own}):
        joined = b"".join(body for other, body in own if other == marker)
        if marker == _APP11 and b"c2pa" in joined:
            lost[marker] = "record of content credentials"
        # Thermal cameras store bare samples, which only their length gives away.
        elif previews.holds_picture(joined) or (marker != _COMMENT and len(joined) > _LONGEST_BODY):
            lost[marker] = f"{_name(marker)} (a preview or sensor data)"
    kept = [segment for segment in own if segment[0] not in lost]
    resources = b"".join(b[len(_PHOTOSHOP) :] for _, b in segments if b.startswith(_PHOTOSHOP))
    parts = _parts(photoshop.scrubbed(resources), _LONGEST_BODY - len(_PHOTOSHOP))
    return kept + [(_APP13, _PHOTOSHOP + part) for _, part in parts], list(lost.values())


def _parts(data: bytes, size: int) -> list[tuple[int, bytes]]:
    return [(start, data[start : start + size]) for start in range(0, len(data), size)]


def _extended_xmp(segments: list[Segment]) -> bytes | None:
    """Each part follows a digest, the whole length and its own offset, so they sort in order."""
    parts = sorted(b[len(_EXTENDED_XMP) :] for _, b in segments if b.startswith(_EXTENDED_XMP))
    return b"".join(part[40:] for part in parts) or None


def _xmp_segments(native: _Native, lengths: dict[str, int]) -> Iterator[Segment]:
    extended = native.extended_xmp or b""
    digest = hashlib.md5(extended, usedforsecurity=False).hexdigest().upper()
    if packet := xmp.scrubbed(native.xmp, lengths, digest if extended else None):
        yield _APP1, _XMP + packet
    head = _EXTENDED_XMP + digest.encode() + len(extended).to_bytes(4)
    for offset, part in _parts(extended, _LONGEST_BODY - len(head) - 4):
        yield _APP1, head + offset.to_bytes(4) + part


def write(target: Target, pages: Iterator[Page], source: Picture) -> None:
    options, segments = photo.options(source.metadata), []
    appended: dict[str, bytes] = {}
    blank_index = jpeg_trailer.index(0, 0, 0)
    if native := source.native_for("JPEG"):
        appended = dict(source.metadata.companions)
        lengths = {jpeg_trailer.XMP_NAMES[name]: len(data) for name, data in appended.items()}
        segments = [*_xmp_segments(native, lengths), *native.segments]
        if jpeg_trailer.GAIN_MAP in appended:
            segments += [*native.gain_map_segments, (_APP2, blank_index)]
        options.pop("xmp", None)
    extra = b"".join(struct.pack(">BBH", 0xFF, m, len(body) + 2) + body for m, body in segments)
    encoded = BytesIO()
    photo.to_pillow(next(pages)).save(
        encoded,
        "JPEG",
        quality=target.quality or _USUAL_QUALITY,
        subsampling=0,
        extra=extra,
        **options,
    )
    if gain_map := appended.get(jpeg_trailer.GAIN_MAP):
        size, position = encoded.tell(), encoded.getvalue().index(blank_index)
        encoded.seek(position)
        encoded.write(jpeg_trailer.index(size, len(gain_map), position))
    target.file.writelines([encoded.getbuffer(), *appended.values()])
