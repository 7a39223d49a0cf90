"""FITS: astropy reads the pictures, and all else is copied byte for byte."""

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Axis, Page, check_size
from denoisenet.image.shapes import native_order
from denoisenet.io import fits_cards
from denoisenet.io.picture import Metadata, Picture, Target

_HISTORY = b"HISTORY Restored with denoisenet"
_STORED_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
_SCALING = ("BSCALE", "BZERO", "BLANK")
_NOT_A_PICTURE = re.compile(
    r"MASK|WEIGHT|ERROR|UNCERT|VARIANCE|QUALITY|FLAG|EXPOSURE|WAVELENGTH|WCSDVARR|D2IMARR|FOOTPRINT|"
    r"(?<![A-Z])(DQ|MSK|BPM|WHT|WGT|WT|ERR|UNC|VAR|IVAR|INVVAR|STAT|SIG|SIGMA|STD|STDDEV|RMS|NOISE|"
    r"CTX|CON|SAMP|TIME|EXP|EXPMAP|AREA|COV|COVERAGE|QUAL|SEG|PSF|WAVE|PIXELDQ|GROUPDQ)(?![A-Z])"
)
_KINDS = {
    "TIME": "time",
    "UTC": "time",
    "MJD": "time",
    "FREQ": "depth",
    "WAVE": "depth",
    "VELO": "depth",
    "VRAD": "depth",
}


class _Scale(NamedTuple):
    """How stored numbers stand for measured ones."""

    stored: np.dtype
    step: float = 1
    zero: float = 0
    blank: int | None = None

    @property
    def dtype(self) -> np.dtype:
        """That of the pages. An offset of half the range is how FITS changes an integer's sign."""
        if (self.step, self.zero) == (1, 0):
            return self.stored
        other = np.dtype(f"{'i' if self.stored.kind == 'u' else 'u'}{self.stored.itemsize}")
        if (
            self.step == 1
            and self.stored.kind != "f"
            and self.zero == np.iinfo(other).min - np.iinfo(self.stored).min
        ):
            return other
        return np.dtype(float)

    def _flipped(self, values: Array, dtype: np.dtype) -> Array:
        bits = values.view(f"u{values.itemsize}")
        return (bits ^ (1 << 8 * values.itemsize - 1)).view(dtype)

    def page(self, values: Array) -> Page:
        values, blank = native_order(values)[..., None], self.blank
        if self.dtype == self.stored and (self.step, self.zero) == (1, 0):
            return Page(values, no_data=blank)
        if self.dtype.kind != "f":
            return Page(
                self._flipped(values, self.dtype),
                no_data=None if blank is None else blank + int(self.zero),
            )
        return Page(np.where(values == blank, np.nan, values * np.float64(self.step) + self.zero))

    def values(self, page: Page) -> Array:
        pixels = page.pixels[..., 0]
        if pixels.dtype.kind != "f":
            return pixels if pixels.dtype == self.stored else self._flipped(pixels, self.stored)
        if page.no_data is not None:
            pixels = np.where(pixels == page.no_data, np.nan, pixels)
        values = pixels if (self.step, self.zero) == (1, 0) else (pixels - self.zero) / self.step
        if self.stored.kind == "f":
            return values.astype(self.stored)
        limits = np.iinfo(self.stored)
        values = np.rint(values).clip(limits.min, limits.max - (limits.max >> 53))
        if self.blank is not None:  # a measurement must not turn into "missing"
            values[values == self.blank] += -1 if self.blank == limits.max else 1
        return np.nan_to_num(values, nan=self.blank or 0).astype(self.stored)


def _scale(header: fits.Header) -> _Scale:
    stored = np.dtype(_STORED_TYPES[header["BITPIX"]])
    blank = header.get("BLANK") if stored.kind != "f" else None
    return _Scale(stored, header.get("BSCALE", 1), header.get("BZERO", 0), blank)


