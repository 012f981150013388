"""Tune the built-in `gemm` and its crossover, and time it through the runtime beside cuBLAS.

    python benchmarks/gemm.py [--backends cuda opencl] [--shortlist] [--db db.sqlite]

Needs an NVIDIA GPU, the extra `cuda` and torch. First the crossover is measured at square sizes
from 64 to 4096, which also stores their winners. Then those are timed beside cuBLAS in true fp32,
by the host's clock over trains of calls, in alternating rounds. Last, the rule is put to the test
at sizes that it has not seen: its choice races the other route's nearest best.
"""

import argparse
import math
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

ROUTES = ("direct", "indirect")
ROUNDS, TRAIN_S = 7, 0.04
KNOBS = ("BM", "BN", "BK", "TM", "TN")
TILES = [
    *((16, 32, 32, 4, 4), (32, 32, 16, 4, 4), (32, 32, 32, 4, 4), (32, 64, 32, 4, 4)),
    *((64, 64, 16, 4, 4), (64, 64, 16, 8, 4), (128, 64, 16, 8, 4), (64, 128, 16, 8, 8)),
    *((128, 128, 8, 8, 8), (128, 128, 16, 8, 8), (128, 128, 8, 8, 16)),
]


class Shortlist(wb.Strategy):
    """The same few tiles at every size, so that each is built only once."""

    learns = False

    def __init__(self, space, **settings):
        super().__init__(space, **settings)
        configs = (space.default | dict(zip(KNOBS, tile, strict=True)) for tile in TILES)
        self._configs = (config for config in configs if config in space)

    def ask(self):
        return next(self._configs, None)


def product(A, B):
    """The expected result, in double precision as always, but made on the GPU to save time."""
    return (torch.tensor(A).cuda() @ torch.tensor(B).cuda()).cpu().numpy()


def train_ms(call, finish, count):
    call()
    finish()
    start = time.perf_counter()
    for _ in range(count):
        call()
    finish()
    return (time.perf_counter() - start) / count * 1000


def on_opencl(db, a, b):
    name = torch.cuda.get_device_name()
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name == name)
    queue = cl.CommandQueue(cl.Context([device]))
    gemm = Database(db).kernel("gemm", queue)
    arrays = {key: cl.array.to_device(queue, x) for key, x in zip("ABC", (a, b, a), strict=True)}
    return gemm(**arrays).get(), lambda: gemm(**arrays), queue.finish


def on_tensors(function, a, b):
    a, b = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    c = torch.empty_like(a)
    function(a, b, c)
    return c.cpu().numpy(), lambda: function(a, b, c), torch.cuda.synchronize


def beside_cublas(n, backend, db):
    a, b = np.random.default_rng(1).standard_normal((2, n, n), np.float32)
    sides = {"cuBLAS": on_tensors(lambda a, b, c: torch.mm(a, b, out=c), a, b)}
    if backend == "cuda":
        gemm = Database(db).kernel("gemm", "cuda")
        sides["workbench, CUDA"] = on_tensors(lambda a, b, c: gemm(A=a, B=b, C=c), a, b)
    else:
        sides["workbench, OpenCL"] = on_opencl(db, a, b)
    right = product(a.astype(float), b.astype(float))
    for name, (result, _, _) in sides.items():  # TF32 would be off by 3e-4
        assert np.linalg.norm(result - right) < 1e-5 * np.linalg.norm(right), name

    count = math.ceil(TRAIN_S * 1000 / train_ms(*sides["cuBLAS"][1:], 10))
    rounds = [[train_ms(*calls, count) for _, *calls in sides.values()] for _ in range(ROUNDS)]
    times = [statistics.median(side) for side in zip(*rounds, strict=True)]
    for name, ms in zip(sides, times, strict=True):
        rate = 2 * n**3 / ms / 1e9
        print(f"{n:>5}³  {name:<18} {ms:.4f} ms {rate:5.1f} TFLOP/s  {times[0] / ms:.3f}×")


def unseen(crossover, n, backend, db):
    """Each route at its default or its best of the two nearest sizes, and the rule's choice."""
    problem = wb.load("gemm").at(m=n, n=n, k=n, device=backend, expect=product)
    selection = Database(db).lookup("gemm", backend, m=n, n=n, k=n)
    near = sorted(crossover.results, key=lambda result: abs(math.log(result.sizes["n"] / n)))[:2]

    def configs(index):
        default = problem.default | {"ROUTE": ROUTES[index]}
        return [default, *(result.trials[index].config for result in near)]

    chosen = problem.run(selection.config).time_ms
    times = {
        route: min(problem.run(config).time_ms or math.inf for config in configs(index))
        for index, route in enumerate(ROUTES)
    }
    route, best = selection.config["ROUTE"], min(times.values())
    print(
        f"{n:>5}³  {backend:<7} direct {times['direct']:.4f} ms, indirect {times['indirect']:.4f} "
        f"ms; the rule picks {route}: {times[route] / best - 1:+.1%}; "
        f"the lookup's configuration: {chosen / best - 1:+.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backends", nargs="+", default=["cuda", "opencl"])
    parser.add_argument("--evals", type=int, default=12, help="for each route and size")
    parser.add_argument("--shortlist", action="store_true", help="try a few tiles; don't search")
    parser.add_argument("--refine", type=int, default=2, help="as in `workbench crossover`")
    parser.add_argument("--unseen", type=int, nargs="*", default=[96, 200, 384, 1000, 1536, 3000])
    parser.add_argument("--db", type=Path, help="keep the results here")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        db = arguments.db or Path(folder) / "db.sqlite"
        for backend in arguments.backends:
            crossover = wb.load("gemm").crossover(
                *({"ROUTE": route} for route in ROUTES),
                {"m": "64..4096:x2", "n": "m", "k": "m"},
                by="m * n * k",
                device=backend,
                expect=product,
                evals=arguments.evals,
                strategy=Shortlist if arguments.shortlist else "model",
                refine=arguments.refine,
                db=db,
            )
            print(crossover)
            for n in (1024, 4096):
                beside_cublas(n, backend, db)
            for n in arguments.unseen:
                unseen(crossover, n, backend, db)


if __name__ == "__main__":
    main()
