"""PNM and NumPy files: bare samples with no metadata."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import netpbmfile
import numpy as np

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size
from denoisenet.image.shapes import array_page, as_stack, native_order
from denoisenet.io.picture import Picture, Target


def read_pnm(path: Path) -> Picture:
    with netpbmfile.NetpbmFile(path) as file:
        check_size((file.height, file.width, file.depth), file.dtype.itemsize)
        if file.frames > 1:
            raise DenoisenetError("PNM files with several frames are not supported")
        return Picture(path, "PNM", 1, file.height * file.width, lambda: iter([_pnm_page(path)]))


def _pnm_page(path: Path) -> Page:
    with netpbmfile.NetpbmFile(path) as file:
        pixels, top = native_order(file.asarray()), int(file.maxval)
    if pixels.dtype == bool:
        pixels = (~pixels).astype(np.uint8)  # in a bitmap, 1 is black
    is_narrow = pixels.dtype.kind == "u" and top < np.iinfo(pixels.dtype).max
    return Page.plain(pixels, top=top if is_narrow else None)


def write_pnm(target: Target, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    pixels = page.pixels[..., 0] if page.pixels.shape[2] == 1 else page.pixels
    if page.top == 1 and pixels.ndim == 2:
        netpbmfile.imwrite(target.file, pixels == 0, magicnumber="P4")
    else:
        kind: Literal["P5", "P6"] = "P5" if pixels.ndim == 2 else "P6"
        netpbmfile.imwrite(
            target.file, pixels, magicnumber=kind, maxval=page.top or np.iinfo(pixels.dtype).max
        )


def read_npy(path: Path) -> Picture:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    count, *shape = as_stack(mapped).shape
    check_size(tuple(shape), mapped.itemsize)

    def pages() -> Iterator[Page]:
        # Mapped afresh for each page, so that pages already read leave memory.
        for index in range(count):
            yield array_page(as_stack(np.load(path, mmap_mode="r"))[index])

    return Picture(
        path, "NumPy", count, shape[0] * shape[1], pages, native=(mapped.shape, mapped.dtype)
    )


def write_npy(target: Target, pages: Iterator[Page], source: Picture) -> None:
    for index, page in enumerate(pages):
        if index == 0:
            first = page.pixels.shape, page.pixels.dtype
            shape, dtype = source.native_for("NumPy") or (_shape(source, page), first[1])
            dtype = dtype if dtype.name == first[1].name else first[1]
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(target.file, header)
        elif (page.pixels.shape, page.pixels.dtype) != first:
            raise DenoisenetError("a NumPy file can't hold pages of different sizes or types")
        target.file.write(np.ascontiguousarray(page.pixels, dtype).data)


def _shape(source: Picture, page: Page) -> tuple[int, ...]:
    shape = page.pixels.shape[:2] if page.pixels.shape[2] == 1 else page.pixels.shape
    return (source.page_count, *shape) if source.page_count > 1 else shape
