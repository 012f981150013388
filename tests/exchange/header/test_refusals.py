"""The header serves a tuned kernel's source, sizes, scalars and rules as `db.kernel` does."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.runtime.discovery import find_device
from workbench.runtime.values import parse_assignments, parse_value

pytestmark = pytest.mark.slow

TIMES = """
#pragma wb size n = 256
#pragma wb tune WG = 8, 16
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = FACTOR * x
__kernel void times(int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = FACTOR * x[i];
}
"""
#: It is wrong for a large product of its sizes, a large `alpha`, and any other `stride`.
BOUNDED = """
#pragma wb size m = 16, n = 16
#pragma wb arg alpha = 1.5, stride = n
#pragma wb in x[m, n]
#pragma wb out y[m, n]
#pragma wb launch global = (n, m)
#pragma wb expect y = alpha * x
__kernel void bounded(int stride, float alpha, __global const float *x, __global float *y) {
    const int i = get_global_id(1) * stride + get_global_id(0);
    y[i] = i < 40000 ? fmin(alpha, 50.0f) * x[i] : 0;
}
"""
WAYS = """
#pragma wb size n = 64
#pragma wb tune WAY = flat, rising
#pragma wb let ROUNDS = 300000 if WAY == flat else 1000 * n
#pragma wb arg rounds = ROUNDS
#pragma wb in x[n]
#pragma wb out y[1]
#pragma wb launch global = 1
#pragma wb expect y = x[:1]
__kernel void ways(int rounds, __global const float *x, __global float *y) {
    volatile int spent = 0;
    while (spent < min(rounds, 2000000)) ++spent;
    y[0] = x[0];
}
"""


@pytest.fixture(scope="module")
def device():
    return find_device("opencl")


@pytest.fixture
def compare(server, device):
    """Give the header's answers, having held each against what `db.kernel` does with ones."""

    def answers(name, requests, language="c"):
        serve = server(name, language=language)
        texts = (
            tuple(", ".join(f"{key}={value}" for key, value in part.items()) for part in request)
            for request in requests
        )
        found = serve(*texts)
        with Database() as database:
            kernel = database.kernel(name, device)
            for (sizes, scalars), answer in zip(requests, found, strict=True):
                x = np.ones(tuple(sizes.values()), np.float32)
                if answer.status:
                    with pytest.raises({1: NotFoundError, 2: InputError}[answer.status]):
                        kernel(x=x, **scalars)
                    continue
                y, chosen = kernel(x=x, **scalars), kernel.selection
                config = {k: parse_value(v) for k, v in parse_assignments(answer.config).items()}
                assert (answer.y, config) == ([y.min(), y.max()], chosen.config)
                assert answer.source_hash == chosen.source_hash
                assert answer.rule == (chosen.rule["expression"] if chosen.rule else "")
        return found, serve.text

    return answers


def test_only_the_current_source_is_served(compare, device):
    old, new = (wb.parse(TIMES.replace("FACTOR", factor)) for factor in "23")
    old.at(n=257, device=device).save({"WG": 16})
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.execute("UPDATE devices SET name = 'away'")  # so that it isn't carried over
        connection.execute("UPDATE slots SET device_name = 'away'")
    new.at(n=100, device=device).save({"WG": 8})
    found, text = compare("times", [({"n": n}, {}) for n in (100, 256, 257, 258, 4000)])
    assert [(answer.y, answer.source_hash) for answer in found] == [([3, 3], new.hash)] * 5
    assert (old.hash in text, "2 * x[i]" in text, text.count("3 * x[i]")) == (False, False, 1)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_sizes_and_scalars_are_served_as_far_as_they_were_checked(compare, device, language):
    wb.parse(BOUNDED).at(device=device).save({})
    shapes = (16, 16), (17, 15), (100, 3), (128, 128), (3, 9000), (201, 200), (1000, 1000)
    requests = [({"m": m, "n": n}, {}) for m, n in shapes]
    scalars = [{"alpha": alpha} for alpha in (-1e6, 0, 4, 51, 1e30)]
    scalars += [{"stride": 16}, {"stride": 8}]
    requests += [({"m": 16, "n": 16}, each) for each in scalars]
    found, _ = compare("bounded", requests, language)
    for (_, given), answer in zip(requests, found, strict=True):
        assert answer.status or answer.y == [given.get("alpha", 1.5)] * 2
    statuses = [answer.status for answer in found]
    assert (statuses[:3], statuses[5:]) == ([0, 0, 0], [1, 1, 0, 0, 0, 2, 2, 0, 2])
    assert "it was checked only up to m" in found[6].message
    assert "alpha=51: the configuration was checked only where alpha <= " in found[10].message


def test_a_rule_is_obeyed_only_where_it_was_measured(compare, device):
    sides = "WAY=rising", "WAY=flat"
    wb.parse(WAYS).crossover(*sides, by="n", n=[8, 2048], evals=1, refine=0, device=device)
    found, _ = compare("ways", [({"n": n}, {}) for n in (7, 9, 2047, 2049)])
    assert [(answer.status, answer.rule) for answer in found] == [
        (0, rule) for rule in ("", "n", "n", "")
    ]
