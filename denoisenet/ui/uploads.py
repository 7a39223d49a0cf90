"""The user's files, and the one that is on show."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from denoisenet.image.page import Source
from denoisenet.inference.stream import Treatment
from denoisenet.io.formats import open_image
from denoisenet.text import printable
from denoisenet.ui import display

_CONTEXT = 1024, 1024
"""More than a preview shows, since the denoiser measures the noise in all that it is given."""


class Upload(NamedTuple):
    path: Path
    name: str
    """As on the user's disk. Gradio's copy has lost some characters."""


def uploads(paths: Sequence[str], names: Sequence[str]) -> list[Upload]:
    """A name that comes twice gets a number, so that no result replaces another."""
    taken: dict[str, Upload] = {}
    for path, given in zip(paths, names, strict=True):
        name = re.sub(r"[/\\]", "_", printable(given))
        (stem, suffix), count = os.path.splitext(name), 1
        while name.casefold() in taken:
            count += 1
            name = f"{stem} ({count}){suffix}"
        taken[name.casefold()] = Upload(Path(path), name)
    return list(taken.values())


class Shown:
    """A file's first page, and that of its result, with the same stretch."""

    def __init__(self, upload: Upload) -> None:
        self.upload, self.picture = upload, open_image(upload.path)
        self.page = next(self.picture.pages())
        self._look = display.stretch(self.page), self.picture.metadata.icc
        self.image = display.rendered(self.page, *self._look)
        self.after: Image.Image | None = None
        self._result: Path | None = None

    def caption(self) -> str:
        count = self.picture.page_count
        pages = f", the first of {count} pages" if count > 1 else ""
        size = f"{self.image.width}x{self.image.height}"
        return f"{self.upload.name}: {size}, {self.page.pixels.dtype}{pages}"

    def set_result(self, path: Path | None) -> bool:
        """Reads `after` from that file. Returns whether it is another than before."""
        if path == self._result:
            return False
        self.after = display.rendered(next(open_image(path).pages()), *self._look) if path else None
        self._result = path
        return True

    def preview(self, treatment: Treatment, box: display.Box) -> Image.Image:
        centre = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        left, top, right, bottom = display.around(centre, _CONTEXT, self.image.size)
        page, area = self.page, (slice(top, bottom), slice(left, right))
        missing = None if page.missing is None else page.missing[area]
        part = dataclasses.replace(page, pixels=page.pixels[area], missing=missing)
        restored = next(treatment.restore(Source(lambda: iter([part]), 1)))
        image = display.rendered(restored.page, *self._look)
        return image.crop((box[0] - left, box[1] - top, box[2] - left, box[3] - top))
