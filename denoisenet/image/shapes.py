"""Which axes of an array are pages, and which are channels."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page


class Axis(NamedTuple):
    """An axis along which a picture's pages lie."""

    kind: Literal["time", "depth", "channels", "other"]
    size: int


def native_order(pixels: Array) -> Array:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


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
