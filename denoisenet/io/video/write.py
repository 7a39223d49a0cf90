"""Writes restored frames, and copies all else from their source."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np
from av.codec.context import Flags

from denoisenet.cores import usable_cores
from denoisenet.errors import DenoisenetError, reading
from denoisenet.image.page import Page
from denoisenet.io.picture import Picture, Target
from denoisenet.io.video import CONTAINERS, codecs, containers
from denoisenet.io.video.frames import FULL_RANGE, LIMITED_RANGE, is_full_range, sampling, woven
from denoisenet.io.video.read import (
    BROADCAST_FORMATS,
    COLOUR_TAGS,
    Clip,
    open_container,
    pictures_of,
    pixel_aspect,
)

_UPRIGHT_ONLY = ("avi", "mpegts", "vob")
_CANNOT_HOLD = "this format can't hold the input's {}; keep the input's extension"
_BT709 = 1
_HDR10 = {"MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"}
_OF_THE_TRACK = {"SPHERICAL": "360-degree projection", "STEREO3D": "3-D layout"}
_OF_THE_OLD_PIXELS = {"DOVI_METADATA": "Dolby Vision data", "DYNAMIC_HDR_PLUS": "HDR10+ data"}
_BLU_RAY_AUDIO = ("ac3", "eac3", "dts", "truehd", "pcm_bluray")
_UNSTATED_LAYOUTS = {"1 channels": "mono", "2 channels": "stereo"}
"""AVI only counts the channels of its sound, and MP4 needs their places."""
_STALE_TAGS = ("ENCODER", "DURATION", "BPS", "NUMBER_OF_", "_STATISTICS_")


class _Pictures:
    """The encoder, and the output's stream that it fills."""

    def __init__(self, output: Any, source: av.VideoStream, clip: Clip, crf: int | None) -> None:
        self._output, self._clip, muxer = output, clip, output.format.name
        self._durations: dict[int | None, int] = {}
        self._following: int | None = None
        self._marker: Any = None
        choice = codecs.choose(source, clip, muxer, crf)
        codec, extras = choice.codec, {kind.name for kind in clip.first.side_data}
        self.lost = [what for kind, what in _OF_THE_OLD_PIXELS.items() if kind in extras]
        # A copy of the source's track keeps what the container said of it, which PyAV can't set.
        if codec.name == source.codec_context.codec.canonical_name and not self.lost:
            self.stream = output.add_stream_from_template(source, opaque=True)
            self._encoder: Any = av.CodecContext.create(codec.encoder, "w")
            self._open(source, choice)
            self._describe(self.stream.codec_context, source, choice)
            self.stream.codec_context.extradata = self._encoder.extradata
        else:
            self.stream = output.add_stream(codec.encoder)
            self._encoder = self.stream.codec_context
            self._open(source, choice)
            self.lost += [what for kind, what in _OF_THE_TRACK.items() if kind in extras]
            self.lost += ["HDR10 data"] * bool(extras & _HDR10 and not codecs.carries_hdr10(codec))
        self.lost += [f"full {loss}" for loss in choice.loses]
        says_order = codec.fields or codec.name == "ffv1" or muxer in ("matroska", "mov")
        self.lost += ["field order"] * bool(clip.field_order and not says_order)
        self.stream.time_base = self._encoder.time_base
        if codec.name == "prores":
            self.stream.codec_context.codec_tag = self._encoder.codec_tag
        elif codec.name == "hevc" and muxer in ("mp4", "mov"):
            self.stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
        if matrix := clip.first.side_data.get("DISPLAYMATRIX"):
            self.stream.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
            self.lost += ["rotation"] * bool(clip.first.rotation and muxer in _UPRIGHT_ONLY)

    def _open(self, source: av.VideoStream, choice: codecs.Choice) -> None:
        encoder = self._encoder
        self._describe(encoder, source, choice)
        # AVI and MPEG-2 store one frame for each tick.
        counts_frames = self._output.format.name == "avi" or choice.codec.name == "mpeg2video"
        encoder.time_base = 1 / encoder.framerate if counts_frames else source.time_base
        encoder.options = codecs.options(choice, source, self._clip)
        encoder.max_b_frames, encoder.thread_count = 0, usable_cores()
        if self._output.format.flags & av.format.Flags.global_header.value:
            encoder.flags |= Flags.global_header
        if self._clip.field_order and choice.codec.fields:
            encoder.flags |= Flags.interlaced_dct | Flags.interlaced_me
        encoder.open()

    def _describe(self, context: Any, source: av.VideoStream, choice: codecs.Choice) -> None:
        first = self._clip.first
        context.width, context.height, context.pix_fmt = first.width, first.height, choice.pixels
        rate = source.guessed_rate or source.average_rate or Fraction(25)
        if self._clip.field_order and source.average_rate and rate == 2 * source.average_rate:
            rate /= 2  # it counted fields
        context.framerate = Fraction(rate.numerator, rate.denominator).limit_denominator(1001)
        for tag in COLOUR_TAGS:
            setattr(context, tag, getattr(first, tag))
        old, new = sampling(first.format).model, sampling(context.format).model
        if old != new and old == "rgb":
            context.colorspace, context.color_range = _BT709, LIMITED_RANGE
        elif (old != new and first.color_range != LIMITED_RANGE) or is_full_range(first):
            context.color_range = FULL_RANGE if choice.codec.full_range else LIMITED_RANGE
        if choice.codec.name == "mjpeg":
            context.color_range = FULL_RANGE
        context.field_order = self._clip.field_order or 1
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio

    def _converted(self, frame: av.VideoFrame) -> av.VideoFrame:
        """In the encoder's format and range. Its field flag is one that only a filter can set."""
        encoder, order = self._encoder, self._clip.field_order
        is_full = is_full_range(frame) or (
            frame.format.name.startswith("gray") and frame.color_range != LIMITED_RANGE
        )
        if frame.format.name != encoder.pix_fmt or (
            is_full and encoder.color_range == LIMITED_RANGE
        ):
            frame = frame.reformat(
                format=encoder.pix_fmt,
                src_color_range=FULL_RANGE if is_full else LIMITED_RANGE,
                dst_color_range=encoder.color_range or LIMITED_RANGE,
                dst_colorspace="ITU709"
                if frame.format.is_rgb and not encoder.format.is_rgb
                else None,
            )
        if not order or frame.interlaced_frame:
            return frame
        if not self._marker:
            self._marker = graph = av.filter.Graph()
            marked = graph.add("setfield", "tff" if self._clip.is_top_first else "bff")
            start = graph.add_buffer(
                width=frame.width,
                height=frame.height,
                format=frame.format,
                time_base=frame.time_base,
            )
            graph.link_nodes(start, marked, graph.add("buffersink")).configure()
        self._marker.push(frame)
        return self._marker.pull()

    def add(self, frame: av.VideoFrame | None, start: Fraction) -> None:
        """None ends the video. `start` is the source's time that becomes zero."""
        if frame is not None:
            tick, unit = self._encoder.time_base, frame.time_base or 0
            time, duration = (
                round(((frame.pts or 0) * unit - start) / tick),
                round(frame.duration * unit / tick),
            )
            frame = self._converted(frame)
            frame.pts = time if self._following is None else max(time, self._following)
            frame.time_base, frame.pict_type = tick, av.video.frame.PictureType.NONE
            self._following, self._durations[frame.pts] = frame.pts + 1, duration
        for packet in self._encoder.encode(frame):
            packet.duration, packet.stream = self._durations.pop(packet.pts, 0), self.stream
            self._output.mux(packet)


