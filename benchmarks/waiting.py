"""How long a user waits for a verdict, a winner and a slider, and what memory a study takes.

    python benchmarks/waiting.py [verdict] [winner] [slider] [memory]

The first three are meant for a GPU. Their workers are warm, and their build caches start empty.
"""

import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache

import psutil

import workbench as wb
from workbench.widgets.explorer import Explorer

ELEMENTWISE = """
#pragma wb size n = 1024
#pragma wb tune WG = 64, 128, 256
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x + np.tanh(x)
__kernel void k(int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = 2 * x[i] + tanh(x[i]);
}
"""


@cache
def warm_up():
    """A study of another kernel starts the workers."""
    wb.load("gemv").at(m=1000, n=1000).tune(evals=100, strategy="random", progress=False)


def verdict():
    """The kernel has been built, by a run at a smaller size."""
    template = wb.load("mma_gemm")
    assert template.at(m=2048, n=2048, k=2048).run().ok
    for seed, n in itertools.product(range(3), (4096, 8192)):
        problem, started = template.at(m=n, n=n, k=n, seed=seed), time.perf_counter()
        assert problem.run().ok
        print(f"run of mma_gemm at {n}³: {time.perf_counter() - started:.2f} s", flush=True)


def winner():
    """Each has options of its own, and so builds of its own."""
    for n, turned in ((4096, {}), (4096, {"TRANS_B": "yes"}), (8192, {"TRANS_A": "yes"})):
        problem, started = wb.load("mma_gemm").at(m=n, n=n, k=n, **turned), time.perf_counter()
        study = problem.tune(seconds=3, progress=False)
        assert study.promoted, study
        seconds = time.perf_counter() - started
        print(
            f"tune(seconds=3) at {n}³: {len(study.trials)} trials, a winner after {seconds:.1f} s"
        )


def slider():
    """From a move to its quick verdict, with a second's rest between moves. No setting repeats."""
    explorer, answered = Explorer(wb.load("gemv"), m=4096, n=4096, T="half"), threading.Event()
    explorer.listeners.append(lambda: explorer.scene().trial and answered.set())
    explorer.move()
    space, rng = explorer.wait().problem._spec.space, random.Random(0)
    waits = {"one step": [], "a jump": []}
    for kind in [*waits] * 12:
        scene, moves = explorer.scene(), []
        for name, values in space.knobs.items():
            ordered = sorted(values)
            for value in ordered:
                distance = abs(ordered.index(value) - ordered.index(scene.config[name]))
                config = scene.config | {name: value}
                is_new = config in space and not scene.ledger.current(config)
                moves += [{name: value}] * (is_new and (distance > 1) == (kind == "a jump"))
        time.sleep(1)
        started = time.perf_counter()
        explorer.move(rng.choice(moves))
        while explorer.scene().trial is None:
            answered.wait()
            answered.clear()
        waits[kind].append(1000 * (time.perf_counter() - started))
    explorer.close()
    for kind, own in waits.items():
        print(f"A slider, {kind}: median {statistics.median(own):.0f} ms, most {max(own):.0f} ms")


def peak_bytes(n):
    """Of a new process and its workers, with each shared page counted once."""
    code = f"import workbench as wb; assert wb.parse({ELEMENTWISE!r}).at(n={n}).tune().promoted"
    process, peak = psutil.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.05)
    assert process.returncode == 0
    return peak


def memory():
    small, large, buffers = peak_bytes(4096), peak_bytes(2**25), 2**28
    print(
        f"tune with 256 MiB of buffers peaks at {large / 2**20:,.0f} MiB, {large / buffers:.1f}× "
        f"the buffers; with next to none, at {small / 2**20:,.0f} MiB"
    )


def main():
    parts = {part.__name__: part for part in (memory, verdict, winner, slider)}
    chosen = [parts[name] for name in sys.argv[1:]] or parts.values()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in ("WORKBENCH_CACHE", "WORKBENCH_DB", "CUDA_CACHE_PATH"):
            os.environ[name] = f"{folder}/{name}"
        print(f"{wb.load('gemv').at().device}, {os.cpu_count()} cores")
        for part in chosen:
            if part is not memory:
                warm_up()
            part()


if __name__ == "__main__":
    main()
