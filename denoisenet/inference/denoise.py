"""Denoising with a model that sees black as 0 and white as 1."""

import dataclasses
import numbers
from collections.abc import Iterator
from dataclasses import dataclass

from denoisenet.errors import DenoisenetError
from denoisenet.image.levels import source_levels
from denoisenet.image.page import Source
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Operation, Options, Restored, Step
from denoisenet.inference.tile_loop import Patch, over_tiles
from denoisenet.inference.tiling import Tile
from denoisenet.inference.unit_tiles import run_tile, unit_tile

MAX_STRENGTH = 3
MAX_NEIGHBOURS = 16


@dataclass(frozen=True)
class DenoiseOptions(Options):
    verb = "denoise"
    strength: float = 1.0
    """Under 1, that share of the noise is removed. Over 1, the model is told of more noise."""
    colour_strength: float = 1.0
    """A factor on `strength`, for colour alone."""
    neighbours: int | None = None
    """The frames on each side that help with a frame. By default, only video uses any."""

    def __post_init__(self) -> None:
        for name in ("strength", "colour_strength"):
            if not 0 <= (value := getattr(self, name)) <= MAX_STRENGTH:
                raise DenoisenetError(f"the {name} must be from 0 to {MAX_STRENGTH}, not {value}")
        count = 0 if self.neighbours is None else self.neighbours
        if not (isinstance(count, numbers.Integral) and 0 <= int(count) <= MAX_NEIGHBOURS):
            raise DenoisenetError(
                f"the neighbours must be a whole number from 0 to {MAX_NEIGHBOURS}, not {count}"
            )


class Denoise(Operation[DenoiseOptions]):
    """Adds the model's change, so that what lay beyond black or white stays beyond them."""

    def __init__(self, model: Model, options: DenoiseOptions, source: Source) -> None:
        super().__init__(model, options, source)
        self._levels = source_levels(source)

    @classmethod
    def check(cls, model: Model, options: DenoiseOptions) -> None:
        if options.strength > 1 or options.colour_strength != 1 or options.neighbours:
            raise DenoisenetError(
                "this model can't be told a noise level, so its strength must be from 0 to 1, "
                "and it takes no colour_strength and no neighbours"
            )

    def restore(self, step: Step) -> Restored:
        page, levels = step.page, self._levels.of(step.page)
        # One bit can't hold a result, and rounding one would wreck a dither.
        strength = 0 if page.top == 1 or page.pixels.dtype == bool else self.options.strength

        def patch(channels: slice, tile: Tile) -> Patch:
            unit, raw, valid = unit_tile(page, channels, tile, levels)
            change = run_tile(self.model, unit)[0][tile.keep]
            change -= unit[tile.keep]
            values = change.astype(levels.working_type(raw.dtype), copy=False)
            values = values * (strength * (levels.white - levels.black))
            values += raw
            return Patch(values, valid)

        def patches(channels: slice, plan: list[Tile]) -> Iterator[Patch | None]:
            return (patch(channels, tile) if strength else None for tile in plan)

        pixels = over_tiles(page, self.model.geometry, patches, step.advance)
        return Restored(dataclasses.replace(page, pixels=pixels), levels=levels)
