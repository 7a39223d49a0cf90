"""Inpainting with a model that sees black as 0 and white as 1."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.gaps import nearest_filled
from denoisenet.image.levels import Levels, source_levels
from denoisenet.image.page import Page, Source
from denoisenet.inference.holes import shrink_holes
from denoisenet.inference.model import Model
from denoisenet.inference.operation import (
    Advance,
    Findings,
    Operation,
    Options,
    Restored,
    Step,
    ignore,
)
from denoisenet.inference.tile_loop import Patch, over_tiles
from denoisenet.inference.tiling import Tile
from denoisenet.inference.unit_tiles import run_tile, unit_tile


@dataclass(frozen=True, eq=False)
class InpaintOptions(Options):
    verb = "inpaint"
    mask: Array | None = None
    """Boolean, and true where to repair: HxW for all pages, or NxHxW. None finds the marks."""

    def mask_for(self, page: Page, index: int) -> Array | None:
        if self.mask is None:
            return None
        mask, size = self.mask[index] if self.mask.ndim == 3 else self.mask, page.pixels.shape[:2]
        if mask.shape != size:
            sizes = ("x".join(map(str, shape[::-1])) for shape in (mask.shape, size))
            raise DenoisenetError("the mask is {}, but the image is {}".format(*sizes))
        if mask.all():
            raise DenoisenetError("the mask covers the whole image; white means repair")
        return mask


class Inpaint(Operation[InpaintOptions]):
    """Replaces the pixels that the mask names or the model finds, and no others."""

    def __init__(self, model: Model, options: InpaintOptions, source: Source) -> None:
        super().__init__(model, options, source)
        mask, count = options.mask, source.page_count
        if mask is not None and mask.ndim != 2 and mask.shape[:-2] != (count,):
            raise DenoisenetError(f"a mask is HxW, or {count}xHxW for this image, not {mask.shape}")
        unmasked = source._replace(
            pages=lambda: (self._unmasked(page, index) for index, page in enumerate(source.pages()))
        )
        self._levels = source_levels(unmasked)

    def _unmasked(self, page: Page, index: int) -> Page:
        """What lies under the mask says nothing about the picture, and must not set its range."""
        mask = self.options.mask_for(page, index)
        if mask is None:
            return page
        hidden = mask[..., None] if page.missing is None else mask[..., None] | page.missing
        return dataclasses.replace(page, missing=hidden)

    def restore(self, step: Step) -> Restored:
        page, mask = step.page, self.options.mask_for(step.page, step.index)
        levels = self._levels.of(self._unmasked(page, step.index))
        if mask is not None:
            page = opened_for_repair(page, mask)
        pixels, used = self._repair(page, levels, mask, step.advance)
        findings = {"repaired": int(np.count_nonzero(used)) / used.size}
        return Restored(dataclasses.replace(page, pixels=pixels), used, findings, levels)

    @classmethod
    def summary(cls, findings: Sequence[Findings]) -> str:
        share = float(np.mean([page["repaired"] for page in findings]))
        return f"repaired {100 * share:.3g}% of the picture" if share else "found nothing to repair"

    def _repair(
        self, page: Page, levels: Levels, mask: Array | None, advance: Advance
    ) -> tuple[Array, Array]:
        """The new pixels, and the mask that was used."""
        seen, left = page, mask
        if mask is not None and self.model.geometry.finds_marks:
            seen, left = self._without_wide_holes(page, levels, mask)
        used = np.zeros(page.pixels.shape[:2], bool) if mask is None else mask

        def patch(channels: slice, tile: Tile) -> Patch:
            unit, raw, valid = unit_tile(seen, channels, tile, levels)
            restored, found = run_tile(self.model, unit, None if left is None else tile.cut(left))
            values = restored[tile.keep].astype(levels.working_type(raw.dtype))
            values = values * (levels.white - levels.black) + levels.black
            if left is not None:
                values = np.where(left[tile.write][..., None], values, raw)
                return Patch(values, used[tile.write][..., None])
            changed = valid if found is None else valid & found[tile.keep][..., None]
            used[tile.write] |= changed.any(axis=2)
            return Patch(values, changed)

        def patches(channels: slice, plan: list[Tile]) -> Iterator[Patch | None]:
            for tile in plan:
                yield patch(channels, tile) if mask is None or mask[tile.write].any() else None

        return over_tiles(page, self.model.geometry, patches, advance, seen), used

    def _without_wide_holes(self, page: Page, levels: Levels, mask: Array) -> tuple[Page, Array]:
        def fill(pixels: Array, holes: Array) -> Array:
            small = Page(pixels, page.model, page.alpha)
            return self._repair(small, levels, holes, ignore)[0]

        pixels, rims = shrink_holes(page, mask, fill)
        return dataclasses.replace(page, pixels=pixels), rims


def opened_for_repair(page: Page, mask: Array) -> Page:
    """Under the mask no pixel is missing any more, and alpha is that of the nearest one outside.

    No model fills alpha, as opaque must stay exactly opaque.
    """
    if page.missing is not None:
        page = dataclasses.replace(page, missing=page.missing & ~mask[..., None])
    alpha = page.pixels[..., page.alpha]
    if page.channel_groups() and (alpha != alpha[0, 0]).any():
        page = dataclasses.replace(page, pixels=page.pixels.copy())
        page.pixels[..., page.alpha] = nearest_filled(alpha, mask)
    return page
