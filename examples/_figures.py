"""Where the examples put their figures."""

from pathlib import Path

import matplotlib.pyplot as plt


def add_output_option(parser):
    parser.add_argument("--output", type=Path, default=Path("output"), help="a folder for figures")


def save(figure, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120, **options)
    plt.close(figure)
    print(f"Figure: {path}")
