"""Hopper's wgmma: its registers and its shared memory, against CuTe's definitions and a GPU."""

import json
from itertools import product

import numpy as np
import pytest
from typer.testing import CliRunner

import workbench as wb
from workbench import matrix
from workbench.cli import app
from workbench.runtime.discovery import present_devices

#: CuTe's shapes and strides of (thread, value), which give row + 64 * column. By A's bits.
FRAGMENTS = {
    32: ((4, 8, 4, 2, 2), (64, 1, 16, 8, 256)),
    16: ((4, 8, 4, 2, 2, 2), (128, 1, 16, 64, 8, 512)),
    8: ((4, 8, 4, 4, 2, 2), (256, 1, 16, 64, 8, 1024)),
}
TYPES = {"fp16": "float16", "bf16": "bfloat16", "tf32": "float32", "int8": "int8"}
TYPES |= {"fp8": "float8_e4m3fn", "bf8": "float8_e5m2", "fp32": "float32", "int32": "int32"}
#: One product, in which every place comes from the printed macros.
PRODUCT = """
#pragma wb in A[64, {one.k}]: {a}
#pragma wb in B[{one.k}, {one.n}]: {b}
#pragma wb out D[64, {one.n}]: {d}
#pragma wb init A = rng.integers(-4, 5, (64, {one.k}))
#pragma wb init B = rng.integers(-4, 5, ({one.k}, {one.n}))
#pragma wb expect D = A @ B
#pragma wb launch grid = 1, block = 128
{macros}
typedef unsigned {factor} factor;
typedef unsigned {sum} sum;
__global__ void product(const factor *A, const factor *B, sum *D) {{
    __shared__ __align__(1024) char b_slab[32768], a_slab[8192];
    const int wave = threadIdx.x / 32, lane = threadIdx.x % 32, k = {one.k}, n = {one.n};
    for (int i = threadIdx.x; i < 64 * k; i += 128)
        *(factor *)(a_slab + A_BYTE(i / k, i % k)) = A[i];
    for (int i = threadIdx.x; i < k * n; i += 128)
        *(factor *)(b_slab + B_BYTE(i / n, i % n)) = B[i];
    union {{ unsigned word[4]; factor at[A_ELEMENTS]; }} a;
    union {{ unsigned word[{registers}]; sum at[D_ELEMENTS]; }} d = {{}};
    for (int e = 0; e < A_ELEMENTS; ++e)
        a.at[e] = A[A_ROW(wave, lane, e) * k + A_COL(wave, lane, e)];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    asm volatile("{{ .reg .pred p; setp.ne.b32 p, 0, 0; wgmma.fence.sync.aligned;"
                 "{one.name} {operands};"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }}"
                 : {outputs}
                 : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]),
                   "l"(A_DESCRIPTOR(__cvta_generic_to_shared(a_slab))),
                   "l"(B_DESCRIPTOR(__cvta_generic_to_shared(b_slab))) : "memory");
    for (int e = 0; e < D_ELEMENTS; ++e)
        D[D_ROW(wave, lane, e) * n + D_COL(wave, lane, e)] = d.at[e];
}}
"""
STORED = list(product((128, 64, 32, 0), (False, True)))
#: The instruction, whether A is in registers, the swizzle, and whether the lines are transposed.
CASES = [
    *((each.name, True, 128, False) for each in matrix.instructions("wgmma") if each.n == 64),
    *(("wgmma.m64n136k16", False, *stored) for stored in STORED),
    *((f"wgmma.m64n24{rest}", False, s, False) for rest in ("k8.tf32", "k32.s8") for s in (32, 0)),
    ("wgmma.m64n256k32.f16.e5m2.e4m3", False, 64, False),
]


def template(name, in_registers, swizzle, transposed):
    one = matrix.instruction(name)
    a, d = one.layout("A"), one.layout("D")
    shared = [one.shared(each, swizzle=swizzle, transposed=transposed) for each in "AB"]

    def numbered(first, count):
        return "{" + ", ".join(f"%{first + i}" for i in range(count)) + "}"

    operands = [numbered(0, count := d.registers)]
    operands += [numbered(count, 4) if in_registers else f"%{count + 4}", f"%{count + 5}", "p"]
    operands += ["1", "1"] * (one.a_type != "int8")
    operands += [str(int(transposed))] * (a.bits == 16) * (2 - in_registers)
    words = {8: "char", 16: "short", 32: "int"}
    return wb.parse(
        PRODUCT.format(
            one=one,
            **{x: TYPES[getattr(one, f"{x}_type")] for x in "abd"},
            macros="\n".join(each.formulas() for each in (a, d, *shared)),
            factor=words[a.bits],
            sum=words[d.bits],
            registers=count,
            operands=", ".join(operands),
            outputs=", ".join(f'"+r"(d.word[{i}])' for i in range(count)),
        )
    )


