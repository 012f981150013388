"""Tune the matrix-vector routines, then time them beside cuBLAS, CLBlast and a plain copy.

    python benchmarks/matrix_vector.py [--evals 60] [--tune cuda opencl] [--only gemv] [--db PATH]

Needs an NVIDIA GPU, the extra `cuda` and torch, which reaches cuBLAS's gemv only. CLBlast is timed
where libclblast.so.1 is found. `--evals 0` times the shipped winners, or the defaults.

All sides run in fp32 on the same numbers, and their results are compared. Each is timed by device
events around a train of calls, in alternating rounds. Large copies run first, to give the host a
head start, and the calls rotate through matrices that together far exceed the cache.
"""

import argparse
import ctypes
import itertools
import math
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl
import torch

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.values import describe

SHAPES = [(8192, 8192), (16384, 16384), (4096, 11008), (256, 131072), (131072, 256)]
BAND = {"m": 131072, "n": 131072, "kl": 64, "ku": 64}
CASES = [
    *(("gemv", {"m": m, "n": n, "TRANS": t}) for t in ("no", "yes") for m, n in SHAPES),
    *((name, {"n": 16384}) for name in ("symv", "spmv", "trmv")),
    ("gbmv", BAND),
]
POOL, LONGEST = 1 << 28, 131072  # floats
CALLS, ROUNDS, HEAD_START = 12, 5, 12


