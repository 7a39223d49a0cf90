"""A write that fails loses nothing."""

import contextlib
import resource

import numpy as np
import pytest

from denoisenet.io.formats import IMAGE_SUFFIXES
from tests.helpers import add_noise, sample, save
from tests.test_formats import camera_exif
from tests.test_video import NOISY as FRAMES
from tests.test_video import make_video

NOISY = add_noise(sample(size=(100, 120)))


@contextlib.contextmanager
def room_for(size):
    """Files stop growing at `size`, as on a full disk: the write that crosses it falls short."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def check_cuts(cli, target, *arguments):
    """Wherever the disk fills, the command fails and the folder is as it was."""
    cli(*arguments, "--overwrite")
    size = target.stat().st_size
    before = {path: path.read_bytes() for path in target.parent.iterdir()}
    for room in (size // 3, size * 9 // 10, size - 9, size - 1):
        with room_for(room):
            assert "too large" in cli(*arguments, "--overwrite", status=1).err
        assert {path: path.read_bytes() for path in target.parent.iterdir()} == before


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES - {".jpe", ".jpeg", ".jfif", ".tiff"}))
def test_a_full_disk_leaves_the_old_image(suffix, tmp_path, cli):
    source, target = save(tmp_path / "a.png", NOISY, exif=camera_exif()), tmp_path / f"b{suffix}"
    check_cuts(cli, target, "denoise", source, "--output", target, "--strength=0")


@pytest.mark.parametrize("suffix", [".bmp", ".tif"])
def test_a_full_disk_leaves_an_original_that_is_restored_in_place(suffix, tmp_path, cli):
    path = save(tmp_path / f"a{suffix}", NOISY)
    check_cuts(cli, path, "denoise", path, "--output", path, "--strength=0")


def test_a_full_disk_leaves_the_old_mask(tmp_path, cli):
    source, found = save(tmp_path / "a.png", np.full((40, 40), 9, np.uint8)), tmp_path / "found.bmp"
    mask = save(tmp_path / "mask.png", np.eye(40, dtype=bool))
    flags = ("--mask", mask, "--save_mask", found, "--output", tmp_path / "b.png")
    check_cuts(cli, found, "inpaint", source, *flags)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_full_disk_leaves_the_old_video(suffix, tmp_path, cli):
    source, target = make_video(tmp_path / "a.mkv", FRAMES[:3]), tmp_path / f"b{suffix}"
    check_cuts(cli, target, "denoise", source, "--output", target, "--strength=0")
