"""OpenCL and HIP, compiled for AMD's chips by clang without a card."""

import os
import re
import shutil
import sys
from itertools import cycle

import pytest

import workbench as wb
from workbench.inspection.amd import clang
from workbench.inspection.amd.chips import CHIPS
from workbench.template.definition import built_in_names

ON_PATH = clang.find_clang("gfx950").name
#: ziglang's is always there. One on PATH is tested as well, where there is one.
CLANGS = ["ziglang"] + ["PATH"] * ("ziglang" not in ON_PATH)
MFMA = """
#pragma wb tune WG = 256, 64, 512
#pragma wb tune WORDS = 1, 4096, 20000
#pragma wb in x[WG_MOST]
#pragma wb let WG_MOST = 512
#pragma wb out y[512, 16]
#pragma wb scratch extra[WORDS]
#pragma wb launch global = WG, local = WG
typedef float4 quad;
__kernel void k(__global const float *x, __global float16 *y, __local quad *extra) {
    __local float tile[WG];
    const int i = get_local_id(0);
    tile[i] = x[i];
    extra[0] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    float16 sum = __builtin_amdgcn_mfma_f32_32x32x2f32(x[i], tile[i ^ 1], y[i], 0, 0, 0);
    y[i] = __builtin_amdgcn_mfma_f32_32x32x2f32(extra[i % 2].x, x[0], sum, 0, 0, 0);
}"""
ORDINARY = """
#pragma wb flags -cl-std=CL2.0
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma wb option N = 1
#pragma wb option a = 2
__kernel void k(__global float4 *f, __global half *h, __global int *n, __global double *d,
                __global uchar8 *u, __global atomic_int *flag) {
    const size_t i = get_global_id(N) + get_global_size(a) + get_sub_group_local_id();
    float4 v = fma(f[i], rsqrt(f[0]), clamp(exp(f[1]), 0.f, M_PI_F)), whole;
    v += vload_half4(i, h) * dot(v, v) + fract(v, &whole) + native_sin(v) + sqrt(whole);
    vstore_half4_rte(select(v, -v, isnan(v)), i, h);
    vstore3(convert_int3_sat_rte(v.xyz), i, n);
    atomic_add(n, mul24(n[i], popcount(as_int(v.x))) + atomic_cmpxchg(n + 1, 0, min(n[2], 3)));
    atomic_fetch_max_explicit(flag, n[3], memory_order_relaxed, memory_scope_device);
    u[i] = add_sat(u[i], shuffle(u[0], u[1]));
    h[i] = fmax(h[0], h[1]);
    d[i] = floor(d[i]) + sub_group_shuffle_xor(d[0], 1);
    MORE
}"""
HIP = """
#pragma wb size n = 4096
#pragma wb tune TILE = 256, 64
#pragma wb launch ops::flip<TILE, __half>: grid = n // TILE, block = TILE, shared = 2 * TILE
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bf16.h>
#include <cstdint>
namespace ops {
template <int N, class T>
__global__ void __launch_bounds__(N) flip(const T *x, float4 *y, __hip_bfloat16 *z, uint32_t *n) {
    __shared__ float tile[N];
    tile[threadIdx.x] = __half2float(x[hipBlockIdx_x * blockDim.x + threadIdx.x]);
    __syncthreads();
    const float v = __shfl_xor(fminf(expf(tile[N - 1 - threadIdx.x]), INFINITY), 1);
    y[threadIdx.x] += make_float4(v, tanhf(v), max(v, 1.f), z[0]) * 2.f;
    z[threadIdx.x] = __float2bfloat16(v);
    atomicAdd(n, __popcll(__ballot(v > 0)));
}
}"""
XDLOPS = """
#pragma wb option CK_USE_AMD_XDLOPS_INLINE_ASM = 0, 1
#include "amd_xdlops.hpp"
__global__ void k(ck::ushort2_t *ab, ck::float32_t *c) {
    ck::float32_t sum[2] = {c[threadIdx.x], c[64]};
    ck::gcnasm_mfma_f32_32x32x2bf16<64, 64>(ab[threadIdx.x], ab[64], sum);
    c[threadIdx.x] = sum[0] + sum[1];
}"""


