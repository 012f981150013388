"""Race Kernel Tuner to the best setting of CLBlast's Xgemm, from a cold start.

    python benchmarks/xgemm.py CLBLAST [--size 2048] [--rounds 3] [--plot race.svg]

CLBLAST is a checkout of CLBlast. Needs `kernel_tuner`, and `matplotlib` for the plot.

Every run is a new process with empty build caches, and its clock starts before its interpreter.
Kernel Tuner uses `adaptive_tabu_greywolf`, its best strategy on recorded spaces, and checks no
result. The workbench uses its defaults. Afterwards, each setting that led a run is timed again by
one method, and those times say how near to the best of all a run was at each moment.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

KNOBS = {
    **dict.fromkeys(("MWG", "NWG"), (16, 32, 64, 128)),
    "KWG": (16, 32),
    **dict.fromkeys(("MDIMC", "NDIMC", "MDIMA", "NDIMB"), (8, 16, 32)),
    "KWI": (2,),
    **dict.fromkeys(("VWM", "VWN"), (1, 2, 4, 8)),
    **dict.fromkeys(("STRM", "STRN", "SA", "SB"), (0, 1)),
}
RULES = (
    "MWG % (MDIMC * VWM) == 0",
    "NWG % (NDIMC * VWN) == 0",
    "MWG % (MDIMA * VWM) == 0",
    "NWG % (NDIMB * VWN) == 0",
    "KWG % ((MDIMC * NDIMC) // MDIMA) == 0",
    "KWG % ((MDIMC * NDIMC) // NDIMB) == 0",
)
TEMPLATE = """
#pragma wb include {folder}/src/kernels/level3
#pragma wb option PRECISION = 32
#pragma wb size kSizeM = {n}, kSizeN = {n}, kSizeK = {n}
{knobs}
#pragma wb require {rules}
#pragma wb require kSizeM % MWG == 0, kSizeN % NWG == 0, kSizeK % KWG == 0
#pragma wb in agm[kSizeK, kSizeM], bgm[kSizeK, kSizeN]
#pragma wb inout cgm[kSizeN, kSizeM]
#pragma wb arg arg_alpha = 1.5, arg_beta = 0.5, b_offset = 0, c_offset = 0
#pragma wb launch Xgemm: grid = (kSizeM // MWG, kSizeN // NWG), block = (MDIMC, NDIMC)
#pragma wb expect cgm = arg_alpha * (bgm.T @ agm) + arg_beta * cgm
#include <workbench/clblast.h>
#include "xgemm_part1.opencl"
#include "xgemm_part2.opencl"
#include "xgemm_part3.opencl"
#include "xgemm_part4.opencl"
"""
SIDES = OURS, THEIRS = "Workbench", "Kernel Tuner"
GOALS = {"Within 5%": 1.05, "Within 1%": 1.01}


def problem_of(given):
    import workbench as wb

    knobs = (f"#pragma wb tune {name} = {', '.join(map(str, v))}" for name, v in KNOBS.items())
    parts = {"knobs": "\n".join(knobs), "rules": ", ".join(RULES)}
    return wb.parse(TEMPLATE.format(folder=given.folder.resolve(), n=given.size, **parts)).at()


def with_workbench(given):
    """Each trial, as the clock at its end, its setting and its time."""
    trials = []
    study = problem_of(given).tune(seconds=given.ours, seed=given.seed, wait=False, progress=False)
    study.observe(lambda trial: trials.append((time.time(), trial.config, trial.time_ms)))
    assert study.wait().promoted, study
    return trials


def with_kernel_tuner(given):
    """It is handed the source and the device, so that it needn't import the workbench."""
    import random

    import kernel_tuner
    import numpy as np

    random.seed(given.seed)
    np.random.seed(given.seed)
    (source, platform, device), n = json.load(sys.stdin), given.size
    matrices = np.random.default_rng(0).random((3, n, n), np.float32)
    i, f = np.int32, np.float32
    results, _ = kernel_tuner.tune_kernel(
        "Xgemm",
        source,
        (n, n),
        [i(n), i(n), i(n), f(1.5), f(0.5), *matrices, i(0), i(0)],
        {name: list(values) for name, values in KNOBS.items()},
        grid_div_x=["MWG"],
        grid_div_y=["NWG"],
        block_size_names=["MDIMC", "NDIMC"],
        restrictions=list(RULES),
        strategy="adaptive_tabu_greywolf",
        strategy_options={"time_limit": given.theirs},
        lang="OpenCL",
        platform=platform,
        device=device,
        quiet=True,
    )
    return [
        (
            datetime.fromisoformat(result["timestamp"]).timestamp(),
            {name: int(result[name]) for name in KNOBS},
            float(result["time"]) if isinstance(result.get("time"), float) else None,
        )
        for result in results
    ]


