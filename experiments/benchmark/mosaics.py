"""Raw files made from clean photographs."""

from pathlib import Path

import numpy as np
import tifffile
from PIL.ExifTags import Base as Tag

from denoisenet.arrays import Array

_BLACK, _WHITE = 512, 16383
_NEUTRAL = (0.5, 1, 0.625)
"""What the sensor's red, green and blue make of white."""
_XYZ_TO_SRGB = ((3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570))
_D65, _READ_NOISE = 21, 2


def to_linear(encoded: Array) -> Array:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Array) -> Array:
    return np.where(
        linear <= 0.0031308, linear * 12.92, 1.055 * linear.clip(0) ** (1 / 2.4) - 0.055
    )


def _fractions(values: Array) -> list[int]:
    return [part for value in values.flat for part in (round(value * 10000), 10000)]


def write_dng(
    path: Path, photo: Array, electrons: float | None = None, seed: int = 0, orientation: int = 1
) -> Path:
    """An RGGB mosaic of an 8-bit photograph. `electrons` at white set the noise; None is none."""
    light = (to_linear(np.arange(256) / 255)[:, None] * _NEUTRAL).astype(np.float32)
    mosaic: Array = np.empty(photo.shape[:2], np.float32)
    for row, column in np.ndindex(2, 2):
        mosaic[row::2, column::2] = light[photo[row::2, column::2, row + column], row + column]
    if electrons:
        rng = np.random.default_rng(seed)
        mosaic = rng.normal(rng.poisson(mosaic * electrons), _READ_NOISE) / electrons
    counts = np.rint(_BLACK + mosaic * (_WHITE - _BLACK)).clip(0, _WHITE).astype(np.uint16)
    tags = [
        (Tag.Make, "s", 0, "Simulated"),
        (Tag.Model, "s", 0, "Mosaic"),
        (Tag.Orientation, "H", 1, orientation),
        (Tag.CFARepeatPatternDim, "H", 2, (2, 2)),
        (tifffile.TIFF.TAGS["CFAPattern"], "B", 4, (0, 1, 1, 2)),
        (Tag.DNGVersion, "B", 4, (1, 4, 0, 0)),
        (Tag.BlackLevel, "H", 1, _BLACK),
        (Tag.WhiteLevel, "H", 1, _WHITE),
        (Tag.ColorMatrix1, "2i", 9, _fractions(np.diag(_NEUTRAL) @ _XYZ_TO_SRGB)),
        (Tag.AsShotNeutral, "2I", 3, _fractions(np.array(_NEUTRAL))),
        (Tag.CalibrationIlluminant1, "H", 1, _D65),
    ]
    tifffile.imwrite(
        path, counts, photometric="cfa", metadata=None, extratags=[(*tag, True) for tag in tags]
    )
    return path
