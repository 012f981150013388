"""The export holds what CLBlast will apply, and the installed library agrees."""

import ctypes.util
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import workbench as wb
from workbench import exchange
from workbench.exchange.clblast import check
from workbench.exchange.clblast.families import FAMILIES, cube_root
from workbench.exchange.clblast.settings import Setting
from workbench.exchange.request import Request
from workbench.runtime import Database, NotFoundError
from workbench.runtime.devices import Device
from workbench.store import trials, winners
from workbench.store.rules import Rule, add_rule
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

STAND_IN = """
#pragma wb option PRECISION = 32, 64
#pragma wb size m = 2048, n = 2048
#pragma wb tune WGS1 = 16, 32, 64, 128
#pragma wb tune UNROLL1 = 4, 32
#pragma wb launch global = m, local = WGS1
#define WPT1 2
__kernel void Xgemv() { UNROLL1; }
"""
CARD = Device("Card", "NVIDIA", "SM9.0", "GPU", "opencl", "1")
#: What CLBlast's database_structure.hpp declares, as far as a table needs it.
STRUCTURE = """
#include <array>
#include <string>
#include <vector>
enum class Precision { kSingle };
using Name = std::array<char, 51>;
using Params = std::array<size_t, 16>;
const std::string kDeviceTypeGPU, kDeviceTypeCPU, kDeviceTypeAll;
const Name kDeviceNameDefault = {};
struct Row { Name name; Params values; };
struct Architecture { std::string name; std::vector<Row> rows; };
struct Vendor { std::string type, name; std::vector<Architecture> architectures; };
struct DatabaseEntry {
    std::string kernel; Precision precision;
    std::vector<std::string> names; std::vector<Vendor> vendors;
};
"""
STRICT = ("-Wall", "-Wextra", "-Werror")


@pytest.fixture(scope="module")
def library():
    found = ctypes.util.find_library("clblast")
    if not (found and shutil.which("g++") and Path("/usr/include/clblast.h").is_file()):
        pytest.skip("this needs Debian's libclblast-dev and g++")
    return found


def searched(*results, device=CARD, **at):
    """Store these (WGS1, UNROLL1, time) as a study whose first is the winner."""
    store, definition = Store(), wb.parse(STAND_IN, name="mine")._definition
    subject = trials.TrialKey(definition, definition.plan.point(at), device, "cold", "")
    study = trials.begin_study(store, subject, "manual", 0, Timeouts())
    found = [wb.Trial({"WGS1": a, "UNROLL1": b}, "ok", samples=(t,)) for a, b, t in results]
    trials.add_trials(store, study, found)
    winners.promote(store, study, winners.Entry(found[0], {}, {}, True), None, None, "")


def rendered(name="mine", **settings):
    output = exchange.render(
        Request(Store(), name, values={"check": ("no",)}, **settings), "clblast"
    )
    return {path: data.decode() for path, data in output.content.items()}, " ".join(output.notes)


def read_back(text, name, device, **at):
    Path("back").write_text(text)
    wb.import_file("back", db="back.sqlite", rule=False)
    with Database("back.sqlite") as database:
        return dict(database.lookup(name, device, **at).config)


@pytest.mark.slow
@pytest.mark.usefixtures("_opencl_for_c")
def test_clblast_computes_a_right_sgemv_with_what_we_tuned(shared, cpu, library, command):
    problem = wb.load(shared / "inputs/tune_xgemv.cl").at(m=200, n=200, device=cpu)
    assert problem.tune(evals=3).best.ok
    notes = command("export", "tune_xgemv", "--format", "clblast", "-o", "out")["notes"]
    assert any(note.startswith("Checked: CLBlast's result is right") for note in notes)
    (file,) = Path("out/tuner").glob("*/clblast_xgemv_32.json")
    best = json.loads(file.read_text())["results"][0]["parameters"]
    source = Path(__file__).with_name("sgemv.cpp")
    subprocess.run(["g++", *STRICT, "-Iout", source, "-lclblast", "-lOpenCL"], check=True)
    done = subprocess.run(["./a.out"], capture_output=True, text=True, timeout=300, check=True)
    assert done.stdout == f"WGS1={best['WGS1']} WPT1={best['WPT1']} of 2"


@pytest.mark.slow
def test_the_check_drops_what_clblast_accepts_and_gets_wrong(cpu, library):
    notes, bad = [], Setting(FAMILIES["Xgemv"], 32, cpu, {"WGS1": 16, "WPT1": 1}, "")
    elsewhere = bad._replace(device=CARD)
    native = bad._replace(precision=64, native=True)
    assert check.checked([bad, elsewhere, native], notes) == [elsewhere, native]
    assert notes[0].startswith("Left out Xgemv")
    assert "1 for devices that are not here" in notes[1]


