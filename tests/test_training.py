import importlib
import json
import os
import socket
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import denoisenet
from denoisenet.datasets.store import ImageStore, Plane
from denoisenet.models.saving import load_model
from denoisenet.runs import Run, find_run
from denoisenet.training import loop
from denoisenet.training.checkpoint import Checkpoint
from denoisenet.training.settings import make_settings
from denoisenet.training.tasks import autoencoder, denoiser
from denoisenet.training.train import train
from tests.helpers import (
    COMMAND,
    SAMPLES,
    add_noise,
    make_faces,
    on_two_cpus,
    psnr,
    read,
    sample,
    save,
)

SMALL_UNET = ("--batch_size=4", "--patch_size=32")


def weights(folder):
    return np.concatenate([w.ravel() for w in load_model(Run(folder).keras_file).get_weights()])


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return make_faces(tmp_path_factory.mktemp("faces"))


def test_the_thesis_preset_learns_and_leaves_a_whole_run(tmp_path, cli):
    run = Run(tmp_path / "run")
    arguments = (
        "train",
        "--preset=thesis_tanh",
        "--data",
        SAMPLES,
        "--output",
        run.folder,
        "--patch_size=6",
        "--sigma=20-30",
        "--dropout=0.1",
    )
    assert "Training 100%" in cli(*arguments, "--steps=400").err
    noisy = add_noise(sample())
    assert psnr(sample(), denoisenet.denoise(noisy, run.folder)) > psnr(sample(), noisy) + 5
    assert run.record()["format_version"] == 2
    assert run.history()[-1]["step"] == run.record()["result"]["kept"]["step"] == 400
    assert read(run.picture_file).std() > 10
    assert "validation_psnr" in EventAccumulator(str(run.log_folder)).Reload().Tags()["tensors"]
    assert "already finished" in cli(*arguments, "--steps=400").err
    assert "--steps=400, not 9" in cli(*arguments, "--steps=9", status=1).err


def test_ssda_at_its_defaults_tells_faces_apart_and_serves_both_verbs(faces, tmp_path, cli):
    run = tmp_path / "run"
    cli("train", "--preset=ssda", "--data", faces, "--output", run)
    every = [read(path) for path in sorted(faces.iterdir())]
    for face in every:
        restored = denoisenet.denoise(add_noise(face, 50), run)
        assert psnr(face, restored) > max(22, psnr(face, np.mean(every, axis=0)) + 2)
    np.testing.assert_allclose(denoisenet.inpaint(face, run), denoisenet.denoise(face, run), atol=1)
    with pytest.raises(denoisenet.DenoisenetError, match="needs 16x20 pixels, not 96x96"):
        denoisenet.denoise(sample(), run)


@pytest.mark.parametrize("preset", ["ssda", "ssda_zones", "ssda_xie"])
def test_an_autoencoder_takes_the_mean_sample_off_its_input(preset, faces):
    model, plain = (
        autoencoder.make_task(
            make_settings(preset, data=faces, validation=faces, width=4, **given)
        ).model
        for given in ({}, {"centring": "none"})
    )
    mean = np.mean([read(path) / 255 for path in faces.iterdir()], axis=0, dtype="float32")
    mean = np.full((12, 12), mean.mean()) if preset == "ssda_xie" else mean
    vectors = model.split(mean[None, ..., None])
    np.testing.assert_allclose(model.encode(vectors, [0]), 0.5, atol=1e-5)
    np.testing.assert_allclose(
        model.decode(tf.zeros((len(vectors), 1, 4)), [0]), vectors, atol=0.01
    )
    np.testing.assert_allclose(plain.encode(0 * vectors, [0]), 0.5)


def test_the_thesis_network_takes_another_start_and_output(tmp_path):
    given = {"data": SAMPLES, "patch_size": 6, "output_activation": "relu", "start_deviation": 1.0}
    run = train(make_settings("thesis_relu", steps=1, **given), tmp_path / "run")
    model = load_model(run.keras_file)
    assert np.std(model.get_weights()[0]) == pytest.approx(1, abs=0.03)
    assert np.min(model.denoise_patches(np.ones((1, 108), "float32"))) == 0
    with pytest.raises(denoisenet.DenoisenetError, match="from -1 to 1"):
        train(make_settings("thesis_tanh", **given), tmp_path / "tanh")


