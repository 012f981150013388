"""Other people's habits, run on each driver: prepared inputs, functions of outputs and more."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.backends.opencl.driver import identify
from workbench.runtime.discovery import present_devices

CARDS = present_devices(["cuda"])
on_a_card = [pytest.mark.gpu, pytest.mark.skipif(not CARDS, reason="there is no GPU for CUDA")]
PANELS = """
#pragma wb size n = 20, k = 6, m = 2
#pragma wb tune P = 8, 4, 1
#pragma wb in B[n, k], x[m, k]
#pragma wb out y[m, n]
#pragma wb prepare B = np.pad(B, ((0, -n % P), (0, 0))) \\
    .reshape(-1, P, k).transpose(0, 2, 1) if P > 1
#pragma wb launch global = (n, m)
#pragma wb expect y = x @ B.T
__kernel void panels(int n, int k, __global const float *B, __global const float *x,
                     __global float *y) {
    const int i = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int j = 0; j < k; ++j) sum += B[(i / P * k + j) * P + i % P] * x[row * k + j];
    y[row * n + i] = sum;
}
"""
SUMS = """
#pragma wb size n = 100
#pragma wb tune PARTS = 4, 7
#pragma wb tune LOST = 0, 1
#pragma wb in x[n]
#pragma wb out sums[PARTS]
#pragma wb launch global = PARTS
#pragma wb expect sums.sum() = x.sum()
__kernel void partial(int n, __global const float *x, __global float *sums) {
    float sum = 0;
    for (int i = get_global_id(0); i < n - LOST; i += PARTS) sum += x[i];
    sums[get_global_id(0)] = sum;
}
"""


def test_each_setting_gets_its_own_layout(problem):
    panels = problem(PANELS)
    assert [panels.run(P=size).status for size in (8, 1, 4, 8)] == ["ok"] * 4
    assert problem(PANELS.replace("(0, 2, 1)", "(0, 1, 2)")).run().status == "wrong"


@pytest.mark.slow
def test_production_lays_inputs_out_for_whichever_winner_serves(problem, device, python):
    problem(PANELS, m=2).save({"P": 8})
    problem(PANELS, m=64).save({"P": 1})
    kernel, rng = Database().kernel("panels", device), np.random.default_rng(0)
    B = rng.random((20, 6), np.float32)
    ready = kernel.prepare(B=B)
    assert np.array_equal(np.asarray(ready["B"])[0], B[:8].T)
    for m, size in ((2, 8), (64, 1), (2, 8)):
        x = rng.random((m, 6), np.float32)
        for given in (ready, {"B": B}, kernel.prepare(B=ready["B"], m=m)):
            assert np.allclose(kernel(x=x, **given), x @ B.T, rtol=1e-5)
            assert kernel.selection.config == {"P": size}
    with pytest.raises(wb.InputError, match="'B' is float64, but the kernel takes float32"):
        kernel.prepare(B=B.astype(float))
    with pytest.raises(wb.InputError, match="no prepare for 'x'"):
        kernel(B=B, x=ready["B"])
    with pytest.raises(wb.InputError, match=r"uses prepare .* --format bundle"):
        wb.export("panels", "header", "panels.h")
    wb.export("panels", "bundle", "out")
    service = """import sys; sys.path.insert(0, "out"); sys.modules["workbench"] = None
