import re

import pytest
from scripts import ROOT, run_python, write_photos

EXAMPLES = sorted(path for path in (ROOT / "examples").glob("*.py") if path.name[0] != "_")
DEMO = ROOT / "examples" / "demo.py"


def accuracies(table):
    return [float(value) for value in re.search(r"^all (.*)", table, re.MULTILINE)[1].split()]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_runs_without_data(example, tmp_path):
    printed = run_python(example, folder=tmp_path).stdout
    assert re.search(r"\d", printed)
    for figure in re.findall("Figure: (.*)", printed):
        assert (tmp_path / figure).stat().st_size > 1000
    if example == DEMO:
        assert min(accuracies(printed)) > 96


def test_demo_takes_small_classes_and_odd_names(tmp_path):
    photos = write_photos(tmp_path / "my photos", {"$a^$": 4, "b": 4, "pair": 2, "lone": 1})
    printed = run_python(DEMO, "--images", photos, "--shuffles", 2, folder=tmp_path).stdout
    assert "train and test: lone" in printed
    assert "10 images, 3 classes, 4 folds" in printed
    assert "Published" not in printed
    assert accuracies(printed)[0] >= 80
    assert (tmp_path / "output" / "demo_images.png").exists()


def test_demo_refuses_one_class_without_a_traceback(tmp_path):
    photos = write_photos(tmp_path / "photos", {"only": 3})
    result = run_python(DEMO, "--images", photos, folder=tmp_path, check=False)
    assert result.returncode == 1
    assert "at least two classes" in result.stderr
    assert "Traceback" not in result.stderr
