"""An RBM as a probability model: its test log-likelihood, its filters and draws from it."""

import matplotlib.pyplot as plt
import numpy as np
from _digit_data import parse_and_load
from _figures import save

from skdeep import BernoulliRBM, log_partition
from skdeep.plot import plot_filters, plot_learning_curves, plot_samples


def main():
    args, data = parse_and_load(__doc__)
    X, X_test = data.X_train, data.X_test
    small = BernoulliRBM(16, random_state=0).fit(X)
    rbm = BernoulliRBM(args.hidden, random_state=0).fit(X)

    on = (X.sum(axis=0) + 1) / (len(X) + 2)
    unnormalised = -rbm.free_energy(X_test).mean()
    scores = {
        "independent pixels": np.mean(X_test @ np.log(on) + (1 - X_test) @ np.log1p(-on)),
        "16 hidden units, exact": small.score(X_test),
    }
    # The two estimates of log Z anneal in opposite directions: their gap is a check on both.
    for method, starts in [("ais", None), ("reverse_ais", X_test)]:
        log_z, error = log_partition(rbm, method, X=starts, random_state=0)
        scores[f"{args.hidden} hidden units, {method} (± {error:.2f})"] = unnormalised - log_z
    print("Test log-likelihood, nats")
    for name, score in scores.items():
        print(f"  {name:<42}{score:8.2f}")

    figure, axes = plt.subplots(1, 4, figsize=(15, 4), layout="constrained")
    plot_samples(X_test[:64], ax=axes[0]).ax_.set_title("test images")
    plot_samples(rbm.sample(64), ax=axes[1]).ax_.set_title("draws from the RBM")
    plot_filters(rbm, ax=axes[2]).ax_.set_title("filters")
    plot_learning_curves(rbm, ax=axes[3]).ax_.set_ylabel("reconstruction error")
    save(figure, args.output / "density.png")


if __name__ == "__main__":
    main()
