"""Flaws that are planted on a marked line, and kernels that have none."""

from importlib.util import find_spec

import pytest

import workbench as wb
from workbench.api.template import definition_of
from workbench.inspection.nvidia import sass
from workbench.inspection.profiling.static import examine
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed")
BOTH = ("sm_90", "gfx942")


def kernel(body, x="float", y="float", bounds="", block=256, before=""):
    return f"""\
#pragma wb size n = 65536
#pragma wb in x[256 * n]
#pragma wb in k[n]
#pragma wb out y[256 * n]
#pragma wb launch f: grid = n // {block}, block = {block}
#include <cuda_fp16.h>
{before}
extern "C" __global__ void {bounds} f(const {x} *x, const int *k, {y} *y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    {body}
}}"""


def examined(template, target, **knobs):
    definition = definition_of(wb.parse(template) if isinstance(template, str) else template)
    return examine(definition, target, definition.plan.point({}), knobs, Timeouts())


SPILL = """float a[160];
    _Pragma("unroll") for (int j = 0; j < 160; j++) a[j] = x[j * n + i];
    _Pragma("unroll 1") for (int t = 0; t < n; t++) {
        float v = x[t];
        _Pragma("unroll") for (int j = 0; j < 160; j++) a[j] = a[j] * v + a[(j + 7) % 160]; // here
    }
    _Pragma("unroll") for (int j = 0; j < 160; j++) y[j * n + i] = a[j];"""
ARRAY = """float a[200];
    for (int j = 0; j < 200; j++) a[j] = 0;
    for (int j = 0; j < n; j++)
        a[k[j] & 127] += x[j * n + i]; // here
    for (int j = 0; j < 200; j++) y[j * n + i] = a[j];"""
TILE = """__shared__ float few[32];
    __shared__ float tile[{}]; // here
    tile[threadIdx.x] = few[i & 31] = x[i];
    __syncthreads();
    y[i] = tile[k[i]] + few[k[i]];"""
FLAWED = {
    "spill": ("spill", kernel(SPILL, bounds="__launch_bounds__(1024)", block=1024)),
    "array": ("local_array", kernel(ARRAY)),
    "adjacent": (
        "narrow_loads",
        kernel("for (unsigned j = 0; j < 4; j++)\n y[4u * i + j] = 2 * x[4u * i + j]; // here"),
    ),
    "halves": (
        "narrow_loads",
        kernel("float v = __half2float(x[i]); // here\ny[i] = v;", "__half"),
    ),
    "literal": ("double_precision", kernel("float v = x[i];\nv = v * 0.1 + 1; // here\ny[i] = v;")),
    "inlined": (
        "double_precision",
        kernel(
            "y[i] = g(x[i]);", before="__device__ float g(float v) { return exp(0.3 * v); } // here"
        ),
    ),
    "tile": ("occupancy", kernel(TILE.format(12000), block=64)),
}
CLEAN = {
    "coalesced": kernel("for (; i < n; i += gridDim.x * blockDim.x) y[i] = 0.1f * x[i];"),
    "stencil": kernel("y[i] = x[i] + x[i + 1] + x[i + 2] + x[i + 3];"),
    "weights": kernel("y[i] = x[i] * k[0] + k[1] * k[2] + k[3];"),
    "vector and tail": kernel(
        """if (4 * i + 3 < n) ((float4 *)y)[i] = ((const float4 *)x)[i];
        else for (int j = 4 * i; j < n; j++) y[j] = x[j];"""
    ),
    "library": kernel("y[i] = sinf(x[i]) / tanf(x[n + i]) + powf(x[i], 1.7f) + expf(x[i]);"),
    "printf": kernel('y[i] = x[i]; if (x[i] < 0) printf("%d %f", i, x[i]);'),
    "doubles": kernel("y[i] = 0.1 * x[i] + sin(x[i]);", "double", "double"),
    "double sums": kernel("atomicAdd(y, 0.1 * x[i]);", y="double"),
    "small tile": kernel(TILE.format(256)),
}


@pytest.mark.slow
@pytest.mark.parametrize("target", BOTH)
@pytest.mark.parametrize("name", FLAWED)
def test_a_flaw_is_the_first_finding_and_on_its_line(name, target):
    kind, text = FLAWED[name]
    report, evidence = examined(text, target)
    assert report.status == "ok", report.message
    line = text[: text.index("// here")].count("\n") + 1
    assert [(f.kind, f.file, f.line) for f in evidence.findings] == [(kind, "<text>", line)]
    [finding] = evidence.findings
    assert 0 < finding.cost <= 1
    assert evidence.metrics[finding.metric] > 0
    assert "try" in finding.message.lower()
    assert sum(each.heat for each in evidence.lines) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("target", BOTH)
