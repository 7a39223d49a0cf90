import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from denoisenet import denoise, inpaint
from denoisenet.io.video.frames import FramePixels
from denoisenet.io.video.read import read_frames
from tests.helpers import add_noise, psnr, sample, save
from tests.test_arrays import lettered

CLEAN = sample(size=(48, 64))
TIMES = [0, 40, 80, 200, 240, 250, 400, 440]
_OPTIONS = {"libx264": {"crf": "8"}, "libvpx-vp9": {"crf": "8"}, "mjpeg": {"qmax": "2"}}
# With B-frames, x265 gives a clip of two frames a random decoding time.
_OPTIONS["libx265"] = {"x265-params": "log-level=none:bframes=0"}


def make_video(
    path,
    frames,
    codec="libx264",
    pixels="yuv420p",
    source="rgb24",
    audio=False,
    rotation=0,
    options=None,
    **settings,
):
    is_steady = path.suffix.lower() in (".avi", ".mts", ".m2ts", ".ts", ".mpg")
    with av.open(path, "w") as output:
        output.metadata["title"] = "night"
        stream = output.add_stream(codec, 25, options or _OPTIONS.get(codec, {}))
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pixels
        stream.codec_context.time_base = Fraction(1, 25 if is_steady else 1000)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio:
            sound = output.add_stream("aac" if audio is True else audio, 8000, layout="mono")
            wave = av.AudioFrame.from_ndarray(
                np.sin(np.arange(4096, dtype="f4"))[None], "fltp", "mono"
            )
            wave.sample_rate, wave.pts = 8000, 0
            output.mux([*sound.encode(wave), *sound.encode()])
        for index, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(array, source)
            frame.pts = index if is_steady else TIMES[index]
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
    np.testing.assert_array_equal(result, denoise(frames, neighbours=5))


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
    page = converted.page()
    if pixels != "gray":
        assert psnr(CLEAN[:47, :63], page.pixels[..., :3] * (255 if page.levels else 1)) > 33
    for field in (None, 0, 1):
        converted.store(converted.page(field).pixels, field)
    np.testing.assert_array_equal(FramePixels(converted.frame).page().pixels, page.pixels)


def test_a_playlist_is_not_followed(tmp_path, cli):
    make_video(tmp_path / "other.mkv", NOISY)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    assert (
        "can't read"
        in cli("denoise", tmp_path / "a.mp4", "--output", tmp_path / "b.mp4", status=1).err
    )


@pytest.fixture
def copied(cli):
    """Through `denoise` at strength 0: the output's stream, and its frames."""

    def call(source, suffix=None):
        target = source.with_name("out" + (suffix or source.suffix))
        call.err = cli("denoise", source, "--output", target, "--strength=0").err
        with av.open(target) as container:
            stream, context = container.streams.video[0], container.streams.video[0].codec_context
            call.codec, call.profile = context.codec.canonical_name, stream.profile
            call.aspect, call.order = stream.sample_aspect_ratio, context.field_order
            call.tags, call.size = dict(stream.metadata), target.stat().st_size
        return list(read_frames(target))

    return call


def colours(frame):
    return FramePixels(frame).page().pixels


@pytest.mark.parametrize(
    ("source", "encoder", "pixels", "target", "codec", "written"),
    [
        (".mp4", "libx264", "yuv444p", ".mp4", "h264", "yuv444p"),
        (".mp4", "libx264", "yuvj420p", ".webm", "vp9", "yuv420p"),
        (".mp4", "libx264", "yuvj420p", ".avi", "h264", "yuvj420p"),
        (".mp4", "libx264", "yuvj420p", ".mpg", "mpeg2video", "yuv420p"),
        (".mp4", "libx265", "yuv420p10le", ".mov", "hevc", "yuv420p10le"),
        (".mov", "prores_ks", "yuv422p10le", ".mov", "prores", "yuv422p10le"),
        (".mov", "prores_ks", "yuv422p10le", ".mp4", "h264", "yuv422p10le"),
        (".avi", "mjpeg", "yuvj422p", ".avi", "mjpeg", "yuvj422p"),
        (".avi", "msmpeg4v2", "yuv420p", ".mkv", "h264", "yuv420p"),
        (".MTS", "libx264", "yuv420p", ".MTS", "h264", "yuv420p"),
        (".ts", "mpeg2video", "yuv420p", ".avi", "mpeg4", "yuv420p"),
        (".m2ts", "mpeg2video", "yuv420p", ".ts", "mpeg2video", "yuv420p"),
        (".mpg", "mpeg2video", "yuv420p", ".mpg", "mpeg2video", "yuv420p"),
    ],
)
def test_the_codec_follows_from_the_inputs_and_levels_stay(
    source, encoder, pixels, target, codec, written, tmp_path, copied
):
    path = make_video(tmp_path / f"a{source}", [CLEAN] * 4, encoder, pixels)
    frames = copied(path, target)
    assert (copied.codec, frames[0].format.name, len(frames)) == (codec, written, 4)
    assert "warning" not in copied.err
    before, after = colours(frames_of(path)[0]), colours(frames[0])
    assert psnr(before, after, 1) > 36
    assert after.std() == pytest.approx(before.std(), rel=0.01)


