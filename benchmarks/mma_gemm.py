"""Time the built-in `mma_gemm` through the runtime beside cuBLAS.

    python benchmarks/mma_gemm.py [--backends cuda opencl] [--evals N] [--db db.sqlite]

Needs an NVIDIA GPU, the extra `cuda` and torch. It times the winners that ship, or those in the
database; with `--evals`, each problem is tuned first. Both sides get the same normal random
matrices and sum in float. They are timed by the host's clock over trains of calls, in alternating
rounds.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array
import torch
from gemm import ROUNDS, TRAIN_S, product, train_ms

import workbench as wb
from workbench.runtime import Database

TYPES = {"half": (torch.float16, np.float16), "bfloat16": (torch.bfloat16, ml_dtypes.bfloat16)}
#: T, TRANS_B, m, n, k
PROBLEMS = [
    *(("half", "no", n, n, n) for n in (1024, 2048, 4096, 8192)),
    ("bfloat16", "no", 4096, 4096, 4096),
    ("half", "yes", 4096, 4096, 4096),
    ("half", "no", 4095, 4095, 4095),
    ("half", "yes", 128, 14336, 4096),
]


def on_opencl(db, a, b, element, trans_b):
    name = torch.cuda.get_device_name()
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name == name)
    queue = cl.CommandQueue(cl.Context([device]))
    kernel = Database(db).kernel("mma_gemm", queue, TRANS_B=trans_b)
    bits = (x.view(torch.int16).cpu().numpy() for x in (a, b))
    a, b = (cl.array.to_device(queue, x.view(TYPES[element][1])) for x in bits)
    c = kernel(A=a, B=b)
    return torch.tensor(c.get().astype(np.float32)), lambda: kernel(A=a, B=b, C=c), queue.finish


def on_cuda(db, a, b, element, trans_b):
    kernel = Database(db).kernel("mma_gemm", "cuda", TRANS_B=trans_b)
    c = kernel(A=a, B=b)
    return c, lambda: kernel(A=a, B=b, C=c), torch.cuda.synchronize


def beside_cublas(element, trans_b, m, n, k, backends, db):
    dtype, turned = TYPES[element][0], trans_b == "yes"
    a, b = (torch.randn(s, device="cuda").to(dtype) for s in ((m, k), (n, k) if turned else (k, n)))
    factor = b.T if turned else b
    c = a @ factor
    sides = {"cuBLAS": (c, lambda: torch.mm(a, factor, out=c), torch.cuda.synchronize)}
    for backend in backends:
        sides[backend] = (on_cuda if backend == "cuda" else on_opencl)(db, a, b, element, trans_b)
    right = a.double() @ factor.double()
    for name, (result, _, _) in sides.items():  # one rounding of the result, and no more
        assert (result.cuda() - right).norm() < torch.finfo(dtype).eps / 2 * right.norm(), name

    count = math.ceil(TRAIN_S * 1000 / train_ms(*sides["cuBLAS"][1:], 10))
    rounds = [[train_ms(*calls, count) for _, *calls in sides.values()] for _ in range(ROUNDS)]
    times = [statistics.median(side) for side in zip(*rounds, strict=True)]
    rates = (
        f"{name} {2 * m * n * k / ms / 1e9:5.1f} TFLOP/s ({times[0] / ms:.2f}×)"
        for name, ms in zip(sides, times, strict=True)
    )
    print(f"{element:<8} TRANS_B={trans_b:<3} {f'{m}×{n}×{k}':<15}", *rates, sep="  ")


def expect(A, B, TRANS_B):
    return product(A, B.T if TRANS_B == "yes" else B)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backends", nargs="+", default=["cuda", "opencl"])
    parser.add_argument("--evals", type=int, help="tune each problem first")
    parser.add_argument("--db", type=Path, help="read winners here, and keep new ones")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.manual_seed(1)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        db = arguments.db or (Path(folder) / "db.sqlite" if arguments.evals else None)
        for problem in PROBLEMS:
            at = dict(zip(("T", "TRANS_B", "m", "n", "k"), problem, strict=True))
            for backend in arguments.backends if arguments.evals else ():
                tuned = wb.load("mma_gemm").at(at, device=backend, expect=expect)
                tuned.tune(evals=arguments.evals, db=db, progress=False)
            beside_cublas(*problem, arguments.backends, db)


if __name__ == "__main__":
    main()