def test_soap_is_refused_for_whole_images(faces, tmp_path):
    settings = make_settings(preset="ssda", optimizer="soap", data=faces)
    with pytest.raises(denoisenet.DenoisenetError, match="ssda_xie only"):
        train(settings, tmp_path / "run")


@pytest.mark.parametrize(
    "arguments",
    [
        ("--preset=ssda_zones", "--zone_size=8", "--layers=2", "--decay_lambda=0.001"),
        ("--preset=ssda_xie", "--patch_size=4", "--batch_size=32", "--learning_rate=0.03"),
        (
            "--preset=ssda",
            "--optimizer=adam",
            "--learning_rate=0.01",
            "--decay_lambda=0.0001",
            "--batch_size=4",
        ),
    ],
)
def test_the_other_autoencoders_learn(arguments, faces, tmp_path, cli):
    cli(
        "train",
        *arguments,
        "--data",
        faces,
        "--output",
        tmp_path / "run",
        "--width=16",
        "--steps=200",
    )
    history = Run(tmp_path / "run").history()
    assert history[-1]["validation_psnr"] > history[0]["validation_psnr"] + 4


def test_the_sparsity_gradient_is_that_of_the_kl_divergence():
    codes = tf.constant(np.random.default_rng(0).uniform(0.05, 0.9, (2, 7, 3)))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(codes)
        mean = tf.reduce_mean(codes, axis=1)
        ours = tf.reduce_sum(autoencoder.sparsity_penalty(codes, mean, 0.1))
        exact = 7 * tf.reduce_sum(
            0.1 * tf.math.log(0.1 / mean) + 0.9 * tf.math.log(0.9 / (1 - mean))
        )
    assert float(ours) == pytest.approx(float(exact))
    np.testing.assert_allclose(tape.gradient(ours, codes), tape.gradient(exact, codes), rtol=1e-5)


SSDA = {
    "width": 6,
    "layers": 2,
    "steps": 12,
    "sparsity_weight": 0.1,
    "noise": "gauss:20",
    "decay_lambda": 0.01,
}


@pytest.fixture(scope="module")
def ssda_weights(faces, tmp_path_factory):
    return weights(
        train(make_settings("ssda", data=faces, **SSDA), tmp_path_factory.mktemp("run")).folder
    )


def test_chunking_changes_nothing(faces, ssda_weights, tmp_path):
    train(make_settings("ssda", data=faces, batch_size=4, **SSDA), tmp_path)
    np.testing.assert_allclose(weights(tmp_path), ssda_weights, atol=1e-6)


class Killed(Exception):
    pass


def kill_after(step, monkeypatch):
    save_checkpoint = Checkpoint.save

    def save_and_die(self, path):
        if self.progress.step == step:
            save_checkpoint(self, path)
            raise Killed

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Checkpoint, "save", save_and_die)


def test_a_killed_run_ends_where_an_unbroken_one_would(faces, ssda_weights, tmp_path):
    settings = make_settings("ssda", data=faces, **SSDA)
    for step in (3, 8):  # at the end of a stage, and inside one
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
            kill_after(step, patch)
            train(settings, tmp_path / "run")
    with pytest.raises(denoisenet.DenoisenetError, match="has not finished"):
        denoisenet.load(tmp_path / "run")
    with pytest.raises(denoisenet.DenoisenetError, match="other images"):
        train(
            make_settings("ssda", data=make_faces(tmp_path / "more", 13), **SSDA), tmp_path / "run"
        )
    train(settings, tmp_path / "run")
    np.testing.assert_array_equal(weights(tmp_path / "run"), ssda_weights)


def ssda_arguments(faces, output):
    return [
        "train",
        "--preset=ssda",
        f"--data={faces}",
        f"--output={output}",
        "--batch_size=5",
        *(f"--{name}={value}" for name, value in SSDA.items()),
    ]


