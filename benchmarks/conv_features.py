"""Accuracy, speed and memory of ConvFeatures.

    python benchmarks/conv_features.py {accuracy,precision,speed,memory} [FOLDER ...]

Without a folder it takes corel1k, flowers102 and cub100 from SKDEEP_DATA. Only accuracy
goes beyond the first folder.
"""

import argparse
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch
from transformers import AutoModel

from skdeep.image import ConvFeatures

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from _image_data import add_data_options, find_folders, load_images, pooled_features


def accuracy(X: np.ndarray, data: Bunch) -> str:
    """Logistic regression with its defaults: 10-fold on Corel, elsewhere on the set's split."""
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    if data.name == "corel1k":
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        return f"{cross_val_score(model, X, data.y, cv=folds).mean():.1%}"
    test = data.split == "test"
    return f"{model.fit(X[~test], data.y[~test]).score(X[test], data.y[test]):.1%}"


def report_precision(data: Bunch, cache: Path | None) -> None:
    default = pooled_features(data, ConvFeatures().pooling, cache)
    exact = ConvFeatures(precision="float32").fit_transform(data.images)
    error = np.linalg.norm(default - exact, axis=1) / np.linalg.norm(exact, axis=1)
    print(f"auto {accuracy(default, data)}, float32 {accuracy(exact, data)}")
    print(f"distance between their rows: mean {error.mean():.2%}, largest {error.max():.2%}")


def plain_loop(model: torch.nn.Module, batch_size: int, files: list[str]) -> np.ndarray:
    """What a torch user would write, with the same resizing."""
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    features = []
    for start in range(0, len(files), batch_size):
        batch = files[start : start + batch_size]
        pixels = np.stack([ImageOps.fit(Image.open(f).convert("RGB"), (224, 224)) for f in batch])
        inputs = ((torch.from_numpy(pixels) / 255 - mean) / std).permute(0, 3, 1, 2)
        with torch.inference_mode():
            features.append(model(inputs.to(model.dtype)).pooler_output.flatten(1).float())
    return torch.cat(features).numpy()


def report_speed(files: list[str], backbone: str, precisions: list[str]) -> None:
    runs = {}
    for precision in precisions:
        model = AutoModel.from_pretrained(backbone, dtype=getattr(torch, precision)).eval()
        for batch_size in (8, 32):
            runs[f"loop, {precision}, batch {batch_size}"] = partial(plain_loop, model, batch_size)
        extractor = ConvFeatures(backbone, precision=precision).fit(files)
        runs[f"ConvFeatures, {precision}"] = extractor.transform
    best = dict.fromkeys(runs, np.inf)
    for _ in range(3):  # Interleaved, so that a busy moment hits all alike.
        for name, run in runs.items():
            start = time.perf_counter()
            run(files)
            best[name] = min(best[name], time.perf_counter() - start)
    for name, seconds in best.items():
        print(f"{name}: {len(files) / seconds:.1f} images/s")


def report_memory(files: np.ndarray, backbone: str) -> None:
    extractor = ConvFeatures(backbone).fit(files)
    for n_images in (100, 1000):
        extractor.transform(np.resize(files, n_images))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In KiB on Linux.
        print(f"{n_images} images: peak {peak / 1024:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["accuracy", "precision", "speed", "memory"])
    add_data_options(parser)
    parser.add_argument("--backbone", default=ConvFeatures().backbone, help="for speed and memory")
    parser.add_argument(
        "--precisions", nargs="+", default=["float32", "bfloat16"], help="for speed"
    )
    args = parser.parse_args()
    folders = find_folders(args.data, ["corel1k", "flowers102", "cub100"])
    if not folders:
        parser.error("give a folder or SKDEEP_DATA")

    if args.what == "accuracy":
        for data in map(load_images, folders):
            for pooling in ("average", "max", "moment"):
                X = pooled_features(data, pooling, args.cache)
                print(f"{data.name}, {pooling}: {accuracy(X, data)}")
    elif args.what == "precision":
        report_precision(load_images(folders[0]), args.cache)
    elif args.what == "speed":
        report_speed(list(load_images(folders[0]).images[:32]), args.backbone, args.precisions)
    else:
        report_memory(load_images(folders[0]).images, args.backbone)


if __name__ == "__main__":
    main()