def _is_copied(stream: Any, container: Any, muxer: str) -> bool:
    """A data track needs a muxer that knows it. A cover shows the old pixels."""
    if stream.type != "data":
        return stream.type != "video"
    is_telemetry = "GoPro MET" in stream.metadata.get("handler_name", "") and muxer in (
        "mp4",
        "mov",
    )
    return is_telemetry or container.format.name == muxer == "mpegts"


def _add_streams(
    output: Any, container: Any, clip: Clip, crf: int | None
) -> tuple[_Pictures, dict[int, Any]]:
    source, copies, lost = pictures_of(container), {}, []
    for stream in container.streams:
        if stream.index == source.index:
            pictures = _Pictures(output, source, clip, crf)
            copy = pictures.stream
        elif _is_copied(stream, container, output.format.name):
            try:
                copy = copies[stream.index] = output.add_stream_from_template(stream, opaque=True)
            except ValueError as error:
                raise DenoisenetError(_CANNOT_HOLD.format(stream.type)) from error
            if stream.type == "audio" and stream.layout.name in _UNSTATED_LAYOUTS:
                copy.codec_context.layout = _UNSTATED_LAYOUTS[stream.layout.name]
        else:
            if "timecode" not in stream.metadata:  # the muxer makes that track anew
                kind = "cover picture" if stream.type == "video" else "data track"
                lost.append(f"{kind} (stream {stream.index})")
            continue
        is_new = stream.index == source.index
        tags = {
            k: v
            for k, v in stream.metadata.items()
            if not (is_new and k.upper().startswith(_STALE_TAGS))
        }
        copy.metadata.update(tags)
        copy.disposition = stream.disposition
    output.metadata.update(container.metadata)
    output.set_chapters(container.chapters())
    pictures.lost += lost
    return pictures, copies


