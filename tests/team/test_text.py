"""The folder for git, with winners that are stocked and not measured."""

import json
import shutil
import warnings
from contextlib import chdir
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, NotFoundError
from workbench.runtime.devices import Device
from workbench.store import winners
from workbench.store.store import Store

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
LIMITS = {"local_mem_size": 49152}
H100 = Device("NVIDIA H100", "NVIDIA", "SM9.0", "GPU", "opencl", "580", LIMITS)
MI300 = Device("AMD Instinct/MI300X", "AMD", "gfx942", "GPU", "opencl", "6", LIMITS)
EDIT = "__kernel void more() {}"


def export(folder="tuned", name=None, **how):
    """Returns its notes."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        wb.export(name, "text", folder, **how)
    return " ".join(str(note.message) for note in notes)


def served(db="db.sqlite"):
    return {(w.device, w.sizes["m"]): w.config["WG"] for w in winners.list_winners(Store(db))}


def imported(folder="tuned"):
    Path("fresh.sqlite").unlink(missing_ok=True)
    wb.import_file(folder, db="fresh.sqlite")
    return served("fresh.sqlite")


def answers(db, requests):
    found = []
    with Database(db) as database:
        for name, device, at in requests:
            try:
                answer = database.lookup(name, device, **at).to_dict()
                found.append({k: v for k, v in answer.items() if k not in ("database", "imported")})
            except NotFoundError:
                found.append(None)
    return found


@pytest.fixture
def team(tmp_path, git, stock):
    """Two checkouts with one winner, and a way to commit in each and then merge both."""

    class Team:
        def commit(self):
            export()
            git(".", "add", "tuned")
            git(".", "commit", "-qm", "Tune")

        def merge(self, status=0):
            git("a", "pull", "-q", "--no-rebase", "--no-edit", "../b", status=status)

    git(tmp_path, "init", "-q", "a")
    with chdir("a"):
        stock(2, m=1024)
        Team().commit()
    git(tmp_path, "clone", "-q", "a", "b")
    wb.import_file("b/tuned", db="b/db.sqlite")
    return Team()


@pytest.mark.parametrize("version", [1, 2])
def test_a_database_of_every_kind_of_row_gives_the_same_lookups(version, tree):
    shutil.copy(FIXTURES / f"format_{version}.sqlite", "db.sqlite")
    cases = json.loads((FIXTURES / f"format_{version}.json").read_text())["lookups"]
    requests = [(case["name"], case["device"], case["at"]) for case in cases]
    export()
    wb.import_file("tuned", db="copy.sqlite")
    assert answers("copy.sqlite", requests) == answers("db.sqlite", requests)
    export("again", db="copy.sqlite")
    assert tree("again") == tree("tuned")
    assert export() == ""
    assert tree("again") == tree("tuned")
    assert not wb.import_file("tuned", db="copy.sqlite").changed


def test_defaults_pins_and_failures_give_the_same_lookups(stock, show_wrong):
    stock(2, m=256), stock(4, MI300, m=256, nearby=False), stock(8, m=4096, P=64, default=False)
    winners.pin(Store(), stock(16, m=2048).id)
    show_wrong(stock(2, m=512))
    winners.retire(Store(), stock(32, m=8192).id)
    winners.roll_back(Store(), stock(64, m=256).id)
    devices = ("name=NVIDIA H100", "vendor=AMD,type=GPU", "type=GPU", "type=CPU")
    sizes = (1, 256, 300, 512, 2048, 8192, 10**7)
    requests = [("k", d, {"m": m, "P": p}) for d in devices for m in sizes for p in (32, 64)]
    export()
    wb.import_file("tuned", db="copy.sqlite")
    assert answers("copy.sqlite", requests) == answers("db.sqlite", requests)
    assert [w.pinned for w in winners.list_winners(Store("copy.sqlite"))].count(True) == 1


def test_a_winner_is_one_readable_line_and_a_new_one_changes_no_other_file(stock, tree):
    stock(2, m=256)
    export()
    before = tree("tuned")
    assert before["k/k.cl"].decode().rstrip().endswith("__kernel void k(__global float *y) {}")
    stock(4, m=512)
    export()
    after = tree("tuned")
    assert before.items() <= after.items()
    (text,) = (after[name] for name in after.keys() - before.keys() if name.endswith(".json"))
    assert text.count(b"\n") == 1
    assert json.loads(text).items() >= {"sizes": {"m": 512, "n": 1024}, "config": {"WG": 4}}.items()


@pytest.mark.parametrize("theirs", [(H100, 4096), (MI300, 2048)])
def test_different_shapes_or_devices_merge_without_a_conflict(team, stock, git, theirs):
    for home, wg, (device, m) in (("a", 4, (H100, 2048)), ("b", 8, theirs)):
        with chdir(home):
            stock(wg, device, m=m)
            stock(16, m=1024) if home == "a" else None
            team.commit()
    team.merge()
    expected = {(H100.name, 1024): 16, (H100.name, 2048): 4, (theirs[0].name, theirs[1]): 8}
    assert imported("a/tuned") == expected
    with chdir("a"):
        assert "the database lacks" in export()
        wb.import_file("tuned")
        assert (export(), git(".", "status", "--short", "tuned")) == ("", "")


def test_one_shape_conflicts_and_the_error_has_the_file_and_line(team, stock, git):
    for home, wg in (("a", 4), ("b", 8)):
        with chdir(home):
            stock(wg, m=1024)
            team.commit()
    team.merge(status=1)
    for attempt in (lambda: imported("a/tuned"), lambda: export("a/tuned", db="a/db.sqlite")):
        with pytest.raises(
            wb.InputError, match=r"m=1024,n=1024\.json:1: This is a conflict marker"
        ):
            attempt()
    git("a", "checkout", "--theirs", "tuned")
    assert imported("a/tuned") == {(H100.name, 1024): 8}


def test_a_shape_tuned_beside_an_edit_is_unchecked_and_is_not_lost(team, stock, tree):
    with chdir("a"):
        stock(4, m=1024, edit=EDIT)
        team.commit()
    with chdir("b"):
        stock(8, m=2048)
        team.commit()
    team.merge()
    said = wb.import_file("a/tuned", db="a/db.sqlite")
    assert [change.sizes["m"] for change in said.unchecked] == [2048]
    assert imported("a/tuned") == {(H100.name, 1024): 4}
    before = tree("a/tuned")
    assert "1 unchecked line" in export("a/tuned", db="a/db.sqlite")
    assert tree("a/tuned") == before


def test_winners_that_wait_for_an_edit_keep_their_lines(stock, tree):
    stock(2, MI300, m=256), stock(4, m=256)
    export()
    before = {name: data for name, data in tree("tuned").items() if "MI300" in name}
    stock(8, m=256, edit=EDIT)
    export()
    assert before.items() <= tree("tuned").items()
    assert EDIT in Path("tuned/k/k.cl").read_text()
    assert imported() == {(H100.name, 256): 8}
    assert len(winners.list_winners(Store("fresh.sqlite"), waiting=True)) == 2


@pytest.mark.parametrize("way", ["retired", "wrong", "rolled back", "unpinned"])
def test_what_ends_a_winner_reaches_a_colleague(stock, show_wrong, way):
    stock(2, m=256), stock(4, m=512)
    last = stock(8, m=512)
    winners.pin(Store(), last.id) if way == "unpinned" else None
    export()
    wb.import_file("tuned", db="theirs.sqlite")
    if way == "retired":
        winners.retire(Store(), last.id)
    elif way == "wrong":
        show_wrong(last)
    elif way == "rolled back":
        winners.roll_back(Store(), last.id)
    else:
        winners.pin(Store(), last.id, pinned=False)
        stock(16, m=512)
    assert ("1 line went" in export()) == (way in ("retired", "wrong"))
    export(db="theirs.sqlite")  # which knows nothing of it yet
    said = wb.import_file("tuned", db="theirs.sqlite")
    now = {"rolled back": 4, "unpinned": 16}.get(way)
    assert served("theirs.sqlite").get((H100.name, 512)) == now
    assert len(said.replaced if now else said.removed) == 1


@pytest.mark.parametrize("slip", ["deleted", "mistyped"])
def test_a_slip_that_git_undoes_loses_no_winner(stock, edit_line, tree, slip):
    stock(2, m=256), stock(4, m=512)
    export()
    clean, path = tree("tuned"), edit_line("tuned", "m=512,n=1024", device="H10")
    path.unlink() if slip == "deleted" else None
    assert "1 line of 'k' had been deleted" in repr(wb.import_file("tuned"))
    assert imported() == {(H100.name, 256): 2}
    path.write_bytes(clean[path.relative_to("tuned").as_posix()])
    wb.import_file("tuned")
    assert (export(), tree("tuned"), len(served())) == ("", clean, 2)


def test_two_edits_that_git_merges_are_tuned_and_exported(team, stock, git, tree):
    text = Path("a/tuned/k/k.cl").read_text()
    edits = {"a": EDIT + "\n" * 5, "b": "\n" * 5 + "__kernel void other() {}"}
    for home, (device, m) in (("a", (H100, 1024)), ("b", (MI300, 2048))):
        with chdir(home):
            stock(4, device, m=m, edit=edits[home])
            team.commit()
    git("a", "pull", "-q", "--no-rebase", "--no-edit", "-X", "ours", "../b")
    both = EDIT + edits["b"]
    Path("a/tuned/k/k.cl").write_text(text + both)
    with chdir("a"):
        with pytest.raises(wb.InputError, match="merged two edits"):
            wb.import_file("tuned")
        stock(8, m=1024, edit=both)
        export()
    assert wb.import_file("a/tuned", db="b/db.sqlite").conflicts == ()
    assert served("b/db.sqlite") == {(H100.name, 1024): 8}
    assert any("MI300X" in name for name in tree("a/tuned") if name.endswith(".json"))


def test_timing_a_winner_again_changes_no_file(team, stock, git):
    with chdir("b"):
        stock(2, m=1024)
        export()
        assert git(".", "status", "--short", "tuned") == ""


def test_the_same_edit_by_hand_counts_again_after_a_rollback(stock, edit_line):
    stock(2, m=256)
    export()
    for _ in range(2):
        edit_line("tuned", "n=1024", config={"WG": 64})
        assert len(wb.import_file("tuned").unchecked) == 1
        verified = stock(64, m=256)
        export()
        winners.roll_back(Store(), verified.id)
        export()


def test_an_unrelated_source_replaces_the_folders_only_by_force(stock, tree, monkeypatch):
    stock(2, m=256)
    export()
    before = tree("tuned")
    monkeypatch.setenv("WORKBENCH_DB", "other.sqlite")
    stock(4, m=512, edit=EDIT)
    with pytest.raises(wb.InputError, match=r"doesn't descend.*--force"):
        export()
    assert tree("tuned") == before
    export(force=True)
    export()
    wb.import_file("tuned", db="db.sqlite")
    assert served() == imported() == {(H100.name, 512): 4}
    assert len(list(Path("tuned").glob("k/*/*.json"))) == 2


def test_a_choice_of_devices_leaves_the_others_alone(stock):
    stock(2, m=256), stock(4, MI300, m=256)
    export()
    stock(8, m=256), stock(16, MI300, m=256)
    export(device="H100", force=True)
    assert imported() == {(H100.name, 256): 8, (MI300.name, 256): 4}


@pytest.mark.parametrize(
    "save",
    [
        lambda data, name: data.replace(b"\n", b"\r\n"),
        lambda data, name: b"\xef\xbb\xbf" + data.rstrip(),
        lambda data, name: (
            json.dumps(json.loads(data), indent=2, sort_keys=True).encode()
            if name.endswith(".json")
            else b"// A licence.\n" * name.endswith(".cl") + data
        ),
    ],
    ids=["CRLF", "BOM", "formatted"],
)
def test_files_as_editors_save_them_are_the_same_and_stay_so(stock, tree, save):
    stock(2, m=256)
    export()
    for name, data in tree("tuned").items():
        Path("tuned", name).write_bytes(save(data, name))
    saved = tree("tuned")
    assert wb.import_file("tuned", db="copy.sqlite").unchecked == ()
    assert served("copy.sqlite") == served()
    export()
    assert tree("tuned") == saved


@pytest.mark.parametrize(
    ("pattern", "change", "said"),
    [
        ("k/k.cl", lambda text: text + EDIT, r"k\.cl was edited after"),
        ("k/k.cl", lambda text: None, r"k\.cl is missing"),
        ("k/k.cl", lambda text: f"\n\n<<<<<<< HEAD\n{text}", r"k\.cl:3: This is a conflict"),
        ("k/*/*.json", lambda text: "\n" + text[:40], r"json:2: This is not JSON"),
        ("k/*/*.json", lambda text: text * 2, r"json:2: .*json:1 has a winner for this"),
        ("k/*/*.json", lambda text: "[1]", r"json:1: A line must be a JSON object"),
        ("k/*/*.json", lambda text: text.replace("config", "confg"), "Did you mean 'config'"),
        ("k/*/*.json", lambda text: text.replace("256", "-1"), r"json:1: m must be a number"),
        ("k/checks/o*/*.b64", lambda text: text[:99] + text[103:], r"b64:1: It is not as it was"),
    ],
)
def test_a_damaged_folder_is_refused_both_ways_and_force_mends_it(
    stock, tree, pattern, change, said
):
    stock(2, m=256)
    export()
    clean, path = tree("tuned"), next(Path("tuned").glob(pattern))
    path.write_text(text) if (text := change(path.read_text())) else path.unlink()
    with pytest.raises(wb.InputError, match=said):
        wb.import_file("tuned", db="new.sqlite")
    assert not Path("new.sqlite").exists()
    if text:
        with pytest.raises(wb.InputError, match=said):
            export()
    export(force=True)
    assert tree("tuned") == clean


def test_an_edited_line_serves_nobody_and_stays_until_it_is_undone(stock, edit_line, command):
    stock(2, m=256)
    export()
    original = next(Path("tuned").glob("k/*/*.json")).read_text()
    path = edit_line("tuned", "n=1024", config={"WG": 64})
    (change,) = wb.import_file("tuned").unchecked
    assert (change.theirs.config, change.reason) == ({"WG": 64}, f"{path}:1")
    assert served() == imported() == {(H100.name, 256): 2}
    command("import", "tuned", "--strict", status=1)
    assert [line["config"] for line in command("winners")["unchecked"]] == [{"WG": 64}]
    assert "1 unchecked line" in export()
    assert '"WG": 64' in path.read_text()
    path.write_text(original)
    assert wb.import_file("tuned").unchecked == ()
    assert command("winners")["unchecked"] == []


@pytest.mark.parametrize("name", ["../up", "a b/é", ".hidden", "x" * 300, "checks"])
def test_any_name_stays_inside_the_folder(stock, name):
    stock(2, m=256, name=name)
    export()
    assert len(list(Path("tuned").iterdir())) == 1
    assert wb.import_file("tuned", db="copy.sqlite").kernels == (name,)


def test_a_built_in_needs_no_database():
    export(name="gemv", at={"m": 8192})
    assert wb.import_file("tuned").added


def test_a_dry_run_says_what_the_import_then_does_and_writes_nothing(stock, monkeypatch, tree):
    stock(2, m=256), stock(2, m=512), stock(2, m=1024), stock(2, name="other")
    export()
    wb.import_file("tuned", db="ours.sqlite")
    winners.pin(Store("ours.sqlite"), winners.list_winners(Store("ours.sqlite"), "k")[1].id)
    stock(4, m=256), stock(4, m=512), stock(4, m=2048), stock(4, name="other", edit=EDIT)
    export()
    monkeypatch.setenv("WORKBENCH_DB", "ours.sqlite")
    stock(8, name="other", edit="__kernel void ours() {}")
    before = tree(".")
    dry = wb.import_file("tuned", dry_run=True)
    assert wb.import_file("tuned", db="absent.sqlite", dry_run=True).added
    assert tree(".") == before
    assert "1 added, 1 replaced, 2 kept, 1 in conflict" in repr(dry)
    assert "WG=2 (1.00 ms), not WG=4 (1.00 ms); ours is pinned" in repr(dry)
    assert wb.import_file("tuned").to_dict() == dry.to_dict() | {"dry_run": False}


def test_a_dry_run_migrates_nothing(stock):
    stock(2)
    shutil.copy(FIXTURES / "format_1.sqlite", "old.sqlite")
    assert wb.import_file("db.sqlite", db="old.sqlite", dry_run=True).added
    assert Path("old.sqlite").read_bytes() == (FIXTURES / "format_1.sqlite").read_bytes()
