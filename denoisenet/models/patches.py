"""Cuts images into overlapping patches and blends them back, inside the graph.

An image is seen as a grid of stride x stride cells, and a patch as a square of cells, so that
both directions are a few whole-array shifts. Sides must be multiples of the stride.
"""

import itertools

import numpy as np
from keras import ops

from denoisenet.arrays import Array, Tensor
from denoisenet.geometry import Geometry
from denoisenet.models.shuffle import depth_to_space, space_to_depth


def hann(size: int) -> Array:
    """A square window that is nowhere zero."""
    line = np.hanning(size + 2)[1:-1]
    return np.outer(line, line)


class PatchGrid:
    """Patches are flat vectors, ordered by row, column and channel."""

    def __init__(self, size: int, stride: int, channels: int, window: Array) -> None:
        self.stride, self.channels = stride, channels
        self.cells = -(-size // stride)
        self.border = (self.cells - 1) * stride
        """Blending is complete only this far from the edge."""
        span = self.cells * stride
        order = np.arange(span * span * channels).reshape(
            self.cells, self.cells, stride, stride, channels
        )
        by_pixel = order.transpose(0, 2, 1, 3, 4).reshape(span, span, channels)
        self._from_cells = by_pixel[:size, :size].ravel()
        self._to_cells = np.zeros(order.size, int)
        self._to_cells[self._from_cells] = np.arange(self._from_cells.size)
        weights = np.zeros((self.cells**2, stride * stride * channels))
        weights.flat[self._from_cells] = np.repeat(window.ravel(), channels)
        self._weights = (weights / weights.sum(axis=0)).astype(np.float32).ravel()

    def geometry(self, tile: int) -> Geometry:
        """That of a model which treats every patch alike."""
        return Geometry(self.channels, self.stride, self.border, self.border, tile)

    def extract(self, images: Tensor) -> Tensor:
        """NxHxWxC to N x rows x columns x patch."""
        grid = space_to_depth(images, self.stride) if self.stride > 1 else images
        ends = [offset + 1 - self.cells or None for offset in range(self.cells)]
        grid = ops.concatenate([grid[:, :, i:end] for i, end in enumerate(ends)], axis=3)
        grid = ops.concatenate([grid[:, i:end] for i, end in enumerate(ends)], axis=3)
        return ops.take(grid, self._from_cells, axis=3)

    def blend(self, patches: Tensor) -> Tensor:
        """The window-weighted average of the patches that cover each pixel."""
        weighted = ops.take(patches, self._to_cells, axis=3) * self._weights
        last = self.cells - 1
        for axis in (1, 2):
            shifted = []
            for offset, part in enumerate(ops.split(weighted, self.cells, axis=3)):
                padding = [(0, 0)] * 4
                padding[axis] = (offset, last - offset)
                shifted.append(ops.pad(part, padding))
            *_, weighted = itertools.accumulate(shifted)
        return depth_to_space(weighted, self.stride) if self.stride > 1 else weighted
