"""A baseline's time beside the replay of a graph that torch captured, in one run.

    python benchmarks/baselines.py

Needs an NVIDIA GPU, the extra `cuda` and torch. The graph holds many calls on operands that
together are far larger than the cache, as the cold mode has them.
"""

import statistics

import torch

import workbench as wb

ADD = """
#include <workbench/portable.h>
#pragma wb size n = 1048576
#pragma wb in a[n], b[n]
#pragma wb out c[n]
#pragma wb launch global = cdiv(n, 256) * 256, local = 256
#pragma wb expect c = a + b
#pragma wb baseline torch = torch.add(a, b)
__kernel void add(int n, __global const float *a, __global const float *b, __global float *c) {
    const int i = get_global_id(0);
    if (i < n) c[i] = a[i] + b[i];
}
"""
ROUNDS, OPERAND_BYTES = 21, 1 << 29


def replay_ms(function, shape, dtype):
    each = 2 * torch.empty(shape, dtype=dtype).nbytes
    pairs = torch.rand(max(OPERAND_BYTES // each, 4), 2, *shape, device="cuda").sub_(0.5).to(dtype)
    function(*pairs[0])
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = [function(*pair) for pair in pairs]
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(ROUNDS):
        graph.replay()  # which keeps the card busy while the timed one is queued
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / len(results))
    return statistics.median(times)


def main():
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    product, n = wb.load("mma_gemm"), 2048
    cases = {
        "cuBLAS, fp16, 2048³": (product.at(m=n, n=n, k=n), torch.mm, (n, n), torch.float16),
        "add, 2²⁰ floats": (wb.parse(ADD).at(), torch.add, (1 << 20,), torch.float32),
    }
    for name, (problem, *call) in cases.items():
        (baseline,) = problem.baselines()
        assert baseline.time_ms, baseline
        ours, graph = 1000 * baseline.time_ms, 1000 * replay_ms(*call)
        print(f"{name:<22} {ours:8.2f} µs, replay {graph:8.2f} µs: {ours / graph - 1:+.1%}")


if __name__ == "__main__":
    main()
