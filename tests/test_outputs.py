"""Camera raw files, and the flags that shape an output."""

import struct
import sys
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from denoisenet import denoise, restore_file
from denoisenet.io import camera, exif
from experiments.benchmark.mosaics import write_dng
from tests.helpers import add_noise, psnr, read, sample, save
from tests.test_formats import camera_exif
from tests.test_video import NOISY as FRAMES
from tests.test_video import make_video

CLEAN = sample(size=(48, 64))
NOISY = add_noise(CLEAN)


def test_a_raw_file_is_developed_upright_and_unbrightened_with_its_exif(tmp_path):
    dim = CLEAN // 2
    source = write_dng(tmp_path / "a.DNG", dim, electrons=300, orientation=6)
    restore_file(source, tmp_path / "b.tif")
    truth, result = np.rot90(dim, -1), tifffile.imread(tmp_path / "b.tif")
    assert result.dtype == np.uint16
    np.testing.assert_allclose(result.mean(axis=(0, 1)) / 257, truth.mean(axis=(0, 1)), rtol=0.05)
    assert psnr(truth, result / 257) > psnr(truth, camera.develop(source) / 257) + 1
    with Image.open(tmp_path / "b.tif") as image:
        assert image.getexif()[ExifTags.Base.Model] == "Mosaic"
        assert "sRGB" in ImageCms.getProfileDescription(BytesIO(image.info["icc_profile"]))


def test_the_tags_of_a_cr3_are_gathered():
    def box(kind, body):
        return struct.pack(">I4s", len(body) + 8, kind) + body

    def tags(values):
        block = Image.Exif()
        block.update(values)
        return block.tobytes().removeprefix(exif.PREFIX)

    parts = box(b"CMT1", tags({ExifTags.Base.Make: "Canon"}))
    parts += box(b"CMT2", tags({ExifTags.Base.ISOSpeedRatings: 6400}))
    head = box(b"ftyp", b"crx ") + box(b"moov", box(b"uuid", bytes(16) + parts))
    found = camera._from_cr3(head)
    assert (found[ExifTags.Base.Make], found[ExifTags.IFD.Exif]) == (
        "Canon",
        {ExifTags.Base.ISOSpeedRatings: 6400},
    )


def test_a_raw_file_is_never_written_and_a_cut_one_is_named(tmp_path, cli):
    source = write_dng(tmp_path / "a.dng", CLEAN)
    assert (
        "never written" in cli("denoise", source, "--output", source, "--overwrite", status=1).err
    )
    source.write_bytes(source.read_bytes()[:3000])
    assert "can't read" in cli("denoise", source, "--output", tmp_path / "b.tif", status=1).err


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ((), {"a.tif", "a.JPG", "b.png", "c.mkv"}),
        (("--format=jpg", "--dtype=uint8"), {"a.dng.jpg", "a.JPG", "b.jpg", "c.mkv"}),
        (("--format=.TIF",), {"a.dng.tif", "a.JPG.tif", "b.tif", "c.mkv"}),
        (("--format=mp4",), {"a.tif", "a.JPG", "b.png", "c.mp4"}),
    ],
)
def test_no_two_outputs_of_a_folder_collide(flags, names, tmp_path, cli):
    for name in ("a.JPG", "b.png"):
        save(tmp_path / "in" / name, NOISY)
    write_dng(tmp_path / "in/a.dng", CLEAN)
    make_video(tmp_path / "in/c.mkv", FRAMES[:1])
    cli("denoise", tmp_path / "in", "--output", tmp_path / "out", "--strength=0", *flags)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == names


@pytest.mark.parametrize(("library", "name"), [("rawpy", "a.nef"), ("astropy.io", "a.fits")])
def test_a_missing_extra_gets_one_line(library, name, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    for module in ("denoisenet.io.camera", "denoisenet.io.fits"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    (tmp_path / name).write_text("SIMPLE  =")
    err = cli("denoise", tmp_path / name, "--output", tmp_path / "b.tif", status=1).err
    assert ("pip install" in err, err.count("\n")) == (True, 1)


@pytest.mark.parametrize(("dtype", "unit"), [("float32", 1), ("uint16", 257)])
@pytest.mark.parametrize("name", ["a.png", "a.ome.tif", "a.tif", "a.npy"])
def test_a_finer_type_keeps_what_rounding_would_lose(dtype, unit, name, tmp_path):
    grey, source = NOISY[..., 0], tmp_path / name
    if name.endswith(".tif"):
        options = {"compression": "zlib", "predictor": True} if "ome" in name else {"imagej": True}
        tifffile.imwrite(source, grey, **options)
    else:
        np.save(source, grey) if name == "a.npy" else save(source, grey)
    target = tmp_path / ("b.npy" if name == "a.npy" else "b.tif")
    restore_file(source, target, dtype=dtype)
    result = np.load(target) if name == "a.npy" else tifffile.imread(target)
    assert result.dtype == dtype
    assert len(np.unique(result)) > 1000
    assert psnr(denoise(grey), result / unit) > 45


def test_a_lower_quality_or_a_higher_crf_gives_a_smaller_file(tmp_path):
    image, video = (
        save(tmp_path / "a.png", NOISY),
        make_video(tmp_path / "a.mkv", FRAMES[:2], "ffv1"),
    )
    for suffix in (".jpg", ".webp", ".heic", ".avif", ".mkv"):
        source, settings = (
            (video, [{"crf": 40}, {"crf": 10}, {}])
            if suffix == ".mkv"
            else (image, [{"quality": 30}, {"quality": 80}, {}])
        )
        sizes = []
        for options in settings:
            restore_file(source, tmp_path / f"b{suffix}", strength=0, overwrite=True, **options)
            sizes.append((tmp_path / f"b{suffix}").stat().st_size)
        assert sizes[0] < sizes[1] < sizes[2], suffix


@pytest.mark.parametrize(("suffix", "budget"), [(".jpg", 0.2), (".avif", 0.3)])
def test_a_lossy_output_costs_little(suffix, budget, tmp_path):
    source = save(tmp_path / f"a{suffix}", NOISY, quality=92)
    restore_file(source, tmp_path / f"b{suffix}")
    assert psnr(CLEAN, read(tmp_path / f"b{suffix}")) > psnr(CLEAN, denoise(read(source))) - budget


def test_a_lossy_webp_stays_lossy_through_denoise_only(tmp_path):
    source = save(tmp_path / "a.webp", NOISY, quality=90, exif=camera_exif())
    restore_file(source, tmp_path / "b.webp")
    restore_file(source, tmp_path / "c.webp", mask=np.eye(48, 64))
    assert b"VP8 " in (tmp_path / "b.webp").read_bytes()
    assert b"VP8L" in (tmp_path / "c.webp").read_bytes()


def test_another_quality_is_not_taken_for_finished_work(tmp_path, cli):
    arguments = ("denoise", save(tmp_path / "a.jpg", NOISY), "--output", tmp_path / "out")
    cli(*arguments)
    assert "exists" in cli(*arguments, "--quality=50", status=1).err


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--quality=80", "is for JPEG"),
        ("--crf=20", "is for video"),
        ("--quality=0", "1 to 100"),
        ("--format=png", "says otherwise"),
        ("--format=xyz", "no image format"),
        ("--dtype=uint16", "use float32"),
    ],
)
def test_a_flag_that_cannot_be_heeded_is_refused(flag, cause, tmp_path, cli):
    source = save(tmp_path / "a.tif", NOISY[..., 0].astype("f4"))
    assert cause in cli("denoise", source, "--output", tmp_path / "b.tif", flag, status=1).err
