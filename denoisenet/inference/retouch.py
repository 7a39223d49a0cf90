"""Inpainting in three steps: survey the whole picture, judge its evidence, repair what stands."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from denoisenet.arrays import Array, with_channels
from denoisenet.geometry import Geometry
from denoisenet.image.grain import Grain
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page
from denoisenet.image.regions import cells_touched, enlarged, widened, with_rim
from denoisenet.inference.holes import shrink_holes
from denoisenet.inference.inpaint import Inpaint, InpaintOptions
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Advance, ignore
from denoisenet.inference.search import Search
from denoisenet.inference.tile_loop import Patch, over_tiles
from denoisenet.inference.tiling import Tile
from denoisenet.inference.unit_tiles import unit_tile
from denoisenet.marks import CELL, HIDDEN, HOLE_RIM, Marks

_SOLID = 215
"""The opacity, of 255, through which nothing can be seen."""


class Retouch(Inpaint):
    @classmethod
    def check(cls, model: Model, options: InpaintOptions) -> None:
        """This model has every control."""

    def _repair(
        self, page: Page, levels: Levels, mask: Array | None, advance: Advance
    ) -> tuple[Array, Array]:
        if mask is not None:
            return self._fill_holes(page, levels, mask, advance, grainy=True), mask
        used, within = np.zeros(page.pixels.shape[:2], bool), self.options.area_for(page)
        search, groups = Search(self.model, self.options), len(page.channel_groups())

        def patches(channels: slice, plan: list[Tile]) -> Iterator[Patch | None]:
            marks = search.marks(
                page, channels, levels, within, lambda done: advance(done / 2 / groups)
            )
            found = with_rim(marks.cores() & ~marks.exact) | marks.exact
            if within is not None:
                found &= within
            if page.may_have_gaps:
                found &= page.valid(lambda array: array[..., channels]).all(axis=2)
            used[found] = True
            grain = (
                Grain(page.pixels[..., channels], found, levels.to_unit) if found.any() else None
            )
            seen, cores = self._without_solid_cores(page, levels, marks, found)
            return self._patches(seen, channels, plan, levels, found & ~cores, found, marks, grain)

        return over_tiles(page, self.model.geometry, patches, lambda done: advance(done / 2)), used

    def _fill_holes(
        self, page: Page, levels: Levels, mask: Array, advance: Advance, *, grainy: bool = False
    ) -> Array:
        seen, rims = self._without_cores(page, levels, mask)

        def patches(channels: slice, plan: list[Tile]) -> Iterator[Patch | None]:
            grain = Grain(page.pixels[..., channels], mask, levels.to_unit) if grainy else None
            return self._patches(seen, channels, plan, levels, rims, mask, None, grain)

        return over_tiles(page, self.model.geometry, patches, advance, seen)

    def _without_cores(self, page: Page, levels: Levels, mask: Array) -> tuple[Page, Array]:
        """The page with the insides of wide holes filled, and the rims that are left."""

        def fill(pixels: Array, holes: Array) -> Array:
            return self._fill_holes(Page(pixels, page.model, page.alpha), levels, holes, ignore)

        if cells_touched(~mask, CELL).all():  # a quick test: a wide hole covers a whole cell
            return page, mask
        pixels, rims = shrink_holes(page, mask, fill, HOLE_RIM)
        return dataclasses.replace(page, pixels=pixels), rims

    def _without_solid_cores(
        self, page: Page, levels: Levels, marks: Marks, found: Array
    ) -> tuple[Page, Array]:
        """Wide marks that hide the picture are holes too. Also returns their filled insides."""
        solid = found & (marks.opacity > _SOLID) & marks.cores()
        inner = ~widened(cells_touched(~solid, CELL))
        if not inner.any():
            return page, np.zeros_like(found)
        holes = found & enlarged(widened(inner, 3), CELL, found.shape)
        seen, rims = self._without_cores(page, levels, holes)
        return seen, holes & ~rims

    def _patches(
        self,
        seen: Page,
        channels: slice,
        plan: list[Tile],
        levels: Levels,
        left: Array,
        mask: Array,
        marks: Marks | None,
        grain: Grain | None,
    ) -> Iterator[Patch | None]:
        """`mask` is stored. Its part `left` is for the filler, and hidden without `marks`."""
        for tile in plan:
            stored = mask[tile.write]
            if not stored.any():
                yield None
                continue
            unit, raw, _ = unit_tile(seen, channels, tile, levels)
            todo = tile.cut(left)
            if marks:
                belief = tile.cut(marks.belief) * np.float32(1 / 255)
                opacity = tile.cut(marks.opacity) * np.float32(1 / 255)
                belief[tile.cut(mask) & ~todo] = 0
                # A translucent mark lets the grain through.
                lost = np.clip(2.5 * (belief * opacity)[tile.keep] - 1.25, 0, 1)
                belief[tile.cut(marks.exact) & todo] = HIDDEN
            else:
                belief = opacity = todo * np.float32(HIDDEN)
                lost = np.ones(stored.shape, np.float32)
            restored = self._filled(
                unit, belief, opacity, _window(stored, tile, self.model.geometry)
            )
            values = restored[tile.keep].astype(levels.working_type(raw.dtype), copy=False)
            span, cores = levels.white - levels.black, stored & ~todo[tile.keep]
            values = values * span + levels.black
            if cores.any():
                values[cores], lost[cores] = raw[cores], 1
            if grain:
                values += span * grain.over(*tile.write, lost).astype(values.dtype, copy=False)
            yield Patch(values, stored[..., None])

    def _filled(
        self, unit: Array, belief: Array, opacity: Array, window: tuple[slice, ...]
    ) -> Array:
        """`unit` with the filler's values in that window."""
        restored = self.model.run(
            "repair",
            image=with_channels(unit[window], 3)[None],
            belief=belief[window][None, ..., None],
            opacity=opacity[window][None, ..., None],
        )["restored"][0]
        np.clip(with_channels(restored, unit.shape[2]), 0, 1, out=unit[window])
        return unit


def _window(stored: Array, tile: Tile, geometry: Geometry) -> tuple[slice, ...]:
    """The part of a tile on which the stored pixels of its kept part depend."""
    step, overlap = geometry.multiple, geometry.fill_overlap
    spans = (np.flatnonzero(stored.any(axis=1 - axis)) + tile.keep[axis].start for axis in (0, 1))
    return tuple(
        slice(max(0, at[0] // step * step - overlap), (at[-1] // step + 1) * step + overlap)
        for at in spans
    )
