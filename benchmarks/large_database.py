"""Time what a user waits for, in databases of very many trials and winners.

    python benchmarks/large_database.py [--trials 100000 1000000] [--per-winner 10]

One real study is copied to random sizes, each copy with its trials, winner and history. All belong
to one kernel and one device, which is the hardest case: no index on a name narrows anything.
"""

import argparse
import json
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import workbench as wb
from workbench.jupyter.server.manager import Manager
from workbench.runtime import Database
from workbench.runtime.nearest import scale_of
from workbench.runtime.values import canonical
from workbench.store.store import Store
from workbench.store.trials import add_trials

TEMPLATE = """
#pragma wb size m = 256, n = 256, k = 256
#pragma wb tune GROUP = 1..1000
#pragma wb out y[m]
#pragma wb launch global = m * GROUP
#pragma wb expect y = np.full(m, n + k)
__kernel void fill(int m, int n, int k, __global float *y) {
    if (get_global_id(0) < m) y[get_global_id(0)] = n + k;
}
"""
RUNS = 5


def multiply(path, studies, each):
    """Copy the one study in `path` until there are `studies`, of `each` trials."""
    rng, shapes = random.Random(0), set()
    while len(shapes) < studies - 1:
        shapes.add(canonical({name: int(2 ** rng.uniform(6.1, 16)) for name in "mnk"}))
    copies = [
        dict.fromkeys(("id", "study_id", "slot_id", "winner_id"), number)
        | {"sizes": sizes, "scale": scale_of(json.loads(sizes))}
        for number, sizes in enumerate(rng.sample(sorted(shapes), len(shapes)), 2)
    ]
    trials = (
        {"id": None, "study_id": copy["id"], "config": canonical({"GROUP": group})}
        for copy in copies
        for group in rng.sample(range(1, 1001), each)
    )
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        for table in ("studies", "slots", "winners", "events", "trials"):
            model = dict(connection.execute(f"SELECT * FROM {table}").fetchone())
            rows = trials if table == "trials" else copies
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})",
                ([row.get(column, value) for column, value in model.items()] for row in rows),
            )


def cases(path, problem, trial):
    sidebar, store = Manager(path.parent), Store(path)
    device = f"name={problem.device.name}"

    def command(*words):
        line = [sys.executable, "-m", "workbench", *words, "--db", path]
        return lambda: subprocess.run(line, stdout=subprocess.DEVNULL, check=True)

    def lookup(**sizes):
        with Database(path) as database:
            database.lookup("fill", device, **sizes)

    def first_trial():
        study = problem.tune(db=path, evals=1, fresh=True, promote=False, wait=False)
        while study.running and not study.trials:
            time.sleep(0.001)
        study.stop(finals=False)
        return study.wait

    return {
        "sidebar: the list": lambda: sidebar.winners(path.name),
        "sidebar: a filter": lambda: sidebar.winners(path.name, "fill m=100"),
        "sidebar: a history": lambda: sidebar.history(path.name, 1),
        "sidebar: a pin": lambda: sidebar.change(path.name, 1, "pin"),
        "a first lookup, exact": lookup,
        "a first lookup, nearest": lambda: lookup(m=2001, n=2002, k=2003),
        "a study, to its first trial": first_trial,
        "storing a trial": lambda: add_trials(store, 1, [trial]),
        "workbench winners": command("winners"),
        "workbench winners --json": command("winners", "--json"),
        "workbench winners --history 1": command("winners", "--history", "1"),
    }


def milliseconds(work):
    """The median of a few runs. A function that `work` returns is run off the clock."""
    times = []
    while len(times) < RUNS and sum(times) < 5:
        start = time.perf_counter()
        afterwards = work()
        times.append(time.perf_counter() - start)
        if callable(afterwards):
            afterwards()
    return statistics.median(times) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 100_000, 1_000_000])
    parser.add_argument("--per-winner", type=int, default=10, help="trials for each winner")
    parser.add_argument("--only", default="", help="a part of the cases' titles")
    arguments = parser.parse_args()
    problem = wb.parse(TEMPLATE).at()
    print(f"{problem.device}, SQLite {sqlite3.sqlite_version}; medians of up to {RUNS} runs")
    for count in arguments.trials:
        with tempfile.TemporaryDirectory() as folder:
            path, studies = Path(folder) / "db.sqlite", count // arguments.per_winner
            trial = problem.tune(db=path, evals=1, progress=False).best
            multiply(path, studies, arguments.per_winner)
            print(f"\n{count:,} trials, {studies:,} winners, {path.stat().st_size / 1e6:.0f} MB")
            for title, work in cases(path, problem, trial).items():
                if arguments.only in title:
                    print(f"{title:32}{milliseconds(work):9.1f} ms", flush=True)


if __name__ == "__main__":
    main()
