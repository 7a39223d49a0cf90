import bz2
import io
import tarfile

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from denoisenet import DenoisenetError, corruptions
from denoisenet.corruptions import blind, noise
from denoisenet.datasets import feret, tfds_source
from denoisenet.datasets.pipelines import fresh_batches
from denoisenet.datasets.sources import read_pairs, read_source
from denoisenet.datasets.splits import hold_out, load_split
from denoisenet.datasets.store import ImageStore, Plane, spool
from denoisenet.training.noise_model import NoiseModel
from denoisenet.training.tasks.thesis import grid_patches
from tests.helpers import sample, save

GREY = np.full((200, 200, 3), 0.5, np.float32)


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    ("spec", "deviation"),
    [
        ("gauss:25", 25 / 255),
        ("poisson:200", (0.5 / 200) ** 0.5),
        ("speckle:0.2", 0.1),
        ("impulse:0.1", 0.5 * 0.1**0.5),
        ("correlated:10", 10 / 255),
        ("camera:8", 8 / 255),
        (" Gauss : 6 + gauss:8", 10 / 255),
        ("rows:9", 9 / 255),
    ],
)
def test_noise_has_its_closed_form_level(spec, deviation):
    noisy = corruptions.parse(spec)(GREY, rng())
    assert noisy.dtype == np.float32
    assert noisy.std() == pytest.approx(deviation, rel=0.1 if "rows" in spec else 0.02)
    assert noisy.mean() == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(
    "spec", ["", "fog", "gauss:", "gauss:x", "gauss:9-3", "gauss:nan", "impulse:2", "text:3"]
)
def test_a_bad_noise_spec_is_refused(spec):
    with pytest.raises(DenoisenetError, match=r"noise|level"):
        corruptions.parse(spec)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_mixtures_keep_shape_and_marks_stay_inside_their_stencil(channels):
    image = sample(size=32)[..., :channels] / np.float32(255)
    for seed in range(100):
        noisy, (marked, stencil) = (
            blind.any_noise(image, rng(seed)),
            blind.any_marks(image, rng(seed)),
        )
        assert (noisy.shape, noisy.dtype, np.isfinite(noisy).all()) == (
            image.shape,
            np.float32,
            True,
        )
        assert not ((marked != image) & (stencil == 0)).any()


def test_batches_are_fresh_seeded_and_resumable():
    def take(seed, first):
        batches = fresh_batches(lambda generator: [generator.random((2, 3))], seed)(first)
        return np.array([batch[0] for batch in batches.take(4).as_numpy_iterator()])

    assert len(np.unique(take(1, 0))) == 24
    np.testing.assert_array_equal(take(1, 0)[2:], take(1, 2)[:2])
    assert not np.isin(take(1, 0), take(2, 0)).any()


def test_a_cifar_image_gives_four_separate_patches():
    image = sample(size=32)
    patches = grid_patches(ImageStore([Plane(image)]), 15, 100, rng())
    expected = [image[r : r + 15, c : c + 15].ravel() for r in (0, 15) for c in (0, 15)]
    np.testing.assert_allclose(patches * 255, expected, atol=1e-4)


@pytest.mark.parametrize("count", [1, 9, 30])
def test_validation_shares_no_pixel_with_training(count):
    pixels = np.arange(count * 800).reshape(count, 20, 40, 1)
    training, validation = hold_out(spool(map(Plane, pixels)), seed=0)
    seen = [
        np.concatenate([p.pixels.ravel() for p in store.planes]) for store in (training, validation)
    ]
    assert sorted(np.concatenate(seen)) == list(range(pixels.size))
    assert 0.09 < len(seen[1]) / pixels.size < 0.2


def test_training_reads_stacks_wide_types_and_gaps_on_the_scale_of_inference(tmp_path):
    stack = np.stack([sample(grey=True)] * 3).astype(np.float32) * 1e-4 - 5e-3
    stack[0, :5] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack")
    store = spool(read_source(str(tmp_path), "train"))
    assert len(store) == 3
    assert np.percentile(store[0], [0.05, 99.95]) == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("y.png", sample(), r"clean/x\.png"),
        ("x.png", sample(size=50), "96x96x3 and 50x50x3"),
        ("x.png", None, "different scales"),
    ],
)
def test_a_bad_pair_is_named(name, pixels, cause, tmp_path):
    save(tmp_path / "clean/x.png", sample(grey=pixels is None))
    save(
        tmp_path / "noisy" / name,
        sample(grey=True).astype(np.uint16) * 257 if pixels is None else pixels,
    )
    with pytest.raises(DenoisenetError, match=cause):
        list(read_pairs(tmp_path / "clean", tmp_path / "noisy"))


@pytest.mark.parametrize("excess", [0.1, 1])
def test_uneven_pulses_add_their_variance_to_shot_noise(excess):
    noisy = noise.amplified(np.full((300, 300, 1), 0.1, np.float32), rng(), 20, excess)
    assert (noisy.mean(), noisy.var()) == pytest.approx((0.1, 0.1 / 20 * (1 + excess)), rel=0.03)


