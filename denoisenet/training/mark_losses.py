"""What the inpainter's finder and filler minimise."""

from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.marks import HIDDEN
from denoisenet.models.retoucher import Retoucher

_CELL = 16
_GIVEN_SHARE = 0.35
_PLAIN_CHANGE = 0.06
"""A mark that changes a pixel by less may well be invisible, so to miss it costs less."""


def _mean(values: Tensor) -> Tensor:
    return ops.mean(values, axis=(1, 2, 3))


def _widened(mask: Tensor, window: int) -> Tensor:
    return ops.max_pool(mask, window, 1, "same")


def _blurred(plane: Tensor, window: int) -> Tensor:
    margin = (window // 2, window // 2)
    padded = ops.pad(plane, ((0, 0), margin, margin, (0, 0)), "symmetric")
    return ops.average_pool(padded, window, 1)


def _cell_peaks(values: Tensor) -> Tensor:
    _, height, width, _ = values.shape
    cells = ops.reshape(values, (-1, height // _CELL, _CELL, width // _CELL, _CELL, 1))
    return ops.max(cells, axis=(2, 4))


def _finding(
    found: Tensor, marks: Tensor, kind: Tensor, opacity: Tensor, change: Tensor
) -> dict[str, Tensor]:
    odds, opacity_odds, kinds = ops.split(found, [1, 2], axis=3)
    worth = marks * ops.clip(change / _PLAIN_CHANGE, 0.25, 1)
    # A thin mark has few pixels, so each counts for more.
    cost = worth * (0.8 + 2.5 * change) * 0.7 / (0.25 + _blurred(marks, 13))
    pixels = cost * ops.softplus(-odds) + (1 - marks) * ops.softplus(odds)
    # Each cell's surest pixel is judged too: one false alarm spoils a clean picture, and a speck
    # of dust is too few pixels to count otherwise.
    peaks, has_mark = _cell_peaks(odds), _cell_peaks(marks)
    shows = ops.cast(_cell_peaks(marks * change) > _PLAIN_CHANGE, "float32")
    cells = shows * ops.softplus(-peaks) + 1.5 * (1 - has_mark) * ops.softplus(peaks)
    is_kind = ops.cast(ops.equal(kind, ops.arange(1, 4, dtype="float32")), "float32")
    naming = -ops.sum(is_kind * ops.log_softmax(kinds), axis=3, keepdims=True)
    area = _mean(worth) + 0.02
    return {
        # The root keeps a few wide, faint marks from drowning all other samples.
        "pixels": 0.5 * ops.sqrt(_mean(pixels) + 0.01),
        "cells": 0.2 * _mean(cells),
        "kinds": 0.015 * _mean(worth * naming) / area,
        "opacity": 0.08 * _mean(worth * ops.abs(ops.sigmoid(opacity_odds) - opacity)) / area,
    }


def mark_losses(
    model: Retoucher,
    marked: Tensor,
    clean: Tensor,
    kind: Tensor,
    opacity: Tensor,
    given: Tensor,
    chances: Tensor,
    ink: Tensor,
) -> dict[str, Tensor]:
    """Each sample's losses, with their sum as "loss". The batch is of `datasets.marked.Sample`."""
    marked, clean, opacity, chances, ink = (
        ops.cast(part, "float32") / 255 for part in (marked, clean, opacity, chances, ink)
    )
    kind, given = ops.cast(kind, "float32"), ops.cast(given, "float32")
    marks, found = ops.minimum(kind, 1), model.find(marked, ink)
    change = ops.max(ops.abs(marked - clean), axis=3, keepdims=True)
    losses = _finding(found, marks, kind, opacity, change)

    # The filler meets what it will in use: shifted odds, and wide marks found at a coarser scale.
    found, is_unknown = ops.stop_gradient(found), 1 - ink[..., 3:]
    belief = ops.sigmoid(found[..., :1] + (3 * chances[..., :1] - 1) * is_unknown)
    seen_opacity = ops.sigmoid(found[..., 1:2])
    wide = _widened(-_widened(-marks, 7), 7) * ops.cast(chances[..., 1:] < 0.3, "float32")
    wide *= is_unknown
    wide, blurred_opacity = (_blurred(part, 5) for part in (wide, opacity))
    seen_opacity = ops.where(wide > belief, blurred_opacity, seen_opacity)
    belief = ops.maximum(belief, wide)
    # False alarms count little, so that the filler does as it is told.
    counted = _widened(ops.cast(belief > 0.2, "float32"), 5) * ops.maximum(
        1 - 0.85 * is_unknown, _widened(marks, 5)
    )
    # Some samples are filled under the user's mask instead.
    is_given = chances[..., 1:] > 1 - _GIVEN_SHARE * is_unknown
    belief, counted = (
        ops.where(is_given, HIDDEN * given, belief),
        ops.where(is_given, given, counted),
    )
    error = model.fill(marked, belief, seen_opacity) - clean
    fills = ops.sqrt(_mean(counted * ops.square(error)) + 4e-6) + _mean(counted * ops.abs(error))
    losses["fill"] = 3 * fills
    return {"loss": sum(losses.values()), **losses}
