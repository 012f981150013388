"""What all exports share: which winners they hold, their bytes, and their refusals."""

import csv
import io
import json
import os
from pathlib import Path

import pytest

import workbench as wb
from workbench.api.exports import render_export
from workbench.exchange.writing import as_file
from workbench.runtime import InputError, NotFoundError
from workbench.store.rules import withdraw_rule
from workbench.store.store import Store
from workbench.store.winners import pin

FORMS = ("bundle", "xmacro", "instances", "sqlite", "json", "csv", "t4")
REPEAT = """
import sys, workbench as wb
for form in sys.argv[2:]:
    more = {"template": "k.c.in", "combinations": True} if form == "instances" else {}
    wb.export(None, form, f"{sys.argv[1]}/{form}.zip", **more)
"""


def winners(name="k", **settings):
    return json.loads(render_export(name, "json", **settings).content)["winners"]


def test_json_holds_the_current_winners_of_one_kernel(stock):
    stock(2), stock(3), stock(4, name="other")
    (winner,) = winners()
    assert (winner["config"], winner["sizes"]) == ({"WG": 3}, {"m": 1024, "n": 1024})
    assert [winner["name"] for winner in winners(None)] == ["k", "other"]


@pytest.mark.parametrize("form", FORMS)
def test_each_format_records_device_source_and_time(stock, form):
    stored = stock(2)
    Path("k.c.in").write_text("@WG@")
    more = {"template": "k.c.in"} if form == "instances" else {}
    _, data = as_file(output := render_export("k", form, **more))
    if form == "bundle":
        (data,) = (file for name, file in output.content.items() if name.endswith("/db.sqlite"))
    assert b"NVIDIA H100" in data
    assert stored.source_hash.encode() in data
    if form in ("sqlite", "bundle"):
        Path("out").write_bytes(data)
        assert winners(db="out")[0]["time_ms"] == 1
    else:
        assert any(time in data for time in (b"1.00 ms", b'_ms": 1.0', b'value": 1.0', b",1.0,"))


def test_other_processes_give_the_same_bytes(stock, card, rule, python, tree, monkeypatch):
    stock(2, m=8), stock(4, card("B"), P=64), stock(8, card("A")), stock(2, name="other")
    rule(100, card("A"))
    Path("k.c.in").write_text("@P@")
    for seed in "12":
        os.mkdir(seed)
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        python("-c", REPEAT, seed, *FORMS)
        pin(Store(), pin(Store(), 1).id, pinned=False)  # history, which must leave no mark
    assert len(tree("1")) == len(FORMS)
    assert tree("1") == tree("2")


def test_csv_has_a_column_for_each_value_and_no_formulas(stock, card, content, odd):
    stock(2, m=8), stock(4, card(" @SUM(1)"), name=odd)
    rows = csv.DictReader(io.StringIO(content(None, "csv").decode(), newline=""))
    assert [(row["name"], row["device"], row["sizes.m"], row["config.WG"]) for row in rows] == [
        (f"'{odd}", "' @SUM(1)", "1024", "4"),
        ("k", "NVIDIA H100", "8", "2"),
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"device": "h100"}, [2, 3]),
        ({"device": "cuda"}, [4]),
        ({"device": "opencl:radeon"}, [5]),
        ({"device": "vendor=Advanced Micro Devices,type=gpu"}, [4, 5]),
        ({"at": {"m": "8"}}, [2]),
        ({"at": {"P": 64}, "device": "gpu"}, [5]),
    ],
)
def test_devices_and_problems_can_be_chosen(stock, card, settings, expected):
    stock(2, m=8), stock(3), stock(4, card("Radeon", "cuda")), stock(5, card("Radeon"), P=64)
    assert [winner["config"]["WG"] for winner in winners(**settings)] == expected


def test_a_built_in_gives_its_shipped_winners_until_it_is_tuned(cpu):
    with pytest.warns(UserWarning, match="ship with the package"):
        shipped = json.loads(wb.export(wb.load("gemv"), "json", "out").read_text())["winners"]
    assert {winner["shipped"] for winner in shipped} == {True}
    assert not Path("db.sqlite").exists()
    with pytest.raises(NotFoundError):
        winners("gemv", shipped=False)

    wb.load("gemv").at(m=8, n=8, device=cpu).save({})
    (own,) = winners("gemv")
    assert (own["device"], own["shipped"]) == (cpu.name, False)
    assert len(winners(None, shipped=True)) == len(shipped) + 1
    assert winners("gemv", device="NVIDIA") == [w for w in shipped if w["vendor"] == "NVIDIA"]


