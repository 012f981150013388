"""Whatever is done to a file, it is imported and usable, or refused with the database untouched."""

import gzip
import json
import random
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.store.store import Store
from workbench.store.winners import list_winners

ODD = [None, True, -1, 1e400, float("nan"), 10**30, "", "\ud800", "a\nb", [], [[]], {}, {"a": {}}]


def mangled(data, rng):
    start = rng.randrange(len(data))
    end = start + rng.choice([0, 1, 1, 7, len(data)])
    filler = [b"", b"{", b"}", b'"', b",", b"-", b"\xff", b"\0", b"9" * 30, data[start:end] * 2]
    return data[:start] + rng.choice(filler) + data[end:]


def retyped(data, rng):
    """JSON with one value, at any depth, replaced or removed."""
    parent = root = json.loads(data)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], (dict, list)) and parent[key] and rng.random() < 0.85):
            break
        parent = parent[key]
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(ODD)
    return json.dumps(root).encode()


def survives(take, content):
    """Whether it was imported."""
    before = Path("db.sqlite").read_bytes()
    try:
        done = take(content)
    except wb.InputError as error:
        message = str(error)
    else:
        json.dumps([vars(winner) for winner in list_winners(Store())])
        with Database() as database:
            for name in done.kernels:
                with suppress(wb.WorkbenchError):
                    str(database.lookup(name, "vendor=NVIDIA,type=GPU")).encode()
        Path("db.sqlite").write_bytes(before)
        return True
    assert message.startswith("Can't import sample: ")
    assert Path("db.sqlite").read_bytes() == before
    return False


@pytest.mark.parametrize("kind", ["oldest", "current", "tuner", "cache", "t4"])
def test_damaged_text(kind, samples, take):
    Store()
    rng, data = random.Random(kind), samples[kind].encode()
    ways = [mangled, mangled, lambda data, rng: mangled(gzip.compress(data, mtime=0), rng)]
    ways += [retyped] * 3 * data.startswith(b"{")
    assert {survives(take, rng.choice(ways)(data, rng)) for _ in range(80)} == {True, False}


def test_damaged_databases(samples, take, stock):
    stock(8), stock(16), take(samples["cache"])
    good, rng = Path("db.sqlite").rename("good").read_bytes(), random.Random(0)
    Store()
    outcomes = []
    for _ in range(60):
        with closing(sqlite3.connect(":memory:")) as copy, suppress(sqlite3.IntegrityError):
            copy.deserialize(good)
            table = rng.choice(
                ["devices", "sources", "trials", "slots", "winners", "events", "variants"]
            )
            _, name, *_ = rng.choice(copy.execute(f"PRAGMA table_info({table})").fetchall())
            value = rng.choice([None, 7, 0.5, "x", "{}", "[]", '{"m":[]}', b"\xff"])
            copy.execute(f"UPDATE {table} SET [{name}] = ? WHERE id = 2", [value])
            outcomes.append(survives(take, copy.serialize()))
        flipped = bytearray(good)
        flipped[rng.choice([n for n in rng.sample(range(len(good)), 500) if good[n]])] ^= 0x55
        outcomes += [survives(take, flipped), survives(take, good[: rng.randrange(len(good))])]
    assert set(outcomes) == {True, False}
    assert survives(take, gzip.compress(good))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "is empty"),
        ("name,time\n", "format is unknown"),
        ("[" * 100_000, "nested too deeply"),
        ('{"results": []}', "no results"),
        ('{"results": [{"configuration": {}, "invalidity": "odd"}]}', r"results\[0\].invalidity"),
        ('#include "database/kernels/xger/xger_32.hpp"', "only includes"),
        ('\nDatabaseEntry A = {"A", Precision::kQuad, {}};', "line 2, one of kHalf"),
        ('namespace a { DatabaseEntry A = {"A", Precision::kAny, {}};', "braces"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause_and_makes_no_database(content, reason, take):
    with pytest.raises(wb.InputError, match=reason):
        take(content)
    assert not Path("db.sqlite").exists()


def test_the_command_exits_with_2(command):
    assert "No such file" in command("import", "absent.json", status=2)["error"]
