"""Draws the brush's strokes on a mask, at the picture's full size."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from PIL import Image, ImageDraw

from denoisenet.arrays import Array
from denoisenet.ui.display import Place


class Stroke(TypedDict):
    """In the pixels of the upright picture, whose top left corner is at 0, 0."""

    erases: bool
    width: float
    points: list[Place]


def painted(mask: Array, strokes: Sequence[Stroke]) -> Array:
    canvas = Image.fromarray(mask).copy()
    draw = ImageDraw.Draw(canvas)
    for stroke in strokes:
        ink, width = 0 if stroke["erases"] else 255, max(1, round(stroke["width"]))
        points = [(int(x), int(y)) for x, y in stroke["points"]]
        draw.line(points * (1 + (len(points) == 1)), ink, width)
        for point in points:
            draw.circle(point, (width - 1) // 2, ink)
    return np.asarray(canvas) != 0
