"""Time a service's first call: cold, after `kernel.warm()`, and after a restart.

    python benchmarks/first_call.py [--device NAME] [--runs 3] [--winners 100000]

Each figure is the median of new processes, and leaves out the imports and opening the device. The
last row times `warm()` alone, on one winner that was copied to very many sizes.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import lookup

import workbench as wb

SCALE = """
#pragma wb size n = 1048576
#pragma wb tune WG = 64, 256
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void scale(int n, __global const float *x, __global float *y) {
    if (get_global_id(0) < n) y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""
SHAPES = {"scale": {"x": [1048576]}, "gemv": {"A": [512, 512], "x": [512]}}
SERVICE = """
import json, sys, time, numpy as np
from workbench.runtime import Database
path, name, device, shapes, steps = json.loads(sys.argv[1])
kernel = Database(path).kernel(name, device)
arrays = {key: np.ones(shape, np.float32) for key, shape in shapes.items()}
for step in steps:
    start = time.perf_counter()
    kernel.warm() if step == "warm" else kernel(**arrays)
    print(1000 * (time.perf_counter() - start))
"""


def serve(folder, name, device, *steps, without=()):
    """Milliseconds for each step, in a process that finds these caches gone."""
    for cache in without:
        shutil.rmtree(folder / cache, ignore_errors=True)
    caches = {"POCL_CACHE_DIR": "driver", "CUDA_CACHE_PATH": "driver", "WORKBENCH_CACHE": "ours"}
    environment = os.environ | {key: str(folder / cache) for key, cache in caches.items()}
    task = json.dumps([str(folder / "db.sqlite"), name, device, SHAPES.get(name, {}), steps])
    output = subprocess.check_output([sys.executable, "-c", SERVICE, task], env=environment)
    return [*map(float, output.split())]


def measure(*service):
    both, row = ("driver", "ours"), {}
    row["First call, nothing kept"], row["A later call"] = serve(
        *service, "call", "call", without=both
    )
    (row["First call after a restart"],) = serve(*service, "call")
    (row["The same without the driver's cache"],) = serve(*service, "call", without=["driver"])
    row["warm(), nothing kept"], row["First call after warm()"] = serve(
        *service, "warm", "call", without=both
    )
    (row["warm() after a restart, without the driver's cache"],) = serve(
        *service, "warm", without=["driver"]
    )
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--winners", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        problem = wb.parse(SCALE).at(device=arguments.device)
        problem.save({"WG": 256}, db=folder / "db.sqlite")
        print(problem.device, problem.device.driver)
        for name in SHAPES:
            rows = [measure(folder, name, arguments.device) for _ in range(arguments.runs)]
            for title in rows[0]:
                print(f"{name:6}{title:52}{statistics.median(r[title] for r in rows):8.1f} ms")
        if arguments.winners:
            lookup.populate(folder / "db.sqlite", ["n"], arguments.winners, "near")
            serve(folder, "scale", arguments.device, "warm")
            first, second = serve(folder, "scale", arguments.device, "warm", "warm")
            print(f"warm() of {arguments.winners:,} winners: {first:.0f} ms, again {second:.1f} ms")


if __name__ == "__main__":
    main()
