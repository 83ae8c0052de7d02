"""Held-out digits in two dimensions: an autoencoder beside PCA and Isomap.

python examples/digits_embedding.py
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from _figures import add_output_option, save
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import Isomap
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from skdeep import AutoencoderEmbedding
from skdeep.plot import plot_samples

GRID = 14


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_output_option(parser)
    args = parser.parse_args()

    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    autoencoder = AutoencoderEmbedding(random_state=0)
    models = {"PCA": PCA(2), "Isomap": Isomap(n_neighbors=10), "Autoencoder": autoencoder}
    figure, axes = plt.subplots(1, 4, figsize=(16, 4.2), layout="constrained")
    for ax, (name, model) in zip(axes, models.items(), strict=False):
        neighbours = KNeighborsClassifier(5).fit(model.fit_transform(X_train), y_train)
        codes = model.transform(X_test)
        title = f"{name}: 5-NN accuracy {neighbours.score(codes, y_test):.1%}"
        print(title)
        points = ax.scatter(*codes.T, c=y_test, cmap="tab10", s=12)
        ax.set_title(title)
    figure.legend(*points.legend_elements(), title="digit", loc="outside left center")

    (left, bottom), (right, top) = np.percentile(autoencoder.transform(X_test), [1, 99], axis=0)
    grid = np.meshgrid(np.linspace(left, right, GRID), np.linspace(top, bottom, GRID))
    plot_samples(autoencoder.inverse_transform(np.reshape(grid, (2, -1)).T), ax=axes[-1])
    axes[-1].set_title("The autoencoder's plane, decoded")
    save(figure, args.output / "digits_embedding.png")


if __name__ == "__main__":
    main()
