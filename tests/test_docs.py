"""Runs each page's Python blocks in order, beside the folders that the pages speak of."""

import re

import numpy as np
import pytest
from PIL import Image
from scripts import ROOT, run_python, write_photos

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
TEXTS = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [
        ROOT / "README.md",
        ROOT / "CONTRIBUTING.md",
        *sorted((ROOT / "docs").glob("*.md")),
    ]
}


def program(text):
    """The blocks, each at its line in the page, so that a traceback points there."""
    source = ""
    for block in BLOCK.finditer(text):
        source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    return source


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if BLOCK.search(text)])
def test_python_blocks_run(page, tmp_path):
    write_photos(tmp_path / "photos", {"cats": 5, "dogs": 5})
    (tmp_path / "horses").mkdir()
    for i in range(10):
        Image.fromarray(np.pad(np.tri(20, 30, i, bool), 4)).save(tmp_path / "horses" / f"{i}.png")
    (tmp_path / "page.py").write_text(program(TEXTS[page]), encoding="utf-8")
    run_python("page.py", folder=tmp_path)
