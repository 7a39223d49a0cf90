"""The table that picks an output's codec from the input's."""

import math
import os
import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import av

from denoisenet.cores import usable_cores
from denoisenet.errors import DenoisenetError
from denoisenet.io.video.frames import Sampling, is_full_range, sampling
from denoisenet.io.video.read import Clip, pixel_aspect

os.environ.setdefault("SVT_LOG", "0")  # the AV1 encoder has no option that quiets it


@dataclass(frozen=True)
class Codec:
    name: str
    encoder: str
    containers: str
    lossy: dict[str, str] | None
    """Options that cost next to nothing, by experiments/benchmark/saving.py."""
    lossless: dict[str, str] | None = None
    shuns: tuple[str, ...] = ()
    """How the names of pixel formats start that the encoder lists, but players don't take."""
    even_sizes: bool = False
    full_range: bool = True
    fields: bool = False
    """Whether it can code the two fields apart."""

    def options(self, is_lossless: bool) -> dict[str, str] | None:
        return self.lossless if is_lossless else self.lossy


_X26X = "mp4 mov matroska mpegts"
_FAST = {"preset": "veryfast"}
_H264 = ({"crf": "8", **_FAST}, {"qp": "0", **_FAST})
_LIBVPX = {"b": "0", "cpu-used": "5", "row-mt": "1", "auto-alt-ref": "0"}
_VP9 = ({"crf": "8", **_LIBVPX}, {"lossless": "1", **_LIBVPX})
_FINEST = {"qmin": "1", "qmax": "1"}
# An input keeps its codec where the container allows. Otherwise the first row that fits is taken.
CODECS = (
    Codec("mpeg4", "mpeg4", "avi", _FINEST, full_range=False, fields=True),
    Codec("ffv1", "ffv1", "matroska avi", None, {"level": "3"}),
    Codec("h264", "libx264", f"{_X26X} avi", *_H264, ("nv", "gray"), even_sizes=True, fields=True),
    Codec("h264", "libx264rgb", f"{_X26X} avi", *_H264, fields=True),
    Codec("hevc", "libx265", _X26X, {"crf": "10", **_FAST}, _FAST, ("yuva",), even_sizes=True),
    Codec("prores", "prores_ks", "mov matroska", {}, full_range=False, fields=True),
    Codec("vp9", "libvpx-vp9", "webm matroska", *_VP9, ("yuva422", "yuva444", "gbrap")),
    Codec("vp9", "libvpx-vp9", "mp4", *_VP9, ("yuva", "gbrap")),
    Codec("av1", "libsvtav1", "webm matroska mp4", {"crf": "5", "preset": "10"}, even_sizes=True),
    Codec("mjpeg", "mjpeg", "avi mov matroska", _FINEST, shuns=("yuv4",)),
    Codec(
        "mpeg2video", "mpeg2video", "vob mpegts matroska", _FINEST, full_range=False, fields=True
    ),
    Codec("png", "png", "mov", None, {}, ("pal", "mono", "ya")),
    Codec("ffv1", "ffv1", "mp4", None, {"level": "3"}),
)
_PRORES_PROFILES = {"Proxy": "0", "LT": "1", "Standard": "2", "HQ": "3", "4444": "4", "XQ": "5"}
_PARAMETERS = {
    "libx264": "x264-params",
    "libx264rgb": "x264-params",
    "libx265": "x265-params",
    "libsvtav1": "svtav1-params",
}
_BT601_OR_UNSTATED = (2, 5, 6)


class Choice(NamedTuple):
    codec: Codec
    pixels: str
    is_lossless: bool
    loses: tuple[str, ...]
    crf: int | None


def _is_lossless(stream: av.VideoStream, frame: av.VideoFrame) -> bool:
    """x264 and x265 write their settings into the first frame."""
    codec = stream.codec_context.codec
    notes = b" ".join(bytes(d) for d in frame.side_data[:] if d.type.name == "SEI_UNREGISTERED")
    if b"options:" in notes:
        return bool({b"qp=0", b"lossless"} & set(notes.replace(b"\0", b" ").split()))
    # Only its lossless mode takes 4:2:0 or 4:2:2 to H.264's highest profile.
    is_raised = "Predictive" in (stream.profile or "") and sampling(frame.format).chroma != (1, 1)
    return is_raised or (codec.lossless and not codec.lossy)


def _formats(codec: Codec, clip: Clip) -> list[tuple[str, Sampling]]:
    found, frame = [], clip.first
    fields = 2 if clip.field_order and codec.fields else 1
    for format in av.Codec(codec.encoder, "w").video_formats or ():
        if format.name.startswith(codec.shuns) or any(f in format.name for f in ("f16", "f32")):
            continue
        held = sampling(format)
        is_odd = frame.height % (held.chroma[0] * fields) or frame.width % held.chroma[1]
        is_jpeg = format.name.startswith("yuvj")
        if not (codec.even_sizes and is_odd) and is_jpeg == (codec.name == "mjpeg"):
            found.append((format.name, held))
    return found


