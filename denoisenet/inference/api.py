"""The functions that work on arrays."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.levels import FileLevels, Levels, StreamLevels
from denoisenet.image.page import Page, check_size
from denoisenet.image.shapes import array_page, as_stack
from denoisenet.inference.restorer import Restorer
from denoisenet.inference.runtimes import DctEngine, LiteRtEngine, TensorFlowEngine
from denoisenet.runs import Run, find_run

Model = str | Path | Restorer
ChannelAxis = int | Literal["auto"] | None


def check_sigma(model: Model, sigma: float | None) -> None:
    if model == "dct" and not (sigma is not None and 0 < sigma < math.inf):
        raise DenoisenetError(
            "the model dct needs --sigma, a positive noise level in 8-bit grey levels"
        )
    if model != "dct" and sigma is not None:
        raise DenoisenetError("only the model dct takes --sigma")


def load(model: Model = "denoise", *, device: str = "cpu", sigma: float | None = None) -> Restorer:
    """Loads a shipped model by name, a run folder, or `"dct"` with its `sigma`.

    `device="gpu"` runs the Keras model through TensorFlow instead of LiteRT.
    """
    check_sigma(model, sigma)
    if isinstance(model, Restorer):
        return model
    if device not in ("cpu", "gpu") or (sigma and device != "cpu"):
        raise DenoisenetError(f"the model {model} can't run on the device {device!r}")
    if sigma:
        return Restorer(DctEngine(sigma))
    run = find_run(model)
    return _loaded(Run(run.folder.resolve()), device, run.record_file.stat().st_mtime_ns)


@functools.lru_cache(maxsize=2)
def _loaded(run: Run, device: str, version: int) -> Restorer:
    return Restorer(LiteRtEngine(run) if device == "cpu" else TensorFlowEngine(run, "GPU"))


def _map_pages(
    image: ArrayLike,
    channel_axis: ChannelAxis,
    restore: Callable[[int, Page, Levels], Page],
    levels: FileLevels | StreamLevels | None = None,
) -> Array:
    array = np.asarray(image)
    stack = as_stack(array, channel_axis)
    check_size(stack.shape[1:], stack.itemsize)
    levels = levels or FileLevels(lambda: map(array_page, stack), len(stack))
    result = np.empty_like(array)
    for index, target in enumerate(as_stack(result, channel_axis)):
        page = array_page(stack[index])
        target[...] = restore(index, page, levels.of(page)).pixels
    return result


def denoise(
    image: ArrayLike,
    model: Model = "denoise",
    *,
    strength: float = 1.0,
    sigma: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Removes noise, and returns a new array of the same shape and type.

    Args:
        image: HxW, HxWxC, NxHxW or NxHxWxC; integers or floats on any scale. Three channels are
            RGB, four are RGBA, and any other number are separate bands.
        model: A shipped model's name, a run folder, `"dct"`, or what `load` returned.
        strength: From 0 (no change) to 1. Lower values keep some grain.
        sigma: The noise level for `"dct"`, in 8-bit grey levels.
        channel_axis: The axis of the channels, or None if there is none.
    """
    restorer = load(model, sigma=sigma)
    return _map_pages(
        image, channel_axis, lambda _, page, levels: restorer.denoise_page(page, levels, strength)
    )


def denoise_frames(
    frames: Iterable[ArrayLike],
    model: Model = "denoise",
    *,
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
) -> Iterator[Array]:
    """Denoises a live stream, each frame before it asks for the next, on one scale."""
    restorer, levels = load(model), StreamLevels()
    for frame in frames:
        yield _map_pages(
            frame,
            channel_axis,
            lambda _, page, span: restorer.denoise_page(page, span, strength),
            levels,
        )


@overload
def inpaint(
    image: ArrayLike,
    model: Model = ...,
    *,
    mask: ArrayLike | None = ...,
    return_mask: Literal[False] = ...,
    channel_axis: ChannelAxis = ...,
) -> Array: ...
@overload
def inpaint(
    image: ArrayLike,
    model: Model = ...,
    *,
    mask: ArrayLike | None = ...,
    return_mask: Literal[True],
    channel_axis: ChannelAxis = ...,
) -> tuple[Array, Array]: ...
def inpaint(
    image: ArrayLike,
    model: Model = "inpaint",
    *,
    mask: ArrayLike | None = None,
    return_mask: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> Array | tuple[Array, Array]:
    """Removes overlaid text, scratches and dust, and leaves every other pixel as it was.

    Args:
        image, model, channel_axis: As for `denoise`.
        mask: HxW, or NxHxW for a stack; true or non-zero means repair. Default: find the marks.
        return_mask: Also return the boolean mask that was repaired.
    """
    restorer, used = load(model), []
    given = None if mask is None else np.asarray(mask) != 0
    pages = len(as_stack(np.asarray(image), channel_axis))
    if given is not None and given.ndim != 2 and given.shape[:-2] != (pages,):
        raise DenoisenetError(f"a mask is HxW, or {pages}xHxW for this image, not {given.shape}")

    def restore(index: int, page: Page, levels: Levels) -> Page:
        own = given[index] if given is not None and given.ndim == 3 else given
        page, found = restorer.inpaint_page(page, levels, own)
        used.append(found)
        return page

    result = _map_pages(image, channel_axis, restore)
    return (result, np.stack(used) if pages > 1 else used[0]) if return_mask else result
