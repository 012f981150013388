"""What Triton's interpreter says of right and wrong kernels."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.discovery import find_device, present_devices

HERE = {"device": "interpreter"}
LOAD, STORE = "tl.load(x + i, mask=i < n)", "), mask=i < n)"


@pytest.mark.parametrize("name", ["twice", "product", "described", "two passes"])
def test_a_right_kernel_has_a_verdict_and_no_time(template, name):
    trial = template(name).at(**HERE).run()
    assert (trial.status, trial.depth, trial.time_ms) == ("ok", "full", None), trial
    assert "no time" in trial.message


def test_the_wide_check_tries_other_sizes_and_scalars_and_seeks_races(template):
    check = template("two passes").at(**HERE).check()
    assert check.ok, check
    assert check.other_sizes
    assert check.race_check == "interpreter"
    assert "other scalars" in check.message


def test_the_interpreter_serves_nothing_else():
    assert all(device.backend != "interpreter" for device in present_devices())
    assert find_device().backend != "interpreter"
    with pytest.raises(wb.WorkbenchError):
        wb.load("gemv").at(**HERE)


def test_tune_stores_no_winner_and_says_why(template, tmp_path, command):
    (tmp_path / "twice.py").write_text(template("twice").text)
    study = command("tune", "twice.py", "--device", "interpreter", status=1)
    assert "no time" in str(study)
    assert [trial["status"] for trial in study["trials"]] == ["ok"] * 4
    with pytest.raises(wb.WorkbenchError):
        Database().lookup("twice")


def test_large_default_sizes_shrink_and_keep_their_remainder(template):
    large = template("twice", "n = 1000", "n = 16777219")
    problem = large.at(**HERE)
    assert problem.sizes["n"] < 1 << 17
    assert problem.sizes["n"] % 256 == 3
    assert f"from n=16777219 to n={problem.sizes['n']}" in problem.run().message
    assert large.at(n=1 << 22, **HERE).sizes == {"n": 1 << 22}


def test_wrong_values_come_with_an_error_map_and_outputs(template):
    problem = template("twice", "2 * tl.load", "(2 + (i == 700)) * tl.load").at(**HERE)
    trial = problem.run()
    assert (trial.status, trial.mismatch["count"]) == ("wrong", 1)
    assert "y[700]" in trial.message
    assert np.isfinite(problem.outputs()["y"]).all()


def test_a_write_past_the_end_meets_the_guard_band(template):
    trial = template("twice", STORE, "))").at(**HERE).run()
    assert trial.status == "wrong"
    assert "1000" in trial.message


def test_an_access_far_away_names_its_line(template):
    trial = template("twice", "x + i,", "x + i + (1 << 30),").at(**HERE).run()
    assert trial.status == "crashed"
    assert "<text>:14" in trial.message
    assert "far out of bounds" in trial.message


def test_a_read_past_the_end_that_spoils_nothing_is_found_by_the_wide_check(template):
    problem = template("twice", LOAD, "tl.load(x + i)").at(**HERE)
    assert problem.run().ok
    assert "<text>:14:1: Read of x[1000]" in problem.check().message


def test_a_race_between_programs_is_found_though_they_run_in_turn(template):
    edits = "out y[n]: float16", "out y[1]\n#pragma wb init y = 0", "2 * x", "x.sum(keepdims=True)"
    old = f"tl.store(y + i, 2 * {LOAD}, mask=i < n)"
    part = "tl.sum(tl.load(x + i, i < n, 0).to(tl.float32))"
    racy = template("twice", *edits, old, f"tl.store(y, tl.load(y) + {part})").at(**HERE)
    assert racy.run().ok
    assert {finding.kind for finding in racy.check().findings} == {"race"}
    assert template("twice", *edits, old, f"tl.atomic_add(y, {part})").at(**HERE).check().ok


def test_under_a_lock_it_says_that_it_cannot_tell(template):
    edits = "out y[n]: float16", "out y[1]\n#pragma wb scratch lock[1]: int32"
    edits += "2 * x", "x.sum(keepdims=True)\n#pragma wb init y = 0\n#pragma wb init lock = 0"
    locked = """while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(y, tl.load(y) + tl.sum(tl.load(x + i, i < n, 0).to(tl.float32)))
    tl.atomic_xchg(lock, 0)"""
    edits += f"tl.store(y + i, 2 * {LOAD}, mask=i < n)", locked, "(x, y,", "(x, y, lock,"
    check = template("twice", *edits).at(**HERE).check()
    assert (check.status, check.race_check) == ("ok", "repeats")
    assert "use atomics" in " ".join(check.notes)


def test_inline_assembly_is_refused_by_name(template):
    assembly = "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [i], tl.int32, True, 1)"
    trial = template("twice", "    tl.store", f"    i = {assembly}\n    tl.store").at(**HERE).run()
    assert trial.status == "launch_error"
    assert "inline assembly" in trial.message


def test_an_endless_loop_meets_the_time_limit(template):
    endless = template("twice", "    tl.store", "    while n > 0:\n        i += 0\n    tl.store")
    assert endless.at(**HERE).run(timeout=1).status == "timeout"


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("2 * tl.load", "two * tl.load", 14, "two is not defined"),
        ("tl.arange(0, BLOCK)", "tl.arange(0, BLOCK - 1)", 13, "power of 2"),
        ("    i =", "    tl.static_assert(BLOCK < 4, 'too wide')\n    i =", 13, "too wide"),
        ("num_warps = 4", "num_warps = 3", 12, "num_warps"),
    ],
)
def test_what_no_card_would_build_is_an_error_at_its_line(template, old, new, line, said):
    trial = template("twice", old, new).at(**HERE).run()
    assert trial.status == "compile_error"
    assert trial.diagnostics[0].where[:2] == ("<text>", line)
    assert said in trial.message


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("twice", ("float16", "bfloat16", "2 * tl.load", "2.0 * tl.load")),
        ("product", ("float16", "bfloat16")),
        ("product", ("float16", "float8_e4m3fn")),
    ],
)
def test_small_floats_are_computed_as_numbers(template, name, edits):
    trial = template(name, *edits).at(**HERE).run()
    assert trial.ok, trial


def test_pythons_operators_and_own_reductions_mean_what_they_do_on_a_card():
    trial = (
        wb.parse("""
