"""Tune the built-in `gemv`, store it, and time it through the runtime beside cuBLAS.

    python benchmarks/gemv.py [--sizes 8192 16384] [--seconds 5]

Needs an NVIDIA GPU, the extra `cuda` and torch. All sides are timed by the host's clock over a
long train of calls that ends in a wait for the device, in alternating rounds, on matrices far
larger than the cache.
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


def on_opencl(db, name, a, x):
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name == name)
    queue = cl.CommandQueue(cl.Context([device]))
    gemv = Database(db).kernel("gemv", queue)
    arrays = {"A": cl.array.to_device(queue, a), "x": cl.array.to_device(queue, x)}
    y = gemv(**arrays)
    return y.get(), lambda: gemv(**arrays, y=y), queue.finish


def on_tensors(function, a, x):
    y = torch.empty(len(a), device="cuda")
    function(a, x, y)
    return y.cpu().numpy(), lambda: function(a, x, y), torch.cuda.synchronize


def compare(n, seconds, db):
    for backend in ("opencl", "cuda"):
        study = wb.load("gemv").at(m=n, n=n, device=backend).tune(seconds=seconds, db=db)
        print(study, flush=True)

    rng = np.random.default_rng(1)
    a, x = rng.standard_normal((n, n), np.float32), rng.standard_normal(n, np.float32)
    tensors = torch.from_numpy(a).cuda(), torch.from_numpy(x).cuda()
    gemv = Database(db).kernel("gemv", "cuda")
    sides = {
        "cuBLAS": on_tensors(lambda a, x, y: torch.mv(a, x, out=y), *tensors),
        "workbench, OpenCL": on_opencl(db, study.problem.device.name, a, x),
        "workbench, CUDA": on_tensors(lambda a, x, y: gemv(A=a, x=x, y=y), *tensors),
    }
    right = (tensors[0].double() @ tensors[1].double()).cpu().numpy()
    for result, _, _ in sides.values():
        np.testing.assert_allclose(result, right, rtol=0, atol=1e-5 * n**0.5)

    rounds = [[train_ms(*calls) for _, *calls in sides.values()] for _ in range(ROUNDS)]
    times = [statistics.median(side) for side in zip(*rounds, strict=True)]
    megabytes = (a.nbytes + 2 * x.nbytes) / 1e6
    return "\n".join(
        f"{n:>6}²  {name:<18} {ms:.4f} ms {megabytes / ms:5.0f} GB/s  {times[0] / ms:.3f}×"
        for name, ms in zip(sides, times, strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[8192, 16384])
    parser.add_argument(
        "--seconds", type=float, default=5, help="tuning time for each size and driver"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "db.sqlite"
        lines = [compare(n, arguments.seconds, db) for n in arguments.sizes]
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}", *lines, sep="\n")


if __name__ == "__main__":
    main()