@pytest.fixture(params=CLANGS)
def each_clang(request, monkeypatch):
    if request.param == "ziglang":
        monkeypatch.setenv("PATH", "")
    return "(ziglang)" if request.param == "ziglang" else ON_PATH


SIZED = MFMA.replace("__kernel", "__kernel __attribute__((reqd_work_group_size(WG, 1, 1)))")


def built(text, target="gfx942", **settings):
    found = wb.parse(text).inspect(target, **settings)
    assert found.status == "ok", found.log or found.message
    return found


@pytest.mark.parametrize("chip", CHIPS)
def test_matrix_instructions_are_counted_on_every_chip(each_clang, chip):
    found = built(MFMA, chip)
    assert each_clang in found.compiler
    assert f"amdgcn-amd-amdhsa--{chip}" in found.assembly
    name = "v_mfma_f32_32x32x2" + ("f32" if chip < "gfx942" else "_f32")
    assert (found.mfma, found.kernels[0].matrix_instructions) == (2, {name: 2})
    stated = [int(re.search(rf"; Num{f}gprs: (\d+)", found.assembly)[1]) for f in "VA"]
    assert [found.vgprs, found.agprs] == stated
    assert found.registers == sum(stated) >= 16
    assert (found.local_bytes, found.spills, found.notes) == (256 * 4 + 4, 0, ())


def test_the_launch_counts_towards_lds_and_occupancy(command, tmp_path):
    (path := tmp_path / "k.cl").write_text(MFMA)
    found = command("inspect", path, "--target", "gfx942", "--config", "WG=64,WORDS=4096")
    assert {"assembly", "registers", "spills", "mfma", "vgprs", "agprs"} <= found.keys()
    # Three groups of one wave fit in 64 KiB.
    assert (found["local_bytes"], found["occupancy"]) == (4 * (64 + 4096), 1)
    assert found["kernels"][0]["limited_by"] == "LDS"
    too_much = wb.load(path).inspect("gfx942", WORDS=20000)
    assert too_much.status == "launch_error"
    assert "81,024 bytes of LDS, and gfx942 has 65,536" in too_much.message
    assert built(MFMA, "gfx950", WORDS=20000).local_bytes == 81024


def test_a_group_above_256_needs_its_size_stated_as_on_the_card():
    refused = wb.parse(MFMA).inspect("gfx942", WG=512)
    assert refused.status == "launch_error"
    assert "groups of up to 256, and launched with 512" in refused.message
    assert built(SIZED, "gfx942", WG=512).notes == ()


def test_opencl_2_needs_its_flag_as_on_the_card():
    source = "void put(float *to) { *to = 1; }\n__kernel void k(__global float *y) { put(y); }"
    refused = wb.parse(source).inspect("gfx942")
    assert refused.status == "compile_error"
    assert refused.message.endswith("#pragma wb flags -cl-std=CL2.0")
    assert "global_store" in built(f"#pragma wb flags -cl-std=CL2.0\n{source}", "gfx942").assembly
    assert "CL2.0" not in wb.parse(source.replace("= 1", "= one")).inspect("gfx942").message


@pytest.mark.slow
@pytest.mark.parametrize(("name", "chip"), list(zip(built_in_names(), cycle(CHIPS))))
def test_every_built_in_compiles_whole_and_its_occupancy_is_the_compilers(name, chip, monkeypatch):
    for path in (os.environ["PATH"], ""):
        monkeypatch.setenv("PATH", path)
        found = wb.load(name).inspect(chip)
        assert (found.status, found.log, found.left_out, found.spills) == ("ok", "", (), 0)
    # Not any clang is a judge: release 15 states a whole unit's waves for one SIMD's.
    assert "(ziglang)" in found.compiler
    for kernel in found.kernels:
        stated = re.search(rf"(?s)\n{kernel.name}:.*?; Occupancy: (\d+)", found.assembly)
        if kernel.limited_by == "group size":  # which the compiler may not know
            assert kernel.occupancy <= int(stated[1])
        else:
            assert kernel.occupancy == int(stated[1])


