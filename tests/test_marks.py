"""The marks that the inpainter trains on, and the parts of its operation that need no weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from denoisenet.datasets import marked
from denoisenet.datasets.store import ImageStore, Plane
from denoisenet.image import regions
from denoisenet.image.grain import Grain
from denoisenet.image.levels import Levels
from denoisenet.inference.ink import one_ink
from denoisenet.marks import Marks
from denoisenet.models.evidence import Caution, verdict
from tests.helpers import add_noise, sample

STORE = ImageStore([Plane(sample()), Plane(sample("cat", grey=True)[..., None])])
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("painter", [row[0] for row in marked._PAINTERS])
def test_a_painter_changes_pixels_by_no_more_than_their_opacity(painter):
    clean = sample() / np.float32(255)
    changed = 0
    for seed in range(6):
        painted, cover = painter(clean, np.random.default_rng(seed))
        change = np.abs(painted.clip(0, 1) - clean).max(axis=2)
        assert (change <= 2 * cover + 1e-5).all()  # a shadow may lie under the ink
        changed += change.max() > 0.1
    assert changed >= 4


@given(seeds, st.sampled_from([16, 32, 80]))
def test_a_sample_is_repeatable_and_differs_from_the_truth_only_near_its_marks(seed, side):
    first, second = (marked.marked_sample(STORE, side, np.random.default_rng(seed)) for _ in "ab")
    for part, again in zip(first, second, strict=True):
        assert part.dtype == np.uint8
        np.testing.assert_array_equal(part, again)
    assert first.marked.shape == first.clean.shape == (side, side, 3)
    far = ~regions.widened(first.opacity[..., 0] > 0, 24)  # JPEG's blocks, and sharpening
    assert np.abs(first.marked.astype(int) - first.clean)[far].max(initial=0) <= 12


@given(seeds, st.integers(1, 5))
def test_masks_widen_as_scipy_dilates_them(seed, steps):
    mask = np.random.default_rng(seed).random((21, 30)) < 0.01
    square = ndimage.maximum_filter(mask, 2 * steps + 1)
    np.testing.assert_array_equal(regions.widened(mask, steps), square)
    disc = np.hypot(*np.ogrid[-steps : steps + 1, -steps : steps + 1]) < steps + 0.5
    np.testing.assert_array_equal(regions.grown(mask, steps), ndimage.binary_dilation(mask, disc))


@pytest.mark.parametrize("deviation", [0, 0.01, 0.05])
def test_grain_is_as_strong_as_that_around_the_mask(deviation):
    ramp = np.linspace(0.3, 0.7, 96)[:, None, None]
    pixels = ramp + np.random.default_rng(0).normal(0, deviation, (96, 96, 3))
    mask = np.zeros((96, 96), bool)
    mask[30:60, 20:70] = True
    pixels[mask] = np.nan
    grain = Grain(pixels, mask, np.float32).over(slice(0, 96), slice(0, 96), np.float32(mask))[mask]
    assert grain.std() == pytest.approx(0.9 * deviation, rel=0.15, abs=1e-4)


def test_an_alarm_stands_only_in_a_picture_that_has_a_family_of_its_kind():
    peaks = np.full((1, 30, 90, 1), -9, np.float32)
    kinds = np.zeros((1, 30, 90, 3), np.float32) + np.eye(3, dtype=np.float32)[2]
    peaks[0, 5, 85] = 6

    def stands(wanted=(1, 1, 1)):
        return verdict(peaks, kinds, np.float32(wanted), Caution())[0, 5, 85, 0] > -6

    assert not stands()
    peaks[0, ::3, :30:3] = 8
    assert stands()
    assert not stands(wanted=(1, 1, 0))
    kinds[0, :, :30] = 1, 0, 0
    assert not stands()


@pytest.mark.parametrize("spread", [0, 2])
def test_an_ink_is_a_value_that_marks_have_exactly(spread):
    pixels, sure = sample(), np.zeros((96, 96), np.uint8)
    sure[10:30, 10:30] = 255
    pixels[sure > 0] = add_noise(np.full((400, 3), (255, 255, 0)), spread)
    ink = one_ink(pixels, Marks(sure, sure, sure < 0), Levels(0, 255))
    assert ink is None if spread else ink.tolist() == [255, 255, 0]
