"""Tune the 72 configurations of CLBlast's Xgemv with the workbench and with Kernel Tuner.

    python benchmarks/tuner.py FOLDER [--size 8192] [--rounds 3]

FOLDER holds CLBlast's `xgemv.opencl` and the template `tune_xgemv.cl`. Needs `kernel_tuner`.

Every run is a new process with every build cache off or empty, and both tuners check each
result. Kernel Tuner's clock covers `tune_kernel` alone. The workbench's also covers making the
inputs and the reference, the finals, the wide check and the database; from a cold start, the
interpreter and the imports too. "Warm" is a study in a process that has tuned another kernel.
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


def problem_in(folder, n):
    import workbench as wb

    return wb.load(folder / "tune_xgemv.cl").at(m=n, n=n)


def with_workbench(folder, n, started, warm):
    if warm:
        import workbench as wb

        wb.load("gemv").at(m=1024, n=1024, device="opencl").tune(
            evals=100, strategy="random", progress=False
        )
        started = time.time()
    study = problem_in(folder, n).tune(progress=False)
    seconds = time.time() - started
    assert all(trial.ok and not trial.reused for trial in study.trials), study
    return {"seconds": seconds, "tried": len(study.trials), "winner": study.best.config}


def with_kernel_tuner(folder, n):
    import kernel_tuner
    import numpy as np
    import pyopencl as cl

    problem = problem_in(folder, n)
    platform, device = next(
        (p, d)
        for p, listed in enumerate(cl.get_platforms())
        for d, handle in enumerate(listed.get_devices())
        if handle.name.strip() == problem.device.name
    )
    knobs = {name: list(values) for name, values in problem.template.knobs.items()}
    # The same text that the workbench compiles, less the knobs, which Kernel Tuner defines itself.
    own = tuple(f"#define {name} " for name in knobs)
    source = "\n".join(line for line in problem.render().split("\n") if not line.startswith(own))
    rng = np.random.default_rng(0)
    a, x, y = (rng.standard_normal(shape, np.float32) for shape in ((n, n), n, n))
    i, f = np.int32, np.float32
    arguments = [i(n), i(n), f(1.5), f(0.5), i(0), a, i(0), i(n), x, i(0), i(1), y, i(0), i(1)]
    arguments += [i(0)] * 4
    answer = [1.5 * (x @ a) + 0.5 * y if given is y else None for given in arguments]
    started = time.time()
    results, _ = kernel_tuner.tune_kernel(
        "Xgemv",
        source,
        n,
        arguments,
        knobs,
        grid_div_x=["WGS1", "WPT1"],
        block_size_names=["WGS1"],
        restrictions=["WGS1 % UNROLL1 == 0"],
        answer=answer,
        atol=1e-2,
        lang="OpenCL",
        platform=platform,
        device=device,
        quiet=True,
    )
    seconds = time.time() - started
    best = min(results, key=lambda result: result["time"])
    return {"seconds": seconds, "tried": len(results), "winner": {k: int(best[k]) for k in knobs}}


def in_new_process(contestant, folder, n):
    with tempfile.TemporaryDirectory() as scratch:
        uncached = {
            "CUDA_CACHE_PATH": f"{scratch}/driver",
            "POCL_CACHE_DIR": f"{scratch}/pocl",
            "PYOPENCL_NO_CACHE": "1",
            "WORKBENCH_CACHE": f"{scratch}/builds",
            "WORKBENCH_DB": f"{scratch}/db.sqlite",
        }
        command = [sys.executable, __file__, str(folder), f"--size={n}", f"--as={contestant}"]
        output = subprocess.check_output(
            [*command, f"--started={time.time()}"], env=os.environ | uncached
        )
    return json.loads(output.splitlines()[-1])


def compare(folder, n, rounds):
    runs = {"Kernel Tuner": [], "cold": [], "warm": []}
    for _ in range(rounds):
        for contestant, own in runs.items():
            own.append(in_new_process(contestant, folder, n))
            print(f"{contestant:<13}", own[-1], flush=True)
    problem = problem_in(folder, n)
    again = {contestant: [] for contestant in runs}
    for _ in range(5):
        for contestant, own in runs.items():
            again[contestant] += [problem.run(run["winner"]).time_ms for run in own]
    print(f"\n{problem}, {os.cpu_count()} cores; medians of {rounds} rounds")
    peer = statistics.median(run["seconds"] for run in runs["Kernel Tuner"])
    for contestant, own in runs.items():
        seconds = statistics.median(run["seconds"] for run in own)
        print(
            f"{contestant:<13} {seconds:6.2f} s  {peer / seconds:5.2f}×   "
            f"winner timed again {statistics.median(again[contestant]):.4f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--as", dest="contestant", help=argparse.SUPPRESS)
    parser.add_argument("--started", type=float, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.contestant is None:
        compare(given.folder, given.size, given.rounds)
    elif given.contestant == "Kernel Tuner":
        print(json.dumps(with_kernel_tuner(given.folder, given.size)))
    else:
        warm = given.contestant == "warm"
        print(json.dumps(with_workbench(given.folder, given.size, given.started, warm)))


if __name__ == "__main__":
    main()
