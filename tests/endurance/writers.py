"""A warm process that forks writers on request, so that each starts in milliseconds.

Each line of input is the JSON of `serve`'s arguments. Each line of output is a JSON list:
["started", PID], [KIND, TAG] once a write has been committed, ["failed", MESSAGE] or ["ended"].
A tag ends in the number of trials that its write holds.
"""

import gc
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import workbench as wb
from workbench.runtime.devices import Device
from workbench.store import trials, winners
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

CARD = Device("Card", "NVIDIA", "SM9.0", "GPU", "opencl", "1", {"local_mem_size": 49152})
DEFINITION = wb.parse("""
#pragma wb size m = 64
#pragma wb tune STEP = 1..4096
#pragma wb out y[m]
#pragma wb launch global = m * STEP
__kernel void k(__global float *y) {}
""")._definition


def say(*words):
    os.write(1, f"{json.dumps(words)}\n".encode())


def begin(store, m):
    subject = trials.TrialKey(DEFINITION, DEFINITION.plan.point({"m": m}), CARD, "cold", "")
    return trials.begin_study(store, subject, "manual", 0, Timeouts()), subject.point


def add_trials(store, tag, count, rng):
    batch = [wb.Trial({"STEP": step + 1}, "ok", tag, (1.0,) * 40) for step in range(count)]
    trials.add_trials(store, begin(store, 64)[0], batch)


def promote(store, tag, count, rng):
    study, point = begin(store, rng.choice((64, 128)))
    trial = wb.Trial({"STEP": rng.randint(1, 4096)}, "ok", samples=(1.0,))
    entry = winners.Entry(trial, {}, {"y": "float32"}, True)
    while True:
        with suppress(winners.Overtaken):
            old = winners.current_winner(store, "k", point, CARD)
            return winners.promote(store, study, entry, entry, old, tag)


def import_cache(store, tag, count, rng):
    cache = {str(step): {"STEP": step, "time": 1 + step} for step in range(count)}
    head = {"device_name": "Card", "kernel_name": tag, "tune_params_keys": ["STEP"]}
    (file := Path(f"{tag}.json")).write_text(json.dumps(head | {"cache": cache}))
    wb.import_file(file, db=store.path)
    file.unlink()


def merge(store, tag, count, rng):
    other = Store(shutil.copy("empty.sqlite", f"{tag}.sqlite"))
    add_trials(other, tag, count, rng)
    wb.import_file(other.path, db=store.path)
    other.path.unlink()


KINDS = {work.__name__: work for work in (add_trials, promote, import_cache, merge)}


def write(path, name, steps, kinds):
    store, rng = Store(path), random.Random(name)
    for step in itertools.islice(itertools.count(), steps):
        kind = rng.choice(kinds)
        count = 0 if kind == "promote" else rng.randint(1, 12)
        KINDS[kind](store, tag := f"{name}_{step}_{count}", count, rng)
        say(kind, tag)


def serve(path, names, steps=None, kinds=tuple(KINDS), size_limit=None, fatal=False):
    """With `fatal`, a write past `size_limit` kills the writer on the spot."""
    for name in names:
        if os.fork():
            continue
        try:
            say("started", os.getpid())
            if size_limit:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
            write(path, name, steps, kinds)
        except wb.WorkbenchError as error:
            say("failed", str(error))
        except BaseException:
            say("failed", traceback.format_exc()[-2000:])
        os._exit(0)
    for _ in names:
        os.wait()
    say("ended")


if __name__ == "__main__":
    Store("empty.sqlite")
    for kind, work in KINDS.items():
        work(Store("warm.sqlite"), kind, 2, random.Random(0))
    gc.freeze()
    for line in sys.stdin:
        serve(**json.loads(line))
