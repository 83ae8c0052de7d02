"""Labelled images, their features and their attributes, for the convolutional examples."""

import argparse
import itertools
import os
import tempfile
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

from skdeep.image import ConvFeatures, load_image_folder

_SCRATCH = tempfile.TemporaryDirectory()


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        type=Path,
        help="a folder with a subfolder per class, or with images.zip and labels.csv (columns "
        "file, label, class_name, split). Default: the paper's sets in $SKDEEP_DATA",
    )
    parser.add_argument("--cache", type=Path, help="a folder in which to keep extracted features")


def find_folders(given: list[Path], names: list[str]) -> list[Path]:
    """The given folders, or else these sets in SKDEEP_DATA, or else none."""
    root = os.environ.get("SKDEEP_DATA")
    return given or [Path(root, name) for name in names if root]


def _tidy(name: str) -> str:
    # macOS spells accents in folder names differently from the way spreadsheets do.
    return unicodedata.normalize("NFC", name.strip())


def load_images(folder: Path) -> Bunch:
    """Images, integer labels `y`, each image's `class_name`, and its `split`."""
    if not (folder / "images.zip").exists():
        found = load_image_folder(folder)
        names = np.array([_tidy(name) for name in found.target_names])[found.target]
        return _with_split(folder.resolve().name, found.images, found.target, names)
    table = pd.read_csv(folder / "labels.csv")
    with zipfile.ZipFile(folder / "images.zip") as archive:
        scratch = tempfile.mkdtemp(dir=_SCRATCH.name)
        images = np.array([archive.extract(name, scratch) for name in table["file"]])
    return Bunch(
        name=folder.resolve().name,
        images=images,
        y=table["label"].to_numpy(),
        class_name=table["class_name"].to_numpy(str),
        split=table["split"].to_numpy(str),
        image_size=ConvFeatures().image_size,
    )


def _with_split(name: str, images: np.ndarray, y: np.ndarray, class_name: np.ndarray) -> Bunch:
    split = np.full(len(y), "train")
    _, test = train_test_split(np.arange(len(y)), test_size=1 / 3, stratify=y, random_state=0)
    split[test] = "test"
    size = ConvFeatures().image_size
    return Bunch(name=name, images=images, y=y, class_name=class_name, split=split, image_size=size)


def draw_images(per_class: int = 9) -> tuple[Bunch, pd.DataFrame]:
    """Twelve classes of coloured shapes, and their attribute table."""
    rng = np.random.default_rng(0)
    colours, corners = ["red", "green", "blue", "gold"], {"triangle": 3, "square": 4, "disc": 30}
    classes = pd.DataFrame(itertools.product(colours, corners), columns=["colour", "shape"])
    classes.index = classes["colour"] + " " + classes["shape"]
    images = []
    for colour, shape in classes.to_numpy().repeat(per_class, axis=0):
        image = Image.fromarray(rng.integers(170, 256, (32, 32, 3), np.uint8))
        circle = (*rng.uniform(14, 18, 2), rng.uniform(10, 14))
        ImageDraw.Draw(image).regular_polygon(circle, corners[shape], fill=colour)
        images.append(np.asarray(image))
    y = np.arange(len(classes)).repeat(per_class)
    data = _with_split("shapes", np.stack(images), y, classes.index.to_numpy(str)[y])
    data.image_size = 42  # Enough for shapes this plain, and thirty times cheaper.
    return data, pd.get_dummies(classes, prefix="", prefix_sep="")


def pooled_features(data: Bunch, pooling: str, cache: Path | None) -> np.ndarray:
    """The default backbone's features. A cache is keyed by the folder's name and its labels."""
    file = cache / f"{data.name}.npz" if cache else None
    stored = dict(np.load(file)) if file and file.exists() else {}
    if not np.array_equal(stored.get("y", []), data.y):
        stored = {"y": data.y, "split": data.split}
    if pooling not in stored:
        extractor = ConvFeatures(pooling=pooling, image_size=data.image_size, verbose=True)
        stored[pooling] = extractor.fit_transform(data.images)
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            np.savez(file, **stored)
    return stored[pooling]


def read_attributes(path: Path, **csv_options: object) -> pd.DataFrame:
    """A CSV file with the class names in its first column, or in one called class_name."""
    table = pd.read_csv(
        path,
        sep=None,
        engine="python",
        skipinitialspace=True,
        converters={0: _tidy, "class_name": _tidy},
        **csv_options,
    )
    table = table.set_index("class_name" if "class_name" in table else table.columns[0])
    # Spreadsheets save empty rows and columns around the data.
    table = table[table.index != ""].dropna(how="all").dropna(how="all", axis=1)
    return table.drop(columns=["label", "cub_class_id"], errors="ignore")
