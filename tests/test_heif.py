"""HEIC and AVIF. The codecs' own bindings write the inputs, and read the outputs."""

import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

from denoisenet import denoise, restore_file
from denoisenet.io.formats import open_image
from denoisenet.io.heif import container, items
from denoisenet.io.heif.container import Property
from tests.helpers import add_noise, psnr, read, sample, save
from tests.test_formats import ICC, camera_exif
from tests.test_previews import SECRETS, WITH_THUMBNAIL, exif_block

CLEAN = sample(size=(45, 67))
NOISY = add_noise(CLEAN)
ALPHA = np.random.default_rng(0).integers(0, 256, (45, 67, 1), np.uint8)


def make(path, pixels, bits=8, **options):
    """Pillow's AVIF writer has metadata, and imagecodecs' has depth."""
    if path.suffix == ".avif" and bits == 8:
        return save(path, pixels, quality=95, speed=10, **options)
    if path.suffix == ".avif":
        path.write_bytes(
            imagecodecs.avif_encode(
                pixels, 95, speed=10, bitspersample=bits, primaries=9, transfer=16, matrix=9
            )
        )
        return path
    mode = {2: "L", 3: "RGB"}[pixels.ndim] + "A" * (pixels.shape[2:] == (4,))
    mode = mode if bits == 8 else {"L": "I"}.get(mode, mode) + ";16"
    data = (pixels if bits == 8 else pixels << 16 - bits).tobytes()
    pillow_heif.from_bytes(mode, pixels.shape[1::-1], data).save(
        path, quality=95, bit_depth=bits, **options
    )
    return path


def shown(path):
    if path.suffix == ".heic":
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False))
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image))


def restored(source, suffix=None, **options):
    target = source.with_name("out" + (suffix or source.suffix))
    restore_file(source, target, overwrite=True, **options)
    return target


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
@pytest.mark.parametrize("bits", [8, 10, 12])
@pytest.mark.parametrize("layout", ["grey", "alpha"])
def test_depth_and_alpha_are_kept_and_the_noise_goes(suffix, bits, layout, tmp_path):
    top, decode = 2**bits - 1, shown if suffix == ".heic" else imagecodecs.imread
    clean, noisy = (
        a[..., 1] if layout == "grey" else np.dstack([a, ALPHA]) for a in (CLEAN, NOISY)
    )
    noisy = np.rint(noisy * (top / 255)).astype(np.uint8 if bits == 8 else np.uint16)
    source = make(tmp_path / f"a{suffix}", noisy, bits)
    before, after = decode(source), decode(target := restored(source))
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    if layout == "alpha":
        np.testing.assert_array_equal(after[..., 3], before[..., 3])
    assert psnr(clean, after * (255 / top)) > psnr(clean, before * (255 / top)) + 1.5
    old, new = (items.colour(open_image(path).native.primary) for path in (source, target))
    assert new[:2] == old[:2]


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_lossless_input_stays_lossless_with_its_metadata(suffix, tmp_path):
    source = save(
        tmp_path / "a.png", np.dstack([NOISY, ALPHA]), exif=camera_exif(), icc_profile=ICC
    )
    copy = restored(source, suffix, strength=0).rename(tmp_path / f"b{suffix}")
    target = restored(copy)
    colours = denoise(np.dstack([NOISY, ALPHA]))[..., :3]
    np.testing.assert_array_equal(shown(target), np.dstack([colours, ALPHA]))
    info = (pillow_heif.open_heif if suffix == ".heic" else Image.open)(target).info
    assert info["icc_profile"] == ICC
    assert b"50 mm" in info["exif"]
    with Image.open(restored(copy, ".png")) as image:
        assert (image.getexif()[ExifTags.Base.Make], image.info["icc_profile"]) == ("Maker", ICC)


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_displays_as_before_and_masks_line_up(suffix, orientation, tmp_path):
    source = make(tmp_path / f"a{suffix}", CLEAN[:44, :66], exif=camera_exif(orientation).tobytes())
    before = shown(source)
    for other in (suffix, ".jpg"):
        assert psnr(before, shown(restored(source, other, strength=0))) > 32
    mask = np.zeros(before.shape[:2], bool)
    mask[2:6, 10:20] = True
    changed = (shown(restored(source, ".png", mask=mask)) != before).any(axis=2)
    assert not changed[~mask].any()
    assert changed[mask].mean() > 0.8  # a repair may hit a pixel's old value


