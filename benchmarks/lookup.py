"""Time the runtime's import and its lookups in databases of very many winners.

    python benchmarks/lookup.py [--winners 100000] [--sizes 1 2 3 4] [--runs 5]

One real winner is tuned on the best device here, and copied to random sizes of one kernel, which
is the hardest case for a search by nearest size. Each first lookup runs in a new process, on a file
of the current format and on one of format 1. Its processor time counts, which other programs on the
host disturb less than the clock.
"""

import argparse
import json
import math
import random
import shutil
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
#pragma wb size {sizes}
#pragma wb option P = 0, 1
#pragma wb tune WG = 64, 32
#pragma wb require {last} % 1000 != 999 || WG == 1
#pragma wb out y[b]
#pragma wb launch global = cdiv(b, WG) * WG, local = WG
#pragma wb expect y = np.full(b, {last})
__kernel void fill({parameters}, __global float *y) {{
    if (get_global_id(0) < b) y[get_global_id(0)] = {last};
}}
"""
FIRST = """
import sys, time
start = time.process_time()
from workbench.runtime import Database, NotFoundError
from workbench.runtime.devices import Device
imported = time.process_time()
try:
    found = Database(sys.argv[1]).lookup("fill", Device(**{device}), **{sizes})
    answer = f"{{found.device_match}}, {{found.size_match}}" + ", unchecked" * bool(found.unchecked)
except NotFoundError:
    answer = "refused"
print(imported - start, time.process_time() - imported, answer)
"""
#: What a lookup can tell of format 1.
TO_FORMAT_1 = """
    DROP TRIGGER slot_changed; DROP TRIGGER slot_added; DROP TRIGGER winner_added;
    DROP TRIGGER winner_changed; DROP TABLE envelopes;
    ALTER TABLE winners DROP COLUMN coverage; ALTER TABLE variants DROP COLUMN coverage;
    PRAGMA user_version = 1; VACUUM;
"""
LEAST, DEVICES = 64, 10


def top(names):
    """The largest size that is stored. One size alone needs more room."""
    return 2**16 if len(names) > 1 else 2**22


def tune(path, names):
    """Returns the device."""
    text = TEMPLATE.format(
        sizes=", ".join(f"{name} = {LEAST}" for name in names),
        parameters=", ".join(f"int {name}" for name in names),
        last=names[-1],
    )
    return wb.parse(text).at().tune(db=path, evals=1, progress=False).problem.device


def moved(coverage, sizes):
    """A winner's checks, as if they had reached twice these sizes."""
    coverage = json.loads(coverage)
    for term in coverage["sizes"]:
        coverage["sizes"][term] = math.prod(2 * sizes[name] for name in term.split(" * "))
    return canonical(coverage)


def populate(path, names, count, kind):
    """Copy the file's one winner. Returns the sizes of one of the copies."""
    rng, shapes = random.Random(0), {}
    while len(shapes) < count - 1:
        sizes = {name: int(2 ** rng.uniform(6.1, math.log2(top(names)))) for name in names}
        shapes[canonical(sizes)] = sizes
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row

        def copy(table, changes):
            model = dict(connection.execute(f"SELECT * FROM {table}").fetchone())
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})",
                ([row.get(column, value) for column, value in model.items()] for row in changes),
            )

        (coverage,) = connection.execute("SELECT coverage FROM winners").fetchone()
        rows = [
            {"id": number, "winner_id": number, "slot_id": number, "sizes": text}
            | {"scale": scale_of(sizes), "coverage": moved(coverage, sizes)}
            | {"serves_nearby": kind != "exact"}
            for number, (text, sizes) in enumerate(shapes.items(), 2)
        ]
        if kind == "spread":
            copy("devices", ({"id": n, "name": f"card {n}"} for n in range(2, DEVICES + 2)))
            for row in rows:
                number, options = rng.randrange(DEVICES) + 2, canonical({"P": rng.randrange(2)})
                row |= {"device_id": number, "device_name": f"card {number}", "options": options}
        copy("slots", rows)
        copy("winners", rows)
    return next(iter(shapes.values()))


def cases(device, names, stored):
    """For each kind of database, its requests by title."""
    own = device._asdict()
    related, unrelated = own | {"name": "other"}, {"name": "other", "vendor": "other", "type": "x"}
    middle, most = dict.fromkeys(names, top(names) // 32 - 47), top(names)

    def last(size):
        return middle | {names[-1]: size}

    return {
        "plain": {
            "A stored size": (own, stored),
            "Between stored sizes": (own, middle),
            "The same for a related device": (related, middle),
            "The same for an unrelated device": (unrelated, middle),
            "Beyond them, within their checks": (own, last(most * 3 // 2)),
            "Beyond the checks of all in reach": (own, last(most * 3)),
            "Out of reach, above in all sizes": (own, dict.fromkeys(names, most * 9)),
            "Out of reach, below in all sizes": (own, dict.fromkeys(names, 4)),
            "Out of reach, above in one size": (own, last(most * 9)),
            "Out of reach, below in one size": (own, last(4)),
            "The same, small in the others": (
                own,
                dict.fromkeys(names, 200) | {names[-1]: most * 9},
            ),
            "No stored configuration meets a `require`": (own, last(1999)),
        },
        "spread": {f"Out of reach on {DEVICES} related devices, 2 options": (own, last(most * 9))},
        "exact": {"Among winners for exact sizes only": (own, middle)},
    }


def first_lookups(path, device, sizes, runs):
    """Milliseconds for the import and for the lookup, and the answer."""
    command = [sys.executable, "-c", FIRST.format(device=device, sizes=sizes), path]
    said = [subprocess.check_output(command, text=True).split(maxsplit=2) for _ in range(runs)]
    times = (statistics.median(float(run[i]) for run in said) * 1000 for i in (0, 1))
    return *times, said[0][2].strip()


def repeated(path, device, names):
    sizes = ", ".join(f"{name}=2001" for name in names)
    with Database(path) as db:
        for title, given in {"a description": f"name={device.name}", "no device": None}.items():
            timer = timeit.Timer(f'db.lookup("fill", it, {sizes})', globals={"db": db, "it": given})
            each = statistics.median(timer.repeat(15, 20_000)) / 20_000
            print(f"  Repeated, with {title}: {each * 1e6:.2f} µs")


def measure(folder, names, count, runs):
    model, new, old = (folder / f"{name}.sqlite" for name in ("model", "new", "old"))
    device, imports = tune(model, names), []
    print(f"\n{count:,} winners with the sizes {', '.join(names)}; ms in this format and format 1")
    for kind in ("plain", "spread", "exact"):
        stored = populate(shutil.copyfile(model, new), names, count, kind)
        with closing(sqlite3.connect(shutil.copyfile(new, old))) as connection:
            connection.executescript(TO_FORMAT_1)
        for title, request in cases(device, names, stored)[kind].items():
            load, now, answer = first_lookups(new, *request, runs)
            imports.append(load)
            then = first_lookups(old, *request, runs)[1]
            print(f"  {title:48} {now:7.1f} {then:7.1f}  ({answer})", flush=True)
    repeated(new, device, names)
    print(f"  The import before each: {statistics.median(imports):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--winners", type=int, default=100_000)
    parser.add_argument("--sizes", type=int, nargs="+", choices=range(1, 5), default=range(1, 5))
    parser.add_argument("--runs", type=int, default=5, help="processes for each median")
    arguments = parser.parse_args()
    print(f"Python {sys.version.split()[0]}, SQLite {sqlite3.sqlite_version}")
    for count in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), "bkmn"[:count], arguments.winners, arguments.runs)


if __name__ == "__main__":
    main()
