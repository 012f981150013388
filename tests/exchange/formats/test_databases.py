"""`sqlite` and `bundle` answer as the database that they came from, and `t4` holds its trials."""

import itertools
import json
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.exchange.bundle import REQUIREMENTS
from workbench.runtime import Database, NotFoundError
from workbench.store.store import Store
from workbench.store.trials import add_trials
from workbench.store.winners import history, list_winners, pin, roll_back
from workbench.tuning.trial import STATUSES

DEVICES = ("name=A", "name=NVIDIA H100", "vendor=AMD,type=GPU", "type=GPU", "type=CPU")


def answers(path, name, devices, **axes):
    found = []
    with Database(path) as database:
        for device, *values in itertools.product(devices, *axes.values()):
            try:
                selection = database.lookup(name, device, **dict(zip(axes, values, strict=True)))
                found.append(selection.to_dict() | {"database": None})
            except NotFoundError:
                found.append(None)
    return found


def test_an_exported_database_answers_alike_and_holds_only_winners(stock, card, rule):
    stock(3), stock(5, m=64), stock(6, m=256), stock(9, name="other")
    pin(Store(), stock(7).id)
    for device, m in ((card("B"), 100), (card("A"), 100), (card("A", "cuda"), 400)):
        stock(2 if m == 100 else 4, device, m=m, edit="// edited")
    stock(8, P=64, nearby=False, default=False)
    rule(50, card("A")), rule(150, card("A"))
    wb.export("k", "sqlite", "out")

    axes = {"m": (1, 64, 100, 128, 160, 1024, 99999), "P": (32, 64)}
    assert (found := answers("out", "k", DEVICES, **axes)) == answers(None, "k", DEVICES, **axes)
    assert None in found
    assert any(answer and answer["rule"] for answer in found)
    with closing(sqlite3.connect("out")) as file:
        tables = ("studies", "trials", "winners", "rules", "pragma_foreign_key_check")
        counts = [file.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]
    assert counts == [0, 0, 7, 1, 0]
    (pinned,) = (winner for winner in list_winners(Store("out")) if winner.pinned)
    assert (pinned.config, len(history(Store("out"), pinned.id))) == ({"WG": 7}, 1)


def test_shipped_winners_can_be_frozen_into_a_database():
    wb.export("gemm", "sqlite", "out", shipped=True)
    devices, axes = ("vendor=NVIDIA,type=GPU,backend=cuda", "type=CPU"), {"m": (1024, 900, 3)}
    frozen, base = (answers(path, "gemm", devices, **axes) for path in ("out", None))
    assert [a["config"] for a in frozen] == [a["config"] for a in base]
    assert (frozen[0]["shipped"], base[0]["shipped"]) == (False, True)


def test_a_bundle_looks_up_with_the_standard_library_alone(stock, card, rule, python, odd):
    stock(4, card("A"), m=400), rule(300, card("A")), stock(8, card(odd), name=odd)
    wb.export(None, "bundle", "out", values={"package": "mine", "version": "1.2"})
    code = (
        "import json, sys; sys.path.insert(0, 'out'); import mine; "
        "found = {k: mine.lookup(k, 'type=GPU', m=200).config['WG'] for k in mine.KERNELS}; "
        "print(json.dumps(found))"
    )
    assert json.loads(python("-I", "-S", "-c", code)) == {"k": 2, odd: 8}
    project = tomllib.loads(Path("out/pyproject.toml").read_text())["project"]
    assert project["version"] == "1.2"
    assert [item.split(">")[0] for item in project["dependencies"]] == ["numpy", "pyopencl"]


@pytest.mark.parametrize(("device", "kinds"), [(None, {"cuda", "opencl"}), ("cuda", {"cuda"})])
def test_a_built_ins_bundle_has_its_base_and_no_other(content, device, kinds):
    files = content("gemv", "bundle", device=device)
    (base,) = (json.loads(data) for name, data in files.items() if name.endswith("/gemv.json"))
    shipped = {name.partition("/built_in/")[2] for name in files} - {""}
    assert shipped == {"gemv.json", "proofs/gemv.jsonl"}
    assert {base["devices"][winner["device"]]["backend"] for winner in base["winners"]} == kinds
    needs = tomllib.loads(files["pyproject.toml"].decode())["project"]["dependencies"]
    assert needs == REQUIREMENTS[""] + REQUIREMENTS[device or "opencl"]


