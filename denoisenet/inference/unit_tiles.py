"""Tiles for the models that see black as 0 and white as 1: the interfaces `plain` and `marks`."""

from typing import NamedTuple

import numpy as np

from denoisenet.arrays import CHANNEL_MEAN, Array, with_channels
from denoisenet.geometry import FIND_MARKS
from denoisenet.image.gaps import filled
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page
from denoisenet.inference.model import Model
from denoisenet.inference.tile_loop import EVERYWHERE
from denoisenet.inference.tiling import Tile


class UnitTile(NamedTuple):
    unit: Array
    """The padded tile, from 0 to 1, with its gaps filled."""
    raw: Array
    """The kept part, as the page holds it."""
    valid: Array
    """Where `raw` holds measurements."""


def unit_tile(page: Page, channels: slice, tile: Tile, levels: Levels) -> UnitTile:
    raw = tile.cut(page.pixels)[..., channels]
    unit, valid = levels.to_unit(raw), EVERYWHERE
    if page.may_have_gaps:
        valid = page.valid(lambda array: tile.cut(array)[..., channels])
        unit = unit if valid.all() else filled(unit, valid)
        valid = valid[tile.keep]
    return UnitTile(np.clip(unit, 0, 1, out=unit), raw[tile.keep], valid)


def run_tile(model: Model, tile: Array, mask: Array | None = None) -> tuple[Array, Array | None]:
    """Fits a grey or RGB tile to the model's channels. Also returns the mask that it used."""
    geometry, grey = model.geometry, tile.shape[2] == 1

    def run(image: Array) -> Array:
        return model.run(image=image[None])["restored"][0]

    if geometry.takes_grey:
        return run(tile), None
    if geometry.channels == 1:
        return np.dstack([run(plane) for plane in np.split(tile, tile.shape[2], 2)]), None
    tile = with_channels(tile, 3)
    if geometry.finds_marks:
        given = np.full(tile.shape[:2], FIND_MARKS, np.float32) if mask is None else mask
        tile = np.dstack([tile, given.astype(np.float32)])
    result = run(tile)
    restored = result[..., :3] @ CHANNEL_MEAN if grey else result[..., :3]
    return restored, result[..., 3] > 0.5 if geometry.finds_marks else None
