"""Attribute prediction and zero-shot classification, by the paper's protocol.

    python examples/zero_shot.py [FOLDER] [--attributes TABLE.csv]

Ten classes are drawn. First all are seen and the models predict attributes; then, over ten
splits, six are seen and the other four must be recognised from their attributes alone.
With no folder and no SKDEEP_DATA, it runs on a few images that it draws.
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _chi2_svm import Chi2SVM
from _figures import add_output_option, save
from _image_data import (
    add_data_options,
    draw_images,
    find_folders,
    load_images,
    pooled_features,
    read_attributes,
)
from sklearn.decomposition import PCA
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

import skdeep
from skdeep import ClassShuffleSplit, ZeroShotClassifier
from skdeep.image import AttributeCNN, ConvFeatures, ZCAWhitening

N_CLASSES, N_UNSEEN, N_PLOTTED = 10, 4, 10


def whitening(args: argparse.Namespace) -> ZCAWhitening:
    return ZCAWhitening(args.epsilon, image_size=32)


def on_pixels(args: argparse.Namespace, *steps: object) -> object:
    """A pipeline from images to whitened pixels, as flat rows, and on through `steps`."""
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1))
    return make_pipeline(whitening(args), flatten, *steps)


# All but "pretrained" start from images. It gets ConvFeatures, and None is logistic regression.
MODELS: dict[str, Callable[[argparse.Namespace], object]] = {
    "cnn": lambda args: make_pipeline(
        whitening(args), AttributeCNN(max_iter=args.epochs, random_state=0)
    ),
    "pretrained": lambda args: None,
    "dbn": lambda args: on_pixels(
        args, skdeep.DBNClassifier(hidden_layer_sizes=(256, 128), random_state=0)
    ),
    "svm-pixels": lambda args: on_pixels(args, Chi2SVM()),
    # Chi2SVM rescales each component, which undoes the whitening: this is PCA of the pixels.
    "svm-reduced": lambda args: on_pixels(args, PCA(30, random_state=0), Chi2SVM()),
}


def choose_classes(data: Bunch) -> Bunch:
    """The images of ten random classes, as many as the paper's data has."""
    chosen = np.random.default_rng(0).permutation(np.unique(data.y))[:N_CLASSES]
    keep = np.isin(data.y, chosen)
    rows = {key: data[key][keep] for key in ("images", "y", "class_name", "split")}
    return Bunch(**rows, name=f"{data.name}-{len(chosen)}", image_size=data.image_size)


def signatures(model: ZeroShotClassifier, y: np.ndarray) -> np.ndarray:
    return model.signatures_[np.searchsorted(model.table_classes_, y)]


