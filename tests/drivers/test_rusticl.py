"""Mesa's rusticl. In Mesa 22 it has no timer, and gives every launch one nanosecond."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime.backends.opencl.discovery import handle_of

pytestmark = pytest.mark.drivers

TWICE = """
#pragma wb size n = 64
#pragma wb tune WG = 8, 16
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
#pragma wb require n % WG == 0
#pragma wb expect y = 2 * x
__kernel void twice(__global const float *x, __global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""


@pytest.fixture
def timerless(rusticl):
    if handle_of(rusticl).profiling_timer_resolution:
        pytest.skip("this Mesa has a timer")
    return rusticl


@pytest.mark.parametrize("n", [64, 1 << 20])
def test_a_right_kernel_is_right_without_a_time(timerless, n):
    trial = wb.parse(TWICE).at(n=n, device=timerless).run()
    assert (trial.status, trial.time_ms, trial.gb_per_s) == ("ok", None, None)
    assert "timer" in trial.message


def test_a_wrong_kernel_is_still_wrong(rusticl):
    assert (
        wb.parse(TWICE.replace("= 2 * x[", "= 3 * x[")).at(device=rusticl).run().status == "wrong"
    )


def test_a_study_stores_no_winner_and_says_why(timerless, command):
    Path("twice.cl").write_text(TWICE)
    study = command("tune", "twice.cl", "--device", timerless.name, status=1)
    assert (study["best"], study["promoted"]) == (None, False)
    assert [(t["status"], t["time_ms"]) for t in study["trials"]] == [("ok", None)] * 2
    assert "timer" in " ".join(study["summary"])


def test_the_doctor_tries_both_drivers_and_notes_the_timer(timerless, intel, command):
    findings = command("doctor")["findings"]
    for device in (timerless, intel):
        assert any(f["level"] == "ok" and device.driver in f["text"] for f in findings)
    (note,) = (f for f in findings if "timer" in f["advice"])
    assert timerless.name in note["text"]
