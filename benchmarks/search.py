"""Score the search on recorded spaces. It needs no GPU.

    python benchmarks/search.py FOLDER [--seeds 20] [--batch 1]

FOLDER holds files named KERNEL_GPU.csv.gz from the FAIR Benchmark Hub for Auto-Tuning. A figure is
the optimum's time over the best found, averaged over the files and seeds; failures count as trials.
"""

import argparse
import re
import resource
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

import workbench as wb
from workbench.tuning.search import STRATEGIES
from workbench.tuning.search.replay import Recording

COUNTS = (25, 50, 100)


def score(family, seeds, batch, strategy, with_priors):
    """Mean fractions at each count, and the milliseconds that a suggestion took."""
    rows = []
    for own in (recording for recordings in family for recording in recordings):
        siblings = next(recordings for recordings in family if own in recordings)
        priors = [other.results for other in siblings if other is not own and with_priors]
        for seed in range(seeds):
            run = own.replay(STRATEGIES[strategy], seed, COUNTS[-1], priors, batch)
            rows.append([*(own.fraction(run.trials[:n]) for n in COUNTS), run.suggestion_ms])
    return [mean(column) for column in zip(*rows, strict=True)]


def start_on_a_billion():
    started = time.perf_counter()
    knobs = [f"K{i}" for i in range(9)]
    text = "".join(f"#pragma wb tune {knob} = 1..10\n" for knob in knobs)
    text += "#pragma wb require K0 * K1 <= 20, K2 % K3 == 0, K4 + K5 + K6 == K7 + 9\n"
    space = wb.parse(f"{text}__kernel void k() {{ {' + '.join(knobs)}; }}").at()._spec.space
    strategy = STRATEGIES["model"](space, seed=0, evals=200, priors=[])
    for number in range(20):
        config = strategy.ask()
        strategy.tell(config, sum(config.values()))
        if number == 0:
            first = time.perf_counter() - started
    print(
        f"10^9 combinations: first suggestion after {first:.2f} s, "
        f"twentieth after {time.perf_counter() - started:.2f} s; "
        f"the process peaked at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="trials in flight")
    given = parser.parse_args()
    start_on_a_billion()
    kernels = defaultdict(list)
    for path in sorted(given.folder.glob("*.csv.gz")):
        kernels[re.match(r"[a-z_]*[a-z]", path.name)[0]].append(Recording(path))
    families = defaultdict(list)
    for kernel, recordings in kernels.items():
        families["_milo" if kernel.endswith("_milo") else kernel].append(recordings)
    print(f"{'':<26}", *(f"{n:>6}" for n in COUNTS), " ms a suggestion")
    for name, family in families.items():
        for strategy, with_priors in (("random", False), ("model", False), ("model", True)):
            *shares, ms = score(family, given.seeds, given.batch, strategy, with_priors)
            label = f"{name}, {strategy}{', priors' * with_priors}"
            print(f"{label:<26}", *(f"{share:6.3f}" for share in shares), f"{ms:6.1f}", flush=True)


if __name__ == "__main__":
    main()
