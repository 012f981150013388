"""Sweep the built-in `gemv` over a grid of shapes, and find its cover.

    python benchmarks/sweep.py [--at m=256..8192:x2,n=256..8192:x2] [--evals N] [--within 5]
                               [--device NAME] [--cluster ADDRESS]

Runs on any device. The database and the build cache start empty, and a comment is added to the
source so that the driver's own cache doesn't help either.
"""

import argparse
import os
import statistics
import tempfile
import time
import uuid
from pathlib import Path

import workbench as wb
from workbench.api.sweeps.shapes import parse_grid

SIZES = "256..8192:x2,384..6144:x2"


def timed(function, *arguments, **settings):
    start = time.perf_counter()
    return function(*arguments, **settings), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--at", default=f"m={SIZES},n={SIZES}", help="the grid")
    parser.add_argument("--evals", type=int, help="for each shape")
    parser.add_argument("--first-evals", type=int, help="for a shape without tuned neighbours")
    parser.add_argument("--within", type=float, nargs="*", default=[5], help="covers, in percent")
    parser.add_argument("--device")
    parser.add_argument("--cluster")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        os.environ["WORKBENCH_CACHE"] = folder
        gemv = wb.parse(f"{wb.load('gemv').text}// {uuid.uuid4()}\n", name="gemv")
        grid, db = parse_grid(arguments.at), Path(folder) / "db.sqlite"
        chosen = ("evals", "first_evals", "device", "cluster")
        settings = {name: getattr(arguments, name) for name in chosen}

        sweep, seconds = timed(gemv.sweep, grid, db=db, **settings)
        in_order = []
        sweep.observe(in_order.append)
        print(sweep)
        print(f"\nSweep: {seconds:.1f} s, {seconds / sweep.total:.2f} s a shape")
        quarter = -(-len(in_order) // 4)
        for start in range(0, len(in_order), quarter):
            part = in_order[start : start + quarter]
            times = [result.seconds for result in part]
            print(
                f"  shapes {start + 1:>4} to {start + len(part):<4} median "
                f"{statistics.median(times):.2f} s, longest {max(times):.2f} s, "
                f"{statistics.mean(result.trials for result in part):.0f} trials each"
            )
        again, seconds = timed(gemv.sweep, grid, db=db, **settings)
        print(f"The same sweep again: {seconds:.1f} s", flush=True)
        for within in arguments.within:
            cover, seconds = timed(again.cover, within)
            print(f"\n{cover}\nCover: {seconds:.1f} s", flush=True)
        if arguments.within:
            notes, seconds = timed(cover.adopt)
            print(*notes, f"Adoption: {seconds:.1f} s", sep="\n")


if __name__ == "__main__":
    main()