def test_two_devices_match_one(faces, ssda_weights, tmp_path, cli):
    thesis = [
        "train",
        "--preset=thesis_tanh",
        f"--data={SAMPLES}",
        "--patch_size=3",
        "--width=8",
        "--steps=10",
        "--batch_size=9",
    ]
    commands = [ssda_arguments(faces, tmp_path / "ssda"), [*thesis, f"--output={tmp_path}/two"]]
    on_two_cpus(f"from denoisenet.cli.main import run; assert not any(map(run, {commands}))")
    cli(*thesis, "--output", tmp_path / "one")
    np.testing.assert_allclose(weights(tmp_path / "ssda"), ssda_weights, atol=1e-6)
    np.testing.assert_allclose(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-5)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_two_workers_match_one_and_only_the_chief_writes(faces, ssda_weights, tmp_path):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    workers = [
        subprocess.Popen(
            [*COMMAND, *ssda_arguments(faces, tmp_path / str(index))],
            env=os.environ
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                )
            },
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(timeout=300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert not (tmp_path / "1").exists()
    np.testing.assert_allclose(weights(tmp_path / "0"), ssda_weights, atol=1e-6)


def test_a_non_finite_loss_stops_the_run(tmp_path, cli):
    arguments = (
        "--preset=thesis_relu",
        "--data",
        SAMPLES,
        "--learning_rate=1e30",
        "--steps=9",
        "--patch_size=3",
    )
    assert "the loss became" in cli("train", *arguments, "--output", tmp_path, status=1).err


def test_pairs_teach_new_damage_and_resume_exactly(tmp_path, cli):
    def damage(clean):
        return (clean * 0.8).astype(np.uint8)

    for name in ("cat", "coffee"):
        save(tmp_path / f"clean/{name}.png", sample(name, 160))
        save(tmp_path / f"noisy/{name}.tif", damage(sample(name, 160)))
    arguments = (
        "train",
        "--data",
        tmp_path / "clean",
        "--noisy",
        tmp_path / "noisy",
        "--steps=60",
        "--learning_rate=0.001",
        *SMALL_UNET,
    )
    cli(*arguments, "--output", tmp_path / "whole")
    before, after = (
        psnr(sample(), denoisenet.denoise(damage(sample()), m))
        for m in ("denoise", tmp_path / "whole")
    )
    assert after > before + 3
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        kill_after(31, patch)
        cli(*arguments, "--output", tmp_path / "broken")
    cli(*arguments, "--output", tmp_path / "broken")
    np.testing.assert_allclose(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=1e-6)


def test_adapting_that_does_not_help_keeps_the_starting_weights(tmp_path, cli):
    save(tmp_path / "noisy/a.png", add_noise(sample(size=200)))
    err = cli(
        "train",
        "--noisy",
        tmp_path / "noisy",
        "--output",
        tmp_path / "run",
        "--steps=3",
        "--learning_rate=0.03",
        *SMALL_UNET,
    ).err
    assert "did not help" in err
    np.testing.assert_array_equal(weights(tmp_path / "run"), weights(find_run("denoise").folder))


def test_the_denoiser_learns_from_a_random_start(tmp_path, cli):
    length = ("--steps=100", "--learning_rate=0.002")
    cli("train", "--preset=denoise", "--data", SAMPLES, "--output", tmp_path, *length, *SMALL_UNET)
    history = Run(tmp_path).history()
    assert history[-1]["validation_loss"] < 0.8 * history[0]["validation_loss"]


@pytest.mark.parametrize(("patch_size", "shape"), [(128, (1, 4)), (136, (4, 1))])
def test_large_crops_each_get_a_picture_of_their_own(patch_size, shape):
    values = {"init": "denoise_fast", "steps": 1, "batch_size": 4, "patch_size": patch_size}
    (stage,) = denoiser.make_task(make_settings("denoise_fast", data=SAMPLES, **values)).stages
    batch = next(iter(stage.batches(0)))
    assert batch[-1].shape[:2] == shape
    assert np.isfinite(stage.loss(*batch)).tolist() == [True] * shape[0]


def test_the_denoiser_is_validated_on_noisy_pictures_alone():
    store, rng = ImageStore([Plane(sample(size=160))]), np.random.default_rng(0)
    noises = [denoiser._validation_sample(store, 64, rng)[1] for _ in range(80)]
    assert np.std(noises, axis=(1, 2, 3)).min() > 0.5 / 255


@pytest.mark.parametrize("preset", ["denoise_fast", "inpaint"])
def test_a_shipped_model_computes_nearly_the_same_loss_in_bfloat16(monkeypatch, preset):
    settings = make_settings(preset, data=SAMPLES, init=preset, steps=1)
    method = importlib.import_module(f"denoisenet.training.tasks.{settings.task}")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    found = {}
    for is_native in (False, True):
        monkeypatch.setattr(method.common, "__cpu_features__", {"AVX512BF16": is_native})
        task = method.make_task(settings)
        found[task.model.compute_dtype] = task.validate()["validation_loss"]
        assert task.model(task.preview[:1]).dtype == "float32"
    assert found["bfloat16"] == pytest.approx(found["float32"], rel=0.05)
