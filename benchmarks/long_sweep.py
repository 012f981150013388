"""Time a sweep of very many shapes to its first new result, and the pace of later results.

    python benchmarks/long_sweep.py [--shapes 20000] [--runs 3] [--kernels own gemv]

Runs on the best device here. Each sweep is a new process that tries one setting for each shape, and
the clock includes its start. Builds are cached, so that they don't hide the sweep's own work.
"""

import argparse
import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import workbench as wb
from workbench.runtime.nearest import scale_of
from workbench.runtime.values import canonical

OWN = """
#pragma wb size m = 64, n = 64
#pragma wb tune WG = 64, 32
#pragma wb in x[m]
#pragma wb out y[m]
#pragma wb launch global = cdiv(m, WG) * WG, local = WG
#pragma wb expect y = x + n
__kernel void own(int m, int n, __global const float *x, __global float *y) {
    if (get_global_id(0) < m) y[get_global_id(0)] = x[get_global_id(0)] + n;
}
"""
IN_PYTHON = """
import json, sys, workbench as wb
wb.load(sys.argv[1]).sweep(shapes=json.load(open("shapes.json")), evals=1)
"""
WIDTH = 100


def fill(path, shapes):
    """Copy the file's one finished problem to these sizes."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        (taken,) = connection.execute("SELECT sizes FROM studies").fetchone()
        for table in ("studies", "trials", "winners", "slots", "events"):
            models = [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]
            marks = ", ".join("?" * len(models[0]))
            for number, sizes in enumerate((s for s in shapes if canonical(s) != taken), 2):
                own = dict.fromkeys(("study_id", "slot_id", "winner_id"), number)
                own |= {"id": None, "sizes": canonical(sizes), "scale": scale_of(sizes)}
                rows = ([own.get(name, value) for name, value in row.items()] for row in models)
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


def finish_times(command, database, count):
    """Seconds from the command's start to each of its first new results."""
    shutil.copyfile(database, "db.sqlite")
    with closing(sqlite3.connect("db.sqlite", timeout=60)) as connection:
        (last,) = connection.execute("SELECT coalesce(max(id), 0) FROM studies").fetchone()
        new = "SELECT count(finished) FROM studies WHERE id > ?"
        start, times = time.perf_counter(), []
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL) as process:
            while len(times) < count:
                has_ended = process.poll() is not None
                (done,) = connection.execute(new, (last,)).fetchone()
                times += [time.perf_counter() - start] * (done - len(times))
                if has_ended and len(times) < count:
                    raise SystemExit(f"{command} ended after {len(times)} results.")
                time.sleep(0.01)
            process.kill()
    Path("db.sqlite-journal").unlink(missing_ok=True)
    return times


def measure(kernel, count, runs):
    rows = range(64, 64 + count // WIDTH)
    shapes = [{"m": m, "n": n} for m in rows for n in range(64, 64 + WIDTH)]
    Path("shapes.json").write_text(json.dumps(shapes))
    Path("shapes.csv").write_text("m,n\n" + "".join(f"{s['m']},{s['n']}\n" for s in shapes))
    wb.load(kernel).sweep(m=50, n=50, evals=1, db="one.sqlite", progress=False)
    with closing(sqlite3.connect("one.sqlite")) as one, closing(sqlite3.connect("empty")) as empty:
        one.backup(empty)
        for table in ("trials", "events", "slots", "winners", "variants", "studies", "envelopes"):
            empty.executescript(f"DELETE FROM {table}")
    fill(shutil.copyfile("one.sqlite", "others"), [s | {"m": s["m"] + count} for s in shapes])
    fill(shutil.copyfile("one.sqlite", "half"), shapes[::2])
    sweep = ["-m", "workbench", "sweep", kernel, "--evals", "1"]
    ways = {
        "One shape alone": [*sweep, "--at", f"m={rows[len(rows) // 2]},n={63 + WIDTH // 2}"],
        "A CSV file": [*sweep, "--shapes", "shapes.csv"],
        "Ranges": [*sweep, "--at", f"m=64..{rows[-1]},n=64..{63 + WIDTH}"],
        "In Python": ["-c", IN_PYTHON, kernel],
    }
    databases = "empty", "others", "half"
    print(f"\n{kernel}, {len(shapes):,} shapes; seconds with a database that is empty,")
    print("that has as many other results, and that has half of these")
    finish_times(ways["Ranges"], "empty", 12)  # which fills the caches
    for title, command in ways.items():
        firsts = ([finish_times(command, db, 1)[0] for _ in range(runs)] for db in databases)
        print(f"  {title:22}", *(f"{statistics.median(each):6.2f}" for each in firsts), flush=True)
    later = (finish_times(ways["Ranges"], db, 12) for db in databases)
    print(f"  {'Each of the next 11':22}", *(f"{(t[-1] - t[0]) / 11:6.2f}" for t in later))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=3, help="processes for each median")
    parser.add_argument("--kernels", nargs="+", choices=["own", "gemv"], default=["own", "gemv"])
    arguments = parser.parse_args()
    for kernel in arguments.kernels:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            Path("own.cl").write_text(OWN)
            measure("own.cl" if kernel == "own" else kernel, arguments.shapes, arguments.runs)


if __name__ == "__main__":
    main()
