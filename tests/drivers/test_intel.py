"""Intel's driver for CPUs: a second compiler, and stricter about what keeps a context alive."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import workbench as wb
from workbench.runtime import Database, InputError
from workbench.runtime.backends.opencl.discovery import handle_of
from workbench.template.definition import built_in_names

pytestmark = pytest.mark.drivers

#: Small, and no multiple of any tile.
SIZES = {"m": 67, "n": 131, "k": 96}


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_is_right_and_has_a_time(intel, name):
    template = wb.load(name)
    sizes = {} if name == "bgmv" else SIZES
    own = {size: sizes[size] for size in template._definition.plan.names("size") if size in sizes}
    trial = template.at(own, device=intel).run()
    assert trial.ok, trial.outcome()
    assert trial.time_ms > 0


def test_a_winner_is_found_and_served(intel):
    assert wb.load("gemv").at(m=64, n=96, device=intel).tune(evals=2).promoted
    a, x = np.ones((64, 96), np.float32), np.arange(96, dtype=np.float32)
    context = cl.Context([handle_of(intel)])
    queue = cl.CommandQueue(context)
    with Database() as database:
        assert database.lookup("gemv", intel, m=64, n=96).device_match == "device"
        y = np.zeros(64, np.float32)
        np.testing.assert_array_equal(database.kernel("gemv", intel)(A=a, x=x, y=y), a @ x)
        arrays = {name: cla.to_device(queue, v) for name, v in {"A": a, "x": x, "y": y}.items()}
        np.testing.assert_array_equal(database.kernel("gemv", queue)(**arrays).get(), a @ x)


def test_a_queue_whose_context_was_dropped_is_refused(intel):
    queue = cl.CommandQueue(cl.Context([handle_of(intel)]))
    with Database() as database, pytest.raises(InputError, match=r"Keep the pyopencl\.Context"):
        database.kernel("gemv", queue)
