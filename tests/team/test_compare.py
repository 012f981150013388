"""Two edits side by side. Only a difference of many times is ever asserted."""

import shutil
from pathlib import Path

import pytest

import workbench as wb

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, texts, cpu):
    """A database with WG=32 at n=512 and WG=16 at n=1024."""
    db, template = (
        tmp_path_factory.mktemp("tuned") / "db.sqlite",
        wb.parse(texts["scale"], name="k"),
    )
    template.at(n=512, device=cpu).save(WG=32, db=db)
    template.at(n=1024, device=cpu).save(WG=16, db=db)
    return db, template.hash


@pytest.fixture
def stored_hash(tuned, texts):
    shutil.copy(tuned[0], "db.sqlite")
    for name, text in texts.items():
        Path(f"{name}.cl").write_text(text)
    return tuned[1]


def test_each_takes_its_stored_setting_and_nothing_is_stored(stored_hash, command):
    before = Path("db.sqlite").read_bytes()
    for old in (stored_hash[:6], "scale.cl"):
        rows = command("compare", old, "slow.cl", "--stored", "--device", "CPU")["rows"]
        assert [(r["sizes"]["n"], r["old"]["config"]["WG"]) for r in rows] == [
            (512, 32),
            (1024, 16),
        ]
        for row in rows:
            assert row["speedup"] == row["old_ms"] / row["new_ms"] < 0.5
            assert not row["tied"]
    assert Path("db.sqlite").read_bytes() == before


def test_a_comment_is_a_tie_and_needs_no_database(texts, cpu):
    old, new = wb.parse(texts["scale"]), wb.parse(texts["scale"] + "// <script>\n")
    found = wb.compare(old, new, shapes=[{"n": 64}], device=cpu)
    assert [(row.tied, row.verdict) for row in found.rows] == [(True, "tied")]
    assert "+// &lt;script&gt;" in found._repr_html_()
    assert found.to_pandas()["n"].tolist() == [64]
    assert not Path("db.sqlite").exists()


def test_a_wrong_edit_has_no_time(stored_hash, command):
    said = command("compare", "scale.cl", "broken.cl", "--at", "n=512", "--device", "CPU", status=1)
    (row,) = said["rows"]
    assert (row["new_ms"], row["speedup"], row["tied"], row["verdict"]) == (
        None,
        None,
        False,
        "wrong",
    )
    assert row["old_ms"]


def test_each_answers_to_its_own_expect(texts, cpu):
    triple = texts["broken"].replace("y = 2 * x", "y = 3 * x")
    (row,) = wb.compare(wb.parse(texts["scale"]), wb.parse(triple), device=cpu).rows
    assert row.speedup
    assert len(row.old.samples) == len(row.new.samples)


def test_both_have_the_tolerance_of_the_tuning_and_the_same_problem(texts, cpu):
    rough = texts["scale"].replace("2 * x[i]", "2.002f * x[i]")
    wb.parse(rough).at(device=cpu, rtol=0.01).tune(evals=1, progress=False)
    wider = wb.parse(rough.replace("size n = 256", "size n = 256, m = 1"))
    rows = wb.compare(wb.parse(rough), wider, m=[1, 64], device=cpu).rows
    assert [(row.old.status, row.new.status) for row in rows] == [("ok", "ok"), ("invalid", "ok")]


def test_bad_requests_are_refused(stored_hash, texts, monkeypatch, tmp_path):
    with pytest.raises(wb.InputError, match="no source with such a hash"):
        wb.compare("0123abcd", "scale.cl")
    with pytest.raises(wb.InputError, match="give no sizes"):
        wb.compare("scale.cl", "slow.cl", stored=True, n=4)
    renamed = wb.parse(
        texts["scale"]
        .replace("size n", "size m")
        .replace("[n]", "[m]")
        .replace("(n,", "(m,")
        .replace("int n", "int m")
        .replace("< n", "< m")
    )
    with pytest.raises(wb.InputError, match="same names"):
        wb.compare("scale.cl", renamed)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone else"))
    with pytest.raises(wb.InputError, match="--trust"):
        wb.compare(stored_hash, "slow.cl")


def test_a_study_that_replaces_an_edit_states_the_ratio(stored_hash, cpu):
    study = wb.load("slow.cl", name="k").at(n=1024, device=cpu).tune(evals=1)
    replaced, said = study.to_dict()["replaced"], " ".join(study.summary())
    assert (replaced["source_hash"], replaced["in_turn"]) == (stored_hash, True)
    assert f"{1 / replaced['speedup']:.2f}× slower than the earlier edit" in said
    assert "--rollback" in said
    assert "slower than stored for the earlier edit" in said
