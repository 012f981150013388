"""Tune the built-in `bgmv` in fp16, and time it through the runtime.

    python benchmarks/bgmv.py [--evals 40] [--db FILE] [--backends cuda opencl]

Needs an NVIDIA GPU, the extra `cuda` and torch. Each row has an adapter of its own. Launches are
queued behind a gate and then run back to back, without a graph, on enough sets of weights in turn
that none is in the cache. Punica is not run: its figures were taken that way on an H100 SXM.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import torch

import workbench as wb
from workbench.kernels.reference.bgmv import bgmv as reference
from workbench.runtime import Database

SHAPES = ((4096, 16), (16, 4096), (14336, 64), (64, 14336), (16, 32000))
PUNICA_US = {32: (6.1, 6.8, 25.1, 27.5, 30.1), 128: (10.7, 17.2, 85.4, 99.5, 110.0)}
CALLS, ROUNDS, FLUSH_BYTES = 100, 5, 256 << 20
#: Keeps the card busy for some 50 ms, while the host queues the launches.
STALL = """__kernel void stall(__global uint *x) {
    uint value = *x;
    for (uint i = 0; i < 12000000; ++i) value = value * value + i;
    *x = value;
}"""


class Cuda:
    target = "cuda"
    up, down = staticmethod(lambda a: torch.from_numpy(a).cuda()), staticmethod(torch.Tensor.cpu)

    def train_us(self, calls):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(10**8)
        start.record()
        for call in calls:
            call()
        end.record()
        assert not start.query(), "the gate opened before all was queued"
        end.synchronize()
        return start.elapsed_time(end) * 1000 / len(calls)


class OpenCl:
    down = staticmethod(cla.Array.get)

    def __init__(self):
        device = next(d for p in cl.get_platforms() for d in p.get_devices() if "NVIDIA" in d.name)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.target = cl.CommandQueue(cl.Context([device]), properties=profiling)
        self._stall = cl.Kernel(cl.Program(self.target.context, STALL).build(), "stall")
        self._sink = self.up(np.zeros(1, np.uint32))

    def up(self, array):
        return cla.to_device(self.target, array)

    def train_us(self, calls):
        stall = self._stall(self.target, (1,), (1,), self._sink.data)
        events = [call().events[-1] for call in calls]
        self.target.flush()
        assert stall.command_execution_status != cl.command_execution_status.COMPLETE
        self.target.finish()
        return (events[-1].profile.end - events[0].profile.start) / 1000 / len(calls)


def timed_us(side, db, batch, feat_in, feat_out):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((batch, feat_in), np.float32).astype(np.float16)
    weights = (torch.randn(batch, 1, feat_out, feat_in, device="cuda") / 64).half().cpu().numpy()
    y, indices = np.zeros((batch, feat_out), np.float16), rng.permutation(batch)
    bgmv = Database(db).kernel("bgmv", side.target)
    rest = {"X": side.up(x), "indices": side.up(indices)}
    sets = [side.up(weights) for _ in range(FLUSH_BYTES // weights.nbytes + 2)]
    got = np.asarray(side.down(bgmv(Y=side.up(y), W=sets[0], **rest)))
    right = reference(y.astype("f4"), x.astype("f4"), weights.astype("f4"), indices)
    np.testing.assert_allclose(got, right, rtol=1e-3, atol=1e-4)
    assert bgmv.selection.size_match == "exact"
    # Separate outputs, since pyopencl makes the host wait once an array has a dozen events.
    outputs = [side.up(y) for _ in range(CALLS)]
    calls = [
        lambda i=i: bgmv(Y=outputs[i], W=sets[i % len(sets)], scale=1.0, **rest)
        for i in range(CALLS)
    ]
    for call in calls:
        call()
    return statistics.median(side.train_us(calls) for _ in range(ROUNDS))


def compare(backend, evals, db):
    side, gains = Cuda() if backend == "cuda" else OpenCl(), []
    for batch, peers in PUNICA_US.items():
        for (feat_in, feat_out), peer in zip(SHAPES, peers, strict=True):
            sizes = {"batch": batch, "adapters": batch, "feat_in": feat_in, "feat_out": feat_out}
            study = wb.load("bgmv").at(sizes, device=backend).tune(evals=evals, db=db)
            ours = timed_us(side, db, batch, feat_in, feat_out)
            gains.append(peer / ours)
            print(
                f"{backend} batch {batch:3} {feat_in:5} → {feat_out:5}: {ours:6.1f} µs, "
                f"{gains[-1]:.2f}× Punica   {study.best} in {study.seconds:.1f} s",
                flush=True,
            )
    print(f"{study.problem.device}, {backend}: {statistics.geometric_mean(gains):.2f}× on average")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--evals", type=int, default=40)
    parser.add_argument("--db", type=Path, help="keep the winners here")
    parser.add_argument("--backends", nargs="+", default=["cuda", "opencl"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for backend in given.backends:
            compare(backend, given.evals, given.db or Path(folder) / "db.sqlite")


if __name__ == "__main__":
    main()
