"""The denoiser never makes data worse, whatever its scale and whatever else a page holds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import data

import denoisenet
from denoisenet import DenoisenetError, corruptions, denoise
from denoisenet.arrays import to_uint8
from denoisenet.corruptions.blind import coherent_speckle
from tests.helpers import SAMPLES, add_noise, psnr, read, sample, save
from tests.pins import STORED

MODELS = ["denoise", "denoise_fast"]
LEVELS = st.floats(-4, np.log10(0.3)).map(lambda power: 10**power)
SEEDS = st.integers(0, 99)
CLEAN = sample(size=128)
NOISY = add_noise(CLEAN)


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def scene(level, seed, channels=1):
    """From 0 to 1, and smooth enough that noise of this level shows. Returns clean and noisy."""
    rng, radius = np.random.default_rng(seed), 1.5 * level**-0.3
    clean = ndimage.gaussian_filter(rng.normal(size=(96, 96, channels)), (radius, radius, 0))
    clean = (clean - clean.min()) / np.ptp(clean)
    return clean, clean + rng.normal(0, level, clean.shape)


@given(LEVELS, SEEDS, st.sampled_from([1, 3]), st.sampled_from(MODELS))
def test_each_channels_offset_and_gain_change_nothing(level, seed, channels, model):
    noisy = scene(level, seed, channels)[1]
    rng = np.random.default_rng(seed)
    gain = 10 ** rng.uniform(-6, 6, channels)
    offset = gain * rng.uniform(-1000, 1000, channels)
    plain, moved = denoise(noisy, model), (denoise(noisy * gain + offset, model) - offset) / gain
    assert rms(moved - plain) < 0.05 * level


@given(LEVELS, SEEDS, st.sampled_from([1, 3]), st.sampled_from(MODELS))
def test_noise_goes_at_any_level(level, seed, channels, model):
    clean, noisy = scene(level, seed, channels)
    # Under 1e-3 these scenes rise by a hundred sigmas a pixel, where the models gain little.
    on_slopes = {"denoise": 1.05, "denoise_fast": 1.25}[model]
    assert rms(denoise(noisy, model) - clean) < (0.6 if level > 1e-3 else on_slopes) * level


@given(LEVELS, SEEDS)
def test_other_pages_bands_frames_and_borders_change_nothing(level, seed):
    noisy = scene(level, seed)[1][..., 0].astype(np.float32)
    alone, bright = denoise(noisy), 5000 * scene(0.1, seed)[1][..., 0].astype(np.float32)
    labels = np.floor(bright // 900)[::8, ::8].repeat(8, 0).repeat(8, 1)
    pages = denoise(np.stack([bright, labels, noisy]), channel_axis=None)
    np.testing.assert_array_equal(pages[1:], [labels, alone])
    np.testing.assert_array_equal(denoise(np.dstack([bright, noisy]))[..., 1], alone)
    np.testing.assert_array_equal(
        list(denoisenet.denoise_frames([bright, noisy], neighbours=0))[1], alone
    )
    for border in ({"pad_width": ((3, 0), (21, 5)), "constant_values": v} for v in (-900, np.nan)):
        np.testing.assert_array_equal(denoise(np.pad(noisy, **border)), np.pad(alone, **border))


@given(LEVELS, SEEDS, st.sampled_from([1, 3]))
def test_a_lamp_stays_and_counts_as_no_data(level, seed, channels):
    noisy = scene(level, seed, channels)[1]
    lamp = np.hypot(*(np.indices(noisy.shape[:2]) - 30)) < 7
    lit = np.where(lamp[..., None], 200, noisy)
    result, holed = denoise(lit), np.where(lamp[..., None], np.nan, noisy)
    np.testing.assert_array_equal(result, np.where(lamp[..., None], 200, denoise(holed)))


def test_what_lies_under_alpha_0_is_neither_read_nor_changed():
    opaque = np.hypot(*(np.indices((128, 128)) - 64)) < 50
    results = []
    for hidden in (255, 0, NOISY[::-1]):
        sprite = np.dstack([np.where(opaque[..., None], NOISY, hidden), 255 * opaque]).astype("u1")
        results.append(denoise(sprite))
        np.testing.assert_array_equal(results[-1][~opaque], sprite[~opaque])
        np.testing.assert_array_equal(results[-1][opaque], results[0][opaque])
    assert (
        psnr(CLEAN[opaque], results[0][opaque, :3])
        > psnr(CLEAN[opaque], denoise(NOISY)[opaque]) - 0.5
    )


def test_a_border_that_is_not_straight_stays():
    outside = np.hypot(*(np.indices((128, 128)) - 64)) > 50
    clean = 6000.0 + sample(size=128, grey=True)
    noisy = (clean + np.random.default_rng(0).normal(0, 25, clean.shape)).astype(np.uint16)
    result = denoise(np.where(outside, 0, noisy))
    assert not result[outside].any()
    assert rms((result - clean)[~outside]) < 1.15 * rms((denoise(noisy) - clean)[~outside])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("photons", [0.05, 0.3, 1.5, 4.4, 30])
def test_photon_counts_keep_their_total_and_their_local_mean(photons, dtype):
    light = photons * np.repeat([0.5, 1.5], 96) * np.ones((192, 1))
    counts = np.random.default_rng(0).poisson(light).astype(dtype)
    result = denoise(counts)
    assert result.sum(dtype=float) == pytest.approx(counts.sum(dtype=float), rel=0.03)
    assert result[:, :96].mean() == pytest.approx(counts[:, :96].mean(), rel=0.1)
    assert rms(result - light) < (0.3 if dtype == "float32" else 1) * rms(counts - light)


@pytest.mark.parametrize(("peak", "kept"), [(5, 0.9), (10, 0.96)])
def test_stars_keep_their_flux_and_none_is_invented(peak, kept):
    rng, places = np.random.default_rng(0), np.arange(320)
    centres = 16 + 32 * np.indices((10, 10)).reshape(2, -1, 1) + rng.uniform(-4, 4, (2, 100, 1))
    down, across = np.exp(-4 * np.log(2) * ((places - centres) / 2.5) ** 2)
    stars = peak * down.T @ across
    noise = rng.normal(size=stars.shape)
    result = denoise((1000 + 10 * (stars + noise)).astype(np.float32)) / 10 - 100
    lit = stars > peak / 1000
    sky = ~ndimage.binary_dilation(lit, iterations=2)
    assert (result - np.median(result[sky]))[lit].sum() > kept * stars.sum()
    assert result[sky].max() < 2.5  # half of the faintest star


def test_most_hot_pixels_go():
    rng, clean = np.random.default_rng(0), sample("coffee", 160) // 2
    hot = np.zeros(clean.shape)
    hot[*rng.integers(4, 156, (2, 30)), rng.integers(3, size=30)] = 150
    spread = ndimage.convolve(hot, np.outer([1, 2, 1], [1, 2, 1])[..., None] / 4)
    error = denoise(add_noise(clean + spread, 4)) - clean.astype(int)
    assert np.median(error[hot > 0]) < 30


@pytest.mark.parametrize("mode", ["1", "P"])
def test_dithers_keep_their_tone(mode):
    dithered = np.array(Image.fromarray(CLEAN).convert(mode).convert("RGB"))
    change = ndimage.uniform_filter(denoise(dithered) - dithered.astype(float), (24, 24, 0))
    assert np.abs(change).max() < 3


def test_a_halftone_keeps_its_tone():
    waves = np.cos(np.arange(128) * 1.1)
    dots = sample(size=128, grey=True) > 128 + 64 * (waves[:, None] + waves)
    halftone = add_noise(ndimage.gaussian_filter(20 + 215.0 * dots, 0.6), 4)
    assert np.abs(ndimage.uniform_filter(denoise(halftone) - halftone.astype(float), 24)).max() < 3


@pytest.mark.parametrize("model", MODELS)
def test_noiseless_light_whose_tails_underflow_is_kept(model):
    light = np.exp(-np.square(np.indices((96, 96)) - 40).sum(axis=0) / 30).astype(np.float32)
    np.testing.assert_allclose(denoise(light, model), light, atol=2e-3)


def test_faint_noise_on_a_detailed_picture_is_not_made_worse():
    clean = read(SAMPLES / "coffee.png") / 255
    noisy = clean + np.random.default_rng(0).normal(0, 1e-4, clean.shape)
    assert rms(denoise(noisy) - clean) <= rms(noisy - clean)


@pytest.mark.parametrize("model", MODELS)
def test_a_lawn_is_not_taken_for_grain(model):
    grass = np.array(Image.fromarray(data.grass()).resize((128, 128), Image.LANCZOS))
    lawn = to_uint8(grass[..., None] / 255 * [0.7, 0.9, 0.4] + [0.1, 0.1, 0.05])
    assert psnr(lawn, denoise(lawn, model)) > 33


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_coherent_speckle_goes(model, seed):
    clean = (0.1 + 0.4 * scene(0.003, seed)[0]).astype(np.float32)
    noisy = coherent_speckle(clean, np.random.default_rng(seed))
    assert (noisy / clean).mean() == pytest.approx(1, abs=1e-4)
    assert rms(denoise(noisy, model) - clean) < 0.5 * rms(noisy - clean)


@pytest.mark.parametrize("channel", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_noise_in_one_channel_goes(model, channel):
    clean = sample("coffee").astype(np.float32)
    noisy = clean.copy()
    noisy[..., channel] += np.random.default_rng(0).normal(0, 20, clean.shape[:2])
    assert rms(denoise(noisy, model) - clean) < 0.5 * rms(noisy - clean)


def test_the_result_stays_inside_the_inputs_range():
    image = np.minimum(NOISY / np.float32(160), 1)
    result = denoise(image)
    assert (result.min((0, 1)) >= image.min((0, 1))).all() and result.max() <= 1


@given(SEEDS)
def test_a_few_counts_stay_inside_their_range_too(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.1, (17, 16)).astype(np.float32)
    counts[rng.integers(17) :, : rng.integers(16)] = 0
    result = denoise(counts, strength=0.5)
    assert 0 <= result.min() <= result.max() <= counts.max()


def test_noise_that_differs_across_the_picture_is_removed_everywhere():
    clean, sigmas = (
        np.tile(sample("coffee"), (1, 3, 1)).astype(np.float32),
        np.repeat([6, 15, 36], 96),
    )
    noisy = clean + np.random.default_rng(0).normal(size=clean.shape) * sigmas[:, None]
    for parts in zip(*(np.split(x, 3, 1) for x in (clean, noisy, denoise(noisy))), strict=True):
        assert psnr(parts[0], parts[2]) > psnr(parts[0], denoise(parts[1])) - 0.7


def roughness(image):
    """Of luma, and of chroma."""
    steps = np.diff(image.astype(float), axis=0)
    return rms(steps.mean(axis=2)), rms(steps - steps.mean(axis=2, keepdims=True))


def test_more_strength_smooths_more_and_colour_strength_smooths_colour():
    noisy = to_uint8(
        corruptions.parse("camera:10")(CLEAN / np.float32(255), np.random.default_rng(0))
    )
    luma, chroma = np.transpose([roughness(denoise(noisy, strength=s)) for s in (0.5, 1, 2, 3)])
    assert (np.diff(luma) < 0).all()
    more = roughness(denoise(noisy, colour_strength=3))
    assert 1 - more[1] / chroma[1] > 2 * abs(1 - more[0] / luma[1])
    kept = denoise(noisy.astype(np.float32), colour_strength=0)
    assert np.percentile(np.abs(np.diff(kept - noisy, axis=2)), 90) < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_more_strength_keeps_the_tone_of_clipped_noise(seed):
    dim = CLEAN / np.float32(400)
    noisy = to_uint8(corruptions.parse("camera:30")(dim, np.random.default_rng(seed)))
    assert denoise(noisy, strength=3).mean() == pytest.approx(denoise(noisy).mean(), abs=2)


@pytest.mark.parametrize("options", [{"strength": 3.1}, {"colour_strength": -1}])
def test_strengths_have_limits(options):
    with pytest.raises(DenoisenetError, match="from 0 to 3"):
        denoise(NOISY, **options)


def test_a_model_without_a_meter_refuses_what_it_cannot_do():
    with pytest.raises(DenoisenetError, match="can't be told a noise level"):
        denoise(NOISY, STORED / "format_1/denoiser", strength=2)


def test_the_command_tells_the_noise_that_it_found(tmp_path, cli):
    clean = 64 + read(SAMPLES / "coffee.png") // 2
    told = cli("denoise", save(tmp_path / "a.png", add_noise(clean, 12)), "-o", tmp_path / "b.png")
    assert float(told.err.split("noise of about ")[1].split()[0]) == pytest.approx(12, rel=0.08)
    told = cli("denoise", SAMPLES / "coffee.png", "-o", tmp_path / "c.png")
    assert "next to no noise" in told.err
