"""Each format is recognised, stored once, and looked up as the tool that wrote it would."""

import gzip
import json
from pathlib import Path

import pytest

import workbench as wb
from workbench.exchange.imports.kernel_tuner import salvage
from workbench.jupyter.server.manager import Manager
from workbench.runtime import Database, NotFoundError
from workbench.store.related import related_results
from workbench.store.store import Store
from workbench.store.trials import TrialKey

FORMATS = dict.fromkeys(("oldest", "old", "current"), "clblast-header")
FORMATS |= {"tuner": "clblast-tuner", "cache": "kernel-tuner", "t4": "t4"}
FILL = """
#pragma wb size n = 4096
#pragma wb tune WG = 32, 64, 128, 256
#pragma wb tune EACH = 1, 2, 4, 8, 16
#pragma wb out y[n]
#pragma wb launch global = n // EACH, local = WG
#pragma wb expect y = 1
__kernel void fill(__global float *y) {
    for (int i = 0; i < EACH; i++) y[get_global_id(0) * EACH + i] = 1;
}
"""


@pytest.mark.parametrize("kind", FORMATS)
def test_a_second_import_changes_nothing_however_it_was_saved(kind, samples, take):
    text = samples[kind]
    first = take(text)
    assert (first.format, first.changed) == (FORMATS[kind], True)
    before, windows = Path("db.sqlite").read_bytes(), text.replace("\n", "\r\n")
    saved = (windows.encode("utf-8-sig"), gzip.compress(text.encode()))
    for content in (text, *saved):
        again = take(content)
        assert (again.format, again.winners, again.changed) == (first.format, 0, False)
    assert Path("db.sqlite").read_bytes() == before


@pytest.mark.parametrize("kind", ["oldest", "old", "current"])
def test_every_generation_of_header_falls_back_as_clblast_does(kind, samples, take, look):
    take(samples[kind])
    answers = {
        "name=Pebble,architecture=gfx900": (256, "device"),
        "vendor=Advanced Micro Devices, Inc.,type=GPU": (128, "vendor"),
        "name=Other,vendor=AMD,architecture=gfx1100,type=GPU": (128, "vendor"),
        "vendor=AMD,type=CPU": (64, "default"),
        "vendor=ARM,type=GPU": (64, "default"),  # and not AMD's, though that is a GPU too
    }
    if kind == "current":
        answers |= {
            "name=Other,vendor=AMD,architecture=gfx900,type=GPU": (32, "architecture"),
            "name=Pebble,vendor=AMD,architecture=gfx90a,type=GPU": (96, "device"),
            "name=pthread-A processor with a name that runs past fifty characters": (160, "device"),
            "vendor=Intel,type=CPU": (64, "default"),
        }
    for device, expected in answers.items():
        found = look("Xgemv", device, m=100)
        assert (found.config["WGS1"], found.device_match, found.size_match) == (*expected, "any")
    with pytest.raises(wb.InputError, match="Did you mean 'PRECISION'"):
        look("Xgemv", "type=GPU", PRECISON=64)
    with pytest.raises(NotFoundError, match="PRECISION=64"):
        look("Xgemv", "type=GPU", PRECISION=64)


def test_a_newer_table_replaces_its_rows_and_keeps_their_history(samples, take, look, column):
    take(samples["old"])
    assert take(samples["old"].replace("{ 64, 1 }", "{ 32, 1 }")).winners == 1
    assert not take(samples["old"]).changed
    assert look("Xgemv", "type=CPU").config["WGS1"] == 32
    (newest,) = column("SELECT max(id) FROM winners")
    Manager(Path()).change("", newest, "rollback")
    assert look("Xgemv", "type=CPU").config["WGS1"] == 64
    assert column("SELECT id FROM variants") == []