def test_the_groups_that_fit_in_lds_are_shared_among_four_simds():
    found = built(SIZED, "gfx90a", WG=512, WORDS=4096)
    # Three groups of eight waves.
    assert (found.local_bytes, found.occupancy) == (18 << 10, 6)


def test_built_in_functions_are_supplied_and_what_is_missing_is_named(each_clang):
    found = built(ORDINARY.replace("MORE", ""))
    assert (found.left_out, found.notes, found.log) == ((), (), "")
    assert "s_swappc" not in found.assembly
    for name in ("v_exp_f32", "v_sin_f32", "v_cvt_f32_f16", "atomic_cmpswap", "ds_bpermute"):
        assert name in found.assembly
    more = 'f[i] = pow(v, sincos(v, &whole)); d[0] = exp(d[1]); printf("%d", n[0]);'
    found = built(ORDINARY.replace("MORE", more))
    assert found.left_out == ("exp", "pow", "printf", "sincos")
    assert "exp, pow, sincos, for want of ROCm's device library" in str(found)
    assert "calls to printf, but not their code" in str(found)
    assert found.vgprs > 8


def test_built_in_functions_are_supplied_for_opencl_1_too():
    newer = r".*(?:CL2|_explicit).*|, __global atomic_int \*flag|\+ \w*sub_group.*(?=;)|MORE"
    found = built(re.sub(newer, "", ORDINARY))
    assert (found.left_out, "s_swappc" in found.assembly) == ((), False)


def test_spills_are_counted():
    found = built("""
    __kernel __attribute__((amdgpu_num_vgpr(24))) void k(volatile __global float *p) {
        float v[96];
        for (int i = 0; i < 96; ++i) v[i] = p[i];
        for (int i = 0; i < 96; ++i) p[i] = v[95 - i];
    }""")
    assert 0 < found.spills <= found.kernels[0].scratch_bytes


def test_a_name_like_a_registers_is_not_counted_as_one():
    found = built("""__constant float v200[] = {1, 2, 3};
    __kernel void a100(__global float *x) { *x = v200[(int)x[1]]; }""")
    assert (found.vgprs < 8, found.agprs, found.occupancy) == (True, 0, 8)


def test_a_hip_template_is_instantiated_by_its_launch(each_clang):
    found = built(HIP, "gfx90a", TILE=64)
    assert (found.kernels[0].name, found.local_bytes) == ("ops::flip<64, __half>", 64 * 6)
    assert (found.left_out, found.log) == (("tanh",), "")
    assert "s_barrier" not in found.assembly  # one wave needs none
    assert "ds_bpermute_b32" in found.assembly


def test_hip_may_use_groups_and_define_names_that_the_headers_have(each_clang):
    found = built("""#include <hip/hip_cooperative_groups.h>
    typedef unsigned long long uint64_t;
    __host__ float twice(float a) { return 0; }
    __device__ float twice(float a) { return 2 * a; }
    __global__ void k(float *x, uint64_t *y) {
        using namespace cooperative_groups;
        auto tile = tiled_partition<16>(this_thread_block());
        x[threadIdx.x] = tile.shfl_down(twice(x[threadIdx.x]), 1);
        *y = __activemask();
    }""")
    assert "ds_bpermute_b32" in found.assembly


def test_cuda_that_uses_the_portable_header_builds_as_hip():
    found = built("""#include <workbench/portable.h>
    float twice(float v) { return 2 * v; }
    __global__ void k(const half *x, bfloat16 *y) {
        __shared__ float spare[256];
        float v[8];
        wb_load(8, v, x + 8 * threadIdx.x);
        for (int i = 1; i < 8; ++i) v[0] += v[i];
        wb_put(y + threadIdx.x, wb_sum(twice(v[0]), 64, spare));
    }""")
    assert ("global_load_dwordx4" in found.assembly, found.local_bytes) == (True, 1024)


