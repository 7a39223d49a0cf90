"""What an item is for, and what its properties say."""

import itertools
import re
import struct
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import upright
from denoisenet.io.heif.container import Container, Item, Property, with_parts

_ALPHA = re.compile(rb"auxid:1\0|auxiliary:alpha")
MAPS = {
    "gain map": rb"gainmap",
    "depth map": rb"auxid:2|depth",
    "matte": rb"matte",
    "style map": rb"deltamap",
}
_PROBE = np.arange(6).reshape(2, 3)


class Coding(NamedTuple):
    format: str
    bits: int
    is_halved: bool
    """Whether colour has half the resolution each way."""
    is_lossless: bool

    @property
    def kind(self) -> Literal["lossless", "lossy", "halved"]:
        return "lossless" if self.is_lossless else "halved" if self.is_halved else "lossy"


class Colour(NamedTuple):
    """The numbers of ITU-T H.273. The defaults are sRGB's."""

    primaries: int = 1
    transfer: int = 13
    matrix: int = 6


def pictures(container: Container) -> list[Item]:
    """Those that a viewer offers: no tiles, thumbnails or maps."""
    parts = {p for item in container.items if item.kind != b"tmap" for p in item.linked(b"dimg")}
    parts |= {
        p for item in container.items if item.kind == b"tmap" for p in item.linked(b"dimg")[1:]
    }
    return [
        item
        for item in container.items
        if item is container.primary
        or (
            item.find(b"ispe")
            and item.kind != b"tmap"
            and not item.is_hidden
            and item not in parts
            and not item.linked(b"thmb")
            and not item.linked(b"auxl")
        )
    ]


def is_alpha(item: Item) -> bool:
    return bool(_ALPHA.search(item.find(b"auxC")))


def map_name(item: Item) -> str | None:
    """What a picture that goes with another is, if it is no copy of that one."""
    if item.kind == b"tmap":
        return "gain map"
    return next((name for name, sign in MAPS.items() if re.search(sign, item.find(b"auxC"))), None)


def about(container: Container, picture: Item, link: bytes) -> list[Item]:
    return [item for item in container.items if picture in item.linked(link)]


def is_xmp(item: Item) -> bool:
    return item.kind == b"mime" and b"rdf+xml" in item.label


def exif_block(item: Item) -> bytes:
    start = 4 + int.from_bytes(item.data[:4])
    return item.data[start if start < len(item.data) else 4 :]


def size(item: Item) -> tuple[int, int]:
    """Height and width, as coded."""
    return struct.unpack(">4xII", item.find(b"ispe"))[::-1]


def colour(item: Item) -> Colour:
    found = (body for part in with_parts([item]) if (body := part.find(b"colr", b"nclx")))
    return next((Colour(*struct.unpack_from(">4x3H", body)) for body in found), Colour())


def icc_profile(item: Item) -> bytes | None:
    kinds = itertools.product(with_parts([item]), (b"prof", b"rICC"))
    return (
        next((body[4:] for part, kind in kinds if (body := part.find(b"colr", kind))), None) or None
    )


def coding(item: Item) -> Coding:
    """Lossless files are known by their identity matrix, or by the settings that x265 notes."""
    is_identity = colour(item).matrix == 0
    for part in with_parts([item]):
        if hevc := part.find(b"hvcC"):
            is_lossless = is_identity or b" lossless" in hevc + part.data[:4096]
            return Coding("HEIC", 8 + (hevc[17] & 7), hevc[16] & 3 == 1, is_lossless)
        if av1 := part.find(b"av1C"):
            bits = 8 + 2 * (av1[2] & 0x60).bit_count()
            return Coding("AVIF", bits, av1[2] & 0x1C == 0x0C, is_identity)
    raise DenoisenetError("HEIF that is coded in neither HEVC nor AV1 is not supported")


def displayed(pixels: Array, properties: Iterable[Property]) -> Array:
    """Cropped, turned and mirrored as the properties say."""
    for kind, body, _ in properties:
        if kind == b"clap":
            numbers = np.array(struct.unpack(">4IiIiI", body), float)
            width, height, right, down = numbers[::2] / numbers[1::2]
            top = max(int(down + (pixels.shape[0] - height) / 2), 0)
            left = max(int(right + (pixels.shape[1] - width) / 2), 0)
            pixels = pixels[top : top + round(height), left : left + round(width)]
        elif kind == b"irot":
            pixels = np.rot90(pixels, body[0] & 3)
        elif kind == b"imir":
            pixels = np.flip(pixels, body[0] & 1)
    return pixels


def shows_as(properties: Iterable[Property], orientation: int) -> bool:
    """Whether they turn and mirror as this EXIF orientation does."""
    turns = (found for found in properties if found.kind != b"clap")
    return np.array_equal(displayed(_PROBE, turns), upright(_PROBE, orientation))


def turning(orientation: int) -> list[Property]:
    options = (
        [Property(b"irot", bytes([turns]), True)] * bool(turns)
        + [Property(b"imir", b"\1", True)] * mirrors
        for mirrors, turns in np.ndindex(2, 4)
    )
    return next(option for option in options if shows_as(option, orientation))
