"""Repeat one study from nothing, and time the winners again side by side.

    python benchmarks/repeats.py [--template gemv] [--at m=8192,n=8192] [--evals 100] [--repeats 10]

Each repeat has a seed and an empty database of its own.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import workbench as wb
from workbench.runtime.values import describe, parse_assignments

ROUNDS = 7


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--template", default="gemv")
    parser.add_argument("--at", default="m=8192,n=8192")
    parser.add_argument("--evals", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=10)
    given = parser.parse_args()
    problem = wb.load(given.template).at(parse_assignments(given.at))
    with tempfile.TemporaryDirectory() as folder:
        studies = [
            problem.tune(evals=given.evals, seed=seed, db=Path(folder) / f"{seed}.sqlite")
            for seed in range(given.repeats)
        ]
    rounds = [[problem.run(study.best.config).time_ms for study in studies] for _ in range(ROUNDS)]
    times = [statistics.median(own) for own in zip(*rounds, strict=True)]
    print(problem)
    for study, ms in zip(studies, times, strict=True):
        print(f"{ms:.4f} ms, found in {study.seconds:4.1f} s: {describe(study.best.config)}")
    print(f"The slowest winner is {max(times) / min(times) - 1:.2%} behind the fastest.")


if __name__ == "__main__":
    main()
