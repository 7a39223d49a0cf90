"""The table of image formats: which reads a file, which writes one, and what each can hold."""

import dataclasses
import logging
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, reading
from denoisenet.image.page import Page
from denoisenet.image.precision import retyped
from denoisenet.io import atomic
from denoisenet.io.fitting import METADATA_NAMES, Format
from denoisenet.io.picture import Picture, Saving, Target

_log = logging.getLogger(__name__)
_WITH_ALPHA = ("grey", "grey with alpha", "RGB", "RGB with alpha")
_HEIF: dict[str, Any] = {
    "layouts": _WITH_ALPHA,
    "tops": (1023, 4095),
    "has_pages": True,
    "metadata": ("exif", "icc", "xmp"),
    "longest_side": 65535,
}
_FORMATS = (
    Format(
        "PNG",
        (".png",),
        rb"\x89PNG",
        "png:read",
        "png:write",
        _WITH_ALPHA,
        ("uint8", "uint16"),
        longest_side=1_000_000,
    ),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        rb"\xff\xd8\xff",
        "jpeg:read",
        "jpeg:write",
        ("grey", "RGB", "CMYK"),
        longest_side=65500,
        qualities=(98, None),
    ),
    Format(
        "TIFF",
        (".tif", ".tiff", ".btf"),
        rb"II[*+]\0|MM\0[*+]",
        "tiff_read:read",
        "tiff_write:write",
    ),
    Format(
        "WebP",
        (".webp",),
        rb"RIFF....WEBP",
        "photo:read_webp",
        "photo:write_webp",
        _WITH_ALPHA,
        metadata=("exif", "icc", "xmp"),
        longest_side=16383,
        qualities=(95, None),
    ),
    Format(
        "BMP",
        (".bmp",),
        rb"BM",
        "photo:read_bmp",
        "photo:write_bmp",
        ("grey", "RGB", "RGB with alpha"),
        metadata=("dpi",),
    ),
    Format(
        "PNM",
        (".pnm", ".pbm", ".pgm", ".ppm"),
        None,
        "bare:read_pnm",
        "bare:write_pnm",
        ("grey", "RGB"),
        ("uint8", "uint16"),
        metadata=(),
    ),
    Format(
        "AVIF",
        (".avif",),
        rb"....ftyp(avif|avis)",
        "heif.read:read",
        "heif.write:write_avif",
        **_HEIF,
        qualities=(95, 97),
    ),
    Format(
        "HEIC",
        (".heic", ".heif", ".hif"),
        rb"....ftyp(hei[cxms]|hev[cx]|mif[12]|msf1)",
        "heif.read:read",
        "heif.write:write_heic",
        **_HEIF,
        qualities=(74, 78),
    ),
    Format(
        "FITS",
        (".fits", ".fit", ".fts", ".fz"),
        rb"SIMPLE  =",
        "fits:read",
        "fits:write",
        ("grey", "RGB"),
        (
            *(f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)),
            "float32",
            "float64",
        ),
        has_pages=True,
        metadata=(),
        extra="fits",
    ),
    Format("NumPy", (".npy",), None, "bare:read_npy", "bare:write_npy", metadata=()),
)
_VIDEO = Format("video", (), None, "video.read:read", "video.write:write", extra="video")
_BY_SUFFIX = {suffix: format for format in _FORMATS for suffix in format.suffixes}
_RAW = Format("raw", (), None, "camera:read", "", extra="raw")
_RAW_NAMES = """
    3fr arw cr2 cr3 crw dcr dng erf fff iiq k25 kdc mef mos mrw nef nrw orf pef raf rw2 rwl
    sr2 srf srw
"""
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW_NAMES.split())
IMAGE_SUFFIXES = frozenset(_BY_SUFFIX) | RAW_SUFFIXES


