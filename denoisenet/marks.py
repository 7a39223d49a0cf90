"""What the inpainter's network, its operation and its training agree on."""

from typing import NamedTuple

from denoisenet.arrays import Array

MARK_KINDS = ("text", "scratches", "dust")
CELL = 8
"""The side, in pixels, of the cells in which marks are named and evidence is weighed."""
LEAST_BELIEF = 0.6
"""A pixel is repaired if the chance of a mark passes this, there or right beside it."""
HIDDEN = -1.0
"""The belief that hides a pixel from the filler."""
HOLE_RIM = 10
"""The filler sees this far into a hole. The rest is first filled in a smaller copy."""


class Marks(NamedTuple):
    """HxW arrays. The first two hold bytes, in which 255 stands for 1."""

    belief: Array
    opacity: Array
    exact: Array
    """True at hard-edged marks, which hide their own pixels and touch no others."""

    def cores(self) -> Array:
        return self.belief > 255 * LEAST_BELIEF
