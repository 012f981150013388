"""Which instruction the Layout tab finds in a kernel. tests/browser has the tab itself."""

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


def test_wmma_and_mma_sync():
    (use,), _ = found("__builtin_amdgcn_wmma_f16_16x16x16_f16_w64(a, b, c, true)")
    assert (use.subject.arch, use.subject.wave, use.modifiers) == ("rdna3", 64, {"opsel": 4})
    source = '#define K "bf16"\nasm("mma.sync.aligned.m16n8k8.row.col.f32." K "." K ".f32 {%0};");'
    assert names(source) == ["mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32"]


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


def test_the_tab_offers_each_call_and_keeps_up_when_they_change(cpu):
    source = f"#if T == 16\n{F32}(a, b, c, 1, 0, 0) {F32}(a, b, c, 1, 1, 0)\n#endif"
    problem, tab = wb.parse(HEAD + source).at(device=cpu), LayoutTab(Host(lambda: None, None, None))

    def draw(**config):
        tab.draw(Scene(problem, Ledger(), config))
        return tab._viewer.layout.display != "none" and tab._viewer.spec["start"]["abid"]

    assert draw(T=16) == 0
    tab._call.index = 1
    assert draw(T=16) == 1
    assert draw(T=32) is False
    assert "uses no matrix instruction" in tab._note.value
    draw(T=16)
    assert (tab._viewer.spec["start"]["abid"], tab._note.value) == (0, "")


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
