"""The notebooks, and the `sh` and `python` examples of the docs, run as written but shortened."""

import re
import shlex

import nbclient
import nbformat
import pytest

from tests.helpers import ROOT, add_noise, make_faces, sample, save

PAGES = [
    ROOT / "README.md",
    ROOT / "BUILD.md",
    ROOT / "data/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/notebooks/*.ipynb")), ids=lambda p: p.stem
)
def test_a_notebook_is_stored_clean_and_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("DENOISENET_QUICK", "1")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    assert "image/png" in notebook.cells[-1].outputs[-1].data
    shown = str([cell.get("outputs") for cell in notebook.cells])
    assert ('<iframe src="http://127.0.0.1:' in shown) == path.name.startswith("1_")


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_the_examples_run(page, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    save(tmp_path / "clean/a.png", sample())
    save(tmp_path / "noisy/a.png", add_noise(sample()))
    make_faces(tmp_path / "faces")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(re.sub(r"--minutes \S+", "", line), comments=True)
            assert program == "denoisenet"
            cli(*arguments, *(["--steps=2", "--batch_size=4"] if arguments[0] == "train" else []))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
