"""Accuracy and speed of ColorTextureShape.

    python benchmarks/descriptor.py DATA [--sets corel flowers ...] [--speed]

DATA (or SKDEEP_DATA) holds corel1k/<class>/*.jpg, and flowers102/ and cub100/, each with an
images.zip and a labels.csv that has the columns file and label.
"""

import argparse
import csv
import os
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skdeep.image import ColorTextureShape, load_image_folder
from skdeep.image._reading import read_image

# Every tenth class, from the given label. The "unseen" ones played no part in choosing features.
SUBSETS = {
    "flowers": ("flowers102", 1),
    "birds": ("cub100", 0),
    "unseen-flowers": ("flowers102", 7),
    "unseen-birds": ("cub100", 5),
}
SETS = ["corel", *SUBSETS]


def load(data: Path, name: str, scratch: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "corel":
        corel = load_image_folder(data / "corel1k", verify=False)
        return corel.images, corel.target
    folder, first = SUBSETS[name]
    with open(data / folder / "labels.csv", encoding="utf-8", newline="") as table:
        rows = [row for row in csv.DictReader(table) if int(row["label"]) in range(first, 100, 10)]
    with zipfile.ZipFile(data / folder / "images.zip") as archive:
        images = [archive.extract(row["file"], scratch) for row in rows]
    return np.array(images), np.array([int(row["label"]) for row in rows])


def hsv_histogram(image: str) -> np.ndarray:
    """The baseline of the same width: root shares of 9 hues x 2 saturations x 2 values."""
    h, s, v = np.asarray(read_image(image).convert("HSV")).reshape(-1, 3).T.astype(int)
    return np.sqrt(np.bincount(h * 9 // 256 * 4 + s // 128 * 2 + v // 128, minlength=36) / len(h))


def accuracy(model: object, X: np.ndarray, y: np.ndarray) -> str:
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0)
    return f"{cross_val_score(make_pipeline(StandardScaler(), model), X, y, cv=folds).mean():.1%}"


def report_accuracy(name: str, images: np.ndarray, y: np.ndarray) -> None:
    X = ColorTextureShape().transform(images)
    # Tuned inside each training fold.
    svm = GridSearchCV(SVC(), {"C": [1, 3, 10, 30], "gamma": [0.004, 0.01, 0.025]}, cv=3)
    print(f"{name}, {len(y)} images")
    print("  RBF SVM", accuracy(svm, X, y))
    print("  logistic regression", accuracy(LogisticRegression(max_iter=1000), X, y))
    baseline = np.array([hsv_histogram(image) for image in images])
    print("  RBF SVM on an HSV histogram", accuracy(svm, baseline, y), flush=True)


def report_speed(name: str, images: np.ndarray) -> None:
    for n_jobs in (1, 2):
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            ColorTextureShape(n_jobs=n_jobs).transform(images)
            seconds.append(f"{time.perf_counter() - start:.2f}")
        print(f"{name}, {len(images)} files, n_jobs={n_jobs}: {', '.join(seconds)} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("SKDEEP_DATA"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--speed", action="store_true", help="time the descriptor instead")
    args = parser.parse_args()
    if args.data is None:
        parser.error("give the data folder, or set SKDEEP_DATA")
    for name in args.sets:
        with tempfile.TemporaryDirectory() as scratch:
            images, y = load(args.data, name, scratch)
            if args.speed:
                report_speed(name, images)
            else:
                report_accuracy(name, images, y)


if __name__ == "__main__":
    main()
