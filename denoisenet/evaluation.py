"""Scores a model on pairs of clean and damaged files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from denoisenet import folders, metrics
from denoisenet.datasets.sources import paired_pages
from denoisenet.errors import DenoisenetError, naming
from denoisenet.image.levels import FileLevels, type_levels
from denoisenet.image.page import Page
from denoisenet.inference.restorer import Restorer
from denoisenet.io.formats import open_image
from denoisenet.io.picture import Picture

COLUMNS = ("psnr_before", "psnr_after", "ssim_before", "ssim_after")


def evaluate(
    clean: Path, noisy: Path, restorer: Restorer, peak: float | None = None
) -> dict[str, Any]:
    """`images` holds a row for each pair (a stack's pages are averaged), and `mean` their mean.

    `peak` defaults to the range of an 8-bit type, else to that of the clean file's values.
    """
    rows = []
    for name, clean_path, noisy_path in tqdm(
        folders.matched(clean, noisy), unit="file", leave=False, disable=None
    ):
        scores = list(_page_scores(open_image(clean_path), open_image(noisy_path), restorer, peak))
        if not scores:
            raise DenoisenetError(f"{clean_path} and {noisy_path} share no valid pixel")
        rows.append(
            {"name": name, **dict(zip(COLUMNS, np.mean(scores, axis=0).tolist(), strict=True))}
        )
    return {"images": rows, "mean": {c: float(np.mean([row[c] for row in rows])) for c in COLUMNS}}


def _colours(page: Page) -> Any:
    return np.delete(page.pixels, page.alpha, axis=2)


def _peak(clean: Picture) -> float:
    ends: list[float] = []
    for page in clean.pages():
        if levels := type_levels(page):
            return levels.white - levels.black
        values = _colours(page)[page.valid(_colours(page))]
        ends += [float(values.min()), float(values.max())] if values.size else []
    return (max(ends, default=0) - min(ends, default=0)) or 1.0


def _page_scores(
    clean: Picture, noisy: Picture, restorer: Restorer, peak: float | None
) -> Iterator[list[float]]:
    levels, peak = FileLevels(noisy.pages, noisy.page_count), peak or _peak(clean)
    for target, page in paired_pages(clean, noisy):
        truth, before = _colours(target), _colours(page)
        valid = target.valid(truth) & page.valid(before)
        if not valid.any():
            continue
        with naming(noisy.path):
            if restorer.engine.geometry.finds_marks:
                after = _colours(restorer.inpaint_page(page, levels.of(page))[0])
            else:
                after = _colours(restorer.denoise_page(page, levels.of(page)))
        yield [metrics.psnr(truth[valid], other[valid], peak) for other in (before, after)] + [
            metrics.ssim(truth, other, peak, valid) for other in (before, after)
        ]
