"""CUDA sources, compiled by NVRTC without a GPU."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app
from workbench.inspection.nvidia import TARGETS as NVIDIA_TARGETS
from workbench.inspection.report import inspect
from workbench.inspection.targets import device_for
from workbench.runtime.binding import render, scope_of
from workbench.runtime.languages.protocols import Build
from workbench.template.space import complete
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed")
ROOT = Path(__file__).resolve().parents[2]
TEXTS = {path.name: path.read_text() for path in sorted((ROOT / "workbench").rglob("*.c[lu]"))} | {
    f"{path.name}:{cell['id']}": "".join(cell["source"][1:])
    for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
    for cell in json.loads(path.read_text())["cells"]
    if cell["source"][0].startswith("%%gpukernel")
}
BUILDS_AS_CUDA = re.compile(r"(?s)wb launch.*(__global__|portable\.h)|<workbench/(scalar|matrix_)")
CUDA = [name for name, text in TEXTS.items() if BUILDS_AS_CUDA.search(text)]
TILE = """
#pragma wb size n = 4096
#pragma wb tune TILE = 256, 64
#pragma wb require TILE <= n
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch ops::flip<TILE, unsigned int>: grid = n // TILE, block = TILE, shared = 2 * TILE
#include <cstdint>
#include <cmath>
#include <cuda_runtime.h>
namespace ops {
template <int N, class T> __global__ void __launch_bounds__(N) flip(const T *x, uint32_t *y) {
    __shared__ T tile[N];
    tile[threadIdx.x] = x[blockIdx.x * N + threadIdx.x];
    __syncthreads();
    y[blockIdx.x * N + threadIdx.x] = fminf(tile[N - 1 - threadIdx.x], INFINITY);
}
}
"""


def report(text, target="sm_90", **knobs):
    definition = wb.parse(text)._definition
    return inspect(definition, target, definition.plan.point({}), knobs, Timeouts())


def parameters(source, *kernels):
    from workbench.runtime.backends.cuda.compiler import compile_source

    compiled = compile_source(Build(source, (), kernels), "SM9.0")
    return {
        kernel: [(p.name, p.space, p.scalar, p.lanes, p.const) for p in found]
        for kernel, found in compiled.kernels.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", CUDA)
def test_every_cuda_template_of_the_project_compiles_cleanly(name):
    found = report(TEXTS[name])
    assert found.status == "ok", found.log
    assert "warning" not in found.log
    assert (found.spills, ".entry" in found.assembly) == (0, True)


def test_gemv_loads_vectors_and_shuffles_on_every_target():
    """In this process, since a worker for each target takes far longer to start than to build."""
    from workbench.runtime.backends.cuda.compiler import compile_source

    plan = wb.load("gemv")._definition.plan
    for target, device in zip(NVIDIA_TARGETS, map(device_for, NVIDIA_TARGETS), strict=True):
        base = scope_of(plan, device.limits, *plan.point({}))
        build = render(scope_of(plan, {}, base, complete(base, {})))
        assembly = compile_source(build, device.architecture).assembly
        assert f".target {target}" in assembly
        assert re.search(r"ld\.global\.nc\.v4", assembly)
        assert "shfl.sync" in assembly


def test_the_command_gives_resources_that_follow_the_knobs(command, tmp_path):
    (path := tmp_path / "flip.cu").write_text(TILE)
    found = command("inspect", path, "--target", "sm_90", "--config", "TILE=64")
    assert ".target sm_90a" in found["assembly"]
    assert (found["local_bytes"], found["spills"]) == (64 * 4 + 64 * 2, 0)
    assert 0 < found["registers"] < 32
    for flags, status, text in (("sm_90 --at n=128", 1, "require TILE <= n"), ("sm90", 2, "sm_90")):
        done = CliRunner().invoke(app, f"inspect flip.cu --json --target {flags}")
        assert (done.exit_code, text in done.stdout) == (status, True)


def test_flags_reach_the_compiler_and_spills_are_counted():
    text = """
    #pragma wb flags --maxrregcount=24
    __global__ void k(volatile float *p) {
        float v[64];
        for (int i = 0; i < 64; ++i) v[i] = p[i];
        for (int i = 0; i < 64; ++i) p[i] = v[63 - i];
    }"""
    found = report(text)
    assert found.registers == 24
    assert found.spills > 0


@pytest.mark.slow
def test_knobs_leave_the_headers_alone_and_lines_stay_right():
    names = ("T", "N", "V", "i", "type", "value", "width", "first", "step", "_Tp", "a", "h")
    text = "".join(f"#pragma wb option {name} = 1\n" for name in names)
    text += """#if 0
    #include <mma.h>
    #endif
    #include <workbench/portable.h>
    #include <cuda/std/type_traits>
    __kernel void k(__global half *p) { wb_put(p, T + N + a); }"""
    assert report(text).status == "ok"
    assert report(text.replace("+ a", "+ b")).message.startswith(f"<text>:{len(names) + 6}:")


def test_the_language_is_recognised_without_a_flag():
    def backends(text):
        return wb.parse(text)._definition.plan.backends

    assert (wb.parse(TILE).name, backends(TILE)) == ("flip", ("cuda", "hip", "emulator"))
    assert backends("// not __global__\n__kernel void k() {}") == ("opencl",)
    assert backends("#include <workbench/portable.h>\n__kernel void k() {}") == (
        "cuda",
        "hip",
        "opencl",
    )
    with pytest.raises(wb.InputError, match=r"portable\.h"):
        report("__kernel void k() {}")
    with pytest.raises(wb.TemplateError, match="Only CUDA"):
        wb.parse("#pragma wb launch k<1>: global = 1\n__kernel void k() {}")


def test_types_come_from_the_compiler():
    source = """
    #include <cuda_bf16.h>
    #include <cuda_fp8.h>
    enum Mode { plain };
    struct Pair { int a, b; };
    using narrow = __nv_fp8_e5m2;
    template <class T> __global__ void k(const T *const __restrict__ *w, float4 *v, half2 h,
        size_t n, uint3 u, Mode mode, Pair pair, const narrow q[], bool flag) {}"""
    assert parameters(source, "k<nv_bfloat16>")["k<nv_bfloat16>"] == [
        ("w", "table", "bfloat16", 1, True),
        ("v", "global", "float32", 4, False),
        ("h", "value", "float16", 2, False),
        ("n", "value", "uint64", 1, False),
        ("u", "value", "uint32", 3, False),
        ("mode", "value", "int32", 1, False),
        ("pair", "value", "", 1, False),
        ("q", "global", "float8_e5m2", 1, True),
        ("flag", "value", "uint8", 1, False),
    ]


def test_names_are_right_whatever_the_preprocessor_does():
    source = """
    #define VECTOR(name) float *name, int name##_size
    #define first second
    __global__ void by_macro(VECTOR(y)) {}
    extern "C" __global__ void renamed(int first) {}
    #if 0
    __global__ void twice(int a, int b) {}
    __global__ void gone(int a) {}
    #else
    __global__ void twice(int b, int a) {}
    #endif"""
    names = {kernel: [p[0] for p in found] for kernel, found in parameters(source).items()}
    assert names == {"by_macro": ["y", "y_size"], "renamed": ["second"], "twice": ["b", "a"]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("__syncthreads();", "/* ½ */ nonsense();", '<text>:15:13: identifier "nonsense"'),
        ("__syncthreads();", 'static_assert(N < 99, "too wide");', "<text>:15:5: static assertion"),
        ("<TILE, unsigned int>", "<TILE>", "can't launch ops::flip<256>"),
        ("ops::flip<TILE, unsigned int>: ", "", "flip is a function template"),
        ("unsigned int>", "unsinged>", '"unsinged" is undefined'),
        ("T tile[N]", "T tile[N * 1000]", "too much shared data"),
        ("#include <cmath>", "#pragma wb flags --nonsense", "--nonsense"),
    ],
)
def test_a_failed_build_names_its_cause(old, new, message):
    found = report(TILE.replace(old, new))
    assert found.status == "compile_error"
    assert message in found.message


