"""Triton for cards that are absent: resources, source lines and the layouts that it chose."""

import json
from functools import reduce
from operator import xor

import numpy as np
import pytest

from workbench.widgets.layouts.dots import chosen_uses, tile_of
from workbench.widgets.layouts.spec import choice_of, chosen, describe

DOT_LINE = 23


@pytest.mark.parametrize(("target", "word"), [("sm_90", "wgmma"), ("gfx942", "v_mfma")])
def test_a_report_has_resources_and_source_lines(template, target, word):
    report = template("product").inspect(target)
    assert report.status == "ok", report
    assert report.compiler.startswith("Triton 3")
    assert min(report.registers, report.local_bytes, report.occupancy) > 0
    lines = report.assembly.split("\n")
    rows = next(origin.rows for origin in report.assembly_lines if origin.line == DOT_LINE)
    assert any(word in lines[row - 1] for row in rows)
    assert ("HGMMA" in report.sass) == (target == "sm_90")


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_two_launches_and_errors_are_reported(template, target):
    assert template("two passes").inspect(target).status == "ok"
    report = template("twice", "2 * tl.load", "two * tl.load").inspect(target)
    assert (report.status, report.message[:9]) == ("compile_error", "<text>:14")


#: Prints Triton's own bases for a layout and a shape: those of the registers, lanes and warps.
BASES = """
import sys
from triton._C.libtriton import gluon_ir, ir
from triton.experimental.gluon import language as gl

layout, shape = eval(sys.argv[1])
ir.load_dialects(context := ir.context())
builder = gluon_ir.GluonOpBuilder(context)
found = builder.to_linear_layout(layout._to_ir(builder), shape)
print([found.reg_bases, found.lane_bases, found.warp_bases])
"""


def in_gluon(dot, tile):
    one, warps = tile.instruction, [*dot.warps]
    if dot.instruction.startswith("v_mfma"):
        layout = f"amd.AMDMFMALayout(3, {[one.m, one.n, one.k]}, {dot.transposed}, {warps})"
    elif dot.instruction.startswith("wgmma"):
        layout = f"NVMMADistributedLayout([3, 0], {warps}, {[16, tile.n, one.k]})"
    else:
        layout = f"NVMMADistributedLayout([2, 0], {warps}, [16, 8])"
    return f"gl.{layout}, {[*tile.layout('D').shape[1:]]}"


@pytest.mark.parametrize(
    ("target", "knobs", "word"),
    [
        ("sm_80", {}, "mma.sync.aligned.m16n8k16"),
        ("sm_90", {"BM": 128, "num_warps": 4}, "m64n128k16"),
        ("sm_90", {"BM": 64, "num_warps": 8}, "m64n64k16"),
        ("gfx942", {"num_warps": 8}, "16x16x16"),
        ("gfx942", {"matrix_instr_nonkdim": 32}, "32x32x8"),
    ],
)
def test_the_drawn_layout_is_tritons_own(template, python, target, knobs, word):
    report = template("product").inspect(target, knobs)
    (dot,) = report.dots
    assert word in dot.instruction
    assert np.prod(dot.warps) == report.config["num_warps"]
    drawn = (tile := tile_of(dot, target)).layout("D")
    bases = json.loads(python("-c", BASES, in_gluon(dot, tile)))
    for place in np.ndindex(drawn.shape):
        numbers = drawn.register[place], drawn.lane[place], drawn.wave[place]
        pairs = zip(numbers, bases, strict=True)
        set_ = [np.array(b) for n, own in pairs for bit, b in enumerate(own) if n >> bit & 1]
        assert tuple(reduce(xor, set_, np.zeros(2, int))) == place[1:]
    (use,), problems = chosen_uses(report)
    assert not problems
    assert describe(use.subject, {})
    assert chosen(choice_of(tile)) == tile
