"""The built-ins under a user's database."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, DatabaseError, NotFoundError, shipped
from workbench.template.definition import built_in_names, load_definition

CARD = {"name": "Card", "vendor": "NVIDIA", "architecture": "SM9.0", "type": "GPU"}
OWN = """
#pragma wb out z[1]
#pragma wb launch global = 1
#pragma wb expect z = 1
__kernel void gemv(__global float *z) { z[0] = 1; }
"""


@pytest.fixture
def with_winner(tmp_path, monkeypatch, device):
    """A base in which gemv has one winner on each of an absent card and this device."""
    data = json.loads((shipped.FOLDER / "gemv.json").read_text())
    problem = wb.load("gemv").at(m=64, n=64)
    rest = {"backend": device.backend, "driver": device.driver, "limits": dict(device.limits)}
    data["devices"] = {"card": CARD | rest, "here": {k: getattr(device, k) for k in CARD} | rest}
    winner = {"options": problem.options, "sizes": problem.sizes, "typedefs": {}, "time_ms": 0.5}
    winner |= {"config": problem.default | {"WG": 128}, "local_bytes": 0, "serves_nearby": 1}
    data["winners"] = [winner | {"device": key} for key in data["devices"]]
    (tmp_path / "gemv.json").write_text(json.dumps(data))
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    shipped.shipped_names()
    shipped.built_in.cache_clear()
    yield problem
    shipped.built_in.cache_clear()
    shipped.shipped_names.cache_clear()


def test_the_base_is_in_step_with_the_templates():
    assert shipped.shipped_names() == built_in_names(), "run `make built-ins`"
    for name in built_in_names():
        base, definition = shipped.built_in(name), load_definition(name)
        assert (base.hash, base.plan) == (definition.hash, definition.plan), "run `make built-ins`"


@pytest.mark.parametrize(
    ("file", "edit", "is_kept"),
    [
        ("bgmv.cl", "// A remark.\n", True),
        ("include/workbench/portable.h", "/* A remark\n   of two lines. */\n", True),
        ("bgmv.cl", "typedef int edited;\n", False),
        ("include/workbench/portable.h", "typedef int edited;\n", False),
    ],
)
def test_only_an_edit_of_the_code_drops_shipped_winners(file, edit, is_kept, tmp_path, monkeypatch):
    kernels = shutil.copytree(Path(wb.__file__).with_name("kernels"), tmp_path / "kernels")
    (kernels / file).write_text(edit + (kernels / file).read_text("utf-8"), "utf-8")
    monkeypatch.setattr("workbench.template.readers.c.OWN_HEADERS", kernels / "include")
    edited = wb.load(kernels / "bgmv.cl")._definition
    base = shutil.copytree(shipped.FOLDER, tmp_path / "base")
    before = json.loads((base / "bgmv.json").read_text("utf-8"))
    ship = runpy.run_path(Path(__file__).parents[2] / "scripts/ship_built_ins.py")["ship"]
    ship.__globals__.update(
        FOLDER=base,
        load_definition=lambda name: edited,
        types_by_option=lambda plan: before["types"],  # these two need compilers and time
        proofs=lambda *_: [],
    )
    ship("bgmv", [])
    after = json.loads((base / "bgmv.json").read_text("utf-8"))
    assert after["hash"] == edited.hash != before["hash"]
    assert len(before["winners"]) > 600
    assert after["winners"] == (before["winners"] if is_kept else [])


def test_a_databases_winners_are_shipped_across_an_edit_of_comments(stock, capsys):
    stock(2)
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/ship_built_ins.py")
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.execute("UPDATE winners SET checked_against = 'expect'")
        (text,) = connection.execute("SELECT text FROM sources").fetchone()

    def found(edit):
        definition = wb.parse(text + edit, name="k")._definition
        return [
            winner["config"] for winner, _ in script["stored"]("winners", "db.sqlite", definition)
        ]

    assert found("") == found("// A remark.") == [{"WG": 2}]
    assert found("typedef int edited;") == []
    assert "1 winners in db.sqlite are of other code" in capsys.readouterr().out


def test_a_built_in_runs_before_any_tuning_and_without_a_file(tmp_path):
    a, x = np.arange(35, dtype=np.float32).reshape(5, 7), np.ones(7, np.float32)
    with Database() as database:
        gemv = database.kernel("gemv")
        assert (gemv(A=a, x=x) == a @ x).all()
        with pytest.raises(NotFoundError, match=r"no database at .* Did you mean 'gemv'"):
            database.lookup("gemvv")
    assert (gemv.selection.shipped, gemv.selection.device_match) == (True, "default")
    assert "shipped with the package" in str(gemv.selection)
    assert not list(tmp_path.iterdir())
    with pytest.raises(DatabaseError, match="no database"):
        Database("absent.sqlite")


def test_shipped_winners_follow_the_fallback_chain_and_yield_to_the_users(with_winner):
    def found(device=None, m=64):
        with Database() as database:
            selection = database.lookup("gemv", device, m=m, n=64)
        return (
            selection.config["WG"],
            selection.shipped,
            selection.device_match,
            selection.size_match,
        )

    assert found() == (128, True, "device", "exact")
    assert found("vendor=NVIDIA,architecture=SM9.0", 100) == (128, True, "architecture", "nearest")
    assert found("vendor=ARM,type=GPU", 10**6)[1:] == (True, "default", "any")
    with_winner.save({"WG": 64})
    assert found() == (64, False, "device", "exact")
    assert found("name=Card") == (128, True, "device", "exact")


def test_a_study_tries_the_shipped_winner_right_after_the_default(with_winner):
    study = with_winner.tune(evals=2, promote=False, progress=False)
    tried = [trial.config for trial in study.trials]
    assert len(tried) == 2
    assert with_winner.default in tried
    assert with_winner.default | {"WG": 128} in tried


def test_a_users_kernel_of_the_same_name_hides_the_built_in(with_winner):
    wb.parse(OWN).at().save({})
    with Database() as database:
        assert not database.lookup("gemv", "name=Card").shipped
        assert database.kernel("gemv")() == 1


def test_tuning_one_shape_leaves_a_built_ins_other_defaults(device):
    wb.load("bgmv").at(batch=2, feat_in=16, feat_out=8, device=device).save({})
    with Database() as database:
        assert database.lookup("bgmv", device, feat_in=4096).config["LANES"] == 128


def test_a_shipped_rule_routes_shipped_winners_and_not_the_users(with_winner):
    data = json.loads((path := shipped.FOLDER / "gemv.json").read_text())
    rule = {"device": "here", "options": with_winner.options, "expression": "m * n"}
    rule |= {"threshold": 1e4, "below": {"WG": 128}, "above": {"WG": 256}}
    path.write_text(json.dumps(data | {"rules": [rule | {"lowest": 1.0, "highest": 1e6}]}))
    shipped.built_in.cache_clear()

    def found(m):
        with Database() as database:
            selection = database.lookup("gemv", m=m, n=64)
        return selection.config["WG"], selection.rule is not None

    assert (found(100), found(200)) == ((128, True), (256, True))
    with_winner.save({"WG": 64})
    assert found(100) == found(200) == (64, False)


@pytest.mark.parametrize("architecture", ["SM9.0", "SM8.0", "SM10.0"])
def test_a_described_gpu_gets_only_instructions_that_it_has(architecture):
    gpu = f"vendor=NVIDIA,architecture={architecture},type=GPU,backend=cuda"
    selection = Database().lookup("mma_gemm", gpu, m=4096, n=4096, k=4096)
    assert (selection.config["INSTRUCTION"] == "wgmma") == (architecture == "SM9.0")
