"""`db.kernel` on the arrays of torch and CuPy."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError
from workbench.runtime.discovery import present_devices

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA"),
]

# Two launches with scratch between them, and a table: all that a call may have to set up.
BLEND = """
#pragma wb option T = float, nv_bfloat16
#pragma wb size count = 3, n = 1024
#pragma wb in W[count, n], x[n]
#pragma wb scratch total[n]
#pragma wb out y[n]
#pragma wb launch blend<T>: grid = cdiv(n, 64), block = 64
#pragma wb launch scale<T>: grid = cdiv(n, 64), block = 64
#pragma wb expect y = W.sum(0) * x
#include <cuda_bf16.h>
template <class E> __global__ void blend(int count, int n, const E *const *W, float *total) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < count && i < n; ++k) sum += float(W[k][i]);
    if (i < n) total[i] = sum;
}
template <class E> __global__ void scale(int n, const float *total, const E *x, E *y) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) y[i] = E(total[i] * float(x[i]));
}
"""


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("tensors") / "db.sqlite"
    for element in ("float", "nv_bfloat16"):
        assert wb.parse(BLEND).at(T=element).tune(db=path, progress=False).promoted
    with Database(path) as opened:
        yield opened


@pytest.fixture
def blend(database):
    return database.kernel("blend")


def test_types_select_the_variant_and_tables_may_be_lists(blend, torch):
    for dtype in (torch.float32, torch.bfloat16):
        weights, x = (torch.randn(shape, dtype=dtype, device="cuda") for shape in ((4, 512), 512))
        right = (weights.float().sum(0) * x.float()).to(dtype)
        for table in (weights, [row.clone() for row in weights]):
            torch.testing.assert_close(blend(W=table, x=x), right)
        y = torch.empty_like(x)
        assert blend(W=weights, x=x, y=y) is y
        torch.testing.assert_close(y, right)


def test_a_call_only_queues_on_the_current_stream(blend, torch):
    weights, x = torch.ones(3, 1024, device="cuda"), torch.zeros(1024, device="cuda")
    blend(W=weights, x=x.fill_(1))
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        y = torch.empty_like(x)
        torch.cuda._sleep(10**9)
        blend(W=weights, x=x.fill_(2), y=y)
        assert not side.query()
        assert (y == 6).all()


def test_a_graph_captures_even_the_first_call(blend, torch):
    weights = [torch.ones(999, device="cuda") for _ in range(3)]
    x, graph = torch.ones(999, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = blend(W=weights, x=x) + 1
    for value in (2, 5):
        weights[1].fill_(value)
        blend(W=[x, x, x], x=x)
        graph.replay()
        assert (y == value + 3).all()


def test_new_threads_and_named_streams_and_devices(database, blend, torch):
    weights, x = torch.ones(3, 1024, device="cuda"), torch.ones(1024, device="cuda")
    y = torch.zeros(4, 1024, device="cuda")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: blend(W=weights, x=x, y=row), list(y)))
    assert (y == 3).all()
    for target in (torch.device("cuda"), x.device, torch.cuda.current_stream(), "cuda:0"):
        assert (database.kernel("blend", target)(W=weights, x=x) == 3).all()
    with pytest.raises(InputError, match="CUDA device or stream"):
        database.kernel("blend", torch.device("cpu"))


def test_unfit_tensors_are_refused(blend, torch):
    weights, x = torch.ones(3, 1024, device="cuda"), torch.ones(1024, device="cuda")
    for changes, reason in [
        ({"x": x.cpu()}, "no CUDA device"),
        ({"x": x.double()}, "is float64"),
        ({"x": x[:512]}, "has shape"),
        ({"x": x.repeat(2)[::2]}, "contiguous"),
        ({"x": x[:1].expand(1024)}, "contiguous"),
        ({"x": x.to_sparse()}, "dense"),
        ({"x": x.repeat(2)[1:1025]}, "4 bytes past"),
        ({"x": x._neg_view()}, "lazy view"),
        ({"W": [x, x[:512], x]}, r"W\[1\] must be"),
        ({"W": weights[:, :999].contiguous(), "x": x[:999]}, "list of separate arrays"),
    ]:
        with pytest.raises(InputError, match=reason):
            blend(**{"W": weights, "x": x, **changes})
    assert (blend(W=weights, x=x) == 3).all()


def test_gradients_overlaps_and_empty_batches(blend, torch):
    w, x = torch.rand(3, 1024, device="cuda"), torch.rand(1024, device="cuda")
    expected = w.sum(0) * x
    with pytest.raises(InputError, match="requires a gradient"):
        blend(W=w, x=x.clone().requires_grad_())
    with torch.no_grad():
        torch.testing.assert_close(blend(W=w, x=x.clone().requires_grad_()), expected)
    both = torch.cat([x, x[:4]])
    torch.testing.assert_close(blend(W=w, x=both[:1024], y=both[4:]), expected)
    torch.testing.assert_close(blend(W=list(w), x=x, y=w[1]), expected)
    empty = blend(W=torch.empty(3, 0, device="cuda"), x=x[:0])
    assert (empty.shape, empty.dtype, empty.is_cuda) == ((0,), torch.float32, True)


def test_a_proof_runs_beside_a_graph_that_is_being_captured(database, torch):
    shutil.copy(database.path, "db.sqlite")
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        raw.execute("UPDATE devices SET driver = 'another'")
    w, x = torch.rand(3, 1024, device="cuda"), torch.rand(1024, device="cuda")
    with Database() as moved:
        blend = moved.kernel("blend")
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = blend(W=w, x=x)
        graph.replay()
        torch.testing.assert_close(y, w.sum(0) * x)
        assert list(moved._catalogue.proved.values()) == [None]


def test_cupy_arrays_follow_cupys_stream_and_graphs(database, blend, cupy):
    weights, x, y = cupy.ones((3, 1024), "f4"), cupy.ones(1024, "f4"), cupy.zeros(1024, "f4")
    assert (blend(W=weights, x=np.full(1024, 2, "f4")) == 6).all()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        blend(W=weights, x=x, y=y)
        graph = stream.end_capture()
        assert not y.any()
        graph.launch()
        assert (y == 3).all()
        assert (database.kernel("blend", stream)(W=weights, x=x) == 3).all()
    with pytest.raises(InputError, match="contiguous"):
        blend(W=weights, x=cupy.ones(2048, "f4")[::2])


def test_two_libraries_mix_only_on_one_stream(blend, torch, cupy):
    weights, x = torch.ones(3, 1024, device="cuda"), cupy.ones(1024, "f4")
    assert (blend(W=weights, x=x) == 3).all()
    with cupy.cuda.Stream(), pytest.raises(InputError, match="streams differ"):
        blend(W=weights, x=x)
