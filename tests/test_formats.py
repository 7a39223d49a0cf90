"""Files come back with nothing but their noise changed."""

import struct
import zlib

import imagecodecs
import numpy as np
import png
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from denoisenet import denoise
from denoisenet.io import tiff_write
from tests.helpers import add_noise, psnr, read, sample, save

CLEAN = sample(size=(40, 56))
NOISY = add_noise(CLEAN)
GREY = NOISY[..., 1]
WIDE = NOISY.astype(np.uint16) * 16 + 3
ALPHA = np.random.default_rng(0).integers(0, 256, (40, 56, 1), np.uint8)
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def through(cli):
    def call(source, suffix=None, *flags):
        target = source.with_name("out" + (suffix or source.suffix))
        call.err = cli("denoise", source, "--output", target, "--overwrite", *flags).err
        return target

    return call


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Maker", ExifTags.Base.Orientation: orientation})
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.ISOSpeedRatings: 6400,
        ExifTags.Base.LensModel: "50 mm",
    }
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif


@pytest.mark.parametrize("name", ["a.png", "a.PNG", "图 é.Tiff", "a.webp", "a.bmp", "a.ppm"])
def test_lossless_files_hold_exactly_the_arrays_result(name, tmp_path, through):
    np.testing.assert_array_equal(
        read(through(save(tmp_path / name, NOISY, lossless=True))), denoise(NOISY)
    )


def test_jpeg_output_does_not_undo_the_work(tmp_path, through):
    result = read(through(save(tmp_path / "a.png", NOISY), ".JPG"))
    assert psnr(CLEAN, result) > psnr(CLEAN, denoise(NOISY)) - 0.2


def test_a_file_with_the_wrong_extension_opens(tmp_path, through):
    source = save(tmp_path / "really_png.jpg", NOISY, format="PNG")
    np.testing.assert_array_equal(read(through(source, ".png")), denoise(NOISY))


@given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.integers(1, 7),
    st.sampled_from(["u1", "i1", "u2", "i2", "u4", "f2", "f4", "f8"]),
    st.sampled_from("<>"),
    st.booleans(),
)
def test_any_tiff_layout_keeps_every_sample_at_strength_zero(
    tmp_path, through, height, width, bands, dtype, order, planar
):
    shape = (
        (height, width)
        if bands == 1
        else (bands, height, width)
        if planar
        else (height, width, bands)
    )
    pixels = (np.random.default_rng(0).random(shape) * 120).astype(dtype)
    layout = None if bands == 1 else "separate" if planar else "contig"
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric="minisblack", planarconfig=layout, byteorder=order
    )
    result = tifffile.imread(through(tmp_path / "a.tif", None, "--strength=0"))
    np.testing.assert_array_equal(result, pixels, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm", ".npy"])
def test_16_bit_colour_keeps_its_precision(suffix, tmp_path, through):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(WIDE))
    target = through(tmp_path / "a.png", suffix)
    if suffix == ".ppm":
        result = np.frombuffer(target.read_bytes()[-WIDE.nbytes :], ">u2").reshape(WIDE.shape)
    else:
        result = np.load(target) if suffix == ".npy" else imagecodecs.imread(target)
    np.testing.assert_array_equal(result, denoise(WIDE))
    assert len(np.unique(result)) > 1000


@pytest.mark.parametrize("shape", [(2000, 1), (1, 2000), (3000, 2, 3)])
def test_a_thin_png_of_pure_noise_is_written(shape, tmp_path, through):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    target = through(save(tmp_path / "a.png", pixels), None, "--strength=0")
    np.testing.assert_array_equal(read(target), pixels)


def test_a_pnm_keeps_its_largest_value(tmp_path, through):
    (tmp_path / "a.pgm").write_bytes(
        b"P5\n# note\n56 40\n1023\n" + (GREY.astype(int) * 1023 // 255).astype(">u2").tobytes()
    )
    content = through(tmp_path / "a.pgm").read_bytes()
    assert content.split()[:4] == [b"P5", b"56", b"40", b"1023"]
    assert np.frombuffer(content[-2 * GREY.size :], ">u2").max() <= 1023


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pbm"])
def test_one_bit_files_keep_their_dither(suffix, tmp_path, through):
    pixels = np.array(Image.fromarray(CLEAN).convert("1"))  # dithered
    result = read(through(save(tmp_path / f"a{suffix}", pixels)))
    np.testing.assert_array_equal(result, pixels, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".bmp"])
def test_alpha_is_bit_identical(suffix, tmp_path, through):
    result = read(through(save(tmp_path / "a.png", np.dstack([NOISY, ALPHA])), suffix))
    colours = denoise(np.dstack([NOISY, ALPHA]))[..., :3]
    np.testing.assert_array_equal(result, np.dstack([colours, ALPHA]))


