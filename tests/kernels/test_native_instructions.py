"""The native paths of the matrix headers and of `mma_gemm`, compiled for cards that are absent."""

import re
from collections import Counter
from itertools import product

import pytest

import workbench as wb
from workbench import matrix
from workbench.cli import layout_check
from workbench.inspection.targets import device_for
from workbench.runtime import Database
from workbench.runtime.binding import scope_of
from workbench.runtime.devices import Device
from workbench.template.space import complete

#: How many of the header's instructions each target has.
CDNA = {"gfx908": 15, "gfx90a": 20, "gfx942": 15, "gfx950": 15}
LARGE = {"m": 4096, "n": 4096, "k": 4096}


def issued(report):
    """The MFMA instructions in the assembly, each with its modifiers."""
    assert report.status == "ok", report.message
    found = re.findall(r"(?m)^\s*(v_mfma_\w+) .*?((?: (?:cbsz|abid|blgp):\d+)*)$", report.assembly)
    return Counter(name + modifiers for name, modifiers in found)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "count"), CDNA.items())
def test_each_call_becomes_its_instruction_with_its_modifiers(target, count):
    last = {case.instruction: case for case in layout_check.native_cases(device_for(target))}
    assert len(last) == count
    report = layout_check.template(list(last.values())).inspect(target)
    assert issued(report) == Counter(map(str, last.values()))
    assert (report.local_bytes, "s_barrier" in report.assembly) == (0, False)


@pytest.mark.parametrize(
    ("target", "name", "blgp", "advice"),
    [
        ("gfx942", "32x32x4bf16", 0, "use a bf16_1k one"),
        ("gfx908", "32x32x8bf16_1k", 0, "use a bf16 one"),
        ("gfx950", "32x32x8f16", 1, "have no blgp"),
    ],
)
def test_what_a_target_lacks_is_a_clear_error(target, name, blgp, advice):
    case = layout_check.mfma_case(matrix.instruction(f"mfma_f32_{name}", "gfx90a"), blgp=blgp)
    report = layout_check.template([case]).inspect(target)
    assert (report.status, advice in report.message) == ("compile_error", True), report.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "element", "knob", "expected"),
    [
        ("gfx908", "half", "mfma_32x32x8", {"32x32x8f16": 16}),
        (
            "gfx908",
            "bfloat16",
            "mfma_32x32x4",
            {"32x32x2bf16 cbsz:1": 16, "32x32x2bf16 cbsz:1 abid:1": 16},
        ),
        ("gfx90a", "bfloat16", "mfma_16x16x16", {"16x16x16bf16_1k": 32}),
        ("gfx942", "bfloat16", "mfma_32x32x8", {"32x32x8_bf16": 16}),
        (
            "gfx950",
            "half",
            "mfma_16x16x4",
            {f"16x16x4_4b_f16 cbsz:2{f' abid:{b}' * (b > 0)}": 8 for b in range(4)},
        ),
    ],
)
def test_mma_gemm_issues_just_what_a_slab_takes(target, element, knob, expected):
    """A wave multiplies 64 by 64 by 32 in each turn."""
    report = wb.load("mma_gemm").inspect(target, at=LARGE | {"T": element}, INSTRUCTION=knob)
    assert issued(report) == {f"v_mfma_f32_{name}": count for name, count in expected.items()}
    assert (report.spills, report.local_bytes) == (0, 32768)


@pytest.mark.parametrize(
    ("target", "element", "shape", "background"),
    [("sm_90", "bfloat16", "m16n8k16.row.col.f32.bf16", True), ("sm_75", "half", "m16n8k8", False)],
)
def test_mma_gemm_uses_nvidias_tensor_cores(target, element, shape, background):
    report = wb.load("mma_gemm").inspect(target, at={"T": element}, INSTRUCTION="mma_16x8x16")
    assert (report.status, report.spills) == ("ok", 0), report.message
    assert f"mma.sync.aligned.{shape}" in report.assembly
    assert "ldmatrix" in report.assembly
    assert ("cp.async" in report.assembly) == background


def test_the_layout_check_assembles_for_nvidia():
    cases = layout_check.native_cases(device_for("sm_90"))
    report = layout_check.template(cases).inspect("sm_90")
    found = re.findall(r"mma\.sync\S+", report.assembly)
    assert sorted(found) == sorted(each.name for each in matrix.instructions("nvidia"))


@pytest.mark.parametrize(
    ("warp", "local_kib", "group"),
    [(32, 227, 1024), (32, 99, 1024), (32, 64, 256), (32, 48, 1024), (64, 64, 256), (1, 32, 256)],
)
def test_mma_gemms_default_is_allowed_on_every_kind_of_card(warp, local_kib, group):
    plan = wb.load("mma_gemm")._definition.plan
    limits = {"warp_size": warp, "local_mem_size": local_kib << 10, "max_work_group_size": group}
    limits["max_compute_units"] = 100
    for size in (1, 1024, 4096):
        base = scope_of(plan, limits, *plan.point({"m": size, "n": size}))
        scope = scope_of(plan, {}, base, complete(base, {}))
        assert scope.violation() is None
        assert matrix.instruction(scope["MATRIX_INSTRUCTION"]).wave == scope["LANES"]


@pytest.mark.parametrize(
    ("vendor", "capability", "local_kib", "instruction", "mma"),
    [("AMD", 0, 64, "mfma", 0), ("NVIDIA", 70, 48, "mma", 0), ("NVIDIA", 86, 48, "mma", 1)],
)
def test_a_warp_of_32_alone_gets_none_of_nvidias_instructions(
    vendor, capability, local_kib, instruction, mma
):
    """Neither as a default, nor through the winners that ship."""
    own = {"compute_capability": capability, "local_mem_size": local_kib << 10}
    card = Device("Card", vendor, "", "GPU", "opencl", "1", device_for("sm_90").limits | own)
    with Database() as database:
        for m, size in product((1, 16, 64, 4096), (256, 4096)):
            at = {"m": m, "n": size, "k": size}
            config = database.lookup("mma_gemm", card, **at).config
            assert config["INSTRUCTION"].split("_")[0] == instruction
            assert database.lookup("mx_flatmm", card, **at).config["MMA"] == mma


def test_the_h100s_winner_ships_and_spares_cards_that_cannot_run_it():
    with Database() as database:
        h100, small, amd = (
            database.lookup("mma_gemm", card, **LARGE)
            for card in map(device_for, ("sm_90", "sm_86", "gfx942"))
        )
    assert (h100.device_match, h100.size_match, h100.shipped) == ("architecture", "exact", True)
    assert small.config != h100.config  # its slabs need more than this card's 99 KiB
    assert amd.config["INSTRUCTION"].startswith("mfma")