@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_kernel_has_no_finding(name, target):
    report, evidence = examined(CLEAN[name], target)
    assert (report.status, evidence.findings) == ("ok", []), report.message


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spill", "array"])
def test_older_chips_reach_scratch_memory_through_buffers(name):
    kind, text = FLAWED[name]
    assert examined(text, "gfx90a")[1].findings[0].kind == kind


@pytest.mark.parametrize("target", BOTH)
def test_integers_and_mixed_types_are_worked_on_as_doubles(target):
    own = "template <class T> __device__ T log2(T a) { return a / 2; }"
    body = "float v = pow(x[i], 2) + log2(n);\ny[i] = fmax(v, 0.1) + sqrt(n) + pow(v, 1.5);"
    report, evidence = examined(kernel(body, before=own * (target == "sm_90")), target)
    assert report.status == "ok", report.message
    assert (evidence.findings[0].kind, evidence.findings[0].line) == ("double_precision", 11)


@pytest.mark.parametrize(
    ("before", "inside", "line"),
    [
        ("", "__shared__ __align__(16) struct Big big;", 11),
        ("__shared__ Big big;", "", 7),
    ],
)
def test_low_occupancy_is_blamed_on_the_largest_shared_array(before, inside, line):
    body = f"""__shared__ float small[64];
    {inside}
    small[i % 64] = big.at[i % 11000] = x[i]; __syncthreads(); y[i] = small[k[i]] + big.at[k[n]];"""
    text = kernel(body, block=64, before="struct Big { float at[11000]; }; " + before)
    assert [(f.kind, f.line) for f in examined(text, "sm_90")[1].findings] == [("occupancy", line)]


def test_a_lines_cost_is_summed_over_the_launches():
    once = kernel("y[i] = x[i] * 0.3;")
    twice = once.replace("#include", "#pragma wb launch f: grid = 8, block = 256\n#include")
    (one,), (both,) = (examined(text, "sm_90")[1].findings for text in (once, twice))
    assert both.cost == pytest.approx(one.cost)
    assert "over 2 launches" in both.message


def test_a_block_that_cannot_fit_is_a_launch_error():
    report, _ = examined(
        kernel("y[i] = 0;").replace("block = 256", "block = 256, shared = 2**18"), "sm_90"
    )
    assert (report.status, "shared memory" in report.message) == ("launch_error", True)


def test_small_blocks_are_told_of_at_the_launch():
    [finding] = examined(kernel("y[i] = x[i];", block=32), "sm_90")[1].findings
    assert (finding.kind, finding.line) == ("occupancy", 5)


def test_spills_are_found_in_a_listing_that_does_not_mark_them(monkeypatch):
    marked = examined(FLAWED["spill"][1], "sm_90")[1].findings
    monkeypatch.setattr(sass, "_SPILL", "no such mark")
    assert examined(FLAWED["spill"][1], "sm_90")[1].findings == marked


def test_a_flaw_costs_more_inside_a_loop():
    loop = '_Pragma("unroll 1") for (int j = 0; j < n; j++)'
    body = f"float v = x[i] * 0.1;\n{loop}\nv = v * 0.3 + x[j * n + i];\ny[i] = v;"
    inside, outside = examined(kernel(body), "sm_86")[1].findings
    assert inside.line == outside.line + 2
    assert inside.cost > 5 * outside.cost


def test_without_nvdisasm_the_rest_still_works(monkeypatch):
    monkeypatch.setattr(sass, "find", lambda: None)
    report, evidence = examined(FLAWED["spill"][1], "sm_90")
    assert (report.status, report.sass, report.occupancy) == ("ok", "", 0.5)
    assert "pip install nvidia-cuda-nvdisasm" in evidence.missing[0]
    assert [finding.kind for finding in evidence.findings] == ["spill"]
    assert evidence.lines


@pytest.mark.parametrize("target", BOTH)
def test_a_failed_build_shows_in_the_report(target):
    report, evidence = examined(kernel("y[i] = absent;"), target)
    assert (report.status, evidence.findings, evidence.metrics) == ("compile_error", [], {})
