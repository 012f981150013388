"""A database in a running service: many winners, threads, reloads and the log of misses."""

import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from workbench.runtime import Database, DatabaseError, InputError
from workbench.runtime.nearest import distance

H100 = "name=NVIDIA H100"


def test_the_index_finds_what_a_full_search_would(stock):
    rng = random.Random(1)
    shapes = {(int(2 ** rng.uniform(6, 12)), int(2 ** rng.uniform(-1, 9))) for _ in range(50)}
    stored = [stock(2, m=m, n=n).sizes for m, n in shapes]
    db = Database()
    for _ in range(400):
        wanted = {"m": int(2 ** rng.uniform(2, 16)), "n": int(2 ** rng.uniform(-1, 13))}
        if rng.random() < 0.3:
            wanted = {name: size + 1 for name, size in rng.choice(stored).items()}
        apart = [far for sizes in stored if (far := distance(wanted, sizes, True)) is not None]
        found = db.lookup("k", H100, **wanted).tuned_sizes
        assert (found and distance(wanted, found, True)) == min(apart, default=None)


def test_reload_follows_a_replaced_file_and_outlasts_a_damaged_one(stock):
    stock(2)
    shutil.copy("db.sqlite", "served.sqlite")
    db = Database("served.sqlite")
    assert db.lookup("k", H100).config == {"WG": 2}
    Path("bad").write_bytes(b"not a database" * 100)
    os.replace("bad", "served.sqlite")
    with pytest.raises(DatabaseError):
        db.reload()
    assert db.lookup("k", H100, m=999).config == {"WG": 2}
    stock(4)
    os.replace("db.sqlite", "served.sqlite")
    assert db.reload()
    assert db.lookup("k", H100).config == {"WG": 4}


def test_reload_finds_a_file_that_has_appeared(stock):
    db = Database()
    stock(2)
    assert db.reload()
    assert db.lookup("k", H100).config == {"WG": 2}


def test_threads_share_a_database_that_is_being_reloaded(stock):
    stock(1)
    db, done = Database(misses="misses.jsonl"), []

    def serve(seed):
        seen = []
        while not done or len(seen) < 50:
            seen.append(db.lookup("k", H100, m=900 + (seed + len(seen)) % 50).config["WG"])
        return seen

    with ThreadPoolExecutor(4) as pool:
        served = [pool.submit(serve, seed) for seed in range(4)]
        try:
            for wg in range(2, 6):
                stock(wg)
                assert db.reload()
                assert db.lookup("k", H100, m=901).config["WG"] == wg
        finally:
            done.append(True)
    assert all(set(future.result()) <= {1, 2, 3, 4, 5} for future in served)
    logged = {
        json.loads(line)["sizes"]["m"] for line in Path("misses.jsonl").read_text().splitlines()
    }
    assert logged == set(range(900, 950))


def test_a_log_that_cant_be_written_costs_a_warning_and_no_answer(stock):
    stock(2)
    with pytest.raises(InputError, match="a file of their own"):
        Database(misses="db.sqlite")
    Path("settings.json").write_text('{"threads": 4}')
    with pytest.raises(InputError, match="not a log of misses"):
        Database(misses="settings.json")
    with pytest.raises(InputError, match="Can't log misses"):
        Database(misses="logs/misses.jsonl")
    os.mkdir("logs")
    db = Database(misses="logs/misses.jsonl")
    shutil.rmtree("logs")
    with pytest.warns(UserWarning, match="Can't log misses"):
        assert db.lookup("k", H100, m=999).config == {"WG": 2}


def test_sizes_that_no_knob_can_mend_are_bad_input():
    with pytest.raises(InputError, match="k % 32 == 0"):
        Database().lookup("mx_flatmm", "type=GPU", k=100)
