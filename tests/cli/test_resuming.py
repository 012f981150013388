"""After `kill -9`, the same command goes on."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from workbench.cli import app

pytestmark = pytest.mark.slow

LADDER = Path(__file__).parent.parent / "api" / "sweeps" / "ladder.cl"
# K = 2 crashes its worker, and K = 4 never ends.
TRAPS = """
#pragma wb tune K = 1..6
#pragma wb arg k = K
#pragma wb out y[1]
#pragma wb launch global = 1, local = 1
#pragma wb expect y = 1
__kernel void traps(int k, __global volatile float *y) {
    y[k == 2 ? 1L << 44 : 0] = 1;
    while (k == 4) y[0] = 1;
}
"""


def rows(sql):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect("db.sqlite", 60)) as db:
        return db.execute(sql).fetchall()
    return []


def kill_when(ready, *arguments):
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not ready():
                assert process.poll() is None
                time.sleep(0.02)
        finally:
            process.kill()


def answer(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_tune_repeats_nothing_and_gives_up_what_ran_at_two_deaths(cpu):
    def notes():
        found = []
        for path in Path(os.environ["WORKBENCH_CACHE"], "in-flight").glob("*"):
            with suppress(FileNotFoundError):
                found.append(path.read_text().strip())
        return found.count('{"K":4}')

    Path("traps.cl").write_text(TRAPS)
    line = ("tune", "traps.cl", "--strategy=exhaustive", "--timeout=600", "--device", cpu.name)
    kill_when(lambda: notes() == 1, *line)
    before = rows("SELECT config, status FROM trials")
    assert ('{"K":2}', "crashed") in before
    kill_when(lambda: notes() == 2, *line)  # once may be chance, so it is tried again

    study = answer(*line)
    trials = {trial["config"]["K"]: trial for trial in study["trials"]}
    assert [trials[k]["status"] for k in range(1, 7)] == ["ok", "crashed"] * 2 + ["ok"] * 2
    assert "died 2 times" in trials[4]["message"]
    assert (trials[2]["reused"], study["promoted"], notes()) == (True, True, 0)
    assert rows("SELECT count(*) FROM trials WHERE phase = 'search' GROUP BY config") == [(1,)] * 6


def test_a_sweep_neither_searches_nor_races_again_what_it_had_finished():
    finished = "SELECT sizes FROM studies WHERE finished IS NOT NULL"
    line = ("sweep", LADDER, "--at", "n=64..256:64", "--cache=hot")
    kill_when(lambda: len(rows(finished)) >= 2 and len(rows("SELECT 1 FROM studies")) >= 3, *line)
    before = {json.loads(sizes)["n"] for (sizes,) in rows(finished)}

    swept = answer(*line, "--cover=2200", "--adopt")
    results = swept["results"]
    assert {r["sizes"]["n"] for r in results if r["state"] == "reused"} == before
    assert [result["best"]["config"]["K"] for result in results] == [1, 2, 3, 4]
    joined = "FROM trials t JOIN studies s ON s.id = study_id WHERE phase = 'search'"
    assert rows(f"SELECT count(*) {joined} GROUP BY sizes, config") == [(1,)] * 24
    studies = dict(rows("SELECT sizes, count(*) FROM studies WHERE strategy != 'cover' GROUP BY 1"))
    assert {studies[f'{{"n":{n}}}'] for n in before} == {1}
    assert len(swept["cover"]["members"]) == 2
    assert len({winner["config"]["K"] for winner in answer("winners")["winners"]}) == 2


def test_the_sweep_command_reports_failures_and_bad_usage():
    Path("s.csv").write_text("n\n13\n64\n")
    result = CliRunner().invoke(app, ["sweep", str(LADDER), "--shapes=s.csv", "--evals=1"])
    assert result.exit_code == 1
    assert "failed: No configuration is allowed" in result.stdout
    assert "1 failed, 1 tuned" in result.stdout
    shared, _, *rows = result.stdout.splitlines()[:4]
    assert (shared, sorted(row.split()[0] for row in rows)) == ("At P=1:", ["n=13", "n=64"])
    assert "--cover 5" in answer("sweep", LADDER, "--at=n=1", "--adopt", status=2)["error"]
    assert "percentage" in answer("sweep", LADDER, "--at=n=1", "--cover=nan", status=2)["error"]
    assert "Say which problems" in answer("sweep", LADDER, status=2)["error"]