def test_a_kernel_under_a_built_ins_name_hides_it(stock, content):
    stock(2, name="gemv")
    assert len(winners("gemv", shipped=True)) == 1
    assert not any("built_in" in name for name in content("gemv", "bundle"))


def test_generated_code_leaves_out_entries_that_a_template_hides(stock, content):
    stock(2, edit="#pragma wb let HALF = WG // 2")
    wb.import_file(wb.export("k", "t4", "k.json"), at={"x": 5})
    Path("k.c.in").write_text("@HALF@")
    output = render_export("k", "instances", template="k.c.in")
    assert output.content["k_1.c"] == b"1\n"
    assert output.notes == ("Imported entries without a source were left out: k.",)
    assert content("k", "xmacro").count(b"#define") == 1


def test_a_choice_that_leaves_a_built_in_no_winner_is_told():
    with pytest.warns(UserWarning, match="no winner of 'gemv' on 'H1000', so this holds only"):
        wb.export("gemv", "bundle", "out", device="H1000")


def test_rules_that_stand_are_exported_or_said_to_be_left_out(stock, card, rule, content):
    def thresholds():
        return [entry["threshold"] for entry in json.loads(content("k", "json"))["rules"]]

    stock(2)
    rule(100, card("A")), rule(200, card("A")), rule(300, card("B"))
    withdraw_rule(Store(), "k", {"P": 32}, card("B"))
    assert thresholds() == [200]
    with pytest.warns(UserWarning, match="no place for the crossover rules of k"):
        wb.export("k", "csv", "out")
    stock(2, edit="int edited;")
    assert thresholds() == []


@pytest.mark.parametrize(
    ("name", "form", "path", "settings", "error", "reason"),
    [
        ("k", "jsn", "out", {}, InputError, "Did you mean 'json'"),
        ("kk", "json", "out", {}, NotFoundError, "Did you mean 'k'"),
        ("k", "json", "out", {"device": "ARM"}, NotFoundError, "winners on NVIDIA H100"),
        ("k", "t4", "out", {"at": {"m": 1}}, NotFoundError, "such as P=32, m=1024"),
        ("gemv", "json", "out", {"db": "typo"}, NotFoundError, "no database at"),
        ("k", "json", "db.sqlite", {}, InputError, "the database itself"),
        ("k", "json", "missing/out", {}, InputError, "Can't write"),
        ("k", "bundle", "missing/out", {}, InputError, "Can't write"),
        ("k", "json", ".", {}, InputError, "it is a folder"),
        ("k", "bundle", "k.whl", {}, InputError, "pip wheel"),
        ("k", "csv", "out", {"combinations": True}, InputError, "That is for: instances"),
        ("k", "bundle", "out", {"values": {"pakage": "a"}}, InputError, "Did you mean 'package'"),
        ("k", "bundle", "out", {"values": {"package": "../a"}}, InputError, "no name for a"),
        ("k", "bundle", "out", {"values": {"package": "json"}}, InputError, "would hide"),
        ("k", "bundle", "out", {"values": {"version": '1"'}}, InputError, "no version"),
        ("k", "xmacro", "out", {"values": {"columns": "wg"}}, InputError, "Did you mean 'WG'"),
        ("k", "instances", "out", {}, InputError, "--template"),
        ("k", "instances", "out", {"template": "absent"}, InputError, "Can't read absent"),
        ("k", "instances", "out", {"template": "db.sqlite"}, InputError, "not a text file"),
    ],
)
def test_a_refused_export_writes_nothing(stock, name, form, path, settings, error, reason):
    stock(2)
    with pytest.raises(error, match=reason):
        wb.export(name, form, path, **settings)
    assert os.listdir() == ["db.sqlite"]


def test_the_command_takes_every_setting(stock, command):
    stock(2), stock(4, m=8)
    Path("t.c.in").write_text("@WG@ @A@")
    line = ("export", "k", "--format", "instances", "--template", "t.c.in", "-o", "out")
    assert "@A@ (t.c.in:1)" in command(*line, status=2)["error"]
    more = ("--at", "m=8", "--device", "h100", "--no-shipped", "--set", "A=f<1, 2>", "--set", "B=")
    done = command(*line, *more)
    assert done["files"] == ["k_t.cmake", "k_t.json", "k_t_4.c"]
    assert done["notes"] == ["t.c.in has no @B@, so its value was not used."]
    assert Path("out/k_t_4.c").read_text() == "4 f<1, 2>\n"
    assert command("export", "-o", "all.csv")["format"] == "csv"
