"""`mx_flatmm`, compiled for cards that are absent."""

import re

import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.binding import scope_of

LARGE = {"m": 16, "n": 28672, "k": 8192}


def compiled(target, at, **knobs):
    report = wb.load("mx_flatmm").inspect(target, at=at, **knobs)
    assert (report.status, report.spills) == ("ok", 0), report.message
    assert "warning" not in report.log
    return report.assembly


@pytest.mark.parametrize(("k", "turns"), [(128, 1), (1024, 2 + 2)])
def test_k_selects_the_loop_and_each_turn_runs_on_the_tensor_cores(k, turns):
    assembly = compiled("sm_90", LARGE | {"k": k}, WGMMA=0, BK=128)
    assert assembly.count("bar.sync") == turns
    assert assembly.count("mma.sync.aligned.m16n8k16") == turns * 128 // 16 * 2
    assert ".local" not in assembly


def test_an_older_card_keeps_plain_arithmetic_in_registers():
    assert "mma.sync" not in compiled("sm_75", LARGE | {"k": 256}, BK=128)


def test_a_winner_has_a_value_for_each_of_composable_kernels_placeholders(shared):
    text = (shared / "inputs" / "mx_flatmm_instance.cpp.in").read_text()
    with Database() as database:
        winner = database.lookup("mx_flatmm", "vendor=NVIDIA,architecture=SM9.0", **LARGE)
    assert (winner.shipped, winner.size_match) == (True, "exact")
    scope = scope_of(winner._plan, {}, winner.options, LARGE, winner.config)
    values = {name: scope.find(name) for name in re.findall(r"@(\w+)@", text)}
    assert values.pop("MXFLATMM_ARCH_TRAITS") is None  # which names a class of theirs
    assert set(values.values()) <= {0, 1, *re.findall(r"(?:using|auto) (\w+) +=", text)}
