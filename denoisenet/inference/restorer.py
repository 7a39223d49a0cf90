"""Restores one page with one model."""

import dataclasses
import threading
from collections.abc import Callable

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.gaps import filled
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page
from denoisenet.inference.holes import shrink_holes
from denoisenet.inference.runtimes import Engine, run_tile
from denoisenet.inference.tiling import Tile, tiles

Advance = Callable[[float], object]
"""Is told what share of the page has just been finished."""


def _ignore(share: float) -> None:
    pass


class Restorer:
    """A loaded model. Threads may share one; they take turns."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._turn = threading.Lock()

    def denoise_page(
        self, page: Page, levels: Levels, strength: float = 1.0, advance: Advance = _ignore
    ) -> Page:
        if self.engine.geometry.finds_marks:
            raise DenoisenetError("this model erases marks; use it with inpaint, not denoise")
        if not 0 <= strength <= 1:
            raise DenoisenetError(f"the strength must be from 0 to 1, not {strength}")
        if page.top == 1 or page.pixels.dtype == bool:
            strength = 0  # one bit can't hold a result, and rounding one would wreck a dither
        with self._turn:
            return self._restore(page, levels, strength, None, None, advance)

    def inpaint_page(
        self, page: Page, levels: Levels, mask: Array | None = None, advance: Advance = _ignore
    ) -> tuple[Page, Array]:
        """`mask` is HxW and true where to repair. Also returns the mask that was used."""
        size = page.pixels.shape[:2]
        if mask is not None and mask.shape != size:
            sizes = ("x".join(map(str, shape[::-1])) for shape in (mask.shape, size))
            raise DenoisenetError("the mask is {}, but the image is {}".format(*sizes))
        if mask is not None and mask.all():
            raise DenoisenetError("the mask covers the whole image; white means repair")
        used = np.zeros(size, bool)
        with self._turn:
            restored = self._restore(page, levels, 1.0, mask, used, advance)
        return restored, used if mask is None else mask

    def _restore(
        self,
        page: Page,
        levels: Levels,
        strength: float,
        mask: Array | None,
        used: Array | None,
        advance: Advance,
    ) -> Page:
        geometry, (height, width, _) = self.engine.geometry, page.pixels.shape
        if geometry.size and geometry.size != (height, width):
            needed = "{1}x{0}".format(*geometry.size)
            raise DenoisenetError(f"this model needs {needed} pixels, not {width}x{height}")
        result, source, repair = page.pixels.copy(), page, mask
        if mask is not None and geometry.finds_marks:
            source, repair = self._without_wide_holes(page, levels, mask)
        plan, groups = tiles(height, width, geometry), page.channel_groups()
        for group in groups:
            channels = _distinct_channels(source.pixels, group)
            for tile in plan:
                if channels and strength and (mask is None or mask[tile.write].any()):
                    values, changed = self._tile(
                        source, channels, tile, levels, strength, repair, used is not None
                    )
                    changed = changed if mask is None else mask[tile.write][..., None]
                    _store(result[tile.write], group, values, changed, page)
                    if used is not None:
                        used[tile.write] |= changed.any(axis=2)
                advance(1 / len(plan) / len(groups))
        return dataclasses.replace(page, pixels=result)

    def _without_wide_holes(self, page: Page, levels: Levels, mask: Array) -> tuple[Page, Array]:
        def fill(pixels: Array, holes: Array) -> Array:
            small = dataclasses.replace(page, pixels=pixels, top=None, premultiplied=False)
            return self._restore(small, levels, 1.0, holes, np.zeros_like(holes), _ignore).pixels

        pixels, rims = shrink_holes(page.pixels, mask, fill)
        return dataclasses.replace(page, pixels=pixels), rims

    def _tile(
        self,
        page: Page,
        channels: list[int],
        tile: Tile,
        levels: Levels,
        strength: float,
        mask: Array | None,
        replaces: bool,
    ) -> tuple[Array, Array]:
        """The kept part of a tile as floats in the page's units, and where it is to be stored."""
        raw = _select(tile.cut(page.pixels), channels)
        unit, valid = levels.to_unit(raw), np.ones((1, 1, 1), bool)
        if raw.dtype.kind == "f" or page.no_data is not None:
            valid = page.valid(raw)
            unit = unit if valid.all() else filled(unit, valid)
            valid = valid[tile.keep]
        np.clip(unit, 0, 1, out=unit)
        restored, found = run_tile(self.engine, unit, None if mask is None else tile.cut(mask))
        if not np.isfinite(restored).all():
            raise DenoisenetError("the model gave values that are not numbers")
        restored, wide = restored[tile.keep], levels.working_type(raw.dtype)
        span = levels.white - levels.black
        if replaces:
            values = restored.astype(wide) * span + levels.black
            if mask is not None:
                values = np.where(mask[tile.write][..., None], values, raw[tile.keep])
            return values, valid if found is None else valid & found[tile.keep][..., None]
        # The model's change is added, so what lay beyond black or white stays beyond them.
        restored -= unit[tile.keep]
        values = restored.astype(wide, copy=False) * (strength * span)
        values += raw[tile.keep]
        return values, valid


def _select(pixels: Array, channels: list[int]) -> Array:
    return pixels[..., channels[0] : channels[-1] + 1]


def _distinct_channels(pixels: Array, group: list[int]) -> list[int]:
    """None if the image is constant, and one if it is grey stored as colour."""
    pixels = _select(pixels, group)
    strips = [pixels[top : top + 64] for top in range(0, len(pixels), 64)]
    if all((strip == pixels[0, 0]).all() for strip in strips):
        return []
    return group[:1] if all((strip == strip[..., :1]).all() for strip in strips) else group


def _store(region: Array, group: list[int], values: Array, where: Array, page: Page) -> None:
    """Rounds and clips `values` to the page's type, and writes them into `region`."""
    target = _select(region, group)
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
