"""`workbench layout`."""

import csv
import gzip
import json

import pytest
from typer.testing import CliRunner

from workbench.cli import app


def layout(line, status=0):
    done = CliRunner().invoke(app, ["layout", *line.split()])
    assert done.exit_code == status, done.output
    return done


def test_json_has_the_calculators_map(command, shared):
    data = json.loads(gzip.decompress((shared / "data/matrix-layouts/cdna1.json.gz").read_bytes()))
    record = next(r for r in data["instructions"] if r["name"] == "v_mfma_f32_32x32x4f16")
    wanted = next(v for v in record["variants"] if v["modifiers"] == {"cbsz": 1, "abid": 1})
    flags = "--arch", "cdna1", "--matrix", "A", "--cbsz", 1, "--abid", 1, "--blgp", 2
    found = command("layout", "llvm.amdgcn.mfma.f32.32x32x4f16", *flags)
    assert wanted["map"].items() <= found.items()


def test_the_tables_read_both_ways():
    by_element = layout("v_mfma_f32_16x16x16f16 --matrix c").stdout.splitlines()
    assert next(row for row in by_element if row.startswith("5 ")).split()[1 + 7] == "23:v1"
    by_lane = layout("v_mfma_f32_32x32x2bf16 --matrix B --blgp 1 --by-lane").stdout
    rows = [line.split() for line in by_lane.splitlines()]
    assert "lanes 0-31 are broadcast" in by_lane
    assert ["lane", "v0[15:0]", "v0[31:16]"] in rows
    assert ["7", "0-1,0,7", "0-1,1,7"] in rows
    assert ["39", ".", "."] in rows


def test_csv_has_a_row_for_each_copy_of_each_element():
    text = layout("v_wmma_f32_16x16x16_f16 --arch gfx1100 --wave 64 --csv").stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert len(rows) == 256 * (4 + 4 + 1)
    found = [r for r in rows if (r["matrix"], r["row"], r["col"]) == ("A", "2", "5")]
    assert [(r["lane"], r["register"], r["bit_lo"]) for r in found] == [
        (lane, "2", "16") for lane in ("2", "18", "34", "50")
    ]


def test_a_tile_lists_its_issues():
    line = "v_mfma_f32_32x32x1f32 --tile 64x64 --waves 2x1"
    assert "v[32:63]  cbsz:1 abid:1" in layout(line).stdout
    data = json.loads(layout(f"{line} --formulas --json").stdout)
    assert [issue["rows"] for issue in data["issues"]] == [[0, 32], [32, 64]]
    assert data["maps"]["D"]["shape"] == [1, 128, 64]
    assert data["maps"]["B"]["wave_copies"] == [0, 1]
    assert data["maps"]["D"]["formulas"] in layout(f"{line} --formulas").stdout


@pytest.mark.parametrize("form", ["", "--by-lane", "--csv", "--formulas"])
def test_every_form_marks_cdna4_as_unconfirmed(form):
    assert "Unconfirmed" in layout(f"mfma_scale_f32_32x32x64_f8f6f4 --matrix D {form}").output


def test_without_a_name_it_lists_the_instructions():
    assert len(layout("--arch cdna2").stdout.splitlines()) == 1 + 27
    assert len(json.loads(layout("--arch rdna4 --wave 64 --json").stdout)["instructions"]) == 22


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("v_mfma_f32_32x32x2bf16 --arch cdna3", "instruction of cdna1, cdna2"),
        ("v_mfma_f32_32x32x1f32 --matrix A --cbsz 2", "takes 0, 1"),
        ("v_mfma_f32_32x32x1f32 --tile big", "64x64"),
        ("v_mfma_f32_32x32x1f32 --csv", "--csv is not JSON"),
        ("--arch cdna1 --wave 32", "--wave takes 64 on cdna1"),
        ("--matrix A", "Name an instruction"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    assert message in json.loads(layout(f"{line} --json", status=2).stdout)["error"]
