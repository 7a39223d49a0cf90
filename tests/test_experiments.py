import json
import subprocess
import sys

from tests.helpers import ROOT, read


def script(name, folder, *flags):
    arguments = [
        sys.executable,
        "-m",
        f"experiments.{name}",
        f"--output={folder}",
        f"--cache={folder}/cache",
        *flags,
    ]
    return subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)


def test_every_figure_runs_in_quick_mode(tmp_path):
    done = script("run_all", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    scripts = [
        p for p in ROOT.glob("experiments/[tp]*/*.py") if p.stem not in ("__init__", "study")
    ]
    assert len(scripts) > 20
    for path in scripts:
        result = tmp_path / path.parent.name / path.stem
        assert json.loads(result.with_suffix(".json").read_text()).keys() >= {
            "numbers",
            "settings",
            "data",
            "seed",
            "machine",
        }
        assert read(result.with_suffix(".png")).std() > 5


def test_a_full_run_needs_data_and_says_only_that(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    (line,) = script("run_all", tmp_path).stderr.splitlines()
    assert "needs --data" in line


def test_the_benchmark_scores_every_method(tmp_path):
    done = script("benchmark", tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "benchmark/quality.json").read_text())["rows"]
    before = {row["damage"]: row["psnr"] for row in rows if row["method"] == "input"}
    assert len(rows) == 10
    assert all(row["psnr"] > before[row["damage"]] + 3 for row in rows if row["method"] != "input")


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
