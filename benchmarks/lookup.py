"""Time the runtime's import and its lookups in a database of very many winners.

    python benchmarks/lookup.py [--winners 100000]

One real winner is tuned on the best device here, and copied to random sizes of one kernel, which
is the hardest case for a search by nearest size. Each first lookup runs in a new process.
"""

import argparse
import json
import math
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import timeit
from contextlib import closing
from pathlib import Path

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.nearest import scale_of
from workbench.runtime.values import canonical

TEMPLATE = """
#pragma wb size m = 64, n = 64, k = 64
#pragma wb tune WG = 64, 32
#pragma wb out y[m]
#pragma wb launch global = cdiv(m, WG) * WG, local = WG
#pragma wb expect y = np.full(m, n + k)
__kernel void fill(int m, int n, int k, __global float *y) {
    if (get_global_id(0) < m) y[get_global_id(0)] = n + k;
}
"""
FIRST = """
import sys, time
start = time.perf_counter()
from workbench.runtime import Database
imported = time.perf_counter()
found = Database(sys.argv[1]).lookup("fill", sys.argv[2], **{sizes})
print(imported - start, time.perf_counter() - start, found.device_match, found.size_match)
"""
RUNS = 15


def moved(row, sizes):
    """A winner's checks, as far beyond these sizes as they went beyond its own of 64."""
    if "coverage" not in row:
        return None
    coverage, sizes = json.loads(row["coverage"]), json.loads(sizes)
    for term in coverage["sizes"]:
        coverage["sizes"][term] *= math.prod(sizes[name] / 64 for name in term.split(" * "))
        coverage["sizes"][term] = int(coverage["sizes"][term])
    return canonical(coverage)


def populate(path, count):
    """Returns the device, and the sizes of one of the winners."""
    device = wb.parse(TEMPLATE).at().tune(db=path).problem.device
    rng, shapes = random.Random(0), set()
    while len(shapes) < count - 1:
        shapes.add(canonical({name: int(2 ** rng.uniform(6.1, 16)) for name in "mnk"}))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        for table in ("slots", "winners"):
            model = dict(connection.execute(f"SELECT * FROM {table}").fetchone())
            rows = (
                {"id": number, "winner_id": number, "slot_id": number, "sizes": sizes}
                | {"scale": scale_of(json.loads(sizes)), "coverage": moved(model, sizes)}
                for number, sizes in enumerate(sorted(shapes), 2)
            )
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})",
                ([row.get(column, value) for column, value in model.items()] for row in rows),
            )
    return device, json.loads(min(shapes))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--winners", type=int, default=100_000)
    count = parser.parse_args().winners
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "db.sqlite"
        device, stored = populate(path, count)
        own, middle = f"name={device.name}", {"m": 2001, "n": 2002, "k": 2003}
        cases = {
            "a stored size": (own, stored),
            "between stored sizes": (own, middle),
            "beyond them": (own, {"m": 100_000, "n": 40, "k": 2000}),
            "out of their reach": (own, {"m": 2000, "n": 1_000_000, "k": 2000}),
            "another device": (f"name=other,vendor=other,type={device.type}", middle),
        }
        print(f"{count:,} winners, Python {sys.version.split()[0]}; medians of {RUNS} processes")
        for title, (described, sizes) in cases.items():
            command = [sys.executable, "-c", FIRST.format(sizes=sizes), path, described]
            runs = [subprocess.check_output(command, text=True).split() for _ in range(RUNS)]
            load, whole = (statistics.median(float(r[i]) for r in runs) * 1000 for i in (0, 1))
            match = " ".join(runs[0][2:])
            print(f"{title:22} {whole:5.1f} ms, of which import {load:4.1f}  ({match})")
        with Database(path) as db:
            for title, given in {"a description": own, "the default device": None}.items():
                names = {"db": db, "given": given}
                timer = timeit.Timer(
                    'db.lookup("fill", given, m=2001, n=2002, k=2003)', globals=names
                )
                each = statistics.median(timer.repeat(RUNS, 20_000)) / 20_000
                print(f"repeated, with {title}: {each * 1e6:.2f} µs")


if __name__ == "__main__":
    main()
