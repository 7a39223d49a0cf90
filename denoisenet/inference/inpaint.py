"""Inpainting with a model that sees black as 0 and white as 1."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.gaps import nearest_filled
from denoisenet.image.levels import Levels, source_levels
from denoisenet.image.page import Page, Source
from denoisenet.image.regions import grown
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
from denoisenet.marks import MARK_KINDS


@dataclass(frozen=True, eq=False)
class InpaintOptions(Options):
    verb = "inpaint"
    mask: Array | None = None
    """Boolean, and true where to repair: HxW for all pages, or NxHxW. None finds the marks."""
    marks: Sequence[str] = MARK_KINDS
    """The kinds to look for. One string may list them with commas."""
    within: Array | None = None
    """Boolean HxW, and true where to look."""
    sensitivity: float = 0.5
    grow: int = 0

    def __post_init__(self) -> None:
        listed = self.marks.split(",") if isinstance(self.marks, str) else self.marks
        names = {str(name).strip().lower() for name in listed}
        if not names or not names <= set(MARK_KINDS):
            raise DenoisenetError(
                f"--marks takes some of {','.join(MARK_KINDS)}, not {self.marks!r}"
            )
        object.__setattr__(self, "marks", tuple(kind for kind in MARK_KINDS if kind in names))
        if not 0 <= self.sensitivity <= 1:
            raise DenoisenetError(f"--sensitivity must be from 0 to 1, not {self.sensitivity}")
        if not isinstance(self.grow, Integral) or self.grow < 0:
            raise DenoisenetError(f"--grow must be a whole number of pixels, not {self.grow}")
        if self.mask is not None and self.search_controls():
            raise DenoisenetError(
                f"--mask skips the search, so {self.search_controls()[0]} has no effect"
            )

    def search_controls(self) -> list[str]:
        """The flags that steer the search away from its default."""
        changed = {
            "--marks": self.marks != MARK_KINDS,
            "--within": self.within is not None,
            "--sensitivity": self.sensitivity != InpaintOptions.sensitivity,
        }
        return [flag for flag, is_changed in changed.items() if is_changed]

    def mask_for(self, page: Page, index: int) -> Array | None:
        if self.mask is None:
            return None
        mask = _fitting(self.mask[index] if self.mask.ndim == 3 else self.mask, page, "the mask")
        if mask.all():
            raise DenoisenetError("the mask covers the whole image; white means repair")
        return self.grown(mask)

    def area_for(self, page: Page) -> Array | None:
        return None if self.within is None else _fitting(self.within, page, "the area of --within")

    def grown(self, mask: Array) -> Array:
        mask = grown(mask, self.grow) if self.grow else mask
        if self.within is not None:
            mask = mask & self.within
        if mask.all():
            raise DenoisenetError(f"with --grow {self.grow}, the mask covers the whole image")
        return mask


def _fitting(mask: Array, page: Page, name: str) -> Array:
    size = page.pixels.shape[:2]
    if mask.shape != size:
        sizes = ("x".join(map(str, shape[::-1])) for shape in (mask.shape, size))
        raise DenoisenetError("{} is {}, but the image is {}".format(name, *sizes))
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

    @classmethod
    def check(cls, model: Model, options: InpaintOptions) -> None:
        for flag in sorted(set(options.search_controls()) - {"--within"}):
            raise DenoisenetError(
                f"this model has no {flag}; one from `train --preset inpaint` has"
            )
        if options.grow and options.mask is None and not model.geometry.finds_marks:
            raise DenoisenetError("this model finds no marks, so --grow needs --mask")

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
        if mask is None and self.options.grow:
            mask = self.options.grown(self._repair(page, levels, None, ignore)[1])
            if page.may_have_gaps:
                mask &= page.valid().all(axis=2)
        elif mask is not None:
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
        area = self.options.area_for(page) if mask is None else None

        def patch(channels: slice, tile: Tile) -> Patch:
            unit, raw, valid = unit_tile(seen, channels, tile, levels)
            restored, found = run_tile(self.model, unit, None if left is None else tile.cut(left))
            values = restored[tile.keep].astype(levels.working_type(raw.dtype))
            values = values * (levels.white - levels.black) + levels.black
            if left is not None:
                values = np.where(left[tile.write][..., None], values, raw)
                return Patch(values, used[tile.write][..., None])
            changed = valid if found is None else valid & found[tile.keep][..., None]
            if area is not None:
                changed = changed & area[tile.write][..., None]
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
