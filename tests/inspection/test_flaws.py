"""The rules and the sums, on numbers that are made up to show one thing each."""

import pytest

from workbench.inspection.profiling.nsight.findings import findings_of
from workbench.inspection.profiling.nsight.flaws import Known
from workbench.inspection.profiling.nsight.readings import Instruction, Launch
from workbench.inspection.profiling.nsight.summary import lines_of, metrics_of, remarks_on

HEALTHY = {
    "nanoseconds": 1000,
    "memory_percent": 30,
    "compute_percent": 10,
    "dram_percent": 18,
    "achieved_occupancy_percent": 90,
    "possible_occupancy_percent": 100,
    "registers": 32,
    "blocks": 10000,
    "block_size": 256,
    "multiprocessors": 100,
    "shared_bytes": 50000,
    **{f"blocks_by_{limit}": 8 for limit in ("registers", "shared", "warps", "slots")},
}
NOTHING = Known()


def at(line, opcode, executed=100, lanes=32, **counts):
    samples = sum(value for key, value in counts.items() if key.startswith("stall_"))
    counts |= {"executed": executed, "lanes": executed * lanes, "samples": samples}
    return Instruction(opcode, line and "k.cu", line, counts)


def launch(*instructions, kernel="k", **metrics):
    return Launch(kernel, HEALTHY | metrics, instructions)


def found(*launches, known=NOTHING):
    return [(f.kind, f.line) for f in findings_of(launches, known)]


def first(*launches, known=NOTHING):
    return findings_of(launches, known)[0]


LOAD = at(1, "LDG", sectors=400, ideal_sectors=400)
STRIDED = at(2, "LDG", sectors=3200, ideal_sectors=400)
USE = at(3, "FADD", stall_long_scoreboard=900, stall_selected=100)
CONFLICTED = at(4, "LDS", wavefronts=3200, ideal_wavefronts=100, stall_mio_throttle=3000)
LOCAL = at(5, "LDL", local_sectors=4000)


def test_a_sound_kernel_has_no_findings():
    assert found(launch(LOAD, USE)) == []
    assert found(Launch("k", {}, [])) == []


def test_uncoalesced_loads_are_blamed_and_not_the_line_that_waits():
    finding = first(launch(LOAD, STRIDED, USE))
    assert finding[2:] == ("k.cu", 2, pytest.approx(0.9 * 2800 / 3600), "wasted_sectors")
    assert "4.5 times" in finding.message
    assert "about 70% of the time" in finding.message


def test_waste_costs_little_while_device_memory_is_busy_with_needed_bytes():
    needed = first(launch(STRIDED, USE, dram_percent=89, dram_bytes=400 * 32))
    assert "little for now, since device memory is 89% busy" in needed.message
    wasted = first(launch(STRIDED, USE, dram_percent=89, dram_bytes=3200 * 32))
    assert needed.cost < 0.05 < 0.7 < wasted.cost


def test_waste_that_no_warp_waits_for_is_left_out():
    assert found(launch(STRIDED, at(3, "FFMA", stall_selected=1000))) == []


def test_bank_conflicts_gain_only_until_another_unit_is_busy():
    finding = first(launch(LOAD, CONFLICTED, USE, dram_percent=63))
    assert (finding.kind, finding.line, finding.cost) == ("bank_conflicts", 4, pytest.approx(0.3))


def test_the_compiler_tells_a_spill_from_an_array():
    assert found(launch(LOAD, LOCAL, USE), known=Known(has_spills=True)) == [("spill", 5)]
    assert found(launch(LOAD, LOCAL, USE)) == [("local_array", 5)]


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        ({"possible_occupancy_percent": 13, "blocks_by_shared": 1}, "50,000 bytes of shared"),
        ({"possible_occupancy_percent": 13, "blocks_by_registers": 1}, "32 registers a thread"),
        ({"possible_occupancy_percent": 50, "blocks_by_slots": 4}, "too small"),
        ({"blocks": 20}, "only 20 blocks for 100"),
        ({}, "There is room for 100%"),
    ],
)
def test_low_occupancy_names_its_cause(metrics, words):
    finding = first(launch(LOAD, USE, achieved_occupancy_percent=12, **metrics))
    assert (finding.kind, finding.line) == ("occupancy", None)
    assert words in finding.message


def test_few_warps_are_enough_if_they_keep_a_unit_busy():
    assert found(launch(LOAD, USE, achieved_occupancy_percent=12, compute_percent=85)) == []


