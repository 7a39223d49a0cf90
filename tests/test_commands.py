"""The command line: folders, safety of outputs, and messages."""

import errno
import json
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import png
import pytest
import tifffile

import denoisenet
from denoisenet.catalog import describe
from denoisenet.errors import needs_extra
from denoisenet.folders import find_files
from denoisenet.inference.model import Model
from denoisenet.inference.runtimes import RUNTIMES
from tests.helpers import COMMAND, ROOT, add_noise, command, psnr, read, sample, save, warnings_in
from tests.pins import STORED

CLEAN = sample(size=40)
NOISY = add_noise(CLEAN)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "deep/er/b.TIF", "c.bmp"):
        save(tmp_path / "in" / name, NOISY)
    (tmp_path / "in/notes.txt").write_text("not an image")
    (tmp_path / "in/._a.png").write_text("macOS's resource fork")
    return tmp_path / "in"


def names(folder):
    return [
        path.relative_to(folder).as_posix()
        for path in find_files(folder, {".png", ".tif", ".bmp", ".txt"})
    ]


def test_a_real_process_prints_one_line_and_loads_no_tensorflow(tmp_path):
    done = command("denoise", ROOT / "data/noisy.png", "--output", tmp_path / "b.png")
    assert (done.returncode, done.stdout, warnings_in(done.stderr)) == (0, "", "")
    assert done.stderr.count("found noise") == 1
    verbs = ["denoise", "inpaint", "train", "evaluate", "export", "models"]
    script = (
        "import sys, numpy, denoisenet; from denoisenet.cli.main import run;"
        f"assert not any(run([verb, '--help']) for verb in {verbs}); run(['models']);"
        "denoisenet.denoise(numpy.eye(9)); assert 'tensorflow' not in sys.modules"
    )
    out = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout
    assert all(
        word in out for word in ("--save_mask", "--decay_lambda", "thesis_relu", "ssda_zones")
    )


