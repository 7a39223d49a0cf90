"""What Pillow reads and writes: WebP, BMP, and the pixels of a JPEG."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, ImageFile, WebPImagePlugin

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size, upright
from denoisenet.io import exif, xmp
from denoisenet.io.picture import Metadata, Picture, Target


def opened(path: Path, format: str, header: ImageFile.ImageFile) -> Picture:
    check_size((header.height, header.width, 4))
    info, decoder = header.info, type(header)
    block = exif.scrubbed(info.get("exif"))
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
    metadata = Metadata(block, info.get("icc_profile"), xmp.scrubbed(info.get("xmp")), dpi)
    return Picture(
        path, format, 1, header.height * header.width, lambda: iter([decode()]), metadata
    )


def read_webp(path: Path) -> Picture:
    with WebPImagePlugin.WebPImageFile(path) as image:
        if image.is_animated:
            raise DenoisenetError(
                "animated WebP is not supported; save it as a TIFF stack or a video"
            )
        picture = opened(path, "WebP", image)
    with path.open("rb") as file:
        file.seek(12)
        while (head := file.read(8)) and head[:4] not in (b"VP8 ", b"VP8L"):
            file.seek(int.from_bytes(head[4:], "little") + 1 & ~1, 1)
    return replace(picture, coding="halved" if head[:4] == b"VP8 " else "lossless")


def read_bmp(path: Path) -> Picture:
    with BmpImagePlugin.BmpImageFile(path) as image:
        return opened(path, "BMP", image)


def to_pillow(page: Page) -> Image.Image:
    pixels = np.ascontiguousarray(page.stored())
    mode = "CMYK" if page.model == "cmyk" else ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1]
    return Image.frombuffer(mode, (pixels.shape[1], pixels.shape[0]), pixels, "raw", mode, 0, 1)


def options(metadata: Metadata) -> dict[str, Any]:
    block = metadata.exif and exif.PREFIX + metadata.exif
    given = {"exif": block, "icc_profile": metadata.icc, "xmp": metadata.xmp, "dpi": metadata.dpi}
    return {name: value for name, value in given.items() if value}


def write_webp(target: Target, pages: Iterator[Page], source: Picture) -> None:
    coding = {"lossless": True, "quality": 25, "method": 1}
    coding = coding if target.quality is None else {"quality": target.quality, "method": 2}
    to_pillow(next(pages)).save(
        target.file, "WEBP", exact=True, **coding, **options(source.metadata)
    )


def write_bmp(target: Target, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    if not page.alpha:
        to_pillow(page).save(target.file, "BMP", **options(source.metadata))
        return
    # Pillow writes no alpha mask, so that readers would ignore the channel.
    density = {"ppm": round(source.metadata.dpi[0] / 0.0254)} if source.metadata.dpi else {}
    target.file.write(imagecodecs.bmp_encode(np.ascontiguousarray(page.pixels), **density))