def _muxer_options(muxer: str, name: str, container: Any) -> dict[str, str]:
    if muxer in ("mp4", "mov"):
        return {"movflags": "use_metadata_tags", "strict": "unofficial"}
    if muxer == "mpegts":
        names = (stream.codec_context.codec.canonical_name for stream in container.streams.audio)
        is_blu_ray = not name.lower().endswith(".ts") and all(n in _BLU_RAY_AUDIO for n in names)
        return {"mpegts_m2ts_mode": str(int(is_blu_ray)), "mpegts_copyts": "1"}
    return {"write_crc32": "0"} if muxer == "matroska" else {}


def write(target: Target, pages: Iterator[Page], source: Picture) -> list[str]:
    """Returns the names of what the output lacks."""
    muxer, clip = CONTAINERS[Path(target.name).suffix.lower()], source.native
    with reading(source.path):
        container = open_container(source.path)
    options = _muxer_options(muxer, target.name, container)
    with container, av.open(target.file, "w", muxer, container_options=options) as output:
        try:
            pictures, copies = _add_streams(output, container, clip, target.crf)
        except DenoisenetError as error:
            raise DenoisenetError(f"can't write {target.name}: {error}") from error
        aspect = pixel_aspect(pictures_of(container))
        is_anamorphic = aspect != 1 and muxer in ("matroska", "webm")
        if is_anamorphic:
            tags = pictures.stream.metadata
            tags["title"] = tags.get("title", "") + containers.ROOM
        try:
            output.start_encoding()
        except av.error.ArgumentError as error:  # the muxer takes the codec, but not in this form
            cause = _CANNOT_HOLD.format("sound or subtitles" if copies else "video")
            raise DenoisenetError(f"can't write {target.name}: {cause}") from error
        is_shifted = container.format.name in BROADCAST_FORMATS and muxer not in ("mpegts", "vob")
        start = Fraction(container.start_time or 0, av.time_base) * is_shifted
        frames, index = woven(pages), pictures_of(container).index
        # One frame for each of the source's packets keeps the streams in step.
        for packet in container.demux():
            if packet.stream_index == index and (frame := next(frames, None)):
                pictures.add(frame, start)
            elif packet.size and packet.stream_index in copies:
                shift = round(start / packet.time_base)
                packet.pts, packet.dts = (
                    t if t is None else t - shift for t in (packet.pts, packet.dts)
                )
                packet.stream = copies[packet.stream_index]
                output.mux(packet)
        for frame in frames:
            pictures.add(frame, start)
        pictures.add(None, start)
    if is_anamorphic:
        containers.set_display_size(target.file, clip.first.width, clip.first.height, aspect)
    return pictures.lost
