"""CUDA and HIP as projects write them: with host code, header libraries and odd arguments."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

import workbench as wb
from workbench.inspection.targets import device_for
from workbench.runtime import registry
from workbench.runtime.arguments import link
from workbench.runtime.binding import bind, scope_of

pytestmark = pytest.mark.slow

compiler = pytest.importorskip("workbench.runtime.backends.cuda.compiler")

HEAD = """#pragma wb size n = 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch {}: grid = 1, block = n
"""
BOTH = pytest.mark.parametrize("target", ["sm_90", "gfx942"])


def template(source, launch="k", more=""):
    Path("program.cu").write_text(source)
    return wb.parse(HEAD.format(launch) + more + '\n#include "program.cu"\n')


def linked(template):
    plan = template._definition.plan
    knobs = {name: values[0] for name, values in template.knobs.items()}
    bound = bind(scope_of(plan, {}, *plan.point({}), knobs))
    return link(bound, compiler.compile_source(bound.build, "SM9.0"))


@pytest.mark.parametrize(
    ("name", "target", "local_bytes"),
    [
        ("real-files/tune_layernorm.cu", "sm_90", 0),
        ("real-files/tune_gated_activation.cu", "sm_90", 0),
        ("real-files/tune_gated_activation.cu", "gfx942", 0),
        ("real-files/tune_mfma_gemm.hip", "gfx942", 0),
        ("real-files/tune_sgemm_tiled.cu", "sm_90", 4096),
        ("real-files/tune_reduce_rows.cu", "sm_90", 0),
        ("real-files/tune_transpose.cu", "sm_90", 4224),
        ("real-files/tune_leaky_relu.cu", "sm_90", 0),
        ("real-files/tune_filter3x3.cu", "sm_90", 0),
    ],
)
def test_the_shared_files_build(shared, name, target, local_bytes):
    loaded = wb.load(shared / name)
    for at in [{"T": value} for value in loaded.options.get("T", ())] or [{}]:
        report = loaded.inspect(target, at=at)
        assert (report.status, report.local_bytes) == ("ok", local_bytes), report.message


def test_hips_fp8_converts_by_the_chips_instruction(shared):
    loaded = wb.load(shared / "reported/fp8_cast.hip")
    assert "v_cvt_pk_fp8_f32" in loaded.inspect("gfx942").assembly
    assert "only gfx942 converts" in loaded.inspect("gfx90a").message


PROGRAM = r"""
#include <iostream>
#include <vector>
#include <sys/time.h>
#include <torch/extension.h>
#define INLINE __device__ __forceinline__
#define LOADER(T) INLINE T load_##T(const T *p) { return *p; }
#define LOAD(T, p) load_##T(p)
#define INSTANCE(T) template void start<T>(T *);
using namespace std;
using namespace torch::indexing;
static std::vector<float> scale(100);
struct Timer { std::chrono::time_point<std::chrono::steady_clock> began; };
struct Range {
    float low, high;
    Range() = default;
    explicit Range(const std::vector<float> &all) : low(all.front()), high(all.back()) {}
    void print() const { std::cout << low << "}" << '{'; }
    INLINE float clip(float v) const { return fminf(fmaxf(v, low), high); }
} __attribute__((aligned(8)));
enum Mode { PLAIN, TWICE };
constexpr int width(Mode mode) { return mode == TWICE ? 2 : 1; }
static_assert(width(TWICE) == 2, "so it is");
INLINE float2 operator*(float2 a, float b) { return make_float2(a.x * b, a.y * b); }
LOADER(float)
template <class T> void start(T *y);
INLINE const float *begin(const Range &r) { return &r.low; }
INLINE const float *end(const Range &r) { return &r.high; }
namespace lib {
__global__ void k(const float *x, float *y);
#ifdef OLD
__global__ void k(const double *x, double *y) {
#else
__global__ void k(const float *x, float *y) {
#endif
    const float scale = width(TWICE), run = 1;
    Range range;
    range.low = 0, range.high = run;
    for (float low : range) y[1] = low;
    y[threadIdx.x] = range.clip((make_float2(LOAD(float, x + threadIdx.x), 0) * scale).x);
}
__global__ void unfinished(cublasHandle_t handle) {}
}
template <class T> void start(T *y) { lib::k<<<1, 1>>>(y, y); }
INSTANCE(float)
void run(float *y) {
#pragma omp parallel for
    for (int i = 0; i < 1'000; ++i) start(y);
}
int main() { puts(R"(not "code" })"); }
"""


@BOTH
def test_host_code_is_left_out_even_where_a_kernel_uses_its_names(target):
    report = template(PROGRAM).inspect(target)
    assert (report.status, "pragma" in report.log) == ("ok", False), report.log


def test_an_error_keeps_its_file_line_and_column():
    source = PROGRAM.replace("range.high = run", "range.high = ran")
    line = source[: source.index("= ran")].count("\n") + 1
    report = template(source, more="#pragma wb option T = float").inspect("sm_90")
    assert report.message.startswith(f'program.cu:{line}:33: identifier "ran" is undefined')


def test_a_program_may_lack_a_header_and_is_told_so():
    kernel = "__global__ void k(float *x, float *y) { *y = %s; }\nint main() {}"
    with pytest.warns(wb.TemplateWarning, match=r"program.cu:1:10: Can't find 'helper.h'"):
        assert template('#include "helper.h"\n' + kernel % "*x").inspect("sm_90").status == "ok"
    with pytest.warns(wb.TemplateWarning):
        needy = template('#include "helper.h"\n' + kernel % "helped(*x)")
    assert "from helper.h, add: #pragma wb include" in needy.inspect("sm_90").message
    with pytest.raises(wb.TemplateError, match=r"Can't find 'helper.h'"):
        template('#include "helper.h"\n__global__ void k(float *x, float *y) {}')
    with pytest.raises(wb.TemplateError, match=r"Can't find 'stdlib.h'"):
        wb.parse("#include <stdlib.h>\n__kernel void k() {}")


@BOTH
def test_standard_headers_work_in_device_code(target):
    Path("there.h").write_text("")
    source = """
    #include <algorithm>
    #include <cmath>
    #include <cstdint>
    #include <limits>
    #include <type_traits>
    #if !__has_include("there.h") || __has_include(<absent.h>) || !__has_include(<limits>)
    #error
    #endif
    template <class E, std::enable_if_t<std::is_floating_point<E>::value, int> = 0>
    E lowest() { return -std::numeric_limits<E>::infinity(); }
    __global__ void k(const T *x, T *y) {
        using Bare = std::decay_t<decltype(*x)>;
        using Bits = std::conditional_t<std::is_same_v<Bare, T>, std::uint32_t, void>;
        static_assert(std::numeric_limits<Bits>::max() == 4294967295u);
        static_assert(std::numeric_limits<int>::min() == -2147483647 - 1);
        *y = std::isnan(*x) ? lowest<T>() : std::max(std::exp(*x), std::sqrt(std::abs(*x)));
    }"""
    report = template(source, more="#pragma wb option T = float").inspect(target)
    assert report.status == "ok", report.log


def test_a_library_has_its_own_words_and_is_read_once(tmp_path, monkeypatch):
    library = Path("third party/lib")
    library.mkdir(parents=True)
    for level in range(12):  # without their guards, these would be read 4,096 times
        more = f"#include <lib/h{level + 1}.h>\n" * 2
        (library / f"h{level}.h").write_text(f"#ifndef H{level}\n#define H{level}\n{more}#endif\n")
    (library / "h12.h").write_text("""#pragma once
        #define HEADER(name) <lib/name.h>
        #include HEADER(fixed)
        template <class T, int N> struct Tile { T cells[N]; static constexpr int M = N; };""")
    (library / "fixed.h").write_text("#ifndef M\n#define M 1\n#endif\nconstexpr int knob = M;")
    Path("k.cu").write_text(
        HEAD.format("k")
        + """#pragma wb option T = float
        #pragma wb tune N = 8, 16
        #pragma wb tune M = 3
        #include <lib/h0.h>
        #pragma wb include "third party"  // after its use
        template <int N> __device__ int same() { return N; }
        __global__ void k(const T *x, T *y) {
            __shared__ Tile<T, N * knob> tile;
            tile.cells[threadIdx.x] = *x, __syncthreads(), *y = tile.cells[same<N>()];
        }"""
    )
    monkeypatch.chdir("/")
    assert wb.load(tmp_path / "k.cu").inspect("sm_90", N=16).local_bytes == 16 * 3 * 4
    with pytest.raises(wb.TemplateError, match="<text>:1:20: There is no folder 'nowhere'"):
        wb.parse("#pragma wb include nowhere")


def test_a_knob_that_a_file_declares_for_itself_is_reported_as_unused():
    source = "constexpr int TILE = 4;\n__global__ void k(float *x, float *y) { y[TILE] = 0; }"
    with pytest.warns(wb.TemplateWarning, match="TILE is never used"):
        template(source, more="#pragma wb tune TILE = 1, 2")


def test_a_constant_that_stands_in_for_a_knob_gives_way_to_it():
    source = """#ifndef TUNING
    constexpr int TILE = 4;
    #endif
    __global__ void k(float *x, float *y) {
        __shared__ float a[TILE];
        a[threadIdx.x] = *x, __syncthreads(), *y = a[0];
    }"""
    more = "#pragma wb tune TILE = 16\n#define TUNING"
    assert template(source, more=more).inspect("sm_90").local_bytes == 64


def test_cub_and_torchs_half_need_no_host():
    source = """#include <cub/cub.cuh>
    #include <torch/all.h>
    template <class T> __global__ void k(const T *x, T *y) {
        using Sum = cub::BlockReduce<float, 64>;
        __shared__ typename Sum::TempStorage spare;
        y[threadIdx.x] = Sum(spare).Sum(x[threadIdx.x] * x[0]);
    }"""
    executable = linked(template(source, "k<T>", "#pragma wb option T = at::Half"))
    assert executable.types == {"x": "float16", "y": "float16"}


def test_torchs_accessors_are_filled_by_a_dict():
    source = """#include <curand_kernel.h>
    #include <torch/extension.h>
    template <class E> __global__ void k(
        const torch::PackedTensorAccessor32<E, 2, torch::RestrictPtrTraits> a,
        at::PackedTensorAccessor64<E, 1> b) { b[threadIdx.x] = a[1][a.size(1) - 1]; }"""
    more = """#pragma wb arg a = dict(data=x, sizes=(2, n // 2), strides=(n // 2, 1))
    #pragma wb arg b = dict(data=y, sizes=n, strides=1)"""
    accessors = template(source, "k<double>", more)
    first, second = linked(accessors).calls[0].arguments
    assert first == (struct.pack("8x4i", 2, 32, 32, 1), ((0, "x"),))
    assert second == (struct.pack("8x2q", 64, 1), ((0, "y"),))
    assert accessors.inspect("gfx942").status == "ok"


THRUST = """#include <thrust/extrema.h>
#include <thrust/execution_policy.h>
__global__ void k(const float *x, float *y) { *y = *thrust::max_element(thrust::seq, x, x + 9); }"""


def test_what_nvrtc_cannot_build_is_told_at_its_include(monkeypatch):
    monkeypatch.setattr(compiler.nvcc, "find", lambda: None)
    with pytest.raises(Exception, match=r":6:1: error: NVRTC can't build <thrust/.*Install nvcc"):
        linked(template(THRUST))


@pytest.mark.parametrize("flag", ["-ccbin=./x", "-Xcompiler=-fplugin=x.so", "-DA=$(x)", "--run"])
def test_no_flag_makes_nvcc_run_a_program(flag):
    with pytest.raises(Exception, match="is not passed on to nvcc"):
        compiler.nvcc.build("nvcc", "", "sm_90", ["-DA=1", "--fmad=false", flag], [])


def test_the_compilers_identity_follows_nvcc_and_starts_no_process(tmp_path, monkeypatch):
    def identity(content):
        program.write_text(content)
        return registry.language("cuda").compilers["cuda"].identity(device_for("sm_90"))

    (program := tmp_path / "toolkit" / "nvcc").parent.mkdir()
    (script := tmp_path / "nvcc").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delattr(subprocess, "Popen")
    assert identity("Cuda compilation tools, release 13.0, V13.0.88").endswith(", nvcc 13.0.88")
    assert identity("Cuda compilation tools, release 13.1, V13.1.115").endswith(", nvcc 13.1.115")
    assert identity("no version") != identity("no version either")
    monkeypatch.setattr(compiler.nvcc.shutil, "which", lambda *_, **__: None)
    assert "nvcc" not in identity("")


def test_nvcc_builds_it_and_says_so():
    if not compiler.nvcc.find():
        pytest.skip("nvcc is not installed")
    report = template(THRUST).inspect("sm_90")
    assert (report.status, report.registers > 0) == ("ok", True)
    assert "program.cu:1:1: warning: NVRTC can't build" in report.log


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("Pair<ROWS, Pair<2, int>>, ROWS < 9", "k<Pair<8, Pair<2, int>>, 1>"),
        ("Pair<ROWS // 2, int>, 1 << ROWS", "k<Pair<8 / 2, int>, 256>"),
        ("decltype(make(n)), cdiv(n, 5)", "k<decltype(make(64)), 13>"),
    ],
)
def test_template_arguments_nest(arguments, name):
    source = """template <int, class> struct Pair {}; __device__ int make(int);
    template <class S, int F> __global__ void k(float *x, float *y) {}"""
    found = linked(template(source, f"k<{arguments}>", "#pragma wb tune ROWS = 8\nint a[ROWS];"))
    assert found.calls[0].kernel == name