@pytest.mark.parametrize(
    ("arguments", "cause", "status"),
    [
        ("frobnicate", "unknown verb", 2),
        ("denoise in", "--output is required", 2),
        ("denoise --output out", "at least one input", 2),
        ("denoise in --output out --strenght 1", "strength", 2),
        ("denoise in --output out --strength 4", "[0, 3]", 2),
        ("denoise missing.png --output b.png", "missing.png does not exist", 1),
        ("denoise in --output in/out", "inside the input", 1),
        ("denoise in --output in --overwrite", "inside the input", 1),
        ("denoise in --output out.png", "need a folder", 1),
        ("denoise in/a.png --output b.xyz", "no image format", 1),
        ("denoise in/a.png --output in/c.bmp", "--overwrite", 1),
        ("denoise in/a.png --output b.png --compare in/a.png --overwrite", "also an input", 1),
        ("denoise in/a.png ./in/deep/../a.png --output out", "both be written", 1),
        ("denoise in/a.png --output b.png --model in", "neither a run folder", 1),
        ("inpaint in/a.png --output b.png --save_mask b.png", "both be written", 1),
        ("train --output run", "--data", 1),
        ("train --data in --output run --preset nothing", "unknown preset", 1),
        ("train --data in --output run --steps 0", "at least 1", 1),
        ("train --data in --output run --steps 5 --minutes 1", "not both", 1),
        ("train --data in --output run --dropout 0.5", "does not apply", 1),
        ("train --data in --output run --preset ssda_xie --max_step 1", "not RPROP", 1),
        ("train --data in --output run --preset ssda --sparsity_target 0.1", "weight is 0", 1),
        ("train --data in --output run --self_supervision frames", "clean images", 1),
        ("train --data in --output run --widths 8,8", "has its own", 1),
        ("train --data in --output run --preset denoise --widths 8,x", "positive numbers", 1),
        ("denoise in --output out --threads 0", "threads", 2),
        ("train --data in --output in/run", "inside --data", 1),
        ("train --data in/deep --output in", "is not a run", 1),
        ("train --data in --noise fog --output run", "unknown noise", 1),
        ("evaluate --clean in --noisy in/deep", "no image of the same name", 1),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    arguments, cause, status, folder, cli, monkeypatch
):
    monkeypatch.chdir(folder.parent)
    before = {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*.*")}
    err = cli(*arguments.split(), status=status).err
    assert cause in err
    assert err.count("\n") == 1
    assert {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*.*")} == before


def test_a_folder_keeps_its_structure_and_survives_a_bad_file(folder, tmp_path, cli):
    (folder / "bad\x1b[2J.png").write_bytes(b"broken")
    (folder / "deep/loop").symlink_to(folder)
    err = cli("denoise", folder, "--output", tmp_path / "out", status=1).err
    assert "bad\\x1b[2J.png" in err
    assert "3 written, 0 skipped as already finished, 1 failed" in err
    assert names(tmp_path / "out") == ["a.png", "c.bmp", "deep/er/b.TIF"]
    np.testing.assert_array_equal(read(tmp_path / "out/deep/er/b.TIF"), denoisenet.denoise(NOISY))


def test_a_second_run_skips_only_what_is_still_right(folder, tmp_path, cli):
    run = ("denoise", folder, "--output", tmp_path / "out")
    cli(*run)
    assert "0 written, 3 skipped" in cli(*run).err
    assert "3 failed" in cli(*run, "--strength", 0.5, status=1).err
    save(folder / "a.png", CLEAN)
    edited = save(tmp_path / "out/c.bmp", CLEAN)
    assert "1 skipped as already finished, 2 failed" in cli(*run, status=1).err
    np.testing.assert_array_equal(read(edited), CLEAN)
    assert "3 written" in cli(*run, "--overwrite").err


def test_a_full_disk_leaves_the_old_file(folder, tmp_path, cli, monkeypatch):
    def fail(file, chunks):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    old = save(tmp_path / "out/a.png", CLEAN)
    monkeypatch.setattr(png, "write_chunks", fail)
    assert (
        "No space left"
        in cli("denoise", folder / "a.png", "--output", old, "--overwrite", status=1).err
    )
    assert list(old.parent.iterdir()) == [old]
    np.testing.assert_array_equal(read(old), CLEAN)


def test_a_kill_leaves_no_half_written_output(tmp_path, cli):
    source, out = tmp_path / "a.tif", tmp_path / "out"
    tifffile.imwrite(source, np.stack([add_noise(sample(grey=True))] * 200))
    with subprocess.Popen([*COMMAND, "denoise", source, "--output", out]) as process:
        while process.poll() is None and not any(out.glob(".*.partial")):
            time.sleep(0.005)
        process.kill()
    assert not (out / "a.tif").exists()
    cli("denoise", source, "--output", out, "--strength=0")
    assert sorted(path.name for path in out.iterdir()) == [".denoisenet-done", "a.tif"]


def test_a_stack_streams(tmp_path, cli):
    model, peaks = STORED / "format_1/denoiser", []
    for pages in (20, 200):
        stack = np.random.default_rng(0).integers(0, 255, (pages, 256, 256), np.uint8)
        tifffile.imwrite(tmp_path / "a.tif", stack)
        tracemalloc.start()
        cli("denoise", tmp_path / "a.tif", "--output", tmp_path / f"{pages}.tif", "--model", model)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < stack.nbytes / 4
    last = tifffile.imread(tmp_path / "200.tif", key=-1)
    np.testing.assert_array_equal(last, denoisenet.denoise(stack[-1], model))
    assert (last != stack[-1]).mean() > 0.5


def test_a_large_image_needs_little_more_than_its_two_copies(monkeypatch):
    monkeypatch.setitem(RUNTIMES, "litert", lambda *_: lambda _, x: {"restored": x["image"].copy()})
    unchanged = Model(describe(STORED / "format_1/denoiser"))
    image = np.tile(NOISY, (150, 200, 1))
    tracemalloc.start()
    result = denoisenet.denoise(image, unchanged)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(result, image)
    assert peak < 3 * image.nbytes


def test_compare_shows_the_pixels_at_100_percent(folder, tmp_path, cli):
    cli(
        "denoise", folder / "a.png", "--output", tmp_path / "b.png", "--compare", tmp_path / "c.png"
    )
    sheet = read(tmp_path / "c.png")
    np.testing.assert_array_equal(sheet[-46:-6, 6:46], NOISY)
    np.testing.assert_array_equal(sheet[-46:-6, 396:436], read(tmp_path / "b.png"))


def test_the_saved_mask_is_what_changed(tmp_path, cli):
    source = ROOT / "data/marked.png"
    cli("inpaint", source, "--output", tmp_path / "b.png", "--save_mask", tmp_path / "m.png")
    changed, mask = (
        (read(source) != read(tmp_path / "b.png")).any(axis=2),
        read(tmp_path / "m.png") == 255,
    )
    assert not changed[~mask].any()
    assert changed[mask].mean() > 0.9


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m,
        lambda m: m.astype(np.uint8),
        lambda m: m.astype(np.uint16) * 65535,
        lambda m: np.dstack([np.full((40, 40, 3), 255), m * 255]).astype(np.uint8),
    ],
)
def test_masks_as_people_save_them_agree(form, folder, tmp_path, cli):
    mask = np.eye(40, dtype=bool)
    cli(
        "inpaint",
        folder / "a.png",
        "--output",
        tmp_path / "b.png",
        "--mask",
        save(tmp_path / "m.png", form(mask)),
    )
    np.testing.assert_array_equal(read(tmp_path / "b.png"), denoisenet.inpaint(NOISY, mask=mask))


def test_evaluate_reports_before_and_after(tmp_path, cli):
    save(tmp_path / "clean/x.bmp", CLEAN)
    save(tmp_path / "noisy/x.png", NOISY)
    arguments = (
        "evaluate",
        "--clean",
        tmp_path / "clean",
        "--noisy",
        tmp_path / "noisy",
        "--model=dct",
        "--sigma=25",
    )
    mean = json.loads(cli(*arguments, "--json").out)["mean"]
    assert mean["psnr_before"] == pytest.approx(psnr(CLEAN, NOISY))
    assert mean["psnr_after"] == pytest.approx(
        psnr(CLEAN, denoisenet.denoise(NOISY, "dct", sigma=25))
    )
    assert mean["ssim_after"] > mean["ssim_before"]
    assert f"{mean['psnr_after']:.2f}" in cli(*arguments).out


@pytest.mark.parametrize("marks", [np.eye(40) * 60, np.eye(40)[..., None] * (0, 0, 0, 255)])
def test_a_mask_with_dark_marks_is_not_taken_for_empty(marks, folder, tmp_path, cli):
    mask = save(tmp_path / "m.png", marks.astype(np.uint8))
    arguments = ("inpaint", folder / "a.png", "--output", tmp_path / "b.png", "--mask", mask)
    assert "white means repair" in cli(*arguments, status=1).err


def test_output_has_a_short_form_that_help_lists_once(tmp_path, cli):
    cli("denoise", save(tmp_path / "a.png", NOISY), "-o", tmp_path / "b.png")
    assert psnr(CLEAN, read(tmp_path / "b.png")) > psnr(CLEAN, NOISY) + 5
    assert cli("denoise", "--help").out.count("Short: -o") == 1


def test_a_missing_extra_is_named_by_its_packages():
    wanted = r"absent is missing; run: pip install 'av>=[\d.]+'$"
    with pytest.raises(denoisenet.DenoisenetError, match=wanted), needs_extra("video"):
        raise ModuleNotFoundError(name="absent")
