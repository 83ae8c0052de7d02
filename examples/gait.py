"""The manifold of gait: silhouettes embedded in three dimensions, and decoded again.

    python examples/gait.py [weizmann_walk_run.npz]

With no file and no SKDEEP_DATA, it runs on walkers that it draws.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from _figures import add_output_option, save
from _gait_data import load_gait, period
from sklearn.utils import Bunch

from skdeep import AutoencoderEmbedding
from skdeep.plot import plot_samples, plot_trajectories

STRIP = 12  # frames in a row of a figure


def embed(data: Bunch, chosen: np.ndarray, ax: plt.Axes) -> AutoencoderEmbedding:
    """Fit to the chosen frames, draw each sequence's curve, and print its period."""
    X, sequences = data.X[chosen], data.sequence[chosen]
    model = AutoencoderEmbedding(3, hidden_layer_sizes=data.layers, random_state=0)
    codes = model.fit_transform(X, sequence_ids=sequences)
    plot_trajectories(codes, sequences, ax=ax)
    print(f"\n{ax.get_title()}: period in frames, from the curve and from the pixels")
    for name in np.unique(sequences):
        own = sequences == name
        print(f"  {name:12} {period(codes[own]):5.1f} {period(X[own]):5.1f}")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="default: the one in $SKDEEP_DATA")
    add_output_option(parser)
    args = parser.parse_args()

    data = load_gait(args.data)
    data.X = data.frames.reshape(len(data.frames), -1).astype(np.float32)
    people, walks = np.unique(data.person), data.action == "walk"
    first, second = data.person == people[0], data.person == people[1]
    experiments = {
        "One walker": first & walks,
        "Seven walkers": np.isin(data.person, people[:7]) & walks,
        "Walking and running": first | second,
    }
    curves, axes = plt.subplots(
        1, 3, figsize=(16, 5), subplot_kw={"projection": "3d"}, layout="constrained"
    )
    for ax, (title, chosen) in zip(axes, experiments.items(), strict=True):
        ax.set_title(title)
        model = embed(data, chosen, ax)
        ax.set_box_aspect(None, zoom=0.9)
    save(curves, args.output / "gait_curves.png")

    # The last model has seen both gaits.
    walk, run = (data.X[first & which][:STRIP] for which in (walks, ~walks))
    walk_codes, run_codes = model.transform(walk), model.transform(run)
    path = np.linspace(walk_codes[0], run_codes[STRIP // 2], STRIP)
    strips = {
        "A walk, above its restored frames": [walk, model.inverse_transform(walk_codes)],
        "A run, above its restored frames": [run, model.inverse_transform(run_codes)],
        "Along a straight line in the code, from walk to run": [model.inverse_transform(path)],
    }
    frames, axes = plt.subplots(3, figsize=(10, 7), height_ratios=[2, 2, 1], layout="constrained")
    for ax, (title, rows) in zip(axes, strips.items(), strict=True):
        plot_samples(np.vstack(rows), data.frames.shape[1:], n_columns=STRIP, ax=ax)
        ax.set_title(title)
    save(frames, args.output / "gait_frames.png")


if __name__ == "__main__":
    main()
