"""A write that fails loses nothing, and one that succeeds exposes nothing."""

import contextlib
import os
import resource
from pathlib import Path

import numpy as np
import pytest

from denoisenet.io import atomic
from denoisenet.io.formats import IMAGE_SUFFIXES, RAW_SUFFIXES, format_for
from tests.helpers import add_noise, read, sample, save
from tests.test_formats import camera_exif
from tests.test_video import NOISY as FRAMES
from tests.test_video import make_video

NOISY = add_noise(sample(size=(100, 120)))
SMALL = NOISY[:24, :32]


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


@pytest.mark.parametrize(
    "suffix", sorted({format_for(Path(f"a{s}")).suffixes[0] for s in IMAGE_SUFFIXES - RAW_SUFFIXES})
)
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


def test_a_link_at_the_output_is_replaced_and_not_followed(tmp_path, cli):
    source = save(tmp_path / "raw/a.png", SMALL)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.png").symlink_to(source)
    cli("denoise", tmp_path / "raw", "--output", tmp_path / "out", "--overwrite")
    np.testing.assert_array_equal(read(source), SMALL)
    assert (read(tmp_path / "out/a.png") != SMALL).any()


def test_a_linked_subfolder_does_not_lead_back_to_the_input(tmp_path, cli):
    source = save(tmp_path / "raw/day/a.png", SMALL)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/day").symlink_to(source.parent)
    err = cli(
        "denoise", tmp_path / "raw", "--output", tmp_path / "out", "--overwrite", status=1
    ).err
    assert "also an input" in err
    np.testing.assert_array_equal(read(source), SMALL)


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_no_output_is_more_open_than_its_input(mode, tmp_path, cli):
    (tmp_path / "plain").touch()
    source, video = save(tmp_path / "a.png", SMALL), make_video(tmp_path / "a.mkv", FRAMES[:1])
    source.chmod(mode)
    video.chmod(mode)
    outputs = [tmp_path / name for name in ("b.png", "found.png", "sheet.png", "b.mkv")]
    cli(
        "inpaint",
        source,
        "--output",
        outputs[0],
        "--save_mask",
        outputs[1],
        "--compare",
        outputs[2],
    )
    cli("denoise", video, "--output", outputs[3], "--strength=0")
    assert {mode_of(path) for path in outputs} == {mode_of(tmp_path / "plain") & (mode | 0o600)}


def test_a_file_is_private_while_it_is_written(tmp_path):
    with atomic.replacing(tmp_path / "a") as partial:
        assert mode_of(partial) == 0o600


@pytest.mark.parametrize("mode", [0o660, 0o400, 0o666])
def test_a_replaced_file_keeps_its_owner_and_mode(mode, tmp_path, cli):
    path = save(tmp_path / "a.png", SMALL)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    path.chmod(mode)
    cli("denoise", path, "--output", path, "--overwrite")
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (*owner, mode)


def test_a_private_input_closes_the_file_that_it_replaces(tmp_path, cli):
    source, target = save(tmp_path / "a.png", SMALL), save(tmp_path / "b.png", SMALL)
    source.chmod(0o600)
    cli("denoise", source, "--output", target, "--overwrite")
    assert mode_of(target) == 0o600
