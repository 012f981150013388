"""`db.torch_op`: kernels as operators, in eager mode, compiled, and under autograd."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.runtime.discovery import present_devices
from workbench.store import trials, winners
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

SCALE = """
#pragma wb option T = float, double
#pragma wb size n = 256
#pragma wb arg alpha = 1.5
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = alpha * x
#include <workbench/portable.h>
__kernel void scale(int n, T alpha, __global const T *x, __global T *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = alpha * x[i];
}
"""
AXPY = """
#pragma wb size m = 8, n = 8
#pragma wb arg lambda = 2
#pragma wb in x[m, n]
#pragma wb out before[m, n]
#pragma wb inout y[m, n]
#pragma wb launch global = 1, local = 1
__kernel void axpy(int m, int n, float lambda, __global const float *x, __global float *before,
                   __global float *y) {
    for (int i = 0; i < m * n; ++i) before[i] = y[i], y[i] += lambda * x[i];
}
"""
BUMP = """
#pragma wb size n = 8
#pragma wb inout y[n]
#pragma wb launch global = 1, local = 1
__kernel void bump(int n, __global float *y) { for (int i = 0; i < n; ++i) y[i] += 1; }
"""
# It only marks its outputs: their shapes are the point.
SHAPES = """
#pragma wb size m = 8, n = 8, segments = 3, bins = 4
#pragma wb let PAIRS = cdiv(n, 2), MOST = min(m, n)
#pragma wb in rows[m], flat[m * n], starts[segments + 1]
#pragma wb out a[PAIRS, segments], b[MOST + bins], c[(n << 1) / 2]
#pragma wb init a = 0
#pragma wb init b = 0
#pragma wb init c = 0
#pragma wb launch global = 1, local = 1
__kernel void shapes(__global const float *rows, __global const float *flat,
                     __global const int *starts, __global float *a, __global int *b,
                     __global float *c) { a[0] = 1, b[0] = 2, c[0] = 3; }
