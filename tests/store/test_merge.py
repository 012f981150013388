"""Merging databases gives the same, whatever the order."""

import random
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, NotFoundError
from workbench.runtime.devices import Device
from workbench.store import models, trials, winners
from workbench.store.related import related_results
from workbench.store.rules import Rule, add_rule
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

TEXT = """
#pragma wb size m = 64
#pragma wb tune WG = 1..64
#pragma wb launch global = m
__kernel void k() { WG; }
"""
EDITS = [wb.parse(TEXT + edit, name="k")._definition for edit in ("", "// a remark")]
CARDS = [Device(name, "NVIDIA", "SM9.0", "GPU", "opencl", "1", {"warp_size": 32}) for name in "AB"]


def subject(m=64, card=0, edit=0):
    return trials.TrialKey(EDITS[edit], EDITS[0].plan.point({"m": m}), CARDS[card], "cold", "")


def tuned(db, wg, time=1.0, **problem):
    store, about = Store(db), subject(**problem)
    study = trials.begin_study(store, about, "manual", 0, Timeouts())
    trials.add_trials(store, study, [trial := wb.Trial({"WG": wg}, "ok", samples=(time,))])
    entry = winners.Entry(trial, {}, {}, True)
    old = winners.current_winner(store, "k", about.point, about.device)
    return winners.promote(store, study, entry, entry, old, "tuned").winner


def live(db, rng, show_wrong):
    """Some of all that can happen to a database."""
    for _ in range(8):
        problem = {"m": rng.choice([16, 64]), "card": rng.randrange(2), "edit": rng.random() < 0.2}
        with suppress(winners.Overtaken, wb.InputError):
            winner = tuned(db, rng.randrange(1, 65), rng.choice([1.0, 2.0, 3.0]), **problem)
            match rng.randrange(9):
                case 0:
                    winners.pin(Store(db), winner.id)
                case 1:
                    winners.roll_back(Store(db), winner.id)
                case 2:
                    show_wrong(winner, db)
                case 3:
                    rule = Rule("m", rng.randrange(99), winner.config, {"WG": 1})
                    add_rule(Store(db), EDITS[0], {}, rng.choice(CARDS), rule, {})
                case 4:
                    for pinned in (w for w in winners.list_winners(Store(db)) if w.pinned):
                        winners.pin(Store(db), pinned.id, pinned=False)


def state(db):
    """All but row numbers, and the mark of what came from elsewhere."""
    listed = winners.list_winners(Store(db))
    found = [replace(w, id=0, slot=0, previous=bool(w.previous), imported=None) for w in listed]
    with Database(db) as database:
        for device in ("name=A", "name=B", "vendor=NVIDIA", "type=CPU"):
            for m in (16, 32, 64):
                with suppress(NotFoundError):
                    one = database.lookup("k", device, m=m)
                    rule = one.rule and one.rule["threshold"]
                    found.append((device, m, one._replace(database="", imported=None, rule=rule)))
        counted = ("trials", "winners", "events", "rules")
        return found, [
            tuple(database._catalogue.rows(f"SELECT count(*) FROM {t}")[0]) for t in counted
        ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_any_order_gives_the_same_and_a_repeat_changes_nothing(seed, monkeypatch, show_wrong):
    rng = random.Random(seed)
    if seed == 0:  # a clock that stands still, so that the files' stamps collide
        monkeypatch.setattr(models, "now", lambda: "2030-01-01T00:00:00.000+00:00")
    live("a", rng, show_wrong)
    shutil.copy("a", "b")  # these two have a past in common
    for db in "bca":
        live(db, rng, show_wrong)
    wb.import_file("a", db="alone")
    assert state("alone") == state("a")

    states = []
    for first, *others in permutations("abc"):
        shutil.copy(first, "all")
        for other in others:
            wb.import_file(other, db="all")
        states.append(state("all"))
    assert all(one == states[0] for one in states)
    live("all", rng, show_wrong)
    before = Path("all").read_bytes()
    assert not any(wb.import_file(db, db="all").changed for db in ("a", "b", "c", "all"))
    assert Path("all").read_bytes() == before
    wb.import_file("all", db="a")
    assert state("a") == state("all")


def test_which_winner_stands():
    tuned("a", 1, time=1.0, m=1), tuned("b", 2, time=2.0, m=1)  # the faster
    tuned("a", 3, time=2.0, m=2), tuned("b", 4, time=1.0, m=2, edit=1)  # whatever its comments
    winners.pin(Store("a"), tuned("a", 5, time=2.0, m=3).id), tuned("b", 6, m=3)  # the pinned
    tuned("a", 7, time=1.0, m=4), wb.import_file("a", db="b")
    tuned("b", 8, time=2.0, m=4)  # it won a race, whatever the clocks said on other days
    wb.import_file("b", db="a")
    found = [(w.config["WG"], w.imported) for w in winners.list_winners(Store("a"))]
    assert found == [(1, None), (4, "workbench"), (5, None), (8, "workbench")]


def test_merged_trials_guide_a_search_but_are_no_results():
    tuned("other", 4)
    assert wb.import_file("other").trials == 1
    assert trials.known_trials(Store(), subject(), Timeouts()) == []
    assert related_results(Store(), subject()) == [[({"WG": 4}, 1.0)]]
    with Database() as database:
        assert "another database, not checked here" in str(database.lookup("k", "name=A"))


def test_an_export_keeps_its_pin_and_adds_no_twin():
    tuned("a", 1), winners.pin(Store("a"), tuned("a", 2).id)
    wb.export("k", "sqlite", "export.sqlite", db="a")
    wb.import_file("export.sqlite", db="b")
    assert winners.list_winners(Store("b"))[0].pinned
    assert wb.import_file("export.sqlite", db="a").winners == 0
    wb.import_file("a", db="b")
    assert state("a") == state("b")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("PRAGMA application_id = 1", "another program's"),
        ("PRAGMA user_version = 99", "newer"),
        ("ALTER TABLE rules RENAME TO r; CREATE VIEW rules AS SELECT * FROM r", "no plain table"),
        ("DELETE FROM sources", "leads nowhere"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(script, reason):
    tuned("other", 1)
    with closing(sqlite3.connect("other")) as connection:
        connection.executescript(script)
    with pytest.raises(wb.InputError, match=reason):
        wb.import_file("other")
