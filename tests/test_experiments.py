import json
import subprocess
import sys

import numpy as np
import pytest
from absl import flags

from denoisenet.training.settings import PRESETS
from experiments.paper.study import Paper, gini, read_grey
from experiments.thesis.study import colour_kept, contrast_kept
from tests.helpers import ROOT, SAMPLES, add_noise, make_faces, psnr, read, sample, save

FIGURES = [
    f"{topic}/{path.stem}"
    for topic in ("thesis", "paper")
    for path in sorted(ROOT.glob(f"experiments/{topic}/*.py"))
    if path.stem not in ("__init__", "study")
]


def script(name, folder, *options):
    arguments = [
        sys.executable,
        "-m",
        f"experiments.{name}",
        f"--output={folder}",
        f"--cache={folder}/cache",
        *options,
    ]
    return subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    done = script("run_all", folder, "--quick")
    assert done.returncode == 0, done.stderr
    assert "Making paper/table2" in done.stderr and "Training 100%" in done.stderr
    return folder


def record(folder, name):
    return json.loads((folder / f"{name}.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_drawn_and_says_how(name, quick):
    assert record(quick, name).keys() >= {"numbers", "settings", "data", "seed", "machine"}
    assert read(quick / f"{name}.png").std() > 5


def test_the_thesis_figures_hold_known_values(quick):
    assert record(quick, "thesis/fig2_1")["numbers"]["weights"] == 2 * 675 * 256 + 256 + 675
    whole = read(SAMPLES / "astronaut.png")
    noisy = record(quick, "thesis/fig2_2")["numbers"]["psnr"]
    assert noisy == pytest.approx(psnr(whole, add_noise(whole)), abs=0.1)
    scores = record(quick, "thesis/fig3_4")["numbers"]
    assert all(scores["DCT"][name] > before + 5 for name, before in scores["Noisy"].items())
    (network,) = record(quick, "thesis/collapse")["settings"]
    assert (network["layers"], network["dropout"], network["learning_rate"]) == (3, 0.3, 1e-3)


def test_the_face_models_learn_and_the_figures_agree(quick):
    table, curves, sizes, text, stream = (
        record(quick, f"paper/{name}")["numbers"]
        for name in ("table2", "fig2a", "fig4", "table3", "fig3a")
    )
    for model in ("ssda", "ssda, uncentred", "ssda_zones"):
        assert table[model]["0"] > table["mean face"] + 1
        assert table[model]["100"] > table["input"]["100"] + 5
        assert curves[model].items() >= table[model].items()
        assert sizes[model]["12"] == table[model]["0"]
        assert text[model] > text["input"]
        assert stream["Whole frames"][model]["50"] > stream["Whole frames"]["Noisy input"]["50"] + 3


@pytest.fixture
def study(tmp_path):
    make_faces(tmp_path / "faces/train", 20)
    for index in range(3):
        save(tmp_path / f"faces/test/{index}.png", np.full((20, 16), index, np.uint8))
    flags.FLAGS(["test", f"--cache={tmp_path}/cache"])
    yield Paper(str(tmp_path / "faces"))
    flags.FLAGS.unparse_flags()


def test_settings_are_tried_on_faces_that_are_neither_learned_nor_tested(study, monkeypatch):
    monkeypatch.setattr(study, "train", lambda preset, data, **_: data)
    monkeypatch.setattr(study, "scores", lambda data, scored: (read_grey(data), scored))
    learned, scored = ({face.tobytes() for face in part} for part in study.trial("ssda"))
    assert (len(learned), len(scored)) == (18, 2)
    assert learned | scored == {face.tobytes() for face in study.training}
    assert len(read_grey(study.model("ssda"))) == 20
    assert study.test[:, 0, 0, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("peak", [0.001, 0.003, 0.03, 1.0, 3.0])
def test_the_search_finds_the_best_step_limit(peak, study, monkeypatch):
    monkeypatch.setattr(study, "trial", lambda _, max_step: {0: -abs(np.log(max_step / peak))})
    assert study.step_limit() == peak


def test_the_gini_index_has_its_closed_forms_and_shrugs_off_an_outlier():
    normal = np.random.default_rng(0).normal(size=100_000)
    assert gini(np.array([2, -2, 2])) == 0
    assert gini(np.eye(10)) == 0.9
    assert gini(normal) == pytest.approx(2**0.5 - 1, abs=0.003)
    assert gini(np.append(normal, 1000)) == pytest.approx(gini(normal), abs=0.01)


def test_colour_and_contrast_are_measured_apart():
    clean = sample().astype(float)
    grey = clean.mean(axis=2, keepdims=True).repeat(3, axis=2)
    assert (colour_kept(clean, grey), contrast_kept(clean, grey)) == (0, 1)
    assert (colour_kept(clean, clean / 2 + 9), contrast_kept(clean, clean / 2 + 9)) == (0.5, 0.5)


def test_the_presets_are_those_that_the_recorded_validation_chose():
    chosen = record(ROOT / "experiments/results", "paper/preset_choice")["numbers"]
    assert PRESETS["ssda"].values["max_step"] == chosen["The paper's rule, centred"]["chosen"]
    zones = "{zone_size} pixels, lambda {decay_lambda}, largest step {max_step}"
    assert zones.format(**PRESETS["ssda_zones"].values) == chosen["ssda_zones"]["chosen"]


def test_help_lists_the_flags_of_a_script(tmp_path):
    shown = script("thesis.fig3_4", tmp_path, "--help").stdout
    assert all(f"--{name}:" in shown for name in ("data", "cache", "test_images", "[no]quick"))


def test_a_full_run_needs_data_and_says_only_that(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    (line,) = script("run_all", tmp_path).stderr.splitlines()
    assert "needs --data" in line


def test_the_benchmark_scores_every_method(tmp_path):
    done = script("benchmark", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "benchmark/quality.json").read_text())["rows"]
    before = {row["damage"]: row["psnr"] for row in rows if row["method"] == "input"}
    assert len(rows) == 7
    assert all(row["psnr"] > before[row["damage"]] + 3 for row in rows if row["method"] != "input")


def test_the_benchmark_of_marks_scores_each_repair(tmp_path):
    done = script("benchmark.marks", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "benchmark/marks.json").read_text())["rows"]
    scores = {row["method"]: row["psnr"] for row in rows}
    assert min(scores["inpaint, mask"], scores["telea, mask"]) > scores["input"] + 3
    assert scores["inpaint"] >= scores["input"]


def test_the_benchmark_of_video_shows_what_neighbours_gain(tmp_path):
    done = script("benchmark.video", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    scores = json.loads((tmp_path / "benchmark/video.json").read_text())["quality"]["pan"]
    for row in scores.values():
        assert row["denoise"] > row["denoise, frames alone"] > row["input"] + 3


def test_a_higher_quality_is_measured_as_a_larger_file(tmp_path):
    done = script("benchmark.saving", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    record = json.loads((tmp_path / "benchmark/saving.json").read_text())
    for table in (*record["stills"].values(), *record["videos"].values()):
        lower, higher = table["rows"].values()
        assert 0 < lower["size"] < higher["size"]
    assert record["raw"]["100"]["after_the_curve"] > record["raw"]["100"]["noisy"]


def test_names_parted_by_spaces_are_refused(tmp_path):
    done = script("run_all", tmp_path, "--quick", "--only", "fig2_1", "fig2_2")
    assert "unexpected argument 'fig2_2'" in done.stderr
