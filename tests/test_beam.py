"""Folders on Apache Beam: offline, with worker processes, and with a file system of addresses."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

import denoisenet
from denoisenet.batch import storage
from denoisenet.batch.beam import pipeline_options
from denoisenet.inference.runtimes import RUNTIMES
from tests.helpers import ROOT, add_noise, command, read, sample, save
from tests.pins import STORED

MODEL = ("--model", STORED / "format_1/denoiser")
HERE = "--beam_options=runner=FnApiRunner"
NAMES = ["a [1].png", "c.jpg", "deep/b.tif"]


class Bucket(LocalFileSystem):
    """`bucket:///x` is the local file `/x`. As in an object store, only files exist."""

    @classmethod
    def scheme(cls):
        return "bucket"

    def _path_open(self, path, *arguments, **options):
        return super()._path_open(local(path), *arguments, **options)

    def create(self, path, *arguments, **options):
        return super().create(local(path), *arguments, **options)

    def _list(self, prefix):
        for path in Path(local(prefix)).rglob("*"):
            if path.is_file():
                yield FileMetadata(f"bucket://{path}", path.stat().st_size)

    def metadata(self, path):
        return FileMetadata(path, os.path.getsize(local(path)))

    def split(self, path):
        return os.path.split(path)

    def mkdirs(self, path):
        pass

    def has_dirs(self):
        return False

    def exists(self, path):
        return os.path.isfile(local(path))

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            os.renames(local(source), local(target))

    def delete(self, paths):
        for path in map(local, paths):
            shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)


def local(address):
    return address.removeprefix("bucket://")


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(NAMES):
        save(tmp_path / "in" / name, add_noise(sample(size=40), seed=seed))
    (tmp_path / "in/bad.png").write_bytes(b"broken")
    (tmp_path / "in/notes.txt").write_text("not an image")
    (tmp_path / "in/._a.png").write_text("hidden")
    return tmp_path / "in"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    ledgers = (".denoisenet-done", ".denoisenet-receipts")
    return {name: content for name, content in named.items() if not name.startswith(ledgers)}


def test_two_worker_processes_write_what_a_plain_run_does(folder, tmp_path, cli):
    (folder / "c.jpg").write_bytes((folder / "c.jpg").read_bytes() + b"something appended")
    (folder / "c.jpg").chmod(0o600)
    cli("denoise", folder, "-o", tmp_path / "plain", *MODEL, status=1)
    options = "runner=FnApiRunner,direct_running_mode=multi_processing,direct_num_workers=2"
    done = command(
        *("denoise", "in", "-o", "beam [1]", *MODEL, f"--beam_options={options}"),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        timeout=300,
    )
    assert done.returncode == 1
    assert f"error: can't read {folder}/bad.png" in done.stderr
    assert f"warning: {tmp_path}/beam [1]/c.jpg: the input's" in done.stderr
    assert "3 written, 0 skipped as already finished, 1 failed" in done.stderr
    assert sorted(contents(tmp_path / "beam [1]")) == NAMES
    assert contents(tmp_path / "beam [1]") == contents(tmp_path / "plain")
    assert stat.S_IMODE((tmp_path / "beam [1]/c.jpg").stat().st_mode) == 0o600
    for output, flags in (
        ("beam [1]", ()),
        ("plain", (HERE,)),
    ):  # each runner knows the other's work
        err = cli("denoise", folder, "-o", tmp_path / output, *MODEL, *flags, status=1).err
        assert "0 written, 3 skipped" in err


def test_addresses_go_through_beams_file_systems(folder, tmp_path, cli, monkeypatch):
    cli("denoise", folder, "-o", tmp_path / "plain", *MODEL, status=1)
    opened, open_litert = [], RUNTIMES["litert"]
    monkeypatch.setitem(RUNTIMES, "litert", lambda *a: opened.append(a) or open_litert(*a))
    run = ("denoise", f"bucket://{folder}", "-o", f"bucket://{tmp_path}/out", *MODEL, HERE)
    err = cli(*run, "--threads=7", status=1).err
    assert f"can't read bucket://{folder}/bad.png" in err
    assert "1 .txt" in err
    assert len(opened) == 1
    assert contents(tmp_path / "out") == contents(tmp_path / "plain")
    edited = save(tmp_path / "out/c.jpg", sample(size=40)).read_bytes()
    err = cli(*run, status=1).err
    assert "0 written, 2 skipped" in err
    assert f"bucket://{tmp_path}/out/c.jpg exists" in err
    assert (tmp_path / "out/c.jpg").read_bytes() == edited


def test_an_upload_that_breaks_leaves_nothing_and_is_made_again(folder, tmp_path, cli):
    def break_off(self, sources, targets):
        if targets[0].endswith("b.tif"):
            raise ConnectionError("the line broke")
        rename(self, sources, targets)

    model, rename = STORED / "format_1/inpainter", Bucket.rename
    mask = save(tmp_path / "mask.png", np.eye(40, dtype=bool))
    run = ("inpaint", folder / "deep", "-o", f"bucket://{tmp_path}/out", "--model", model, HERE)
    run += ("--mask", mask, "--save_mask", tmp_path / "masks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Bucket, "rename", break_off)
        assert "the line broke" in cli(*run, status=1).err
    assert contents(tmp_path / "out") == {}
    assert "1 written" in cli(*run).err
    expected = denoisenet.inpaint(read(folder / "deep/b.tif"), model, mask=np.eye(40))
    np.testing.assert_array_equal(read(tmp_path / "out/b.tif"), expected)
    np.testing.assert_array_equal(read(tmp_path / "masks/b.tif.tif"), np.eye(40) * 255)


@pytest.mark.parametrize(
    ("inputs", "output", "cause"),
    [
        (["in/c.jpg"], "in", "also an input"),
        (["bucket://{}/in"], "bucket://{}/in/out", "inside the input"),
        (["bucket://{}/in/c.jpg", "in/c.jpg"], "out", "made from both"),
        (["bucket://{}/nothing"], "out", "holds no images"),
        (["absent.png"], "bucket://{}/out", "does not exist"),
        (["in"], "unheard://of", "unheard"),
        (["in/c.jpg"], "bucket://{}/out.png", "need a folder"),
    ],
)
def test_a_bad_plan_is_refused(inputs, output, cause, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(denoisenet.DenoisenetError, match=cause):
        storage.plan_addresses(
            [i.format(tmp_path) for i in inputs], output.format(tmp_path), None, []
        )


@pytest.mark.parametrize("text", ["", "direct_num_workers=1", "runner=DirectRunner"])
def test_the_default_runner_downloads_nothing(text):
    assert pipeline_options(text).get_all_options()["runner"] == "FnApiRunner"
