from fractions import Fraction

import av
import numpy as np
import pytest

from denoisenet import denoise
from denoisenet.io.frames import FramePixels
from tests.helpers import add_noise, psnr, sample

CLEAN = sample(size=(48, 64))
TIMES = [0, 40, 80, 200, 240, 250, 400, 440]


def make_video(
    path, frames, codec="libx264", pixels="yuv420p", source="rgb24", audio=False, rotation=0
):
    with av.open(path, "w") as output:
        output.metadata["title"] = "night"
        stream = output.add_stream(codec, 25, {"crf": "8"} if codec != "ffv1" else {})
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pixels
        stream.codec_context.time_base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio:
            sound = output.add_stream("aac", 8000, layout="mono")
            wave = av.AudioFrame.from_ndarray(
                np.sin(np.arange(4096, dtype="f4"))[None], "fltp", "mono"
            )
            wave.sample_rate, wave.pts = 8000, 0
            output.mux([*sound.encode(wave), *sound.encode()])
        for index, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(array, source)
            frame.pts = index if path.suffix == ".avi" else TIMES[index]
            frame.time_base = stream.codec_context.time_base
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def frames_of(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def audio_of(path):
    with av.open(path) as container:
        return [(bytes(packet), packet.pts) for packet in container.demux(audio=0)]


NOISY = [add_noise(CLEAN, 20, seed) for seed in range(8)]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", "libx264"),
        (".mkv", "libx264"),
        (".mov", "libx264"),
        (".webm", "libvpx-vp9"),
        (".avi", "mpeg4"),
    ],
)
def test_every_frame_keeps_its_time_and_the_audio_its_bytes(suffix, codec, tmp_path, cli):
    audio = codec == "libx264"
    source = make_video(tmp_path / f"a{suffix}", NOISY, codec, audio=audio)
    target = tmp_path / f"b{suffix}"
    assert "8 frames at" in cli("denoise", source, "--output", target).err
    before, after = frames_of(source), frames_of(target)
    assert [frame.time for frame in after] == [frame.time for frame in before]
    scores = [psnr(CLEAN, frames[-1].to_ndarray(format="rgb24")) for frames in (before, after)]
    assert scores[1] > scores[0] + (2 if codec != "mpeg4" else 0)
    if audio:
        assert audio_of(target) == audio_of(source)
    with av.open(target) as container:
        assert container.metadata["title"] == "night"


def test_a_16_bit_infrared_stream_stays_lossless_and_on_one_scale(tmp_path, cli):
    frames = np.stack([frame[..., 0].astype(np.uint16) * 3 + 7000 for frame in NOISY])
    frames[4, :8, :8] += 900  # a warm object passes
    source = make_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le", "gray16le")
    cli("denoise", source, "--output", tmp_path / "b.mkv")
    result = np.stack([frame.to_ndarray() for frame in frames_of(tmp_path / "b.mkv")])
    np.testing.assert_array_equal(result, denoise(frames))


def test_a_portrait_video_stays_upright(tmp_path, cli):
    cli(
        "denoise",
        make_video(tmp_path / "a.mp4", NOISY, rotation=90),
        "--output",
        tmp_path / "b.mp4",
    )
    assert frames_of(tmp_path / "b.mp4")[0].rotation == 90


@pytest.mark.parametrize(
    "pixels", ["yuv420p", "yuvj422p", "nv12", "yuv444p10le", "gray", "bgr0", "rgba", "yuva420p"]
)
def test_the_colour_conversion_is_right_and_undoes_itself(pixels):
    frame = av.VideoFrame.from_ndarray(CLEAN[:47, :63].copy(), "rgb24").reformat(format=pixels)
    frame.time_base = Fraction(1, 25)
    converted = FramePixels(frame)
    if pixels != "gray":
        assert psnr(CLEAN[:47, :63], converted.page.pixels * (255 if converted.is_yuv else 1)) > 33
    again = FramePixels(converted.with_pixels(converted.page.pixels))
    np.testing.assert_array_equal(again.page.pixels, converted.page.pixels)


def test_a_playlist_is_not_followed(tmp_path, cli):
    make_video(tmp_path / "other.mkv", NOISY)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    assert (
        "can't read"
        in cli("denoise", tmp_path / "a.mp4", "--output", tmp_path / "b.mp4", status=1).err
    )
