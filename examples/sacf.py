"""Stacked autoencoders on convolutional features (SACF), against MLPs of the same shape.

    python examples/sacf.py [FOLDER ...]

With no folder and no SKDEEP_DATA, it runs on a few images that it draws.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _figures import add_output_option, save
from _image_data import add_data_options, draw_images, find_folders, load_images, pooled_features
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

import skdeep

POOLINGS = ["average", "max", "moment"]


def compared_models(width: int, depths: list[int], seed: int) -> dict[str, object]:
    """The classifiers that follow ConvFeatures. All of them get the same features."""
    logistic = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 1, 5)}, cv=3)
    models = {"logistic, tuned": make_pipeline(StandardScaler(), logistic)}
    models["MLPClassifier"] = make_pipeline(StandardScaler(), MLPClassifier(256, random_state=seed))
    shapes = {"defaults": {}} | {
        f"{depth} x {width}": {"hidden_layer_sizes": (width,) * depth} for depth in depths
    }
    for name, shape in shapes.items():
        models[f"SACF, {name}"] = skdeep.StackedAutoencoderClassifier(**shape, random_state=seed)
        models[f"MLP, {name}"] = skdeep.StackedAutoencoderClassifier(
            **shape, pretrain_iter=0, random_state=seed
        )
    return models


def compare(data: Bunch, args: argparse.Namespace) -> pd.DataFrame:
    """Test accuracy in percent, averaged over the seeds, by model and pooling."""
    test = data.split == "test"
    results = []
    for pooling in args.poolings:
        # In use, SACF is make_pipeline(ConvFeatures(), StackedAutoencoderClassifier()).
        # ConvFeatures learns nothing, so extracting once for all the models leaks nothing.
        X = pooled_features(data, pooling, args.cache)
        for seed in range(args.seeds):
            for name, model in compared_models(args.width, args.depths, seed).items():
                accuracy = model.fit(X[~test], data.y[~test]).score(X[test], data.y[test])
                results.append((name, pooling, 100 * accuracy))
    table = pd.DataFrame(results, columns=["model", "pooling", "accuracy"])
    return table.pivot_table("accuracy", "model", "pooling", sort=False)


def plot(table: pd.DataFrame, title: str, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for pooling, marker in zip(table, "os^", strict=False):
        axes.plot(table[pooling], table.index, marker, label=pooling, alpha=0.8)
    axes.set(title=title, xlabel="test accuracy (%)")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(title="pooling", loc="outside right upper")
    save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_options(parser)
    parser.add_argument("--poolings", nargs="+", choices=POOLINGS, default=POOLINGS)
    parser.add_argument("--width", type=int, help="units a layer: 1024 (the paper has 4096)")
    parser.add_argument("--depths", nargs="*", type=int, default=[1, 2, 3], help="hidden layers")
    parser.add_argument("--seeds", type=int, default=1, help="fits to average")
    add_output_option(parser)
    args = parser.parse_args()

    folders = find_folders(args.data, ["flowers102", "cub100"])
    args.width = args.width or (1024 if folders else 32)
    for data in map(load_images, folders) if folders else [draw_images()[0]]:
        table = compare(data, args)
        print(f"\n{data.name}: test accuracy (%)\n{table.round(2)}")
        plot(table, data.name, args.output / f"sacf_{data.name}.png")


if __name__ == "__main__":
    main()