@pytest.mark.parametrize(
    ("results", "exported", "note"),
    [
        ([(64, 32, 1), (128, 32, 2), (32, 4, 3)], [(64, 1), (128, 2)], ""),
        ([(16, 4, 1), (128, 32, 2), (64, 32, 3)], [(128, 2), (64, 3)], "fastest trial without"),
        ([(64, 4, 1), (128, 32, 2), (64, 32, 3)], [(128, 2), (64, 3)], "fastest trial without"),
        ([(64, 4, 1), (128, 32, 2)], [(64, 1)], "never measured"),
    ],
)
def test_unroll1_is_never_counted_on(results, exported, note):
    searched(*results)
    files, notes = rendered()
    assert note in notes
    assert "XgemvFast" in notes
    assert '{"WGS1", "WPT1"}' in files["mine_clblast.h"]
    assert f"{{{exported[0][0]}, 2}}" in files["mine_clblast.h"]
    listed = json.loads(files["tuner/Card_NVIDIA_SM9_0/clblast_xgemv_32.json"])["results"]
    assert [(r["parameters"], r["time"]) for r in listed] == [
        ({"PRECISION": 32, "WGS1": group, "WPT1": 2}, time) for group, time in exported
    ]


def test_a_winner_that_would_compute_garbage_is_refused(stock):
    searched((16, 4, 1))
    with pytest.raises(NotFoundError, match=r"keeps UNROLL1=32.*Tune it with UNROLL1=32"):
        rendered()
    stock(8)
    with pytest.raises(NotFoundError, match="one of CLBlast's kernels"):
        rendered("k")


def test_one_size_is_taken_and_an_imported_table_is_kept():
    searched((32, 32, 1), m=64, n=64), searched((64, 32, 1)), searched((128, 32, 1), PRECISION=64)
    Path(
        "theirs"
    ).write_text("""DatabaseEntry X = { "Xgemv", Precision::kSingle, {"WGS1", "WPT1"}, {
        { kDeviceTypeGPU, "ARM", { { "default", { 96, 4 } } } },
        { kDeviceTypeAll, "default", { { "default", { 160, 1 } } } } } };""")
    wb.import_file("theirs")
    files, notes = rendered()
    assert (files, notes) == rendered()
    assert "--at chooses another" in notes
    assert "ARM" not in files["mine_clblast.h"]
    header = files["database/xgemv/xgemv_32.hpp"]
    for device, group in {"name=Card": 64, "vendor=ARM,type=GPU": 96, "type=CPU": 160}.items():
        assert read_back(header, "Xgemv", device)["WGS1"] == group
    header = files["database/xgemv/xgemv_64.hpp"]
    assert read_back(header, "Xgemv", "type=CPU", PRECISION=64)["WGS1"] == 128
    assert "{32, 2}" in rendered(at={"m": 64})[0]["mine_clblast.h"]


def test_a_threshold_becomes_its_cube_root(shared):
    assert [cube_root(n) for n in (0, 1, 26, 28, 1280**3, 10**18)] == [0, 1, 3, 3, 1280, 10**6]
    wb.import_file(shared / "inputs/kernel_selection.hpp")
    header = rendered("KernelSelection")[0]["database/gemm_routine/gemm_routine_32.hpp"]
    for device, side in {
        "vendor=ARM,type=GPU": 128,
        "vendor=NVIDIA": 1280,
        "type=CPU": 512,
    }.items():
        assert read_back(header, "GemmRoutine", device) == {"XGEMM_MIN_INDIRECT_SIZE": side}

    gemm = wb.load("gemm")._definition
    rule = Rule("m*n*k", 1e6 + 5, {"ROUTE": "direct"}, {"ROUTE": "indirect"})
    add_rule(Store(), gemm, gemm.plan.point({}).options, CARD, rule, {})
    calls = rendered("gemm")[0]["gemm_clblast.h"]
    assert calls.index("{100}") < calls.index("{128}")


def test_odd_names_stay_text_in_c_and_cpp(library):
    name = 'A "card" \\ */ ??/ é' + "x" * 40
    searched((64, 32, 1), device=Device(name, "AMD", "gfx90a", "GPU", "opencl", "1"))
    files, _ = rendered()
    header = files["database/xgemv/xgemv_32.hpp"]
    cut = name.encode()[:50].decode()
    assert read_back(header, "Xgemv", Device(cut, "AMD", "gfx942", "GPU")) == {
        "WGS1": 64,
        "WPT1": 2,
    }
    Path("table.cpp").write_text(STRUCTURE + header)
    Path("calls.c").write_text("#define CL_TARGET_OPENCL_VERSION 120\n" + files["mine_clblast.h"])
    subprocess.run(["g++", *STRICT, "-fsyntax-only", "table.cpp"], check=True)
    subprocess.run(["gcc", *STRICT, "-std=c99", "-fsyntax-only", "calls.c"], check=True)