def _scale_for(dtype: np.dtype) -> _Scale:
    if dtype.name in ("uint8", "int16", "int32", "int64", "float32", "float64"):
        return _Scale(dtype)
    stored = np.dtype(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
    return _Scale(stored, 1, np.iinfo(dtype).min - np.iinfo(stored).min)


@contextlib.contextmanager
def _open(path: Path, **options: Any) -> Iterator[fits.HDUList]:
    """Cards that break the standard are common, and are copied as they are."""
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            units = fits.open(
                file, memmap=False, do_not_scale_image_data=True, lazy_load_hdus=False, **options
            )
        with units:
            yield units


def _is_picture(unit: Any) -> bool:
    if (
        not unit.is_image
        or isinstance(unit, fits.GroupsHDU)
        or len(unit.shape) < 2
        or 0 in unit.shape
    ):
        return False
    names = " ".join(str(unit.header.get(key, "")) for key in ("EXTNAME", "EXTTYPE", "HDUCLAS2"))
    return not _NOT_A_PICTURE.search(names.upper())


def read(path: Path) -> Picture:
    with _open(path) as units:
        last = units.fileinfo(len(units) - 1)
        left = path.stat().st_size - last["datLoc"] - last["datSpan"]
        if (
            left <= -fits_cards.BLOCK
            or (left < 0 and _lacks_data(path))
            or (left > 0 and _starts_unit(path, -left))
        ):
            raise DenoisenetError("the FITS file is cut short")
        shapes = {index: unit.shape for index, unit in enumerate(units) if _is_picture(unit)}
        if not shapes:
            raise DenoisenetError("it holds no picture: only tables, spectra, masks or weights")
        for index, shape in shapes.items():
            check_size((*shape[-2:], 1), _scale(units[index].header).dtype.itemsize)
            if len(shape) == 2 and units[index].header.get("BAYERPAT"):
                raise DenoisenetError("a colour camera's mosaic is not supported; debayer it first")
        index, first = next(iter(shapes.items()))
        axes = _axes(units[index].header, first) if len(shapes) == 1 else ()
        others = (
            "FITS header",
            *["tables, masks or weights"]
            * any(unit.size and i not in shapes for i, unit in enumerate(units)),
        )

    def pages() -> Iterator[Page]:
        with _open(path) as units:
            for index, shape in shapes.items():
                scale = _scale(units[index].header)
                for plane in np.ndindex(shape[:-2]):
                    yield scale.page(units[index].section[(*plane, slice(None), slice(None))])

    count = sum(math.prod(shape[:-2]) for shape in shapes.values())
    area = math.prod(first[-2:])
    return Picture(path, "FITS", count, area, pages, Metadata(others=others), shapes, axes)


def _lacks_data(path: Path) -> bool:
    """Many programs leave the last block's padding out, which loses nothing."""
    with _open(path, disable_image_compression=True) as units:
        return units.fileinfo(len(units) - 1)["datLoc"] + units[-1].size > path.stat().st_size


def _starts_unit(path: Path, from_end: int) -> bool:
    with path.open("rb") as file:
        file.seek(from_end, 2)
        return file.read(8) == b"XTENSION"


def _axes(header: fits.Header, shape: tuple[int, ...]) -> tuple[Axis, ...]:
    names = (str(header.get(f"CTYPE{len(shape) - axis}", ""))[:4] for axis in range(len(shape)))
    kinds: Iterator[Any] = (_KINDS.get(name.strip("-"), "other") for name in names)
    return tuple(
        Axis(kind, size) for kind, size in zip(kinds, shape[:-2], strict=False) if size > 1
    )


def write(target: Target, pages: Iterator[Page], source: Picture) -> None:
    if source.format != "FITS":
        _write_new(target.file, pages, source.page_count)
        return
    with (
        _open(source.path) as units,
        _open(source.path, disable_image_compression=True) as tables,
        source.path.open("rb") as original,
    ):
        for index, unit in enumerate(units):
            place = tables.fileinfo(index)
            original.seek(place["hdrLoc"])
            header = original.read(place["datLoc"] - place["hdrLoc"])
            cards = fits_cards.split(header) + [_HISTORY] * (index == 0)
            data = _chunks(
                original, place["datSpan"], b" " if isinstance(unit, fits.TableHDU) else b"\0"
            )
            if shape := source.native.get(index):
                own: Iterator[Page] = itertools.islice(pages, math.prod(shape[:-2]))
                first = next(own)
                own, scale = itertools.chain([first], own), _scale(unit.header)
                if first.pixels.dtype != scale.dtype:
                    scale = _scale_for(first.pixels.dtype)
                if isinstance(unit, fits.CompImageHDU):
                    target.file.write(_compressed(unit, tables[index].header, own, scale))
                    continue
                cards = cards if scale == _scale(unit.header) else _retyped(cards, scale)
                data = _samples(own, scale)
            elif index:
                target.file.writelines(itertools.chain([header], data))
                continue
            _write_unit(target.file, cards, data)


def _chunks(file: BinaryIO, size: int, padding: bytes) -> Iterator[bytes]:
    for start in range(0, size, 1 << 24):
        length = min(size - start, 1 << 24)
        yield file.read(length).ljust(length, padding)


def _samples(pages: Iterator[Page], scale: _Scale) -> Iterator[bytes]:
    return (scale.values(page).astype(scale.stored.newbyteorder(">")).tobytes() for page in pages)


def _type_cards(scale: _Scale) -> dict[str, Any]:
    bits = next(bits for bits, name in _STORED_TYPES.items() if scale.stored == name)
    cards = {"BITPIX": bits} | (
        {"BSCALE": scale.step, "BZERO": scale.zero} if scale[1:3] != (1, 0) else {}
    )
    return cards | ({} if scale.blank is None else {"BLANK": scale.blank})


def _card(key: str, value: Any) -> bytes:
    return fits.Card(key, value).image.encode()


def _retyped(cards: list[bytes], scale: _Scale) -> list[bytes]:
    bits, *scaling = (_card(*entry) for entry in _type_cards(scale).items())
    return [
        cards[0],
        bits,
        *(c for c in cards[2:] if fits_cards.keyword(c) not in _SCALING),
        *scaling,
    ]


def _write_unit(file: BinaryIO, cards: list[bytes], data: Iterator[bytes]) -> None:
    start, size, total = file.tell(), 0, 0
    file.write(fits_cards.joined(cards))
    for chunk in data:
        total = fits_cards.ones_sum(chunk, total, size)
        size += file.write(chunk)
    file.write(bytes(-size % fits_cards.BLOCK))
    file.seek(start)
    file.write(fits_cards.with_checksums(cards, total))
    file.seek(0, 2)


def _compressed(
    unit: fits.CompImageHDU, table: fits.Header, pages: Iterator[Page], scale: _Scale
) -> bytes:
    """Compressed as before. Floats are quantised only if they were."""
    data = np.stack([scale.values(page) for page in pages]).reshape(unit.shape)
    was_quantised = "ZSCALE" in table or "ZSCALE" in table.values()
    is_exact = data.dtype.kind == "f" and not was_quantised
    header = unit.header.copy()
    for key in (*_SCALING, "CHECKSUM", "DATASUM"):
        header.remove(key, ignore_missing=True)
    new = fits.CompImageHDU(
        data,
        header,
        compression_type="GZIP_2" if is_exact else unit.compression_type,
        tile_shape=unit.tile_shape,
        quantize_level=0 if is_exact else unit.quantize_level,
        quantize_method=unit.quantize_method,
        dither_seed=unit.dither_seed or 1,
        do_not_scale_image_data=True,
    )
    new.header.update(_type_cards(scale))
    buffer = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), new]).writeto(buffer, "ignore", checksum="CHECKSUM" in table)
    return buffer.getvalue()[fits_cards.BLOCK :]


def _write_new(file: BinaryIO, pages: Iterator[Page], count: int) -> None:
    """Channels and pages become the third and fourth axes."""
    first = next(pages)
    height, width, channels = first.pixels.shape
    scale = _scale_for(first.pixels.dtype)
    if first.no_data is not None and scale.stored.kind != "f":
        scale = scale._replace(blank=int(first.no_data - scale.zero))
    sizes = [width, height, *(size for size in (channels, count) if size > 1)]
    entries = {"SIMPLE": True, "BITPIX": 0, "NAXIS": len(sizes)}
    entries |= {f"NAXIS{axis}": size for axis, size in enumerate(sizes, 1)} | _type_cards(scale)

    def planes() -> Iterator[Page]:
        for page in itertools.chain([first], pages):
            if (page.pixels.shape, page.pixels.dtype) != (first.pixels.shape, first.pixels.dtype):
                raise DenoisenetError("a FITS cube can't hold pages of different sizes or types")
            yield from (Page(page.pixels[..., [c]], no_data=page.no_data) for c in range(channels))

    _write_unit(
        file, [*(_card(*entry) for entry in entries.items()), _HISTORY], _samples(planes(), scale)
    )
