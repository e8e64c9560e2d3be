"""Measure change detection where the truth is known. Exits with 1 if a target is missed.

python benchmarks/detection.py                   the detector, on synthetic routes
python benchmarks/detection.py --servegen CLONE  the reports, on real traffic from github.com/alibaba/ServeGen
"""

import argparse
import sys
from pathlib import Path

import real_routes
import synthetic_routes
from servegen import read_customers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--servegen", type=Path, metavar="CLONE", help="a clone of alibaba/ServeGen")
    parser.add_argument("--routes", type=int, help="routes a scenario (200; with --servegen, 40)")
    parser.add_argument("--seed", type=int, default=700_000, help="the first seed; tune only on seeds below 200000")
    options = parser.parse_args()
    if options.seed < 0 or (options.routes is not None and options.routes < 1):
        parser.error("--routes must be positive, and --seed not negative")

    if options.servegen:
        targets = real_routes.measure(read_customers(options.servegen), options.routes or 40, options.seed)
    else:
        targets = synthetic_routes.measure(range(options.seed, options.seed + (options.routes or 200)))
    print("", *targets, sep="\n")
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