PARAMS = """struct Base { short tag; const float *__restrict__ x; };
struct Tag {};
struct Params : Base { struct { float *y, *spare; int sides[2]; } inner; double scale; };
__global__ void k(Tag, Params p) { p.inner.y[p.inner.sides[1]] = p.scale * p.x[0]; }"""


def test_a_struct_holds_addresses_and_a_tag_needs_no_value():
    fields = "x=x, scale=scale, inner=dict(y=y, spare=0, sides=(3, n))"
    more = f"#pragma wb arg scale = 0.5, params = dict({fields})"
    Path("program.cu").write_text(PARAMS)
    head = HEAD.format("k").replace("block = n", "block = n, p = params")
    executable = linked(wb.parse(f'{head}{more}\n#include "program.cu"'))
    tag, params = executable.calls[0].arguments
    assert (tag, params.addresses) == (b"\0", ((8, "x"), (16, "y")))
    assert params.data == struct.pack("32x2id", 3, 64, 0.5)
    assert executable.types == {"x": "float32", "y": "float32"}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ("x=x, inner=dict(y=y, sides=0)", "reads p.scale, which has no value"),
        ("x=x, inner=dict(y=y), scale=1", "reads p.inner.sides, which has no value"),
        ("x=x, inner=dict(y=y, sides=0), scale=1, scal=1", 'no member "scal"'),
        (
            "x=x, inner=dict(y=y, sides=0, spare=1), scale=1",
            "takes a buffer's name, or 0, and not 1",
        ),
        ("x=x, inner=dict(y=y, sides=0), scale=x", "takes a number, and not x"),
        ("x=x, inner=dict(y=y, sides=0), scale=1, tag=2**20", "p.tag = 1048576 doesn't fit"),
    ],
)
def test_a_slip_in_a_struct_is_named(fields, reason):
    with pytest.raises(wb.WorkbenchError, match=reason):
        linked(template(PARAMS, more=f"#pragma wb arg p = dict({fields})"))