#pragma wb size m = 7, n = 100
#pragma wb in x[m, n]
#pragma wb out y[m, n], running[m, n], most[m], again[m], place[m]: int32
#pragma wb launch rows: grid = cdiv(m, 4)
#pragma wb expect y = np.maximum(x, 0) * (x <= 1)
#pragma wb expect running = np.maximum.accumulate(x, axis=1)
#pragma wb expect most = x.max(axis=1)
#pragma wb expect again = x[:, :4].max(axis=1)
#pragma wb expect place = x.argmax(axis=1)
import triton
import triton.language as tl

@triton.jit
def larger(a, b):
    return tl.maximum(a, b)

@triton.jit
def branching(a, b):
    if a < b:
        a = b
    return a

@triton.jit
def rows(x, y, running, most, again, place, m, n):
    row, column = tl.program_id(0) * 4 + tl.arange(0, 4), tl.arange(0, 128)[None, :]
    at, mask = row[:, None] * n + column, row[:, None] < m and column < n
    value = tl.load(x + at, mask, -float("inf"))
    tl.store(y + at, tl.where(not value > 1, max(value, 0.0), 0.0), mask)
    tl.store(running + at, tl.associative_scan(value, 1, larger), mask)
    tl.store(most + row, tl.reduce(value, 1, larger), row < m)
    few = tl.load(x + row[:, None] * n + tl.arange(0, 4)[None, :], row[:, None] < m)
    tl.store(again + row, tl.reduce(few, 1, branching), row < m)
    tl.store(place + row, tl.argmax(value, 1), row < m)
""")
        .at(**HERE)
        .run()
    )
    assert trial.ok, trial


def test_libdevice_and_printing_work(template):
    edits = "2 * x", "np.tanh(x)", "2 * tl.load", "libdevice.tanh(tl.load"
    edits += STORE, ").to(tl.float32)), mask=i < n)\n    tl.device_print('n is', n)"
    edits += "import triton\n", "import triton\nfrom triton.language.extra import libdevice\n"
    trial = template("twice", *edits).at(**HERE).run()
    assert trial.ok, trial
    assert "n is" in trial.output


def test_a_used_file_runs_with_its_autotuner_and_heuristics(tmp_path):
    (tmp_path / "theirs.py").write_text("""
