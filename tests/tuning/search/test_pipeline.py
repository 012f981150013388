"""What the pipeline promises: timings to themselves, none twice, none impossible, and a seed."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise

import pytest

import workbench as wb
from workbench.inspection.targets import device_for
from workbench.runtime.discovery import open_queue
from workbench.tuning.local import LocalRunner
from workbench.tuning.measuring.measurer import Measurer
from workbench.tuning.workers import locks
from workbench.tuning.workers.device import DeviceWorkers, workers_for

#: A and B change only the launch, so there is a single build.
TWICE = """
#pragma wb size n = 64
#pragma wb tune A = 1..12
#pragma wb tune B = 1..12
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n + 12 * A + B, local = 1
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = 2 * x[i];
}
"""
#: Each process times kernels through a measurer of its own, and prints when each sample ran.
TIMER = """
import sys, time
from pathlib import Path
import workbench as wb
from workbench.runtime.discovery import open_queue
from workbench.tuning.measuring import measurer as module

module.printed = str  # only a worker's output is a file that can be read back
own = wb.load("twice.cl").at()._runner
candidate, case = own.candidate(own.spec.space.default), own.prepare()
queue = open_queue(own.spec.device)
measurer, real, key = module.Measurer(queue, lambda *_: None, print), queue._time, case.key
measurer.install(key, case.input_set, case.judge.bounds)
measurer.check(key, candidate, module.Conditions())

def timed(*arguments):
    start = time.monotonic()
    time.sleep(0.002)
    result = real(*arguments)
    print(start, time.monotonic())
    return result

queue._time = timed
Path(sys.argv[1]).touch()
while not Path(sys.argv[2]).exists():
    time.sleep(0.001)
for _ in range(3):
    measurer.measure(key, candidate, False, None)
    measurer.race(key, [candidate], False)
"""


def test_two_processes_never_time_on_one_device_at_once(python, tmp_path):
    (tmp_path / "twice.cl").write_text(TWICE)
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda names: python("-c", TIMER, *names), ("ab", "ba")))
    spans = sorted(tuple(map(float, line.split())) for line in "".join(outputs).splitlines())
    assert all(outputs)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_a_build_waits_while_a_cpu_is_timed(cpu):
    own = wb.parse(TWICE + "#define UNSEEN 1").at(device=cpu)._runner
    own.build(own.spec.space.default).result()  # so that a builder is warm
    own = wb.parse(TWICE + "#define UNSEEN 2").at(device=cpu)._runner
    with locks.exclusive(locks.lock_name(cpu)):
        build = own.build(own.spec.space.default)
        with pytest.raises(TimeoutError):
            build.result(1)
    assert build.result().kernels


@pytest.mark.filterwarnings("ignore::workbench.TemplateWarning")
def test_identical_binaries_are_timed_once(monkeypatch):
    calls, real = [], DeviceWorkers.call

    def counted(workers, case, method, *arguments, **settings):
        calls.append(method)
        return real(workers, case, method, *arguments, **settings)

    monkeypatch.setattr(DeviceWorkers, "call", counted)
    text = TWICE.replace("A = 1..12", "A = 1, 2").replace("B = 1..12", "B = 1")
    text += "#pragma wb tune UNUSED = 0, 1, 2"
    study = wb.parse(text).at(cache="hot").tune(promote=False)
    assert [trial.status for trial in study.trials] == ["ok"] * 6
    assert calls.count(Measurer.measure) == len({trial.samples for trial in study.trials}) == 2


@pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed")
def test_sources_that_differ_but_compile_alike_are_twins():
    text = TWICE.replace("2 * x[i]", "(K < 2 ? 2 : 3) * x[i]") + "#pragma wb tune K = 0..2"
    template = wb.parse(f"#include <workbench/portable.h>{text}")
    own = template.at(device=device_for("sm_90"))._runner
    trials = [own.built({"A": 1, "B": 1, "K": k})[0] for k in range(3)]
    assert trials[0].fingerprint == trials[1].fingerprint != trials[2].fingerprint


@pytest.mark.parametrize("reported", [0.0, -1.0, 1e-12, 1e9, float("nan")])
def test_an_impossible_time_never_wins(monkeypatch, device, reported):
    """The measurer runs in this process, where its timer can be made to lie about A=2."""
    queue = open_queue(device)
    real = queue._time
    measurer = Measurer(queue, lambda *_: None, lambda *question: current[0].ruling(*question))
    current = []

    def call(workers, case, method, candidate, *arguments, **settings):
        lies = method is Measurer.measure and candidate.calls[0][1][0] == 64 + 24 + 1
        queue._time = (lambda *_: reported) if lies else real
        current[:] = [case]
        measurer.install(case.key, case.input_set, case.judge.bounds)
        return method(measurer, case.key, candidate, *arguments)

    monkeypatch.setattr(DeviceWorkers, "call", call)
    monkeypatch.setattr("workbench.tuning.measuring.measurer.printed", str)
    text = TWICE.replace("A = 1..12", "A = 1, 2").replace("B = 1..12", "B = 1")
    study = wb.parse(text).at(cache="hot").tune(promote=False)
    assert study.best.config == {"A": 1, "B": 1}
    liar = study.trials[1]
    assert (liar.status, liar.time_ms) == ("ok", None)
    assert "impossible" in liar.message


def test_a_seed_repeats_a_studys_choices_given_the_same_results(monkeypatch, tmp_path, cpu):
    def measure(runner, trial, *_):
        time_ms = 1 + (trial.config["A"] - 8) ** 2 + (trial.config["B"] - 3) ** 2
        return replace(trial, status="ok", samples=(time_ms,) * 3)

    monkeypatch.setattr(LocalRunner, "measure", measure)
    problem = wb.parse(TWICE).at(cache="hot", device=cpu)

    def choices(seed, db):
        study = problem.tune(evals=24, seed=seed, db=tmp_path / db, promote=False)
        return [trial.config for trial in study.trials]

    assert choices(7, "first") == choices(7, "again") != choices(8, "other")


@pytest.mark.slow
def test_on_a_gpu_every_result_is_told_once_and_the_builders_yield(cpu):
    """A CPU stands in for it."""
    told, device = [], cpu._replace(type="GPU")

    class Listener(wb.Strategy):
        def ask(self):
            self.waiting = getattr(self, "waiting", iter(self.space))
            return next(self.waiting, None)

        def tell(self, config, time_ms):
            told.append((config, time_ms))

    problem = wb.parse(TWICE.replace("2 * x[i]", "(2 + B % 2) * x[i]")).at(device=device)
    study = problem.tune(strategy=Listener, evals=12, promote=False, progress=False)
    assert told == [(trial.config, trial.time_ms) for trial in study.trials]
    assert [trial.ok for trial in study.trials] == [c["B"] % 2 == 0 for c, _ in told]
    assert len({str(config) for config, _ in told}) == 12
    builder = workers_for(device).builders._idle.take()
    assert os.getpriority(os.PRIO_PROCESS, builder._process.pid) > os.nice(0)
    builder.close()
