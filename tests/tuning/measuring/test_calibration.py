"""A timer that doesn't keep time gives no time, and takes nothing from a verdict."""

import math
import os
from pathlib import Path

import pytest

import workbench as wb
from workbench.tuning.measuring.calibration import timer_fault
from workbench.tuning.workers.device import close_workers
from workbench.widgets.explorer import Explorer
from workbench.widgets.headline import headline

TWICE = """
#pragma wb size n = 64
#pragma wb tune WG = 8, 16
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
    if (get_global_id(0) < n) y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""
#: Makes every new process count as Apple's driver does.
APPLE = """
import pyopencl as cl
class Profile:
    def __init__(self, event):
        self.start = event.get_profiling_info(cl.profiling_info.START) * 3 // 125
        self.end = event.get_profiling_info(cl.profiling_info.END) * 3 // 125
cl.Event.profile = property(Profile)
"""


def run(reported, overhead_ms=0.1, most_steps=math.inf):
    def clock(steps):
        true_ms = 4e-6 * min(steps, most_steps)
        return reported(true_ms), true_ms + overhead_ms

    return clock


@pytest.mark.parametrize(
    "clock", [run(float), run(float, overhead_ms=200), run(float, 0.5, most_steps=65535)]
)
def test_a_true_timer_is_believed_however_long_a_launch_waits(clock):
    assert timer_fault(clock) == ""


@pytest.mark.parametrize("most_steps", [math.inf, 65535])
@pytest.mark.parametrize("factor", [0, 1e-6, 3 / 125, 2, 1000, -1, math.nan])
def test_a_timer_at_another_pace_is_not(factor, most_steps):
    assert "for a run that took" in timer_fault(run(lambda ms: factor * ms, 0.1, most_steps))


@pytest.fixture
def apple(tmp_path, monkeypatch):
    """Call it to spoil the timer of the workers that start from then on."""

    def spoil():
        (tmp_path / "sitecustomize.py").write_text(APPLE)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        close_workers()

    yield spoil
    close_workers()


@pytest.mark.slow
def test_no_way_of_tuning_stores_a_winner_without_a_time(apple, cpu):
    apple()
    template = wb.parse(TWICE)
    problem = template.at(device=cpu)
    trial = problem.run()
    assert (trial.status, trial.time_ms, trial.spread_ms, trial.depth) == ("ok", None, None, "full")
    assert "timer is implausible" in trial.outcome()
    for _ in range(2):
        study = problem.tune()
        assert (study.best, study.promoted) == (None, False)
        assert not any(trial.reused for trial in study.trials)
        assert f"WG=8 was right. {study.trials[0].message}" in study.summary()
    assert "timer" in problem.save(WG=16)
    (result,) = template.sweep(n=[128], device=cpu).results
    assert result.best is None
    assert "timer" in result.message
    with pytest.raises(wb.WorkbenchError, match="timed nowhere"):
        template.crossover("WG=8", "WG=16", by="n", n=[64, 128], device=cpu)
    explorer = Explorer(template, device=cpu)
    explorer.move()
    shown = headline(explorer.wait())
    explorer.close()
    assert "timer is implausible" in shown
    assert "wb-time" not in shown


@pytest.mark.slow
def test_a_stored_winner_stays_and_is_still_checked(apple, cpu):
    Path("twice.cl").write_text(TWICE)
    problem = wb.load("twice.cl").at(device=cpu)
    assert problem.tune().promoted
    apple()
    study = problem.tune()
    assert (study.best, study.promoted) == (None, False)
    (finding,) = wb.verify("twice", device=cpu)
    assert (finding.status, finding.time_ms) == ("ok", None)
    assert "timer" in finding.message
