"""Video frames as pages, and back. The colour conversion is exact, which FFmpeg's is not."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple, cast

import av
import cv2
import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, upright

LIMITED_RANGE, FULL_RANGE = 1, 2
_RED_AND_BLUE_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)
_CHROMA_NAMES = {(1, 1): 444, (1, 2): 422, (2, 2): 420, (2, 1): 440, (1, 4): 411, (4, 4): 410}
_ORIENTATIONS = (1, 8, 3, 6)
"""For each quarter turn to the left."""


class Sampling(NamedTuple):
    model: str
    """`grey`, `rgb` or `yuv`."""
    bits: int
    chroma: tuple[int, int]
    """How many rows and columns share a colour."""
    alpha: bool


def sampling(format: av.VideoFormat) -> Sampling:
    count = len(format.components)
    is_rgb = format.is_rgb or format.has_palette or count == 2
    return Sampling(
        "rgb" if is_rgb else "grey" if count == 1 else "yuv",
        max(8, *(component.bits for component in format.components)),
        (4 // format.chroma_height(4), 4 // format.chroma_width(4)),
        count in (2, 4) and not format.has_palette,
    )


def planar_format(format: av.VideoFormat) -> str:
    """A format with one little-endian plane for each component, which holds the same values."""
    model, bits, chroma, has_alpha = sampling(format)
    if format.is_bayer or bits > 16 or "f16" in format.name:
        raise DenoisenetError(f"video in the pixel format {format.name} is not supported")
    if format.name.startswith("yuvj"):
        return format.name
    alpha, depth = "a" * has_alpha, f"{bits}le" if bits > 8 else ""
    names = {"grey": "gray", "rgb": f"gbr{alpha}p", "yuv": f"yuv{alpha}{_CHROMA_NAMES[chroma]}p"}
    return names[model] + depth


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")


def _planes(frame: av.VideoFrame) -> list[Array]:
    kind = np.dtype("<u2" if frame.format.components[0].bits > 8 else "u1")
    return [
        np.frombuffer(cast(bytes, p), kind).reshape(-1, p.line_size // kind.itemsize)[
            : p.height, : p.width
        ]
        for p in frame.planes
    ]


class FramePixels:
    """A frame's pixels as pages: grey and RGB in their own type, YUV as RGB floats from 0 to 1.

    A field is the even (0) or odd (1) rows of every plane. None is the whole frame.
    """

    def __init__(self, frame: av.VideoFrame) -> None:
        self._orientation = _ORIENTATIONS[round(frame.rotation / 90) % 4]
        self.frame = frame.reformat(format=planar_format(frame.format))
        self.frame.make_writable()
        self._model, bits, self._steps, has_alpha = sampling(self.frame.format)
        self._top = 2**bits - 1
        self._order = ([2, 0, 1] if self._model == "rgb" else [0]) + [3] * has_alpha
        red, blue = _RED_AND_BLUE_WEIGHTS.get(frame.colorspace, _BT601)
        luma = np.array([red, 1 - red - blue, blue])
        matrix = np.eye(3 + has_alpha)
        matrix[:3, :3] = np.stack(
            [luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)]
        )
        unit, scales = 2 ** (bits - 8), np.full(len(matrix), self._top)
        offsets = np.array([0, 128, 128, 0][: len(matrix)], np.float32) * unit
        if not is_full_range(frame):
            scales[:3], offsets[0] = np.array([219, 224, 224]) * unit, 16 * unit
        self._to_yuv = np.column_stack([matrix * scales[:, None], offsets])
        self._to_rgb = np.linalg.inv(self._to_yuv[:, :-1]) @ np.c_[np.eye(len(matrix)), -offsets]

    def _field(self, field: int | None) -> list[Array]:
        return [plane if field is None else plane[field::2] for plane in _planes(self.frame)]

    def page(self, field: int | None = None) -> Page:
        planes = self._field(field)
        if self._model != "yuv":
            page = Page.plain(np.stack([planes[i] for i in self._order], axis=-1), top=self._top)
        else:
            planes[1:3] = (self._upsampled(plane, planes[0].shape) for plane in planes[1:3])
            rgb = cv2.transform(cv2.merge(planes).astype(np.float32), self._to_rgb)
            page = Page.plain(rgb, levels=(0, 1))
        pixels = upright(page.pixels, self._orientation)
        native = (self, field)
        return dataclasses.replace(
            page, pixels=pixels, orientation=self._orientation, native=native
        )

    def _upsampled(self, plane: Array, shape: tuple[int, ...]) -> Array:
        size = plane.shape[1] * self._steps[1], len(plane) * self._steps[0]
        plane = cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST)[: shape[0], : shape[1]]
        return cv2.copyMakeBorder(plane, 0, shape[0] - len(plane), 0, 0, cv2.BORDER_REPLICATE)

    def _subsampled(self, plane: Array) -> Array:
        below, right = (-side % step for side, step in zip(plane.shape, self._steps, strict=True))
        plane = cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REPLICATE)
        size = plane.shape[1] // self._steps[1], len(plane) // self._steps[0]
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)

    def store(self, pixels: Array, field: int | None = None) -> None:
        """Puts a page's pixels, as the file orients them, back into the frame."""
        planes = self._field(field)
        if self._model != "yuv":
            for channel, index in enumerate(self._order):
                planes[index][...] = pixels[..., channel]
            return
        values = list(cv2.split(cv2.transform(pixels, self._to_yuv)))
        values[1:3] = map(self._subsampled, values[1:3])
        for plane, value in zip(planes, values, strict=True):
            plane[...] = np.rint(value[: len(plane)]).clip(0, self._top)


def woven(pages: Iterator[Page]) -> Iterator[av.VideoFrame]:
    """The frames that these pages came from, now with the pages' pixels."""
    for page in pages:
        pixels, field = page.native
        pixels.store(page.stored(), field)
        if field is not None:
            pixels.store(next(pages).stored(), 1 - field)
        yield pixels.frame
