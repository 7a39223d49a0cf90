import json

import numpy as np
import pytest
import tifffile

import denoisenet
from denoisenet.training.frame_pairs import FramePairs, sequences_in
from experiments.benchmark.clips import write_clip
from tests.helpers import add_noise, psnr, sample, save

SCENE = sample(size=384)
PAN = np.array([SCENE[i : i + 128, 2 * i : 2 * i + 128] for i in range(12)])


def with_waves(clean):
    phases = np.random.default_rng(0).uniform(0, 7, (len(clean), 1, 1))
    rows, columns = np.indices(clean.shape[1:3])
    return add_noise(clean + 15 * np.sin(0.8 * columns + 0.5 * rows + phases)[..., None], 5)


def pairs_of(path):
    return FramePairs(sequences_in(path)[0], denoisenet.load("denoise_fast"))


@pytest.mark.parametrize("damage", [add_noise, with_waves])
def test_a_target_shows_the_frames_scene_and_not_its_noise(tmp_path, damage):
    found = pairs_of(write_clip(tmp_path / "clip.mkv", damage(PAN)))
    frames, targets = np.split(255 * np.array([p.pixels for p in found.store.planes]), 2, axis=3)
    np.testing.assert_allclose(frames, damage(PAN), atol=1e-3)
    assert psnr(PAN, targets) > psnr(PAN, frames) + 3
    assert abs(np.corrcoef((frames - PAN).ravel(), (targets - PAN).ravel())[0, 1]) < 0.25


def test_only_video_and_stacks_that_may_run_along_time_are_sequences(tmp_path):
    pages = add_noise(PAN[:5, ..., 0])
    for axes in ("TYX", "ZYX", "CYX"):
        tifffile.imwrite(tmp_path / f"{axes}.tif", pages, imagej=True, metadata={"axes": axes})
    tifffile.imwrite(tmp_path / "plain.tif", pages)
    save(tmp_path / "still.png", pages[0])
    write_clip(tmp_path / "video.mkv", pages)
    sequences, others = sequences_in(tmp_path)
    assert ([s.path.stem for s in sequences], others) == (["TYX", "plain", "video"], 11)


def test_a_noisy_clip_alone_teaches_a_pattern_that_stills_have_too(tmp_path, cli):
    clip = write_clip(tmp_path / "clip.mkv", with_waves(PAN))
    flags = "--init=denoise_fast", "--steps=60", "--patch_size=64", "--learning_rate=5e-4"
    cli("train", "--noisy", clip, *flags, "-o", tmp_path / "run")
    still = SCENE[None, -128:, -128:]
    before, after = (
        psnr(still, denoisenet.denoise(with_waves(still), model))
        for model in ("denoise_fast", tmp_path / "run")
    )
    assert after > before + 1


def test_a_fixed_pattern_is_not_learned_as_scene(tmp_path, cli):
    frames = add_noise(np.stack([add_noise(PAN[0], 10, seed=1)] * 8), 8)
    clip = write_clip(tmp_path / "clip.mkv", frames)
    err = cli("train", "--noisy", clip, "--steps=3", "-o", tmp_path / "run").err
    assert "lasts from frame to frame" in err
    assert json.loads((tmp_path / "run/run.json").read_text())["result"]["steps"] == 0


def test_a_video_of_cuts_is_refused(tmp_path, cli):
    cuts = [np.rot90(PAN[0], turns) for turns in range(4)]
    clip = write_clip(tmp_path / "clip.mkv", add_noise(np.array(cuts), 10))
    done = cli("train", "--noisy", clip, "--steps=3", "-o", tmp_path / "run", status=1)
    assert "no frames whose neighbours show the same scene" in done.err
