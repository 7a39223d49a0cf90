"""Finds which of a page's values are measurements, and which of its channels have noise."""

import dataclasses
import functools

import numpy as np

from denoisenet.image import content
from denoisenet.image.page import Page
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.metering import Reading, Sample, measure
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Step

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


class Measured:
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