def _losses(wanted: Sampling, held: Sampling) -> dict[str, bool]:
    is_coarser = held.chroma[0] > wanted.chroma[0] or held.chroma[1] > wanted.chroma[1]
    return {
        "bit depth": held.bits < wanted.bits,
        "colour resolution": is_coarser and wanted.model != "grey",
    }


def _may_hold(wanted: Sampling, held: Sampling, *, is_lossless: bool) -> bool:
    if wanted.alpha and not held.alpha:
        return False
    if is_lossless:
        return held.model == wanted.model and not any(_losses(wanted, held).values())
    return held.model in (wanted.model, "yuv")


def choose(stream: av.VideoStream, clip: Clip, container: str, crf: int | None) -> Choice:
    """Lossless input stays lossless and lossy input lossy. Alpha is never given up."""
    frame = clip.first
    name, is_lossless = (
        stream.codec_context.codec.canonical_name,
        not crf and _is_lossless(stream, frame),
    )
    wanted, ranked = sampling(frame.format), []
    if name == "prores":  # FFmpeg decodes 4444 to 12 bits, and encodes 10
        wanted = wanted._replace(bits=10)
    # AVI says nothing of range, matrix or pixel shape, so there the codec must.
    is_tagged = wanted.model == "yuv" and (
        is_full_range(frame) or frame.colorspace not in _BT601_OR_UNSTATED
    )
    mute = ["mpeg4"] * is_tagged + ["ffv1"] * (is_tagged or pixel_aspect(stream) != 1)
    for row, codec in enumerate(CODECS):
        if container not in codec.containers.split() or codec.options(is_lossless) is None:
            continue
        if crf and "crf" not in (codec.lossy or ()):
            continue
        for pixels, held in _formats(codec, clip):
            if not _may_hold(wanted, held, is_lossless=is_lossless):
                continue
            losses = _losses(wanted, held)
            codec_rank = (container == "avi" and codec.name in mute, codec.name != name)
            excess = (held.alpha, held.model != wanted.model, held.bits, -math.prod(held.chroma))
            rank = (*losses.values(), *codec_rank, is_lossless and held != wanted, row, *excess)
            lost = tuple(loss for loss, happens in losses.items() if happens)
            ranked.append((rank, Choice(codec, pixels, is_lossless, lost, crf)))
    if not ranked:
        what = "without loss" if is_lossless else "at a crf" if crf else "with its alpha"
        raise DenoisenetError(f"this format can't hold the video {what}; write a .mkv instead")
    return min(ranked, key=lambda candidate: candidate[0])[1]


def options(choice: Choice, stream: av.VideoStream, clip: Clip) -> dict[str, str]:
    codec = choice.codec
    chosen = dict(codec.options(choice.is_lossless) or {})
    chosen |= {"crf": str(choice.crf)} if choice.crf else {}
    parameters = _hdr10(codec.encoder, clip.first)
    if codec.name == "h264" and clip.field_order:  # x264 heeds the frames' flag one frame late
        parameters.append("tff=1" if clip.is_top_first else "bff=1")
    if codec.name == "hevc":
        parameters += ["log-level=none", f"pools={usable_cores()}"]
        parameters += ["lossless=1"] * choice.is_lossless
    if codec.name == "prores":
        usual = "4" if "444" in choice.pixels else "3"
        chosen["profile"] = _PRORES_PROFILES.get(stream.profile or "", usual)
    return chosen | ({_PARAMETERS[codec.encoder]: ":".join(parameters)} if parameters else {})


def carries_hdr10(codec: Codec) -> bool:
    return codec.encoder in _PARAMETERS


def _hdr10(encoder: str, frame: av.VideoFrame) -> list[str]:
    """The mastering display and the light levels, in the encoder's own words."""
    if encoder not in _PARAMETERS:
        return []
    found = []
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        numbers = struct.unpack_from("=20i", display)
        *points, darkest, brightest = (
            Fraction(top, bottom or 1)
            for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)
        )
        values = [float(value) for value in (*points, brightest, darkest)]
        if encoder != "libsvtav1":
            values = [
                round(v * (50000 if i < len(points) else 10000)) for i, v in enumerate(values)
            ]
        text = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({8},{9})".format(*values)
        found.append(f"{'master' if encoder == 'libx265' else 'mastering'}-display={text}")
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        key = {"libx265": "max-cll", "libsvtav1": "content-light"}.get(encoder, "cll")
        found.append("{}={},{}".format(key, *struct.unpack_from("=2I", light)))
    return found
