"""Scores a model on pairs of clean and damaged files."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from denoisenet import folders, metrics
from denoisenet.arrays import Array
from denoisenet.datasets.sources import paired_pages
from denoisenet.errors import DenoisenetError, naming
from denoisenet.image.levels import type_levels
from denoisenet.image.page import Page, Source
from denoisenet.inference.model import Model
from denoisenet.inference.stream import Treatment, options_for
from denoisenet.io.formats import open_image
from denoisenet.io.picture import Picture

COLUMNS = ("psnr_before", "psnr_after", "ssim_before", "ssim_after")


def evaluate(clean: Path, noisy: Path, model: Model, peak: float | None = None) -> dict[str, Any]:
    """`images` holds a row for each pair (a stack's pages are averaged), and `mean` their mean.

    `peak` defaults to the range of an 8-bit type, else to that of the clean file's values.
    """
    rows, treatment = [], Treatment(model, options_for(model))
    for name, clean_path, noisy_path in tqdm(
        folders.matched(clean, noisy), unit="file", leave=False, disable=None
    ):
        scores = list(_page_scores(_opened(clean_path), _opened(noisy_path), treatment, peak))
        if not scores:
            raise DenoisenetError(f"{clean_path} and {noisy_path} share no valid pixel")
        rows.append(
            {"name": name, **dict(zip(COLUMNS, np.mean(scores, axis=0).tolist(), strict=True))}
        )
    return {"images": rows, "mean": {c: float(np.mean([row[c] for row in rows])) for c in COLUMNS}}


def _opened(path: Path) -> Picture:
    """Scoring goes through a file more than once, so a single page is kept decoded."""
    picture = open_image(path)
    if picture.page_count > 1:
        return picture
    return dataclasses.replace(picture, pages=list(picture.pages()).__iter__)


def _colours(page: Page) -> Array:
    return np.delete(page.pixels, page.alpha, axis=2)


def _valid(page: Page) -> Array:
    return np.delete(page.valid(), page.alpha, axis=2)


def _peak(clean: Picture) -> float:
    ends: list[float] = []
    for page in clean.pages():
        if levels := type_levels(page):
            return levels.white - levels.black
        values = _colours(page)[_valid(page)]
        ends += [float(values.min()), float(values.max())] if values.size else []
    return (max(ends, default=0) - min(ends, default=0)) or 1.0


def _page_scores(
    clean: Picture, noisy: Picture, treatment: Treatment, peak: float | None
) -> Iterator[list[float]]:
    peak, results = peak or _peak(clean), treatment.restore(Source(noisy.pages, noisy.page_count))
    for target, page in paired_pages(clean, noisy):
        with naming(noisy.path):
            after = _colours(next(results).page)
        truth, before, valid = _colours(target), _colours(page), _valid(target) & _valid(page)
        if not valid.any():
            continue
        yield [metrics.psnr(truth[valid], other[valid], peak) for other in (before, after)] + [
            metrics.ssim(truth, other, peak, valid) for other in (before, after)
        ]
