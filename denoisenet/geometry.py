"""What a caller must know about a model's input in order to pad and tile it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Geometry:
    channels: int
    """1 or 3. Other images are spread over that many channels."""
    multiple: int = 1
    """Heights, widths and tile offsets are multiples of this."""
    border: int = 0
    """Mirrored pixels that the model needs around the image."""
    overlap: int = 0
    """Pixels of context that a tile needs on each side."""
    tile: int = 1024
    """The longest tile side, without overlap, that keeps memory modest."""
    size: tuple[int, int] | None = None
    """Height and width, for a model that takes one size only."""
    finds_marks: bool = False
    """The model has one more channel: a mask in, and the mask that it used out."""
    fill_overlap: int = 0
    """The smaller overlap of an inpainter's filler, where that runs apart from its finder."""
    takes_grey: bool = False
    """Grey need not be spread over three channels."""


FIND_MARKS = -1.0
"""The value of the mask channel that asks a model to find the marks itself."""
DEFAULT_SIGNATURE = "serving_default"
"""The signature that takes `image` and returns `restored`."""

CELL = 16
"""The side of the squares whose statistics the noise meter reads."""
STEP = 4
"""The side of the squares that each get one noise level."""
MARGIN = 4
"""Pixels that the metered denoiser reads around those that it restores."""
SCALES = 4
"""Of a noise spectrum. Each has three bands of luma, then three of chroma."""
