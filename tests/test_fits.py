"""FITS. astropy writes the inputs, and checks the outputs and their checksums."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits

from denoisenet import denoise, restore_file
from tests.helpers import add_noise, psnr, sample, save

CLEAN = sample(size=(33, 47), grey=True)
CUBE = np.stack([add_noise(CLEAN, seed=seed) for seed in range(2)])
NOISY = CUBE[0]


def restored(source, suffix=".fits", **options):
    restore_file(source, source.with_name(f"out{suffix}"), overwrite=True, **options)
    return source.with_name(f"out{suffix}")


@pytest.mark.parametrize("kind", ["u1", "i1", "i2", "u2", "u4", "i8", "f4", "f8"])
def test_every_type_comes_back_as_the_arrays_result(kind, tmp_path):
    cube = (CUBE // 2).astype(kind)
    fits.PrimaryHDU(cube).writeto(tmp_path / "a.fits", checksum=True)
    with fits.open(restored(tmp_path / "a.fits")) as result:
        assert (result[0].verify_checksum(), result[0].verify_datasum()) == (1, 1)
        assert result[0].data.dtype.name == cube.dtype.name
        np.testing.assert_array_equal(result[0].data, denoise(cube))


def test_cards_tables_masks_and_errors_pass_through(tmp_path):
    primary = fits.PrimaryHDU()
    primary.header["OBJECT"] = ("M 31" * 30, "a long one")
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    others = [fits.ImageHDU(NOISY, name=name) for name in ("DQ", "ERR", "VAR_POISSON", "weight")]
    units = [primary, fits.ImageHDU(NOISY, name="SCI"), *others, table, fits.ImageHDU(CUBE[1])]
    fits.HDUList(units).writeto(tmp_path / "a.fits", checksum=True)
    target = restored(tmp_path / "a.fits")
    with fits.open(tmp_path / "a.fits") as source, fits.open(target) as result:
        assert [unit.verify_checksum() for unit in result] == [1] * 8
        assert result[0].header["OBJECT"] == "M 31" * 30
        assert [len(b.header) - len(a.header) for a, b in zip(source, result, strict=True)] == [
            1
        ] + [0] * 7
        assert list(result[0].header["HISTORY"]) == ["Restored with denoisenet"]
        np.testing.assert_array_equal([result[1].data, result[7].data], denoise(CUBE))
        untouched = slice(source.fileinfo(2)["hdrLoc"], source.fileinfo(7)["hdrLoc"])
    assert (tmp_path / "a.fits").read_bytes()[untouched] in target.read_bytes()


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(("step", "zero"), [(1, 0), (1, 32768), (0.25, 1e6)])
def test_scaling_and_blanks_are_kept(kind, step, zero, tmp_path):
    stored = NOISY.astype(np.int16) * 8
    stored[:5] = -32768
    unit = kind(stored)
    unit.header.update(BSCALE=step, BZERO=zero, BLANK=-32768)
    fits.HDUList([fits.PrimaryHDU(), unit]).writeto(path := tmp_path / "a.fits", checksum=True)
    for strength in (0, 1):
        with fits.open(restored(path, strength=strength), do_not_scale_image_data=True) as result:
            header, data = result[1].header, result[1].data
            assert isinstance(result[1], fits.CompImageHDU) == (kind is fits.CompImageHDU)
            assert (header.get("BSCALE", 1), header.get("BZERO", 0), header["BLANK"]) == (
                step,
                zero,
                -32768,
            )
            assert ((data == -32768) == (stored == -32768)).all()
            assert psnr(CLEAN[5:], data[5:] / 8) > 24 if strength else (data == stored).all()
    floats = fits.getdata(restored(path, dtype="float32"))
    assert np.isnan(floats[:5]).all()
    assert psnr(CLEAN[5:], (floats[5:] - zero) / step / 8) > 24


@pytest.mark.parametrize(("compression", "level"), [("GZIP_2", 0), ("RICE_1", 16)])
def test_compressed_floats_are_quantised_only_if_they_were(compression, level, tmp_path):
    unit = fits.CompImageHDU(
        CUBE.astype("f4"), compression_type=compression, quantize_level=level, name="SCI"
    )
    unit.header["GAIN"] = 1.5
    unit.writeto(path := tmp_path / "a.fits.fz", checksum=True)
    with fits.open(restored(path, ".fz")) as result:
        assert (result["SCI"].compression_type, result[1].header["GAIN"]) == (compression, 1.5)
        np.testing.assert_allclose(result[1].data, denoise(fits.getdata(path)), atol=level / 8)
    with fits.open(tmp_path / "out.fz", disable_image_compression=True) as result:
        assert [unit.verify_checksum() for unit in result] == [1, 1]


def test_other_formats_go_to_fits_and_back(tmp_path):
    source = save(tmp_path / "a.png", NOISY.astype(np.uint16) * 200)
    np.testing.assert_array_equal(
        fits.getdata(restored(source, strength=0)), NOISY * np.uint16(200)
    )
    copy = tifffile.imread(restored(tmp_path / "out.fits", ".tif", strength=0))
    np.testing.assert_array_equal(copy, NOISY * np.uint16(200), strict=True)


@pytest.mark.parametrize(
    ("cards", "kept", "cause"),
    [
        ({}, 4000, "cut short"),
        ({}, 6000, "cut short"),
        ({"BAYERPAT": "RGGB"}, None, "debayer"),
        ({"EXTNAME": "WHT"}, None, "no picture"),
    ],
)
def test_what_cannot_be_restored_is_named(cards, kept, cause, tmp_path, cli):
    primary = fits.PrimaryHDU(NOISY, fits.Header(cards))
    fits.HDUList([primary, fits.ImageHDU(NOISY, name="DQ")]).writeto(path := tmp_path / "a.fits")
    path.write_bytes(path.read_bytes()[:kept])
    assert cause in cli("denoise", path, "--output", tmp_path / "b.fits", status=1).err
