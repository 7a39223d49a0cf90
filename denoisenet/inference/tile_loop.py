"""The one tile loop: an operation gives the values of each tile, and this stores them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.geometry import Geometry
from denoisenet.image.page import Page
from denoisenet.inference.operation import Advance
from denoisenet.inference.tiling import Tile, tiles

EVERYWHERE = np.ones((1, 1, 1), bool)


class Patch(NamedTuple):
    """The kept part of a tile."""

    values: Array
    """Floats in the page's own units. The loop rounds and clips them in place."""
    where: Array = EVERYWHERE
    """Broadcasts to `values`, and is true where they are to be stored."""


Patches = Callable[[slice, list[Tile]], Iterator[Patch | None]]
"""From one or three channels and the plan to a patch for each tile, or None to leave that tile."""


def over_tiles(
    page: Page,
    geometry: Geometry,
    patches: Patches,
    advance: Advance,
    seen: Page | None = None,
    plan_for: Callable[[slice], list[Tile]] | None = None,
) -> Array:
    """The page's new pixels. `patches` is called once for each group of channels that varies.

    `seen` is what the operation shows to the model, where that is not the page itself.
    `plan_for` gives a group's tiles, where they are not to cover the whole page.
    """
    height, width, _ = page.pixels.shape
    if geometry.size and geometry.size != (height, width):
        needed = "{1}x{0}".format(*geometry.size)
        raise DenoisenetError(f"this model needs {needed} pixels, not {width}x{height}")
    result, count, done = page.pixels.copy(), len(page.channel_groups()), 0
    for group, channels in (seen or page).varied_groups():
        if plan := plan_for(channels) if plan_for else tiles(height, width, geometry):
            for tile, patch in zip(plan, patches(channels, plan), strict=True):
                if patch:
                    _store(result[tile.write], group, patch, page)
                advance(1 / len(plan) / count)
            done += 1
    if done < count:
        advance(1 - done / count)
    return result


def _store(region: Array, group: slice, patch: Patch, page: Page) -> None:
    """Rounds and clips the patch to the page's type, and writes it into `region`."""
    target, (values, where) = region[..., group], patch
    if target.dtype.kind == "f":
        low, high = float(np.finfo(target.dtype).min), float(np.finfo(target.dtype).max)
    elif target.dtype == bool:
        low, high = 0, 1
    else:
        limits = np.iinfo(target.dtype)
        # Past 2**53, the largest value would round up and wrap.
        low, high = limits.min, page.top or limits.max - (limits.max >> 53)
    if page.premultiplied and target.dtype.kind != "f":
        values = np.minimum(values, region[..., page.alpha[:1]])
    np.clip(values, low, high, out=values)
    if target.dtype.kind != "f":
        np.rint(values, out=values)
        if page.no_data is not None:  # a measurement must not turn into "missing"
            values[values == page.no_data] += -1 if page.no_data == high else 1
    if where.all():
        target[...] = values
    else:
        np.copyto(target, values, "unsafe", where)