"""
OPTIONAL = """
#pragma wb option BIAS = no, yes
#pragma wb option KEEP = 0, 1
#pragma wb size n = 8
#pragma wb in x[n]
#pragma wb in bias[n] if BIAS == yes
#pragma wb out y[n]
#pragma wb out kept[n] if KEEP
#pragma wb launch global = 1, local = 1
__kernel void optional(int n, __global const float *x, __global const float *bias,
                       __global float *y, __global float *kept) {
    for (int i = 0; i < n; ++i) { y[i] = x[i] + (bias ? bias[i] : 0); if (kept) kept[i] = x[i]; }
}
"""
RAMP = """
#pragma wb size n = 8
#pragma wb arg line = (0, 1), more = ((0, 0), 0), seed = 0
#pragma wb out y[n]
#pragma wb launch global = 1, local = 1
typedef struct { float2 at; int tag; } More;
__kernel void ramp(int n, float2 line, More more, ulong seed, __global float *y) {
    for (int i = 0; i < n; ++i) y[i] = line.x + i * line.y + more.at.y + more.tag + (seed >> 63);
}
"""
PARTS = """
#pragma wb size n = 64
#pragma wb tune WG = 8, 16
#pragma wb in x[n]
#pragma wb out sums[cdiv(n, WG)]
#pragma wb init sums = 0
#pragma wb launch global = 1, local = 1
#pragma wb expect sums.sum() = x.sum()
__kernel void parts(int n, __global const float *x, __global float *sums) {
    for (int i = 0; i < n; ++i) sums[i / WG] += x[i];
}
"""
NARROW = """
#pragma wb size n = 8
#pragma wb in x[n]: bfloat16, s[n]: float8_e4m3fn
#pragma wb out y[n]: bfloat16, t[n]: float8_e4m3fn
#pragma wb launch global = 1, local = 1
__kernel void narrow(int n, __global const ushort *x, __global const uchar *s, __global ushort *y,
                     __global uchar *t) {
    for (int i = 0; i < n; ++i) y[i] = x[i] ^ 0x8000, t[i] = s[i] ^ 0x80;
}
"""
PANELS = """
#pragma wb size m = 6, n = 5
#pragma wb in B[m, n], x[n]
#pragma wb out y[m]
#pragma wb prepare B = np.pad(B, ((0, -m % 4), (0, 0))).reshape(-1, 4, n).transpose(0, 2, 1)
#pragma wb launch global = m
#pragma wb expect y = B @ x
#include <workbench/portable.h>
__kernel void panels(int m, int n, __global const float *B, __global const float *x,
                     __global float *y) {
    const int i = get_global_id(0);
    if (i >= m) return;
    float sum = 0;
    for (int j = 0; j < n; ++j) sum += B[(i / 4 * n + j) * 4 + i % 4] * x[j];
    y[i] = sum;
}
"""
# y = gain * x^2 * w + b. `twice` is only kept for the backward pass.
LAYER = """
#pragma wb size m = 4, n = 8
#pragma wb arg gain = 1.5
#pragma wb in x[m, n], w[n], b[n]
#pragma wb out y[m, n], twice[m, n]
#pragma wb launch global = 1, local = 1
__kernel void layer(int m, int n, double gain, __global const double *x, __global const double *w,
                    __global const double *b, __global double *y, __global double *twice) {
    for (int i = 0; i < m * n; ++i)
        y[i] = gain * x[i] * x[i] * w[i % n] + b[i % n], twice[i] = 2 * x[i];
}
"""
# Its sizes have other meanings, its scalar another default, and it adds to `dw`.
LAYER_BACK = """
#pragma wb size n = 4, columns = 8
#pragma wb arg gain = 1
#pragma wb in grad_y[n, columns], twice[n, columns], w[columns]
#pragma wb out x_grad[n, columns]
#pragma wb inout dw[columns]
#pragma wb launch global = 1, local = 1
__kernel void layer_back(int n, int columns, double gain, __global const double *grad_y,
                         __global const double *twice, __global const double *w,
                         __global double *x_grad, __global double *dw) {
    for (int i = 0; i < n * columns; ++i) {
        x_grad[i] = gain * grad_y[i] * twice[i] * w[i % columns];
        dw[i % columns] += gain * grad_y[i] * twice[i] * twice[i] / 4;
    }
}
"""
SCALE_BACK = SCALE.replace("x[", "dy[").replace("*x", "*dy").replace("* x", "* dy")
SCALE_BACK = SCALE_BACK.replace(" y[", " dx[").replace("*y", "*dx").replace(" y =", " dx =")


class _Key(trials.TrialKey):
    compiler = "none, since nothing is built"


def put(path, device, text, types, name=None, config=None, **at):
    """Store a winner without a study. `types` is one for all buffers, or a dict of exceptions."""
    store, definition = Store(path), wb.parse(text, name=name)._definition
    buffers = definition.plan.names("in", "inout", "out")
    types = dict.fromkeys(buffers, types) if isinstance(types, str) else types
    trial = wb.Trial(config or {}, "ok", samples=(1.0,), resources={"local_bytes": 0})
    entry = winners.Entry(trial, {}, dict.fromkeys(buffers, "float32") | types, True)
    point = definition.plan.point(at)
    study = trials.begin_study(
        store, _Key(definition, point, device, "cold", ""), "manual", 0, Timeouts()
    )
    old = winners.current_winner(store, definition.name, point, device)
    winners.promote(store, study, entry, entry, old, "stocked")


@pytest.fixture(scope="module")
def db(torch, cpu, tmp_path_factory):
    path = tmp_path_factory.mktemp("operators") / "db.sqlite"
    for element, dtype in (("float", "float32"), ("double", "float64")):
        put(path, cpu, SCALE, dtype, T=element)
        put(path, cpu, SCALE_BACK, dtype, "scale_back", T=element)
    for text in (AXPY, BUMP, RAMP, PANELS, OPTIONAL):
        put(path, cpu, text, {})
    put(path, cpu, OPTIONAL, {}, BIAS="yes", KEEP=1)
    put(path, cpu, SHAPES, {"starts": "int32", "b": "int32"})
    put(path, cpu, PARTS, {}, config={"WG": 8})
    put(path, cpu, PARTS, {}, config={"WG": 16}, n=4096)
    eight = dict.fromkeys("st", "float8_e4m3fn")
    put(path, cpu, NARROW, dict.fromkeys("xy", "bfloat16") | eight)
    put(path, cpu, LAYER, "float64")
    put(path, cpu, LAYER_BACK, "float64")
    with Database(path) as opened:
        yield opened


@pytest.fixture
def compiled(torch):
    """Compile a function whole and for any sizes. The result counts its `graphs`."""
    from torch._dynamo.testing import CompileCounterWithBackend

    def compile_(function, backend="aot_eager"):
        counter = CompileCounterWithBackend(backend)
        inner = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)

        def run(*arguments):
            result = inner(*arguments)
            run.graphs = counter.frame_count
            return result

        return run

    torch._dynamo.reset()
    return compile_


@pytest.fixture
def same(torch):
    return torch.testing.assert_close


def digest(op):
    """The part of its name by which torch's caches on disk tell one kernel from another."""
    return op._namespace.split("_")[1]