CONSTANTS = """struct Line { float slope; int offset; };
namespace tables { static __constant__ float x[4][32]; }
__constant__ Line line;
__constant__ float zeros[2] = {0, 0}, idle[3];
__global__ void k(float *y) { *y = tables::x[0][threadIdx.x] * line.slope + zeros[threadIdx.x]; }"""


def test_inputs_fill_constant_variables():
    executable = linked(template(CONSTANTS, more="#pragma wb in line[1]"))
    assert {each[1:] for each in executable.calls[0].variables} == {("x", 256), ("line", 8)}
    assert executable.types["line"].names == ("slope", "offset")
    with pytest.raises(wb.TemplateError, match="variable 'line', which nothing fills"):
        linked(template(CONSTANTS))
    with pytest.raises(wb.TemplateError, match=r"'line' has 16 bytes here, but its .* variable 8"):
        linked(template(CONSTANTS, more="#pragma wb in line[2]"))


def test_a_tensor_map_may_be_of_a_view():
    source = """#include <cuda.h>
    __global__ void k(const __grid_constant__ CUtensorMap m, float *x, float *y) {}"""
    more = "#pragma wb arg m = tensor_map(x.reshape(2, -1, 4){}, box=(1, 2, 4))"
    described = linked(template(source, more=more.format(".swapaxes(0, 1)"))).calls[0].arguments[0]
    assert (described.shape, described.strides) == ((8, 2, 4), (4, 32, 1))
    with pytest.raises(wb.TemplateError, match="last axis must stay"):
        linked(template(source, more=more.format(".T")))


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        ("grid = (1, 65536), block = 1", "65,536 along y"),
        ("grid = 1, block = (1, 1, 65)", "65 along z"),
    ],
)
def test_inspect_refuses_what_the_card_would(launch, reason):
    report = wb.parse(f"#pragma wb launch {launch}\n__global__ void k() {{}}").inspect("sm_90")
    assert (report.status, reason in report.message) == ("invalid", True)


def test_a_slabs_comment_outlasts_the_hosts_code():
    text = """#include <iostream>
    #pragma wb out y[4]
    #pragma wb launch grid = 1, block = 4
    __global__ void k(float *y) { y[0] = 1; }  // wb slab A: length = 16
    int main() { std::cout << "// wb slab B: length = 8"; }"""
    code = wb.parse(text)._definition.plan.code
    assert re.findall(r"// wb.*", code) == ["// wb slab A: length = 16"]
