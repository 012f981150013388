"""`db.kernel` on NumPy arrays, and on a caller's own queue and device arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from workbench.runtime import Database, DeviceError, InputError, NotFoundError
from workbench.runtime.backends.opencl.discovery import handle_of

AXPY = """
#pragma wb option T = float, double, int
#pragma wb size m = 8, n = 50
#pragma wb arg alpha = 2, group = 32
#pragma wb require alpha != 0
#pragma wb in x[m, n]
#pragma wb inout y[m, n]
#pragma wb out old[m, n]
#pragma wb launch global = cdiv(m * n, group) * group, local = group
#pragma wb expect y = alpha * x + y
#pragma wb expect old = y
__kernel void axpy(int m, int n, T alpha, __global const T *x, __global T *y, __global T *old) {
    const int i = get_global_id(0);
    if (i >= m * n) return;
    old[i] = y[i];
    y[i] += alpha * x[i];
}
"""
X = np.arange(12 * 41, dtype=np.float32).reshape(12, 41)
X.flags.writeable = False


@pytest.fixture(scope="module")
def database(problem, tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "db.sqlite"
    for element in ("float", "double"):
        assert problem(AXPY, T=element).tune(db=path, progress=False).promoted
    with Database(path) as opened:
        yield opened


@pytest.fixture(scope="module")
def axpy(database, device):
    return database.kernel("axpy", device)


@pytest.fixture(scope="module")
def queue(device):
    if device.backend != "opencl":
        pytest.skip("test_tensors.py has the GPU tests of CUDA's arrays")
    context = cl.Context([handle_of(device)])
    yield cl.CommandQueue(context)
    del context  # only now, since some drivers end it with its last reference


@pytest.fixture(scope="module")
def on_queue(database, queue):
    return database.kernel("axpy", queue)


def test_sizes_come_from_shapes_and_inout_is_updated_in_place(axpy):
    y = np.ones_like(X)
    new, old = axpy(x=X, y=y)
    assert new is y
    assert (y == 2 * X + 1).all()
    assert (old == 1).all()
    assert (axpy.selection.device_match, axpy.selection.size_match) == ("device", "nearest")


@pytest.mark.parametrize(
    "scalars", [{"alpha": 3}, {"alpha": np.float32(-0.5)}, {"alpha": 5, "group": np.int64(32)}]
)
def test_scalar_arguments_go_by_keyword(axpy, scalars):
    assert (axpy(x=X, y=np.zeros_like(X), **scalars)[0] == scalars["alpha"] * X).all()


def test_strided_arrays_and_a_given_output(axpy):
    y, old = np.ones((41, 12), np.float32).T, np.zeros((12, 82), np.float32)
    axpy(x=np.asfortranarray(X), y=y, old=old[:, ::2])
    assert (y == 2 * X + 1).all()
    assert (old == [1, 0] * 41).all()


def test_the_arrays_type_selects_the_option(axpy):
    x = X.astype(np.float64) / 3
    assert (axpy(x=x, y=np.zeros_like(x))[0] == 2 * x).all()
    assert axpy.selection.options == {"T": "double"}
    with pytest.raises(NotFoundError, match="never tuned with T=int"):
        axpy(x=X.astype(np.int32), y=X.astype(np.int32), T="int")


def test_threads_may_share_a_kernel(axpy):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda a: axpy(x=X, y=np.zeros_like(X), alpha=a)[0], range(1, 41))
    assert all((y == a * X).all() for a, y in enumerate(results, 1))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"x": X.astype(np.float64)}, "'x' is float64, but the kernel takes float32"),
        ({"x": X.astype(">f4")}, "'x' is >f4"),
        ({"x": X.astype(np.float64), "y": X.astype(np.float64), "T": "float"}, "is float64"),
        ({"x": X[:, :40]}, r"'y' has shape \(12, 41\), but must be \(12, 40\)"),
        ({"x": X.ravel()}, r"'x' has shape \(492,\)"),
        ({"x": X[:0]}, "'y' has shape"),
        ({"x": X.tolist()}, "'x' is a list"),
        ({"y": X}, "read-only"),
        ({"m": 13}, r"must be \(13, 41\)"),
        ({"alhpa": 1}, "Did you mean 'alpha'"),
        ({"alpha": "two"}, "doesn't fit"),
        ({"alpha": 1j}, "doesn't fit"),
        ({"alpha": 1e99}, "doesn't fit"),
        ({"alpha": None}, "alpha must be a number"),
        ({"alpha": [1, [2]]}, r"alpha = \(1, \(2,\)\) doesn't fit its type"),
        ({"alpha": 0}, "require alpha != 0"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(axpy, changes, reason):
    y = np.ones_like(X)
    with pytest.raises(InputError, match=reason):
        axpy(**{"x": X, "y": y, **changes})
    assert (y == 1).all()


def test_a_missing_or_unnamed_array_is_refused(axpy):
    with pytest.raises(InputError, match=r"'y' .* missing"):
        axpy(x=X)
    with pytest.raises(InputError, match="by name"):
        axpy(X, X)


def test_an_unknown_kernel_or_option_is_refused_at_once(database):
    with pytest.raises(NotFoundError, match="Did you mean 'axpy'"):
        database.kernel("axpi")
    with pytest.raises(InputError, match="not one of its listed values"):
        database.kernel("axpy", T="half")


def test_a_winner_is_not_launched_with_more_local_memory_than_there_is(problem, device):
    text = """
    #pragma wb size n = 8
    #pragma wb out y[1]
    #pragma wb scratch tile[local_mem_size if n == 60 else 1]
    #pragma wb launch global = 1, local = 1
    #pragma wb expect y = 1
    __kernel void k(__global float *y, __local float *tile) { y[0] = tile[0] = 1; }
    """
    assert problem(text).tune(progress=False).promoted
    with Database() as database, pytest.raises(DeviceError, match="bytes of local memory"):
        database.kernel("k", device)(n=60)


def test_device_arrays_stay_on_the_callers_queue(on_queue, queue):
    x, y = cla.to_device(queue, X), cla.to_device(queue, np.ones_like(X))
    gate = cl.UserEvent(queue.context)
    on_queue(x=x, y=y)
    cl.enqueue_marker(queue, wait_for=[gate])
    try:
        new, old = on_queue(x=x, y=y)
        assert new.events[-1].command_queue == queue
        assert new.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert new is y
    assert (old.get() == 2 * X + 1).all()
    assert (y.get() == 4 * X + 1).all()


def test_host_arrays_plain_buffers_and_subclasses_mix(on_queue, queue):
    class Own(cla.Array):
        pass

    y = Own(queue, X.shape, X.dtype)
    y.set(np.zeros_like(X))
    on_queue(x=X, y=y)
    on_queue(x=cla.to_device(queue, X).data, y=y)
    assert (y.get() == 4 * X).all()


def test_an_aligned_slice_is_used_in_place(on_queue, queue):
    ones = np.ones((3, 1024), np.float32)
    y = cla.to_device(queue, ones)
    on_queue(x=ones[:1], y=y[1:2])
    assert (y.get().T == [1, 3, 1]).all()


def test_unusable_device_arrays_and_queues_are_refused(on_queue, database, queue):
    x, elsewhere = cla.to_device(queue, X), cl.CommandQueue(cl.Context([queue.device]))
    for array, reason in [
        (x.T, "contiguous"),
        (x[1:], "bytes into its buffer"),
        (cla.to_device(elsewhere, X), "another OpenCL context"),
        (cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, 16), "has 16 bytes"),
        (queue, "must be a NumPy array or a device array"),
    ]:
        with pytest.raises(InputError, match=reason):
            on_queue(x=array, y=np.ones_like(X))
    with pytest.raises(InputError, match="CommandQueue or Device"):
        database.kernel("axpy", queue.context)
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    with pytest.raises(InputError, match="in-order"):
        database.kernel("axpy", cl.CommandQueue(queue.context, properties=unordered))
