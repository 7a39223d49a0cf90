"""The shipped denoisers: a meter reads the noise, and a pyramid that is told it removes it."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.errors import DenoisenetError
from denoisenet.geometry import CELL, MARGIN, STEP, Geometry
from denoisenet.models.base import ImageModel, Signature, mirror
from denoisenet.models.int8 import FLOAT, MARKED
from denoisenet.models.meter import Meter, cell_statistics, value_bounds
from denoisenet.models.profile import KNOTS, SPECTRUM_SIZE, Profile
from denoisenet.models.pyramid import Pyramid


@keras.saving.register_keras_serializable("denoisenet")
class MeteredDenoiser(ImageModel):
    """Takes values on any scale. `widths` and `blocks` are those of `Pyramid`."""

    interface = "metered"
    any_scale = True
    has_int8 = True

    def __init__(
        self,
        widths: Sequence[int] = (48, 80, 128),
        blocks: Sequence[Sequence[int]] = ((1, 2), (1, 1), (1, 1)),
        **kwargs: Any,
    ) -> None:
        if len(widths) != len(blocks):
            raise DenoisenetError(f"--widths must be {len(blocks)} numbers for this network")
        super().__init__({"widths": tuple(widths), "blocks": tuple(map(tuple, blocks))}, **kwargs)
        self.meter = Meter()
        self.pyramid = Pyramid(widths, blocks)
        self.geometry = Geometry(3, Pyramid.multiple, MARGIN, self.pyramid.reach, tile=1024)
        self.built = True

    def signatures(self) -> dict[str, Signature]:
        def meter(cells: Tensor, usable: Tensor, bounds: Tensor) -> dict[str, Tensor]:
            return self.meter.read(cell_statistics(cells), usable, bounds)._asdict()

        def noise(impulses: bool) -> Callable[..., dict[str, Tensor]]:
            return lambda image, **told: {
                "noise": self.pyramid.noise(image, Profile(None, **told), MARKED, impulses=impulses)
            }

        picture, grid, curve = (1, None, None, 3), (1, None, None, 1), (1, KNOTS, 3)
        told = {"knots": curve, "variances": curve, "place": grid, "spectrum": (1, SPECTRUM_SIZE)}
        return {
            "meter": Signature(meter, {"cells": picture, "usable": grid, "bounds": (1, 2, 3)}),
            "noise": Signature(noise(False), {"image": picture, **told}),
            "noise_and_impulses": Signature(noise(True), {"image": picture, **told}),
        }

    def restore(self, tiles: Tensor) -> Tensor:
        """Each image, of any size, is measured by itself."""
        _, height, width, _ = ops.shape(tiles)
        cells = padded = tiles
        for axis, size in ((1, height), (2, width)):
            whole_cells = ops.maximum(size // CELL, 1) * CELL
            cells = ops.take(
                mirror(cells, axis, 0, CELL), ops.arange(whole_cells, dtype="int32"), axis
            )
            padded = mirror(padded, axis, MARGIN, Pyramid.multiple)
        statistics = cell_statistics(cells)
        bounds = value_bounds(tiles)
        read = self.meter.read(statistics, ops.ones_like(statistics[..., :1]), bounds)
        place = read.place
        for axis in (1, 2):
            squares = ops.arange((ops.shape(padded)[axis] - 2 * MARGIN) // STEP, dtype="int32")
            nearest = ops.minimum(squares // (CELL // STEP), ops.shape(place)[axis] - 1)
            place = ops.take(place, nearest, axis)
        padded, told = Profile(*map(ops.stop_gradient, read._replace(place=place))).in_units(padded)
        noise = self.pyramid.noise(padded, told, FLOAT)[:, :height, :width]
        low, high = bounds[:, None, :1], bounds[:, None, 1:]
        return ops.minimum(ops.maximum(tiles - noise * told.unit[:, None, None], low), high)

    def _any_size(self, images: Tensor) -> Tensor:
        return self.restore(images)
