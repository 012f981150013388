"""Among very many winners, a lookup gives what a full search would, and does little work."""

import json
import math
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from workbench.runtime import Database, DatabaseError, NotFoundError, choice, kin
from workbench.runtime.devices import Device
from workbench.runtime.nearest import distance, scale_of
from workbench.runtime.offers import Offer, lent, nearest_first
from workbench.runtime.values import canonical

H100 = Device("NVIDIA H100", "NVIDIA", "SM9.0", "GPU", "opencl")
A100 = Device("NVIDIA A100", "NVIDIA", "SM8.0", "GPU", "opencl")
MI300 = Device("Instinct MI300X", "AMD", "gfx942", "GPU", "opencl")
EPYC = Device("EPYC", "AMD", "", "CPU", "opencl")
NAMES = "abmn"
TO_FORMAT_1 = """
    DROP TRIGGER slot_changed; DROP TRIGGER slot_added; DROP TRIGGER winner_added;
    DROP TRIGGER winner_changed; DROP TABLE envelopes;
    ALTER TABLE winners DROP COLUMN coverage; PRAGMA user_version = 1;
"""
MORE_SIZES = "\n#pragma wb size a = 1, b = 1\n"


def run(script):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.executescript(script)


def reaching(sizes, factor, **scalars):
    bounds = {name: int(size * factor) for name, size in sizes.items()}
    bounds["m * n"] = int(sizes["m"] * sizes["n"] * factor)
    return canonical({"sizes": bounds, "scalars": scalars, "proof": None, "devices": []})


def copy(copies, tables=("slots", "winners")):
    """Each is a stocked winner, the sizes for its copy, and the columns that differ."""
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.row_factory = sqlite3.Row
        (first,) = connection.execute("SELECT max(id) + 1 FROM winners").fetchone()
        for table in tables:
            models = {row["id"]: dict(row) for row in connection.execute(f"SELECT * FROM {table}")}
            for number, (winner, sizes, columns) in enumerate(copies, first):
                own = dict.fromkeys(("id", "slot_id", "winner_id"), number) | columns
                own |= {"sizes": canonical(sizes), "scale": scale_of(sizes)}
                model = models[winner.slot if table == "slots" else winner.id]
                connection.execute(
                    f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})",
                    [own.get(column, value) for column, value in model.items()],
                )


def add_rule(wg):
    """It chooses this setting at any size."""
    run(
        "INSERT INTO rules (name, options, source_id, device_id, expression, threshold, below, "
        "above, defaults, created_at) SELECT name, options, source_id, device_id, 'm', 0, '{}', "
        f"""'{{"WG":{wg}}}', '{{}}', created_at FROM variants ORDER BY id DESC LIMIT 1"""
    )


class FullSearch:
    """Stands in for `Kin`. It reads every winner at every level, and ignores the sieve."""

    def __init__(self, catalogue, name, point, backend, sized, sieve):
        self.point, self.sized = point, sized
        rows = catalogue.rows(
            "SELECT w.*, s.sizes, d.name, d.name AS device, vendor, architecture, type, limits "
            "FROM slots s JOIN winners w ON w.id = s.winner_id JOIN devices d ON d.id = device_id "
            "WHERE s.options = ? ORDER BY w.created_at DESC, s.device_name, s.backend, s.sizes",
            canonical(point.options),
        )
        self.rows = [row for row in rows if catalogue.sources.serves(name, row["source_id"])]

    def offers(self, level, known):
        rows = [row for row in self.rows if all(row[key] == known[key] for key in known)]
        exact = (row for row in rows if row["sizes"] == canonical(self.point.sizes))
        yield from (Offer(row, level, "exact") for row in exact)
        apart = (
            (distance(self.point.sizes, json.loads(row["sizes"]), self.sized), row)
            for row in rows
            if row["serves_nearby"]
        )
        yield from (lent(row, level, self.sized) for row in nearest_first(apart))


def answers(requests):
    found = []
    with Database() as db:
        for device, at in requests:
            found.append(None)
            with suppress(NotFoundError):
                found[-1] = db.lookup("k", device, **at)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_answers_are_those_of_a_full_search(stock, monkeypatch, seed):
    rng, varied = random.Random(seed), NAMES[seed % 4 :]

    def drawn(low, high):
        sizes = {name: 2 ** rng.uniform(low, high) for name in varied}
        if seed % 3 == 0:  # which makes ties
            sizes = {name: 2 ** round(math.log2(size)) for name, size in sizes.items()}
        whole = {n: size if n == "a" and size < 4 else int(size) for n, size in sizes.items()}
        return {"a": 1, "b": 1, "m": 256} | whole

    edits = ["int earlier;", "", "// a remark"]
    models = [
        stock(2, device, edit=MORE_SIZES + edit, default=seed < 6, m=99_999 + n, P=P)
        for n, edit in enumerate(edits)
        for device in (H100, A100, MI300)
        for P in (32, 64)
    ]
    copies = {}
    for _ in range(500):
        model, sizes = rng.choice(models), drawn(-1, 9)
        scalars = {"n": [8, None]} if rng.random() < 0.3 else {}
        coverage = reaching(sizes, rng.choice([1, 1, 1, 2, 50]), **scalars)
        columns = {
            "coverage": coverage if rng.random() < 0.97 else None,
            "config": canonical({"WG": rng.choice([1, 2, 4, 128])}),
            "serves_nearby": rng.random() < 0.8,
            "created_at": f"2026-01-0{rng.randint(1, 3)}T00:00:00.000+00:00",
        }
        copies[canonical([model.device, model.options, sizes])] = model, sizes, columns
    copy(list(copies.values()), rng.sample(["slots", "winners"], 2))
    if seed % 2:
        add_rule(4)
    devices = [H100, H100._replace(name="H200"), MI300, EPYC]
    requests = [
        (rng.choice(devices), {"P": rng.choice([32, 64])} | (drawn(-2, 13) if number else {}))
        for number in range(120)
    ]
    for script in ("", TO_FORMAT_1):
        run(script)
        found = answers(requests)
        with monkeypatch.context() as patch:
            patch.setattr(choice, "Kin", FullSearch)
            assert found == answers(requests)
        assert sum(bool(each and each.size_match == "nearest") for each in found) > 20


