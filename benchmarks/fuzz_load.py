"""Fuzz skdeep.load with edited copies of the saved test models, under caps on memory and time."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from fuzzing import fuzz


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=200, help="how many files to try")
    parser.add_argument(
        "--first", type=int, default=0, help="the number of the first, to repeat one"
    )
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    counts, faults = fuzz(options.seed, range(options.first, options.first + options.inputs))
    print(f"{counts['refused']} refused, {counts['loaded']} loaded and used, {len(faults)} faults")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
