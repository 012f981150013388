"""What a check has shown wrong stops serving, and stays out."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.store import winners
from workbench.store.store import Store

pytestmark = pytest.mark.slow

RACY = Path(__file__).parent.parent / "verdicts" / "races" / "shared_row_mean.cl"


def test_a_new_expect_withdraws_every_size_though_pinned(scale, tune, factor):
    for n in (64, 4096):
        tune(scale(2.5, expect=False), n=n)
    winners.pin(Store(), 1)
    shutil.copy("db.sqlite", "before.sqlite")
    summary = " ".join(tune(scale(2.5, expect=2), n=64).summary())
    assert "was withdrawn" in summary
    assert "failed at 1 other stored problem too" in summary
    winners.pin(Store("before.sqlite"), 2)
    wb.import_file("before.sqlite")
    for n in (64, 100, 4096):
        with pytest.raises(NotFoundError):
            factor(n)
    with pytest.raises(InputError, match="was withdrawn"):
        winners.pin(Store(), 2)


def test_an_expect_function_does_the_same(scale, tune, factor):
    for n in (64, 4096):
        tune(scale(2.5, expect=False), n=n)
    tune(scale(2.5, expect=False), n=64, expect=lambda x: 2 * x)
    with pytest.raises(NotFoundError):
        factor(4096)


def test_a_broken_edit_leaves_the_winner_alone(scale, tune, factor):
    tune(scale(2))
    assert tune(scale(3, expect=2)).best is None
    assert [factor(64), factor(70)] == [2, 2]


@pytest.mark.parametrize("order", ["winner first", "failure first", "merged"])
def test_a_setting_that_failed_at_one_size_is_lent_to_none(scale, tune, factor, order):
    text = scale("n == 250 ? 0 : 2", expect=2)
    other = "other.sqlite" if order == "merged" else None
    steps = [{"n": 256}, {"n": 250, "evals": 1, "db": other}]
    for step in reversed(steps) if order == "failure first" else steps:
        tune(text, **step | {"evals": 1})
    if other:
        wb.import_file(other)
    assert factor(256) == 2
    with pytest.raises(NotFoundError):
        factor(250)


def test_a_lent_setting_that_the_search_left_out_is_tried_too(scale, tune, factor, cpu):
    text = scale("n == 250 ? 0 : 2", expect=2)
    wb.parse(text, name="k").at(n=256, device=cpu).save(WG=32)
    assert [trial.config for trial in tune(text, n=250, evals=1).trials] == [{"WG": 16}]
    with pytest.raises(NotFoundError):
        factor(250)


def test_a_failure_on_one_device_leaves_anothers_winner(scale, tune):
    tune(scale(2.2, expect=2), rtol=0.5)
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        raw.execute("UPDATE devices SET name = 'Elsewhere'")
        raw.execute("UPDATE slots SET device_name = 'Elsewhere'")
    assert tune(scale(2.2, expect=2)).best is None
    wb.export("k", "sqlite", "exported.sqlite")  # which the next may replace, failures and all
    for path in ("db.sqlite", wb.export("k", "sqlite", "exported.sqlite")):
        with Database(path) as database:
            assert database.lookup("k", "name=Elsewhere").size_match == "exact"
            with pytest.raises(NotFoundError, match="a study on this device found it wrong"):
                database.kernel("k")(x=np.ones(64, np.float32))


def as_in_format_1(config):
    """Weaker checks had passed this setting, at any size and with any scalars."""
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        raw.execute("UPDATE studies SET checker = NULL")
        raw.execute("UPDATE winners SET race_check = NULL, serves_nearby = 1")
        for table in ("winners", "variants"):
            raw.execute(f"UPDATE {table} SET coverage = NULL, config = ?", [config])


def test_verify_withdraws_an_old_winner_with_a_race(tune):
    tune(RACY.read_text())
    as_in_format_1('{"BUG":1}')
    winners.pin(Store(), 1)
    (finding,) = wb.verify(slowdown=1e6)
    assert (finding.status, finding.message[-17:]) == ("wrong", "It was withdrawn.")
    with Database() as database, pytest.raises(NotFoundError):
        database.lookup("k")


def test_verify_limits_an_old_winner_to_what_passes_and_then_writes_no_more(scale, tune, factor):
    text = "#pragma wb arg beta = 0.0" + scale("n % 2 ? 0 : 2", expect="(2 + beta)")
    tune(text.replace("int n,", "int n, float beta,"))
    as_in_format_1('{"WG":16}')
    assert [factor(65), factor(64, beta=1.0)] == [0, 2]
    assert [finding.status for finding in wb.verify(slowdown=1e6)] == ["wrong"]
    assert factor(64) == 2
    with pytest.raises(NotFoundError):
        factor(65)
    with pytest.raises(InputError, match="checked for no other values"):
        factor(64, beta=1.0)
    before = Path("db.sqlite").read_bytes()
    assert [finding.status for finding in wb.verify(slowdown=1e6)] == ["ok"]
    assert Path("db.sqlite").read_bytes() == before


def test_a_new_expect_reaches_the_defaults_of_other_options(scale, tune, factor, cpu):
    unstated, stated = (f"#pragma wb option Q = 1, 2{scale(2.5, e)}" for e in (False, "TWO"))
    for option in (1, 2):
        wb.parse(unstated, name="k").at(Q=option, device=cpu).save(WG=32)
    tune("#pragma wb let TWO = 2\n" + stated, Q=1)
    with pytest.raises(NotFoundError):
        factor(64, Q=2)


@pytest.mark.parametrize("exported", [False, True])
def test_what_a_new_expect_showed_travels_in_a_merge(scale, tune, factor, exported):
    code = "n == 64 ? 2.5f : 2"
    tune(scale(code, expect=False), n=64)
    shutil.copy("db.sqlite", "service.sqlite")
    tune(scale(code, expect=2), n=64)
    tune(scale(code, expect=False), n=4096)
    wb.import_file(
        wb.export("k", "sqlite", "sent.sqlite") if exported else "db.sqlite", db="service.sqlite"
    )
    assert factor(4096, "service.sqlite") == 2
    with pytest.raises(NotFoundError):
        factor(64, "service.sqlite")


def test_verify_bounds_an_old_rule(scale, cpu):
    template = wb.parse(scale(2), name="k")
    template.crossover("WG=16", "WG=32", by="n", n=[100, 400], refine=0, device=cpu, progress=False)
    as_in_format_1('{"WG":16}')
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        unchecked = "json_remove(defaults, '$.below.coverage', '$.above.coverage')"
        raw.execute(f"UPDATE rules SET lowest = NULL, highest = NULL, defaults = {unchecked}")

    def obeyed():
        with Database() as database:
            return [database.lookup("k", cpu, n=n).rule is not None for n in (50_000, 10**8)]

    assert obeyed() == [True, True]
    wb.verify(slowdown=1e6)
    assert obeyed() == [False, False]