import numpy as np, panels_kernels
panels = panels_kernels.kernel("panels")
print(panels(**panels.prepare(B=np.eye(20, 6, dtype="f"), x=np.ones((2, 6), "f"))).sum())"""
    assert python("-c", service) == "12.0\n"


def test_a_device_array_must_be_prepared(cpu):
    import pyopencl.array

    wb.parse(PANELS).at(device=cpu).save({})
    devices = (each for platform in pyopencl.get_platforms() for each in platform.get_devices())
    own = next(each for each in devices if identify(each) == cpu)
    queue = pyopencl.CommandQueue(pyopencl.Context([own]))
    kernel = Database().kernel("panels", queue)
    B, x = (pyopencl.array.to_device(queue, np.ones((n, 6), "f")) for n in (20, 2))
    with pytest.raises(wb.InputError, match=r"kernel.prepare\(B=…\)"):
        kernel(B=B, x=x)
    assert set(kernel(**kernel.prepare(B=B, x=x)).get().flat) == {6}


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ("2 * B", "may only reshape, transpose and pad"),
        ("x.T", "may only reshape"),
        ("np.pad(B, 1, constant_values=1)", "'constant_values' can't be given"),
        ("B.reshape(n // PP, k)", "Unknown name 'PP'"),
        ("B.reshape(n // 8, 8, k)", r"shape \(20, 6\) here, and reshape .* can't hold its 120"),
        ("B.transpose(0, 0)", "each axis once"),
    ],
)
def test_a_prepare_that_cannot_be_is_refused(cpu, steps, reason):
    text = PANELS.replace(" if P > 1", f" if P > 1\n#pragma wb prepare B = {steps}")
    try:
        said = wb.parse(text).at(device=cpu).run().message
    except wb.TemplateError as error:
        said = str(error)
    assert re.search(reason, said)


def test_partial_sums_may_be_as_many_as_a_knob_says(problem, device):
    sums = problem(SUMS)
    wrong = sums.run(PARTS=7, LOST=1)
    assert (wrong.status, wrong.message[:19]) == ("wrong", "(sums.sum())[0] is ")
    assert [len(sums.outputs({"PARTS": parts})["sums"]) for parts in (4, 7)] == [4, 7]
    winner = sums.tune(progress=False).best
    assert (winner.config["LOST"], winner.checked_against) == (0, "expect")
    result = Database().kernel("partial", device)(x=np.ones(100, np.float32))
    assert (len(result), result.sum()) == (winner.config["PARTS"], 100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "right", "wrong"),
    [
        (
            "y[1:-1] = x[2:]",
            "if (i && i < n - 1) y[i] = x[i + 1]",
            "if (i && i < n - 2) y[i] = x[i + 1]",
        ),
        ("y.sum() = x.sum()", "y[i] = x[i]", "y[i] = i > 1 ? x[i] : (i - 0.5f) * 1e30f"),
        ("y[y > 0] = 1", "y[i] = 1", "y[i] = -1"),
        ("y.sum() = 0", "y[i] = x[i] - total(x, n) / n", "y[i] = x[i] - total(x, n) / (n + 1)"),
        ("x[y.astype(int)] = x.max()", "y[i] = top(x, n)", "y[i] = top(x, n) - n"),
        ("np.sort(y) = np.sort(x)", "y[n - 1 - i] = x[i]", "y[i] = x[i / 2]"),
        (
            "y[::2] = 0|y[1::2] = x[1::2]",
            "y[i] = i % 2 * x[i]",
            "y[i] = i % 2 || i == 6 ? x[i] : 0",
        ),
        ("up = x > 0|y[up] = x[up]", "y[i] = fabs(x[i])", "y[i] = -x[i]"),
        (
            "y[:n // K].sum() = x.sum()",
            "y[i] = i ? 0 : total(x, n)",
            "y[i] = i < n - 1 ? 0 : total(x, n)",
        ),
        ("x[y[:1].astype(int)] = x.max()", "y[i] = top(x, n)", "y[i] = n"),
    ],
)
def test_a_function_of_an_output_tells_right_from_wrong(cpu, lines, right, wrong):
    expects = "".join(f"#pragma wb expect {line}\n" for line in lines.split("|"))
    text = f"""#pragma wb size n = 32
    #pragma wb tune K = 2, 4
    #pragma wb require n >= 8
    #pragma wb in x[n]
    #pragma wb out y[n]
    #pragma wb launch global = n
    {expects}
    float total(__global const float *x, int n) {{ float s = 0; while (n--) s += x[n]; return s; }}
    int top(__global const float *x, int n) {{
        int t = 0;
        while (n--) if (x[n] > x[t]) t = n;
        return t;
    }}
    __kernel void k(int n, __global const float *x, __global float *y) {{
        const int i = get_global_id(0);
        if (K == 2) {{ {right}; }} else {{ {wrong}; }}
    }}"""
    posed = wb.parse(text).at(device=cpu)
    trials = [posed.run(K=2), posed.run(K=4)]
    assert [trial.status for trial in trials] == ["ok", "wrong"], [t.message for t in trials]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("sums.sum() =", "x.sum() =", "reads no out, inout or scratch buffer"),
        ("sums.sum() =", "suns.sum() =", "Did you mean 'sums'"),
        ("sums.sum() = x.sum()", "sums = x.sum()", r"add: #pragma wb expect sums.sum\(\)"),
        ("= x.sum()", "= x[:PARTS].sum()", "depends on the knob PARTS"),
    ],
)
def test_a_function_that_would_prove_nothing_is_refused(old, new, reason):
    with pytest.raises(wb.TemplateError, match=reason):
        wb.parse(SUMS.replace(old, new))


def test_a_module_is_frozen_with_its_template_and_is_not_run_by_reading(cpu):
    Path("sub").mkdir()
    Path("sub/parts.py").write_text("def total(x):\n    return x.sum()\n")
    Path("sub/math_.py").write_text("import parts\nopen('ran', 'w').close()\ntotal = parts.total\n")
    text = "#pragma wb import parts, math_ as m" + SUMS.replace("x.sum()", "m.total(x)")
    Path("sub/k.cl").write_text(text)
    first = wb.load("sub/k.cl")
    Path("sub/parts.py").write_text("def total(x):\n    return x[1:].sum()\n")
    second = wb.load("sub/k.cl")
    assert first.hash != second.hash
    assert not Path("ran").exists()
    assert [each.at(device=cpu).run().status for each in (first, second)] == ["ok", "wrong"]
    Path("sub/parts.py").write_text("def total(x)\n")
    with pytest.raises(wb.TemplateError, match=r"parts.py:1:13: This is not Python"):
        wb.load("sub/k.cl")
    with pytest.raises(wb.TemplateError, match=r"There is no scipy.py"):
        wb.parse("#pragma wb import scipy")


def test_shapes_settle_sizes_and_options(problem, device):
    text = """
    #pragma wb option D = 2, 4
    #pragma wb size segments = 5
    #pragma wb in offsets[segments + 1], scale[D]
    #pragma wb out y[segments]
    #pragma wb arg line = dict(offset=offset, slope=2), offset = 0.5
    #pragma wb launch global = segments
    #pragma wb expect y = 2 * np.diff(offsets) * scale[-1] + offset
    typedef struct { short slope; float offset; } Line;
    __kernel void lengths(Line line, __global const float *offsets,
                          __global const float *scale, __global float *y) {
        const int i = get_global_id(0);
        y[i] = line.slope * (offsets[i + 1] - offsets[i]) * scale[D - 1] + line.offset;
    }"""
    given = {"offsets": np.arange(8, dtype="f"), "scale": np.arange(4, dtype="f")}
    posed = problem(text, inputs=given)
    assert (posed.sizes, posed.options) == ({"segments": 7}, {"D": 4})
    problem(text, D=4).save({})
    kernel = Database().kernel("lengths", device)
    assert kernel(**given, offset=1).tolist() == [7] * 7
    with pytest.raises(wb.InputError, match=r"'scale' gives D=3, which is not one of .* 2, 4"):
        kernel(offsets=given["offsets"], scale=np.ones(3, "f"))


@pytest.mark.parametrize(
    ("name", "at", "knobs"),
    [
        ("tune_blas_gemm.cl", {"PRECISION": 3232}, {"VWN": 1}),
        ("tune_blas_gemm.cl", {"PRECISION": 6464}, {"VWN": 8}),
        ("tune_shuffled_gemv.cl", {}, {"PANEL": 8}),
        ("tune_top_k.cl", {}, {"WG": 32}),
    ],
)
def test_the_shared_opencl_files_are_right(shared, name, at, knobs):
    trial = wb.load(shared / "real-files" / name).at(**at).run(**knobs)
    assert trial.ok, trial.message


BUNDLED = """import importlib, pickle, sys
sys.path.insert(0, "out"); sys.modules["workbench"] = None
name, inputs, expected = pickle.load(open("call.pickle", "rb"))
print((importlib.import_module(f"{name}_kernels").kernel(name)(**inputs) == expected).all())"""
CUDA_FILES = "layernorm gated_activation sgemm_tiled reduce_rows transpose leaky_relu filter3x3"


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=on_a_card)
        for path in (
            *(f"real-files/tune_{name}.cu" for name in (*CUDA_FILES.split(), "tma_gemv")),
            *("reported/grid_sync.cu", "reported/thrust_count.cu"),
        )
    ],
)
def test_the_shared_cuda_files_are_tuned_served_and_bundled(shared, python, path):
    posed, name = wb.load(shared / path).at(device=CARDS[0]), Path(path).stem
    study = posed.tune(evals=4, progress=False)
    assert study.best, study
    inputs = posed._runner.prepare(study.best.config).input_set.inputs
    outputs = posed.outputs(study.best.config)
    served = Database().kernel(name, CARDS[0])(**{n: a.copy() for n, a in inputs.items()})
    assert any(np.array_equal(served, output) for output in outputs.values())
    wb.export(name, "bundle", "out")
    Path("call.pickle").write_bytes(pickle.dumps((name, dict(inputs), served)))
    assert python("-c", BUNDLED) == "True\n"


@pytest.mark.parametrize("name", [pytest.param("tune_filter3x3", marks=on_a_card)])
def test_each_stream_has_constants_of_its_own(shared, name):
    torch = pytest.importorskip("torch", reason="there is no torch with CUDA")
    wb.load(shared / f"real-files/{name}.cu").at(device=CARDS[0]).save({})
    kernel, image = Database().kernel(name, CARDS[0]), torch.ones(1026, 1026, device="cuda")
    streams, results = [torch.cuda.Stream() for _ in range(2)], []
    weights = [torch.full((9,), float(n), device="cuda") for n in range(50)]
    torch.cuda.synchronize()
    for n, own in enumerate(weights):
        with torch.cuda.stream(streams[n % 2]):
            results.append(kernel(image=image, weights=own))
    torch.cuda.synchronize()
    assert [result.unique().tolist() for result in results] == [[9 * n] for n in range(50)]
