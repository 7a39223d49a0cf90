"""Reads a video as a picture whose pages are its frames."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Axis, Page, check_size
from denoisenet.io.picture import Picture
from denoisenet.io.video import containers
from denoisenet.io.video.frames import FramePixels

# A playlist under a video's name would otherwise make FFmpeg open other files or addresses.
_LOCAL_VIDEO_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg",
}
BROADCAST_FORMATS = ("mpegts", "mpeg")
"""These may begin anywhere: between key frames, and at any time."""
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders skip WebM's alpha."""
COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
_TOP_FIRST, _BOTTOM_FIRST = (2, 4), (3, 5)


class Clip(NamedTuple):
    first: av.VideoFrame
    field_order: int
    """FFmpeg's number for it, or 0 for whole frames."""

    @property
    def is_top_first(self) -> bool:
        return self.field_order in _TOP_FIRST


def open_container(path: Path) -> av.container.InputContainer:
    container = av.open(f"file:{path}", container_options=_LOCAL_VIDEO_ONLY)
    if (count := len(_moving_pictures(container))) != 1:
        container.close()
        raise DenoisenetError(f"it has {count} video streams, not one")
    return container


def _moving_pictures(container: av.container.InputContainer) -> list[av.VideoStream]:
    still = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & still]


def pictures_of(container: av.container.InputContainer) -> av.VideoStream:
    return _moving_pictures(container)[0]


def pixel_aspect(stream: av.VideoStream) -> Fraction:
    """Pixels are square unless the file says otherwise."""
    stated = stream.sample_aspect_ratio
    return Fraction(stated.num, stated.den) if stated else Fraction(1)


def read(path: Path, *, fields_apart: bool = False) -> Picture:
    """With `fields_apart`, an interlaced frame is two pages. The page count may be an estimate."""
    if containers.ends_early(path):
        raise DenoisenetError("the file ends early: it is cut short")
    with open_container(path) as container:
        stream = pictures_of(container)
        check_size((stream.height, stream.width, 3), 4)
        seconds = (container.duration or 0) / av.time_base
        count = stream.frames or math.ceil(seconds * (stream.average_rate or 25))
        order = stream.codec_context.field_order
    first = next(read_frames(path), None)
    if first is None:
        raise DenoisenetError("the video holds no frames")
    if order not in (*_TOP_FIRST, *_BOTTOM_FIRST):
        order = _TOP_FIRST[0] if first.interlaced_frame else 0
    clip = Clip(first, order)
    fields: tuple[int | None, ...] = (0, 1) if clip.is_top_first else (1, 0)
    fields = fields if order and fields_apart and first.height >= 4 else (None,)

    def pages() -> Iterator[Page]:
        for index, frame in enumerate(read_frames(path)):
            if (frame.width, frame.height) != (first.width, first.height):
                raise DenoisenetError(f"the frame size changes at frame {index}")
            yield from map(FramePixels(frame).page, fields)

    axes = (Axis("time", max(count, 2)), Axis("time", len(fields)))
    count, area = axes[0].size * len(fields), first.width * first.height
    return Picture(path, "video", count, area, pages, native=clip, axes=axes)


def _decoder(stream: av.VideoStream) -> Any:
    context = stream.codec_context
    has_alpha = {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode")
    if has_alpha != "1" or context.name not in _ALPHA_DECODERS:
        return context
    decoder = av.CodecContext.create(_ALPHA_DECODERS[context.name], "r")
    for name in COLOUR_TAGS:
        setattr(decoder, name, getattr(context, name))
    return decoder


def read_frames(path: Path) -> Iterator[av.VideoFrame]:
    """In the order shown, each with its time."""
    with open_container(path) as container:
        stream = pictures_of(container)
        packets, decoder = container.demux(stream), _decoder(stream)
        if container.format.name in BROADCAST_FORMATS:
            packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)
        following, delay = stream.start_time or 0, None
        earliest = following
        for packet in packets:
            if packet.is_corrupt:
                raise DenoisenetError("the video is cut short or damaged")
            for frame in decoder.decode(packet):
                if container.format.name == "avi" or frame.pts is None:
                    # Only decoding times are stored, which run late by the decoder's delay.
                    guess = frame.best_effort_timestamp
                    if delay is None:
                        delay = (guess or 0) - following if frame.pts is not None else 0
                    frame.pts = following if guess is None else max(guess - delay, earliest)
                earliest, following = frame.pts + 1, frame.pts + (frame.duration or 1)
                frame.time_base = stream.time_base
                yield frame