import torch, triton, triton.language as tl
DEVICE = torch.device("cuda")
open("ran", "w")

@triton.jit
def squared(value):
    return value * value

@triton.autotune([triton.Config({"B": b}, num_warps=b // 64) for b in (128, 256)], key=["size"],
                 reset_to_zero=["total"])
@triton.heuristics({"EVEN": lambda a: a["size"] % a["B"] == 0, "HAS": lambda a: a["w"] is not None})
@triton.jit
def norm(x, w, total, size, B: tl.constexpr, EVEN: tl.constexpr, HAS: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    value = tl.load(x + i) if EVEN else tl.load(x + i, i < size, 0)
    if HAS:
        value *= tl.load(w)
    tl.atomic_add(total, tl.sum(squared(value)))
""")
    problem = wb.parse("""
# pragma wb use theirs.py
# pragma wb size n = 640
# pragma wb in x[n]
# pragma wb out total[1]
# pragma wb launch grid = cdiv(n, B), size = n, w = None
# pragma wb expect total = (x * x).sum(keepdims=True)
""").at(**HERE)
    assert problem.run(B=128).ok
    assert problem.run(B=256).ok
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("before", "first", "value"),
    [
        ("TWO = tl.constexpr(2)", "pass", "TWO * v"),
        ("ZERO = tl.constexpr(0)", "pass", "tl.where(ZERO < v, v + v, v - (ZERO - v))"),
        ("", "pass", "v * (2 * BLOCK.value // BLOCK)"),
        ("", "a, (b, c) = 1, (1, 0)", "v * (a.to(v.dtype) + b.to(v.dtype))"),
        ("", "a: tl.int32 = 2", "v * a.to(v.dtype)"),
        ("", '"""As in\n    def twice(x): return 2 * x\n    """', "2 * v"),
        ("", "tl.extra.cuda.gdc_wait()", "2 * v"),
        ("", "one = tl.extra.libdevice.llrint(1.2)", "v * (one << 1)"),
        (
            "@triton.constexpr_function\ndef most(n):\n    return max([i for i in range(n)])",
            "pass",
            "v * tl.sum(tl.full([most(3)], 1, v.dtype))",
        ),
    ],
)
def test_what_the_compiler_takes_the_interpreter_takes(template, before, first, value):
    edits = "@triton.jit", f"{before}\n@triton.jit", "    i =", f"    {first}\n    i ="
    edits += f"2 * {LOAD}", value, "    tl.store", f"    v = {LOAD}\n    tl.store"
    trial = template("twice", *edits).at(**HERE).run()
    assert trial.ok, trial


def test_a_running_sum_of_small_floats_loses_no_more_than_on_a_gpu(template):
    edits = "n = 1000", "n = 256", "2 * x", "abs(x).cumsum()"
    edits += f"2 * {LOAD}", f"tl.cumsum(tl.abs({LOAD}))"
    trial = template("twice", *edits).at(**HERE).run()
    assert trial.ok, trial


@pytest.mark.parametrize(
    ("first", "said"),
    [
        ("tl.store(y, 0.0, tl.program_id(0) == 0)", "Write-atomic data race on y"),
        ("tl.load(y)", "Atomic-read data race on y"),
        ("tl.store(y + 0 * i, i, i < 2)", "Write-write data race on y"),
    ],
)
def test_atomics_that_nothing_waits_for_hide_no_race(template, first, said):
    edits = "out y[n]: float16", "out y[1]\n#pragma wb init y = 0", "2 * x", "x.sum(keepdims=True)"
    add = "tl.atomic_add(y, tl.sum(tl.load(x + i, i < n, 0).to(tl.float32)))"
    edits += f"tl.store(y + i, 2 * {LOAD}, mask=i < n)", f"{first}\n    {add}"
    check = template("twice", *edits).at(**HERE).check()
    assert any(said in finding.message for finding in check.findings), check
