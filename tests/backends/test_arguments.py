"""Structs, and outputs that start at zero, in the tuner and through `db.kernel`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError

MOVE = """
#pragma wb size n = 100
#pragma wb tune FAULT = 0..2
#pragma wb inout bodies[n]
#pragma wb out hits[n]
#pragma wb arg dt = 0.5, pace = (3, (dt, 2))
#pragma wb init bodies = dict(tag=rng.integers(1, 9, n))
#pragma wb launch global = n
#pragma wb expect bodies = dict(at=dict(x=bodies["at"]["x"] + dt * bodies["v"][:, 1]))
#pragma wb expect hits = dict(tag=3 * bodies["tag"], speed=2 * bodies["v"][:, 0])
typedef struct { float x, y; } Place;
typedef struct { char tag; Place at; float v[1 + 1]; } Body;
struct Hit { short tag; float speed; };
typedef struct { char times; float2 by; } Pace;
__kernel void move(Pace pace, __global Body *bodies, __global struct Hit *hits) {
    const int i = get_global_id(0);
    bodies[i].at.x += pace.by.x * bodies[i].v[1];
    if (FAULT == 1 && i == 7) bodies[i].at.y = 5;
    hits[i].tag = pace.times * bodies[i].tag;
    if (FAULT != 2 || i != 9) hits[i].speed = pace.by.y * bodies[i].v[0];
}
"""
COUNT = """
#pragma wb size n = 1000
#pragma wb in data[n]
#pragma wb out counts[7]
#pragma wb init data = rng.integers(0, 7, n)
#pragma wb init counts = 0
#pragma wb launch global = n
#pragma wb expect counts = np.bincount(data, minlength=7)
__kernel void count(__global const int *data, __global int *counts) {
    atomic_add(&counts[data[get_global_id(0)]], 1);
}
"""


def test_structs_are_checked_field_by_field(problem):
    move = problem(MOVE)
    assert move.run().ok
    assert move.run(FAULT=1).message.startswith("bodies.at.y[7] is 5.0, expected")
    assert move.run(FAULT=2).message.startswith("hits.speed[9] was never written")


def test_a_caller_passes_structs_without_knowing_their_padding(problem, device):
    problem(MOVE).save({})
    move = Database().kernel("move", device)
    bodies = np.ones(100, [("tag", "i1"), ("at", [("x", "f4"), ("y", "f4")]), ("v", "f4", 2)])
    _, hits = move(bodies=bodies, pace={"by": [4, 5], "times": 6})
    assert set(hits.tolist()) == {(6, 5)}
    assert set(bodies["at"].tolist()) == {(5, 1)}
    with pytest.raises(InputError, match=r"pace.times = 300 doesn't fit"):
        move(bodies=bodies, pace=(300, 1))
    with pytest.raises(InputError, match=r"each field: \(times, by\)"):
        move(bodies=bodies, pace=(1, 2, 3))


def test_a_service_builds_a_kernel_with_structs_silently(problem, device):
    problem(MOVE).save({})
    service = f"""
import numpy as np
from workbench.runtime import Database
bodies = np.ones(100, [("tag", "i1"), ("at", [("x", "f4"), ("y", "f4")]), ("v", "f4", 2)])
print(Database().kernel("move", {device.name!r})(bodies=bodies)[1]["tag"].sum())
"""
    # A driver says nothing of a source that it has built before.
    uncached = os.environ | {"POCL_KERNEL_CACHE": "0", "CUDA_CACHE_DISABLE": "1"}
    done = subprocess.run([sys.executable, "-c", service], env=uncached, capture_output=True)
    assert (done.stdout, done.stderr) == (b"300\n", b"")


def test_an_output_starts_at_zero_in_every_call(problem, device):
    problem(COUNT).save({})
    count, counts = Database().kernel("count", device), np.full(7, 99, np.int32)
    for _ in range(2):
        count(data=np.full(1000, 3, np.int32), counts=counts)
        assert counts.tolist() == [0, 0, 0, 1000, 0, 0, 0]


def test_without_that_the_message_has_the_line_to_add(problem):
    line = "#pragma wb init counts = 0"
    assert problem(COUNT.replace(line, "")).run().message.endswith(line)
    with pytest.raises(wb.TemplateError, match="can start only at 0"):
        wb.parse(COUNT.replace("counts = 0", "counts = 1"))


def test_an_overrun_points_at_random_indices(problem):
    trial = problem(
        COUNT.replace("#pragma wb init data", "//").replace("(data,", "(data % 7,")
    ).run()
    assert "out of bounds" in trial.message
    assert "#pragma wb init data = rng.integers" in trial.message


def test_a_knob_may_change_a_structs_layout(problem):
    padded = problem("""
    #pragma wb tune FIRST = char, int, float, short
    #pragma wb out y[1]
    #pragma wb arg pair = (2, 3)
    #pragma wb launch global = 1
    #pragma wb expect y = np.full(1, 23)
    typedef struct { FIRST tens; short ones; } Pair;
    __kernel void k(Pair pair, __global int *y) { y[0] = 10 * pair.tens + pair.ones; }
    """)
    assert [padded.run(FIRST=name).status for name in ("char", "int", "float", "short")] == [
        "ok"
    ] * 4
