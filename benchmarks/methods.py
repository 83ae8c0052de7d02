"""Times every public method of every estimator beside its fastest peer.

    python benchmarks/methods.py [--quick] [--estimators RE] [--methods RE] [--conditions RE]

The base condition is 1,000 float32 rows of 784 bits, 13% ones, 256 hidden units and 2 threads;
each other condition changes one thing. The peer is the fastest library that has the method, or
else the faster of a torch and a NumPy loop. The loops answer in float32 and validate nothing; a
last column lets them compete in every cell. Writes methods.md, methods.csv and methods.png.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import skdeep
import skdeep.image
from _method_report import chart, markdown, summary
from _timing import describe_machine, peak_gflops, threads, timed, wait_until_idle
from cells import CONDITIONS, FAMILIES
from skdeep._engine.threads import INSTRUCTION_SET

ESTIMATORS = {
    name: kind
    for module in (skdeep, skdeep.image)
    for name in module.__all__
    if isinstance(kind := getattr(module, name), type) and issubclass(kind, BaseEstimator)
}
LIBRARIES = {"scikit-learn", "learnergy", "scikit-image"}
QUICK = "base|one row"
# Bookkeeping, and fit_transform, which is two timed methods in a row.
NOT_WORK = re.compile("_|get_|set_|fit_transform")


def measure(condition, args):
    """A row for each cell of one condition."""
    by_library = defaultdict(dict)
    for name, kind in ESTIMATORS.items():
        if name in FAMILIES and re.search(args.estimators, name):
            for method, calls in FAMILIES[name](kind, CONDITIONS[condition]):
                for library, call in calls.items() if re.search(args.methods, method) else ():
                    by_library[library][f"{name}.{method}"] = call
    # One library at a time, so that few waits are needed for another's threads to fall idle.
    seconds = defaultdict(dict)
    for library, calls in by_library.items():
        wait_until_idle()
        for method, call in calls.items():
            # These estimators call on BLAS, whose threads would spin beside the next cell's.
            wait = library == "skdeep" and method.startswith(("Zero", "ZCA", "Attr", "Conv"))
            # A model's first score also estimates log Z, which has a cell of its own.
            least = 3 if library == "skdeep" and re.search("score|likelihood", method) else 1
            seconds[method][library] = timed(call, args.budget, wait=wait, least_calls=least)[0]
    for method, times in seconds.items():
        own = times.pop("skdeep")
        peer = min(times.keys() & LIBRARIES or times, key=times.get)
        yield (
            method,
            condition,
            own,
            peer,
            times[peer],
            times[peer] / own,
            min(times.values()) / own,
        )


def measure_with_avx2(args):
    """In a new process, as each library chooses its instructions at import."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    environment = os.environ | {
        "SKDEEP_ISA": "avx2",
        "OPENBLAS_CORETYPE": "Haswell",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "NPY_DISABLE_CPU_FEATURES": " ".join(f for f in found if "512" in f or "V4" in f),
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *sys.argv, "--conditions", "AVX2", "--output", folder]
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        print(" ", Path(folder, "methods.md").read_text().splitlines()[0])
        return pd.read_csv(Path(folder, "methods.csv")).itertuples(index=False, name=None)


def untimed(table):
    done = {method.split()[0] for method in table.method}
    return [
        f"{name}.{method}"
        for name, kind in ESTIMATORS.items()
        for method in dir(kind)
        if not NOT_WORK.match(method)
        and callable(getattr(kind(), method, None))
        and f"{name}.{method}" not in done
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help=f"only the conditions {QUICK}")
    for name in ("estimators", "methods"):
        parser.add_argument(f"--{name}", default="", metavar="RE", help="a filter on their names")
    parser.add_argument("--conditions", metavar="RE", help=", ".join(CONDITIONS).replace("%", "%%"))
    parser.add_argument("--budget", type=float, default=0.015, help="seconds to repeat a call")
    parser.add_argument("--threads", type=int, default=2, help="the most that a condition gets")
    parser.add_argument("--output", type=Path, default=Path("output"))
    args = parser.parse_args()

    rows = []
    for name, condition in CONDITIONS.items():
        if not re.search(args.conditions or (QUICK if args.quick else ""), name):
            continue
        print(f"timing: {name}", flush=True)
        if not condition.avx2 or INSTRUCTION_SET == "avx2":
            with threads(min(condition.threads, args.threads)):
                rows += measure(name, args)
        elif INSTRUCTION_SET == "avx512":
            rows += measure_with_avx2(args)
    if not rows:
        parser.error("no cell matches the filters")
    columns = ["method", "condition", "seconds", "peer", "peer_seconds", "ratio", "strict_ratio"]
    table = pd.DataFrame(rows, columns=columns)
    with threads(args.threads):
        machine = f"{describe_machine()}; BLAS peak {peak_gflops():.0f} GFLOP/s"

    lines = [machine, "", summary(table), ""]
    if not (args.estimators or args.methods) and (missing := untimed(table)):
        lines += [f"Not timed: {', '.join(missing)}", ""]
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "methods.md").write_text("\n".join([*lines, *markdown(table), ""]))
    table.to_csv(args.output / "methods.csv", index=False)
    chart(table, f"{machine}\n{summary(table)}").savefig(args.output / "methods.png", dpi=120)
    print(
        "", *lines, *markdown(table)[:27], f"\nThe whole table: {args.output}/methods.md", sep="\n"
    )


if __name__ == "__main__":
    main()
