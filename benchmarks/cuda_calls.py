"""Hold the CUDA driver's times against graph replay, and its calls against Triton's.

    python benchmarks/cuda_calls.py

Needs an NVIDIA GPU, torch and Triton. Replay is timed by the host's clock over long graphs of
calls through the runtime. It reuses one set of buffers, so it compares with cache="hot".
A call's cost is the host's time to queue it, with the device never far behind.
"""

import statistics
import tempfile
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

import workbench as wb
from workbench.runtime import Database

ADD = """
#pragma wb size n = 4096
#pragma wb tune BLOCK = 256, 128
#pragma wb in a[n], b[n]
#pragma wb out total[n]
#pragma wb launch grid = cdiv(n, BLOCK), block = BLOCK
#pragma wb expect total = a + b
__global__ void add(int n, const float *a, const float *b, float *total) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) total[i] = a[i] + b[i];
}
"""
#: On an H100 these take about 3, 5 and 100 µs.
SIZES = (600_000, 1_500_000, 23_000_000)
CALLS, ROUNDS = 500, 21


@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 256)], key=["n"])
@triton.jit
def triton_add(a, b, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


def tensors(n):
    return [torch.randn(n, device="cuda") for _ in range(3)]


def replayed_us(add, n):
    a, b, total = tensors(n)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(CALLS):
            add(a=a, b=b, total=total)
    rounds = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(4):
            graph.replay()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / (4 * CALLS) * 1e6)
    torch.testing.assert_close(total, a + b)
    return statistics.median(rounds)


def host_us(call):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main(db):
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}")
    for n in SIZES:
        best = wb.parse(ADD).at(n=n, cache="hot").tune(db=db, progress=False).best
        ours, replay = best.time_ms * 1000, replayed_us(Database(db).kernel("add"), n)
        print(f"n = {n}: workbench {ours:.2f} µs, replay {replay:.2f} µs, {ours / replay - 1:+.1%}")

    add, n = Database(db).kernel("add"), SIZES[0]
    a, b, total = tensors(n)
    calls = {
        "db.kernel": lambda: add(a=a, b=b, total=total),
        "Triton, autotuned": lambda: triton_add[lambda knobs: (-(-n // knobs["BLOCK"]),)](
            a, b, total, n
        ),
        "torch.add": lambda: torch.add(a, b, out=total),
    }
    for call in calls.values():
        total.zero_()
        call()
        torch.testing.assert_close(total, a + b)
    rounds = [[host_us(call) for call in calls.values()] for _ in range(ROUNDS)]
    for name, costs in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name:<18} {statistics.median(costs):5.1f} µs of the host's time a call")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "db.sqlite")
