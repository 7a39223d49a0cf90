"""A model that the package has never heard of, and the clock and cluster of a run."""

import itertools
import types

import keras
import numpy as np
import pytest
from keras import ops

import denoisenet
from denoisenet.conversion import signatures_to_litert
from denoisenet.geometry import Geometry
from denoisenet.inference.runtimes import RUNTIMES
from denoisenet.models.base import ImageModel, Signature
from denoisenet.runs import Run
from denoisenet.training import loop
from denoisenet.training.devices import Devices
from denoisenet.training.methods import AdaptSettings
from denoisenet.training.settings import PRESETS, Preset
from tests.helpers import SAMPLES, add_noise, psnr, sample


@keras.saving.register_keras_serializable("denoisenet")
class Smoother(ImageModel):
    def __init__(self, **kwargs):
        super().__init__({}, **kwargs)
        self.share = self.add_weight(name="share", shape=(3,), initializer="zeros")
        self.geometry = Geometry(3, overlap=1)
        self.built = True

    def restore(self, tiles):
        return tiles + self.share * (ops.average_pool(tiles, 3, 1, "same") - tiles)


def test_a_class_and_a_preset_train_for_their_minutes_and_denoise(tmp_path, cli, monkeypatch):
    values = {"network": "Smoother", "noise": "gauss:40", "patch_size": 16, "learning_rate": 0.1}
    monkeypatch.setitem(PRESETS, "smoother", Preset("A blur", AdaptSettings, values))
    ticks = itertools.count()  # each update takes one second
    monkeypatch.setattr(loop, "time", types.SimpleNamespace(monotonic=lambda: next(ticks)))
    cli("train", "--preset=smoother", "--data", SAMPLES, "--minutes=0.4", "-o", tmp_path)
    result, noisy = Run(tmp_path).record()["result"], add_noise(sample(), 40)
    assert (result["steps"], result["seconds"]) == (24, 24)
    assert psnr(sample(), denoisenet.denoise(noisy, tmp_path)) > psnr(sample(), noisy) + 4
    assert "A blur" in cli("models").out


def test_several_signatures_with_named_inputs_convert_and_run(tmp_path):
    signatures = {
        "meter": Signature(lambda image: {"peak": ops.max(image, axis=1)}, {"image": (1, None)}),
        "tile": Signature(lambda b, a: {"less": a - b, "more": a + b}, {"b": (1,), "a": (1, None)}),
    }
    (tmp_path / "model").write_bytes(signatures_to_litert(signatures))
    run, image = RUNTIMES["litert"](tmp_path / "model", 1), np.float32([[1, 5, 2]])
    results = run("tile", {"a": image, "b": run("meter", {"image": image})["peak"]})
    assert {n: r.tolist() for n, r in results.items()} == {
        "less": [[-4, 0, -3]],
        "more": [[6, 10, 7]],
    }


@pytest.mark.parametrize("text", ["", " ", "{}"])
def test_an_empty_tf_config_means_one_machine(text, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    assert Devices().everyones(3) == [3]


def test_a_broken_tf_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{")
    with pytest.raises(denoisenet.DenoisenetError, match="TF_CONFIG"):
        Devices()
