"""A name stands for one source, whatever is tuned, pinned, rolled back or merged."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.runtime.sources import checksum
from workbench.store import winners
from workbench.store.store import Store

pytestmark = pytest.mark.slow


def stored(db="db.sqlite", waiting=False):
    listed = winners.list_winners(Store(db), "k", waiting=waiting)
    return {winner.sizes["n"]: winner for winner in listed if winner.waiting == waiting}


def identity(text):
    return wb.parse(text)._definition.plan.identity


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("const int i = get_global_id(0);", "const  int i=get_global_id( 0 ) ; // mine", True),
        ("    if (i < n) y", "\n/* two\nlines */ if (i < n)\n\t\ty", True),
        ("global = cdiv(n, WG) * WG, local", "global=cdiv(n,WG)*WG,   local", True),
        ("expect y = 2 * x", "expect y = 2*x /* twice */", True),
        ("#define F(a) a", "#define F(a) /* a\n b */ \\\n a", True),
        ("#define F(a) a", "#define F (a) a", False),
        ("#define F(a) a\n", "#define F(a)\na\n", False),
        ("int j = n + +n", "int j = n ++n", False),
        ('"a b"', '"a  b"', False),
        ("WG = 16, 32", "WG = 32, 16", False),
    ],
)
def test_only_comments_and_white_space_make_no_new_source(scale, old, new, is_same):
    text = scale() + '#define F(a) a\nvoid f(int n) { int j = n + +n; printf("a b"); }\n'
    assert old in text
    assert (identity(text) == identity(text.replace(old, new))) == is_same


def test_an_edit_takes_the_right_settings_along_and_the_rest_wait(scale, tune, factor, command):
    for n in (64, 250, 1000):
        tune(scale(2), n=n)
    fix = scale("n == 250 ? 0 : 3", expect=3)
    summary = " ".join(tune(fix, n=256).summary())
    assert re.search(
        "2 other stored configurations passed with it, .* edit; 1 problem must wait", summary
    )
    assert (list(stored()), list(stored(waiting=True))) == ([64, 256, 1000], [250])
    assert [factor(n) for n in (64, 256, 1000)] == [3, 3, 3]
    assert [w["sizes"] for w in command("winners")["waiting"]] == [{"n": 250}]

    Path("fixed.cl").write_text(scale(4))
    swept = command("sweep", "fixed.cl", "--name", "k", "--stored", "--evals", 2)
    assert sorted(result["sizes"]["n"] for result in swept["results"]) == [64, 250, 256, 1000]
    assert [factor(n) for n in (64, 249, 250, 257)] == [4] * 4
    assert not stored(waiting=True)


def test_a_rollback_across_an_edit_takes_the_whole_name_back(scale, tune, factor):
    with_bias = (
        scale(3)
        .replace("3 * x", "3 * x + bias")
        .replace("x[i];", "x[i] + bias;")
        .replace("int n,", "int n, float bias,")
    )
    tune(scale(2), n=64), tune(scale(2), n=4096)
    tune(f"#pragma wb arg bias = 0.0{with_bias}", n=512)
    assert factor(64, bias=1.0) == 4
    winners.roll_back(Store(), stored()[64].id)
    assert [factor(n) for n in (64, 512, 4096)] == [2, 2, 2]
    winners.pin(Store(), stored(waiting=True)[512].id)
    assert [factor(n, bias=1.0) for n in (64, 512, 4096)] == [4, 4, 4]
    with pytest.raises(InputError, match="is pinned, which keeps 'k'"):
        winners.roll_back(Store(), stored()[64].id)


def test_a_pin_or_a_lost_expect_keeps_an_edit_out(scale, tune, factor):
    tune(scale(2), n=64)
    assert "It has no expect" in " ".join(tune(scale(7, expect=False), n=128).summary())
    winners.pin(Store(), stored()[64].id)
    study = tune(scale(3), n=128)
    assert (study.promoted, study.best.ok) == (False, True)
    assert "is pinned, which keeps 'k'" in " ".join(study.summary())
    assert [factor(64), factor(128)] == [2, 2]
    winners.pin(Store(), stored()[64].id, pinned=False)
    assert all(trial.reused for trial in tune(scale(3), n=128).trials)
    assert [factor(64), factor(128)] == [3, 3]


def test_another_kernel_needs_a_name_of_its_own_or_a_free_one(scale, tune, factor, command):
    tune(scale(2))
    tune(scale(2).replace("void scale", "void twice"))  # only renamed
    other = scale(5).replace("void scale", "void other")
    with pytest.raises(InputError, match=r"defines twice, and this one other.*--name"):
        tune(other)
    command("winners", "--retire", stored()[64].id)
    with pytest.raises(NotFoundError):
        factor(64)
    assert tune(other).promoted
    assert factor(64) == 5


def test_verify_and_export_go_by_the_templates_text(scale, tune, factor, command):
    tune(scale(2))
    same, edited, broken = (
        wb.parse(t, name="k") for t in ("//\n" + scale(2), scale(3), scale(3, 2))
    )
    statuses = [wb.verify(t, slowdown=1e6)[0].status for t in (same, edited, broken)]
    assert statuses == ["ok", "edited", "wrong"]
    Path("k.cl").write_text(scale(3))
    assert (
        command("verify", "k.cl", "--slowdown", 1e6, status=1)["winners"][0]["status"] == "edited"
    )
    assert factor(64) == 2
    assert wb.export(same, "json", "same.json").exists()
    with pytest.raises(InputError, match="not the one that"):
        wb.export(edited, "json", "edited.json")


@pytest.mark.parametrize("exported", [False, True])
def test_a_merge_takes_over_only_by_descent(scale, tune, factor, exported):
    def merged(theirs, ours):
        if exported:
            theirs = wb.export("k", "sqlite", "sent.sqlite", db=theirs)
        return " ".join(wb.import_file(theirs, db=ours).notes)

    tune(scale(2), n=64, db="old.sqlite")
    for name, code in (("a.sqlite", 3), ("b.sqlite", 4)):
        tune(scale(code), n=128, db=shutil.copy("old.sqlite", name))
    before, hashes = stored("a.sqlite"), [wb.parse(scale(code)).hash[:8] for code in (3, 4)]
    note = merged("b.sqlite", "a.sqlite")
    assert all(part in note for part in (*hashes, "doesn't descend"))
    assert "which ours has replaced" in merged("old.sqlite", "a.sqlite")
    assert stored("a.sqlite") == before
    # That a holds b's rows by now doesn't make it b's descendant.
    assert "doesn't descend" in merged("a.sqlite", "b.sqlite")
    assert "has moved" in merged("a.sqlite", "old.sqlite")
    assert [factor(n, db) for db in ("old.sqlite", "b.sqlite") for n in (64, 128)] == [3, 3, 4, 4]


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_new_release_of_a_built_in_is_current_unless_it_was_edited(cpu, is_edited):
    wb.load("gemv").at(m=64, n=64, device=cpu).save()
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:  # as an earlier release left it
        plan = raw.execute("SELECT plan FROM sources").fetchone()[0]
        plan = plan.replace('"code":"', '"code":"typedef int earlier;')
        values = plan, checksum(plan), not is_edited
        raw.execute("UPDATE sources SET hash = 'old', plan = ?, checksum = ?, built_in = ?", values)

    def served():
        with Database() as database:
            return database.lookup("gemv", cpu, m=64, n=64).source_hash

    assert served() == ("old" if is_edited else wb.load("gemv").hash)
    winners.pin(Store(), 1)
    assert served() == "old"


def test_a_running_service_follows_an_edit_at_all_sizes_at_once(scale, tune, cpu):
    tune(scale(2))
    kernel = Database().kernel("k", cpu)

    def served(*sizes):
        return [kernel(x=np.ones(n, np.float32))[0] for n in sizes]

    assert served(64) == [2]
    tune(scale(3))
    assert served(64, 70, 64) == [2, 3, 3]
