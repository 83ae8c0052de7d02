"""Zero-shot accuracy on cub100, with the classes whose label % 4 == 3 unseen.

    python benchmarks/zero_shot.py [FOLDER] [--select] [--cache FOLDER]

--select compares the methods on held-out seen classes, and never touches the unseen ones.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import ClassShuffleSplit, ZeroShotClassifier
from skdeep.image import ConvFeatures

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from _image_data import (
    add_data_options,
    find_folders,
    load_images,
    pooled_features,
    read_attributes,
)

METHODS = ["dap", "sparse_dap", "eszsl"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_options(parser)
    parser.add_argument("--select", action="store_true")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--C", type=float, help="of the attribute predictor: 1 / n_features")
    args = parser.parse_args()
    folders = find_folders(args.data, ["cub100"]) or parser.error("give a folder or SKDEEP_DATA")

    data = load_images(folders[0])
    X, y = pooled_features(data, ConvFeatures().pooling, args.cache), data.class_name
    table = read_attributes(folders[0] / "class_attributes.csv")
    seen = data.y % 4 != 3
    estimator = None
    if args.C:
        regression = OneVsRestClassifier(LogisticRegression(C=args.C, max_iter=1000))
        estimator = make_pipeline(StandardScaler(), regression)

    for method in args.methods:
        model = ZeroShotClassifier(estimator, table, method=method)
        if args.select:
            # As many candidates as in the test. The table loses the unseen rows too.
            model.set_params(class_attributes=table.loc[np.unique(y[seen])])
            cv = ClassShuffleSplit(10, test_size=25, random_state=0)
            scores = cross_val_score(model, X[seen], y[seen], cv=cv)
            print(f"{method}: {scores.mean():.1%}, std {scores.std():.1%} on held-out seen classes")
            continue
        print(f"{method}: {model.fit(X[seen], y[seen]).score(X[~seen], y[~seen]):.1%}")
        if method == "sparse_dap":
            print(f"  {np.mean(model.weights_ == 0):.0%} of its weights are 0")


if __name__ == "__main__":
    main()
