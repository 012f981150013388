"""A profile as a whole: its sources put together, its knobs, and its command."""

from importlib.util import find_spec

import pytest

import workbench as wb
from workbench.inspection.profiling import gathering
from workbench.inspection.profiling.outcome import Evidence, Finding, Line
from workbench.runtime.errors import InputError, NotFoundError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed"),
]

SPILLS = """\
#pragma wb size n = 65536
#pragma wb tune KEEP = 64, 8
#pragma wb in x[64, n]
#pragma wb out y[64, n]
#pragma wb launch grid = n // 256, block = 256
__global__ void __launch_bounds__(256, 8) smooth(const float *x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float ring[KEEP];
    for (int k = 0; k < KEEP; k++) ring[k] = x[k * n + i];
    for (int round = 0; round < n; round++)
        for (int k = 0; k < KEEP; k++) ring[k] += ring[(k + 1) % KEEP];
    for (int k = 0; k < KEEP; k++) y[k * n + i] = ring[k];
}
"""
REPEATS = """\
#pragma wb size n = 4096
#pragma wb tune TURNS = 2000, 1
#pragma wb tune WRONG = 0, 1
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 64
#pragma wb expect y = x
__kernel void copy(__global const float *x, __global float *y) {
    float v = x[get_global_id(0)];
    for (int turn = 0; turn < TURNS; turn++) v = fmax(v * 1.0000000001, v - 1.0);
    y[get_global_id(0)] = v + WRONG;
}
"""


def test_a_spill_names_the_knob_that_ends_it_and_the_other_setting_shows_why():
    profile = wb.parse(SPILLS, name="k.cu").profile("sm_90", against={"KEEP": 8})
    assert profile.findings[0].kind == "spill"
    assert profile.findings[0].message.endswith("With KEEP=8 it is gone.")
    changes = {change.metric: change for change in profile.changes}
    assert changes["spill_bytes"].this > changes["spill_bytes"].against == 0
    assert (profile.device, profile.time_ms) == (None, None)
    assert "Nothing was run" in profile.missing[0]
    with pytest.raises(NotFoundError, match="no report"):
        profile.save("k.ncu-rep")


def test_stored_trials_name_a_knob_on_the_findings_line_and_none_is_added(cpu, tmp_path):
    problem, db = wb.parse(REPEATS).at(device=cpu), tmp_path / "db.sqlite"
    assert "TURNS" not in problem.profile(db=db).findings[0].message
    assert not db.exists()
    problem.tune(db=db, progress=False)
    before = db.read_bytes()
    profile = problem.profile(db=db)
    assert (profile.findings[0].kind, profile.findings[0].line) == ("double_precision", 10)
    assert "in the trials TURNS=1 is" in profile.findings[0].message
    assert profile.time_ms > 0
    assert any("Nsight Compute" in sentence for sentence in profile.missing)
    assert db.read_bytes() == before


def counted(runner, config):
    findings = [Finding(f"kind {n}", "measured", "copy", 9, n / 100) for n in range(3)]
    findings.append(Finding("double_precision", "measured", "copy", 10, 0.5))
    lines = [Line("copy", 9, 1.0, {"sectors": 7})]
    return Evidence(findings, {"memory_percent": 3}, lines, report=b"NVR\0")


def test_counters_go_before_estimates_and_their_report_replaces_only_a_report(cpu, monkeypatch):
    monkeypatch.setattr(gathering, "count", counted)
    profile = wb.parse(REPEATS).at(device=cpu).profile()
    assert [(f.message, f.cost) for f in profile.findings] == [
        ("measured", cost) for cost in (0.5, 0.02, 0.01, 0)
    ]
    assert {"memory_percent", "registers"} <= profile.metrics.keys()
    assert sum(line.heat for line in profile.lines) == 1
    assert profile.save("k.ncu-rep") == profile.save("k.ncu-rep")
    profile.save("notes").write_text("mine")
    with pytest.raises(InputError, match="force"):
        profile.save("notes")


def test_the_command_gives_json_and_fails_with_a_wrong_kernel(command, tmp_path):
    (path := tmp_path / "copy.cl").write_text(REPEATS)
    found = command("profile", path, "--against", "WRONG=1")
    assert [(f["file"], f["line"]) for f in found["findings"]] == [("copy.cl", 10)]
    assert (found["status"], found["against"]["status"]) == ("ok", "wrong")
    assert command("profile", path, "--config", "WRONG=1", status=1)["status"] == "wrong"
    refused = command("profile", path, "--target", "sm_90", "--device", "CPU", status=2)
    assert "Give one of them" in refused["error"]
