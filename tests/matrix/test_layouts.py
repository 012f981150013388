"""The layouts against AMD's calculator, and against what the makers' manuals say."""

import gzip
import json

import numpy as np
import pytest

from workbench import InputError, matrix

MMA = "mma.sync.aligned.m16n8k"
ARCHITECTURES = {"cdna1": 20, "cdna2": 27, "cdna3": 46, "rdna3": 12, "rdna4": 44}


@pytest.fixture(scope="module")
def published(shared):
    folder = shared / "data" / "matrix-layouts"
    return {
        a: json.loads(gzip.decompress((folder / f"{a}.json.gz").read_bytes()))
        for a in ARCHITECTURES
    }


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_map_and_variant_matches_the_calculator(published, arch):
    records = published[arch]["instructions"]
    assert len(records) == ARCHITECTURES[arch]
    ours = [(each.name, each.wave) for each in matrix.instructions(arch)]
    assert sorted(ours) == sorted((r["name"], r["wave"]) for r in records)
    for target in published[arch]["targets"]:
        assert matrix.instructions(target) == matrix.instructions(arch)
    for record in records:
        one = matrix.instruction(record["name"], arch, wave=record["wave"])
        for key in ("m", "n", "k", "blocks", "a_type", "b_type", "d_type", "sparse", "cycles"):
            assert getattr(one, key) == record[key], (one, key)
        assert {name: one.layout(name).registers for name in "ABD"} == record["registers"]
        takes = record["modifiers"] | {"cbsz": record["modifiers"]["cbsz_abid"]}
        assert {n for n in ("cbsz", "blgp", "opsel") if takes[n]} == set(one.modifiers) - {"abid"}
        assert set(one.matrices) == set(record["maps"])
        plain = [{"matrix": name, "modifiers": {}, "map": m} for name, m in record["maps"].items()]
        for case in plain + record["variants"]:
            found = one.layout(case["matrix"], **case["modifiers"]).to_dict()
            assert found == case["map"], (one, case["matrix"], case["modifiers"])


def test_a_broadcast_among_sixteen_blocks_stays_within_its_group():
    lane = matrix.instruction("v_mfma_f32_4x4x1f32").layout("A", cbsz=2, abid=3).lane
    assert lane[:, 1, 0].tolist() == [13] * 4 + [29] * 4 + [45] * 4 + [61] * 4


def test_blgp_moves_no_lanes_of_an_fp64_instruction():
    one = matrix.instruction("v_mfma_f64_16x16x4_f64", "gfx942")
    assert one.layout("B", blgp=2) == one.layout("B")


@pytest.mark.parametrize("name", ["16x16x128", "32x32x64"])
@pytest.mark.parametrize(("code", "bits"), [(0, 8), (1, 8), (2, 6), (3, 6), (4, 4)])
def test_the_scaled_instructions_hold_32_elements_and_one_scale_a_lane(name, code, bits):
    one = matrix.instruction(f"v_mfma_scale_f32_{name}_f8f6f4")
    assert not one.confirmed
    assert "unconfirmed" in repr(one)
    lane, e = np.indices((64, 32))
    group, row = np.divmod(lane, one.m)
    k = 16 * group + e % 16 + one.k // 2 * (e // 16) if bits == 8 else 32 * group + e
    for layout, at in (
        (one.layout("A", cbsz=code), (row, k)),
        (one.layout("B", blgp=code), (k, row)),
    ):
        assert (layout.lane[0][at] == lane).all()
        assert ((32 * layout.register + layout.bit_lo)[0][at] == e * bits).all()
    assert (one.layout("scale_a").lane[0, row, 32 * group + e] == lane).all()
    assert (one.layout("scale_b").lane[0, 32 * group + e, row] == lane).all()
    assert (one.layout("scale_b", opsel=3).bit_lo == 24).all()


def test_mma_sync_has_the_fragments_of_the_ptx_manual():
    def holds(name, operand, rows, cols):
        layout = matrix.instruction(name).layout(operand)
        slot = (32 * layout.register + layout.bit_lo) // layout.bits
        assert layout.lane.size == rows.size
        assert (layout.lane[0, rows, cols] == np.arange(32)[:, None]).all()
        assert (slot[0, rows, cols] == np.arange(rows.shape[1])).all()

    group, thread = np.divmod(np.arange(32)[:, None], 4)
    holds(
        "m16n8k16",
        "A",
        group + np.r_[0, 0, 8, 8, 0, 0, 8, 8],
        2 * thread + np.r_[0, 1, 0, 1, 8, 9, 8, 9],
    )
    holds("m16n8k16", "B", 2 * thread + np.r_[0, 1, 8, 9], group + np.r_[0, 0, 0, 0])
    holds("m16n8k16", "D", group + np.r_[0, 0, 8, 8], 2 * thread + np.r_[0, 1, 0, 1])
    holds("m16n8k8", "A", group + np.r_[0, 0, 8, 8], 2 * thread + np.r_[0, 1, 0, 1])
    holds("m16n8k8", "B", 2 * thread + np.r_[0, 1], group + np.r_[0, 0])
    holds("m16n8k8.tf32", "A", group + np.r_[0, 8, 0, 8], thread + np.r_[0, 0, 4, 4])
    holds("m16n8k8.tf32", "B", thread + np.r_[0, 4], group + np.r_[0, 0])


