"""The search as it runs on a GPU, for which a CPU stands in."""

import os

import workbench as wb
from workbench.tuning.workers.device import workers_for

SCALE = """
#pragma wb size n = 256
#pragma wb tune WG = 1..64:x2
#pragma wb tune FACTOR = 2, 3
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
#pragma wb expect y = 2 * x
__kernel void k(__global const float *x, __global float *y) {
    y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
}
"""


def test_every_result_is_told_once_and_the_builders_yield(cpu):
    told, device = [], cpu._replace(type="GPU")

    class Listener(wb.Strategy):
        def ask(self):
            self.waiting = getattr(self, "waiting", iter(self.space))
            return next(self.waiting, None)

        def tell(self, config, time_ms):
            told.append((config, time_ms))

    problem = wb.parse(SCALE).at(device=device)
    study = problem.tune(strategy=Listener, evals=12, promote=False, progress=False)
    assert problem.device.type == "GPU"
    assert told == [(trial.config, trial.time_ms) for trial in study.trials]
    assert [trial.ok for trial in study.trials] == [c["FACTOR"] == 2 for c, _ in told]
    assert len({str(config) for config, _ in told}) == 12
    builder = workers_for(device).builders._idle.take()
    assert os.getpriority(os.PRIO_PROCESS, builder._process.pid) > os.nice(0)
    builder.close()
