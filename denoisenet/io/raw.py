"""PNM and NumPy files: bare samples with no metadata."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

import netpbmfile
import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.io.picture import Page, Picture, check_size


def native_order(pixels: Array) -> Array:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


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


def write_pnm(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    page = next(pages)
    pixels = page.pixels[..., 0] if page.pixels.shape[2] == 1 else page.pixels
    if page.top == 1 and pixels.ndim == 2:
        netpbmfile.imwrite(file, pixels == 0, magicnumber="P4")
    else:
        kind: Literal["P5", "P6"] = "P5" if pixels.ndim == 2 else "P6"
        netpbmfile.imwrite(
            file, pixels, magicnumber=kind, maxval=page.top or np.iinfo(pixels.dtype).max
        )


def as_stack(array: Array, channel_axis: int | str | None = "auto") -> Array:
    """A view of HxW, HxWxC, NxHxW or NxHxWxC as NxHxWxC."""
    if array.dtype.kind not in "buif":
        raise DenoisenetError(f"images hold integers or floats, not {array.dtype}")
    if array.ndim not in (2, 3, 4) or array.size == 0:
        raise DenoisenetError(f"shape {array.shape} is not HxW, HxWxC, NxHxW or NxHxWxC")
    if channel_axis == "auto":
        channel_axis = -1 if _ends_in_channels(array.shape) else None
    if channel_axis is None:
        stack = array[..., None]
    elif isinstance(channel_axis, int) and -array.ndim <= channel_axis < array.ndim:
        stack = np.moveaxis(array, channel_axis, -1)
    else:
        raise DenoisenetError(f"shape {array.shape} has no axis {channel_axis!r}")
    if stack.ndim not in (3, 4):
        raise DenoisenetError(f"channel_axis={channel_axis} does not fit shape {array.shape}")
    return stack if stack.ndim == 4 else stack[None]


def _ends_in_channels(shape: tuple[int, ...]) -> bool:
    if len(shape) != 3:
        return len(shape) == 4
    first, second, last = shape
    if last <= 4 or 2 * last <= min(first, second):
        return True
    if first <= last or second <= last:
        return False
    raise DenoisenetError(
        f"shape {shape} may be {first} pages or {last} bands; give it four axes, NxHxWxC"
    )


def array_page(pixels: Array) -> Page:
    """Three channels are RGB and four are RGBA; any other number are bands."""
    page = Page.plain(native_order(pixels))
    return dataclasses.replace(page, alpha=()) if pixels.shape[2] == 2 else page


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


def write_npy(file: BinaryIO, pages: Iterator[Page], source: Picture) -> None:
    for index, page in enumerate(pages):
        if index == 0:
            first = page.pixels.shape, page.pixels.dtype
            shape, dtype = source.native_for("NumPy") or (_shape(source, page), first[1])
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        elif (page.pixels.shape, page.pixels.dtype) != first:
            raise DenoisenetError("a NumPy file can't hold pages of different sizes or types")
        file.write(np.ascontiguousarray(page.pixels, dtype).data)


def _shape(source: Picture, page: Page) -> tuple[int, ...]:
    shape = page.pixels.shape[:2] if page.pixels.shape[2] == 1 else page.pixels.shape
    return (source.page_count, *shape) if source.page_count > 1 else shape
