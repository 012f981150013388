"""HIP on the CPU: waves of 64 lanes, and the matrix instructions."""

import pytest

import workbench as wb

XDLOPS = """
#pragma wb in A[64, 8], B[8, 64]
#pragma wb out C[64, 64]
#pragma wb launch product: grid = 1, block = 64
#pragma wb expect C = A @ B
#include "amd_xdlops.hpp"
__global__ void product(const float *A, const float *B, float *C) {
    const int lane = threadIdx.x;
    ck::float32_t sums[2] = {0, 0};
    for (int k = 0; k < 8; ++k) {
        float a = A[lane * 8 + k], b = B[k * 64 + lane];
        ck::gcnasm_mfma_f32_32x32x1f32<64, 64>(a, b, sums);
    }
    for (int upper = 0; upper < 2; ++upper)
        for (int i = 0; i < 32; ++i) {
            const int row = 32 * upper + i % 16 / 4 * 8 + lane / 32 * 4 + i % 4;
            C[row * 64 + i / 16 * 32 + lane % 32] = sums[upper][i];
        }
}"""
#: The layout is written out here, so that it doesn't come from the tables under test.
PRODUCT = """
#pragma wb in A[16, 4 * {each}]: {given}, B[16, 4 * {each}]: {given}
#pragma wb out C[16, 16]
#pragma wb launch grid = 1, block = 64
#pragma wb expect C = A.astype(float) @ B.astype(float).T
#include <hip/hip_fp8.h>
#include <hip/hip_bf16.h>
typedef {result} Sums __attribute__((ext_vector_type(4)));
typedef short Shorts __attribute__((ext_vector_type(4)));
typedef _Float16 Halves __attribute__((ext_vector_type(8)));
__global__ void k(const {element} *A, const {element} *B, {result} *C) {{
    const int lane = threadIdx.x, at = lane % 16 * 4 + lane / 16;
    const {held} a = (({held} *)A)[at], b = (({held} *)B)[at];
    const Sums d = __builtin_amdgcn_mfma_{name}(a, b, Sums{{}}, 0, 0, 0);
    for (int i = 0; i < 4; ++i) C[({row}) * 16 + lane % 16] = d[i];
}}"""
WAVE = """
#pragma wb in x[4, 64]
#pragma wb out y[4, 64]
#pragma wb launch grid = 2, block = 128
#pragma wb expect y = {}
#include <hip/hip_runtime.h>
__global__ void k(const float *x, float *y) {{
    __shared__ float spare[128];
    const int t = threadIdx.x, lane = t % warpSize;
    float v = x[blockIdx.x * 128 + t];
    {}
    y[blockIdx.x * 128 + t] = v;
}}"""


def run(text, **settings):
    return wb.parse(text, **settings).at(device="emulator").run()


def test_a_kernel_on_composable_kernels_header(shared):
    folder = shared / "inputs"
    assert run(XDLOPS, include=folder).status == "ok"
    assert run(XDLOPS.replace("lane / 32 * 4", "lane / 16 * 4"), include=folder).status == "wrong"
    inline = run(f"#define CK_USE_AMD_XDLOPS_INLINE_ASM 1\n{XDLOPS}", include=folder)
    assert inline.status == "compile_error"
    assert inline.message.startswith("amd_xdlops.hpp:169:5: Inline assembly (s_nop) is not emul")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "each", "given", "element", "held", "result", "chip"),
    [
        ("f32_16x16x16bf16_1k", 4, "bfloat16", "__hip_bfloat16", "Shorts", "float", "gfx942"),
        ("i32_16x16x16i8", 4, "int8", "int8_t", "int", "int", "gfx90a"),
        ("f32_16x16x32_f16", 8, "float16", "_Float16", "Halves", "float", "gfx950"),
        ("f32_16x16x32_fp8_fp8", 8, "float8_e4m3fnuz", "__hip_fp8_e4m3_fnuz",
         "long", "float", "gfx942"),
        ("f64_16x16x4f64", 1, "float64", "double", "double", "double", "gfx942"),
    ],
)  # fmt: skip
def test_each_kind_of_product_runs_on_a_chip_that_has_it(
    name, each, given, element, held, result, chip
):
    row = "4 * i + lane / 16" if result == "double" else "lane / 16 * 4 + i"
    problem = wb.parse(PRODUCT.format(**locals())).at(device="emulator")
    trial = problem.run()
    assert (problem.device.architecture, trial.status) == (chip, "ok"), trial.message


@pytest.mark.parametrize(
    ("expected", "code"),
    [
        # A wave moves in step, so its lanes need no barrier.
        ("x[:, ::-1]", "spare[t] = v; v = spare[t ^ 63];"),
        ("x[:, [37] * 64]", "if (lane == 37) spare[t / 64] = v; v = spare[t / 64];"),
        # Lanes that skip an exchange wait for the others before the next round.
        (
            "np.roll(x, -5, axis=1)",
            """for (int i = 0; i < 5; ++i) {
                v = __shfl(v, lane + 1);
                if (lane < 9 && __ballot(1) != 511) v = 0;
            }""",
        ),
        (
            "x.reshape(4, 4, 16).cumsum(axis=2).reshape(4, 64)",
            """#define ADD(n) v += __builtin_amdgcn_mov_dpp(v, 0x110 + n, 15, 15, true);
            ADD(1) ADD(2) ADD(4) ADD(8)""",
        ),
    ],
)
def test_the_lanes_of_a_wave(expected, code):
    trial = run(WAVE.format(expected, code))
    assert trial.status == "ok", trial.message


@pytest.mark.parametrize(("mask", "status"), [("~0ull", "ok"), ("0xffffffff", "compile_error")])
def test_a_mask_has_64_bits_as_in_hip(mask, status):
    assert run(WAVE.format("x[:, ::-1]", f"v = __shfl_xor_sync({mask}, v, 63);")).status == status


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_our_own_sum_is_emulated_for_both_vendors(target):
    text = """
#pragma wb in x[128]
#pragma wb out y[128]
#pragma wb launch grid = 1, block = 128
#pragma wb expect y = np.repeat(x.reshape(2, 64).sum(1), 64)
#include <workbench/portable.h>
__global__ void k(const float *x, float *y) {
    __shared__ float spare[128];
    y[threadIdx.x] = wb_sum(x[threadIdx.x], 64, spare);
}"""
    assert wb.parse(text).at(device=f"emulator:{target}").run().status == "ok"
