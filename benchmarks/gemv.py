"""Tune the built-in `gemv`, store it, and time it through the runtime beside cuBLAS.

    python benchmarks/gemv.py [--sizes 8192 16384] [--seconds 20]

Needs an NVIDIA GPU and torch. Both sides are timed by the host's clock over a long train of calls
that ends in a wait for the device, in alternating rounds, on matrices far larger than the cache.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import torch

import workbench as wb
from workbench.runtime import Database

CALLS, ROUNDS = 300, 11


def train_ms(call, finish):
    call()
    finish()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    finish()
    return (time.perf_counter() - start) / CALLS * 1000


def compare(n, seconds, db):
    study = wb.load("gemv").at(m=n, n=n).tune(seconds=seconds, db=db)
    print(study, flush=True)

    name = study.problem.device.name
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name == name)
    queue = cl.CommandQueue(cl.Context([device]))
    gemv = Database(db).kernel("gemv", queue)
    rng = np.random.default_rng(1)
    a, x = rng.standard_normal((n, n), np.float32), rng.standard_normal(n, np.float32)
    ours = {"A": cl.array.to_device(queue, a), "x": cl.array.to_device(queue, x)}
    ours["y"] = gemv(**ours)
    their_a, their_x = torch.from_numpy(a).cuda(), torch.from_numpy(x).cuda()
    their_y = torch.mv(their_a, their_x)
    right = (their_a.double() @ their_x.double()).cpu().numpy()
    for result in (ours["y"].get(), their_y.cpu().numpy()):
        np.testing.assert_allclose(result, right, rtol=0, atol=1e-5 * n**0.5)

    rounds = [
        (
            train_ms(lambda: gemv(**ours), queue.finish),
            train_ms(lambda: torch.mv(their_a, their_x, out=their_y), torch.cuda.synchronize),
        )
        for _ in range(ROUNDS)
    ]
    our_ms, their_ms = (statistics.median(side) for side in zip(*rounds, strict=True))
    gigabytes = (a.nbytes + 2 * x.nbytes) / 1e6
    return (
        f"{n:>6}²  workbench {our_ms:.4f} ms {gigabytes / our_ms:5.0f} GB/s   "
        f"cuBLAS {their_ms:.4f} ms {gigabytes / their_ms:5.0f} GB/s   {their_ms / our_ms:.3f}×"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[8192, 16384])
    parser.add_argument("--seconds", type=float, default=20, help="tuning time for each size")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "db.sqlite"
        lines = [compare(n, arguments.seconds, db) for n in arguments.sizes]
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}", *lines, sep="\n")


if __name__ == "__main__":
    main()
