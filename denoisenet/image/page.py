"""One plane of pixels, and what its channels mean."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError

MAX_PIXELS = 1_000_000_000
MAX_PAGE_BYTES = 8 << 30


def check_size(shape: tuple[int, ...], itemsize: int = 1) -> None:
    """Refuses an HxWxC page that is past the limits. Readers call this before they decode."""
    if shape[0] * shape[1] > MAX_PIXELS or math.prod(shape) * itemsize > MAX_PAGE_BYTES:
        raise DenoisenetError(
            f"{shape[1]}x{shape[0]} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_PAGE_BYTES >> 30} GiB for one page"
        )


@dataclass(frozen=True)
class Page:
    pixels: Array
    """HxWxC in the file's own type, turned the way that a viewer shows it."""
    model: str = "bands"
    """What the first channels are: `rgb`, `cmyk`, or `bands` (grey, or unrelated channels)."""
    alpha: tuple[int, ...] = ()
    """Channels that pass through untouched."""
    premultiplied: bool = False
    top: int | None = None
    """The largest value that the file can store, where that is less than the type's."""
    no_data: float | None = None
    """A value that marks missing pixels."""
    orientation: int = 1
    """The EXIF orientation that the file stores this page with."""
    native: Any = None
    """What the format's own writer needs in order to store the page as it was."""
    missing: Array | None = None
    """HxWx1 or HxWxC, and true at the pixels that hold no data."""
    levels: tuple[float, float] | None = None
    """Black and white, where the format fixes them and the type does not."""

    @classmethod
    def plain(cls, pixels: Array, **details: Any) -> "Page":
        """A page of grey, grey and alpha, RGB, or RGBA; any more channels are bands."""
        pixels = pixels[..., None] if pixels.ndim == 2 else pixels
        channels = pixels.shape[2]
        alpha = (channels - 1,) if channels in (2, 4) else ()
        return cls(pixels, "rgb" if channels in (3, 4) else "bands", alpha, **details)

    def channel_groups(self) -> list[list[int]]:
        """The channels that are restored together: one colour triple, then single bands."""
        channels = [c for c in range(self.pixels.shape[2]) if c not in self.alpha]
        joint = 0 if self.model == "bands" or len(channels) < 3 else 3
        return ([channels[:joint]] if joint else []) + [[c] for c in channels[joint:]]

    def varied_groups(self) -> Iterator[tuple[slice, slice]]:
        """Each group that is not constant, and its channels that are no copies of its first."""
        for members in self.channel_groups():
            group = slice(members[0], members[-1] + 1)
            if not self.is_constant(group):
                yield group, slice(group.start, group.start + 1) if self.is_grey(group) else group

    def is_constant(self, channels: slice) -> bool:
        first = self.pixels[0, 0, channels]
        return all((strip == first).all() for strip in self._strips(channels))

    def is_grey(self, channels: slice) -> bool:
        """Whether these channels are one, or copies of one, as in grey that was saved as RGB."""
        return all((strip[..., 1:] == strip[..., :1]).all() for strip in self._strips(channels))

    def _strips(self, channels: slice) -> Iterator[Array]:
        """Most pictures settle a question in their first strip."""
        return (self.pixels[top : top + 8, :, channels] for top in range(0, len(self.pixels), 8))

    @property
    def may_have_gaps(self) -> bool:
        return self.pixels.dtype.kind == "f" or self.no_data is not None or self.missing is not None

    def valid(self, part: Callable[[Array], Array] = np.asarray) -> Array:
        """Where the page holds measurements. `part` picks a part of any array of its shape."""
        pixels = part(self.pixels)
        usable = np.isfinite(pixels)
        if self.no_data is not None:
            usable &= pixels != self.no_data
        if self.missing is not None:
            usable &= ~part(np.broadcast_to(self.missing, self.pixels.shape))
        return usable

    def stored(self) -> Array:
        """The pixels in the file's own orientation."""
        return upright(self.pixels, {6: 8, 8: 6}.get(self.orientation, self.orientation))


class Axis(NamedTuple):
    """An axis along which a picture's pages lie."""

    kind: Literal["time", "depth", "channels", "other"]
    size: int


class Source(NamedTuple):
    """Pages that belong together: those of an array, a file or a live stream."""

    pages: Callable[[], Iterator[Page]]
    page_count: int | None
    """None for a live stream, which can be read only once."""
    axes: tuple[Axis, ...] = ()
    """As `Picture.axes`."""
    is_video: bool = False


def upright(pixels: Array, orientation: int) -> Array:
    """A view of stored pixels as EXIF says to display them."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