def test_a_bundle_has_the_whole_runtime_and_what_mx_flatmm_needs(tree, python):
    wb.export("mx_flatmm", "bundle", "out")
    runtime = tree(Path(wb.__file__).parent / "runtime")
    unused = ("built_in", "backends/interpreter/")
    wanted = {name for name in runtime if not name.startswith(unused) and "__pyc" not in name}
    assert tree("out/mx_flatmm_kernels/runtime").keys() >= wanted
    code = (
        "import sys; sys.path.insert(0, 'out'); sys.modules['workbench'] = None; "
        "from mx_flatmm_kernels.matrix import microscaling as mx; "
        "print(mx.dequantise(*mx.quantise([3.0] * 32, 'FP4'), 'FP4')[0])"
    )
    assert python("-c", code) == "3.0\n"


def test_a_bundle_requires_what_the_workbench_does():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert REQUIREMENTS["cuda"] == [
        r
        for r in project["optional-dependencies"]["cuda"]
        if "sanitizer" not in r and "nvdisasm" not in r  # for tuning and inspecting
    ]
    for extra in ("hip", "torch"):
        assert REQUIREMENTS[extra] == project["optional-dependencies"][extra]
    for extra in REQUIREMENTS.keys() - {"cuda", "hip", "torch"}:
        assert set(REQUIREMENTS[extra]) <= set(project["dependencies"])


def test_t4_holds_the_last_word_on_each_configuration_of_the_winners_source(stock, content, shared):
    stock(1), stock(1, edit="// edited"), stock(99, m=8)
    trials = [wb.Trial({"WG": n}, s, samples=(1.0, 2.0, 6.0)) for n, s in enumerate(STATUSES, 1)]
    add_trials(Store(), 1, [wb.Trial({"WG": 50}, "wrong")])
    add_trials(Store(), 2, [wb.Trial({"WG": 1}, "timeout"), *trials])
    data = json.loads(content("k", "t4"))
    assert [problem["sizes"]["m"] for problem in data["metadata"]["problems"]] == [8, 1024]
    bare, best, *failed = data["results"]
    assert (bare["configuration"], bare["problem"], bare["winner"]) == ({"WG": 99}, 0, True)
    assert (best["measurements"][0]["value"], best["times"]["runtimes"]) == (2, [1, 2, 6])
    assert [(r["invalidity"], r["correctness"], r["measurements"]) for r in failed] == [
        (word, 0, [])
        for word in ("constraints", "compile", "runtime", "correctness", "timeout", "runtime")
    ]
    sample = json.loads((shared / "data/search-spaces/formats/t4_results.json").read_text())
    assert data.keys() == sample.keys()
    assert best.keys() >= sample["results"][0].keys()


def test_imported_entries_keep_their_mark_and_stay_out_of_a_bundle(stock, shared, content):
    wb.import_file(shared / "data/search-spaces/formats/t4_results.json", name="theirs")
    with pytest.raises(NotFoundError, match="without a source"):
        content("theirs", "bundle")
    results = json.loads(content("theirs", "t4"))["results"]
    assert [result["correctness"] for result in results].count(1) == 44
    assert len(results) == 50

    stock(2)
    with pytest.warns(UserWarning, match="left out: theirs"):
        wb.export(None, "bundle", "bundle")
    with pytest.warns(UserWarning, match="holds 1 imported winner, not checked here"):
        wb.export(None, "sqlite", "out")
    (answer,) = answers("out", "theirs", ["type=GPU"])
    assert answer["imported"] == "t4"
    assert [answer] == answers(None, "theirs", ["type=GPU"])


def test_a_rollback_reaches_a_database_that_is_fed_with_exports(stock):
    _, regretted = stock(2), stock(4)
    wb.import_file(wb.export("k", "sqlite", "out"), db="service")
    roll_back(Store(), regretted.id)
    wb.import_file(wb.export("k", "sqlite", "out"), db="service")
    assert [winner.config for winner in list_winners(Store("service"))] == [{"WG": 2}]


def test_an_exported_database_can_be_merged(stock, card, rule, content):
    stock(2), stock(4), pin(Store(), stock(8, m=8).id), rule(100, card("A"))
    wb.export("k", "sqlite", "out"), wb.export("gemm", "sqlite", "frozen", shipped=True)
    before = content("k", "json")
    assert not wb.import_file("out").changed
    assert content("k", "json") == before
    for file in ("out", "frozen"):
        wb.import_file(file, db="other")
    assert content("k", "json", db="other").replace(b'"workbench"', b"null") == before
    assert answers("other", "gemm", ["type=GPU"])[0]["tuned_device"]


def test_a_bundle_holds_only_the_back_ends_that_its_kernels_can_use(stock, content):
    def held(name):
        paths = (path.partition("/backends/")[2].split("/") for path in content(name, "bundle"))
        return {parts[0] for parts in paths if len(parts) > 1}

    stock(2)
    assert held("k") == {"opencl", "streams"}  # an operator takes its tensors through the second
    assert held("gemv") == {"opencl", "streams", "cuda", "hip"}
