"""Quality and speed of the shape models.

Completion hides each half of every test mask in turn, and scores the hidden pixels. Noise replaces
20% of the pixels by a coin flip, and the models estimate its level. With --speed, it times the
DBM's joint step and `impute` against the same algorithms written in torch.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.impute import KNNImputer, SimpleImputer

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from _shape_data import fitted, flat, hidden, load_masks, make_parser


def report_completion(name, complete, test):
    half = test.shape[1] // 2
    regions = np.s_[:half, :], np.s_[half:, :], np.s_[:, :half], np.s_[:, half:]
    given = np.vstack([hidden(test, region) for region in regions])
    truth = np.tile(flat(test), (4, 1))[np.isnan(given)]
    means = complete(given)[np.isnan(given)].clip(0.001, 0.999)
    log_loss = -np.log(np.where(truth, means, 1 - means)).mean()
    print(
        f"{name}: completion error {np.mean((means > 0.5) != truth):.2%}, log-loss {log_loss:.3f}"
    )


def report_denoising(name, denoise, test):
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(test.shape) < 0.2, rng.integers(2, size=test.shape), test)
    print(
        f"{name}: error after denoising {np.mean((denoise(noisy) > 0.5) != test):.2%}", flush=True
    )


def report_quality(train, test, args):
    rows = flat(train).astype(float)
    for kind in args.models:
        if kind == "baselines":
            report_completion("mean shape", SimpleImputer().fit(rows).transform, test)
            report_completion("KNNImputer", KNNImputer(n_neighbors=15).fit(rows).transform, test)
            report_denoising("median filter", lambda X: ndimage.median_filter(X, (1, 3, 3)), test)
            continue
        model = fitted(kind, train, args)
        report_completion(kind, model.impute, test)
        if kind != "RBM":
            report_denoising(kind, model.denoise, test)
        if args.bound:
            print(f"{kind}: log-likelihood, or its bound, {model.score(flat(test)):.1f}")


def report_speed(train, test, args):
    import torch

    from _timing import describe_machine, timed
    from _torch_dbm import TorchDBM

    model = fitted("DBM", train, args)
    peer, rows = TorchDBM(model), flat(train)
    given = hidden(test[:64], np.s_[test.shape[1] // 2 :, :])
    print(describe_machine())

    (ours, means), (theirs, peer_means) = (
        timed(lambda m=m: m.impute(given)) for m in (model, peer)
    )
    print(f"impute, {len(given)} masks: {ours:.2f} s, torch {theirs:.2f} s, {theirs / ours:.1f}x")
    print(f"  the means differ by {np.abs(means - peer_means)[np.isnan(given)].mean():.3f}")

    # Ours is a whole call of fit, with its warps, its loss curve and its set-up.
    n_steps = 400
    model.set_params(warm_start=True, max_iter=n_steps // -(-len(rows) // 50))
    batches = torch.as_tensor(rows, dtype=torch.float32)[: len(rows) // 50 * 50].split(50)
    ours = timed(lambda: model.fit(rows))[0] / (model.max_iter * -(-len(rows) // 50))
    theirs = timed(lambda: [peer.step(batches[i % len(batches)]) for i in range(100)])[0] / 100
    print(f"joint step: {ours * 1e3:.2f} ms, torch {theirs * 1e3:.2f} ms, {theirs / ours:.1f}x")


def main():
    parser, kinds = make_parser(__doc__), ["baselines", "RBM", "DBN", "DBM"]
    parser.add_argument("--models", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--bound", action="store_true", help="also estimate the log-likelihood")
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    (report_speed if args.speed else report_quality)(*load_masks(args), args)


if __name__ == "__main__":
    main()