def check(torch, op, **keywords):
    assert set(torch.library.opcheck(op, (), keywords).values()) == {"SUCCESS"}


def test_a_tuned_kernel_is_an_operator_here_and_in_its_bundle(torch, cpu, python, same):
    for text, name in ((SCALE, "scale"), (SCALE_BACK, "scale_back")):
        assert wb.parse(text, name=name).at(device=cpu).tune(evals=1, progress=False).promoted
    op, x = Database().torch_op("scale", cpu), torch.randn(256)
    assert op.selection is None
    same(op(x=x), 1.5 * x)
    assert op.selection.size_match == "exact"
    assert op.warm().failures == ()
    wb.export(None, "bundle", "out")
    code = (
        "import sys; sys.path.insert(0, 'out'); sys.modules['workbench'] = None; "
        "import tuned_kernels as k; k.lookup('scale'); assert 'torch' not in sys.modules; "
        "import torch; x = torch.ones(100, requires_grad=True); "
        "op = k.torch_op('scale', backward='scale_back'); op(x=x, alpha=3).sum().backward(); "
        "print(x.grad.mean().item(), op)"
    )
    assert python("-c", code).startswith("3.0 <Operator tuned_kernels_")


def test_it_takes_the_keywords_of_a_kernel(db, torch, same):
    op, x = db.torch_op("scale"), torch.randn(33)
    same(op(x=x, alpha=2), 2 * x)
    same(op(x, alpha=np.float32(2), n=33, T="float"), 2 * x)
    same(op(x=x, alpha=torch.tensor(2.0)), 2 * x)
    same(op(x=x.double()), 1.5 * x.double())
    same(db.torch_op("scale", T="double")(x=x.double()), 1.5 * x.double())
    assert not op._opoverload._schema.is_mutable
    assert db.torch_op("scale", x.device) is op
    check(torch, op, x=x, alpha=2.5, T="float")
    assert op(x=torch.empty(7, dtype=torch.float64, device="meta")).dtype == torch.float64
    x.resize_(1000)


def test_a_built_in_whose_output_may_be_inout(torch, cpu, compiled, same):
    gemv = Database().torch_op("gemv", cpu)
    a, x = torch.randn(20, 12, dtype=torch.complex64), torch.randn(20, dtype=torch.complex64)
    same(gemv(a, x.conj(), TRANS="yes"), a.T @ x.conj())
    a, x, y = torch.randn(20, 12), torch.randn(12), torch.randn(20)
    check(torch, gemv, A=a, x=x)
    check(torch, gemv, A=a, x=x, y=y, beta=2)

    def model(a, x, y):
        return gemv(A=a, x=x), gemv(A=list(a[:2]), x=x), gemv(A=a, x=x, y=y, beta=2)

    right = a @ x, a[:2] @ x, a @ x + 2 * y
    same((*compiled(model, "inductor")(a, x, y), y), (*right, right[-1]))


def test_inout_tensors_are_marked_updated_and_returned(db, torch, same):
    op, x, y = db.torch_op("axpy"), torch.randn(3, 5), torch.randn(3, 5)
    old, version = y.clone(), y._version
    before, after = op(x=x, y=y, **{"lambda": 3})
    assert after is y
    assert y._version > version
    same((before, y), (old, old + 3 * x))
    assert [a.name for a in op._opoverload._schema.arguments if a.is_write] == ["y"]
    check(torch, op, x=x, y=y, lambda_=3)
    z = torch.zeros(4)
    assert db.torch_op("bump")(y=z) is z
    check(torch, db.torch_op("bump"), y=z)


def test_any_strides_offsets_and_overlaps(db, torch, same):
    op, whole = db.torch_op("axpy"), torch.randn(5, 7)
    for x in (torch.randn(5, 3).T, torch.randn(16)[1:].view(3, 5), torch.ones(1).expand(3, 5)):
        for y in (whole[:, :3].T, whole.view(-1)[1:16].view(3, 5)):
            right = y + 2 * x
            op(x=x, y=y)
            same(y, right)
    right = 3 * whole
    same(op(x=whole, y=whole)[1], right)
    same(db.torch_op("scale")(x=whole[0]._neg_view()), -1.5 * whole[0])
    with pytest.raises(InputError, match="'y' is an output, but it was expanded"):
        op(x=whole, y=torch.ones(1).expand(5, 7))


