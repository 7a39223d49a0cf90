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
from denoisenet.image.page import Page
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.metering import (
    Merged,
    Reading,
    Sample,
    along_rows,
    in_units,
    measure,
    working_type,
)
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Findings, Operation, Restored, Step
from denoisenet.inference.sequence import windows
from denoisenet.inference.tile_loop import EVERYWHERE, Patch, over_tiles
from denoisenet.inference.tiling import Tile, tiles

_FEW_LEVELS = 40
_CROWDED_BYTES = 300 << 20
"""Beside a larger page, smaller tiles save more memory than they cost time."""
_NEXT_TO_NONE = 0.2
"""Noise of less prominence stays, as removing it would cost as much as it gains."""


def _measurements(page: Page) -> Page:
    """Marks as missing what lies under alpha 0, unless that is all, and any fill value."""
    masks = [] if page.missing is None else [page.missing]
    if page.alpha:
        hidden = page.pixels[..., page.alpha[0], None] == 0
        masks += [hidden] if hidden.any() and not hidden.all() else []
    page = dataclasses.replace(
        page, missing=functools.reduce(np.logical_or, masks) if masks else None
    )
    if (fills := content.fill_areas(page)) is not None:
        return dataclasses.replace(page, missing=functools.reduce(np.logical_or, masks, fills))
    return page


def _dither(rows: slice, columns: slice) -> Array:
    """Offsets that are spread evenly from -0.5 to 0.5 in every small area (the R2 sequence)."""
    down, across = np.ogrid[rows, columns]
    return (0.998 * ((0.7548776662 * across + 0.5698402910 * down) % 1 - 0.5))[..., None]


class _Measured:
    """A page, and the noise of each group of its channels that has any."""

    def __init__(self, step: Step, model: Model, options: DenoiseOptions) -> None:
        self.step, self.page = step, _measurements(step.page)
        self.groups: dict[int, tuple[Sample, Reading]] = {}
        """By their first channel."""
        most = max(1, options.strength * max(1, options.colour_strength))
        for _, channels in self.page.varied_groups() if options.strength else ():
            sample = Sample(self.page, content.inside_borders(self.page, channels), channels)
            if not content.is_drawn(*sample.examined):
                reading = measure(model, sample)
                if most * reading.prominence >= _NEXT_TO_NONE or reading.has_impulses:
                    self.groups[channels.start] = sample, reading


class MeteredDenoise(Operation[DenoiseOptions]):
    """Each group of channels stands alone, and so does each page unless it has neighbours."""

    def restore(self, step: Step) -> Restored:
        return self._restored(_Measured(step, self.model, self.options), {})

    def restore_all(self, steps: Iterator[Step]) -> Iterator[Restored]:
        count = self.options.neighbours
        if count is None:
            count = self.model.description.usual_neighbours * self.source.is_video
        if not count or self.source.page_count == 1:
            return super().restore_all(steps)
        if not self.source.page_count or self.model.threads == 1:
            return itertools.starmap(self._restored, self._with_merges(steps, count, self.model))
        # The merges get a core. A network that shared it would spend its time waiting.
        meter, self.model = (
            Model(self.model.description, self.model.device, threads)
            for threads in (1, self.model.threads - 1)
        )
        return itertools.starmap(self._restored, ahead(self._with_merges(steps, count, meter), 2))

    def _with_merges(
        self, steps: Iterator[Step], count: int, meter: Model
    ) -> Iterator[tuple[_Measured, dict[int, Merged | None]]]:
        from denoisenet.inference.frame import Frame
        from denoisenet.inference.merging import merge

        def prepared(step: Step) -> tuple[_Measured, dict[int, Frame]]:
            measured = _Measured(step, meter, self.options)
            return measured, {
                first: Frame(sample, reading, quick=count == 1)
                for first, (sample, reading) in measured.groups.items()
                if not reading.has_impulses  # a mean would smear them
            }

        reach = (count, count) if self.source.page_count else (2 * count, 0)
        for (measured, frames), around in windows(map(prepared, steps), self.source.axes, *reach):
            merges = {
                first: merge(frame, {at: f[first] for at, (_, f) in around.items() if first in f})
                for first, frame in frames.items()
            }
            yield measured, merges

    def _restored(self, measured: _Measured, merges: dict[int, Merged | None]) -> Restored:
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