COUNT = 4000


@pytest.fixture
def crowd(stock):
    """Winners with sizes from 64 to 4096, whose checks reach twice that, beside an outlier."""

    def make(device=H100, **columns):
        rng, model = random.Random(0), stock(2, device, m=8, n=8)
        run(f"UPDATE winners SET coverage = '{reaching(model.sizes, 10**6)}'")
        shapes = {tuple(int(2 ** rng.uniform(6, 12)) for _ in "mn") for _ in range(COUNT)}
        sizes = [dict(zip("mn", shape, strict=True)) for shape in shapes]
        copy([(model, each, {"coverage": reaching(each, 2)} | columns) for each in sizes])

    return make


@pytest.fixture
def work(monkeypatch):
    """Of one lookup: its answer, SQLite's steps for each winner, and how many rows Python met."""

    def of(device=H100, **at):
        steps, met = [], []
        with Database() as db, monkeypatch.context() as patch:
            db._catalogue.reader._connection.set_progress_handler(lambda: steps.append(0), 10)
            patch.setattr(kin, "distance", lambda *given: met.append(0) or distance(*given))
            return db.lookup("k", device, **at), 10 * len(steps) / COUNT, len(met)

    return of


FAR = [(40_000, 40_000), (40_000, 500), (500, 40_000), (100, 40_000), (500, 4), (1, 0)]


@pytest.mark.parametrize("owner", [H100, A100, MI300, EPYC], ids=str)
def test_a_request_out_of_reach_reads_no_slots(crowd, work, owner):
    crowd(owner)
    for m, n in FAR:
        found, steps, met = work(m=m, n=n)
        assert (found.device_match, met) == ("default", 0)
        assert steps < 0.5


def test_format_1_is_gone_through_once_for_all_levels(crowd, work):
    crowd()
    run(TO_FORMAT_1)
    for m, n in FAR:
        found, steps, met = work(m=m, n=n)
        assert (found.device_match, met) == ("default", 0)
        assert steps == pytest.approx(work(Device("NVIDIA H100"), m=m, n=n)[1], abs=0.2)
        assert steps < 15


def test_winners_for_exact_sizes_are_not_read(crowd, work):
    crowd(serves_nearby=False)
    found, steps, _ = work(m=501, n=502)
    assert (found.device_match, steps < 0.5) == ("default", True)


def test_winners_whose_checks_fall_short_are_not_read(crowd, work):
    crowd()
    run("UPDATE variants SET config = NULL")
    found, steps, met = work(m=500, n=10_000)
    assert "checked only up to" in found.unchecked
    assert steps < 5
    assert met < 100


def test_a_setting_that_cant_run_is_met_once(crowd, work):
    crowd(config='{"WG":128}')
    found, _, met = work(m=501, n=502)
    assert (found.device_match, met < 100) == ("default", True)


def test_a_setting_that_a_rule_puts_last_is_not_met_each_time(crowd, work):
    crowd()
    add_rule(4)
    found, _, met = work(m=501, n=502)
    assert (found.size_match, found.rule, met < 100) == ("nearest", None, True)


def test_a_search_never_sorts_a_slice(stock):
    """SQLite's planner would, if it met the conditions of four sizes one by one."""
    model = stock(2, edit=MORE_SIZES, a=100)
    copy([(model, model.sizes | {"a": 120}, {})])
    with Database() as db:
        connection, asked = db._catalogue.reader._connection, []
        connection.set_trace_callback(asked.append)
        db.lookup("k", H100, a=300)
        scans = [sql for sql in asked if "ix_slots_nearby" in sql]
        plans = [row[3] for sql in scans for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert scans
    assert not any("ORDER BY" in step for step in plans)


def test_envelopes_follow_later_checks_and_can_be_made_again(stock):
    stock(2, m=1024, nearby=False)
    run("UPDATE winners SET serves_nearby = 1")
    assert answers([(H100, {"m": 1000})])[0].size_match == "nearest"
    run("UPDATE envelopes SET least = '['")
    with pytest.raises(DatabaseError, match="damaged"):
        answers([(H100, {"m": 1000})])
    run("DELETE FROM envelopes; UPDATE slots SET winner_id = winner_id")
    assert answers([(H100, {"m": 1000})])[0].size_match == "nearest"