@pytest.mark.parametrize(
    ("spelling", "arch", "name", "home", "wave"),
    [
        ("V_MFMA_F32_32X32X1F32", None, "v_mfma_f32_32x32x1f32", "cdna1", 64),
        ("v_mfma_f32_32x32x1_2b_f32", None, "v_mfma_f32_32x32x1_2b_f32", "cdna3", 64),
        ("v_mfma_f32_32x32x1_2b_f32", "MI100", "v_mfma_f32_32x32x1f32", "cdna1", 64),
        (
            "llvm.amdgcn.mfma.f32.32x32x4bf16.1k",
            "gfx942",
            "v_mfma_f32_32x32x4_2b_bf16",
            "cdna3",
            64,
        ),
        (
            "llvm.amdgcn.mfma.f32.32x32x4bf16",
            "gfx90a:xnack-",
            "v_mfma_f32_32x32x4bf16",
            "cdna2",
            64,
        ),
        ("llvm_intrin_amdgcn_mfma_f32_32x32x8f16", None, "v_mfma_f32_32x32x8f16", "cdna1", 64),
        (
            "llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16",
            "rdna4",
            "v_wmma_f32_16x16x16_f16",
            "rdna4",
            32,
        ),
        (
            "__builtin_amdgcn_wmma_f16_16x16x16_f16_tied_w64",
            None,
            "v_wmma_f16_16x16x16_f16",
            "rdna3",
            64,
        ),
        ("wb_mma_m16n8k8_bf16", None, MMA + "8.row.col.f32.bf16.bf16.f32", "nvidia", 32),
        (
            "llvm.amdgcn.wmma.f32.16x16x16.f16.v4f32",
            "rdna3",
            "v_wmma_f32_16x16x16_f16",
            "rdna3",
            64,
        ),
        ("llvm.amdgcn.wmma.f16.16x16x16.f16.v4f16", None, "v_wmma_f16_16x16x16_f16", "rdna4", 64),
        ("int_amdgcn_mfma_f32_4x4x1f32", None, "v_mfma_f32_4x4x1f32", "cdna1", 64),
        ("mma.sync m16n8k8", "sm_75", MMA + "8.row.col.f32.f16.f16.f32", "nvidia", 32),
        ("mma.sync.m16n8k16", "sm_90", MMA + "16.row.col.f32.f16.f16.f32", "nvidia", 32),
        (
            "llvm.nvvm.mma.m16n8k8.row.col.f16.f16",
            None,
            MMA + "8.row.col.f16.f16.f16.f16",
            "nvidia",
            32,
        ),
    ],
)
def test_spellings(spelling, arch, name, home, wave):
    found = matrix.instruction(spelling, arch)
    assert (found.name, found.arch, found.wave) == (name, home, wave)


def test_every_instruction_is_found_by_its_name_and_its_builtin():
    for one in matrix.instructions():
        assert matrix.instruction(one.name, one.arch, wave=one.wave) == one
        assert matrix.instruction(one.builtin or one.name, one.arch, wave=one.wave) == one


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (
            lambda: matrix.instruction("v_mfma_f32_32x32x9f16", "cdna1"),
            "Did you mean 'v_mfma_f32_32x32x",
        ),
        (
            lambda: matrix.instruction("mfma_f32_32x32x4bf16", "cdna3"),
            "instruction of cdna1, cdna2",
        ),
        (lambda: matrix.instruction("v_wmma_f32_16x16x16_f16"), "give the architecture"),
        (lambda: matrix.instruction("m16n8k16", "gfx1030"), "Choose from: cdna1"),
        (lambda: matrix.instruction("m16n8k16", "sm_75"), "sm_80 and later"),
        (lambda: matrix.instruction("m16n8k32.e4m3", "A100"), "sm_89 and later"),
        (lambda: matrix.instruction("m16n8k16.col.row"), "Unknown"),
        (lambda: matrix.instruction("nonsense"), "`workbench layout` lists"),
        (lambda: matrix.instruction("wmma.f16.16x16x16.f16.v4f16", wave=32), "waves of 64 lanes"),
        (lambda: matrix.instruction("m16n8k16", wave=64), "waves of 32"),
        (lambda: matrix.instruction("m16n8k16").layout("index"), "Choose from: A, B, D"),
        (lambda: matrix.instruction("v_mfma_f32_32x32x2f32").layout("A", cbsz=1), "takes no cbsz"),
        (lambda: matrix.instruction("v_mfma_f32_32x32x1f32").layout("A", abid=1), "at least 1"),
        (lambda: matrix.instruction("v_mfma_f32_32x32x1f32").layout("B", blgp=8), "takes 0, 1, 2"),
        (lambda: matrix.instruction("v_mfma_f32_32x32x1f32").layout("B", blpg=0), "takes no blpg"),
    ],
)
def test_a_bad_request_names_the_way_out(ask, message):
    with pytest.raises(InputError, match=message):
        ask()
