"""Sweep the built-in `gemv` over a grid of shapes, and find its cover; or time a long list's start.

    python benchmarks/sweep.py [--at m=256..8192:x2,n=256..8192:x2] [--evals N] [--within 5]
                               [--device NAME] [--cluster ADDRESS]
    python benchmarks/sweep.py --long 20000 [--runs 3]

Runs on any device. The database and the build cache start empty, and a comment is added to the
source so that the driver's own cache doesn't help either.

With `--long`, each sweep is a new process on the best device here, and the clock includes its
start. It tries one setting for each shape, with cached builds, so that the list's own cost shows.
"""

import argparse
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import chdir, closing
from pathlib import Path

import workbench as wb
from workbench.api.sweeps.shapes import parse_grid
from workbench.runtime.nearest import scale_of
from workbench.runtime.values import canonical

SIZES = "256..8192:x2,384..6144:x2"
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


def milestones(command, database, count):
    """Seconds from the command's start until a new study begins, and until `count` have ended."""
    shutil.copyfile(database, "db.sqlite")
    with closing(sqlite3.connect("db.sqlite", timeout=60)) as connection:
        (last,) = connection.execute("SELECT coalesce(max(id), 0) FROM studies").fetchone()
        reached = "SELECT min(count(*), 1) + count(finished) FROM studies WHERE id > ?"
        start, times = time.perf_counter(), []
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL) as process:
            while len(times) <= count:
                has_ended = process.poll() is not None
                (done,) = connection.execute(reached, (last,)).fetchone()
                times += [time.perf_counter() - start] * (done - len(times))
                if has_ended and len(times) <= count:
                    raise SystemExit(f"{command} ended early.")
                time.sleep(0.01)
            process.kill()
    Path("db.sqlite-journal").unlink(missing_ok=True)
    return times


def time_long_list(kernel, count, runs):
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
    # The one shape is that with which the long list starts.
    sweep = ["-m", "workbench", "sweep", kernel, "--evals", "1"]
    ways = {
        "One shape alone": [*sweep, "--at", f"m={rows[(len(rows) - 1) // 2]},n={63 + WIDTH // 2}"],
        "A CSV file": [*sweep, "--shapes", "shapes.csv"],
        "Ranges": [*sweep, "--at", f"m=64..{rows[-1]},n=64..{63 + WIDTH}"],
        "In Python": ["-c", IN_PYTHON, kernel],
    }
    databases = "empty", "others", "half"
    print(f"\n{kernel}, {len(shapes):,} shapes: seconds until the first new study begins / ends,")
    print("with a database that is empty, has as many other results, or has half of these")
    for database in databases:  # which fills the caches
        milestones(ways["Ranges"], database, 9)
    for title, command in ways.items():
        taken = ([milestones(command, db, 1) for _ in range(runs)] for db in databases)
        medians = (map(statistics.median, zip(*each, strict=True)) for each in taken)
        print(f"  {title:18}", *("{:7.2f} /{:5.2f}".format(*pair) for pair in medians), flush=True)
    later = (milestones(ways["Ranges"], db, 9) for db in databases)
    print(f"  {'Each of the next 8':18}", *(f"{(t[9] - t[1]) / 8:14.2f}" for t in later))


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
    parser.add_argument("--long", type=int, metavar="SHAPES", help="time such a list's start")
    parser.add_argument("--runs", type=int, default=3, help="with --long, for each median")
    arguments = parser.parse_args()
    if arguments.long:
        for kernel in ("own.cl", "gemv"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                Path("own.cl").write_text(OWN)
                time_long_list(kernel, arguments.long, arguments.runs)
        return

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