def format_for(path: Path) -> Format:
    """The format that writes such a file."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise DenoisenetError(f"{path}: a raw file is never written; name a .tif instead")
    if path.suffix.lower() not in _BY_SUFFIX:
        known = ", ".join(format.suffixes[0] for format in _FORMATS)
        raise DenoisenetError(f"{path}: the extension names no image format; use one of {known}")
    return _BY_SUFFIX[path.suffix.lower()]


def _format_for_copy(path: Path, source: Picture) -> Format:
    return _VIDEO if source.format == _VIDEO.name else format_for(path)


def open_video(path: Path, *, fields_apart: bool = False) -> Picture:
    """With `fields_apart`, an interlaced frame is two pages."""
    return _opened(path, _VIDEO, fields_apart=fields_apart)


def open_image(path: Path) -> Picture:
    """The content decides the format, so a PNG that is named .jpg opens."""
    with reading(path), path.open("rb") as file:
        head = file.read(64)
        if not head:
            raise DenoisenetError("the file is empty")
    if path.suffix.lower() in RAW_SUFFIXES:  # most begin as a TIFF does
        return _opened(path, _RAW)
    recognised = (f for f in _FORMATS if f.recognises(head))
    return _opened(path, next(recognised, None) or format_for(path))


def _opened(path: Path, format: Format, **options: Any) -> Picture:
    with reading(path):
        picture = format.load(format.reader)(path, **options)

    def pages() -> Iterator[Page]:
        with reading(path):
            yield from picture.pages()

    return dataclasses.replace(picture, pages=pages)


def check_fits(path: Path, source: Picture, page: Page, dtype: str | None = None) -> None:
    """Raises if the format that `path` names would lose any of the pixel data, as `dtype`."""
    format = _format_for_copy(path, source)
    if problem := format.lacks(page, source.page_count, dtype):
        narrower = ", or pass --dtype uint8" * (problem == "uint16 samples")
        raise DenoisenetError(
            f"{path}: {format.name} can't hold {problem}; write a .tif instead{narrower}"
        )


def _quality(format: Format, source: Picture, *, same_scene: bool) -> int | None:
    """Lossless input stays lossless. So does full colour in WebP, whose lossy kind halves it."""
    is_exact = source.coding == "lossless" or (format.name, source.coding) == ("WebP", "lossy")
    return None if is_exact or not format.qualities else format.qualities[not same_scene]


def _without_companions(source: Picture) -> Picture:
    old = source.metadata
    lost = (*(companion.name for companion in old.companions), *old.left_behind)
    metadata = dataclasses.replace(old, companions=(), left_behind=lost)
    return dataclasses.replace(source, metadata=metadata)


def write_image(
    path: Path,
    pages: Iterator[Page],
    source: Picture,
    finished: atomic.Hook | None = None,
    *,
    same_scene: bool = False,
    saving: Saving | None = None,
) -> None:
    """Stores `pages` with the metadata of `source`, and names what the format has no place for.

    `same_scene` says that nothing was erased, so that a gain map or a motion clip may go along.
    """
    format, saving = _format_for_copy(path, source), saving or Saving()
    quality = saving.quality or _quality(format, source, same_scene=same_scene)
    if not same_scene or format.name != source.format:
        source = _without_companions(source)

    def fitted() -> Iterator[Page]:
        for page in pages:
            check_fits(path, source, page, saving.dtype)
            yield format.fitted(retyped(page, saving.dtype), source)

    with (
        atomic.replacing(path, finished, source.path) as partial,
        atomic.open_checked(partial) as file,
    ):
        try:
            target = Target(
                file, path.name, quality, bool(quality) and source.coding == "halved", saving.crf
            )
            dropped = format.load(format.writer)(target, fitted(), source)
        except DenoisenetError:
            raise
        except (ValueError, TypeError, RuntimeError, struct.error) as error:
            raise DenoisenetError(f"can't write {path}: {error}") from error
    for name in (*source.metadata.left_behind, *(dropped or ())):
        _log.warning("%s: the input's %s is not carried over", path, name)
    if format.name != source.format:
        absent = [field for field in METADATA_NAMES if field not in format.metadata]
        lost = [METADATA_NAMES[field] for field in absent if getattr(source.metadata, field)]
        if lost := [*lost, *source.metadata.others]:
            _log.warning(
                "%s: %s has no place for the input's %s", path, format.name, ", ".join(lost)
            )


def write_pixels(path: Path, pixels: Array, source: Path | None = None) -> None:
    """Stores a new grey or RGB image, which is no more open than the file that it shows."""
    write_image(
        path, iter([Page.plain(pixels)]), Picture(source or path, "", 1, 0, lambda: iter(()))
    )
