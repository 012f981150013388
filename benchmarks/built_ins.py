"""Time the built-in kernels as they ship, through `db.kernel`, beside cuBLAS.

    python benchmarks/built_ins.py --seed N [GROUP ...] [--db db.sqlite]

Needs an NVIDIA GPU, the extra `cuda` and torch. The seed draws the shapes and the numbers. With
`--db`, that database's winners come before those that ship.

Both sides get the same normal random numbers, sum in float, and are checked against the result in
double precision. They are timed by device events in alternating rounds, as CUDA graphs that go
through more operands than the cache holds.
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from workbench.matrix import microscaling as mx
from workbench.runtime import Database

TYPES = {"half": torch.float16, "bfloat16": torch.bfloat16}
#: The width of a model, and that of its feed-forward layers.
MODELS = [
    *((768, 3072), (1024, 4096), (1536, 8960), (2048, 8192), (2560, 6912), (3072, 12288)),
    *((3584, 18944), (4096, 11008), (4096, 14336), (5120, 13824), (8192, 28672)),
]
ROUNDS, TRAIN_US = 7, 10_000
#: Three times an H100's cache.
ROTATED_BYTES = 150e6


class Case(NamedTuple):
    """Each of `sets` holds the keywords of one call, and `peer` takes the same."""

    sets: list[dict]
    output: str
    right: Callable
    peer: Callable | None


def rotated(make):
    first = make()
    nbytes = sum(each.nbytes for each in first.values() if torch.is_tensor(each))
    return [first, *(make() for _ in range(math.ceil(ROTATED_BYTES / nbytes)))]


def normal(dtype, *shape):
    return torch.randn(shape, device="cuda", dtype=dtype)


def product(m, n, k, T="float", TRANS_B="no"):
    dtype, turned = TYPES.get(T, torch.float32), TRANS_B == "yes"
    shapes = {"A": (m, k), "B": (n, k) if turned else (k, n), "C": (m, n)}
    sets = rotated(lambda: {name: normal(dtype, *shape) for name, shape in shapes.items()})
    return Case(
        [each | {"TRANS_B": TRANS_B} for each in sets],
        "C",
        lambda A, B, **_: A.double() @ (B.T if turned else B).double(),
        lambda A, B, C, **_: torch.mm(A, B.T if turned else B, out=C),
    )


def matrix_vector(m, n, TRANS):
    def applied(A):
        return A.T if TRANS == "yes" else A

    height, width = (n, m) if TRANS == "yes" else (m, n)
    shapes = {"A": (m, n), "x": (width,), "y": (height,)}
    sets = rotated(lambda: {name: normal(torch.float32, *s) for name, s in shapes.items()})
    return Case(
        [each | {"TRANS": TRANS} for each in sets],
        "y",
        lambda A, x, **_: applied(A).double() @ x.double(),
        lambda A, x, y, **_: torch.mv(applied(A), x, out=y),
    )


def on_gpu(array):
    return torch.from_numpy(array).cuda()


@cache
def quantised_weights(n, k):
    """They repeat after some rows, which saves time in making them and none in reading them."""
    period = 16 * 31
    quantised = mx.quantise(np.random.default_rng(0).standard_normal((period, k)) / 64, "FP4")
    strips = on_gpu(np.arange(-(-n // 16)) % (period // 16))
    stored = [on_gpu(part)[strips] for part in mx.preshuffle(*quantised, "FP4")]
    return *stored, on_gpu(mx.dequantise(*quantised, "FP4")).half()[on_gpu(np.arange(n) % period)]


def microscaled(m, n, k):
    """FP8 times FP4. cuBLAS gets the same values in fp16."""
    codes, scales = mx.quantise(np.random.default_rng(m).standard_normal((m, k)), "FP8")
    a, (B, B_scales, b) = (
        on_gpu(mx.dequantise(codes, scales, "FP8")).half(),
        quantised_weights(n, k),
    )
    rows = {
        "A": on_gpu(mx.pack(codes, "FP8")),
        "A_scales": on_gpu(scales),
        "C": normal(a.dtype, m, n),
    }
    sets = rotated(lambda: {name: each.clone() for name, each in (rows | {"B": B}).items()})
    sets = [each | {"B_scales": B_scales.clone()} for each in sets]
    wide = {id(each["B"]): b.clone() for each in sets}
    return Case(
        sets,
        "C",
        lambda **_: a.double() @ b.T.double(),
        lambda B, C, **_: torch.mm(a, wide[id(B)].T, out=C),
    )


def adapted(batch, adapters, feat_in, feat_out):
    def right(X, W, indices, **_):
        return sum(
            (X.double() @ w[0].T.double()) * (indices == i)[:, None] for i, w in enumerate(W)
        )

    def make():
        shapes = {
            "X": (batch, feat_in),
            "W": (adapters, 1, feat_out, feat_in),
            "Y": (batch, feat_out),
        }
        indices = torch.randperm(batch) if batch == adapters else torch.randint(adapters, (batch,))
        return {n: normal(torch.float16, *s) for n, s in shapes.items()} | {
            "indices": indices.cuda()
        }

    return Case(rotated(make), "Y", right, None)


def cubes(rng):
    return [{"T": T, "m": n, "n": n, "k": n} for n in (4096, 8192) for T in TYPES]


def layers(rng, count=26):
    """Weights lie as torch's do, and tokens are spread from 1 to 8192 on a log scale."""
    for index in range(count):
        width, inner = rng.choice(MODELS)
        n, k = rng.choice([(3 * width, width), (width, width), (inner, width), (width, inner)])
        m = round(8192 ** ((index + rng.random()) / count))
        yield {"T": rng.choice(list(TYPES)), "TRANS_B": "yes", "m": m, "n": n, "k": k}
    odd = [rng.randrange(1000, 5000) for _ in range(3)]
    deep = [8 * rng.randrange(8, 80), 8 * rng.randrange(8, 80), 8 * rng.randrange(1000, 8000)]
    for m, n, k in ((256, 256, 32768), deep, odd, [8 * (size // 8) for size in reversed(odd)]):
        yield {"T": "half", "m": m, "n": n, "k": k}


def matrices(rng, count=30):
    """From 16 MB to 1 GB, and up to 256 times as long as wide. Half have sides that 32 divides."""
    for _ in range(count):
        side, stretch, unit = 2 ** rng.uniform(11, 14), 2 ** rng.uniform(-4, 4), rng.choice((1, 32))
        m, n = (unit * math.ceil(side * factor / unit) for factor in (stretch, 1 / stretch))
        yield {"TRANS": rng.choice(("no", "yes")), "m": m, "n": n}


def boxes(rng, count=20):
    """Half have sides that 32 divides."""
    for unit in (rng.choice((1, 32)) for _ in range(count)):
        yield {size: rng.randrange(512, 6001, unit) for size in "mnk"}


def prefill(rng):
    return [{"m": m, "n": 28672, "k": 8192} for m in (1, 16, 64, 512)]


def adapters(rng):
    for batch, count in ((1024, 4), (128, 128), (32, 32)):
        for feat_in, feat_out in ((4096, 16), (16, 4096)):
            yield {"batch": batch, "adapters": count, "feat_in": feat_in, "feat_out": feat_out}


#: Each group's kernel, what makes a case, and what draws the problems.
GROUPS = {
    "cubes": ("mma_gemm", product, cubes),
    "layers": ("mma_gemm", product, layers),
    "mx_flatmm": ("mx_flatmm", microscaled, prefill),
    "bgmv": ("bgmv", adapted, adapters),
    "gemv": ("gemv", matrix_vector, matrices),
    "gemm": ("gemm", product, boxes),
}


def assert_right(call, case, right):
    """To within one rounding of the result, or for float what a long sum loses."""
    result = case.sets[0][case.output].zero_()
    call(**case.sets[0])
    assert (result - right).norm() < max(torch.finfo(result.dtype).eps / 2, 1e-5) * right.norm()


def captured(call, sets):
    for keywords in sets:
        call(**keywords)
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for keywords in sets:
        call(**keywords)
    graph.capture_end()
    return graph


def replay_us(graph, count):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    for _ in range(count):
        graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1000 / count


def times_us(calls, case):
    right = case.right(**case.sets[0])
    for call in calls:
        assert_right(call, case, right)
    graphs = [captured(call, case.sets) for call in calls]
    count = math.ceil(TRAIN_US / replay_us(graphs[0], 1))
    rounds = [[replay_us(graph, count) for graph in graphs] for _ in range(ROUNDS)]
    return [statistics.median(side) / len(case.sets) for side in zip(*rounds, strict=True)]


def measure(group, database, seed):
    name, make, draw = GROUPS[group]
    kernel, ratios = database.kernel(name, "cuda"), []
    for problem in draw(random.Random(seed)):
        case = make(**problem)
        ours, *theirs = times_us([kernel, *filter(None, [case.peer])], case)
        ratios += [us / ours for us in theirs]
        asked = " ".join(f"{key}={value}" for key, value in problem.items())
        against = (f"against {us:.1f}, {us / ours:.3f}×," for us in theirs)
        print(f"{name} {asked}: {ours:.1f} µs,", *against, *kernel.selection.config.values())
    if len(ratios) > 4:
        mean = statistics.geometric_mean(ratios)
        print(f"{group}: geometric mean {mean:.3f}×, least {min(ratios):.3f}×")


def set_up(seed):
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.manual_seed(seed)
    torch.cuda.set_stream(torch.cuda.Stream())  # the default one can't be captured


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--db")
    given = parser.parse_args()
    set_up(given.seed)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, seed {given.seed}")
    with Database(given.db) as database:
        for group in given.groups or GROUPS:
            measure(group, database, given.seed)


if __name__ == "__main__":
    main()