def test_the_noise_model_recovers_level_and_correlation():
    clean = np.broadcast_to(
        np.linspace(0.2, 0.8, 60, dtype="f4")[:, None, None, None], (60, 48, 48, 1)
    )
    noisy = np.stack(
        [c + c * (noise.correlated(c, rng(i), 12, radius=0.8) - c) for i, c in enumerate(clean)]
    )
    model = NoiseModel(noisy, clean)
    assert model.variance == pytest.approx(np.mean(clean**2) * (12 / 255) ** 2, rel=0.1)
    assert model.neighbour_correlation() == pytest.approx(np.exp(-1 / (4 * 0.8**2)), abs=0.07)


def test_cifar10_goes_through_the_real_builder(tmp_path, monkeypatch):
    images = rng().integers(0, 256, (12, 32, 32, 3), np.uint8)
    files = {f"data_batch_{n + 1}.bin": images[2 * n : 2 * n + 2] for n in range(5)} | {
        "test_batch.bin": images[10:]
    }
    contents = {
        name: b"".join(b"\3" + image.transpose(2, 0, 1).tobytes() for image in part)
        for name, part in files.items()
    }
    contents["batches.meta.txt"] = "\n".join("abcdefghij").encode()
    archive = tmp_path / "cifar-10-binary.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        for name, content in contents.items():
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    tfds = tfds_source._import_offline()
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(
        tfds.download.DownloadManager,
        "download_and_extract",
        lambda self, url: self.extract(archive),
    )
    for store, expected in zip(
        load_split("tfds:cifar10", None, None, 0), (images[:10], images[10:]), strict=True
    ):
        assert {plane.pixels.tobytes() for plane in store.planes} == {
            image.tobytes() for image in expected
        }
    assert len(load_split("tfds:cifar10", None, 4, 0)[0]) == 4
    with pytest.raises(DenoisenetError, match="no set named"):
        load_split("tfds:nothing", None, None, 0)


def add_face(root, folder, stem, suffix, truth, key, tilt=0):
    """A dark picture with a white right eye and a grey left one."""
    image = Image.new("RGB" if suffix == "ppm" else "L", (256, 384))
    eyes = {"right": (90, 170 + tilt), "left": (170, 170 - tilt)}
    for (x, y), colour in zip(eyes.values(), ("white", "grey"), strict=True):
        ImageDraw.Draw(image).ellipse((x - 6, y - 6, x + 6, y + 6), colour)
    encoded = io.BytesIO()
    image.save(encoded, "PPM" if suffix == "ppm" else "TIFF")
    lines = (
        "".join(f"{side}_eye_{key}{x} {y}\r\n" for side, (x, y) in eyes.items())
        if key
        else "pose=fa\n"
    )
    for path, content in (
        (f"{folder}/{stem}.{suffix}.bz2", bz2.compress(encoded.getvalue())),
        (f"{truth}/{stem}.txt", lines.encode()),
    ):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)


@pytest.mark.parametrize("colour", [True, False])
def test_feret_gives_frontal_faces_aligned_on_the_eyes(colour, tmp_path):
    for number in range(1, 6):
        person = f"{number:05}"
        for pose, known in (("fa", True), ("fb", number > 1), ("hl", True)):
            if colour:
                disc = f"colorferet/dvd{1 + number % 2}/data"
                paths = (
                    f"{disc}/images/{person}",
                    f"{person}_930831_{pose}_a",
                    "ppm",
                    f"{disc}/ground_truths/name_value/{person}",
                )
            else:
                disc = "dvd2/gray_feret_cd1/data"
                paths = (
                    f"{disc}/images",
                    f"{person}{pose}010_930831",
                    "tif",
                    f"{disc}/ground_truths/name_value",
                )
            add_face(
                tmp_path,
                *paths,
                known and ("coordinates=" if colour else "coords= "),
                tilt=3 * number,
            )
    training, test = load_split(f"feret:{tmp_path}", None, None, 0)
    assert len(training) + len(test) == 9
    for plane in (*training.planes, *test.planes):
        assert plane.pixels.shape == (112, 92, 1)
        assert [plane.pixels[52, x, 0] for x in (28, 46, 64)] == [255, 0, 128]


def test_ferets_split_has_the_papers_sizes_and_no_person_in_both():
    faces = [feret.Face(f"{person:05}", None, (0, 1)) for person in range(994) for _ in range(2)]
    split = feret.split_faces(faces)
    assert (len(split["train"]), len(split["test"])) == (1085, 275)
    assert not {face.person for face in split["train"]} & {face.person for face in split["test"]}


def test_an_image_with_an_empty_channel_is_left_out_by_name(tmp_path, caplog):
    pixels = np.random.default_rng(0).random((16, 16, 3), np.float32)
    tifffile.imwrite(tmp_path / "whole.tif", pixels, photometric="rgb")
    pixels[..., 1] = np.nan
    tifffile.imwrite(tmp_path / "no_green.tif", pixels, photometric="rgb")
    assert len(list(read_source(str(tmp_path), "train"))) == 1
    assert "no_green.tif: left out" in caplog.text


def test_a_pair_with_an_empty_channel_is_left_out_by_both_names(tmp_path, caplog):
    pixels = np.random.default_rng(0).random((16, 16, 3), np.float32)
    for side, image in (("noisy", pixels), ("clean", np.where([0, 1, 0], np.nan, pixels))):
        (tmp_path / side).mkdir()
        tifffile.imwrite(tmp_path / side / "a.tif", image, photometric="rgb")
    assert not list(read_pairs(tmp_path / "clean", tmp_path / "noisy"))
    assert f"{tmp_path / 'clean/a.tif'} and {tmp_path / 'noisy/a.tif'}: left out" in caplog.text
