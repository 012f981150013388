"""From a template to production, through the vendor's bindings. Both drivers run these."""

import os
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, DeviceError, InputError
from workbench.runtime.discovery import find_device, open_queue, present_devices

pytestmark = pytest.mark.stand_in
DRIVER = "hip" if "ROCM_PATH" in os.environ else "cuda"
#: It needs constants, a struct with a pointer, scratch memory that is cleared, and two launches.
SUMS = """
#pragma wb size n = 1000
#pragma wb tune WG = 64, 128
#pragma wb in x[n], w[2]
#pragma wb scratch total[1]
#pragma wb init total = 0
#pragma wb out y[n]
#pragma wb arg given = dict(x=x, n=n)
#pragma wb launch add: grid = cdiv(n, WG), block = WG, shared = 4 * WG
#pragma wb launch scale: grid = cdiv(n, WG), block = WG
#pragma wb expect y = w[0] * x + w[1] * x.sum()
struct Given { const float *x; int n; };
__constant__ float w[2];
__global__ void add(Given given, float *total) {
    extern __shared__ float part[];
    const int i = blockIdx.x * WG + threadIdx.x;
    part[threadIdx.x] = i < given.n ? given.x[i] : 0;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < WG && !threadIdx.x; ++k) sum += part[k];
    if (!threadIdx.x) atomicAdd(total, sum);
}
__global__ void scale(Given given, const float *total, float *y) {
    const int i = blockIdx.x * WG + threadIdx.x;
    if (i < given.n) y[i] = w[0] * given.x[i] + w[1] * *total;
}"""


def test_a_study_stores_a_winner_that_serves_on_both_cards():
    study = wb.parse(SUMS, name="sums").at().tune(seconds=60)
    assert (study.problem.device.backend, study.state) == (DRIVER, "done")
    assert study.best.time_ms > 0
    x, w = np.arange(1000, dtype=np.float32), np.float32([2, 1])
    kernels = [Database().kernel("sums", card) for card in present_devices([DRIVER])]
    assert [list(kernel(x=x, w=w)) for kernel in kernels * 2] == [list(2 * x + x.sum())] * 4


def test_a_wrong_kernel_gets_no_time():
    trial = wb.parse(SUMS.replace("k < WG", "k < WG - 1")).at().run()
    assert (trial.status, trial.time_ms) == ("wrong", None)


def test_too_much_memory_is_an_error_that_says_so():
    with pytest.raises(DeviceError, match=r"Allocating 1,099,511,627,776 bytes.*(?i:out_?of)"):
        open_queue(DRIVER).allocate(1 << 40)


@pytest.mark.parametrize("library", ["hip", "cuda"])
def test_torchs_devices_and_tensors_go_to_the_driver_that_it_was_built_for(monkeypatch, library):
    from workbench.runtime.backends.streams import arrays

    torch = ModuleType("torch")
    torch.version = SimpleNamespace(hip="6.3" if library == "hip" else None)
    torch.Tensor, torch._C = type("Tensor", (), {}), None
    device = type("device", (), {"__module__": "torch", "type": "cuda", "index": 1})()
    monkeypatch.setitem(sys.modules, "torch", torch)
    arrays._family.cache_clear()
    if library == DRIVER:
        assert find_device(device) == present_devices([DRIVER])[1]
    else:
        with pytest.raises((DeviceError, InputError), match=library.upper()):
            find_device(device)
        with pytest.raises(InputError, match=f"isn't built for {DRIVER.upper()}"):
            open_queue(DRIVER).borrow("x", torch.Tensor())
