"""The table of image formats: which reads a file, which writes one, and what each can hold."""

import dataclasses
import importlib
import logging
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError, needs_extra, reading
from denoisenet.image.page import Page
from denoisenet.io import atomic
from denoisenet.io.picture import Picture, Target

_log = logging.getLogger(__name__)
_METADATA_NAMES = {"exif": "EXIF", "icc": "ICC profile", "xmp": "XMP", "dpi": "resolution"}


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    """A regular expression for the start of such a file."""
    reader: str
    writer: str
    """Each is `module:function` in this package, and is imported when it is first used.

    A writer may return the names of what it had to leave out.
    """
    layouts: tuple[str, ...] = ()
    """Empty: any channels, any type and any number of pages."""
    types: tuple[str, ...] = ("uint8",)
    metadata: tuple[str, ...] = tuple(_METADATA_NAMES)
    longest_side: int = 2**31 - 1
    extra: str = ""
    """The extra that installs its library, if the default install lacks it."""

    def recognises(self, head: bytes) -> bool:
        return bool(self.signature and re.match(self.signature, head, re.DOTALL))

    def load(self, function: str) -> Callable[..., Any]:
        module, _, name = function.partition(":")
        with needs_extra(self.extra):
            return getattr(importlib.import_module(f"denoisenet.io.{module}"), name)


_WITH_ALPHA = ("grey", "grey with alpha", "RGB", "RGB with alpha")
_FORMATS = (
    _Format(
        "PNG",
        (".png",),
        rb"\x89PNG",
        "png:read",
        "png:write",
        _WITH_ALPHA,
        ("uint8", "uint16"),
        longest_side=1_000_000,
    ),
    _Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        rb"\xff\xd8\xff",
        "jpeg:read",
        "jpeg:write",
        ("grey", "RGB", "CMYK"),
        longest_side=65500,
    ),
    _Format(
        "TIFF",
        (".tif", ".tiff", ".btf"),
        rb"II[*+]\0|MM\0[*+]",
        "tiff_read:read",
        "tiff_write:write",
    ),
    _Format(
        "WebP",
        (".webp",),
        rb"RIFF....WEBP",
        "photo:read_webp",
        "photo:write_webp",
        _WITH_ALPHA,
        metadata=("exif", "icc", "xmp"),
        longest_side=16383,
    ),
    _Format(
        "BMP",
        (".bmp",),
        rb"BM",
        "photo:read_bmp",
        "photo:write_bmp",
        ("grey", "RGB", "RGB with alpha"),
        metadata=("dpi",),
    ),
    _Format(
        "PNM",
        (".pnm", ".pbm", ".pgm", ".ppm"),
        None,
        "raw:read_pnm",
        "raw:write_pnm",
        ("grey", "RGB"),
        ("uint8", "uint16"),
        metadata=(),
    ),
    _Format("NumPy", (".npy",), None, "raw:read_npy", "raw:write_npy", metadata=()),
)
_VIDEO = _Format("video", (), None, "video.read:read", "video.write:write", extra="video")
_BY_SUFFIX = {suffix: format for format in _FORMATS for suffix in format.suffixes}
IMAGE_SUFFIXES = frozenset(_BY_SUFFIX)


def format_for(path: Path) -> _Format:
    if path.suffix.lower() not in _BY_SUFFIX:
        known = ", ".join(format.suffixes[0] for format in _FORMATS)
        raise DenoisenetError(f"{path}: the extension names no image format; use one of {known}")
    return _BY_SUFFIX[path.suffix.lower()]


def _format_for_copy(path: Path, source: Picture) -> _Format:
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
    recognised = (f for f in _FORMATS if f.recognises(head))
    return _opened(path, next(recognised, None) or format_for(path))


def _opened(path: Path, format: _Format, **options: Any) -> Picture:
    with reading(path):
        picture = format.load(format.reader)(path, **options)

    def pages() -> Iterator[Page]:
        with reading(path):
            yield from picture.pages()

    return dataclasses.replace(picture, pages=pages)


def _layout(page: Page) -> str:
    colours = page.pixels.shape[2] - len(page.alpha)
    known = {("bands", 1): "grey", ("rgb", 3): "RGB", ("cmyk", 4): "CMYK"}
    alpha = " with premultiplied alpha" if page.premultiplied else " with alpha" * len(page.alpha)
    return known.get((page.model, colours), f"{colours} bands") + alpha


def check_fits(path: Path, source: Picture, page: Page) -> None:
    """Raises if the format that `path` names would lose any of the pixel data."""
    format = _format_for_copy(path, source)
    if not format.layouts:
        return
    problems = {
        f"{source.page_count} pages": source.page_count > 1,
        _layout(page): _layout(page) not in format.layouts,
        f"{page.pixels.dtype} samples": page.pixels.dtype.name not in format.types,
        f"a side over {format.longest_side} pixels": max(page.pixels.shape[:2])
        > format.longest_side,
    }
    for problem, present in problems.items():
        if present:
            raise DenoisenetError(
                f"{path}: {format.name} can't hold {problem}; write a .tif instead"
            )


def _converted(page: Page, format: _Format) -> Page:
    """Restates what another format can't express: odd depths, and orientation without EXIF."""
    page = dataclasses.replace(page, native=None)
    if "exif" not in format.metadata:
        page = dataclasses.replace(page, orientation=1)
    if page.top and format.name != "PNM":
        pixels = page.pixels
        if pixels.dtype == np.uint8 and format.name != "NumPy":
            pixels = np.rint(pixels * np.float32(255 / page.top)).astype(np.uint8)
        page = dataclasses.replace(page, pixels=pixels, top=None)
    return page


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
) -> None:
    """Stores `pages` with the metadata of `source`, and names what the format has no place for.

    `same_scene` says that nothing was erased, so that a gain map or a motion clip may go along.
    """
    format = _format_for_copy(path, source)
    if not same_scene or format.name != source.format:
        source = _without_companions(source)

    def fitted() -> Iterator[Page]:
        for page in pages:
            check_fits(path, source, page)
            yield page if format.name == source.format else _converted(page, format)

    with (
        atomic.replacing(path, finished, source.path) as partial,
        atomic.open_checked(partial) as file,
    ):
        try:
            dropped = format.load(format.writer)(Target(file, path.name), fitted(), source)
        except DenoisenetError:
            raise
        except (ValueError, TypeError, RuntimeError, struct.error) as error:
            raise DenoisenetError(f"can't write {path}: {error}") from error
    for name in (*source.metadata.left_behind, *(dropped or ())):
        _log.warning("%s: the input's %s is not carried over", path, name)
    if format.name != source.format:
        absent = [field for field in _METADATA_NAMES if field not in format.metadata]
        lost = [_METADATA_NAMES[field] for field in absent if getattr(source.metadata, field)]
        if lost := [*lost, *source.metadata.others]:
            _log.warning(
                "%s: %s has no place for the input's %s", path, format.name, ", ".join(lost)
            )


def write_pixels(path: Path, pixels: Array, source: Path | None = None) -> None:
    """Stores a new grey or RGB image, which is no more open than the file that it shows."""
    write_image(
        path, iter([Page.plain(pixels)]), Picture(source or path, "", 1, 0, lambda: iter(()))
    )
