"""The masks and the models that the shape example and the shape benchmark share."""

import argparse
import os
import time
from pathlib import Path

import numpy as np

import skdeep

# Airplanes, two sets of faces, and motorbikes.
SILHOUETTE_CLASSES = [0, 1, 2, 4]


def make_parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        default=os.environ.get("SKDEEP_DATA"),
        help="a folder with weizmann_horses.npz and caltech101_silhouettes_28.npz",
    )
    parser.add_argument("--set", choices=["horses", "silhouettes"], default="horses")
    parser.add_argument("--layers", type=int, nargs="+", help="by default, 500 500")
    parser.add_argument("--plain", action="store_true", help="no warps and no local units")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the fits")
    return parser


def load_masks(args):
    """The training and the test masks. With no data, it renames the set and draws tables."""
    if args.data is None:
        args.set, args.layers = "tables", args.layers or [64, 32]
        masks = drawn_tables(130)
        return masks[:100], masks[100:]
    args.layers = args.layers or [500, 500]
    if args.set == "horses":
        masks = np.load(args.data / "weizmann_horses.npz")["masks32"]
        return masks[:200], masks[200:]
    stored = np.load(args.data / "caltech101_silhouettes_28.npz")
    masks = stored["X"][np.isin(stored["y"], SILHOUETTE_CLASSES)].reshape(-1, 28, 28)
    masks = masks[np.random.default_rng(0).permutation(len(masks))]
    return masks[:2200], masks[2200:]


def drawn_tables(count, side=16):
    """A top on two legs, symmetric from left to right."""
    rng, masks = np.random.default_rng(0), np.zeros((count, side, side), np.uint8)
    for mask in masks:
        top, thickness, margin, inset, leg = rng.integers((1, 2, 1, 0, 2), (6, 6, 4, 3, 4))
        mask[top : top + thickness, margin:-margin] = 1
        mask[top : side - top // 2, margin + inset : margin + inset + leg] = 1
        mask |= mask[:, ::-1]
    return masks


def fitted(kind, train, args):
    """The "RBM", the "DBN" or the "DBM", with its defaults. It takes flat rows."""
    label = "-".join([args.set, kind, *map(str, args.layers), *["plain"] * args.plain])
    if args.keep and (args.keep / label).exists():
        return skdeep.load(args.keep / label)
    if kind == "RBM":
        model = skdeep.BernoulliRBM(args.layers[0], random_state=0)
    else:
        settings = {"image_shape": train.shape[1:], "warp": 0 if args.plain else "auto"}
        model = getattr(skdeep, f"{kind}ShapeModel")(args.layers, random_state=0, **settings)
    start = time.perf_counter()
    model.fit(flat(train))
    print(f"{kind} fitted in {time.perf_counter() - start:.1f} s", flush=True)
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
        skdeep.save(model, args.keep / label)
    return model


def flat(masks):
    return masks.reshape(len(masks), -1)


def hidden(masks, region):
    """Flat rows with NaN in `region`, a pair of slices."""
    occluded = masks.astype(float)
    occluded[:, *region] = np.nan
    return flat(occluded)
