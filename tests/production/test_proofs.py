"""A device or driver that never checked a configuration proves it first."""

import json
import sqlite3
from base64 import b64decode
from contextlib import closing
from itertools import product

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, NotFoundError
from workbench.runtime.binding import bind, scope_of
from workbench.runtime.shipped import built_in, shipped_names

pytestmark = pytest.mark.slow

CALL = """if True:
    import sys, numpy as np
    from workbench.runtime import Database, NotFoundError
    kernel = Database().kernel(sys.argv[1], "CPU")
    arrays = {"A": np.ones((9, 64), np.float32)} if sys.argv[1] == "gemv" else {}
    try:
        print(kernel(x=np.ones(64, np.float32), **arrays).max(), kernel.selection.device_match)
    except NotFoundError as error:
        print(error)
"""
GATHER = """
#pragma wb size n = 500
#pragma wb in order[n], x[n]
#pragma wb out y[n], pairs[n]
#pragma wb launch global = n
#pragma wb init order = rng.permutation(n)
#pragma wb expect y = x[np.argsort(order)]
#pragma wb expect pairs = dict(place=-order, value=x)
typedef struct { short place; double value; } pair;
__kernel void k(__global const int *order, __global const float *x, __global half *y,
                __global pair *pairs) {
    const int i = get_global_id(0);
    vstore_half(x[i], order[i], y);
    pairs[i].place = -order[i];
    pairs[i].value = x[i];
}
"""


def elsewhere(column="driver"):
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        raw.execute(f"UPDATE devices SET {column} = 'another'")
        raw.execute("UPDATE slots SET device_name = (SELECT name FROM devices)")


@pytest.fixture
def miscompiled(python, monkeypatch):
    """Call a kernel in a process whose compiler gets these flags too."""

    def call(name, flags):
        with monkeypatch.context() as patch:
            patch.setenv("POCL_EXTRA_BUILD_FLAGS", flags)
            patch.setenv("PYOPENCL_NO_CACHE", "1")
            return python("-c", CALL, name).strip()

    return call


@pytest.mark.parametrize("column", ["driver", "name"])
def test_a_failed_proof_moves_down_the_chain_and_then_refuses(scale, cpu, miscompiled, column):
    text = "#ifndef BAD\n#define BAD 0\n#endif" + scale("BAD & WG && i == n - 1 ? 5 : 2", 2)
    assert "Stored" in wb.parse(text, name="k").at(device=cpu).save(WG=32)
    elsewhere(column)
    assert miscompiled("k", "-DBAD=16") in ("2.0 device", "2.0 vendor", "2.0 architecture")
    assert miscompiled("k", "-DBAD=32") == "2.0 default"
    assert "failed its proof on this device: at n=64, y[63] was wrong" in miscompiled(
        "k", "-DBAD=48"
    )


def test_a_built_in_is_refused_by_a_compiler_that_breaks_it(miscompiled):
    assert miscompiled("gemv", "-DUNUSED") == "64.0 default"
    assert "failed its proof" in miscompiled("gemv", "-Dget_global_id=get_local_id")


def test_a_proof_runs_once(scale, tune, cpu):
    tune(scale(2), n=200_000, evals=1)
    elsewhere()
    with Database() as database:
        for n in (100_000, 100_001):
            assert (database.kernel("k", cpu)(x=np.ones(n, np.float32)) == 2).all()
        assert list(database._catalogue.proved.values()) == [None]


def test_permutations_halves_and_structs_have_proofs(tune, cpu):
    tune(GATHER)
    elsewhere()
    order, x = np.arange(40, dtype=np.int32)[::-1], np.arange(40, dtype=np.float32)
    with Database() as database:
        y, pairs = database.kernel("k", cpu)(order=order, x=x)
        (proof,) = database._catalogue.proofs(database.lookup("k", cpu))
    assert (list(y), list(pairs["place"])) == (list(x[::-1]), list(-order))
    assert [samples[:2] for samples in proof["samples"]] == [["y", 2], ["pairs", 2], ["pairs", 8]]


def test_the_users_own_arrays_are_not_stored(scale, tune, factor):
    tune(scale(2), inputs={"x": np.full(64, 0.4375, np.float32)})
    with closing(sqlite3.connect("db.sqlite")) as raw:
        stocks = [
            json.loads(data)["inputs"]["x"] for (data,) in raw.execute("SELECT data FROM proofs")
        ]
    assert stocks
    assert all(0.4375 not in np.frombuffer(b64decode(stock), np.float32) for stock in stocks)
    elsewhere()
    assert factor(64) == 2


def test_without_a_proof_a_new_driver_waits_for_verify(tune, cpu):
    inputs = {"order": np.arange(500, dtype=np.int32)}
    tune(GATHER, inputs=inputs)
    elsewhere()
    arrays = inputs | {"x": np.ones(500, np.float32)}
    with Database() as database:
        kernel = database.kernel("k", cpu)
        with pytest.raises(NotFoundError, match="workbench verify"):
            kernel(**arrays)
        assert not wb.verify("k", inputs=inputs, slowdown=1e6)[0].failed
        database.reload()
        assert (kernel(**arrays)[0] == 1).all()


@pytest.mark.parametrize("name", shipped_names())
def test_every_option_and_shipped_winner_of_a_built_in_has_a_proof(name):
    base, listed = built_in(name), wb.load(name).options
    for values in product(*listed.values()):
        assert base.proofs(dict(zip(listed, values, strict=True)))
    for winner, device in base.all_winners():
        scopes = [
            scope_of(base.plan, device.limits, winner["options"], proof["sizes"], winner["config"])
            for proof in base.proofs(winner["options"])
        ]
        assert any(all(map(s.value, s.active("require"))) and bind(s) for s in scopes)