@pytest.mark.parametrize(
    ("encoder", "pixels", "options", "target"),
    [
        ("libx264", "yuv444p", {"qp": "0"}, ".mp4"),
        ("libx265", "yuv420p", {"x265-params": "log-level=none:bframes=0:lossless=1"}, ".mkv"),
        ("ffv1", "bgra", None, ".mov"),
        ("ffv1", "bgr0", None, ".mp4"),
        ("ffv1", "gray16le", None, ".mov"),
        ("ffv1", "yuv420p", None, ".webm"),
    ],
)
def test_lossless_video_stays_lossless(encoder, pixels, options, target, tmp_path, copied):
    path = make_video(tmp_path / "a.mkv", NOISY[:2], encoder, pixels, options=options)
    np.testing.assert_array_equal(colours(copied(path, target)[1]), colours(frames_of(path)[1]))


@pytest.mark.parametrize("target", [".webm", ".mov"])
@pytest.mark.parametrize(
    ("source", "encoder", "pixels"),
    [(".webm", "libvpx-vp9", "yuva420p"), (".mov", "prores_ks", "yuva444p10le")],
)
def test_alpha_is_kept_or_the_format_refused(
    source, encoder, pixels, target, tmp_path, copied, cli
):
    alpha = np.broadcast_to(np.arange(64, dtype=np.uint8) * 4, (48, 64))
    path = make_video(
        tmp_path / f"a{source}", [np.dstack([CLEAN, alpha])] * 2, encoder, pixels, "rgba"
    )
    assert psnr(alpha, colours(copied(path, target)[1])[..., 3] * 255) > 40
    assert "alpha" in cli("denoise", path, "--output", tmp_path / "b.mp4", status=1).err


@pytest.mark.parametrize(
    ("options", "target"), [({"crf": "8"}, ".webm"), ({"qp": "0"}, ".mkv"), ({"crf": "8"}, ".avi")]
)
def test_the_pixel_aspect_is_kept(options, target, tmp_path, copied):
    path = make_video(
        tmp_path / "a.mp4", NOISY[:2], options=options, sample_aspect_ratio=Fraction(32, 27)
    )
    assert len(copied(path, target)) == 2
    assert copied.aspect == Fraction(32, 27)
    assert "title" not in copied.tags


def test_pixels_of_no_stated_aspect_are_square(tmp_path, copied):
    copied(make_video(tmp_path / "a.mkv", NOISY[:2], "ffv1"), ".avi")
    assert copied.codec == "ffv1"  # in an AVI, it could not state another aspect


@pytest.mark.parametrize("suffix", [".avi", ".mkv"])
def test_a_title_that_is_not_utf8_keeps_its_bytes(suffix, tmp_path, copied):
    path, title = make_video(tmp_path / f"a{suffix}", NOISY[:2], "ffv1"), "Köln!".encode("latin-1")
    path.write_bytes(path.read_bytes().replace(b"night", title))
    copied(path)
    assert title in path.with_stem("out").read_bytes()


@pytest.mark.parametrize("target", [".mp4", ".webm", ".avi"])
def test_hdr10_data_is_kept(target, tmp_path, copied):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:bframes=0:master-display={display}:max-cll=1000,400"}
    path = make_video(
        tmp_path / "a.mp4", NOISY[:2], "libx265", "yuv420p10le", options=options, color_trc=16
    )
    frame = copied(path, target)[0]
    numbers = np.frombuffer(frame.side_data["MASTERING_DISPLAY_METADATA"], np.int32, 20)
    expected = [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329, 0.005, 1000]
    np.testing.assert_allclose(numbers[::2] / numbers[1::2], expected, atol=1e-4)
    assert struct.unpack("2I", frame.side_data["CONTENT_LIGHT_LEVEL"]) == (1000, 400)
    assert frame.color_trc == 16


@pytest.mark.parametrize("order", [2, 3])
def test_fields_are_restored_apart_and_keep_their_order(order, tmp_path, cli, copied):
    frame = NOISY[0].copy()
    frame[1::2] = NOISY[1][::-2]
    path = make_video(tmp_path / "a.mkv", [frame] * 2, "ffv1", "bgr0", field_order=order)
    assert "2 frames" in cli("denoise", path, "--output", tmp_path / "b.mkv").err
    result = frames_of(tmp_path / "b.mkv")[1].to_ndarray(format="rgb24")
    for field in (0, 1):
        np.testing.assert_array_equal(result[field::2], denoise(frame[field::2]))
    path = make_video(tmp_path / "c.mkv", [frame] * 2, "libvpx-vp9", field_order=order)
    assert copied(path, ".ts")[0].interlaced_frame
    assert copied.order == order


