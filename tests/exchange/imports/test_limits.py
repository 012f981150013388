"""Times that can't be true, and files of any size."""

import gzip
import json
import math
import sqlite3
import tracemalloc
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import workbench as wb

FALSE = [0, 0.0, -0.0, -3.5, math.nan, math.inf, -math.inf]


def tuner(time):
    results = [{"time": t, "parameters": {"WG": wg}} for wg, t in ((1, 2.0), (2, time))]
    return {"kernel_family": "xaxpy", "precision": "32", "results": results}


def cache(time):
    results = {str(wg): {"WG": wg, "time": t} for wg, t in ((1, 2.0), (2, time))}
    return {"tune_params_keys": ["WG"], "cache": results}


def t4(time, spell=lambda t: {"measurements": [{"name": "time", "value": t}]}):
    results = [
        {"configuration": {"WG": wg}, "invalidity": "correct", "winner": wg == 2, **spell(t)}
        for wg, t in ((1, 2.0), (2, time))
    ]
    return {"results": results}


def t4_runs(time):
    return t4(time, lambda t: {"times": {"runtimes": [2.0, t]}})


@pytest.mark.parametrize("file", [tuner, cache, t4, t4_runs])
@pytest.mark.parametrize("time", FALSE)
def test_a_false_time_is_a_failure(file, time, take, look, column):
    take(json.dumps(file(time)), name="k")
    assert look("k", "type=GPU").config == {"WG": 1}
    assert column("SELECT time_ms FROM trials ORDER BY id") == [2.0, None]


@pytest.mark.parametrize("time", [0, -1, math.inf])
def test_a_false_time_in_another_database(time, stock, column):
    old, new = stock(2), stock(4)
    Path("db.sqlite").rename("theirs")

    def falsify(winner):
        with closing(sqlite3.connect("theirs")) as connection, connection:
            connection.execute("UPDATE winners SET time_ms = ? WHERE id = ?", [time, winner.id])

    falsify(old)
    wb.import_file("theirs")
    assert column("SELECT time_ms FROM winners ORDER BY id") == [None, 1.0]
    falsify(new)
    with pytest.raises(wb.InputError, match=f"winner {new.id} has the time"):
        wb.import_file("theirs")


@contextmanager
def within_megabytes(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most << 20
    finally:
        tracemalloc.stop()


def test_memory_follows_the_file_and_not_the_limit(samples, take):
    take(samples["tuner"])
    with within_megabytes(16):
        take(samples["cache"]), take(gzip.compress(samples["t4"].encode()))


def test_an_oversized_file_is_refused_without_being_kept():
    with open("plain", "wb") as file:
        file.truncate(2**30 + 1)
    Path("packed").write_bytes(gzip.compress(bytes(2**20)) * 1025)
    # This one states its length, and is refused before the damage in its middle is reached.
    half = gzip.compress(bytes(2**20)) * 700
    Path("stated").write_bytes(half + b"damage" + half + (1400 << 20).to_bytes(4, "little"))
    for name in ("plain", "packed", "stated"):
        with within_megabytes(32), pytest.raises(wb.InputError, match="more than 1 GiB"):
            wb.import_file(name)
