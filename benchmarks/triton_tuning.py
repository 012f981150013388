"""Tune one file's 48 configurations with `triton.autotune` and with the workbench.

    python benchmarks/triton_tuning.py [--size 4096]

Needs an NVIDIA GPU, the extras `cuda` and `triton`, and torch.

Each run is a new process with empty build caches. "Whole process" starts before the interpreter.
"Tuning alone" is Triton's first call, and for the workbench a study in a process that has tuned
another kernel. Only the workbench checks results, and its times include the database. Both winners
are then timed again by one method, and so is the host's cost of a warm call.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNEL = Path(__file__).with_name("triton_product.py")
OTHER = """
#pragma wb size n = 65536
#pragma wb tune BLOCK = 128..4096:x2
#pragma wb tune num_warps = 1, 2, 4, 8
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch twice: grid = cdiv(n, BLOCK)
#pragma wb expect y = 2 * x
import triton
import triton.language as tl

@triton.jit
def twice(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)
"""


def operands(n):
    import torch

    return [torch.randn(n, n, device="cuda", dtype=torch.float16) for _ in range(3)]


def grid(n):
    return lambda knobs: (-(-n // knobs["BM"]) * -(-n // knobs["BN"]),)


def with_triton(n):
    import torch
    from triton_product import product

    arrays = operands(n)
    began = time.time()
    product[grid(n)](*arrays, n, n, n)
    torch.cuda.synchronize()
    return {"began": began, "ended": time.time(), "winner": product.best_config.all_kwargs()}


def with_workbench(n, warm=False):
    import workbench as wb

    if warm:
        wb.parse(OTHER).at(device="cuda").tune(progress=False)
    began = time.time()
    study = wb.load(KERNEL).at(m=n, n=n, k=n, device="cuda").tune(progress=False)
    ended = time.time()
    assert len({str(trial.config) for trial in study.trials}) == 48, study
    return {"began": began, "ended": ended, "winner": dict(study.best.config)}


SIDES = {"triton": with_triton, "cold": with_workbench, "warm": lambda n: with_workbench(n, True)}


def in_new_process(side, n, folder):
    places = {name: f"{folder}/{side}-{name}" for name in ("TRITON_CACHE_DIR", "WORKBENCH_CACHE")}
    places["WORKBENCH_DB"] = f"{folder}/{side}.sqlite"
    command = [sys.executable, __file__, "--side", side, "--size", str(n)]
    started = time.time()
    result = json.loads(subprocess.check_output(command, env=os.environ | places))
    result["whole"], result["alone"] = (result["ended"] - at for at in (started, result["began"]))
    return result


def host_us(call):
    import torch

    def train():
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(100):
            call()
        return 1e4 * (time.perf_counter() - began)

    return statistics.median(train() for _ in range(11))


def compare(n, folder):
    results = {side: in_new_process(side, n, folder) for side in SIDES}

    import torch
    import triton
    from triton_product import CONFIGS, product

    from workbench.runtime import Database

    A, B, C = operands(n)
    product.configs = [c for c in CONFIGS if c.all_kwargs() == results["triton"]["winner"]]
    ours = Database(f"{folder}/cold.sqlite").kernel(KERNEL.stem)
    calls = {"triton": lambda: product[grid(n)](A, B, C, n, n, n)}
    calls["cold"] = lambda: ours(A=A, B=B, C=C)
    for call in calls.values():
        C.zero_()
        call()
        torch.testing.assert_close(C, A @ B, rtol=2e-3, atol=0.1)
    rounds = [[triton.testing.do_bench(call, rep=30) for call in calls.values()] for _ in range(7)]

    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, {os.cpu_count()} cores")
    for title, key, side in (("Whole process", "whole", "cold"), ("Tuning alone", "alone", "warm")):
        theirs, own = results["triton"][key], results[side][key]
        print(f"{title}: Triton {theirs:.1f} s, the workbench {own:.1f} s, {theirs / own:.2f}×")
    for (side, call), times in zip(calls.items(), zip(*rounds, strict=True), strict=True):
        name, winner = "Triton" if side == "triton" else "The workbench", results[side]["winner"]
        print(f"{name}: {statistics.median(times):.4f} ms, {host_us(call):.1f} µs a call, {winner}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(SIDES[options.side](options.size)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.size, scratch)