def test_directives_are_held_to_the_signature():
    with pytest.raises(wb.TemplateError, match="Did you mean 'k'"):
        report("#pragma wb launch kk: grid = 1, block = 1\n__global__ void k() {}")
    with pytest.raises(wb.TemplateError, match=r"W\[count, …\]"):
        report("#pragma wb in W[4]\n#pragma wb launch global = 1\n__global__ void k(float **W) {}")


@pytest.mark.parametrize(
    ("value", "line", "reason"),
    [
        (8, 3, "V=8 needs 'warp_size == 32', which fails with warp_size=64"),
        (4, 2, "V=4 is ruled out by 'if is_gpu', which holds with is_gpu=1 and leaves only 1, 2"),
    ],
)
def test_a_value_that_the_target_lacks_is_blamed_on_the_line_that_decides(value, line, reason):
    lines = ("V = 1, 2, 4 if warp_size == 64", "V = 1, 2 if is_gpu", "V = 8 if warp_size == 32")
    head = "".join(f"#pragma wb tune {text}\n" for text in lines)
    report = wb.parse(head + "__kernel void k(__global int *y) { *y = V; }").inspect(
        "gfx942", V=value
    )
    assert report.status == "invalid"
    assert report.message.startswith(f"<text>:{line}:")
    assert report.message.endswith(reason)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize(
    "head",
    [
        "#if N\n__global__ __launch_bounds__(64)\n#else\n__global__\n#endif\nvoid fill(float *y)",
        "__global__ void\n#ifdef N\n__launch_bounds__(64)\n#endif\nfill(float *y)",
        "#if N > 1\n__global__ void fill(float *y)\n#else\n__global__ void fill(int *y)\n#endif\n",
    ],
)
def test_a_condition_may_interrupt_a_kernels_head(head, target):
    lines = "#pragma wb tune N = 2\n#pragma wb out y[64]\n#pragma wb launch grid = 1, block = 64\n"
    template = wb.parse(f"{lines}{head} {{ y[threadIdx.x] = 1; }}")
    report = template.inspect(target)
    assert (template.name, report.status, report.message) == ("fill", "ok", "")
