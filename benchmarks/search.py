"""Score the search on recorded spaces. It needs no GPU.

    python benchmarks/search.py FOLDER [--seeds 20] [--batch 1] [--evals 200]

FOLDER holds files named KERNEL_GPU.csv.gz from the FAIR Benchmark Hub for Auto-Tuning. A figure is
the optimum's time over the best found, averaged over the files and seeds; failures count as trials.
The median number of trials to come within 5% and 1% of the optimum follows.
"""

import argparse
import math
import re
import resource
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import workbench as wb
from workbench.tuning.search import STRATEGIES
from workbench.tuning.search.replay import Recording

COUNTS = (25, 50, 100)
MARGINS = (0.05, 0.01)


def trials_to(margin, recording, run):
    goal = recording.optimum_ms * (1 + margin)
    hits = (n for n, trial in enumerate(run.trials, 1) if (trial.time_ms or math.inf) <= goal)
    return next(hits, math.inf)


def score(family, given, strategy, with_priors):
    """Mean fractions at each count, median trials to each margin, and a suggestion's time."""
    runs = []
    for siblings in family:
        for own in siblings:
            priors = [other.results for other in siblings if other is not own and with_priors]
            for seed in range(1 if priors else given.seeds):  # with priors it has next to no say
                run = own.replay(STRATEGIES[strategy], seed, given.evals, priors, given.batch)
                runs.append((own, run))
    shares = (mean(own.fraction(run.trials[:n]) for own, run in runs) for n in COUNTS)
    needed = (median(trials_to(margin, *pair) for pair in runs) for margin in MARGINS)
    return [
        *(f"{share:.3f}" for share in shares),
        *(f"{n:.0f}" if n < math.inf else f">{given.evals}" for n in needed),
        f"{mean(run.suggestion_ms for _, run in runs):.1f}",
    ]


def start_on_a_billion():
    knobs = [f"K{i}" for i in range(9)]
    text = "".join(f"#pragma wb tune {knob} = 1..10\n" for knob in knobs)
    text += "#pragma wb require K0 * K1 <= 20, K2 % K3 == 0, K4 + K5 + K6 == K7 + 9\n"
    space = wb.parse(f"{text}__kernel void k() {{ {' + '.join(knobs)}; }}").at()._spec.space
    started = time.perf_counter()
    strategy = STRATEGIES["model"](space, seed=0, evals=200, priors=[])
    opening = [strategy.ask() for _ in range(16)]
    first = time.perf_counter() - started
    for config in opening:
        strategy.tell(config, sum(config.values()))
    strategy.ask()
    print(
        f"10^9 combinations: the first 16 suggestions after {first:.3f} s, "
        f"the model's first after {time.perf_counter() - started:.3f} s; "
        f"the process peaked at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="trials in flight")
    parser.add_argument("--evals", type=int, default=200, help="trials in each run")
    given = parser.parse_args()
    if given.evals < COUNTS[-1]:
        parser.error(f"--evals must be at least {COUNTS[-1]}")
    start_on_a_billion()
    kernels = defaultdict(list)
    for path in sorted(given.folder.glob("*.csv.gz")):
        kernels[re.match(r"[a-z_]*[a-z]", path.name)[0]].append(Recording(path))
    families = defaultdict(list)
    for kernel, recordings in kernels.items():
        families["_milo" if kernel.endswith("_milo") else kernel].append(recordings)
    heads = [*COUNTS, *(f"to {margin:.0%}" for margin in MARGINS)]
    print(f"{'':<26}", *(f"{head:>6}" for head in heads), " ms a suggestion")
    for name, family in families.items():
        for strategy, with_priors in (("random", False), ("model", False), ("model", True)):
            cells = score(family, given, strategy, with_priors)
            label = f"{name}, {strategy}{', priors' * with_priors}"
            print(f"{label:<26}", *(f"{cell:>6}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
