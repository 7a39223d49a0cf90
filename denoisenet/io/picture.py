"""An opened image file: its pages, how they are arranged, and its metadata."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Axis, Page
from denoisenet.image.precision import DTYPES


@dataclass(frozen=True)
class Saving:
    """What the user asks of an output. None leaves it to the input."""

    dtype: str | None = None
    quality: int | None = None
    crf: int | None = None

    def __post_init__(self) -> None:
        if self.dtype not in (None, *DTYPES):
            raise DenoisenetError(f"the dtype must be one of {', '.join(DTYPES)}, not {self.dtype}")
        if self.quality is not None and self.quality not in range(1, 101):
            raise DenoisenetError(f"the quality must be from 1 to 100, not {self.quality}")
        if self.crf is not None and self.crf not in range(1, 52):
            raise DenoisenetError(f"the crf must be from 1 to 51, not {self.crf}")


class Target(NamedTuple):
    """Where a writer stores a picture."""

    file: BinaryIO
    name: str
    """The name that the file will have."""
    quality: int | None = None
    """None is the best that the format has."""
    halves_colour: bool = False
    crf: int | None = None


class Companion(NamedTuple):
    """A gain map, a depth map or a clip: it suits a denoised picture, but shows what was erased."""

    name: str
    data: bytes = b""


@dataclass(frozen=True)
class Metadata:
    """What can move from one format to another. Readers leave no copy of the pixels in it."""

    exif: bytes | None = None
    """A TIFF structure, without JPEG's prefix."""
    icc: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    others: tuple[str, ...] = ()
    """Names of what only the file's own format can hold."""
    left_behind: tuple[str, ...] = ()
    """Names of what no output keeps."""
    companions: tuple[Companion, ...] = ()


@dataclass(frozen=True)
class Picture:
    path: Path
    format: str
    page_count: int
    page_pixels: int
    """Height times width of the first page."""
    pages: Callable[[], Iterator[Page]]
    """Decodes one page at a time. It can be called again."""
    metadata: Metadata = field(default_factory=Metadata)
    native: Any = None
    """What the format's own writer needs in order to store the file as it was."""
    axes: tuple[Axis, ...] = ()
    """How the pages are arranged, slowest axis first. Empty where the file does not say."""
    overviews: int = 0
    """Reduced copies of each page. They are not pages: the writer makes them anew."""
    coding: Literal["lossless", "lossy", "halved"] = "lossless"
    """`halved` is lossy, with half the colour resolution each way."""

    def native_for(self, format: str) -> Any:
        return self.native if self.format == format else None
