"""Video frames as pages, and back. The colour conversion is exact, which FFmpeg's is not."""

from typing import cast

import av
import numpy as np

from denoisenet.arrays import Array
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page

_FULL_RANGE = 2
_RED_AND_BLUE_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)


def planar_format(format: av.VideoFormat) -> str:
    """A format with one little-endian plane for each component, which holds the same values."""
    bits = max(8, *(component.bits for component in format.components))
    if format.is_bayer or bits > 16 or "f16" in format.name:
        raise DenoisenetError(f"video in the pixel format {format.name} is not supported")
    alpha = "a" if len(format.components) in (2, 4) and not format.has_palette else ""
    depth = f"{bits}le" if bits > 8 else ""
    if format.is_rgb or format.has_palette or len(format.components) == 2:
        return f"gbr{alpha}p{depth}"
    if len(format.components) == 1:
        return f"gray{depth}"
    if format.name.startswith("yuvj"):
        return format.name
    steps = (4 // format.chroma_width(4), 4 // format.chroma_height(4))
    sampling = {(1, 1): 444, (2, 1): 422, (2, 2): 420, (1, 2): 440, (4, 1): 411, (4, 4): 410}[steps]
    return f"yuv{alpha}{sampling}p{depth}"


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")


def _planes(frame: av.VideoFrame) -> list[Array]:
    kind = np.dtype("<u2" if frame.format.components[0].bits > 8 else "u1")
    return [
        np.frombuffer(cast(bytes, p), kind).reshape(-1, p.line_size // kind.itemsize)[
            : p.height, : p.width
        ]
        for p in frame.planes
    ]


class FramePixels:
    """A frame's pixels as a page: grey and RGB in their own type, YUV as RGB floats from 0 to 1."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self.frame = frame.reformat(format=planar_format(frame.format))
        format = self.frame.format
        self._planes, bits = _planes(self.frame), format.components[0].bits
        self._top = 2**bits - 1
        self.is_yuv = format.name.startswith("yuv")
        if not self.is_yuv:
            order = [2, 0, 1] if format.is_rgb else [0]
            self._order = order
            self.page = Page.plain(
                np.stack([self._planes[i] for i in order], axis=-1), top=self._top
            )
            return
        red, blue = _RED_AND_BLUE_WEIGHTS.get(frame.colorspace, _BT601)
        luma = np.array([red, 1 - red - blue, blue])
        matrix = np.stack(
            [luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)]
        )
        unit, full = 2 ** (bits - 8), is_full_range(frame)
        scales = np.full(3, self._top) if full else np.array([219, 224, 224]) * unit
        self._to_yuv = (matrix * scales[:, None]).T.astype(np.float32)
        self._offsets = np.array([0 if full else 16, 128, 128], np.float32) * unit
        self._steps = (4 // format.chroma_height(4), 4 // format.chroma_width(4))
        height, width = self._planes[0].shape
        chroma = [
            p.repeat(self._steps[0], 0).repeat(self._steps[1], 1)[:height, :width]
            for p in self._planes[1:3]
        ]
        yuv = np.stack([self._planes[0], *chroma], axis=-1) - self._offsets
        self.page = Page.plain(yuv @ np.linalg.inv(self._to_yuv))

    def _subsampled(self, plane: Array) -> Array:
        rows, columns = self._steps
        plane = np.pad(plane, ((0, -plane.shape[0] % rows), (0, -plane.shape[1] % columns)), "edge")
        return np.mean([plane[r::rows, c::columns] for r, c in np.ndindex(rows, columns)], axis=0)

    def with_pixels(self, pixels: Array) -> av.VideoFrame:
        """A frame like this one, with its alpha and timing, that holds `pixels`."""
        planes = list(self._planes)
        if self.is_yuv:
            luma, *chroma = np.moveaxis(pixels @ self._to_yuv + self._offsets, 2, 0)
            planes[:3] = [
                np.rint(p).clip(0, self._top) for p in (luma, *map(self._subsampled, chroma))
            ]
        else:
            for channel, index in enumerate(self._order):
                planes[index] = pixels[..., channel]
        frame = av.VideoFrame(self.frame.width, self.frame.height, self.frame.format.name)
        for target, plane in zip(_planes(frame), planes, strict=True):
            target[...] = plane
        for name in (
            "pts",
            "duration",
            "time_base",
            "color_range",
            "colorspace",
            "color_primaries",
            "color_trc",
        ):
            setattr(frame, name, getattr(self.frame, name))
        return frame
