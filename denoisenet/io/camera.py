"""Camera raw files, developed by LibRaw. They are only read."""

import contextlib
import itertools
import struct
from pathlib import Path

import imagecodecs
import rawpy
from PIL import ExifTags, Image

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size
from denoisenet.io import exif, previews
from denoisenet.io.heif.container import boxes
from denoisenet.io.picture import Metadata, Picture

SRGB_CURVE = (2.4, 12.92)
_CR3_DIRECTORIES = {b"CMT2": ExifTags.IFD.Exif, b"CMT4": ExifTags.IFD.GPSInfo}
_OF_THE_MOSAIC = (
    ExifTags.Base.MakerNote,
    ExifTags.Base.CFAPattern,
    ExifTags.Base.ExifImageWidth,
    ExifTags.Base.ExifImageHeight,
)


def develop(path: Path, curve: tuple[float, float] = SRGB_CURVE) -> Array:
    """16 bits and upright, with the camera's white balance and without brightening."""
    with _open(path) as raw:
        try:
            return raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                gamma=curve,
                output_bps=16,
            )
        except rawpy.LibRawError as error:
            raise DenoisenetError(
                "the raw data are cut short, or in a form that LibRaw lacks"
            ) from error


def _open(path: Path) -> rawpy.RawPy:
    try:
        with path.open("rb") as file:  # LibRaw can't open every name
            return rawpy.imread(file)
    except rawpy.LibRawError as error:
        raise DenoisenetError("it is no raw file of a camera that LibRaw knows") from error


def read(path: Path) -> Picture:
    with _open(path) as raw:
        height, width = raw.sizes.height, raw.sizes.width
        check_size((height, width, 4), 2)
        block = _shot(path, raw)
        is_colour = raw.num_colors > 1

    def page() -> Page:
        return Page.plain(develop(path), levels=(0, 65535))

    icc = _srgb_profile() if is_colour else None
    return Picture(path, "raw", 1, height * width, lambda: iter([page()]), Metadata(block, icc))


def _srgb_profile() -> bytes:
    """With a fixed date, so that the same input gives the same bytes."""
    profile = bytes(imagecodecs.cms_profile("srgb"))
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]


def _shot(path: Path, raw: rawpy.RawPy) -> bytes | None:
    """The shot's EXIF, without what describes the mosaic. Most raw files are TIFFs."""
    with path.open("rb") as file:
        head = file.read(1 << 20)
    tags = Image.Exif()
    if head[4:8] == b"ftyp":
        tags = _from_cr3(head)
    elif head.startswith((b"II", b"MM")):
        order = "<" if head.startswith(b"II") else ">"
        with contextlib.suppress(OSError, ValueError, SyntaxError, struct.error):
            (offset,) = struct.unpack_from(order + "I", head, 4)
            tags = exif.parse(exif.from_tiff(path, offset, byte_order=order, bigtiff=False))
    if ExifTags.IFD.Exif not in tags:
        tags = _from_preview(raw) or tags
    kept = Image.Exif()
    kept.update({code: tags[code] for code in exif.DESCRIPTIVE_TAGS if code in tags})
    kept.pop(ExifTags.Base.Orientation, None)  # the pixels are upright
    for code in (code for code in exif.DIRECTORIES if code in tags):
        found = tags[code] if isinstance(tags[code], dict) else exif.directory(tags, code)
        kept[code] = {tag: value for tag, value in found.items() if tag not in _OF_THE_MOSAIC}
    return exif.scrubbed(kept.tobytes()) if kept else None


def _from_cr3(head: bytes) -> Image.Exif:
    """Canon stores each directory as a TIFF of its own."""
    movie = dict(itertools.islice(boxes(head), 2)).get(b"moov", b"")
    parts = dict(boxes(next((body[16:] for kind, body in boxes(movie) if kind == b"uuid"), b"")))
    tags = Image.Exif()
    tags.update(exif.parse(parts.get(b"CMT1")))
    for code in exif.DIRECTORIES:
        tags.pop(code, None)
    for kind, code in _CR3_DIRECTORIES.items():
        if found := dict(exif.parse(parts.get(kind))):
            tags[code] = {tag: value for tag, value in found.items() if tag != ExifTags.IFD.Interop}
    return tags


def _from_preview(raw: rawpy.RawPy) -> Image.Exif | None:
    """Fujifilm keeps the tags in the JPEG preview."""
    with contextlib.suppress(rawpy.LibRawError):
        if isinstance(data := raw.extract_thumb().data, bytes):
            bodies = (data[start:end] for _, start, end in previews.jpeg_segments(data))
            return exif.parse(next((body for body in bodies if body.startswith(exif.PREFIX)), None))
    return None
