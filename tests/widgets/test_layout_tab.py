"""Which instruction the Layout tab finds in a kernel. tests/browser has the tab itself."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.plan import Scope
from workbench.widgets.layouts.uses import may_use, uses
from workbench.widgets.ledger import Ledger
from workbench.widgets.scene import Scene
from workbench.widgets.tabs.layout import LayoutTab
from workbench.widgets.tabs.tab import Host

F16, F32 = "__builtin_amdgcn_mfma_f32_16x16x16f16", "__builtin_amdgcn_mfma_f32_32x32x1f32"
HEAD = "#pragma wb tune T = 16, 32\n#pragma wb launch global = T\n__kernel void k() {}\n"


def found(source, architecture="", **knobs):
    plan = wb.parse(HEAD + source)._definition.plan
    assert may_use(plan)
    return uses(Scope(plan, {"T": 16} | knobs), architecture)


def names(source, architecture="", **knobs):
    every, problems = found(source, architecture, **knobs)
    assert not problems
    return list(map(str, every))


def opened(source, device):
    """A tab, and a function that draws it at a setting and gives what its viewer then shows."""
    problem = wb.parse(HEAD + source).at(device=device)
    tab = LayoutTab(Host(lambda: None, None, None))

    def draw(**config):
        tab.draw(Scene(problem, Ledger(), config))
        return None if tab._viewer.layout.display == "none" else tab._viewer.spec

    return tab, draw


@pytest.mark.parametrize(
    "source",
    [
        f"#if T == 16\n{F16}(a, b, c, 0, 0, 0)\n#elif T > 16\n{F32}(a, b, c, 0, 0, 0)\n#endif",
        f"#if defined(__gfx908__) && T == 32\n{F32}(a)\n#endif\n#if T / 32 == 0\n{F16}(a)\n#endif",
        f"#if T == 32 && (WB_CUDA || __NV_CL_C_VERSION)\n{F32}(a)\n#else\n#endif\n"
        f"#if T == 16 || (T == 8 && __HIP__)\n{F16}(a)\n#endif",
        f"#ifndef _MY_H\n#if T == 32\n#define M {F32}\n#else\n#define M {F16}\n#endif\n"
        "#endif\nM(a)",
        "#define S16 16x16x16f16\n#define S32 32x32x1f32\n#define JOIN(a, b) a ## b\n"
        "#define CAT(a, b) JOIN(a, b)\n"
        "#define CALL(...) CAT(wb_mfma_f32_, CAT(S, T))(__VA_ARGS__)\n"
        "#include <workbench/mfma.h>\nCALL(a, b, c, 0, 0, 0, wave)",
        '#pragma wb let S = "16x16x16f16" if T == 16 else "32x32x1f32"\nasm("v_mfma_f32_@S@ %0");',
        '#pragma wb let MATRIX_INSTRUCTION = "mfma_f32_" + '
        '("16x16x16f16" if T == 16 else "32x32x1f32")',
    ],
)
def test_the_instruction_follows_a_knob(source):
    assert names(source) == ["v_mfma_f32_16x16x16f16"]
    assert names(source, T=32) == ["v_mfma_f32_32x32x1f32"]


def test_calls_keep_their_modifiers_and_take_the_devices_name():
    source = f"{F32}(f(a, 1), b, c, 1, T / 32, 0); {F32}(a, b, c, 0, 0, 2u); // {F16}(a)"
    name = "v_mfma_f32_32x32x1_2b_f32"
    assert names(source, "gfx942", T=32) == [f"{name} cbsz:1 abid:1", f"{name} blgp:2"]


def test_a_call_behind_a_test_for_the_target_is_shown_on_any_device():
    source = f"#ifdef __gfx90a__\n#define M(a) {F16}(a)\n#else\n#define M(a) mine(a)\n#endif\nM(1)"
    assert names(source) == ["v_mfma_f32_16x16x16f16"]


def test_the_target_decides_which_side_of_a_test_for_it_counts():
    source = (
        f"#if defined(__gfx942__) || WB_CDNA == 4\n{F16}(a)\n#elif defined __AMDGCN__\n{F32}(a)\n"
        "#elif __CUDA_ARCH__ >= 800\nwb_mma_m16n8k16_f16(a)\n#endif"
    )
    assert names(source, "gfx942") == names(source, "gfx950") == ["v_mfma_f32_16x16x16_f16"]
    assert names(source, "gfx908") == ["v_mfma_f32_32x32x1f32"]
    assert names(source, "sm_90") == ["mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"]
    every, problems = found(source, "sm_75")
    assert len(every) == 3
    assert problems[0] == "The source leaves its matrix instructions out for sm_75."
    assert "sm_75 has no mma.sync.aligned.m16n8k16" in problems[-1]
    assert problems[-1].endswith("Choose a target that has it: sm_80 and later.")


@pytest.mark.parametrize(
    ("call", "target", "arch"),
    [
        (F16, "gfx942", "cdna3"),
        ("__builtin_amdgcn_mfma_f32_32x32x2bf16", "gfx90a", "cdna2"),
        ("__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12", "gfx1201", "rdna4"),
        ("wb_mma_m16n8k16_f16", "sm_90", "nvidia"),
    ],
)
def test_the_first_target_has_the_kernels_instruction(cpu, call, target, arch):
    tab, draw = opened(f"{call}(a, b, c)", cpu)
    assert draw(T=16)["choice"]["arch"] == arch
    assert (tab.host.target.menu.value, tab._note.value) == (target, "")


def test_wmma_and_mma_sync():
    (use,), _ = found("__builtin_amdgcn_wmma_f16_16x16x16_f16_w64(a, b, c, true)")
    assert (use.subject.arch, use.subject.wave, use.modifiers) == ("rdna3", 64, {"opsel": 4})
    source = '#define K "bf16"\nasm("mma.sync.aligned.m16n8k8.row.col.f32." K "." K ".f32 {%0};");'
    assert names(source) == ["mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32"]


def test_wgmma_follows_a_knob_and_has_slabs_of_its_own_kind(cpu):
    call = 'asm("wgmma.mma_async.sync.aligned.m64n@T@k16.f32." "f16.f16 {%0};");\n'
    _, draw = opened(call + "// wb slab B: along = n, length = T", cpu)
    spec = draw(T=32)
    assert (spec["instruction"]["n"], spec["slabs"]["B"]["length"]) == (32, 32)
    assert "sm_80 has no wgmma" in found(call, "sm_80")[1][0]
    assert "64, 32, 16, 8" in found(call + "// wb slab A: length = 64, padding = 16")[1][0]


def test_the_header_of_composable_kernel(shared):
    source = f'#include "{shared}/inputs/amd_xdlops.hpp"'
    every = names(source)
    assert len({name.split()[0] for name in every}) == 6
    assert "v_mfma_f32_32x32x2bf16 cbsz:1 abid:1" in every
    assert names(f"#define CK_USE_AMD_XDLOPS_INLINE_ASM 1\n{source}") == every


def test_what_cannot_be_drawn_is_said():
    every, problems = found(f"#pragma wb let WAVE_M = 24\n{F16}(a) wb_mfma_f32_9x9x9f16(a)")
    assert list(map(str, every)) == ["v_mfma_f32_16x16x16f16"]
    assert "multiple of 16" in problems[0]
    assert "Unknown matrix instruction" in problems[1]


def test_macros_that_multiply_without_end_do_not_hang_it():
    doubling = "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(39))
    assert names(f"#define SELF SELF\n{doubling}{F16}(SELF) M39") == ["v_mfma_f32_16x16x16f16"]


def test_a_kernel_that_only_includes_the_header_has_no_tab():
    assert not may_use(wb.parse(f"#include <workbench/mfma.h>\n{HEAD}// mfma")._definition.plan)


def test_the_chosen_call_outlasts_knobs_and_targets(cpu):
    source = (
        f"#if T == 64\n{F16}(a)\n#endif\n#if T == 32\n#define F {F32}\n#else\n"
        "#define F __builtin_amdgcn_mfma_f32_16x16x1f32\n#endif\n"
        "#if T > 8\nF(a, b, c, 1, 0, 0) F(a, b, c, 1, 1, 0) F(a, b, c, 0, 0, T / 16)\n#endif"
    )
    tab, draw = opened(source, cpu)
    assert draw(T=16)["start"]["abid"] == 0
    tab._call.index = 1
    assert [draw(T=t)["start"]["abid"] for t in (16, 32, 64)] == [1, 1, 1]
    assert tab._call.index == 2
    assert draw(T=8) is None
    assert "uses no matrix instruction" in tab._note.value
    tab.host.target.menu.value = "gfx908"
    assert (draw(T=16)["choice"]["arch"], tab._note.value) == ("cdna1", "")
    assert tab._call.value == "v_mfma_f32_16x16x1f32 cbsz:1 abid:1"
    tab._call.index = 2
    assert [draw(T=t)["start"]["blgp"] for t in (16, 32)] == [1, 2]


def test_a_comment_describes_a_slab_by_knobs_macros_and_conditions():
    source = f"""#define PAD (T / 2)
        #if T == 16
        __local half a[16][T + PAD];  // wb slab A: length = T, padding = 2 * PAD
        #else
        // wb slab A: along = m, length = max(T, 64), load = 4
        // wb slab A: ways = length // 16, chunk = 32
        #endif
        // // wb slab B: length = 64
        {F16}(a)"""
    for knob, slab in ((16, (16, "k", 16, 1, 16, 1, None)), (32, (64, "m", 0, 4, 32, 1, 4))):
        (use,), problems = found(source, T=knob)
        assert (list(use.slabs), use.slabs["A"][1:], problems) == (["A"], slab, [])
    assert use.slabs["A"].where == "<text>:8"


@pytest.mark.parametrize(
    ("comment", "reason"),
    [
        ("C: length = 16", "Begin it with 'wb slab A:'"),
        ("A: 16", "name = value"),
        ("A: lenght = 16", "Did you mean 'length'?"),
        ("A: padding = 16", "Give the elements in a line"),
        ("A: length = BK", "'BK' has no value"),
        ("A: length = (", "is not an expression"),
        ("A: length = 8", "can't hold 16 elements along k"),
        ("A: length = 16.5", "length must be a whole number"),
        ("A: length = 16, every = 0", "every must be a whole number from 1 on"),
        ("A: length = 1 << 20", "at most 4096"),
        ("B: length = 16, along = m", "B's lines run along k or n"),
        ("A: length = 16, ways = 4", "divides the line's 32 bytes"),
        ("A: length = 48, ways = 3", "a power of two"),
        ("A: length = 16, load = ldmatrix", "it can be 1, 2, 4, 8, 16"),
    ],
)
def test_a_slab_that_cannot_be_drawn_is_said_and_left_out(comment, reason):
    (use,), (problem,) = found(f"// wb slab {comment}\n{F16}(a)")
    assert problem.startswith("<text>:4: ")
    assert reason in problem
    assert use.slabs == {}


def test_mma_gemm_describes_the_addresses_that_its_code_computes(cpu):
    described = {}
    for turned, side, depth in [("no", 16, 16), ("yes", 64, 32), ("no", 128, 64), ("yes", 32, 128)]:
        own = wb.load("mma_gemm").at(TRANS_A=turned, TRANS_B=turned, device=cpu)._spec
        config = {"INSTRUCTION": "mfma_16x16x16", "BK": depth, "WAVE_M": side, "WAVE_N": side}
        (use,), problems = uses(own.scope(config | {"WAVES_M": 1, "WAVES_N": 2}), "gfx942")
        lines = [("k", depth), ("n", 2 * side)] if turned == "no" else [("m", side), ("k", depth)]
        assert ([(slab.along, slab.length) for slab in use.slabs.values()], problems) == (lines, [])
        for slab in use.slabs.values():
            row, byte = np.arange(16)[:, None], np.arange(32) * 16 % (2 * slab.length)
            offset = byte ^ (row // slab.every % slab.ways * slab.chunk)
            address = row * (2 * slab.length + slab.padding) + offset
            assert (described.setdefault(slab.length, address) == address).all()
    assert sorted(described) == [16, 32, 64, 128, 256]
    probe = wb.parse("""
        #pragma wb in described[5, 16, 32]
        #pragma wb out computed[5, 16, 32]
        #pragma wb launch probe: global = 5 * 16 * 32
        #pragma wb expect computed = described
        #include <workbench/mfma.h>
        #include <workbench/mma.h>
        enum { BM, BN, BK, WG = 1, LANES = 1, PATCH, WAVE_N = 8 };
        #define T half
        #include <workbench/mma_gemm/slabs.h>
        __kernel void probe(__global const int *described, __global int *computed) {
            __local word slab[512];
            const uint i = get_global_id(0), across = 2 << i / 512;
            computed[i] = 16 * (word_at(slab, i / 32 % 16, 0, i % across, across) - slab);
        }""")
    given = np.array([described[length] for length in sorted(described)], np.int32)
    trial = probe.at(inputs={"described": given}, device=cpu).run()
    assert trial.status == "ok", trial.message


def test_mx_flatmm_shows_its_instruction_only_where_a_knob_asks_for_it(cpu):
    problem = wb.load("mx_flatmm").at(device=cpu)
    scopes = (problem._spec.scope(problem.default | {"MMA": mma}) for mma in (0, 1))
    assert [len(uses(scope, "")[0]) for scope in scopes] == [0, 1]


def test_every_instruction_of_mma_gemm_is_known(cpu):
    own = wb.load("mma_gemm").at(T="bfloat16", device=cpu)._spec
    seen = set()
    for instruction in own.space.knobs["INSTRUCTION"]:
        config = {
            "INSTRUCTION": instruction,
            "WAVE_M": 64,
            "WAVE_N": 128,
            "WAVES_M": 2,
            "WAVES_N": 1,
        }
        (use,), problems = uses(own.scope(config), "")
        assert not problems
        assert use.subject.layout("D").shape == (1, 128, 128)
        seen.add(use.subject.instruction)
    assert len(seen) == len(own.space.knobs["INSTRUCTION"])
    assert {one.a_type for one in seen} == {"bf16"}
