"""What the inpainter's network, its operation and its training agree on."""

MARK_KINDS = ("text", "scratches", "dust")
CELL = 8
"""The side, in pixels, of the cells in which marks are named and evidence is weighed."""
LEAST_BELIEF = 0.6
"""A pixel is repaired if the chance of a mark passes this, there or right beside it."""
HIDDEN = -1.0
"""The belief that hides a pixel from the filler."""
HOLE_RIM = 10
"""The filler sees this far into a hole. The rest is first filled in a smaller copy."""
