"""The roofline's top follows the kernel's own type and units."""

import pytest

import workbench as wb
from workbench.widgets import ceilings

pytestmark = pytest.mark.slow

PROBES = ceilings._PROBES


@pytest.mark.parametrize(
    ("assembly", "types", "expected"),
    [
        ("fma.rn.f32 %f1", ["float16"], ("fp32", "float", 1)),
        ("", ["int32", "complex128"], ("fp64", "double", 1)),
        ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {", [], ("16-bit mma", "mma", 1)),
        ("wmma.mma.sync.aligned.row.row.m16n16k8.f32.tf32.tf32.f32", [], ("tf32 mma", "mma", 0.5)),
        ("wgmma.mma_async.sync.aligned.m64n64k32.f32.e4m3.e4m3", [], ("fp8 wgmma", "float", 32)),
    ],
)
def test_the_unit_shows_in_the_code_and_the_types(assembly, types, expected):
    assert ceilings.unit_for(assembly, False, types) == expected


def test_a_kernel_in_doubles_gets_the_rate_of_doubles(explore, cpu):
    scene = explore(
        wb.load("gemv"), T="double", m=8, n=8, device=cpu, baselines=False
    )._explorer.scene()
    unit = ceilings.unit_of(scene)
    assert unit.name == "fp64"
    ceilings.measure(cpu, unit, bool)
    assert ceilings.measured(cpu, unit).gflop_per_s > 0


@pytest.mark.parametrize(("unit", "target"), [("mma", "sm_90"), ("mfma", "gfx942")])
def test_the_matrix_probe_is_right_and_keeps_all_its_instructions(unit, target, cpu):
    probe = wb.load(PROBES / "matrix.cl")
    assert probe.at(UNIT=unit, device=cpu).run().ok
    assembly = probe.inspect(target, at={"UNIT": unit}).assembly
    assert assembly.count("mma.sync" if unit == "mma" else "v_mfma") >= 8
