"""The race check, in a real Oclgrind."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.discovery import present_devices
from workbench.tuning.races.sizes import ladder

FLIP = """\
#pragma wb size n = 1 << 24
#pragma wb tune FAULT = 0..6
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 64
#include <workbench/portable.h>
#include "stage.h"
typedef float real;
__kernel void flip(const int n, __global const real *x, __global real *y) {
    __local real tile[64];
    const int i = get_local_id(0), at = get_global_id(0);
    stage(tile, i, x[at]);
    if (FAULT == 2 && i == 0) barrier(CLK_LOCAL_MEM_FENCE);
    if (FAULT != 1) barrier(CLK_LOCAL_MEM_FENCE);
    wb_put(y + (FAULT == 3 ? i : at), tile[63 - i]);
    if (FAULT == 4 && at == 0) y[n] = y[-1];
    while (FAULT == 5 && x[0] != 9) {}
#if FAULT == 6
    nonsense;
#endif
}"""
STAGE = "// A header.\nstatic void stage(__local float *to, int i, float v) { to[i] = v; }\n"


@pytest.fixture
def flip(tmp_path):
    (tmp_path / "stage.h").write_text(STAGE)
    (tmp_path / "flip.cl").write_text(FLIP)
    return wb.load("flip.cl")


def lines(finding):
    return sorted((place.where.file, place.where.line) for place in finding.places)


def test_a_right_kernel_is_clean_at_sizes_made_small(flip):
    found = flip.check_races()
    assert (found.status, found.findings, found.notes) == ("ok", (), ())
    assert found.sizes[0] == {"n": 64}
    assert 64 < found.sizes[-1]["n"] <= 1 << 17
    assert not any("clgrind" in device.name for device in present_devices())


def test_a_missing_barrier_is_found_once_with_both_its_lines(flip, command):
    found = command(
        "inspect", "flip.cl", "--races", "--config", "FAULT=1", "--at", "n=64", status=1
    )["races"]
    (race,) = found["findings"]
    assert (found["status"], race["kind"], race["kernel"]) == ("wrong", "race", "flip")
    places = {(place["file"], place["line"]): place["text"] for place in race["places"]}
    assert places == {
        ("stage.h", 2): STAGE.splitlines()[1],
        ("flip.cl", 15): FLIP.splitlines()[14].strip(),
    }
    assert "data race in local memory" in found["message"]
    assert "more than one work-group" in found["notes"][0]


def test_a_race_between_groups_is_put_at_the_line_that_calls_the_header(flip, monkeypatch):
    monkeypatch.setenv("OCLGRIND_MAX_ERRORS", "0")
    (race,) = flip.check_races(at={"n": 128}, FAULT=3).findings
    assert race.message.startswith("Write-write data race at y[")
    assert lines(race) == [("flip.cl", 15)] * 2


def test_stray_accesses_and_divergent_barriers_are_found(flip):
    read, write = flip.check_races(at={"n": 64}, FAULT=4).findings
    assert read.message == "Invalid read of 4 bytes at y[-1], which has 64 elements"
    assert write.message == "Invalid write of 4 bytes at y[64], which has 64 elements"
    assert lines(write) == [("flip.cl", 16)]
    first = flip.check_races(at={"n": 64}, FAULT=2).findings[0]
    assert first.kind == "divergence"
    assert ("flip.cl", 13) in lines(first)


def test_a_check_that_did_not_end_is_never_clean(flip):
    late = flip.check_races(at={"n": 64}, FAULT=5, timeout=1.5)
    assert (late.status, late.sizes, "--timeout" in late.message) == ("timeout", (), True)
    broken = flip.check_races(FAULT=6)
    assert (broken.status, broken.message[:13]) == ("compile_error", "flip.cl:19:5:")
    assert flip.check_races(at={"n": 65}).status == "invalid"
    unknown = wb.parse("""#pragma wb out y[1]
    #pragma wb launch global = 1
    int elsewhere(void);
    __kernel void k(__global int *y) { *y = elsewhere(); }""").check_races()
    assert (unknown.status, "elsewhere" in unknown.message) == ("crashed", True)


def test_a_problems_own_indices_are_used():
    scatter = wb.parse("""#pragma wb size n = 8
    #pragma wb in to[n]
    #pragma wb out y[n]
    #pragma wb launch global = n, local = 1
    __kernel void k(__global const int *to, __global int *y) {
        y[to[get_global_id(0)]] = get_global_id(0);
    }""")
    to = np.arange(100, dtype=np.int32)
    to[99] = 41
    found = scatter.at(inputs={"to": to}).check_races()
    assert found.message.endswith("Write-write data race at y[41]")
    assert found.sizes == ({"n": 100},)


def test_sizes_grow_one_at_a_time_within_the_constraints():
    plan = wb.parse("""#pragma wb size m = 4096, n = 4096, k = 1000, pitch = n + 1
    #pragma wb require n % 128 == 0
    #pragma wb out y[m, pitch]
    #pragma wb launch global = m
    __kernel void f() {}""")._definition.plan
    sizes = [step.point.sizes for step in ladder(plan, {}, plan.point({}), {}, ["k"])]
    assert sizes[0] == {"m": 32, "n": 128, "k": 1000, "pitch": 129}
    assert {(2, 2048), (512, 128)} <= {(each["m"], each["n"]) for each in sizes}
    assert all(each["pitch"] == each["n"] + 1 and each["k"] == 1000 for each in sizes)


def test_what_cannot_be_checked_says_why(flip, monkeypatch, command):
    with pytest.raises(wb.InputError, match="no launch"):
        wb.parse("__kernel void k() {}").check_races()
    assert "--races" in command("inspect", "flip.cl", status=2)["error"]
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("workbench.tuning.races.oclgrind.find_spec", lambda name: None)
    with pytest.raises(wb.WorkbenchError, match="apt install oclgrind"):
        flip.check_races()