def test_out_tensors_and_lists(db, torch, compiled, same):
    op, axpy = db.torch_op("scale"), db.torch_op("axpy")
    x, y = torch.randn(9), torch.zeros(18)[::2]
    assert op(x=x, y=y) is y
    same(y, 1.5 * x)
    check(torch, op._into, read=[x], written=[y], names="x y")

    def both(x, y, rows):
        return op(x=x, y=y, alpha=2), axpy(x=[x, x], y=rows)[0]

    rows = [torch.zeros(9), torch.ones(9)]
    _, before = compiled(both)(x, y, rows)
    same((y, *rows, before[1]), (2 * x, 2 * x, 1 + 2 * x, torch.ones(9)))


def test_inductor_compiles_once_for_all_sizes(db, torch, compiled, same):
    scale, axpy, bump = (db.torch_op(name) for name in ("scale", "axpy", "bump"))

    def model(x, y):
        before, _ = axpy(x=x.T, y=y, lambda_=0.5)
        bump(y=y[1])
        return scale(x=(before + y).flatten()[1:], y=None, alpha=2)

    run = compiled(model, "inductor")
    for m, n in ((3, 5), (6, 4), (17, 9)):
        x, y = torch.randn(n, m), torch.randn(m, n)
        right = model(x, updated := y.clone())
        same((run(x, y), y), (right, updated))
    assert run.graphs == 1