def handover(problem):
    import pyopencl as cl

    own = tuple(f"#define {name} " for name in KNOBS)
    source = "\n".join(line for line in problem.render().split("\n") if not line.startswith(own))
    for platform, listed in enumerate(cl.get_platforms()):
        for device, handle in enumerate(listed.get_devices()):
            if handle.name.strip() == problem.device.name:
                return json.dumps([source, platform, device])
    raise SystemExit(f"pyopencl doesn't list {problem.device}")


def in_new_process(side, seed, handed):
    with tempfile.TemporaryDirectory() as scratch:
        uncached = {
            "CUDA_CACHE_PATH": f"{scratch}/driver",
            "POCL_CACHE_DIR": f"{scratch}/pocl",
            "PYOPENCL_NO_CACHE": "1",
            "WORKBENCH_CACHE": f"{scratch}/builds",
            "WORKBENCH_DB": f"{scratch}/db.sqlite",
        }
        command, started = (
            [sys.executable, *sys.argv, f"--as={side}", f"--seed={seed}"],
            time.time(),
        )
        output = subprocess.check_output(command, input=handed.encode(), env=os.environ | uncached)
    trials = json.loads(output.splitlines()[-1])
    return sorted(((at - started, *rest) for at, *rest in trials), key=lambda trial: trial[0])


def leaders_of(trials):
    found = []
    for trial in trials:
        if trial[2] and (not found or trial[2] < found[-1][2]):
            found.append(trial)
    return found


def timed_again(problem, configs):
    """The median of three studies' times, by the values of a setting."""
    import workbench as wb

    class Listed(wb.Strategy):
        learns = False

        def ask(self):
            return next(waiting, None)

    times = {}
    for _ in range(3):
        waiting = iter(configs)
        with tempfile.TemporaryDirectory() as folder:
            how = {"db": f"{folder}/db.sqlite", "promote": False, "progress": False}
            study = problem.tune(strategy=Listed, evals=len(configs) + 1, wait=False, **how)
            while study.state == "searching":
                time.sleep(0.01)
            study.stop(finals=False)
            for trial in study.wait().trials:
                times.setdefault(tuple(trial.config.values()), []).append(trial.time_ms or math.inf)
    return {setting: statistics.median(own) for setting, own in times.items()}


def plot(path, curves, best, title):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for colour, (side, own) in zip(("#1f6fb2", "#c2571a"), curves.items(), strict=True):
        for number, curve in enumerate(own):
            label = None if number else side
            axes.step(*zip(*curve, strict=True), where="post", color=colour, label=label)
    axes.axhline(1.05 * best, color="grey", linestyle=":", label="5% from the best")
    axes.set(xlabel="Seconds from a cold start", ylabel="Best time so far, ms", title=title)
    axes.set(xlim=0, ylim=(0.97 * best, 1.6 * best))
    axes.legend()
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def race(given):
    problem, runs = problem_of(given), {side: [] for side in SIDES}
    handed = handover(problem)
    for seed in range(given.seed, given.seed + given.rounds):
        for side, own in runs.items():
            own.append(in_new_process(side, seed, handed))
    led = [trial[1] for own in runs.values() for run in own for trial in leaders_of(run)]
    times = timed_again(problem, led)
    best, curves = min(times.values()), {side: [] for side in SIDES}
    print(f"{problem}, {os.cpu_count()} cores. The best is {best:.4f} ms. Seconds until:")
    for side, own in runs.items():
        for run in own:
            curve = [(at, times[tuple(config.values())]) for at, config, _ in leaders_of(run)]
            curves[side].append([*curve, (run[-1][0], curve[-1][1])])
            said = [f"first trial {run[0][0]:.1f}"]
            for goal, factor in GOALS.items():
                reached = (f"{at:.1f}" for at, ms in curve if ms <= factor * best)
                said.append(f"{goal.lower()} {next(reached, f'over {run[-1][0]:.1f}')}")
            rate = (len(run) - 1) / (run[-1][0] - run[0][0] or math.inf)
            print(
                f"{side:<13}{', '.join(said)}; {rate:.1f} trials a second, to {curve[-1][1]:.4f} ms"
            )
    if given.plot:
        plot(given.plot, curves, best, f"Xgemm at {given.size}³ on {problem.device.name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ours", type=int, default=12, help="the seconds of our search")
    parser.add_argument("--theirs", type=int, default=35, help="those of Kernel Tuner's")
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--as", dest="side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side is None:
        race(given)
    else:
        print(json.dumps((with_workbench if given.side == OURS else with_kernel_tuner)(given)))


if __name__ == "__main__":
    main()