def test_a_tuners_best_is_lent_like_a_winner(samples, take, look):
    assert take(samples["tuner"]).trials == 3
    found = look("Xgemv", "card", PRECISION=64, m=2048, n=1024)
    assert (dict(found.config), found.time_ms) == ({"WGS1": 64, "WPT1": 2}, 1.5)
    assert (found.device_match, found.size_match) == ("device", "exact")
    found = look("Xgemv", "vendor=NVIDIA,type=GPU", m=4000)
    assert (found.device_match, found.size_match) == ("vendor", "nearest")
    with pytest.raises(NotFoundError, match=r"it has: Card \(NVIDIA SM8.0\) m=2048"):
        look("Xgemv", "card", m=10)

    slower = samples["tuner"].replace("1.5", "2.5").replace('"xgemv"', '"xgemv_2"')
    assert (take(slower).winners, look("Xgemv", "card").time_ms) == (0, 1.5)
    assert (take(slower.replace("3.0", "0.5")).winners, look("Xgemv", "card").time_ms) == (1, 0.5)


def test_a_cache_may_be_cut_off_anywhere(samples, take, look, column):
    from workbench.exchange import imports

    text = samples["cache"]
    ends = [text.index("}", text.index(f'"{key},')) + 1 for key in (32, 64, 128, 256)]
    for length in range(ends[0], len(text)):
        Path("cut").write_text(text[:length] + "\0" * (length % 2))
        (section,) = imports.read(Path("cut"))[1].sections
        assert len(section.results) == sum(end <= length for end in ends)

    first = take(gzip.compress(text[: ends[0] + 20].encode())[:-8])
    assert first.notes == ("The cache was cut off, and its last result is incomplete.",)
    assert look("fill", "card").config == {"WG": 32, "EACH": 1}
    assert (take(text).trials, look("fill", "card", x=4096).config["WG"]) == (3, 64)
    assert sorted(column("SELECT status FROM trials")) == ["compile_error", "ok", "ok", "ok"]
    with pytest.raises(wb.InputError, match="damaged or cut off at line"):
        take(text.replace('"EACH": 2,', '"EACH" 2,'))


def test_a_result_that_holds_braces_counts_only_once_it_is_closed(samples):
    text = samples["cache"].replace('"time":', '"more": {"a": {}, "b": "}"}, "time":')
    ends = [text.index("]}", text.index(f'"{key},')) + 2 for key in (32, 64, 128, 256)]
    whole = list(json.loads(text)["cache"].items())
    for length in range(text.index('"32,'), len(text)):
        data, _ = salvage(text[:length])
        assert list(data["cache"].items()) == whole[: sum(end <= length for end in ends)]


@pytest.mark.parametrize("ending", [",", ",\n}\n}", "}", "}}\0\0"])
def test_a_cache_that_only_ends_oddly_loses_nothing(ending, samples):
    text = samples["cache"]
    assert salvage(text.removesuffix("}\n}") + ending) == (json.loads(text), 0)


@pytest.mark.parametrize("damage", ["]}},", "]}}},", "],", "]}", "]}\0\0,"])
@pytest.mark.parametrize("lost", [0, 3, 20])
def test_a_cache_that_is_damaged_in_the_middle_is_refused(damage, lost, samples, take):
    text = samples["cache"].replace("]},", damage, 1)
    with pytest.raises(wb.InputError, match="damaged or cut off at line"):
        take(text[: len(text) - lost])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_another_encoding_is_refused_with_the_way_out(encoding, samples, take):
    with pytest.raises(wb.InputError, match=r"not UTF-8 text.* Save it as UTF-8"):
        take(samples["cache"].replace("Card", "Carté").encode(encoding))


def test_a_cache_may_be_cut_off_within_a_character(samples, take, look):
    data = samples["cache"].replace("Card", "Carté").replace("Compilation", "é").encode()
    take(data[: data.rindex("é".encode()) + 1])
    assert look("fill", "Carté").tuned_device == "NVIDIA Carté"


def test_t4_takes_what_it_lacks_from_the_user(samples, take, look):
    assert "--name" in take(samples["t4"]).notes[0]
    found = look("sample", "type=CPU")
    assert (found.time_ms, found.device_match, found.size_match) == (1500, "default", "any")
    take(samples["t4"], name="fill", device="Radeon Pebble", at={"n": 100, "PRECISION": 64})
    found = look("fill", "vendor=AMD,type=GPU", n=100, PRECISION=64)
    assert (found.config["WG"], found.device_match, found.size_match) == (64, "vendor", "exact")
    with pytest.raises(wb.InputError, match="several devices"):
        take(samples["old"], device="Card")


