import itertools
import multiprocessing
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import denoisenet
from denoisenet import DenoisenetError
from denoisenet.image.page import Axis
from denoisenet.inference import motion
from denoisenet.inference.sequence import windows
from experiments.benchmark.clips import read_clip, write_clip
from tests.helpers import add_noise, psnr, sample
from tests.pins import STORED

SCENE = sample(size=160)
GREY = sample(size=128, grey=True).astype(np.float32)


def pan(count=7, step=2, size=128):
    return np.array([SCENE[step * i // 2 :, step * i :][:size, :size] for i in range(count)])


def noisy(clean, sigma=10, seed=0):
    return (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).astype(np.float32)


def both(frames, **options):
    """With neighbours, and alone."""
    return [denoisenet.denoise(frames, neighbours=count, **options) for count in (3, 0)]


@given(st.lists(st.integers(1, 4), min_size=3, max_size=3), st.permutations(range(3)))
def test_neighbours_differ_only_along_time_and_nothing_is_read_sooner(sizes, order):
    kinds = [("time", "depth", "channels")[at] for at in order]
    places, along = list(np.ndindex(*sizes)), kinds.index("time")
    unread = iter(places)
    slid = windows(unread, list(map(Axis, kinds, sizes)), 2, 1)
    for place, (own, around) in zip(places, slid, strict=True):
        moved = {d: (*place[:along], place[along] + d, *place[along + 1 :]) for d in (-2, -1, 1)}
        assert (own, around) == (place, {d: at for d, at in moved.items() if at in places})
    unread = iter(places)
    next(windows(unread, list(map(Axis, kinds, sizes)), 2, 0))
    assert list(unread) == places[1:]


@pytest.mark.parametrize("shift", [(0, 0), (1.5, -2.25), (-6, 4.5)])
def test_the_flow_is_the_shift_and_its_inverse_undoes_it(shift):
    other = ndimage.shift(GREY, shift[::-1], mode="nearest")
    found = motion.motion_between(*map(motion.guide_of, (GREY, other)), refined=True)
    assert found.is_fixed == (shift == (0, 0))
    for flow in (found.flow, -found.inverse().flow):
        assert np.abs(flow[16:-16, 16:-16] - shift).mean() < 0.1


@pytest.mark.parametrize("model", ["denoise", "denoise_fast"])
def test_a_pan_gains_from_both_sides_and_from_the_past_alone(model):
    clean = pan()
    frames = add_noise(clean)
    helped, alone = (psnr(clean, result) for result in both(frames, model=model))
    live = psnr(clean, np.array(list(denoisenet.denoise_frames(frames, model, neighbours=6))))
    assert helped > live > alone + 1


def test_a_live_stream_may_reuse_its_buffer_and_change_its_size():
    frames = [*add_noise(pan(3)), *add_noise(pan(2, size=72))]
    buffer = frames[0].copy()

    def camera():
        for frame in frames:
            view = buffer[: len(frame), : len(frame)]
            view[...] = frame
            yield view

    results = list(denoisenet.denoise_frames(camera()))
    np.testing.assert_equal(results, list(denoisenet.denoise_frames(frames)))
    np.testing.assert_array_equal(results[3], denoisenet.denoise(frames[3]))


@pytest.mark.parametrize("contrast", [1, 0.3])
def test_a_cut_at_every_frame_is_as_good_as_frames_alone(contrast):
    clean = 128 + contrast * (np.array([np.rot90(SCENE, turns) for turns in range(4)]) - 128.0)
    helped, alone = (psnr(clean, result) for result in both(add_noise(clean)))
    assert helped > alone - 0.1


@pytest.mark.parametrize("radius", [1.06, 2, 6])
def test_a_flash_of_five_sigma_keeps_its_light_and_leaves_no_ghost(radius):
    spots = np.zeros((160, 160))
    spots[20::40, 20::40] = 50 * 2 * np.pi * radius**2
    flash = ndimage.gaussian_filter(spots, radius)
    clean = np.stack([ndimage.gaussian_filter(SCENE[..., 1] * 1.0, 4)] * 7)
    clean[3] += flash
    helped, alone = (
        np.sum((result - clean[0]) * flash, axis=(1, 2)) / np.sum(flash**2)
        for result in both(noisy(clean))
    )
    assert helped[3] > alone[3] - 0.025
    assert np.abs(np.delete(helped, 3)).max() < 0.04


def test_a_small_fast_object_stays():
    clean, ball = np.stack([GREY * 0.3] * 7), np.zeros((7, *GREY.shape), bool)
    for index in range(7):
        ball[index, 60:64, 8 + 17 * index :][:, :4] = True
    helped, alone = ((r - clean)[ball].mean() for r in both(noisy(clean + 50 * ball)))
    assert helped > max(alone - 1, 42)


@pytest.mark.parametrize("gains", [np.linspace(1, 0.4, 7), 1 + 0.03 * (-1) ** np.arange(7)])
def test_fades_and_flicker_are_kept(gains):
    clean = GREY * gains[:, None, None]
    helped, alone = both(noisy(clean))
    for measure in (np.mean, np.std):
        np.testing.assert_allclose(measure(helped, (1, 2)), measure(clean, (1, 2)), atol=0.3)
    assert psnr(clean, helped) > psnr(clean, alone) + 2


@pytest.mark.parametrize("along", [1, 2])
@pytest.mark.parametrize("count", [1, 7], ids=["fixed", "changing"])
def test_row_and_column_noise_goes(along, count):
    clean = np.stack([ndimage.gaussian_filter(GREY, 1.5)] * 7)
    lines = np.expand_dims(noisy(np.zeros((count, 128)), 4, seed=1), along)
    left = (denoisenet.denoise(noisy(clean, 6) + lines, neighbours=3) - clean).mean(axis=along)
    assert np.diff(left).std() < 0.3 * np.diff(lines.squeeze(along)).std()


def test_a_faint_grating_of_the_scene_stays():
    grating = 6 * np.sin(np.arange(128) * 0.9)
    clean = np.stack([ndimage.gaussian_filter(GREY, 6) + grating] * 7)
    kept = (denoisenet.denoise(noisy(clean), neighbours=3) - clean + grating)[3].mean(axis=0)
    assert kept @ grating > 0.85 * grating @ grating


def test_repeated_frames_count_as_one():
    clean = pan(1).repeat(7, axis=0)
    helped, alone = (psnr(clean, r) for r in both(add_noise(clean[:1]).repeat(7, axis=0)))
    assert helped > alone - 0.3


def test_photons_keep_their_total():
    rates = np.stack([GREY / GREY.mean() * 0.5] * 7)
    counts = np.random.default_rng(0).poisson(rates).astype(np.uint16)
    helped, alone = both(counts.astype(np.float32))
    assert psnr(rates, helped) > psnr(rates, alone) + 1
    totals = denoisenet.denoise(counts, neighbours=3).sum(axis=(1, 2))
    np.testing.assert_allclose(totals, counts.sum(axis=(1, 2)), rtol=0.03)


def test_gaps_stay_and_spoil_no_neighbour():
    clean = np.stack([GREY] * 5)
    frames = noisy(clean)
    frames[1, 30:70, 30:70] = np.nan
    helped, alone = both(frames)
    np.testing.assert_array_equal(np.isnan(helped), np.isnan(frames))
    assert psnr(clean[2], helped[2]) > psnr(clean[2], alone[2]) + 2


@given(st.sampled_from([1e-12, 1e-3, 1e6, 1e25]), st.floats(-1000, 1000))
def test_the_result_follows_any_gain_and_offset(gain, offset):
    frames = noisy(pan(3, size=64)[..., 1].astype(float)).astype(float)
    plain, moved = (
        denoisenet.denoise(part, "denoise_fast", neighbours=1)
        for part in (frames, (frames + offset) * gain)
    )
    assert np.abs(moved / gain - offset - plain).mean() < 0.3


@given(st.integers(1, 70), st.integers(1, 300), st.sampled_from([1, 3, 4, 5]), st.booleans())
def test_frames_of_any_shape_lose_noise(height, width, channels, turned):
    shape = (3, *sorted((height, width), reverse=turned), channels)
    frames = add_noise(np.full(shape, 120.0), 15)
    result = denoisenet.denoise(frames, neighbours=1, channel_axis=-1)
    assert result.shape == shape
    assert psnr(np.full(shape, 120), result) >= psnr(np.full(shape, 120), frames) - 0.01


@pytest.mark.filterwarnings("error")
def test_a_neighbour_on_a_far_scale_is_left_out():
    frames = noisy(np.stack([GREY] * 2)) * np.float32([[[1]], [[1e30]]])
    np.testing.assert_array_equal(*both(frames))


def test_strength_scales_all_that_is_removed():
    frames = noisy(np.stack([GREY] * 3))
    half, whole = (denoisenet.denoise(frames, strength=s, neighbours=1) for s in (0.5, 1))
    assert np.abs(half - (frames + whole) / 2).mean() < 0.02


def test_memory_does_not_grow_with_a_streams_length():
    frames, held = itertools.cycle(add_noise(pan(4))), []
    results = denoisenet.denoise_frames(frames, "denoise_fast")
    tracemalloc.start()
    for _ in range(2):
        assert sum(1 for _ in itertools.islice(results, 24)) == 24
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] < 1.2 * held[0]


def test_a_forked_child_can_merge_too():
    frames = add_noise(pan(3))
    expected = denoisenet.denoise(frames, neighbours=1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(denoisenet.denoise, (frames,), {"neighbours": 1}).get(60)
    np.testing.assert_array_equal(result, expected)


def test_video_uses_its_neighbours_unless_told_not_to(tmp_path, cli):
    frames = add_noise(pan())
    source = write_clip(tmp_path / "in.mkv", frames)
    for count, flags in ((5, []), (0, ["--neighbours=0"])):
        cli("denoise", source, "-o", tmp_path / f"{count}.mkv", *flags)
        expected = denoisenet.denoise(frames, neighbours=count)
        np.testing.assert_array_equal(read_clip(tmp_path / f"{count}.mkv"), expected)


@pytest.mark.parametrize("axes", ["TCYX", "ZCYX", "TZYX"])
def test_a_stack_uses_neighbours_only_when_asked_and_never_across_channels(tmp_path, cli, axes):
    stack = noisy(np.broadcast_to(GREY[:64, :64], (3, 2, 64, 64)))
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, metadata={"axes": axes})
    for count, flags in ((0, []), (2, ["--neighbours=2"])):
        cli("denoise", tmp_path / "in.tif", "-o", tmp_path / f"{count}.tif", *flags)
        apart = [denoisenet.denoise(stack[:, at], neighbours=count) for at in (0, 1)]
        np.testing.assert_array_equal(
            tifffile.imread(tmp_path / f"{count}.tif"), np.stack(apart, 1)
        )


def test_the_pages_of_a_file_of_channels_stay_apart(tmp_path):
    stack = noisy(np.stack([GREY] * 2))
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, metadata={"axes": "CYX"})
    denoisenet.restore_file(tmp_path / "in.tif", tmp_path / "out.tif", neighbours=2)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), denoisenet.denoise(stack))


@pytest.mark.parametrize(
    ("model", "count"), [("denoise", -1), ("denoise", 2.0), (STORED / "format_1/denoiser", 1)]
)
def test_neighbours_that_can_not_be_used_are_refused(model, count):
    with pytest.raises(DenoisenetError, match="neighbours"):
        denoisenet.denoise(pan(2), model, neighbours=count)