def evaluated(shape, strides):
    """A layout of CuTe's, whose first mode counts fastest."""
    return np.tensordot(strides, np.indices(shape), 1).ravel(order="F")


@pytest.mark.parametrize(
    "one", [*matrix.instructions("wgmma"), matrix.instruction("wgmma.m64n24k16")], ids=str
)
def test_the_fragments_are_those_of_cute(one):
    sums = (4, 8, 4, 2, 2, one.n // 8), (128, 1, 16, 64, 8, 512)
    for layout, theirs in ((a := one.layout("A"), FRAGMENTS[a.bits]), (one.layout("D"), sums)):
        value = (32 * layout.register + layout.bit_lo) // layout.bits
        place = (32 * layout.wave + layout.lane + 128 * value)[0]
        assert (evaluated(*theirs)[place.ravel(order="F")] == np.arange(place.size)).all()


@pytest.mark.parametrize(("swizzle", "transposed"), STORED)
def test_shared_memory_has_the_canonical_layout_that_the_descriptor_names(swizzle, transposed):
    for name in ("k16", "k8.tf32", "k32.e4m3")[: 1 if transposed else 3]:
        b = matrix.instruction(f"wgmma.m64n128{name}").shared(
            "B", swizzle=swizzle, transposed=transposed
        )
        leading, stride = (16 * (b.descriptor >> shift & 0x3FFF) for shift in (16, 32))
        line, size = (16, 128, 64, 32)[b.descriptor >> 62], b.bits // 8
        if not transposed:
            theirs = (8, 16, 16 // size, 2), (line, stride, size, leading if line == 16 else 16)
        else:
            along_n, along_k = (stride, leading) if line == 16 else (leading, stride)
            theirs = (line // 2, 256 // line, 8, 2), (2, along_n, line, along_k)
        plain = evaluated(*theirs)
        assert (b.byte.ravel() == plain ^ (plain >> 3 & line - 16)).all()
        assert len(set(b.byte.ravel())) == b.byte.size
        first_words = b.byte[:8, 0] if transposed else b.byte[0, :8]
        assert sorted(first_words % 128) == [*range(0, 128, 16)]


@pytest.mark.parametrize("case", [CASES[0], CASES[4], CASES[8], CASES[-1]], ids=str)
def test_a_kernel_made_of_the_macros_builds(case):
    pytest.importorskip("cuda.bindings")
    report = template(*case).inspect("sm_90")
    assert report.status == "ok", report.message
    assert "wgmma.mma_async" in report.assembly


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_gpu_has_these_layouts(case):
    if not any(each.architecture == "SM9.0" for each in present_devices(["cuda"])):
        pytest.skip("there is no Hopper GPU for CUDA")
    trial = template(*case).at(device="cuda").run()
    assert trial.ok, trial.message


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (lambda one: one.layout("B"), "reads B from shared memory"),
        (lambda one: one.tile(128, 64), "has no tiles"),
        (lambda one: one.shared("D"), "only A and B"),
        (lambda one: one.shared("B", swizzle=16), "128, 64, 32 or 0"),
        (lambda one: one.shared("B", transposed=True), "can't transpose tf32"),
        (lambda one: matrix.instruction(one.name, "sm_100"), "an instruction of sm_90"),
        (lambda one: matrix.instruction("wgmma.m64n40k32.s32.s8.s8"), "Unknown matrix instruction"),
        (lambda one: matrix.instruction("m16n8k16").shared("B"), "from registers"),
    ],
)
def test_what_it_lacks_is_refused_with_the_reason(ask, said):
    with pytest.raises(wb.InputError, match=said):
        ask(matrix.instruction("wgmma.m64n64k8.tf32", "sm_90a"))


def test_the_command_prints_both_kinds_of_layout():
    def said(*arguments, status=0):
        done = CliRunner().invoke(app, ["layout", *arguments])
        assert done.exit_code == status, done.output
        return done.output

    name = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
    assert [name in said("--arch", arch) for arch in ("sm_90", "sm_80")] == [True, False]
    assert "lines of 64 bytes along n" in said(name, "--swizzle", "64", "--transposed")
    maps = json.loads(said(name, "--json"))["maps"]
    assert ([*maps], maps["B"]["byte"][1], maps["D"]["wave"][-1]) == (["A", "B", "D"], 144, 3)
    assert "A_DESCRIPTOR" in said(name, "--matrix", "A", "--swizzle", "0", "--formulas")
    assert said(name, "--csv").count("\nD,") == 64 * 8
    assert "No lane holds" in said(name, "--matrix", "B", "--csv", status=2)
    assert "Only wgmma" in said("m16n8k16", "--swizzle", "64", status=2)
