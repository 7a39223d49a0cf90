"""JPEG, WebP and BMP: the 8-bit, one-page formats."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, ImageFile, JpegImagePlugin, WebPImagePlugin

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.io import exif
from denoisenet.io.picture import Metadata, Picture

JPEG_QUALITY = 98
_REWRITTEN_SEGMENTS = (
    *(b"JFIF", b"Exif", b"ICC_PROFILE", b"Adobe", b"http://ns.adobe.com/xap/1.0/"),
    b"MPF",  # offsets of appended pictures, which are not carried over
)


def _picture(
    path: Path,
    format: str,
    header: ImageFile.ImageFile,
    others: tuple[str, ...] = (),
    native: Any = None,
) -> Picture:
    check_size((header.height, header.width, 4))
    info, decoder = header.info, type(header)
    block = info.get("exif", b"").removeprefix(exif.PREFIX) or None
    turn = exif.orientation(block)

    def decode() -> Page:
        with decoder(path) as image:
            plain = (
                image.convert("L" if image.mode == "1" else "RGB")
                if image.mode in ("1", "P")
                else image
            )
            pixels = upright(np.asarray(plain), turn)
        if plain.mode == "CMYK":
            return Page(pixels, "cmyk", orientation=turn)
        return Page.plain(pixels, orientation=turn)

    dpi = info["dpi"] if all(d > 0 for d in info.get("dpi", [0])) else None
    metadata = Metadata(block, info.get("icc_profile"), info.get("xmp"), dpi, others)
    return Picture(
        path, format, 1, header.height * header.width, lambda: iter([decode()]), metadata, native
    )


def read_jpeg(path: Path) -> Picture:
    with JpegImagePlugin.JpegImageFile(path) as image:
        segments = [
            (n, body) for n, body in image.applist if not body.startswith(_REWRITTEN_SEGMENTS)
        ]
        extra = b"".join(
            struct.pack(
                ">BBH", 0xFF, 0xFE if name == "COM" else 0xE0 + int(name[3:]), len(body) + 2
            )
            + body
            for name, body in segments
        )
        others = tuple(sorted({f"{name} segment" for name, _ in segments}))
        picture = _picture(path, "JPEG", image, others, extra)
    xmp = picture.metadata.xmp or b""
    appended = {
        "appended picture (a preview, depth or gain map)": "mp" in image.info,
        "motion clip": b"MotionPhoto" in xmp or b"MicroVideo" in xmp,
    }
    left_behind = tuple(name for name, present in appended.items() if present)
    return replace(picture, metadata=replace(picture.metadata, left_behind=left_behind))


def read_webp(path: Path) -> Picture:
    with WebPImagePlugin.WebPImageFile(path) as image:
        if image.is_animated:
            raise DenoisenetError(
                "animated WebP is not supported; save it as a TIFF stack or a video"
            )
        return _picture(path, "WebP", image)


def read_bmp(path: Path) -> Picture:
    with BmpImagePlugin.BmpImageFile(path) as image:
        return _picture(path, "BMP", image)


def _to_pillow(page: Page) -> Image.Image:
    pixels = np.ascontiguousarray(page.stored())
    mode = "CMYK" if page.model == "cmyk" else ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1]
    return Image.frombuffer(mode, (pixels.shape[1], pixels.shape[0]), pixels, "raw", mode, 0, 1)


def _options(metadata: Metadata) -> dict[str, Any]:
    block = metadata.exif and exif.PREFIX + metadata.exif
    options = {"exif": block, "icc_profile": metadata.icc, "xmp": metadata.xmp, "dpi": metadata.dpi}
    return {name: value for name, value in options.items() if value}


def write_jpeg(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    options = _options(source.metadata) | {"extra": source.native_for("JPEG") or b""}
    _to_pillow(next(pages)).save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0, **options)


def write_webp(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    """Always lossless: lossy WebP halves the colour resolution at any quality."""
    options = _options(source.metadata)
    _to_pillow(next(pages)).save(
        file, "WEBP", lossless=True, exact=True, quality=25, method=1, **options
    )


def write_bmp(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    if not page.alpha:
        _to_pillow(page).save(file, "BMP", **_options(source.metadata))
        return
    # Pillow writes no alpha mask, so that readers would ignore the channel.
    density = {"ppm": round(source.metadata.dpi[0] / 0.0254)} if source.metadata.dpi else {}
    file.write(imagecodecs.bmp_encode(np.ascontiguousarray(page.pixels), **density))
