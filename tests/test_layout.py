"""Imports point down only, and the core needs no extra."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skdeep

ROOT = Path(skdeep.__file__).parent
# From the bottom. A part may import from its own level and those below it.
LEVELS = [
    {"_gibbs", "_extras", "_sklearn"},
    {"_engine"},
    {"_units"},
    {"_rules"},
    {"_estimators"},
    {"image", "plot"},
    {"_persistence"},
    {"__init__"},
]
LEVEL = {part: level for level, parts in enumerate(LEVELS) for part in parts}
EXTRAS = ["torch", "transformers", "PIL", "skimage", "matplotlib", "pandas", "dask"]


def imported_parts(path):
    package = ".".join(["skdeep", *path.parent.relative_to(ROOT).parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = ""
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                top, part, *_ = f"{origin}{alias.name}.".split(".")
                if top == "skdeep":
                    yield part if part in LEVEL else "__init__"


def test_imports_point_down_only():
    upward = [
        f"{path.relative_to(ROOT)} imports {part}"
        for path in ROOT.rglob("*.py")
        for part in imported_parts(path)
        if LEVEL[part] > LEVEL[path.relative_to(ROOT).parts[0].removesuffix(".py")]
    ]
    assert not upward
    assert {"_engine", "_units"} <= set(imported_parts(ROOT / "_rules" / "stack.py"))


def test_the_core_neither_imports_nor_needs_an_extra(tmp_path):
    script = f"""
import sys
import sklearn.base, sklearn.linear_model  # scikit-learn may look for pandas itself
before = set(sys.modules)
import skdeep
assert not (set(sys.modules) - before) & set({EXTRAS})

sys.modules.update(dict.fromkeys(set({EXTRAS}) - before))  # importing these now fails
X, y = [[0, 1], [1, 0]], [0, 1]
model = skdeep.DBNClassifier().fit(X, y)
skdeep.save(model, sys.argv[1])
assert (skdeep.load(sys.argv[1]).predict_proba(X) == model.predict_proba(X)).all()
skdeep.BernoulliRBM(device="torch-cpu").fit(X)
"""
    command = [sys.executable, "-c", script, tmp_path / "model"]
    result = subprocess.run(command, capture_output=True, text=True)
    last_line = result.stderr.strip().rpartition("\n")[2]
    assert last_line.startswith("ImportError") and "[torch] extra" in last_line, result.stderr


@pytest.mark.parametrize("name", skdeep.__all__)
def test_public_names_are_documented(name):
    assert "Parameters\n" in getattr(skdeep, name).__doc__
