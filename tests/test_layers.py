"""Imports point down the table of docs/architecture.md, and the package is cheap to import."""

import ast
import re
import subprocess
import sys

from tests.helpers import ROOT

PACKAGE = ROOT / "denoisenet"
PARTS = {path.stem for path in (*PACKAGE.glob("*.py"), *PACKAGE.glob("*/__init__.py"))} | {
    path.parent.name for path in PACKAGE.glob("*/__init__.py")
}


def layers():
    """The number of each part's row."""
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    return {part: row for row, text in enumerate(rows) for part in re.findall(r"`(\w+)", text)}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_part_has_a_row_and_imports_only_from_its_own_or_below():
    rows, upward = layers(), []
    assert rows.keys() == PARTS
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, part, *_ = (*name.split("."), "")
            assert top not in ("experiments", "tests"), path
            if top == "denoisenet" and part != "__version__":
                upward += [(path, name)] * (rows.get(part, rows["__init__"]) < rows[own])
    assert upward == []


def test_pixels_in_memory_need_only_numpy_and_scipy():
    used = {name.split(".")[0] for path in PACKAGE.glob("image/*.py") for name in imports(path)}
    assert used - sys.stdlib_module_names <= {"denoisenet", "numpy", "scipy"}


def test_importing_the_package_loads_no_library_but_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import denoisenet;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert set(loaded) - sys.stdlib_module_names <= {"denoisenet", "numpy"}
