"""Streams a video from one file to another, and copies all but the pictures."""

import logging
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from denoisenet.errors import DenoisenetError, reading
from denoisenet.image.page import check_size
from denoisenet.io.frames import is_full_range, planar_format

_log = logging.getLogger(__name__)
_MUXERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
}
# A playlist under a video's name would otherwise make FFmpeg open other files or addresses.
_LOCAL_VIDEO_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg",
}
_ENCODER_OPTIONS = {
    "libx264": {"crf": "12", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "12", "b": "0", "cpu-used": "5"},
    "mpeg4": {"qmin": "1", "qmax": "1"},
    "ffv1": {},
}
_FFV1_NAMES = {"gbrp": "bgr0", "gbrap": "bgra"}


def open_video(path: Path) -> av.container.InputContainer:
    with reading(path):
        container = av.open(
            f"file:{path}", container_options=_LOCAL_VIDEO_ONLY, metadata_errors="replace"
        )
        streams = moving_pictures(container)
        if len(streams) != 1:
            container.close()
            raise DenoisenetError(f"it has {len(streams)} video streams, not one")
        check_size((streams[0].height, streams[0].width, 3), 4)
    return container


def moving_pictures(container: av.container.InputContainer) -> list[av.VideoStream]:
    return [
        s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic
    ]


def read_frames(path: Path) -> Iterator[av.VideoFrame]:
    with open_video(path) as container, reading(path):
        yield from container.decode(moving_pictures(container)[0])


def frame_count(path: Path) -> int:
    """As the file states it, or estimated from its duration."""
    with open_video(path) as container:
        stream = moving_pictures(container)[0]
        seconds = (container.duration or 0) / av.time_base
        return stream.frames or max(1, math.ceil(seconds * (stream.average_rate or 25)))


def _encoder(source: av.VideoStream, frame: av.VideoFrame, target: Path) -> tuple[str, str]:
    """A lossy codec near transparency; FFV1 for lossless input and for what that can't hold."""
    pixels = planar_format(frame.format)
    lossy = {".webm": "libvpx-vp9", ".avi": "mpeg4"}.get(target.suffix.lower(), "libx264")
    codec = source.codec_context.codec
    lossless = (codec.lossless and not codec.lossy) or "Predictive" in (source.profile or "")
    odd = pixels.startswith("yuv") and "444" not in pixels and (frame.width % 2 or frame.height % 2)
    fits = pixels in {format.name for format in av.Codec(lossy, "w").video_formats or ()}
    if fits and not lossless and not (odd and lossy == "libx264"):
        return lossy, pixels
    if lossy == "libvpx-vp9":
        raise DenoisenetError(
            f"{target}: WebM can't hold this video without loss; write a .mkv instead"
        )
    return "ffv1", _FFV1_NAMES.get(pixels, pixels.replace("yuvj", "yuv"))


def _add_pictures(output: Any, source: av.VideoStream, first: av.VideoFrame, target: Path) -> Any:
    codec, pixels = _encoder(source, first, target)
    rate = source.guessed_rate or source.average_rate or Fraction(25)
    stream = output.add_stream(codec, rate, _ENCODER_OPTIONS[codec])
    stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixels
    stream.time_base = stream.codec_context.time_base = source.time_base
    if output.format.name == "avi":  # it stores one frame for each tick, in display order
        stream.time_base = 1 / rate
    stream.codec_context.max_b_frames = 0
    for name in ("colorspace", "color_primaries", "color_trc"):
        setattr(stream.codec_context, name, getattr(first, name))
    stream.codec_context.color_range = 2 if is_full_range(first) else first.color_range
    if source.sample_aspect_ratio:
        stream.codec_context.sample_aspect_ratio = source.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    return stream


def _add_streams(output: Any, container: Any, first: av.VideoFrame, target: Path) -> dict[int, Any]:
    pictures, streams = moving_pictures(container)[0], {}
    for stream in container.streams:
        if stream.index == pictures.index:
            copy = _add_pictures(output, stream, first, target)
        elif stream.type in ("data", "video"):
            _log.warning(
                "%s: its %s stream %d is not carried over",
                target,
                "cover picture" if stream.type == "video" else "data",
                stream.index,
            )
            continue
        else:
            try:
                copy = output.add_stream_from_template(stream, opaque=True)
            except ValueError as error:
                raise DenoisenetError(
                    f"{target} can't hold the input's {stream.type}; keep the input's extension"
                ) from error
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition
        streams[stream.index] = copy
    output.metadata.update(container.metadata)
    output.set_chapters(container.chapters())
    return streams


def transcode(
    source: Path, target: Path, partial: Path, change: Callable[[av.VideoFrame], av.VideoFrame]
) -> int:
    """Writes to `partial` what `target` is to hold, and returns the number of frames."""
    first = next(read_frames(source), None)
    if first is None:
        raise DenoisenetError(f"{source} holds no frames")
    muxer = _MUXERS[target.suffix.lower()]
    options = {"movflags": "use_metadata_tags"} if muxer in ("mp4", "mov") else {}
    with (
        open_video(source) as container,
        av.open(f"file:{partial}", "w", muxer, container_options=options) as output,
    ):
        pictures = moving_pictures(container)[0]
        streams = _add_streams(output, container, first, target)
        encoder, count = streams[pictures.index], 0
        durations: dict[int | None, int] = {}

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in encoder.encode(frame):
                packet.duration = durations.pop(packet.pts, 0)
                output.mux(packet)

        for item in _frames_and_packets(source, container, pictures):
            if isinstance(item, av.VideoFrame):
                if (item.width, item.height) != (first.width, first.height):
                    raise DenoisenetError(f"{source} changes its frame size at frame {count}")
                durations[item.pts] = item.duration
                encode(change(item))
                count += 1
            elif item.size and item.stream.index in streams:
                item.stream = streams[item.stream.index]
                output.mux(item)
        encode(None)
    return count


def _frames_and_packets(path: Path, container: Any, pictures: av.VideoStream) -> Iterator[Any]:
    """Decoded frames, and the other streams' packets, in the file's order."""
    following, delay = pictures.start_time or 0, None
    with reading(path):
        for packet in container.demux():
            if packet.stream.index != pictures.index:
                yield packet
                continue
            if packet.is_corrupt:
                raise DenoisenetError("the video is cut short or damaged")
            for frame in packet.decode():
                if container.format.name == "avi" or frame.pts is None:
                    # Only decoding times are stored, which run late by the decoder's delay.
                    guess = frame.best_effort_timestamp
                    if delay is None:
                        delay = (guess or 0) - following
                    frame.pts = following if guess is None else max(guess - delay, following)
                following = frame.pts + 1
                frame.time_base = pictures.time_base
                yield frame
