"""Writes a TIFF page by page, the way its source was stored where that was a TIFF."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import PHOTOMETRIC

from denoisenet.arrays import Array
from denoisenet.image.page import Page
from denoisenet.io import exif
from denoisenet.io.picture import Metadata, Picture
from denoisenet.io.tiff_read import TiffLayout

_CLASSIC_LIMIT = 2**32 - 2**28


def write(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    first = next(pages)
    layout = source.native_for("TIFF") or TiffLayout("<", bigtiff=False, contiguous=False)
    large = first.pixels.nbytes * source.page_count > _CLASSIC_LIMIT
    truncate = large and layout.contiguous and not layout.bigtiff
    bigtiff = layout.bigtiff or (large and not truncate)
    camera = exif.parse(source.metadata.exif)
    placeholders = [
        (exif.PLACEHOLDERS[code], "Q" if bigtiff else "I", 1, 0, True)
        for code in exif.DIRECTORIES
        if code in camera
    ]
    pages = itertools.chain([first], pages)
    with tifffile.TiffWriter(
        file, bigtiff=bigtiff, byteorder=layout.byte_order, ome=False
    ) as writer:
        for index, page in enumerate(pages):
            storage = dict(page.native or _storage_for(page, source.metadata, camera))
            if index == 0:
                storage["extratags"] = [*storage["extratags"], *placeholders]
            samples = _samples(page, storage)
            if truncate:
                rest = (_samples(later, storage) for later in pages)
                shape = (source.page_count, *samples.shape)
                frames = itertools.chain([samples], rest)
                writer.write(
                    frames,
                    shape=shape,
                    dtype=samples.dtype,
                    truncate=True,
                    metadata=None,
                    **storage,
                )
            else:
                writer.write(samples, contiguous=layout.contiguous, metadata=None, **storage)
    if placeholders:
        exif.attach_to_tiff(file, camera)


def _samples(page: Page, storage: dict[str, Any]) -> Array:
    """The pixels as tifffile wants them. Sets the bit depth in `storage`."""
    pixels = page.stored()
    if storage["photometric"] == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels = pixels.copy()
        pixels[..., 0] = (page.top or np.iinfo(pixels.dtype).max) - pixels[..., 0]
    if page.top == 1 and pixels.shape[2] == 1:
        pixels = pixels.astype(bool)
    elif page.top:
        # tifffile packs odd depths only without compression.
        storage |= {"bitspersample": page.top.bit_length(), "compression": None, "predictor": None}
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    return (
        np.moveaxis(pixels, -1, 0)
        if storage["planarconfig"] == tifffile.PLANARCONFIG.SEPARATE
        else pixels
    )


def _storage_for(page: Page, metadata: Metadata, camera: Image.Exif) -> dict[str, Any]:
    """How to store a page that comes from another format."""
    photometric, own_channels = {
        "bands": (PHOTOMETRIC.MINISBLACK, 1),
        "rgb": (PHOTOMETRIC.RGB, 3),
        "cmyk": (PHOTOMETRIC.SEPARATED, 4),
    }[page.model]
    channels = page.pixels.shape[2]
    texts = {
        c: camera[c].encode("latin-1", "replace")
        for c in exif.DESCRIPTIVE_TAGS
        if isinstance(camera.get(c), str)
    }
    storage: dict[str, Any] = {
        "photometric": photometric,
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": [2 * (c in page.alpha) for c in range(own_channels, channels)] or None,
        "compression": "zlib",
        "compressionargs": {"level": 3},
        "description": texts.pop(270, None),
        "software": texts.pop(305, False),
        "iccprofile": metadata.icc,
        "extratags": [(code, "s", 0, text, True) for code, text in texts.items()],
    }
    if page.orientation != 1:
        storage["extratags"].append((274, "H", 1, page.orientation, True))
    if metadata.xmp:
        storage["extratags"].append((700, "B", len(metadata.xmp), metadata.xmp, True))
    if metadata.dpi:
        storage |= {"resolution": tuple(map(float, metadata.dpi)), "resolutionunit": "inch"}
    return storage
