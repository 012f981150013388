"""<workbench/mfma.h> and <workbench/mma.h> on each driver, and the doctor's layout check."""

import gzip
import json
from itertools import product

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench import matrix
from workbench.cli import doctor, layout_check

DTYPES = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}
PLAIN = {"cbsz": 0, "abid": 0, "blgp": 0}
#: Each work-group has two waves, and each wave modifiers of its own for each instruction. So that
#: one build serves them all, the header's demand for literal modifiers is lifted.
EVERY_MFMA = r"""
#pragma wb size waves = 2
#pragma wb in modifiers[waves, 20, 3], AB[waves, 20, 2, 2, 64]
#pragma wb inout D[waves, 20, 32, 64]
#pragma wb launch grid = waves // 2, block = (16, 8)
#pragma wb tolerance atol = 0
#define WB_MFMA_NATIVE 0
#include <workbench/mfma.h>
#undef WB_REQUIRE
#define WB_REQUIRE(condition, message) (void)0
#define RUN(mfma, operand, sums) {                                                 \
    union { operand value; uint word[2]; } a, b;                                   \
    for (int r = 0; r < 2; ++r) a.word[r] = AB[r * 64], b.word[r] = AB[128 + r * 64]; \
    wb_f32x##sums d;                                                               \
    for (int r = 0; r < sums; ++r) d[r] = D[r * 64];                               \
    d = mfma(a.value, b.value, d, modifiers[0], modifiers[1], modifiers[2], wave); \
    for (int r = 0; r < sums; ++r) D[r * 64] = d[r];                               \
    modifiers += 3, AB += 4 * 64, D += 32 * 64;                                    \
}
__kernel void every(__global const int *modifiers, __global const uint *AB, __global float *D) {
    WB_WAVE(wave, 128);
    const int item = get_local_id(1) * 16 + get_local_id(0);
    const int first = (get_group_id(0) * 2 + item / 64) * 20;
    modifiers += first * 3, AB += first * 4 * 64 + item % 64, D += first * 32 * 64 + item % 64;
    CALLS
}
"""
PRODUCT = """
#pragma wb in A[32, 8], B[8, 32]
#pragma wb out D[32, 32]
#pragma wb launch global = 64, local = 64
#pragma wb expect D = A @ B
#include <workbench/mfma.h>
__kernel void product(__global const half *A, __global const half *B, __global float *D) {
    WB_WAVE(wave, 64);
    const int lane = get_local_id(0);
    wb_u16x4 a, b;
    for (int e = 0; e < 4; ++e) {
        a[e] = wb_to_half(wb_get(A + (lane % 32) * 8 + (lane / 32) * 4 + e));
        b[e] = wb_to_half(wb_get(B + (lane / 32 * 4 + e) * 32 + lane % 32));
    }
    wb_f32x16 d = 0;
    d = wb_mfma_f32_32x32x8f16(a, b, d, 0, 0, 0, wave);
    for (int r = 0; r < 16; ++r) D[(r / 4 * 8 + lane / 32 * 4 + r % 4) * 32 + lane % 32] = d[r];
}
"""


@pytest.fixture(scope="module")
def records(shared):
    """The instructions with float sums: CDNA1's, which have variants, and those of CDNA2 alone."""
    found = {}
    for arch in ("cdna1", "cdna2"):
        with gzip.open(shared / "data" / "matrix-layouts" / f"{arch}.json.gz") as file:
            for record in json.load(file)["instructions"]:
                if record["d_type"] == "fp32":
                    found.setdefault(record["name"], record)
    assert len(found) == 20
    return list(found.values())


