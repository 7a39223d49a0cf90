"""Denoising with a model that measures each page's noise, and is then told it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from denoisenet.arrays import CHANNEL_MEAN, Array, with_channels
from denoisenet.cores import ahead
from denoisenet.geometry import MARGIN
from denoisenet.image import content
from denoisenet.image.gaps import filled
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.measured import Measured
from denoisenet.inference.metering import (
    Merged,
    Reading,
    Sample,
    along_rows,
    in_units,
    working_type,
)
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Findings, Operation, Restored, Step
from denoisenet.inference.tile_loop import EVERYWHERE, Patch, over_tiles
from denoisenet.inference.tiling import Tile, tiles

_FEW_LEVELS = 40
_CROWDED_BYTES = 300 << 20
"""Beside a larger page, smaller tiles save more memory than they cost time."""
_USUAL_NEIGHBOURS = {False: 5, True: 1}
"""On each side, by whether the model is the fast one. A live stream takes one more."""


def _dither(rows: slice, columns: slice) -> Array:
    """Offsets that are spread evenly from -0.5 to 0.5 in every small area (the R2 sequence)."""
    down, across = np.ogrid[rows, columns]
    return (0.998 * ((0.7548776662 * across + 0.5698402910 * down) % 1 - 0.5))[..., None]


class MeteredDenoise(Operation[DenoiseOptions]):
    """Each group of channels stands alone, and so does each page unless it has neighbours."""

    def restore(self, step: Step) -> Restored:
        return self._restored(Measured(step, self.model, self.options), {})

    def restore_all(self, steps: Iterator[Step]) -> Iterator[Restored]:
        description, is_live = self.model.description, self.source.page_count is None
        count = self.options.neighbours
        if count is None:
            count = _USUAL_NEIGHBOURS[description.is_fast] + is_live if self.source.is_video else 0
        if not count or self.source.page_count == 1:
            return super().restore_all(steps)
        from denoisenet.inference.merging import with_neighbours

        meter, threads = self.model, self.model.threads
        is_overlapped = threads > 1 and not is_live
        if is_overlapped:  # the merges get a core; a network that shared it would mostly wait
            meter, self.model = (
                Model(description, meter.device, share) for share in (1, threads - 1)
            )
        pages = (Measured(step, meter, self.options) for step in steps)
        reach = count, 0 if is_live else count
        merged = with_neighbours(
            pages, self.source.axes, *reach, quick=description.is_fast, threads=threads
        )
        return itertools.starmap(self._restored, ahead(merged, 2) if is_overlapped else merged)

    def _restored(self, measured: Measured, merges: dict[int, Merged | None]) -> Restored:
        page, step, geometry = measured.page, measured.step, self.model.geometry
        if page.pixels.nbytes > _CROWDED_BYTES:
            geometry = dataclasses.replace(geometry, tile=geometry.tile * 5 // 8)

        def plan(channels: slice) -> list[Tile]:
            if channels.start not in measured.groups:
                return []
            rows, columns = measured.groups[channels.start][0].area
            size = rows.stop - rows.start, columns.stop - columns.start
            return tiles(*size, geometry, rows.start, columns.start)

        def patches(channels: slice, plan: list[Tile]) -> Iterator[Patch]:
            return self._patches(*measured.groups[channels.start], merges.get(channels.start), plan)

        pixels = over_tiles(page, geometry, patches, step.advance, plan_for=plan)
        level = max((reading.level for _, reading in measured.groups.values()), default=0.0)
        under_rounding = page.pixels.dtype.kind != "f" and level < 0.5
        findings = {"noise": 0.0 if under_rounding else level} if self.options.strength else {}
        return Restored(dataclasses.replace(step.page, pixels=pixels), findings=findings)

    def _patches(
        self, sample: Sample, reading: Reading, merged: Merged | None, plan: list[Tile]
    ) -> Iterator[Patch]:
        page, low = sample.page, reading.bounds[0]
        is_counts = sample.is_counts
        span = (reading.knots[-2] - reading.knots[0])[: len(low)] * reading.unit
        # Plain rounding to a few levels would move the local mean, and draw contours.
        dithers = page.pixels.dtype.kind != "f" and (is_counts or span.max() < _FEW_LEVELS)

        @functools.lru_cache(maxsize=int(is_counts))
        def patch(index: int) -> Patch:
            return self._patch(sample, reading, merged, plan[index], keep_flat=not is_counts)

        totals, size = np.zeros((2, len(low))), np.float64(page.pixels.size)
        for index, tile in enumerate(plan if is_counts else []):
            sides = page.pixels[*tile.write, sample.channels], patch(index).values
            totals += [
                np.sum(side / size - low / size, (0, 1), where=patch(index).where) for side in sides
            ]
        for index, tile in enumerate(plan):
            values, where = patch(index)
            if is_counts:  # each photon stays in the picture
                values = low + (values - low) * np.divide(*np.where(totals[1] > 0, totals, 1))
                np.minimum(values, reading.bounds[1], out=values)
            if dithers:
                own = (
                    slice(s.start - a.start, s.stop - a.start)
                    for s, a in zip(tile.write, sample.area, strict=True)
                )
                values += _dither(*own)
            yield Patch(values, where)

    def _patch(
        self,
        sample: Sample,
        reading: Reading,
        merged: Merged | None,
        tile: Tile,
        *,
        keep_flat: bool,
    ) -> Patch:
        page, channels = sample.page, sample.channels
        raw, where = tile.cut(page.pixels[..., channels]), EVERYWHERE
        if keep_flat and (flat := content.flat_areas(raw)) is not None:
            where = ~flat[*tile.keep, None]
        if page.may_have_gaps:
            valid = page.valid(lambda array: array[tile.rows.read, tile.columns.read, channels])
            if not valid.all():
                valid = tile.padded(valid)
                raw, where = filled(raw, valid), where & valid[tile.keep]
        top, left = (span.read.start - span.padding[0] + MARGIN for span in tile)
        size = [side - 2 * MARGIN for side in raw.shape[:2]]
        place = reading.place_at(top - sample.area[0].start, left - sample.area[1].start, *size)
        if merged:
            image, reading = with_channels(tile.cut(merged.values), 3), merged.reading
            place *= merged.left_at(top, left, *size)
        else:
            image = in_units(raw, reading.middle, reading.unit)
        rows, columns = (slice(part.start - MARGIN, part.stop - MARGIN) for part in tile.keep)

        def removed(strength: float) -> Array:
            noise = self.model.run(
                "noise_and_impulses" if reading.has_impulses else "noise",
                image=image[None],
                knots=reading.knots[None],
                variances=reading.variances[None] * np.float32(max(strength, 1) ** 2),
                place=np.ascontiguousarray(place)[None, ..., None],
                spectrum=reading.spectrum[None],
            )["noise"][0, rows, columns]
            noise = noise if raw.shape[2] == 3 else noise @ CHANNEL_MEAN
            if merged:
                own = in_units(raw[tile.keep], reading.middle, reading.unit, spread=False)
                noise += np.subtract(own, merged.values[tile.write], out=own)
            noise = noise.astype(working_type(raw, reading.unit), copy=False)
            noise *= along_rows(reading.unit * min(strength, 1), noise)
            return noise

        with np.errstate(over="ignore", invalid="ignore"):
            noise = removed(self.options.strength)
            if self.options.colour_strength != 1 and raw.shape[2] == 3:
                colour = removed(self.options.strength * self.options.colour_strength)
                noise = colour + (noise - colour) @ CHANNEL_MEAN
            values = np.subtract(raw[tile.keep], noise, out=noise)
        np.maximum(values, along_rows(reading.bounds[0], values), out=values)
        np.minimum(values, along_rows(reading.bounds[1], values), out=values)
        return Patch(values, where)

    @classmethod
    def summary(cls, findings: Sequence[Findings]) -> str:
        levels = [found["noise"] for found in findings if found]
        if not any(levels):
            return "found next to no noise" if levels else ""
        level = np.median([level for level in levels if level])
        return f"found noise of about {level:.3g} (RMS, in the file's own values)"
