"""Scores anomalies: models learn the digits 0 to 4, and then meet 5 to 9 as well."""

import matplotlib.pyplot as plt
import numpy as np
from _digit_data import parse_and_load
from _figures import save
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from skdeep import BernoulliRBM
from skdeep.plot import plot_samples


def main():
    args, data = parse_and_load(__doc__)
    X, X_test, normal = data.X_train[data.y_train < 5], data.X_test[:2000], data.y_test[:2000] < 5

    # In each, a higher score is more normal.
    models = {
        "RBM, pseudo-likelihood": BernoulliRBM(args.hidden, random_state=0),
        "probabilistic PCA": PCA(0.9),
        "LocalOutlierFactor": LocalOutlierFactor(novelty=True),
        "IsolationForest": IsolationForest(random_state=0),
    }
    scores = {name: model.fit(X).score_samples(X_test) for name, model in models.items()}
    likelihood = models["RBM, pseudo-likelihood"].log_likelihood(X_test)
    print("Area under the ROC curve")
    for name, values in ({"RBM, log-likelihood": likelihood} | scores).items():
        print(f"  {name:<26}{roc_auc_score(normal, values):.3f}")

    figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    labels = ["digits 0 to 4", "digits 5 to 9"]
    axes[0].hist([likelihood[normal], likelihood[~normal]], 30, histtype="step", label=labels)
    axes[0].set(xlabel="log-likelihood, nats", ylabel="test images")
    axes[0].legend(loc="upper left")
    ranked = X_test[np.argsort(likelihood)]
    plot_samples(ranked[:25], ax=axes[1]).ax_.set_title("least likely")
    plot_samples(ranked[-25:], ax=axes[2]).ax_.set_title("most likely")
    save(figure, args.output / "anomaly.png")


if __name__ == "__main__":
    main()