def test_a_mask_covers_whole_frames_as_they_are_shown(tmp_path, cli):
    path = make_video(tmp_path / "a.mkv", NOISY[:2], "ffv1", "bgr0", rotation=90, field_order=2)
    mask = np.zeros((64, 48), bool)
    mask[5:9, 10:20] = True
    cli("inpaint", path, "--mask", save(tmp_path / "m.png", mask), "--output", tmp_path / "b.mkv")
    changed = (frames_of(tmp_path / "b.mkv")[1].to_ndarray(format="rgb24") != NOISY[1]).any(axis=2)
    assert not np.rot90(changed)[~mask].any()
    assert np.rot90(changed)[mask].mean() > 0.8


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".mp4"])
def test_a_cut_video_is_not_taken_for_a_short_one(suffix, tmp_path, cli):
    path = make_video(tmp_path / f"a{suffix}", NOISY)
    with av.open(path) as container:
        end = [packet.pos for packet in container.demux()][5]
    path.write_bytes(path.read_bytes()[:end])
    err = cli("denoise", path, "--output", tmp_path / f"b{suffix}", status=1).err
    assert "ends early" in err


def test_a_broadcast_stream_keeps_sound_and_pictures_in_step(tmp_path, copied):
    path = make_video(tmp_path / "a.ts", NOISY, audio=True)

    def lead(file):
        with av.open(file) as container:
            return [float(s.start_time * s.time_base) for s in container.streams]

    copied(path, ".mkv")
    assert min(lead(tmp_path / "out.mkv")) == 0
    assert np.diff(lead(tmp_path / "out.mkv")) == pytest.approx(np.diff(lead(path)), abs=0.002)


def test_a_cameras_timecode_and_telemetry_are_kept(tmp_path, copied):
    with av.open(tmp_path / "a.mp4", "w") as output:
        stream = output.add_stream("libx264", 25, width=64, height=48)
        stream.metadata["timecode"] = "01:02:03:04"
        track = output.add_data_stream("bin_data")
        track.metadata["handler_name"], track.time_base = "GoPro MET", Fraction(1, 1000)
        output.mux([*stream.encode(av.VideoFrame.from_ndarray(CLEAN.copy())), *stream.encode()])
        packet = av.Packet(b"DEVC with a position")
        packet.stream, packet.pts, packet.dts, packet.time_base = track, 0, 0, Fraction(1, 1000)
        packet.duration = 40
        output.mux(packet)
    copied(tmp_path / "a.mp4")
    assert "warning" not in copied.err
    assert copied.tags["timecode"] == "01:02:03:04"
    assert b"DEVC with a position" in (tmp_path / "out.mp4").read_bytes()


@pytest.mark.parametrize(
    ("size", "order", "pixels"), [((46, 64), 3, "yuv422p"), ((47, 63), 1, "yuv444p")]
)
def test_a_size_that_h264_cannot_halve_gets_finer_colour(size, order, pixels, tmp_path, copied):
    frames = [CLEAN[: size[0], : size[1]].copy()] * 2
    frame = copied(make_video(tmp_path / "a.mkv", frames, "libvpx-vp9", field_order=order), ".mov")[
        1
    ]
    assert (copied.codec, frame.format.name) == ("h264", pixels)
    assert psnr(frames[0], colours(frame) * 255) > 30


def test_sound_that_the_format_cannot_hold_is_named(tmp_path, cli):
    path = make_video(tmp_path / "a.ts", NOISY[:2], audio=True)
    assert "input's sound" in cli("denoise", path, "--output", tmp_path / "b.avi", status=1).err


@pytest.mark.parametrize("given", [False, True])
def test_inpainting_repairs_every_frame_and_nothing_else(given, tmp_path, cli):
    clean = [sample("cat", (64, 96 + 4))[:, shift : shift + 96].copy() for shift in range(3)]
    marked = [lettered(frame) for frame in clean]
    path = make_video(tmp_path / "a.mkv", marked, "ffv1", "bgr0")
    mask = (marked[0] != clean[0]).any(axis=2)
    flags = ("--mask", save(tmp_path / "m.png", mask)) if given else ()
    cli("inpaint", path, "--output", tmp_path / "b.mkv", *flags)
    for frame, before, truth in zip(frames_of(tmp_path / "b.mkv"), marked, clean, strict=True):
        after = frame.to_ndarray(format="rgb24")
        np.testing.assert_array_equal(after, inpaint(before, mask=mask if given else None))
        assert psnr(truth, after) > psnr(truth, before) + 8


def test_an_avis_plain_sound_goes_into_mp4(tmp_path, copied):
    source = make_video(tmp_path / "a.avi", NOISY[:2], "mjpeg", "yuvj420p", audio="pcm_s16le")
    copied(source, ".mp4")
    old, new = (b"".join(data for data, _ in audio_of(p)) for p in (source, tmp_path / "out.mp4"))
    assert new == old