@pytest.mark.slow
def test_composable_kernels_header_compiles_unchanged(each_clang, shared, command):
    header = shared / "inputs" / "amd_xdlops.hpp"
    found = command("inspect", header, "--target", "gfx908")
    assert each_clang in found["compiler"]
    shapes = ("1f32", "2f32", "4f16", "8f16", "2bf16", "4bf16")
    names = {name for row in found["kernels"] for name in row["matrix_instructions"]}
    assert (names, found["mfma"]) == ({f"v_mfma_f32_32x32x{shape}" for shape in shapes}, 15)
    assert any("float_type.hpp" in note for note in found["notes"])


def test_registers_that_inline_assembly_takes_are_counted(shared):
    template = wb.parse(XDLOPS, include=shared / "inputs")
    found = template.inspect("gfx908", at={"CK_USE_AMD_XDLOPS_INLINE_ASM": 1})
    assert "; NumAgprs: 0" in found.assembly
    assert (found.agprs, found.mfma, found.occupancy <= 4) == (64, 2, True)
    assert "uses 64 AGPRs, but the compiler reserves 0" in found.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inline", "message"),
    [
        (0, "amd_xdlops.hpp:21:33: gfx942 has no instruction llvm.amdgcn.mfma.f32.32x32x2bf16."),
        (1, "amd_xdlops.hpp:289:5: gfx942 has no instruction v_mfma_f32_32x32x2bf16."),
    ],
)
def test_a_crash_or_a_refusal_by_the_assembler_is_a_clear_error(shared, inline, message):
    template = wb.parse(XDLOPS, include=shared / "inputs")
    found = template.inspect("gfx942", at={"CK_USE_AMD_XDLOPS_INLINE_ASM": inline})
    assert (found.status, found.assembly) == ("compile_error", "")
    assert found.message.startswith(f"{message} The source builds for gfx908, gfx90a.")
    assert "bug report" not in found.log


def test_a_builtin_of_a_later_chip_is_a_clear_error():
    found = wb.parse("""__kernel void k(__global float4 *d, long a) {
    *d = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, a, *d, 0, 0, 0);
    }""").inspect("gfx908")
    assert found.message.startswith(
        "<text>:2:10: gfx908 has no instruction __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8. "
        "The source builds for gfx942, gfx950."
    )


def test_other_failures_name_their_cause():
    def message(text, **settings):
        return wb.parse(text).inspect("gfx942", **settings).message

    assert message(MFMA.replace("x[0]", "z")).startswith("<text>:17:65: use of undeclared")
    slow = "#define A(x) x x x x x x x x\n__kernel void k() { A(A(A(A(A(A(A(A(;)))))))) }"
    assert "--build-timeout" in message(slow, build_timeout=1e-3)
    assert "no-such" in message("#pragma wb flags -fno-such\n" + MFMA)
    assert "'flop'" in message(HIP.replace("ops::flip", "ops::flop"))
    with pytest.raises(wb.TemplateError, match="no kernel"):
        message("")
    hints = {"gfx9422": "mean 'gfx942'", "MI300X": "from: gfx942.$", "gfx1100": "from: gfx908, "}
    for target, hint in hints.items():
        with pytest.raises(wb.InputError, match=hint):
            wb.parse(MFMA).inspect(target)


def test_a_clang_that_lacks_the_chip_is_passed_over(monkeypatch, tmp_path):
    (old := tmp_path / "clang").write_text("#!/bin/sh\necho 'clang version 14.0.6' >&2; exit 1\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert shutil.which("clang") == os.fspath(old)
    assert "ziglang" in clang.find_clang("gfx950").name
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(wb.WorkbenchError, match=r"clang can't.*kernel-workbench\[amd\]"):
        wb.parse(MFMA).inspect("gfx950")
