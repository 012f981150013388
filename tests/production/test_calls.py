"""Calls that no check has seen the like of."""

import sqlite3
from contextlib import closing

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import workbench as wb
from workbench.runtime import Database, DatabaseError, InputError
from workbench.runtime.backends.opencl.discovery import handle_of

TWO_WAYS = """
#pragma wb size rows = 4, n = 1024
#pragma wb in x[rows, n]
#pragma wb out back[rows, n], twice[rows, n]
#pragma wb launch global = (n, rows)
#pragma wb expect back = x[:, ::-1]
#pragma wb expect twice = 2 * x
__kernel void k(int n, __global const float *x, __global float *back, __global float *twice) {
    const int i = get_global_id(0), row = get_global_id(1) * n;
    back[row + i] = x[row + n - 1 - i];
    twice[row + i] = 2 * x[row + i];
}
"""
EDGES = """
#pragma wb size bins = 8, low = 2, high = 3, half = bins // 2
#pragma wb in edges[bins + 1], band[low + high]
#pragma wb out y[half + 1]
#pragma wb launch global = half + 1
#pragma wb expect y = edges[: half + 1] + band[0]
__kernel void k(__global const float *edges, __global const float *band, __global float *y) {
    y[get_global_id(0)] = edges[get_global_id(0)] + band[0];
}
""".replace("half", "middle")
FORK = """if True:
    import multiprocessing, sys, numpy as np
    from workbench.runtime import Database, DeviceError
    database, x = Database(sys.argv[1]), np.ones((4, 1024), np.float32)
    if sys.argv[2] == "kernel":
        database.kernel("k", "CPU")(x=x)
    elif sys.argv[2] == "pyopencl":
        import pyopencl
        contexts = [pyopencl.Context(p.get_devices()) for p in pyopencl.get_platforms()]

    def serve():
        print(database.lookup("k", "type=CPU").size_match)
        try:
            print(database.kernel("k", "CPU")(x=x)[1].max())
        except DeviceError as error:
            print("spawn" in str(error))

    child = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    child.start()
    child.join(120)
"""


@pytest.fixture(scope="module")
def path(tune, tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "db.sqlite"
    tune(TWO_WAYS, db=path)
    return path


@pytest.fixture(scope="module")
def queue(cpu):
    context = cl.Context([handle_of(cpu)])
    yield cl.CommandQueue(context)
    del context  # only now, since some drivers end it with its last reference


@pytest.fixture(scope="module")
def kernel(path, queue):
    with Database(path) as database:
        yield database.kernel("k", queue)


RAMP = np.arange(8 * 1024, dtype=np.float32).reshape(8, 1024)


@pytest.mark.parametrize("start", [0, 1, 3, 4])
def test_an_input_that_overlaps_an_output_is_read_first(kernel, queue, start):
    both, twice = cla.to_device(queue, RAMP), cla.empty(queue, (4, 1024), np.float32)
    kernel(x=both[:4], back=both[start : start + 4], twice=twice)
    np.testing.assert_array_equal(both.get()[start : start + 4], RAMP[:4, ::-1])
    np.testing.assert_array_equal(twice.get(), 2 * RAMP[:4])


def test_so_is_a_plain_buffer_under_a_part_of_itself(kernel, queue):
    both = cla.to_device(queue, RAMP)
    part = both.data.get_sub_region(4096, 4 * 4096)
    kernel(x=both.data, back=part, twice=cla.empty(queue, (4, 1024), np.float32))
    np.testing.assert_array_equal(both.get()[1:5], RAMP[:4, ::-1])


def test_outputs_may_not_share_memory(kernel, queue):
    for both in (RAMP.copy(), cla.to_device(queue, RAMP)):
        kernel(x=RAMP[:4], back=both[:4], twice=both[4:])
        with pytest.raises(InputError, match="share memory"):
            kernel(x=RAMP[:4], back=both[:4], twice=both[3:7])


def test_an_empty_batch_gives_empty_results(kernel, queue):
    for x in (RAMP[:0], cla.empty(queue, (0, 1024), np.float32)):
        assert [(type(a), a.shape, a.dtype) for a in kernel(x=x)] == [
            (type(x), x.shape, x.dtype)
        ] * 2
    with pytest.raises(InputError, match="'back' has shape"):
        kernel(x=RAMP[:0], back=RAMP[:1].copy())
    gemv = Database().kernel("gemv", queue)
    assert gemv(A=RAMP[:0].astype(np.float64), x=np.ones(1024)).dtype == np.float64
    with pytest.raises(InputError, match="the output 'y' is not"):
        gemv(A=RAMP[:, :0], x=RAMP[0, :0])


def test_only_sizes_that_are_no_guess_may_be_left_out(tune, cpu):
    tune(EDGES)
    kernel = Database().kernel("k", cpu)
    arrays = {"edges": np.ones(9, np.float32), "band": np.ones(5, np.float32)}
    assert kernel(**arrays, low=2).shape == (5,)
    with pytest.raises(InputError, match="sizes low, high here"):
        kernel(**arrays)
    assert kernel(**arrays | {"edges": np.ones(11, np.float32)}, low=2).shape == (6,)


@pytest.mark.parametrize(
    ("used", "said"), [("nothing", "2.0"), ("kernel", "True"), ("pyopencl", "True")]
)
def test_a_child_of_fork_works_or_is_told_why_not(path, python, used, said):
    assert python("-c", FORK, path, used).split() == ["exact", said]


@pytest.mark.parametrize(
    "damage",
    [
        "sources SET plan = replace(plan, '2 * x[row', '3 * x[row')",
        "sources SET plan = '{}', checksum = NULL",
        "sources SET plan = '[1]', checksum = NULL",
        "winners SET coverage = '{}'",
        "proofs SET data = '{}'; UPDATE devices SET driver = 'another'",
        "proofs SET data = replace(data, '\"x\"', '\"z\"'); UPDATE devices SET driver = 'another'",
    ],
)
def test_damage_is_a_database_error(path, cpu, tmp_path, damage):
    (tmp_path / "db.sqlite").write_bytes(path.read_bytes())
    with closing(sqlite3.connect("db.sqlite")) as raw:
        raw.executescript(f"UPDATE {damage}")
    with pytest.raises(DatabaseError, match="damaged"), Database() as database:
        database.kernel("k", cpu)(x=RAMP[:4])


@pytest.mark.slow
def test_stored_python_runs_only_once_it_is_trusted(scale, tune, command, monkeypatch, tmp_path):
    marker = tmp_path / "ran"
    text = scale(2, expect=f"(open({str(marker)!r}, 'w').close(), 2)[1]")
    tune(text)
    with Database(misses="misses.jsonl") as database:
        database.lookup("k", n=100)
    marker.unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone else"))
    assert "--trust" in wb.verify()[0].message
    assert "--trust" in command("sweep", "--misses", "misses.jsonl", status=1)["skipped"][0]
    assert not marker.exists()
    assert command("verify", "--trust", "--slowdown", 1e6)["ok"]
    assert marker.exists()
    assert wb.verify(slowdown=1e6)[0].status == "ok"
