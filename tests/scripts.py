"""Runs Python as a new user would: in an empty folder, with no data and no screen."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]


def run_python(*arguments, folder, check=True):
    environment = {k: v for k, v in os.environ.items() if k != "SKDEEP_DATA"}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment | {"MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def write_photos(folder, counts):
    """A subfolder of noisy images for each name in `counts`. Each class has its own colour."""
    rng = np.random.default_rng(0)
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        colour = rng.integers(200, size=3)
        for i in range(count):
            pixels = colour + rng.integers(50, size=(24, 32, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{i + 1}.jpg")
    return folder
