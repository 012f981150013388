"""Tiles, by executing their issues on registers filled as their layouts say."""

import re
from itertools import product

import numpy as np
import pytest

from workbench import InputError, matrix


def bit(layout, first_register=0):
    return 32 * (layout.register + first_register) + layout.bit_lo


def filled(layout, values, waves):
    """Registers as [wave, lane, first bit]. What the layout leaves empty is NaN."""
    registers = np.full((waves, 64, 32 * layout.registers), np.nan)
    for waves_on, lanes_on in product(layout.wave_copies, layout.lane_copies):
        registers[layout.wave + waves_on, layout.lane + lanes_on, bit(layout)] = values
    return registers


@pytest.mark.parametrize(
    ("name", "sizes", "waves", "modifiers"),
    [
        ("v_mfma_f32_32x32x1f32", (64, 64, 1), (1, 1), {}),
        ("v_mfma_f32_32x32x4f16", (32, 64, 8), (2, 1), {}),
        ("v_mfma_f32_32x32x2bf16", (64, 32, 2), (1, 2), {}),
        ("v_mfma_f32_32x32x1f32", (128, 96, 2), (1, 1), {}),
        ("v_mfma_f32_16x16x4f16", (96, 64, 8), (1, 1), {}),
        ("v_mfma_f32_16x16x1f32", (64, 96, 1), (1, 1), {}),
        ("v_mfma_f32_16x16x1f32", (32, 32, 2), (1, 1), {}),
        ("v_mfma_f32_4x4x1f32", (8, 64, 1), (1, 1), {}),
        ("v_mfma_f32_4x4x1f32", (64, 4, 1), (1, 1), {}),
        ("v_mfma_f64_4x4x4f64", (8, 16, 8), (1, 1), {}),
        ("v_mfma_f32_16x16x16_f16", (48, 32, 32), (2, 3), {}),
        ("v_mfma_scale_f32_16x16x128_f8f6f4", (32, 32, 256), (1, 1), {"cbsz": 2, "blgp": 4}),
        ("wmma_f16_16x16x16_f16_w32", (32, 32, 32), (1, 2), {"opsel": 4}),
        ("wmma_i32_16x16x16_iu4_w64_gfx12", (32, 16, 32), (1, 1), {}),
        ("m16n8k16", (32, 24, 32), (2, 2), {}),
    ],
)
def test_the_issues_of_a_tile_compute_the_product(name, sizes, waves, modifiers):
    one = matrix.instruction(name)
    tile = one.tile(*sizes, waves=waves)
    layouts = {name: tile.layout(name, **modifiers) for name in "ABD"}
    a, b = (np.random.default_rng(1).integers(-9, 9, layouts[name].shape) for name in "AB")
    held = {n: filled(layouts[n], v, np.prod(waves)) for n, v in zip("ABD", (a, b, 0), strict=True)}
    for issue in tile.issues(**modifiers):
        own = {name: one.layout(name, **issue.modifiers) for name in "ABD"}
        at = {n: np.s_[:, own[n].lane, bit(own[n], issue.registers[n])] for n in "ABD"}
        held["D"][at["D"]] += held["A"][at["A"]] @ held["B"][at["B"]]
    d = layouts["D"]
    assert d.shape == (1, sizes[0] * waves[0], sizes[1] * waves[1])
    assert (held["D"][d.wave, d.lane, bit(d)] == a @ b).all()


def test_the_wave_tiles_are_those_of_composable_kernel(shared):
    header = (shared / "inputs" / "amd_xdlops.hpp").read_text()
    found = re.findall(r"void gcnasm_(mfma\w+)<(\d+), (\d+)>(.*?)#else", header, re.DOTALL)
    assert len(found) == 9
    for name, m, n, body in found:
        calls = re.findall(r"\((\d+), reg_a, reg_b, (\d), (\d), (\d)\)", body)
        issues = matrix.instruction(name, "gfx908").tile(int(m), int(n)).issues()
        assert [
            (i.registers["D"], *(i.modifiers.get(n, 0) for n in ("cbsz", "abid", "blgp")))
            for i in issues
        ] == [tuple(map(int, call)) for call in calls]
        assert {i.registers[name] for i in issues for name in "AB"} == {0}


def test_each_issue_of_a_sparse_tile_has_its_own_index_register():
    tile = matrix.instruction("v_smfmac_f32_16x16x32_f16").tile(32, 16, 64)
    index = tile.layout("index", abid=1)
    for issue in tile.issues(abid=1):
        assert (index.register[0][np.ix_(issue.rows, issue.k)] == issue.registers["index"]).all()
    assert set(index.bit_lo.flat) == {8, 12}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda one: one.tile(48, 64), "multiple of 32 for m"),
        (lambda one: one.tile(32, 32), "32×64 and 64×32"),
        (lambda one: one.tile(waves=4), "such as"),
        (lambda one: one.tile(waves=(8, 4)), "at most 16 waves"),
        (lambda one: one.tile(1 << 20, 64), "No register file"),
        (lambda one: one.tile().layout("B", blgp=1), "leave it out"),
    ],
)
def test_a_bad_tile_is_refused(ask, message):
    with pytest.raises(InputError, match=message):
        ask(matrix.instruction("v_mfma_f32_32x32x1f32"))