def attribute_accuracy(model: ZeroShotClassifier, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Percent right for each attribute; NaN for those that the seen classes could not teach."""
    right = (model.predict_attributes(X) > 0.5) == signatures(model, y)
    return np.where(model.support_, 100 * right.mean(axis=0), np.nan)


def commonest_value_accuracy(model: ZeroShotClassifier, y: np.ndarray) -> float:
    """Percent right for always answering what most seen classes have."""
    return 100 * ((model.prior_ > 0.5) == signatures(model, y))[:, model.support_].mean()


def evaluate(
    estimator: object, X: np.ndarray, data: Bunch, table: pd.DataFrame, cv: object
) -> Bunch:
    """Both experiments for one attribute predictor."""
    y, test = data.class_name, data.split == "test"
    model = ZeroShotClassifier(estimator, table, method="dap").fit(X[~test], y[~test])
    supervised = np.nanmean(attribute_accuracy(model, X[test], y[test]))
    floors = [commonest_value_accuracy(model, y[test])]

    per_attribute, sparse, plain, examples = [], [], [], []
    for seen, unseen in cv.split(X, y):
        model = ZeroShotClassifier(estimator, table, method="sparse_dap").fit(X[seen], y[seen])
        per_attribute.append(attribute_accuracy(model, X[unseen], y[unseen]))
        floors.append(commonest_value_accuracy(model, y[unseen]))
        examples.append((y[unseen], model.predict(X[unseen])))
        sparse.append(100 * model.score(X[unseen], y[unseen]))
        model.weights_[:] = 1  # Plain DAP over the very same attribute predictor.
        plain.append(100 * model.score(X[unseen], y[unseen]))
    summary = {
        "attributes, seen": supervised,
        "attributes, unseen": np.nanmean(per_attribute, axis=1).mean(),
        "DAP": np.mean(plain),
        "sparse DAP": np.mean(sparse),
        "its std": np.std(sparse),
    }
    return Bunch(
        summary=summary,
        floor=[floors[0], np.mean(floors[1:]), 100 / N_UNSEEN, 100 / N_UNSEEN, 0],
        per_attribute=pd.DataFrame(per_attribute, columns=table.columns).mean(),
        first_split=examples[0],
    )


def plot_learning_curves(
    data: Bunch, table: pd.DataFrame, args: argparse.Namespace, path: Path
) -> None:
    """Test accuracy after each epoch of a network that sees every class."""
    Y = (table > table.mean()).loc[data.class_name].to_numpy(int)
    test = data.split == "test"
    pixels = whitening(args).fit(data.images[~test]).transform(data.images)
    network = AttributeCNN(max_iter=args.epochs, random_state=0)
    network.fit(pixels[~test], Y[~test], X_val=pixels[test], y_val=Y[test])
    figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
    axes.plot(
        range(1, args.epochs + 1), 100 * network.validation_scores_, label=list(table.columns)
    )
    axes.set(xlabel="epoch", ylabel="test accuracy (%)", title="AttributeCNN, all classes seen")
    figure.legend(loc="outside right upper", fontsize="small")
    save(figure, path)


def plot_attributes(accuracies: pd.DataFrame, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(9, 6), layout="constrained")
    accuracies.plot.barh(ax=axes, width=0.8, legend=False)
    axes.set(xlabel="accuracy on unseen classes (%)", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(loc="outside right upper")
    save(figure, path)


def plot_confusions(results: dict[str, Bunch], path: Path) -> None:
    size = (2 + 2.6 * len(results), 5.5)
    figure, panels = plt.subplots(
        1, len(results), figsize=size, layout="constrained", squeeze=False
    )
    for axes, (name, result) in zip(panels[0], results.items(), strict=True):
        ConfusionMatrixDisplay.from_predictions(
            *result.first_split, ax=axes, cmap="Blues", colorbar=False, xticks_rotation="vertical"
        )
        axes.set_title(name)
        axes.label_outer()
    save(figure, path, bbox_inches="tight")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_options(parser)
    parser.add_argument("--attributes", type=Path, help="default: FOLDER/class_attributes.csv")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the table, such as cp1252")
    parser.add_argument("--decimal", default=".", help="the table's decimal mark")
    parser.add_argument("--skip-rows", type=int, default=0, help="lines above the table's header")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--splits", type=int, help="default: 10")
    parser.add_argument("--epochs", type=int, default=30, help="of the CNN")
    # The paper's 0.1 suits its thousands of images. With fewer images than pixels, it blows up
    # whatever in a new image lies outside the span of the training images.
    parser.add_argument("--epsilon", type=float, default=100, help="of the whitening")
    add_output_option(parser)
    args = parser.parse_args()
    if len(args.data) > 1:
        parser.error("give one folder")
    return args


def load(folder: Path, args: argparse.Namespace) -> tuple[Bunch, pd.DataFrame]:
    path = args.attributes or folder / "class_attributes.csv"
    try:
        table = read_attributes(
            path, encoding=args.encoding, decimal=args.decimal, skiprows=args.skip_rows
        ).apply(pd.to_numeric)
    except (OSError, ValueError, csv.Error) as error:
        raise SystemExit(
            f"Cannot read {path}: {error}\nExpected a header, then a class name and numbers on "
            "each line. See --attributes, --encoding, --decimal and --skip-rows."
        ) from error
    return load_images(folder), table


def main() -> None:
    args = parse_arguments()
    folders = find_folders(args.data, ["cub100"])
    data, table = load(folders[0], args) if folders else draw_images()
    args.splits = args.splits or (10 if folders else 1)
    data = choose_classes(data)
    if missing := sorted(set(data.class_name.tolist()) - set(table.index)):
        raise SystemExit(f"The attribute table has no row for the classes {missing}.")
    table = table.loc[np.unique(data.class_name)]

    cv = ClassShuffleSplit(args.splits, test_size=N_UNSEEN, random_state=0)
    results = {}
    for name in args.models:
        X = data.images
        if name == "pretrained":
            X = pooled_features(data, ConvFeatures().pooling, args.cache)
        results[name] = evaluate(MODELS[name](args), X, data, table, cv)
    summary = pd.DataFrame({name: result.summary for name, result in results.items()})
    summary["commonest value, or chance"] = results[args.models[0]].floor
    print(f"Accuracy (%)\n{summary.T.round(1).to_string()}")

    # The attributes that vary most, less those whose curves would lie on top of another's.
    has = table > table.mean()
    distinct = (has == has.iloc[0]).T.drop_duplicates().index
    plotted = table[distinct].std().nlargest(N_PLOTTED).index
    accuracies = pd.DataFrame({name: result.per_attribute for name, result in results.items()})
    plot_attributes(accuracies.loc[plotted], args.output / "zero_shot_attributes.png")
    plot_confusions(results, args.output / "zero_shot_confusion.png")
    plot_learning_curves(data, table[plotted], args, args.output / "zero_shot_learning.png")


if __name__ == "__main__":
    main()
