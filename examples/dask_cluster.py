"""Spreads a grid search over a Dask cluster, and streams a Dask array through partial_fit.

It needs `pip install "dask[array,distributed]"`, and starts its own cluster on the loopback
interface. On a cluster of yours, make the Client from its address; the workers need skdeep too.
"""

import argparse
import copy

import dask
import dask.array as da
import joblib
import numpy as np
from dask.distributed import Client, LocalCluster
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split

from skdeep import DBNClassifier


def search(X, y):
    """joblib sends each fit to a worker. A seed fixes a fit, so the scores equal a serial run's."""
    grid = {"hidden_layer_sizes": [(16,), (64,), (64, 64)]}
    search = GridSearchCV(DBNClassifier(max_iter=20, random_state=0), grid, cv=3, refit=False)
    serial = search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        spread = search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]
    print(f"Grid search on the cluster: {spread.round(4)}; serial: {serial.round(4)}")
    np.testing.assert_array_equal(spread, serial)


def learn_chunk(model, X, y, classes):
    # Dask may run a task again, so a task must leave its inputs as they were.
    return copy.deepcopy(model).partial_fit(X, y, classes=classes)


def stream(X, y, classes, n_passes):
    """The model travels from chunk to chunk, so the client never holds the rows."""
    model = DBNClassifier(random_state=0)
    for _ in range(n_passes):
        for X_chunk, y_chunk in zip(X.to_delayed().ravel(), y.to_delayed(), strict=True):
            model = dask.delayed(learn_chunk)(model, X_chunk, y_chunk, classes)
        model = model.compute()
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--passes", type=int, default=15, help="over the Dask array")
    args = parser.parse_args()
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

    # Dask's status pages would otherwise listen on every interface.
    pages = {"dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=args.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=pages["dashboard_address"],
        scheduler_kwargs=pages | {"dashboard": False},
    )
    with cluster, Client(cluster):
        search(X, y)
        # da.from_zarr gives such an array for data that no machine holds. Chunks are whole rows.
        rows, labels = da.from_array(X, chunks=(350, -1)), da.from_array(y, chunks=350)
        model = stream(rows, labels, np.arange(10), args.passes)
    print(
        f"Streamed in {rows.numblocks[0]} chunks: test accuracy {model.score(X_test, y_test):.1%}"
    )


if __name__ == "__main__":
    main()