def geometry(name, at):
    """A's shape, how many of its elements count, and the lengths of x and y."""
    n = at["n"]
    m, triangle = at.get("m", n), n * (n + 1) // 2
    lengths = (m, n) if at.get("TRANS") == "yes" else (n, m)
    if name == "gbmv":
        width = at["kl"] + at["ku"] + 1
        corners = sum(k * (k + 1) // 2 for k in (at["kl"], at["ku"]))
        return (m, width), m * width - corners, *lengths
    shape = (triangle,) if name == "spmv" else (m, n)
    return shape, m * n if name == "gemv" else triangle, *lengths


class Cuda:
    """Operands as torch tensors."""

    def __init__(self):
        self.pool = torch.randn(POOL, device="cuda")
        self.x = torch.randn(LONGEST, device="cuda")
        self._spare = torch.empty_like(self.pool)

    def matrix(self, start, shape):
        return self.pool[start : start + math.prod(shape)].view(shape)

    def vector(self, length):
        return self.x[:length].clone()

    def read(self, vector):
        return vector.cpu().numpy()

    def copy(self):
        self._spare.copy_(self.pool)

    def seconds(self, calls):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for call in [*[self.copy] * HEAD_START, start.record, *calls, end.record]:
            call()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / len(calls)


class OpenCL:
    """The same operands as OpenCL buffers."""

    def __init__(self, device, pool, x):
        context = cl.Context([device])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(context, properties=profiling)
        self.pool, self.x = self._upload(pool), x
        self._spare = cl.Buffer(context, cl.mem_flags.READ_WRITE, pool.nbytes)

    def _upload(self, array):
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, array.nbytes)
        cl.enqueue_copy(self.queue, buffer, array)
        return buffer

    def matrix(self, start, shape):
        return self.pool.get_sub_region(4 * start, 4 * math.prod(shape))

    def vector(self, length):
        return self._upload(self.x[:length])

    def read(self, vector):
        cl.enqueue_copy(self.queue, array := np.empty(vector.size // 4, np.float32), vector)
        return array

    def seconds(self, calls):
        for _ in range(HEAD_START):
            start = cl.enqueue_copy(self.queue, self._spare, self.pool)
        self.queue.flush()
        for call in calls:
            call()
        end = cl.enqueue_copy(self.queue, self._spare, self.pool, byte_count=4)
        end.wait()
        return (end.profile.start - start.profile.end) / 1e9 / len(calls)


def clblast(library, queue, name, at, A, x, y=None):
    """One row-major call of CLBlast's C interface, on the upper triangle where there is one."""
    size, one, zero = ctypes.c_size_t, ctypes.c_float(1), ctypes.c_float(0)
    m, n, kl, ku = (size(at.get(key, 0)) for key in ("m", "n", "kl", "ku"))
    trans, upper, non_unit, row_major = 112 if at.get("TRANS") == "yes" else 111, 121, 131, 101
    a = ctypes.c_void_p(A.int_ptr), size(0)
    x, y = ((ctypes.c_void_p(v.int_ptr), size(0), size(1)) for v in (x, y or x))
    arguments = {
        "gemv": (trans, m, n, one, *a, n, *x, zero, *y),
        "gbmv": (trans, m, n, kl, ku, one, *a, size(kl.value + ku.value + 1), *x, zero, *y),
        "symv": (upper, n, one, *a, n, *x, zero, *y),
        "spmv": (upper, n, one, *a, *x, zero, *y),
        "trmv": (upper, trans, non_unit, n, *a, n, *x),
    }[name]
    handle = ctypes.byref(ctypes.c_void_p(queue.int_ptr))
    if status := getattr(library, f"CLBlastS{name}")(row_major, *arguments, handle, None):
        raise RuntimeError(f"CLBlast's {name} returned {status}")


def cublas(at, A, x, y):
    torch.mv(A.T if at["TRANS"] == "yes" else A, x, out=y)


def compare(name, at, sides):
    """Each side's GB/s. A side is an owner of operands and a function of A, x and y."""
    shape, stored, x_length, y_length = geometry(name, at)
    room = -(-math.prod(shape) // 1024) * 1024

    def train(owner, function):
        starts = itertools.cycle(range(0, POOL - room + 1, room))
        for start in itertools.islice(starts, CALLS):
            vectors = {"x": x_length} | ({} if name == "trmv" else {"y": y_length})
            operands = {key: owner.vector(length) for key, length in vectors.items()}
            yield partial(function, A=owner.matrix(start, shape), **operands)

    results = []
    for owner, function in sides.values():
        (call := next(train(owner, function)))()
        results.append(owner.read(call.keywords.get("y", call.keywords["x"])))
        np.testing.assert_allclose(results[-1], results[0], rtol=0, atol=1e-4 * x_length**0.5)
    rounds = [
        [owner.seconds(list(train(owner, function))) for owner, function in sides.values()]
        for _ in range(ROUNDS)
    ]
    times = map(statistics.median, zip(*rounds, strict=True))
    return {side: 4 * stored / time / 1e9 for side, time in zip(sides, times, strict=True)}


def report(cases, db):
    cuda, card = Cuda(), torch.cuda.get_device_name()
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name == card)
    opencl = OpenCL(device, cuda.read(cuda.pool), cuda.read(cuda.x))
    copy = 8 * POOL / statistics.median(cuda.seconds([cuda.copy] * 4) for _ in range(ROUNDS)) / 1e9
    try:
        library = ctypes.CDLL("libclblast.so.1")
    except OSError:
        library = None
    print(f"{card}, torch {torch.__version__}. A copy moves {copy:.0f} GB/s, read plus written.")
    print("GB/s of the stored matrix; in brackets, against cuBLAS, or else against the copy.")
    database, ratios = Database(db), {"CUDA": [], "OpenCL": []}
    for name, at in cases:
        kernels = {"CUDA": database.kernel(name, "cuda", **at)}
        kernels["OpenCL"] = database.kernel(name, opencl.queue, **at)
        sides = {"cuBLAS": (cuda, partial(cublas, at))} if name == "gemv" else {}
        sides |= {"CUDA": (cuda, kernels["CUDA"]), "OpenCL": (opencl, kernels["OpenCL"])}
        if library:
            sides["CLBlast"] = opencl, partial(clblast, library, opencl.queue, name, at)
        rates = compare(name, at, sides)
        peer = rates.get("cuBLAS", copy)
        cells = (f"{side} {rate:.0f} ({rate / peer:.2f})" for side, rate in rates.items())
        print(f"{name} {describe(at)}:", *cells, sep="  ")
        for side, kernel in kernels.items():
            found = kernel.selection
            print(f"    {side}, {found.device_match}: {describe(found.config)}", flush=True)
            ratios[side] += [rates[side] / peer] * (name == "gemv")
    for side, own in ratios.items():
        if own:
            mean = statistics.geometric_mean(own)
            print(f"gemv on {side} against cuBLAS: geometric mean {mean:.3f}, least {min(own):.3f}")


def tune(cases, backend, evals, db):
    for name in dict(cases):
        shapes = [at for routine, at in cases if routine == name]
        settings = {"evals": evals, "first_evals": evals, "db": db, "progress": False}
        print(wb.load(name).sweep(shapes=shapes, device=backend, **settings), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--evals", type=int, default=60, help="for each problem and driver")
    parser.add_argument("--tune", nargs="+", default=["cuda", "opencl"], help="the drivers")
    parser.add_argument("--only", nargs="+", default=list(dict(CASES)), choices=list(dict(CASES)))
    parser.add_argument("--db", type=Path, help="keep the winners here")
    given = parser.parse_args()
    cases = [case for case in CASES if case[0] in given.only]
    with tempfile.TemporaryDirectory() as folder:
        db = given.db or Path(folder) / "db.sqlite"
        for backend in given.tune if given.evals else ():
            tune(cases, backend, given.evals, db)
        db.touch()
        report(cases, db)


if __name__ == "__main__":
    main()