def test_a_crop_and_a_turn_without_exif_are_applied(tmp_path):
    path = make(tmp_path / "a.avif", CLEAN)
    whole, parsed = shown(path), container.parse(path.read_bytes())
    crop = Property(b"clap", struct.pack(">4IiIiI", 20, 1, 11, 1, -27, 2, 3, 1), True)
    parsed.primary.properties += [crop, Property(b"irot", b"\1", True)]
    path.write_bytes(container.serialised(parsed))
    np.testing.assert_array_equal(
        read(restored(path, ".png", strength=0)), np.rot90(whole[20:31, 10:30])
    )


def test_every_picture_of_a_collection_is_restored(tmp_path):
    file = pillow_heif.from_pillow(Image.fromarray(NOISY))
    file.add_from_pillow(Image.fromarray(NOISY[:32, :32]))
    file.save(tmp_path / "a.heic", primary_index=1, tile_size=32, quality=95)
    result = pillow_heif.open_heif(restored(tmp_path / "a.heic"))
    assert ([image.size for image in result], result.primary_index) == ([(67, 45), (32, 32)], 1)
    assert psnr(CLEAN, np.array(result[0])) > psnr(CLEAN, NOISY) + 3


def test_thumbnails_go_and_a_gain_map_stays_through_denoise_only(tmp_path, cli):
    path = make(tmp_path / "a.heic", NOISY, thumbnails=[16], exif=exif_block(), xmp=WITH_THUMBNAIL)
    parsed = container.parse(path.read_bytes())
    gain = container.parse(make(tmp_path / "g.heic", CLEAN[:16, :16, 0]).read_bytes()).primary
    gain.properties.append(
        Property(b"auxC", bytes(4) + b"urn:com:apple:photo:2020:aux:hdrgainmap\0")
    )
    gain.links.append((b"auxl", parsed.primary))
    path.write_bytes(container.serialised(parsed._replace(items=[*parsed.items, gain])))
    for verb in ("denoise", "inpaint"):
        err = cli(verb, path, "--output", tmp_path / f"{verb}.heic").err
        content, info = (
            (tmp_path / f"{verb}.heic").read_bytes(),
            pillow_heif.open_heif(tmp_path / f"{verb}.heic").info,
        )
        assert not any(secret in content for secret in (*SECRETS, parsed.primary.data))
        assert (info["thumbnails"], b"Rating" in info["xmp"]) == ([], True)
        is_kept = verb == "denoise"
        assert (gain.data in content, bool(info["aux"]), "gain map" not in err) == (is_kept,) * 3


def test_a_deep_picture_keeps_its_white_in_other_formats(tmp_path, cli):
    source = make(tmp_path / "a.heic", np.full((16, 16, 3), 1023, np.uint16), 10)
    assert imagecodecs.imread(restored(source, ".png")).min() > 65000
    assert "--dtype uint8" in cli("denoise", source, "--output", tmp_path / "b.jpg", status=1).err
    assert read(restored(source, ".jpg", dtype="uint8")).min() > 252


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_cut_and_oversized_files_get_one_line(suffix, tmp_path, cli):
    content = make(path := tmp_path / f"a{suffix}", NOISY).read_bytes()
    at = content.index(b"ispe") + 8
    huge = content[:at] + struct.pack(">II", 50000, 50000) + content[at + 8 :]
    for damaged, cause in (
        (content[:-9], "cut short"),
        (content[:99], "cut short"),
        (huge, "limit"),
    ):
        path.write_bytes(damaged)
        err = cli("denoise", path, "--output", tmp_path / "b.png", status=1).err
        assert (cause in err, err.count("\n")) == (True, 1)
