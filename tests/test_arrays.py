"""`denoise` and `inpaint` on arrays, with the shipped models."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

import denoisenet
from denoisenet import DenoisenetError, corruptions, denoise, inpaint
from denoisenet.arrays import to_uint8
from denoisenet.corruptions import noise
from denoisenet.geometry import Geometry
from denoisenet.inference.tiling import tiles
from tests.helpers import add_noise, psnr, sample

CLEAN = sample(size=128)
NOISY = add_noise(CLEAN)
TYPES = [
    "bool",
    "uint8",
    "int8",
    "uint16",
    ">u2",
    "int16",
    "int32",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def lettered(image, ink="white"):
    canvas = Image.fromarray(image)
    for top in range(5, canvas.height, 40):
        ImageDraw.Draw(canvas).text((2, top), "Quick brown fox", ink, ImageFont.load_default(18))
    return np.array(canvas)


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(TYPES),
    st.sampled_from([denoise, inpaint]),
)
def test_shape_and_type_come_back_and_the_input_is_left_alone(
    height, width, channels, dtype, restore
):
    image = (np.random.default_rng(0).random((height, width, *channels)) * 100).astype(dtype)
    original = image.copy()
    result = restore(image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.isfinite(result).all()
    np.testing.assert_array_equal(image, original)


@given(
    st.integers(1, 300),
    st.sampled_from([1, 3, 8]),
    st.integers(0, 3),
    st.integers(0, 3),
    st.integers(8, 99),
)
def test_tiles_are_equal_aligned_and_cover_each_pixel_once(size, multiple, border, extra, side):
    geometry = Geometry(3, multiple, border * multiple, (border + extra) * multiple, side)
    image, rebuilt = np.arange(size)[:, None] + 1, np.zeros((size, 1), int)
    plan = tiles(size, 1, geometry)
    for tile in plan:
        rebuilt[tile.write] += tile.cut(image)[tile.keep]
        assert (tile.rows.read.start - tile.rows.padding[0]) % multiple == 0
    np.testing.assert_array_equal(rebuilt, image)
    assert len({tile.cut(image).shape for tile in plan}) == 1


@pytest.mark.parametrize(
    ("spec", "gain"),
    [
        ("gauss:15", 7),
        ("gauss:75", 12),
        ("poisson:30", 9),
        ("speckle:0.2", 9),
        ("impulse:0.1", 15),
        ("correlated:15", 2),
        ("columns:10+gauss:10", 5),
        ("camera:10", 2),
        ("jpeg:15", 3),
    ],
)
@pytest.mark.parametrize("grey", [False, True])
def test_each_kind_of_noise_is_reduced_blindly(spec, gain, grey):
    clean = np.atleast_3d(sample("coffee", 128, grey))
    noisy = corruptions.parse(spec)(clean / np.float32(255), np.random.default_rng(0))
    noisy = np.rint(noisy * 255).astype(np.uint8)
    assert psnr(clean, denoise(noisy)) > psnr(clean, noisy) + gain * (0.6 if grey else 1)


def test_clean_images_and_their_lettering_are_kept():
    for image in (sample("coffee", 128), lettered(CLEAN)):
        assert psnr(image, denoise(image)) > 40


def test_brightness_and_colour_do_not_shift():
    clean = 60 + CLEAN // 2
    shift = denoise(add_noise(clean, 20)).mean(axis=(0, 1)) - clean.mean(axis=(0, 1))
    assert np.abs(shift).max() < 0.6


def test_sparse_photons_keep_their_light():
    glow = noise.blur(sample("coffee", 160, grey=True)[..., None] / np.float32(255), 1.5) ** 2 / 4
    noisy = to_uint8(0.02 + noise.amplified(glow, np.random.default_rng(0), 15, 0.4))
    assert denoise(noisy).mean() == pytest.approx(noisy.mean(), rel=0.04)


def test_a_jpeg_that_was_cropped_is_denoised_as_well_as_a_whole_one():
    clean = sample("coffee", 160)
    noisy = corruptions.parse("jpeg:15")(clean / np.float32(255), np.random.default_rng(0))
    noisy, cut = to_uint8(noisy), np.s_[3:, 5:]
    assert psnr(clean[cut], denoise(noisy[cut])) > psnr(clean[cut], denoise(noisy)[cut]) - 0.3


def test_strength_mixes_input_and_result():
    np.testing.assert_array_equal(denoise(NOISY, strength=0), NOISY)
    half = denoise(NOISY, strength=0.5)
    assert np.percentile(np.abs(half - (NOISY / 2 + denoise(NOISY) / 2)), 99) <= 1


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("uint16", 16, 0),
        ("uint16", 257, 0),
        ("uint16", 1, 100),
        ("int16", 30, -9000),
        ("float32", 1e-6, 0),
        ("float32", 0.01, -7),
        ("float64", 1e-9, 1e3),
        ("float64", 1e200, 0),
    ],
)
def test_the_gain_does_not_depend_on_scale(dtype, scale, offset):
    result = denoise((NOISY.astype(float) * scale + offset).astype(dtype))
    assert psnr(CLEAN, (result.astype(float) - offset) / scale) > psnr(CLEAN, denoise(NOISY)) - 0.05


def test_a_dark_16_bit_frame_neither_wraps_nor_bands():
    ramp = np.tile(np.linspace(0, 40, 200), (64, 1))
    result = denoise(np.random.default_rng(0).poisson(ramp).astype(np.uint16))
    assert result.max() < 60
    assert np.abs(result.mean(axis=0) - ramp[0]).max() < 2.5


def test_stars_far_above_the_range_keep_their_flux():
    rows, columns = np.ogrid[-100:100, -100:100]
    star = 5e4 * np.exp(-(rows**2 + columns**2) / 1.5)
    sky = (star + np.random.default_rng(0).normal(100, 5, star.shape)).astype(np.float32)
    result = denoise(sky)
    assert (result[95:106, 95:106] - 100).sum() == pytest.approx(star.sum(), rel=0.01)
    assert result[:80].std() < 2.5


def test_non_finite_pixels_stay_and_spoil_no_neighbour():
    image = NOISY.astype(np.float32)
    image[40:60, 40:60], image[5, 5, 0], image[9, 9, 1] = np.nan, np.inf, -np.inf
    result, good = denoise(image), np.isfinite(image)
    np.testing.assert_array_equal(result[~good], image[~good])
    ring = np.zeros_like(good)
    ring[37:63, 37:63] = good[37:63, 37:63]
    assert np.isfinite(result[good]).all()
    assert psnr(CLEAN[ring], result[ring]) > psnr(CLEAN[ring], denoise(NOISY)[ring]) - 1.5


@pytest.mark.parametrize(
    "image",
    [np.full((9, 9, 3), (7, 90, 200), np.uint8), np.full((1, 1), 3.5), np.full((4, 4), np.nan)],
)
def test_constant_images_come_back_as_they_are(image):
    np.testing.assert_array_equal(denoise(image), image)
    np.testing.assert_array_equal(inpaint(image), image)


def test_stacks_bands_and_grey_as_colour_are_separate_grey_images():
    planes = np.stack([add_noise(sample(grey=True), seed=seed) for seed in range(5)])
    expected = np.stack([denoise(plane) for plane in planes])
    np.testing.assert_array_equal(denoise(planes[:3]), expected[:3])
    np.testing.assert_array_equal(denoise(planes.transpose(1, 2, 0)), expected.transpose(1, 2, 0))
    np.testing.assert_array_equal(denoise(np.dstack([planes[0]] * 3)), np.dstack([expected[0]] * 3))
    np.testing.assert_array_equal(
        denoise(NOISY.transpose(2, 0, 1), channel_axis=0), denoise(NOISY).transpose(2, 0, 1)
    )


def test_live_frames_are_served_one_at_a_time_on_one_scale():
    frame = NOISY.astype(np.uint16) * 16
    dimmer = frame.copy()
    dimmer[:, :40] = dimmer[:, :40] // 2
    frames = iter([frame, dimmer // 2, frame])
    results = denoisenet.denoise_frames(frames)
    first = next(results)
    assert frames.__length_hint__() == 2
    np.testing.assert_array_equal(list(results)[-1], first)


@pytest.mark.parametrize("ink", ["white", "black", "red"])
def test_inpainting_finds_text_and_touches_nothing_else(ink):
    clean = sample("cat", 128)
    marked = lettered(clean, ink)
    result, found = inpaint(marked, return_mask=True)
    assert psnr(clean, result) > psnr(clean, marked) + 8
    np.testing.assert_array_equal(result[~found], marked[~found])
    assert found.mean() < 2 * (marked != clean).any(axis=2).mean()


@pytest.mark.parametrize("model", ["inpaint", "thesis_relu"])
def test_a_mask_confines_the_repair(model):
    marked = lettered(CLEAN)
    mask = (marked != CLEAN).any(axis=2)
    mask[64:] = False
    result = inpaint(marked, model, mask=mask)
    np.testing.assert_array_equal(result[~mask], marked[~mask])
    assert psnr(CLEAN[mask], result[mask]) > psnr(CLEAN[mask], marked[mask])


def test_a_wide_hole_is_filled_from_its_surroundings_whatever_it_held():
    ramp = np.tile(np.linspace(60, 180, 200), (200, 1)).astype(np.uint8)
    mask = np.zeros(ramp.shape, bool)
    mask[40:160, 50:150] = True
    dark, bright = (
        inpaint(np.where(mask, ink, ramp).astype(np.uint8), mask=mask) for ink in (0, 255)
    )
    np.testing.assert_array_equal(dark, bright)
    assert np.abs(dark.astype(int) - ramp)[mask].mean() < 12


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: denoise(np.zeros(5)), "shape"),
        (lambda: denoise(np.zeros((0, 5))), "shape"),
        (lambda: denoise(np.zeros((20, 24, 16))), "20 pages or 16 bands"),
        (lambda: denoise(np.zeros((4, 4), complex)), "complex"),
        (lambda: denoise(np.broadcast_to(np.uint8(0), (40000, 40000))), "limit"),
        (lambda: denoise(NOISY, "nothing"), "neither a run folder"),
        (lambda: denoise(NOISY, "inpaint"), "erases"),
        (lambda: denoise(NOISY, "dct"), "sigma"),
        (lambda: denoise(NOISY, sigma=25), "only the model dct"),
        (lambda: denoise(NOISY, strength=float("nan")), "strength"),
        (lambda: inpaint(NOISY, mask=np.eye(5)), "the mask is 5x5"),
        (lambda: inpaint(NOISY, mask=np.ones((128, 128))), "whole image"),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(DenoisenetError, match=cause):
        call()
