"""Chooses a DBN's layers, and whether to pre-train, with GridSearchCV over a Pipeline."""

import argparse

from sklearn.datasets import load_digits
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from skdeep import DBNClassifier


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time; -1 for every core")
    args = parser.parse_args()

    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    # The DBN scales its input itself, so the pipeline needs no scaler.
    pipeline = Pipeline([("select", VarianceThreshold()), ("dbn", DBNClassifier(random_state=0))])
    grid = {
        "dbn__hidden_layer_sizes": [(16,), (128,), (128, 128), (75, 75, 100)],
        "dbn__pretrain_iter": [0, "auto"],
    }
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=args.jobs).fit(X_train, y_train)

    print(f"{'layers':<16}{'pretrain_iter':<16}accuracy on the validation folds")
    results = search.cv_results_
    for settings, score in zip(results["params"], results["mean_test_score"], strict=True):
        print(*(f"{value!s:<16}" for value in settings.values()), f"{score:.1%}", sep="")
    print(f"\nChosen: {search.best_params_}\nTest accuracy: {search.score(X_test, y_test):.1%}")


if __name__ == "__main__":
    main()
