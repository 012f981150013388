"""Plant small faults in right kernels, and count how many the wide check catches.

    python benchmarks/mutations.py [--count 400] [--seed 0]

The kernels are those in `mutated/`. Each mutant has one fault: an index, a bound, a sign, a barrier
or a dropped term. Some of them never end, so this runs on a CPU device only.

A mutant that passes is run beside its original on 150 further sets of sizes, scalars and inputs,
which the checker has no part in choosing. If the two ever differ by more than rounding, it changes
a result and was missed. So was any that only drops a barrier, since its fault need not show here.
"""

import argparse
import random
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import workbench as wb
from workbench.runtime.arguments import link
from workbench.runtime.binding import bind, obstacle, scope_of
from workbench.runtime.discovery import open_queue
from workbench.tuning.checking.python import evaluate

KERNELS = sorted(Path(__file__).with_name("mutated").glob("*.cl"))
OPERAND = r"[\w.]+(?:\[[^][]*\](?:\.\w)?|\([^()]*\))?"
#: By kind of fault: a pattern, and what may stand in its place.
FAULTS = {
    "index": [
        (r"(?<=[\w\]]\[)([^][]+)(?=\])", [r"\1 + 1", r"\1 - 1"]),
        (r"\* ([mnk])\b", ["* m", "* n", "* k"]),
        (r"get_(?:local|global|group)_id", ["get_local_id", "get_global_id", "get_group_id"]),
        (r"(?<=_id\()0", ["1"]),
    ],
    "bound": [
        (r" < ", [" <= "]),
        (r" <= ", [" < "]),
        (r" > ", [" >= "]),
        (r" >= ", [" > "]),
        (r"(?<= < )(\w+)(?=[;)]| &&| \?)", [r"\1 - 1"]),
        (r"(for \(int \w+ = )0", [r"\g<1>1"]),
        (r"if \([^()]*\) (?!return|\{)", [""]),
    ],
    "sign": [
        (r" \+ ", [" - "]),
        (r" - ", [" + "]),
        (r"(?<!\wj) \+= (?!\d)", [" -= "]),
        (r"-INFINITY", ["0"]),
    ],
    "barrier": [
        (r"barrier\(CLK_LOCAL_MEM_FENCE\);", [";"]),
        (r"atomic_add\(&(.*), ([^,]*)\);", [r"\1 += \2;"]),
    ],
    "dropped term": [
        (rf" [-+] {OPERAND}(?: \* {OPERAND})*", [""]),
        (rf" \* {OPERAND}(?=[;) ])", [""]),
        (r" \+= (?!\d)", [" = "]),
    ],
}


def mutants_of(path):
    """Each as its kind, its file, its text and its changed line."""
    lines = path.read_text().split("\n")
    start = next(number for number, line in enumerate(lines) if line.startswith("__kernel"))
    for number, line in enumerate(lines[start:], start):
        is_statement = line.startswith("    ") and "__global" not in line and "__local" not in line
        for kind, faults in FAULTS.items() if is_statement else ():
            for pattern, replacements in faults:
                for match in re.finditer(pattern, line):
                    for new in {match.expand(r) for r in replacements} - {match[0]}:
                        changed = line[: match.start()] + new + line[match.end() :]
                        text = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
                        yield kind, path, text, f"{path.name}:{number + 1}: {changed.strip()}"


def drawn(rng, shape, dtype):
    if dtype.kind in "iu":
        top = min(rng.choice([3, 100, 30000]), np.iinfo(dtype).max)
        return rng.integers(-top * (dtype.kind == "i"), top, shape, dtype, endpoint=True)
    values = rng.normal(rng.choice([0, 0, 5, -5]), rng.choice([0.1, 1, 30]), shape)
    if dtype.kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return (np.round(values) if rng.random() < 0.25 else values).astype(dtype)


def differs(original, mutant):
    """Whether they give different results, by a comparison that owes nothing to the checker."""
    queue, rng, built = open_queue("cpu"), np.random.default_rng(0), {}
    plans = [wb.parse(text)._definition.plan for text in (original, mutant)]
    for _ in range(150):
        point = plans[0].point(
            {name: int(2 ** rng.uniform(0, 8)) for name in plans[0].names("size")}
        )
        base = scope_of(plans[0], queue.device.limits, *point)
        scalars = {name: type(base[name])(rng.uniform(-1, 3)) for name in plans[0].names("arg")}
        results, seed = [], rng.integers(1 << 30)
        for plan in plans if not obstacle(scope_of(plans[0], {}, *point, scalars)) else ():
            scope = scope_of(plan, queue.device.limits, *point, scalars)
            bound, own = bind(scope, scalars), np.random.default_rng(seed)
            if bound.build not in built:
                compiler = plan.language.compilers[queue.device.backend]
                made = compiler.compile(bound.build, queue.device, {}, lambda: queue)
                built[bound.build] = made, queue.load(made)
            compiled, program = built[bound.build]
            executable, arrays, memory = link(bound, compiled), {}, {}
            for name, buffer in bound.buffers.items():
                arrays[name] = drawn(own, buffer.shape, executable.types[name])
                if buffer.role == "in" and (init := scope.named("init").get(name)):
                    arrays[name][...] = evaluate(init, scope, {"rng": own})
                memory[name] = queue.allocate(arrays[name].nbytes)
                queue.write(memory[name], arrays[name])
            executable.enqueue(queue, program, memory)
            for name, array in arrays.items():
                queue.read(array, memory[name])
            results.append([a for n, a in arrays.items() if bound.buffers[n].role != "scratch"])
        for right, got in zip(*results, strict=True):
            slack = 0 if right.dtype.kind in "iu" else 1e-4 if right.itemsize > 2 else 2e-3
            if not np.allclose(got, right, slack, slack * np.abs(right).max(), equal_nan=True):
                return True
    return False


def changes_a_result(kind, path, text):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            return kind == "barrier" or pool.submit(differs, path.read_text(), text).result()
        except BrokenProcessPool:
            return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for path in KERNELS:
        check = wb.load(path).at(device="cpu").check()
        assert check.ok, f"{path.name}: {check}"
    mutants = sorted({mutant for path in KERNELS for mutant in mutants_of(path)})
    random.Random(given.seed).shuffle(mutants)
    mutants.sort(key=lambda mutant: mutant[0] != "barrier")  # they are few, so all are taken
    tally = Counter()
    for kind, path, text, line in mutants:
        if tally.total() == given.count:
            break
        check = wb.parse(text, name=path.stem).at(device="cpu").check(timeout=3)
        if check.status == "compile_error":
            continue
        outcome = "caught"
        if check.ok:
            outcome = "missed" if changes_a_result(kind, path, text) else "harmless"
            print(f"{outcome:<9}{line}", flush=True)
        tally[kind, outcome] += 1
    print(f"\n{tally.total()} mutants of {len(KERNELS)} kernels\n{'':<14}caught  missed  harmless")
    for kind in FAULTS:
        caught, missed, harmless = (tally[kind, name] for name in ("caught", "missed", "harmless"))
        print(f"{kind:<14}{caught:6}{missed:8}{harmless:10}")
    caught, missed = (sum(tally[kind, name] for kind in FAULTS) for name in ("caught", "missed"))
    share = caught / (caught + missed)
    print(f"Caught {caught} of the {caught + missed} that change a result: {share:.1%}")


if __name__ == "__main__":
    main()