def test_premultiplied_colour_stays_under_its_alpha(tmp_path, through):
    pixels = np.dstack([(NOISY * (ALPHA / 255)).astype(np.uint8), ALPHA])
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    result = tifffile.imread(through(tmp_path / "a.tif"))
    assert (result[..., :3] <= ALPHA).all()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_a_palette_is_restored_as_its_colours(suffix, tmp_path, through):
    image = Image.fromarray(NOISY).quantize(200)
    image.save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(
        read(through(tmp_path / f"a{suffix}")), denoise(np.array(image.convert("RGB")))
    )


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_stays_cmyk(suffix, tmp_path, through):
    Image.fromarray(NOISY).convert("CMYK").save(
        tmp_path / f"a{suffix}", **({"quality": 100} if suffix == ".jpg" else {})
    )
    with Image.open(through(tmp_path / f"a{suffix}")) as result:
        assert result.mode == "CMYK"
        assert psnr(CLEAN, np.array(result.convert("RGB"))) > psnr(CLEAN, NOISY) + 6


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("target", [".jpg", ".png", ".tif", ".webp"])
def test_metadata_survives_between_formats(source, target, tmp_path, through):
    path = save(
        tmp_path / f"a{source}",
        NOISY,
        exif=camera_exif().tobytes(),
        icc_profile=ICC,
        dpi=(300, 150),
    )
    with Image.open(through(path, target)) as result:
        exif = result.getexif()
        assert exif[ExifTags.Base.Make] == "Maker"
        assert exif.get_ifd(ExifTags.IFD.Exif) == camera_exif()[ExifTags.IFD.Exif]
        assert exif.get_ifd(ExifTags.IFD.GPSInfo) == camera_exif()[ExifTags.IFD.GPSInfo]
        assert result.info["icc_profile"] == ICC
        if ".webp" not in (source, target):
            assert tuple(map(float, result.info["dpi"])) == pytest.approx((300, 150), abs=0.05)


def test_comments_and_text_survive(tmp_path, through):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("Title", "夜")
    with Image.open(through(save(tmp_path / "a.png", NOISY, pnginfo=text))) as result:
        assert result.text == {"Title": "夜"}
    with Image.open(
        through(save(tmp_path / "a.jpg", NOISY, comment="note", xmp=b"<x/>"))
    ) as result:
        assert (result.info["comment"], result.info["xmp"]) == (b"note", b"<x/>")


def test_metadata_that_the_format_cannot_hold_is_named(tmp_path, through):
    through(save(tmp_path / "a.png", NOISY, icc_profile=ICC), ".ppm")
    assert "no place for the input's ICC profile" in through.err


def shown(path):
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_displays_as_before_and_masks_line_up(
    orientation, tmp_path, through, cli
):
    source = save(tmp_path / "a.png", NOISY, exif=camera_exif(orientation))
    for suffix in (".png", ".bmp", ".tif"):
        np.testing.assert_array_equal(shown(through(source, suffix)), denoise(shown(source)))
    mask = np.zeros(shown(source).shape[:2], np.uint8)
    mask[2:6, 10:20] = 255
    cli(
        "inpaint",
        source,
        "--mask",
        save(tmp_path / "mask.png", mask),
        "--output",
        tmp_path / "fixed.png",
    )
    np.testing.assert_array_equal(
        (shown(tmp_path / "fixed.png") != shown(source)).any(axis=2), mask > 0
    )


STACK = np.stack(
    [add_noise(CLEAN[..., 0], seed=seed).astype(np.uint16) * (seed + 4) for seed in range(6)]
)


def test_three_pages_are_not_rgb_and_share_one_range(tmp_path, through):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:3], photometric="minisblack")
    with tifffile.TiffFile(through(tmp_path / "a.tif")) as result:
        assert len(result.pages) == 3
        np.testing.assert_array_equal(result.asarray(), denoise(STACK[:3]))


@pytest.mark.parametrize("large", [False, True])
def test_an_imagej_hyperstack_survives(large, tmp_path, through, monkeypatch):
    if large:  # as past 4 GiB, where ImageJ writes one directory only
        monkeypatch.setattr(tiff_write, "_CLASSIC_LIMIT", 0)
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "um", "Labels": list("abcdef")}
    tifffile.imwrite(
        tmp_path / "a.tif",
        STACK.reshape(3, 2, 40, 56),
        imagej=True,
        byteorder=">",
        resolution=(3.5, 3.5),
        metadata=metadata,
        truncate=large,
    )
    with (
        tifffile.TiffFile(tmp_path / "a.tif") as source,
        tifffile.TiffFile(through(tmp_path / "a.tif")) as result,
    ):
        assert result.imagej_metadata == source.imagej_metadata
        assert result.pages.first.resolution == (3.5, 3.5)
        assert result.series[0].dataoffset is not None  # one block, as ImageJ needs
        np.testing.assert_array_equal(result.asarray(), denoise(STACK).reshape(3, 2, 40, 56))