def test_divergence_is_put_on_the_branch():
    halves = [at(line, "FFMA", 5000, 16, stall_selected=2000) for line in (7, 9)]
    assert found(launch(at(6, "BRA", divergent=200), *halves)) == [("divergence", 6)]
    assert "a multiple of 32" in first(launch(*halves, block_size=16)).message


def test_one_lane_that_waits_for_memory_is_no_costly_divergence():
    assert found(launch(LOAD, at(3, "FADD", 1000, 1, stall_long_scoreboard=900))) == []


def test_atomics_are_neither_uncoalesced_nor_conflicted():
    each = at(6, "REDG", sectors=3200, ideal_sectors=400, stall_lg_throttle=900)
    assert found(launch(LOAD, each, atomic_percent=80)) == [("atomics", 6)]
    assert found(launch(LOAD, each)) == [("atomics", 6)]
    assert found(launch(LOAD, CONFLICTED._replace(opcode="ATOMS"))) == [("atomics", 4)]
    once = at(6, "REDG", 1, 1, sectors=1, ideal_sectors=1)
    assert found(launch(LOAD, USE, once, atomic_percent=1)) == []


def test_double_precision_is_a_flaw_unless_the_buffers_hold_it():
    busy = launch(LOAD, at(8, "DFMA"), fp64_percent=85)
    assert found(busy) == [("double_precision", 8)]
    assert found(busy, known=Known(has_doubles=True)) == []


def test_the_steps_of_a_matrix_product():
    assert found(launch(LOAD, USE), known=Known(buffer_bytes=100)) == [("rereads", 1)]
    tile = at(4, "LDS", wavefronts=100, ideal_wavefronts=100)
    assert found(launch(tile, shared_percent=85)) == [("shared_traffic", 4)]
    waiting = at(5, "BAR"), at(6, "LDS", stall_barrier=500, stall_selected=500)
    assert found(launch(*waiting)) == [("barriers", 5)]
    assert found(launch(*waiting, dram_percent=89)) == []


def test_few_busy_warps_are_told_to_fetch_ahead():
    def product(on_loads, **metrics):
        work = at(8, "FFMA", stall_not_selected=624, stall_wait=265, stall_barrier=47)
        few = {"achieved_occupancy_percent": 18, "compute_percent": 69, "issue_percent": 69}
        return launch(at(7, "STS", stall_long_scoreboard=on_loads), work, **few | metrics)

    assert found(product(64)) == [("exposed_loads", 7)]
    assert first(product(64)).cost == pytest.approx(0.31 * 111 / 376)
    assert found(product(4)) == found(product(64, dram_percent=88)) == []
    assert found(product(64, achieved_occupancy_percent=90)) == []


def test_launches_count_by_their_time():
    brief = launch(STRIDED, USE, kernel="brief", nanoseconds=1000)
    long = launch(CONFLICTED, kernel="long", nanoseconds=3000, dram_percent=10)
    assert found(brief, long) == [("bank_conflicts", 4), ("uncoalesced", 2)]
    assert first(brief, long).message.startswith("In long: ")
    metrics, lines = metrics_of([brief, long]), lines_of([brief, long])
    assert (metrics["dram_percent"], metrics["bank_conflicts"]) == (12, 3100)
    assert [(line.line, line.heat) for line in lines] == [(2, 0), (3, 0.25), (4, 0.75)]
    stalled = sum(line.metrics.get("stalled_percent", 0) for line in lines)
    assert stalled == metrics["stalled_percent"] == 97.5


def test_a_repeated_launch_has_each_finding_once():
    one = launch(STRIDED, USE)
    assert findings_of([one, one], NOTHING) == findings_of([one], NOTHING)


def test_only_the_five_costliest_are_given():
    launches = [launch(STRIDED._replace(line=n), USE, nanoseconds=10 + n) for n in range(1, 8)]
    assert [line for _, line in found(*launches)] == [7, 6, 5, 4, 3]


def test_what_a_report_lacks_is_said():
    assert remarks_on([launch(LOAD, USE)], 1) == []
    assert "has 2 launches" in remarks_on([launch(LOAD, USE)], 2)[0]
    assert "no counters for source lines" in remarks_on([launch(at(None, "LDG"))], 1)[0]
    assert "sampled only 0 times" in remarks_on([launch(LOAD)], 1)[0]
    assert lines_of([launch(LOAD)])[0].heat == 1
