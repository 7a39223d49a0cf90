"""Which axes of an array are pages, and which are channels."""

import dataclasses
import numbers

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page


def native_order(pixels: Array) -> Array:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def as_stack(array: Array, channel_axis: int | str | None = "auto") -> Array:
    """A view of HxW, HxWxC, NxHxW, NxHxWxC or NxCxHxW as NxHxWxC."""
    if array.dtype.kind not in "buif":
        raise DenoisenetError(f"images hold integers or floats, not {array.dtype}")
    if array.ndim not in (2, 3, 4) or array.size == 0:
        raise DenoisenetError(f"shape {array.shape} is not HxW, HxWxC, NxHxW or NxHxWxC")
    if channel_axis == "auto":
        channel_axis = _channel_axis(array.shape)
    if channel_axis is None:
        stack = array[..., None]
    elif (
        isinstance(channel_axis, numbers.Integral) and -array.ndim <= int(channel_axis) < array.ndim
    ):
        stack = np.moveaxis(array, int(channel_axis), -1)
    else:
        raise DenoisenetError(f"shape {array.shape} has no axis {channel_axis!r}")
    if stack.ndim not in (3, 4):
        raise DenoisenetError(f"channel_axis={channel_axis} does not fit shape {array.shape}")
    return stack if stack.ndim == 4 else stack[None]


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) == 2:
        return None
    first, second, last = shape[-3:]
    if last <= 4 or 2 * last <= min(first, second):
        return -1
    if len(shape) == 4:
        return 1 if first <= 4 else -1
    if first <= last or second <= last:
        return None
    raise DenoisenetError(
        f"shape {shape} may be {first} pages or {last} bands; give it four axes, NxHxWxC"
    )


def array_page(pixels: Array, missing: Array | None = None) -> Page:
    """Three channels are RGB and four are RGBA; any other number are bands."""
    page = Page.plain(native_order(pixels), missing=missing)
    return dataclasses.replace(page, alpha=()) if pixels.shape[2] == 2 else page
