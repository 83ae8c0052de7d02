"""An RBM, a DBN and a DBM as shape models: the four experiments of Zhang et al. (2016).

(a) Run chains from shapes, (b) complete shapes, (c) generate them, and (d) denoise them.
With no data it uses tables that it draws.
"""

import numpy as np
from _figures import add_output_option, save
from _shape_data import fitted, flat, hidden, load_masks, make_parser
from scipy.spatial.distance import cdist

from skdeep import BernoulliRBM
from skdeep.plot import plot_completions, plot_samples

SHOWN = 5
# The paper's distances in (a), for its RBM, DBN and DBM.
PUBLISHED = {
    "horses": {"training": "6.25 4.12 2.91", "test": "8.21 6.69 5.71"},
    "silhouettes": {"training": "5.95 4.52 2.65", "test": "6.06 5.09 4.49"},
}


def chain_ends(model, starts, n_steps):
    if isinstance(model, BernoulliRBM):
        return model.gibbs(starts, n_steps, random_state=0) * 1.0
    return model.sample(start=starts, n_steps=n_steps, random_state=0)


def keep(display, name, args):
    save(display.figure_, args.output / f"shapes_{args.set}_{name}.png")


def run_from_shapes(models, train, test, n_steps, args):
    print(f"(a) Mean distance from a shape to its chain's end, for {', '.join(models)}")
    for name, starts in (("training", flat(train[: len(test)])), ("test", flat(test))):
        for count in (1, n_steps):
            ends = {kind: chain_ends(model, starts, count) for kind, model in models.items()}
            means = [np.linalg.norm(end - starts, axis=1).mean() for end in ends.values()]
            print(f"  {name + f' shapes, {count} step(s)':<30}", *(f"{m:5.2f}" for m in means))
        if args.set in PUBLISHED:
            print(
                f"  {name + ' shapes, published':<30} ",
                PUBLISHED[args.set][name].replace(" ", "  "),
            )
    shown = {kind: end[:SHOWN] for kind, end in ends.items()}
    keep(plot_completions(starts[:SHOWN], shown), "chains", args)


def complete(models, test, args):
    side = test.shape[1]
    left, lower = np.s_[:, : side // 2], np.s_[side // 2 :, :]
    head, upper = np.s_[: side // 2, : side // 3], np.s_[: side // 2, :]
    regions = [head, lower, upper] if args.set == "horses" else [left, lower]
    given = np.vstack([hidden(test[:4], region) for region in regions])
    results = {kind: model.impute(given) for kind, model in models.items()}
    for i, draw in enumerate(models["DBM"].impute(given, n_draws=2, random_state=0)):
        results[f"DBM draw {i + 1}"] = draw
    truth = np.tile(flat(test[:4]), (len(regions), 1))
    keep(plot_completions(given, results, X_true=truth), "completions", args)


def generate(models, train, test, n_steps, args):
    side, quarter = train.shape[1], train.shape[1] // 4
    starts = np.zeros((3, SHOWN, side, side))
    starts[0] = np.random.default_rng(0).integers(2, size=starts[0].shape)
    starts[1, :, quarter:-quarter, quarter:-quarter] = 1
    starts[2, :, side // 2 - 2 : side // 2 + 2] = 1
    starts = starts.reshape(3 * SHOWN, -1)
    ends = {kind: chain_ends(model, starts, 10 * n_steps) for kind, model in models.items()}
    keep(plot_completions(starts, ends), "generated", args)

    print("(c) Mean distance to the nearest training shape, and between two of the same source")
    rows, sources = [], {kind: model.sample(100, random_state=0) for kind, model in models.items()}
    sources["DBM, cleaned"] = models["DBM"].denoise(sources["DBM"], noise=0.2) > 0.5
    for name, shapes in (sources | {"test shapes": flat(test)}).items():
        distances = cdist(shapes, flat(train))
        spread = cdist(shapes, shapes)[np.triu_indices(len(shapes), 1)].mean()
        print(f"  {name:<14}{distances.min(axis=1).mean():6.2f}{spread:7.2f}")
        rows += [shapes[:12], flat(train)[distances[:12].argmin(axis=1)]]
    display = plot_samples(np.vstack(rows[:-2]), n_columns=12)
    display.ax_.set_title(f"{' | '.join(sources)}\neach above its nearest training shapes")
    keep(display, "samples", args)


def denoise(models, test, args):
    rng, clean = np.random.default_rng(0), flat(test)
    share = 0.15 if args.set == "silhouettes" else 0.2
    noisy = np.where(rng.random(clean.shape) < share, rng.random(clean.shape), clean)
    results = {f"{kind}, one step": chain_ends(model, noisy, 1) for kind, model in models.items()}
    results |= {f"{kind}.denoise": models[kind].denoise(noisy) for kind in ("DBN", "DBM")}
    print(f"(d) Wrong pixels after {share:.0%} are replaced by uniform grey")
    for name, result in ({"noisy": noisy} | results).items():
        print(f"  {name:<16}{np.mean((result > 0.5) != clean):6.1%}")
    shown = {name: result[:SHOWN] for name, result in results.items()}
    keep(plot_completions(noisy[:SHOWN], shown, X_true=clean[:SHOWN]), "denoised", args)


def main():
    parser = make_parser(__doc__)
    add_output_option(parser)
    args = parser.parse_args()
    train, test = load_masks(args)
    models = {kind: fitted(kind, train, args) for kind in ("RBM", "DBN", "DBM")}
    n_steps = 300 if args.set == "silhouettes" else 100
    run_from_shapes(models, train, test, n_steps, args)
    complete(models, test, args)
    generate(models, train, test, n_steps, args)
    denoise(models, test, args)


if __name__ == "__main__":
    main()