def test_an_ome_pyramid_survives(tmp_path, through):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", bigtiff=True) as writer:
        writer.write(
            STACK[:2],
            subifds=1,
            tile=(16, 16),
            metadata={"axes": "CYX", "PhysicalSizeX": 0.2, "PhysicalSizeXUnit": "µm"},
        )
        writer.write(STACK[:2, ::2, ::2], subfiletype=1, tile=(16, 16))
    with (
        tifffile.TiffFile(tmp_path / "a.ome.tif") as source,
        tifffile.TiffFile(through(tmp_path / "a.ome.tif")) as result,
    ):
        assert result.ome_metadata == source.ome_metadata
        assert [level.shape for level in result.series[0].levels] == [(2, 40, 56), (2, 20, 28)]


def test_geotiff_tags_and_missing_pixels_survive(tmp_path, through):
    pixels = GREY.astype(np.int16)
    pixels[:10] = -9999
    tags = [
        (33550, "d", 3, (30, 30, 0)),
        (33922, "d", 6, (0, 0, 0, 4e5, 5e6, 0)),
        (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
        (42113, "s", 0, "-9999"),
        (318, 5, 2, (1, 3, 2, 7)),
    ]
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=tags, compression="lzw")
    with tifffile.TiffFile(through(tmp_path / "a.tif")) as result:
        assert [result.pages.first.tags[tag[0]].value for tag in tags] == [tag[3] for tag in tags]
        assert (result.asarray()[:10] == -9999).all()
        assert psnr(CLEAN[10:, :, 1], result.asarray()[10:]) > psnr(CLEAN, NOISY) + 5


@pytest.mark.parametrize(
    "array", [STACK, np.asfortranarray(WIDE.astype(">f4")), STACK[:1, ..., None]]
)
def test_npy_keeps_shape_and_type(array, tmp_path, through):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(np.load(through(tmp_path / "a.npy")), denoise(array), strict=True)


@pytest.mark.parametrize(
    ("pixels", "suffix", "cause"),
    [
        (WIDE, ".jpg", "uint16"),
        (NOISY.astype("f4"), ".png", "float32"),
        (np.dstack([NOISY, ALPHA]), ".jpg", "alpha"),
        (STACK, ".png", "6 pages"),
    ],
)
def test_a_format_that_would_lose_pixel_data_is_refused(pixels, suffix, cause, tmp_path, cli):
    np.save(tmp_path / "a.npy", pixels)
    assert (
        cause
        in cli("denoise", tmp_path / "a.npy", "--output", tmp_path / f"b{suffix}", status=1).err
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp", ".ppm", ".npy"])
@pytest.mark.parametrize("kept", [0, 0.003, 0.6])
def test_a_cut_file_gets_one_line(suffix, kept, tmp_path, cli):
    path = tmp_path / f"cut{suffix}"
    np.save(path, NOISY) if suffix == ".npy" else save(path, NOISY)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    err = cli("denoise", path, "--output", tmp_path / "b.png", status=1).err
    assert err.startswith(f"error: can't read {path}")
    assert err.count("\n") == 1


def test_a_cut_stack_loses_no_page_silently(tmp_path, cli):
    tifffile.imwrite(tmp_path / "a.tif", STACK, compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        end = tiff.pages[3].offset
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:end])
    assert (
        "cut short"
        in cli("denoise", tmp_path / "a.tif", "--output", tmp_path / "b.tif", status=1).err
    )


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_an_animation_is_refused_not_cut_to_one_frame(suffix, tmp_path, cli):
    path = save(
        tmp_path / f"a{suffix}", NOISY, save_all=True, append_images=[Image.fromarray(CLEAN)]
    )
    assert "animated" in cli("denoise", path, "--output", tmp_path / "b.tif", status=1).err


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, cli):
    with (tmp_path / "a.png").open("wb") as file:
        header = struct.pack(">IIBBBBB", 50000, 50000, 8, 0, 0, 0, 0)
        png.write_chunks(file, [(b"IHDR", header), (b"IDAT", zlib.compress(b"")), (b"IEND", b"")])
    assert (
        "past the limit"
        in cli("denoise", tmp_path / "a.png", "--output", tmp_path / "b.png", status=1).err
    )


def test_a_pickled_array_is_not_loaded(tmp_path, cli):
    np.save(tmp_path / "a.npy", np.array([[{}]], object))
    assert (
        "can't read"
        in cli("denoise", tmp_path / "a.npy", "--output", tmp_path / "b.npy", status=1).err
    )


def test_a_picture_appended_to_a_jpeg_is_named(tmp_path, through):
    extra = {"format": "MPO", "save_all": True, "append_images": [Image.fromarray(CLEAN)]}
    assert read(through(save(tmp_path / "a.jpg", NOISY, **extra))).shape == NOISY.shape
    assert "appended picture" in through.err


def test_metadata_too_long_for_the_format_gets_one_line(tmp_path, cli):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "x" * 70000
    source = save(tmp_path / "a.png", NOISY, exif=exif)
    assert "too long" in cli("denoise", source, "--output", tmp_path / "b.jpg", status=1).err
