"""The page stream, and loaded models among threads and processes."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import denoisenet
from denoisenet import cores, runs
from denoisenet.catalog import describe
from denoisenet.inference.runtimes import RUNTIMES
from tests.helpers import ROOT, add_noise, sample
from tests.pins import STORED

DENOISER, INPAINTER = STORED / "format_1/denoiser", STORED / "format_1/inpainter"
NOISY = add_noise(sample(size=40))


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize("model", ["denoise", DENOISER], ids=["shipped", "stored"])
def test_a_masked_array_keeps_its_mask_and_its_fill_value_spoils_nothing(dtype, model):
    missing = np.zeros(NOISY.shape, bool)
    missing[5:20, 8:30] = missing[30, 30, 1] = True
    fill = 9.97e36 if dtype == "float32" else 65535
    image = np.ma.MaskedArray(np.where(missing, fill, NOISY * 1.0).astype(dtype), missing)
    image.fill_value = fill
    result = denoisenet.denoise(image, model)
    np.testing.assert_array_equal(result.mask, missing)
    np.testing.assert_array_equal(result.data[missing], image.data[missing])
    assert result.fill_value == image.fill_value
    with_nan = denoisenet.denoise(np.where(missing, np.nan, NOISY).astype("f4"), model)
    np.testing.assert_allclose(result.data[~missing].clip(0), with_nan[~missing].clip(0), atol=1)


def test_a_masked_arrays_gaps_are_filled_where_a_mask_asks_for_it():
    missing = np.zeros((40, 40), bool)
    missing[2:4, 2:4] = missing[10:30, 10:30] = missing[10:30, 32:] = True
    image = np.ma.masked_greater(np.where(missing, 1e30, 7.0 + np.arange(40)), 1e9)
    mask = np.zeros_like(missing)
    mask[10:30, 10:30] = True
    result = denoisenet.inpaint(image, mask=mask)
    np.testing.assert_array_equal(result.mask, missing & ~mask)
    np.testing.assert_array_equal(image.mask, missing)
    assert np.abs(result - (7 + np.arange(40))).mean() < 1


@pytest.mark.parametrize("model", ["inpaint", INPAINTER], ids=["shipped", "stored"])
def test_what_lies_under_a_mask_does_not_change_the_repair(model):
    stack = np.stack([sample(size=40, grey=True)] * 2).astype(np.uint16) + 300
    mask = np.zeros((40, 40), bool)
    mask[10:14] = True
    results = [
        denoisenet.inpaint(np.where(mask, np.uint16(ink), stack), model, mask=mask)
        for ink in (0, 400, 65535)
    ]
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[2], results[1])


def test_alpha_is_repaired_under_a_mask_and_its_edge_runs_on():
    clean = np.dstack([sample(size=40), np.tile(np.arange(40) < 20, (40, 1)) * np.uint8(255)])
    mask = np.zeros((40, 40), bool)
    mask[10:14, 5:35] = mask[8:20, 19:23] = True
    result = denoisenet.inpaint(np.where(mask[..., None], np.uint8(255), clean), mask=mask)
    assert set(np.nonzero(result[..., 3] != clean[..., 3])[1]) <= {19, 20}


def test_channels_may_come_first():
    expected = denoisenet.denoise(NOISY, DENOISER).transpose(2, 0, 1)[None]
    batch = NOISY.transpose(2, 0, 1)[None]
    for axis in ("auto", 1, np.int64(1), np.int8(-3)):
        np.testing.assert_array_equal(
            denoisenet.denoise(batch, DENOISER, channel_axis=axis), expected
        )


def test_a_pickled_model_is_its_description():
    for model in (denoisenet.load("thesis_relu", threads=1), denoisenet.load("dct", sigma=9)):
        content = pickle.dumps(model)
        copy = pickle.loads(content)
        assert (copy.description, copy.threads) == (model.description, model.threads)
        assert str(ROOT).encode() not in content
        assert len(content) < 1000
    assert pickle.loads(pickle.dumps(describe(DENOISER))) == describe(DENOISER)


def test_any_run_can_ship(tmp_path, monkeypatch, cli):
    shutil.copytree(STORED / "format_1/ssda", tmp_path / "faces")
    monkeypatch.setattr(runs, "SHIPPED", tmp_path)
    assert "faces        Trained with the preset ssda" in cli("models").out
    assert denoisenet.load("faces").geometry.size == (20, 16)


FORKING = """
import multiprocessing, os, signal, sys, threading, numpy as np, denoisenet
first, *others = sys.argv[1:]
image = np.random.default_rng(0).integers(255, size=(256, 256, 3), dtype=np.uint8)
model = denoisenet.load(first, threads=2)
expected, stop = denoisenet.denoise(image, model), threading.Event()
def keep_busy():
    while not stop.is_set():
        denoisenet.denoise(image, model)
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(3):
    if not os.fork():
        signal.alarm(60)
        same = (denoisenet.denoise(image, model) == expected).all()
        del model
        for other in others:
            denoisenet.denoise(image[:9], denoisenet.load(other, threads=2))
        sys.exit(not same)
    assert os.wait()[1] == 0
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert (pool.apply_async(denoisenet.denoise, (image, model)).get(60) == expected).all()
stop.set()
[thread.join() for thread in threading.enumerate() if thread.name.endswith("(keep_busy)")]
"""


def test_a_child_that_is_forked_while_a_thread_denoises_works_and_ends():
    models = [DENOISER, STORED / "format_1/patch_mlp", STORED / "format_1/patch_ssda"]
    subprocess.run([sys.executable, "-c", FORKING, *models], check=True, timeout=300, cwd=ROOT)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/unseen",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(membership, files, expected, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    assert cores.usable_cores() == expected


def test_threads_reach_the_runtime(tmp_path, monkeypatch, cli):
    asked, open_litert = [], RUNTIMES["litert"]
    monkeypatch.setitem(RUNTIMES, "litert", lambda p, n: asked.append(n) or open_litert(p, n))
    denoisenet.load(DENOISER, threads=np.int64(5))
    source = ROOT / "data/noisy.png"
    cli("denoise", source, "-o", tmp_path / "a.png", "--model", DENOISER, "--threads=6")
    assert asked == [5, 6]
    with pytest.raises(denoisenet.DenoisenetError, match="at least 1"):
        denoisenet.load(threads=0)
