"""Tune `hopper_gemm.cu`, and time its winners through the runtime beside cuBLAS.

    python benchmarks/hopper_gemm.py [--seed N] [--shapes N] [--evals N] [--db db.sqlite]

Needs an H100 or H200, the extra `cuda` and torch. It takes a few fixed problems, and then layers of
transformers that are drawn with the seed. Each is tuned, which includes the wide check of its
winner. Both sides then get the same normal random matrices and sum in float. They are timed by
device events in alternating rounds, as CUDA graphs that go through more operands than the cache
holds.
"""

import argparse
import math
import random
import statistics
import tempfile
from pathlib import Path

import torch

import workbench as wb
from workbench.runtime import Database

TYPES = {"half": torch.float16, "bfloat16": torch.bfloat16}
NAMES = ("T", "TRANS_B", "m", "n", "k")
FIXED = [
    ("half", "no", 4096, 4096, 4096),
    ("bfloat16", "yes", 4096, 4096, 4096),
    ("half", "no", 8192, 8192, 8192),
    ("half", "no", 256, 256, 32768),
]
#: The width of a model, and that of its feed-forward layers.
MODELS = [(768, 3072), (2048, 8192), (3584, 18944), (4096, 11008), (4096, 14336), (5120, 13824)]
ROUNDS, TRAIN_US = 9, 20_000
#: Three times an H100's cache.
ROTATED_BYTES = 150e6


def layers(seed, count):
    """Weights lie as torch's do. The tokens are spread from 1 to 8192 on a log scale."""
    rng = random.Random(seed)
    for index in range(count):
        width, inner = rng.choice(MODELS)
        n, k = rng.choice([(3 * width, width), (width, width), (inner, width), (width, inner)])
        m = round(8192 ** ((index + rng.random()) / count))
        yield rng.choice(list(TYPES)), "yes", m, n, k


def expect(A, B, TRANS_B):
    """In double precision as always, but made on the GPU to save time."""
    a, b = (torch.tensor(x, device="cuda") for x in (A, B))
    return (a @ (b.T if TRANS_B == "yes" else b)).cpu().numpy()


def captured(product, operands):
    product(*operands[0])
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for a, b, c in operands:
            product(a, b, c)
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


def beside_cublas(kernel, element, trans_b, m, n, k):
    """The microseconds of one product: cuBLAS's, and ours."""
    dtype, turned = TYPES[element], trans_b == "yes"
    shapes = ((m, k), (n, k) if turned else (k, n), (m, n))
    sets = max(2, math.ceil(ROTATED_BYTES / sum(2 * math.prod(shape) for shape in shapes)))
    operands = [[torch.randn(s, device="cuda", dtype=dtype) for s in shapes] for _ in range(sets)]
    sides = (
        lambda a, b, c: torch.mm(a, b.T if turned else b, out=c),
        lambda a, b, c: kernel(A=a, B=b, C=c, T=element, TRANS_B=trans_b),
    )
    graphs = [captured(side, operands) for side in sides]
    a, b, c = operands[-1]
    right = a.double() @ (b.T if turned else b).double()
    for graph in graphs:  # one rounding of the result, and no more
        c.fill_(math.nan)
        graph.replay()
        assert (c - right).norm() < torch.finfo(dtype).eps / 2 * right.norm()

    count = math.ceil(TRAIN_US / replay_us(graphs[0], 1))
    rounds = [[replay_us(graph, count) / sets for graph in graphs] for _ in range(ROUNDS)]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def measure(problem, evals, db):
    """Prints a row, and returns cuBLAS's time over ours."""
    template = wb.load(Path(__file__).with_suffix(".cu"))
    at = dict(zip(NAMES, problem, strict=True))
    study = template.at(at, device="cuda", expect=expect).tune(evals=evals, db=db, progress=False)
    assert study.best, study
    with Database(db) as database:
        kernel = database.kernel(template.name, "cuda")
        theirs, ours = beside_cublas(kernel, *problem)
    element, trans_b, m, n, k = problem
    print(
        f"{element:<8} TRANS_B={trans_b:<3} {f'{m}×{n}×{k}':<17} cuBLAS {theirs:7.1f} µs, "
        f"ours {ours:7.1f} µs, {2 * m * n * k / ours / 1e6:5.1f} TFLOP/s, {theirs / ours:.3f}× ",
        *(f"{knob}={value}" for knob, value in kernel.selection.config.items()),
        f" ({sum(trial.ok for trial in study.trials)} of {len(study.trials)} trials ok,",
        f"{study.seconds:.0f} s)",
    )
    return theirs / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="draws the layers and the matrices")
    parser.add_argument("--shapes", type=int, default=12, help="how many layers to draw")
    parser.add_argument("--evals", type=int, default=60, help="trials for each problem")
    parser.add_argument("--db", type=Path, help="keep trials and winners here")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.manual_seed(arguments.seed)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, seed {arguments.seed}")
    with tempfile.TemporaryDirectory() as folder:
        db = arguments.db or Path(folder) / "db.sqlite"
        for problem in FIXED:
            measure(problem, arguments.evals, db)
        drawn = layers(arguments.seed, arguments.shapes)
        if ratios := [measure(problem, arguments.evals, db) for problem in drawn]:
            mean = statistics.geometric_mean(ratios)
            print(f"The layers: geometric mean {mean:.3f}×, least {min(ratios):.3f}×")


if __name__ == "__main__":
    main()