def test_extents_stay_symbolic(db, torch, compiled, same):
    op = db.torch_op("shapes")

    def model(rows, flat, starts, bins):
        return [t + 1 for t in op(rows=rows, flat=flat, starts=starts, bins=bins)]

    run = compiled(model)
    for m, n, segments, bins in ((3, 7, 4, 6), (9, 4, 2, 11), (5, 5, 8, 3)):
        given = torch.ones(m), torch.ones(m * n), torch.ones(segments + 1, dtype=torch.int32), bins
        results = run(*given)
        assert [t.shape for t in results] == [(-(-n // 2), segments), (min(m, n) + bins,), (n,)]
        same(results, model(*given))
    assert run.graphs == 1
    check(torch, op, rows=given[0], flat=given[1], starts=given[2], bins=3)
    with pytest.raises(InputError, match="No array tells the size bins"):
        op(*given[:3])


def test_an_uneven_extent_fixes_its_size(torch, cpu, compiled):
    text = SCALE.replace("in x[n]", "in x[n * (n + 1) // 2]").replace("y[n]", "y[n + 1]")
    put("db.sqlite", cpu, text, {})
    op = Database().torch_op("scale")
    run = compiled(lambda x: op(x=x))
    assert [len(run(torch.ones(length))) for length in (6, 10)] == [4, 5]


def test_an_operator_that_symbols_lack_fixes_them(torch, cpu, compiled):
    put("db.sqlite", cpu, SCALE.replace("out y[n]", "out y[n + (~n & 7)]"), {})
    op = Database().torch_op("scale")
    run = compiled(lambda x: op(x=x))
    assert [len(run(torch.ones(n))) for n in (6, 10)] == [7, 15]


def test_sizes_that_depend_on_data_or_on_the_winner(db, cpu, torch, compiled, same):
    scale, parts = db.torch_op("scale"), db.torch_op("parts", cpu)
    x = torch.randn(40)
    same(compiled(lambda x: scale(x=x[x > 0]))(x), 1.5 * x[x > 0])
    run = compiled(lambda x: parts(x=x) * 2)
    for n, each in ((64, 8), (4096, 16)):
        same(run(torch.ones(n)), torch.full([n // each], 2.0 * each))
    assert run.graphs == 1
    check(torch, parts, x=x)


def test_scalars_may_change_without_compiling_again(db, torch, compiled, same):
    op, x = db.torch_op("scale"), torch.ones(5)
    for values in ((2, 3, 4), torch.tensor([2.5, 3.5, 4.5])):
        torch._dynamo.reset()
        run = compiled(lambda x, alpha: op(x=x, alpha=alpha))
        for alpha in values:
            same(run(x, alpha), alpha * x)
        assert run.graphs == 1


def test_buffers_that_follow_an_option(db, torch, compiled, same):
    op, x, bias = db.torch_op("optional"), torch.randn(6), torch.randn(6)

    def model(x, bias):
        return op(x=x), op(x=x, bias=bias, BIAS="yes", KEEP=True)

    for run in (model, compiled(model)):
        same(run(x, bias), (x, (x + bias, x)))
    check(torch, op, x=x)
    with pytest.raises(InputError, match="takes no array 'bias'"):
        op(x=x, bias=bias)
    with pytest.raises(InputError, match=r"'bias' of shape \(6,\) is missing"):
        op(x=x, BIAS="yes", KEEP="1")
    with pytest.raises(NotFoundError, match="never tuned with BIAS=no, KEEP=1"):
        op(x=x, KEEP=1)


def test_vectors_structs_and_no_inputs(db, torch, compiled, same):
    op, steps = db.torch_op("ramp"), torch.arange(5.0)

    def model(tag):
        return op(n=5, line=(1, 2), more={"tag": tag, "at": (0, 0.5)}, seed=2**63, device="cpu")

    for run in (model, compiled(model)):
        same(run(10), 12.5 + 2 * steps)
    same(op(n=5, line=3), 3 + 3 * steps)
    same(op(y=torch.empty(5)), steps)
    check(torch, op, n=5, line=(1, 2))


def test_narrow_types_and_empty_batches(db, torch, same):
    x = torch.randn(12).bfloat16()
    y, t = db.torch_op("narrow")(x=x[::2], s=(s := x[:6].to(torch.float8_e4m3fn)))
    same((y, t.float()), (-x[::2], -s.float()))
    assert db.torch_op("scale")(x=torch.empty(0)).shape == (0,)
    check(torch, db.torch_op("axpy"), x=torch.empty(0, 3), y=torch.empty(0, 3))
    with pytest.raises(InputError, match="the output 'y' is not"):
        db.torch_op("panels")(B=torch.empty(3, 0), x=torch.empty(0))


def test_tensors_that_a_driver_uses_in_place(db, torch, monkeypatch, same):
    """The path of a GPU's tensors, with an OpenCL queue that is made to borrow the CPU's."""
    import pyopencl as cl

    from workbench.runtime.backends.opencl.queue import OpenCLQueue
    from workbench.runtime.backends.protocols import DeviceArray
    from workbench.runtime.operators import launcher, tensors

    def borrow(queue, name, tensor):
        if not isinstance(tensor, torch.Tensor):
            return None
        assert tensor.is_contiguous()
        assert tensor.data_ptr() % 16 == 0
        array = tensors.on_host(name, tensor)
        memory = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=array)
        return DeviceArray(memory, array.shape, array.dtype, 0, tensor.data_ptr())

    b, x = torch.randn(5, 6).T, torch.randn(6)[1:]
    same(db.torch_op("panels")(B=b, x=x), b @ x)
    monkeypatch.setattr(OpenCLQueue, "borrow", borrow)
    monkeypatch.setattr(OpenCLQueue, "written", lambda queue, arrays: queue.finish())
    monkeypatch.setattr(launcher, "is_host", lambda device: False)
    monkeypatch.setattr(launcher.Launcher, "_open", lambda self, _: self._open_kernel("cpu"))
    with Database(db.path) as other:
        for _ in range(2):
            same(other.torch_op("panels")(B=b.mul_(2), x=x), b @ x)
        right = b + 2
        same(other.torch_op("axpy")(x=torch.ones(1).expand(6, 5), y=b)[1], right)


def test_errors_are_the_runtimes(db, torch, compiled):
    op, x = db.torch_op("scale"), torch.ones(8)
    for keywords, reason in [
        ({"x": x, "alhpa": 1}, "no argument 'alhpa'. Did you mean 'alpha'"),
        ({}, "'x' is missing"),
        ({"x": x.numpy()}, "'x' is a ndarray"),
        ({"x": x.half()}, "'x' is float16, but the kernel takes"),
        ({"x": x.view(2, 4)}, r"'x' has shape \(2, 4\), but must be \[n\]"),
        ({"x": x, "n": 9}, r"must be \(9,\)"),
        ({"x": x, "n": [9]}, "not a number"),
        ({"x": x, "T": "half"}, "not one of its listed values"),
        ({"x": x, "alpha": "two"}, "alpha must be a number"),
        ({"x": x.to_sparse()}, "must be dense"),
        ({"x": x, "y": x.to("meta")}, "'x' is on cpu, but 'y' is on meta"),
    ]:
        with pytest.raises(InputError, match=reason):
            op(**keywords)
    with pytest.raises(Exception, match="'x' is float16, but the kernel takes"):
        compiled(lambda x: op(x=x))(x.half())
    with pytest.raises(Exception, match="takes no argument 'z'"):
        compiled(lambda x: op(z=x))(x)
    with pytest.raises(NotFoundError, match="Did you mean 'scale'"):
        db.torch_op("scael")


def test_no_gradient_is_lost_in_silence(db, torch, same):
    op, x = db.torch_op("scale"), torch.ones(8, requires_grad=True)
    with pytest.raises(InputError, match="'scale', which has no backward"):
        (op(x=x) + x).sum().backward()
    for call in (lambda: op(x=x, y=torch.ones(8)), lambda: db.torch_op("bump")(y=x * 1)):
        with pytest.raises(InputError, match="writes to 'y' in place"):
            call()
    with pytest.raises(InputError, match="'alpha' requires a gradient"):
        op(x=x.detach(), alpha=x.sum())
    with pytest.raises(InputError, match="no forward mode"):
        torch.func.jvp(op, (x.detach(),), (x.detach(),))
    product = (x * (saved := torch.ones(8))).sum()
    op(x=x.detach(), y=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not op(x=x).requires_grad
            same(op(x=x, y=torch.empty(8)), 1.5 * x)


def test_a_second_kernel_is_the_backward(db, torch, compiled, same):
    op = db.torch_op("layer", backward="layer_back")

    def inputs(m, n):
        x, w, b = (torch.randn(shape, dtype=torch.float64) for shape in ((m, n), n, n))
        return x.requires_grad_(), w.requires_grad_(), b

    x, w, b = inputs(3, 5)
    assert torch.autograd.gradcheck(op, (x, w, b))
    assert torch.autograd.gradcheck(lambda x, w: op(x=list(x), w=w, b=b, gain=-2), (x, w))
    assert [t.requires_grad for t in op(x, w, b)] == [True, False]
    check(torch, op, x=x, w=w, b=b, gain=2)
    run = compiled(lambda x, w, b: op(x=x, w=w, b=b)[0].sum())
    for x, w, b in (inputs(3, 5), inputs(7, 4)):
        right = torch.autograd.grad((1.5 * x * x * w + b).sum(), (x, w))
        same(torch.autograd.grad(run(x, w, b), (x, w)), right)
    assert run.graphs == 1
    same(torch.autograd.grad(op(x[:0], w, b)[0].sum(), w)[0], 0 * w)
    with pytest.raises(InputError, match="'layer_back' computes none for it"):
        op(x, w, b.clone().requires_grad_())[0].sum().backward()
    with pytest.raises(InputError, match="requires a gradient"):
        torch.autograd.grad(op(x, w, b)[0].sum(), x, create_graph=True)


def test_options_reach_the_backward(db, torch, same):
    op = db.torch_op("scale", backward="scale_back")
    assert torch.autograd.gradcheck(op, torch.randn(5, dtype=torch.float64, requires_grad=True))
    x = torch.randn(5, requires_grad=True)
    same(torch.autograd.grad(op(x=x, alpha=4).sum(), x)[0], torch.full([5], 4.0))
    (first,) = torch.autograd.grad(op(x=x).square().sum(), x, create_graph=True)
    with pytest.raises(InputError, match="'scale_back', which has no backward"):
        first.sum().backward()


@pytest.mark.parametrize(
    ("buffers", "meaning"),
    [
        ("in dy[m], A[m, n]; out dA[m, n], d_x[n]", "dy:y dA:A d_x:x"),
        (
            "in grad_output[m]; out grad_input[n], grad_a[m, n]",
            "grad_output:y grad_input:x grad_a:A",
        ),
        ("in grad[m], z_bar[n]; out gx[n]", "grad:y z_bar:z gx:x"),
        ("in dy[m], weights[n]; out dx[n]", "input 'weights' is not one of A, x, y, z, nor the"),
        ("in dy[m]; out result[n]", "output 'result' is not the gradient of A or x. Call a"),
        ("in dout[m + n]; out dx[n]", "'dout' may be the gradient of y or z"),
        ("in dy[m]; out dx[n], grad_x[n]", "both 'dx' and 'grad_x'"),
        ("in dy[m]; out dA[m * n]", r"'dA' has the shape \[m\*n\], but 'A' has \[m, n\]"),
        ("in x[n]; out dx[n]", "takes no gradient of an output"),
    ],
)
def test_gradients_are_known_by_their_names(torch, buffers, meaning):
    from workbench.runtime.operators.pairing import paired

    def plan(lines):
        lines = ["size m = 2, n = 3", *lines.split("; "), "launch global = 1"]
        text = "".join(f"#pragma wb {line}\n" for line in lines)
        return wb.parse(text + "__kernel void k() {}")._definition.plan

    plans = plan("in A[m, n], x[n]; out y[m], z[n]"), plan(buffers)
    if ":" not in meaning:
        with pytest.raises(InputError, match=f"'g' can't be the backward of 'f': .*{meaning}"):
            paired(("f", "g"), *plans)
    else:
        _, incoming, outgoing = paired(("f", "g"), *plans)
        assert " ".join(map(":".join, (incoming | outgoing).items())) == meaning


def test_only_calls_that_change_nothing_take_a_backward(db, torch, cpu, compiled, same):
    adding = "#pragma wb arg add = 0\n#pragma wb inout y[n] if add\n#pragma wb launch"
    put("db.sqlite", cpu, SCALE.replace("#pragma wb launch", adding), {})
    put("db.sqlite", cpu, SCALE_BACK, {}, "scale_back")
    op, x = Database().torch_op("scale", backward="scale_back"), torch.ones(4, requires_grad=True)
    for run in (op, compiled(lambda x: op(x=x), "inductor")):
        same(torch.autograd.grad(run(x).sum(), x)[0], 1.5 * x)
    with pytest.raises(InputError, match="writes to 'y' in place"):
        op(x=x, y=torch.ones(4), add=1)
    with pytest.raises(InputError, match="changes 'y' in place"):
        db.torch_op("axpy", backward="scale_back")


def test_names_and_other_databases(db, torch, cpu, compiled, same):
    op, x = db.torch_op("scale"), torch.ones(8)
    assert db.torch_op("scale") is op is copy.deepcopy(op)
    with pytest.raises(TypeError, match="state_dict"):
        torch.save([op], "model.pt")
    twin = Database(db.path).torch_op("scale")
    for name in ("scale", "2×scale-v.1", "class", "name"):
        put("db.sqlite", cpu, SCALE.replace("1.5", "7"), {}, name)
    others = [Database().torch_op(name) for name in ("scale", "2×scale-v.1", "class", "name")]
    results = compiled(lambda x: [each(x=x) for each in (op, twin, *others)])(x)
    assert [y[0] for y in results] == [1.5, 1.5, 7, 7, 7, 7]
    assert twin._namespace != op._namespace
    assert digest(twin) == digest(op) != digest(others[0])


def test_an_operator_follows_edits_that_keep_its_signature(torch, cpu, compiled, same):
    put("db.sqlite", cpu, SCALE, {})
    db, x = Database(), torch.ones(8)
    op = db.torch_op("scale")
    run = compiled(lambda x: op(x=x))
    same(run(x), 1.5 * x)
    put("db.sqlite", cpu, SCALE, "float64", T="double")
    same(db.torch_op("scale")(x=x.double()), 1.5 * x.double())
    put("db.sqlite", cpu, SCALE.replace("1.5", "2"), {})
    assert db.reload()
    same(run(x), 2 * x)
    assert db.torch_op("scale") is op

    longer = SCALE.replace("out y[n]", "out y[2 * n]")
    wider = SCALE.replace("T *y", "double *y")
    for text, types, shape in ((longer, {}, 16), (wider, {"y": "float64"}, 8)):
        put("db.sqlite", cpu, text, types)
        assert db.reload()
        with pytest.raises(NotFoundError, match=r"Ask for torch_op\('scale'\) again"):
            run(x)
        new = db.torch_op("scale")
        assert digest(new) != digest(op)
        assert new(x=x).shape == (shape,)


def test_threads_share_an_operator(db, torch):
    def work(number):
        x = torch.full([16 + number % 2], float(number))
        return all((other.torch_op("scale")(x=x, alpha=2) == 2 * number).all() for _ in range(20))

    with Database(db.path) as other, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
        assert [len(made) for made in other._operators.values()] == [1]


def test_an_exported_program_has_dynamic_shapes(db, torch, same):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = db.torch_op("scale")

        def forward(self, x):
            return self.scale(x=x, alpha=2)

    shapes = {"x": {0: torch.export.Dim("n")}}
    program = torch.export.export(Model(), (torch.ones(8),), dynamic_shapes=shapes)
    same(program.module()(torch.ones(13)), torch.full([13], 2.0))


# Two launches with scratch between them, and a table.
BLEND = """
#pragma wb size count = 3, n = 1024
#pragma wb in W[count, n]
#pragma wb scratch total[n]
#pragma wb inout y[n]
#pragma wb launch blend: grid = cdiv(n, 64), block = 64
#pragma wb launch add: grid = cdiv(n, 64), block = 64
#pragma wb expect y = y + W.sum(0)
__global__ void blend(int count, int n, const float *const *W, float *total) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < count && i < n; ++k) sum += W[k][i];
    if (i < n) total[i] = sum;
}
__global__ void add(int n, const float *total, float *y) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) y[i] += total[i];
}
"""


@pytest.mark.gpu
@pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA")
class TestOnCuda:
    @pytest.fixture(scope="class")
    def path(self, torch, tmp_path_factory):
        path = tmp_path_factory.mktemp("cuda") / "db.sqlite"
        problems = [wb.parse(text).at(device="cuda") for text in (SCALE, BLEND, PANELS)]
        for text, name in ((SCALE, "scale"), (SCALE_BACK, "scale_back")):
            problems.append(wb.parse(text, name=name).at(T="double", device="cuda"))
        for problem in problems:
            assert problem.tune(evals=1, db=path, progress=False).promoted
        return path

    def test_opcheck_and_gradcheck(self, path, torch, same):
        db, x = Database(path), torch.randn(257, dtype=torch.float64, device="cuda")
        op = db.torch_op("scale", backward="scale_back")
        same(op(x=x[1:]), 1.5 * x[1:])
        same(op(x=x.cpu()), 1.5 * x.cpu())
        assert op(x=x[:0]).is_cuda
        check(torch, op, x=x.requires_grad_(), alpha=2)
        assert torch.autograd.gradcheck(op, x)
        w, y = torch.randn(3, 1024, device="cuda"), torch.randn(1024, device="cuda")
        check(torch, db.torch_op("blend"), W=w, y=y)

    def test_tables_and_prepared_inputs(self, path, torch, same):
        db, w = Database(path), torch.randn(3, 999, device="cuda")
        for table in (w, list(w), w.T.contiguous().T):
            y = torch.zeros(999, 2, device="cuda")[:, 1]
            same(db.torch_op("blend")(W=table, y=y), w.sum(0))
        b, x = torch.randn(6, 5, device="cuda"), torch.randn(5, device="cuda")
        same(db.torch_op("panels")(B=b, x=x), (b * x).sum(1))

    def test_a_call_only_queues_on_the_current_stream(self, path, torch):
        op, x = Database(path).torch_op("scale"), torch.zeros(256, device="cuda")
        op(x=x.fill_(1))
        torch.cuda.synchronize()
        with torch.cuda.stream(side := torch.cuda.Stream()):
            op(x=x)
            torch.cuda._sleep(10**9)
            y = op(x=x.fill_(2))
            assert not side.query()
            assert (y == 3).all()

    def test_a_graph_captures_even_the_first_call(self, path, torch):
        db, w = Database(path), torch.ones(3, 999, device="cuda")
        scale, blend = db.torch_op("scale"), db.torch_op("blend")
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = blend(W=w, y=scale(x=w[1], alpha=2))
        for value in (2, 5):
            w.fill_(value)
            graph.replay()
            assert (y == 5 * value).all()

    @pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
    def test_inductor(self, path, torch, mode, same):
        db = Database(path)
        scale, blend = db.torch_op("scale"), db.torch_op("blend")

        def model(w):
            return blend(W=w, y=scale(x=w[0].sin())) + 1

        torch._dynamo.reset()
        run = torch.compile(model, fullgraph=True, dynamic=True, mode=mode)
        for n in (1024, 1024, 1024, 999, 999, 999):
            w = torch.randn(3, n, device="cuda")
            same(run(w), 1.5 * w[0].sin() + w.sum(0) + 1)

    def test_a_source_for_opencl_alone_is_refused(self, db, torch):
        with pytest.raises(NotFoundError, match="none for the cuda driver"):
            db.torch_op("bump")(y=torch.ones(8, device="cuda"))
