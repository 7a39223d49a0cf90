"""The functions that work on arrays."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from denoisenet.arrays import Array
from denoisenet.image.page import Axis, Page, Source, check_size
from denoisenet.image.shapes import array_page, as_stack
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.inference.model import Model, load
from denoisenet.inference.operation import Restored
from denoisenet.inference.stream import Treatment
from denoisenet.marks import MARK_KINDS

ModelLike = str | Path | Model
ChannelAxis = int | Literal["auto"] | None


class _Canvas:
    """An array as pages, and a new one like it that takes their results."""

    def __init__(self, image: ArrayLike, channel_axis: ChannelAxis) -> None:
        array = np.asarray(image)
        self._stack = as_stack(array, channel_axis)
        check_size(self._stack.shape[1:], self._stack.itemsize)
        self.result = np.empty_like(array)
        self._targets, self._missing = as_stack(self.result, channel_axis), None
        if isinstance(image, np.ma.MaskedArray):
            missing = np.ma.getmaskarray(image).copy()
            self._missing = as_stack(missing, channel_axis)
            self.result = np.ma.MaskedArray(
                self.result, missing, fill_value=image.fill_value, hard_mask=image.hardmask
            )
        self.masks: list[Array] = []
        self.done = 0

    @property
    def source(self) -> Source:
        return Source(self._pages, len(self._stack))

    def _pages(self) -> Iterator[Page]:
        for index, pixels in enumerate(self._stack):
            yield array_page(pixels, None if self._missing is None else self._missing[index])

    def add(self, restored: Restored) -> None:
        self._targets[self.done] = restored.page.pixels
        if self._missing is not None:
            self._missing[self.done] = restored.page.missing
        if restored.mask is not None:
            self.masks.append(restored.mask)
        self.done += 1


def _restored(image: ArrayLike, channel_axis: ChannelAxis, treatment: Treatment) -> _Canvas:
    canvas = _Canvas(image, channel_axis)
    for restored in treatment.restore(canvas.source):
        canvas.add(restored)
    return canvas


def denoise(
    image: ArrayLike,
    model: ModelLike = "denoise",
    *,
    strength: float = 1.0,
    colour_strength: float = 1.0,
    neighbours: int = 0,
    sigma: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Removes noise, and returns a new array of the same shape and type.

    Args:
        image: HxW, HxWxC, NxHxW, NxHxWxC or NxCxHxW; integers or floats on any scale. Three
            channels are RGB, four are RGBA, and any other number are separate bands. A masked
            array keeps its mask, and what lies under that.
        model: A shipped model's name, a run folder, `"dct"`, or what `load` returned.
        strength: From 0 (no change) to 3. Under 1 keeps some grain, and over 1 smooths more.
        colour_strength: From 0 to 3: a factor on `strength`, for colour alone.
        neighbours: For a stack along time or depth: the pages on each side that help with a page.
        sigma: The noise level for `"dct"`, in 8-bit grey levels.
        channel_axis: The axis of the channels, or None if there is none.
    """
    options = DenoiseOptions(strength, colour_strength, neighbours)
    return _restored(image, channel_axis, Treatment(load(model, sigma=sigma), options)).result


def denoise_frames(
    frames: Iterable[ArrayLike],
    model: ModelLike = "denoise",
    *,
    strength: float = 1.0,
    colour_strength: float = 1.0,
    neighbours: int | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Iterator[Array]:
    """Denoises a live stream, each frame before it asks for the next.

    `neighbours` earlier frames help with a frame: by default 6, or 2 with `denoise_fast`.
    """
    treatment = Treatment(load(model), DenoiseOptions(strength, colour_strength, neighbours))
    canvases = (_Canvas(frame, channel_axis) for frame in frames)
    for count, alike in itertools.groupby(canvases, lambda canvas: canvas.source.page_count):
        yield from _restored_live(alike, count or 1, treatment)


def _restored_live(
    canvases: Iterator[_Canvas], count: int, treatment: Treatment
) -> Iterator[Array]:
    """Each frame has `count` pages."""
    waiting: collections.deque[_Canvas] = collections.deque()

    def pages() -> Iterator[Page]:
        for canvas in canvases:
            waiting.append(canvas)
            yield from canvas.source.pages()

    axes = Axis("time", 0), Axis("other", count)
    for restored in treatment.restore(Source(pages, None, axes, is_video=True)):
        waiting[0].add(restored)
        if waiting[0].done == count:
            yield waiting.popleft().result


@overload
def inpaint(
    image: ArrayLike,
    model: ModelLike = ...,
    *,
    mask: ArrayLike | None = ...,
    marks: Sequence[str] = ...,
    within: ArrayLike | None = ...,
    sensitivity: float = ...,
    grow: int = ...,
    return_mask: Literal[False] = ...,
    channel_axis: ChannelAxis = ...,
) -> Array: ...
@overload
def inpaint(
    image: ArrayLike,
    model: ModelLike = ...,
    *,
    mask: ArrayLike | None = ...,
    marks: Sequence[str] = ...,
    within: ArrayLike | None = ...,
    sensitivity: float = ...,
    grow: int = ...,
    return_mask: Literal[True],
    channel_axis: ChannelAxis = ...,
) -> tuple[Array, Array]: ...
def inpaint(
    image: ArrayLike,
    model: ModelLike = "inpaint",
    *,
    mask: ArrayLike | None = None,
    marks: Sequence[str] = MARK_KINDS,
    within: ArrayLike | None = None,
    sensitivity: float = InpaintOptions.sensitivity,
    grow: int = 0,
    return_mask: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> Array | tuple[Array, Array]:
    """Removes overlaid text, scratches and dust, and leaves every other pixel as it was.

    Args:
        image, model, channel_axis: As for `denoise`.
        mask: HxW, or NxHxW for a stack; true or non-zero means repair. Default: find the marks.
        marks: The kinds to look for: some of `"text"`, `"scratches"` and `"dust"`.
        within: HxW, and true or non-zero where to look.
        sensitivity: From 0 to 1. Higher values find more marks, and erase more in error.
        grow: Widens the mask, given or found, by this many pixels.
        return_mask: Also return the boolean mask that was repaired; its mean is the share.
    """
    given, area = (None if part is None else np.asarray(part) != 0 for part in (mask, within))
    options = InpaintOptions(given, marks, area, sensitivity, grow)
    canvas = _restored(image, channel_axis, Treatment(load(model), options))
    if not return_mask:
        return canvas.result
    return canvas.result, np.stack(canvas.masks) if canvas.done > 1 else canvas.masks[0]
