"""Time the built-in `mx_flatmm` through the runtime, beside cuBLAS in fp16.

    python benchmarks/mx_flatmm.py [--cases FP8,FP4,16,28672,8192 ...] [--evals N] [--db FILE]

Needs an NVIDIA GPU, the extra `cuda` and torch. It times the winners that ship, or tunes first if
--evals is given. Both sides multiply the same quantised normal numbers, cuBLAS in their fp16 form,
and are checked against the product in double precision. Launches are queued behind a gate and then
run back to back, in alternating rounds, on enough copies of the weights in turn that none is in the
cache.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from bgmv import FLUSH_BYTES, Cuda, OpenCl

import workbench as wb
from workbench.matrix import microscaling as mx
from workbench.runtime import Database

CALLS, ROUNDS = 40, 7
#: The weights repeat after this many rows, which saves time in making them and none in reading.
PERIOD = 16 * 31
CASES = [
    *(f"{pair},16,28672,8192" for pair in ("FP8,FP4", "FP4,FP4", "FP6,FP6", "FP8,FP8", "FP4,FP8")),
    *(f"FP8,FP4,{m},28672,8192" for m in (1, 64, 512)),
    *("FP8,FP4,16,8192,28672", "FP8,FP4,16,4096,4096"),
]


def weights(n, k, format):
    """Pre-shuffled weights and their scales, and their values on the GPU."""
    quantised = mx.quantise(np.random.default_rng(0).standard_normal((PERIOD, k)) / 64, format)
    strips = np.arange(-(-n // 16)) % (PERIOD // 16)
    b, scales = (part[strips] for part in mx.preshuffle(*quantised, format))
    return b, scales, Cuda.up(mx.dequantise(*quantised, format))[Cuda.up(np.arange(n) % PERIOD)]


def copies(make, nbytes):
    return [make() for _ in range(FLUSH_BYTES // nbytes + 2)]


def cublas_calls(a, b):
    a, sets = a.half(), copies(b.half, 2 * b.numel())
    c = torch.mm(a, sets[0].T)
    return c.cpu(), [partial(torch.mm, a, sets[i % len(sets)].T, out=c) for i in range(CALLS)]


def own_calls(side, kernel, activations, b, scales):
    sets = copies(lambda: {"B": side.up(b), "B_scales": side.up(scales)}, b.nbytes)
    call = partial(kernel, **{name: side.up(array) for name, array in activations.items()})
    # Separate outputs, since pyopencl makes the host wait once an array has a dozen events.
    outputs = [call(**sets[0]) for _ in range(CALLS)]
    calls = [partial(call, C=c, **sets[i % len(sets)]) for i, c in enumerate(outputs)]
    return side.down(outputs[0]), calls


def compare(case, sides, evals, db):
    a_format, b_format, *sizes = case.split(",")
    m, n, k = map(int, sizes)
    at = {"A_DATA_TYPE": a_format, "B_DATA_TYPE": b_format, "m": m, "n": n, "k": k}
    codes, a_scales = mx.quantise(np.random.default_rng(1).standard_normal((m, k)), a_format)
    activations = {"A": mx.pack(codes, a_format), "A_scales": a_scales}
    b, b_scales, b_values = weights(n, k, b_format)
    values = Cuda.up(mx.dequantise(codes, a_scales, a_format)), b_values
    right = (values[0] @ values[1].T).cpu().numpy()

    entrants, notes = {"cuBLAS": (Cuda(), *cublas_calls(*values))}, {}
    for backend, side in sides.items():
        if evals:
            wb.load("mx_flatmm").at(at, device=backend).tune(evals=evals, db=db, progress=False)
        kernel = Database(db if db.exists() else None).kernel("mx_flatmm", side.target, **at)
        entrants[backend] = side, *own_calls(side, kernel, activations, b, b_scales)
        notes[backend] = f"{kernel.selection.device_match}, {kernel.selection.size_match}"
    for name, (_, result, _) in entrants.items():  # rounding to fp16 alone gives 2e-4
        assert np.linalg.norm(np.asarray(result) - right) < 1e-3 * np.linalg.norm(right), name

    rounds = [[side.train_us(calls) for side, _, calls in entrants.values()] for _ in range(ROUNDS)]
    peer, *times = (statistics.median(column) for column in zip(*rounds, strict=True))
    line = f"{a_format}×{b_format} m={m:<4} n={n:<5} k={k:<5} cuBLAS {peer:6.1f} µs"
    for (backend, note), us in zip(notes.items(), times, strict=True):
        rate = (b.nbytes + b_scales.nbytes) / us / 1000
        line += f" | {backend} {us:6.1f} µs {peer / us:.2f}× {rate:4.0f} GB/s ({note})"
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="A,B,m,n,k")
    parser.add_argument("--backends", nargs="+", default=["cuda", "opencl"])
    parser.add_argument("--evals", type=int, default=0, help="tune each case first")
    parser.add_argument("--db", type=Path, help="keep the winners here, and use those it has")
    given = parser.parse_args()
    sides = {backend: Cuda() if backend == "cuda" else OpenCl() for backend in given.backends}
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for case in given.cases:
            compare(case, sides, given.evals, given.db or Path(folder) / "db.sqlite")


if __name__ == "__main__":
    main()