def run_every_mfma(device, records, variants):
    """`variants` gives a record's settings: the modifiers, and the maps of A, B and D."""
    settings = [list(variants(record)) for record in records]
    waves, rng = -(-max(map(len, settings)) // 2) * 2, np.random.default_rng(0)
    modifiers = np.zeros((waves, 20, 3), np.int32)
    factors = np.zeros((waves, 20, 2, 2, 64), np.uint32)
    before = rng.integers(-99, 100, (waves, 20, 32, 64)).astype(np.float32)
    after = before.copy()
    for wave, (index, record) in product(range(waves), enumerate(records)):
        chosen, maps = settings[index][wave % len(settings[index])]
        modifiers[wave, index] = [chosen[name] for name in PLAIN]
        dtype = np.dtype(DTYPES[record["a_type"]])
        files = rng.integers(-99, 100, (2, 2, 64, 4 // dtype.itemsize)).astype(dtype)
        factors[wave, index] = files.view(np.uint32)[..., 0]
        a, b = (
            file[m["register"], m["lane"], np.array(m["bit_lo"]) // m["bits"]].reshape(m["shape"])
            for file, m in zip(files.astype(float), maps, strict=False)
        )
        after[wave, index, maps[2]["register"], maps[2]["lane"]] += (a @ b).ravel()

    def call(record):
        count = record["registers"]["A"] * 2
        operand = "float" if record["a_type"] == "fp32" else f"wb_u16x{count}"
        return f"RUN(wb{record['name'][1:]}, {operand}, {record['registers']['D']})"

    every = wb.parse(EVERY_MFMA.replace("CALLS", "\n".join(map(call, records))))
    inputs = {"modifiers": modifiers, "AB": factors, "D": before}
    return every.at(device=device, inputs=inputs, expect=lambda: after, cache="hot").run(
        timeout=120
    )


@pytest.mark.slow
def test_the_emulation_matches_amds_tables_and_all_their_variants(device, records):
    def variants(record):
        def of(name):
            listed = [(v["modifiers"], v["map"]) for v in record["variants"] if v["matrix"] == name]
            return [({}, record["maps"][name]), *listed]

        for (for_a, a), (for_b, b) in product(of("A"), of("B")):
            yield PLAIN | for_a | for_b, (a, b, record["maps"]["D"])

    assert sum(bool(record["variants"]) for record in records) == 6
    trial = run_every_mfma(device, records, variants)
    assert trial.ok, trial.outcome()


@pytest.mark.slow
def test_the_modifiers_that_the_tables_leave_out_match_the_computed_layouts(device, records):
    def variants(record):
        for case in cases:
            if case.instruction.name == record["name"]:
                yield case.modifiers, [layout.to_dict() for layout in case.layouts]

    cases = layout_check.native_cases(device._replace(architecture="gfx90a"))
    trial = run_every_mfma(device, records, variants)
    assert trial.ok, trial.outcome()


def test_a_swapped_lane_index_is_wrong(device):
    swapped = PRODUCT.replace("(lane % 32) * 8 + (lane / 32)", "(lane / 2) * 8 + (lane % 2)")
    trials = [wb.parse(text).at(device=device).run() for text in (PRODUCT, swapped)]
    assert [trial.status for trial in trials] == ["ok", "wrong"]
    assert trials[0].log == "" or device.type == "GPU"


@pytest.mark.parametrize(
    ("modifiers", "reason"),
    [("1, 0, 0", "number of blocks"), ("0, 1, 0", "abid must"), ("0, 0, 8", "blgp must")],
)
def test_a_modifier_without_a_meaning_does_not_compile(device, modifiers, reason):
    trial = wb.parse(PRODUCT.replace("0, 0, 0", modifiers)).at(device=device).run()
    assert (trial.status, reason in trial.message) == ("compile_error", True), trial.outcome()


def test_the_mma_header_has_nvidias_layouts(device):
    """On an NVIDIA card this runs the instructions, and elsewhere their emulation."""
    operands = {"k16": ("wb_u32x4", "wb_u32x2"), "k8": ("wb_u32x2", "uint")}
    cases = []
    for depth, element in product(operands, ("f16", "bf16")):
        name = f"wb_mma_m16n8{depth}_{element}"
        one, call = matrix.instruction(name), f"d.value = {name}(a.value, b.value, d.value, wave);"
        layouts = [one.layout(x) for x in "ABD"]
        cases.append(layout_check.Case(one, {}, (*operands[depth], "wb_f32x4"), call, layouts))
    assert layout_check.first_failure(cases, device) is None


@pytest.mark.gpu
def test_the_card_has_the_computed_layouts(device):
    if not (cases := layout_check.native_cases(device)):
        pytest.skip(f"{device} has no matrix instructions")
    if device.architecture == "SM9.0":
        assert [case.instruction for case in cases] == matrix.instructions("nvidia")
    (finding,) = doctor.matrix_cores(device)
    assert finding.level == "ok", finding.text


def test_doctor_names_an_instruction_whose_layout_differs(device, monkeypatch):
    one = matrix.instruction("mfma_f32_16x16x4f16")
    right = layout_check.mfma_case(one, cbsz=1, abid=1, blgp=3)
    wrong = layout_check.mfma_case(one, cbsz=2, abid=3)._replace(layouts=right.layouts)
    monkeypatch.setattr(doctor, "native_cases", lambda _: [right, wrong])
    (finding,) = doctor.matrix_cores(device)
    assert finding.level == "problem"
    assert "v_mfma_f32_16x16x4f16 cbsz:2 abid:3: wrong" in finding.text
