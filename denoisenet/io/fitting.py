"""What a format can hold, and how a page is fitted to it."""

import dataclasses
import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoisenet.errors import needs_extra
from denoisenet.image.page import Page
from denoisenet.image.precision import stretched
from denoisenet.io.picture import Picture

METADATA_NAMES = {"exif": "EXIF", "icc": "ICC profile", "xmp": "XMP", "dpi": "resolution"}


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    """A regular expression for the start of such a file."""
    reader: str
    writer: str
    """Each is `module:function` in this package, and is imported when it is first used.

    A writer may return the names of what it had to leave out.
    """
    layouts: tuple[str, ...] = ()
    """Empty: any channels, any type and any number of pages."""
    types: tuple[str, ...] = ("uint8",)
    tops: tuple[int, ...] = ()
    """The largest values of the depths that it holds besides those of `types`."""
    has_pages: bool = False
    metadata: tuple[str, ...] = tuple(METADATA_NAMES)
    longest_side: int = 2**31 - 1
    qualities: tuple[int, int | None] | None = None
    """For lossy input: after `denoise`, and after `inpaint`. None is the best that it has."""
    extra: str = ""
    """The extra that installs its library, if the default install lacks it."""

    def recognises(self, head: bytes) -> bool:
        return bool(self.signature and re.match(self.signature, head, re.DOTALL))

    def load(self, function: str) -> Callable[..., Any]:
        module, _, name = function.partition(":")
        with needs_extra(self.extra):
            return getattr(importlib.import_module(f"denoisenet.io.{module}"), name)

    def lacks(self, page: Page, count: int, dtype: str | None = None) -> str | None:
        """What it can't hold of `count` such pages, once they are of `dtype`."""
        if not self.layouts:
            return None
        dtype, layout = dtype or page.pixels.dtype.name, _layout(page)
        is_held = dtype in self.types or (page.top in self.tops and dtype == page.pixels.dtype)
        problems = {
            f"{count} pages": count > 1 and not self.has_pages,
            layout: layout not in self.layouts,
            f"{dtype} samples": not is_held,
            f"a side over {self.longest_side} pixels": max(page.pixels.shape[:2])
            > self.longest_side,
        }
        return next((problem for problem, present in problems.items() if present), None)

    def fitted(self, page: Page, source: Picture) -> Page:
        """Restates what only the source's format can express: odd depths, and orientation."""
        if self.name == source.format:
            return page
        page = dataclasses.replace(page, native=None)
        if "exif" not in self.metadata or not source.metadata.exif:
            page = dataclasses.replace(page, orientation=1)
        if not page.top or page.top in self.tops or self.name == "PNM":
            return page
        # A photograph's white stays white. Deeper counts from an instrument stay counts.
        if self.name not in ("NumPy", "FITS") and (page.pixels.dtype == np.uint8 or page.levels):
            return stretched(page, page.pixels.dtype.name)
        return dataclasses.replace(page, top=None)


def _layout(page: Page) -> str:
    colours = page.pixels.shape[2] - len(page.alpha)
    known = {("bands", 1): "grey", ("rgb", 3): "RGB", ("cmyk", 4): "CMYK"}
    alpha = " with premultiplied alpha" if page.premultiplied else " with alpha" * len(page.alpha)
    return known.get((page.model, colours), f"{colours} bands") + alpha