def test_t4_1_1_has_its_unit_and_device_in_groups(samples, take, look):
    metadata = {"session": {"timeunit": "microseconds"}, "compute": {"device": "NVIDIA A100"}}
    take(json.dumps(json.loads(samples["t4"]) | {"schema_version": "1.1.0", "metadata": metadata}))
    found = look("sample", "vendor=NVIDIA,type=GPU")
    assert (found.time_ms, found.tuned_device) == (pytest.approx(1.5e-3), "NVIDIA A100")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_table_comes_back_from_t4(samples, take):
    rows = take(samples["current"], db="other.sqlite").winners
    assert wb.import_file(wb.export(None, "t4", "out", db="other.sqlite")).winners == rows
    before, after = (
        wb.export(None, "json", "out.json", db=db).read_text() for db in ("other.sqlite", None)
    )
    assert after == before.replace("clblast-header", "t4")


def test_our_own_t4_comes_back_with_its_problems(samples, take, look):
    take(samples["tuner"], db="other.sqlite")
    take(samples["cache"], db="other.sqlite")
    with pytest.warns(UserWarning, match="not checked here|holds 2 problems"):
        wb.export(None, "t4", "all.json", db="other.sqlite")
    assert wb.import_file("all.json").kernels == ("Xgemv", "fill")
    assert look("Xgemv", "architecture=SM8.0", m=2048, n=1024, PRECISION=64).size_match == "exact"


def test_published_files(shared, look):
    folder = shared / "data/search-spaces/formats"
    cache, t4 = (wb.import_file(folder / f) for f in ("kernel_tuner_cache.json", "t4_results.json"))
    assert cache.trials == t4.trials == 50
    entries = json.loads((folder / "kernel_tuner_cache.json").read_text())["cache"].values()
    best = min((e for e in entries if isinstance(e["time"], float)), key=lambda e: e["time"])
    for found in (look("convolution_kernel", "A100"), look("t4_results", "type=GPU")):
        assert found.time_ms == best["time"]
        assert found.config.items() < best.items()
    with pytest.raises(wb.InputError, match="T1 file"):
        wb.import_file(folder / "t1_input.json")


def test_entries_are_marked_and_can_not_be_run(samples, take, look, command):
    take(samples["cache"])
    found = look("fill", "card")
    assert (found.imported, found.checked_against) == ("kernel-tuner", "nothing")
    assert "not checked here" in str(found)
    (listed,) = command("winners")["winners"]
    assert listed["imported"] == "kernel-tuner"
    assert Manager(Path()).winners("")["winners"] == [listed]
    with Database() as database, pytest.raises(NotFoundError, match="without a source"):
        database.kernel("fill")


def test_entries_start_a_search_and_give_way_to_its_winner(samples, take, look, device):
    take(samples["cache"])
    study = wb.parse(FILL).at().tune(evals=2)
    assert {"WG": 64, "EACH": 2} in [trial.config for trial in study.trials]
    assert not any(trial.reused for trial in study.trials)
    assert look("fill", device).imported is None
    assert look("fill", "vendor=NVIDIA,type=ACCELERATOR").device_match == "default"
    assert look("fill", "name=NVIDIA Card").imported is None


def test_priors_are_found_by_function_or_by_knobs(samples, take, device):
    def priors(text):
        definition = wb.parse(text, name="mine")._definition
        subject = TrialKey(definition, definition.plan.point({}), device, "cold", "")
        return [prior[0][0] for prior in related_results(Store(), subject)]

    take(samples["t4"])
    take(samples["old"])
    assert priors(FILL) == [{"WG": 64, "EACH": 2}]
    assert priors(FILL.replace("EACH", "MANY")) == []
    mine = FILL.replace("WG", "WGS1").replace("fill", "Xgemv")
    assert priors(mine)[-1] == {"WGS1": 64, "WPT1": 1}


def test_text_in_a_file_stays_text(samples, take, look):
    name = "x'); DROP TABLE slots; --"
    code = "__import__('pathlib').Path('ran').touch()"
    take(samples["cache"].replace("fill", name).replace('"WG": 64', f'"WG": "{code}"'))
    assert look(name, "card").config["WG"] == code
    with pytest.raises(wb.InputError, match="no number"):
        take(samples["old"].replace("16*16", code))
    assert not Path("ran").exists()
