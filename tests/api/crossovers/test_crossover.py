"""Whole crossovers on a real device. Their ends differ 32-fold or more, far beyond any noise."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import workbench as wb
from workbench.api.crossovers.request import ladder
from workbench.api.problem import runner_of
from workbench.api.run import trial_key
from workbench.runtime import Database, NotFoundError
from workbench.store.store import Store
from workbench.tuning.search.crash_notes import CrashNotes

WAYS = Path(__file__).with_name("ways.cl")
BOTH = ({"WAY": "flat"}, {"WAY": "rising"})


def searched():
    with closing(sqlite3.connect("db.sqlite")) as connection:
        return connection.execute("SELECT count(*) FROM trials WHERE phase = 'search'").fetchone()


@pytest.mark.slow
def test_it_finds_the_switch_and_the_runtime_obeys(device):
    def measure():
        return wb.load(WAYS).crossover(*BOTH, by="n", n=[8192, 2], refine=1, device=device)

    found = measure()
    assert (found.rule.below, found.rule.above) == BOTH[::-1]
    assert [result.sizes["n"] for result in found.results] == [2, 512, 8192]
    assert 2 < found.rule.threshold < 8192
    assert all([t.config["WAY"] for t in r.trials] == ["flat", "rising"] for r in found.results)
    assert found.to_pandas().chosen.sum() == 3
    assert "Stored as rule: WAY=rising if n < " in repr(found)
    assert "data:image/svg+xml" in found._repr_html_()

    with Database() as database:
        ways = database.kernel("ways", device)
        for n, way in [(3, "rising"), (8000, "flat")]:
            np.testing.assert_array_equal(ways(n=n, width=32), np.arange(32))
            assert ways.selection.config["WAY"] == ways.selection.rule["choice"]["WAY"] == way

    assert searched() == (12,)
    measure()
    assert searched() == (12,)


@pytest.mark.slow
def test_a_size_named_like_a_column_keeps_its_own(device):
    template = wb.parse(WAYS.read_text().replace("width", "value"))
    found = template.crossover(*BOTH, by="n", n=[2, 4], evals=1, refine=0, device=device)
    table = found.to_pandas()
    assert (set(table["value"]), set(table["value_"])) == ({2, 4}, {32})


def test_sizes_follow_each_other_in_any_order():
    points = ladder(wb.load("gemm")._definition.plan, "m", {"n": "k", "k": "2*m", "m": "3,5"}, None)
    assert [p.sizes for p in points] == [{"m": 3, "n": 6, "k": 6}, {"m": 5, "n": 10, "k": 10}]


def test_an_alternative_that_gives_out_is_left_there(device):
    found = wb.load(WAYS).crossover(
        *BOTH, by="n", n=[4, 100], FAULT="limited", evals=1, refine=0, device=device
    )
    assert [(r.choice, r.trials[1].status) for r in found.results] == [(1, "ok"), (0, "invalid")]
    assert "WAY=rising failed at 1 of 2 problems" in found.summary()[-1]
    assert ElementTree.parse(found.plot("ways.svg")).getroot().tag.endswith("svg")
    Path("ways.svg").write_text(Path("ways.svg").read_text().replace("flat", "older"))
    assert "older" not in found.plot("ways.svg").read_text()
    Path("logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"></svg>')
    with pytest.raises(wb.InputError, match="not a plot"):
        found.plot("logo.svg")
    assert "log scale" in found.plot("logo.svg", force=True).read_text()


def test_a_picture_in_the_way_is_refused_before_anything_is_measured(command):
    Path("logo.svg").write_text("<svg/>")
    line = ("crossover", WAYS, "WAY=rising", "WAY=flat", "--by", "n", "--at", "n=2,8192")
    assert "--force" in command(*line, "--plot", "logo.svg", status=2)["error"]
    assert (Path("logo.svg").read_text(), Path("db.sqlite").exists()) == ("<svg/>", False)


@pytest.mark.slow
@pytest.mark.parametrize("expect", ["#pragma wb expect", "//"])
def test_a_wrong_alternative_gets_no_rule_however_fast(device, expect):
    template = wb.parse(WAYS.read_text().replace("#pragma wb expect", expect))
    with pytest.raises(NotFoundError, match=r"WAY=rising was right nowhere.* wrong"):
        template.crossover(*BOTH[::-1], by="n", n=[2, 4], FAULT="wrong", evals=1, device=device)
    with Database() as database:
        selection = database.lookup("ways", device, n=3, FAULT="wrong")
    assert (selection.config["WAY"], selection.rule) == ("flat", None)


@pytest.mark.slow
def test_the_command_stores_draws_and_withdraws(command):
    line = ("crossover", WAYS, "WAY=rising", "WAY=flat", "--by", "n * width", "--evals", 1)
    found = command(*line, "--at", "n=2..8192:x4096,width=32", "--refine", 0, "--plot", "a.svg")
    assert [result["choice"] for result in found["results"]] == [0, 1]
    assert "n * width" in Path("a.svg").read_text()
    assert command("lookup", "ways", "--at", "n=8000")["rule"]["choice"] == {"WAY": "flat"}
    assert command("crossover", WAYS, "--withdraw")["rule"] == found["rule"]
    assert command("lookup", "ways", "--at", "n=8000")["rule"] is None
    assert "no rule" in command("crossover", WAYS, "--withdraw", status=1)["error"]
    assert "two alternatives" in command(*line[:3], status=2)["error"]


@pytest.mark.parametrize(
    ("first", "settings", "message"),
    [
        ("WG=16", {}, "are no alternatives"),
        ("WAY=rising,WG=16", {}, "are no alternatives"),
        ("WAI=flat", {}, "Did you mean 'WAY'"),
        ("WAY=steep", {}, "not one of its listed values"),
        (3, {}, "a dict of knobs"),
        ("WAY=flat", {"by": "n * WG"}, "only sizes"),
        ("WAY=flat", {"by": "n - 2"}, "positive number"),
        ("WAY=flat", {"by": "n.real"}, "only arithmetic"),
        ("WAY=flat", {"by": "width"}, "two values or more"),
        ("WAY=flat", {"n": 4}, "two values or more"),
        ("WAY=flat", {"n": "width"}, "follows a size that is given no values"),
        ("WAY=flat", {"n": "width", "width": "n"}, "follows a size that is given no values"),
        ("WAY=flat", {"width": "n * factor"}, "factor"),
        ("WAY=flat", {"n": "2,many", "width": "2 * n"}, "only numbers"),
        ("WAY=flat", {"n": "1..9999999999"}, "at most 200"),
        ("WAY=flat", {"width": [1, 2, 3]}, "equally long"),
        ("WAY=flat", {"FAULT": ["none", "wrong"]}, "one set of options"),
        ("WAY=flat", {"shapes": [{"width": 1}]}, "With shapes"),
        ("WAY=flat", {"inputs": {"x": [1]}}, "one shape only"),
        ("WAY=flat", {"refine": -1}, "refine must be"),
        ("WAY=flat", {"evals": 0}, "evals must be"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_stored(first, settings, message):
    with pytest.raises(wb.InputError, match=message):
        wb.load(WAYS).crossover(first, "WAY=rising", **{"by": "n", "n": [2, 4]} | settings)
    assert not Path("db.sqlite").exists()


@pytest.mark.slow
def test_what_ran_at_two_deaths_is_not_run_again(device):
    template, fatal = wb.load(WAYS), {"WAY": "rising", "WG": 32}
    key = trial_key(runner_of(template.at(n=2, device=device)))
    for _ in range(2):
        notes = CrashNotes(f"{Store().path} {key.identity()}", False)
        notes.note(fatal)
        notes._remove.detach(), os.close(notes._own[0])  # as a death leaves it
    found = template.crossover(*BOTH, by="n", n=[2, 4], refine=0, device=device)
    assert found.results[0].trials[1].config == {"WAY": "rising", "WG": 16}
    with closing(sqlite3.connect("db.sqlite")) as connection:
        (message,) = connection.execute("SELECT message FROM trials WHERE status = 'crashed'")
    assert "died 2 times" in message[0]
