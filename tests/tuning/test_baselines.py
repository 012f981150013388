"""Baselines in NumPy. Those in torch are in tests/torch."""

import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database

pytestmark = pytest.mark.slow

SCALE = """\
#pragma wb option T = float, other
#pragma wb size n = 512
#pragma wb tune WG = 16, 32
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb arg a = 0.1
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = a * x
#pragma wb flops n
__kernel void scale(int n, float a, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = a * x[i];
}
"""
SEVERAL = """\
#pragma wb size n = 64
#pragma wb inout x[n]
#pragma wb out sign[n], total[1]
#pragma wb launch global = 1
#pragma wb expect sign = x > 0
#pragma wb expect total.sum() = x.sum()
#pragma wb expect x = -x
__kernel void k(int n, __global float *x, __global int *sign, __global float *total) {
    float sum = 0;
    for (int i = 0; i < n; ++i) sum += x[i], sign[i] = x[i] > 0, x[i] = -x[i];
    *total = sum;
}
"""


def with_lines(**lines):
    return SCALE + "".join(f"#pragma wb baseline {n} = {text}\n" for n, text in lines.items())


def outcomes(text, cpu, functions=None, timeout=10, **at):
    found = wb.parse(text).at(device=cpu, baselines=functions, **at).baselines(timeout=timeout)
    assert all((each.time_ms is not None) == (each.status == "ok") for each in found)
    return {each.name: each for each in found}


def test_each_gets_its_verdict_and_spoils_no_other(cpu):
    lines = {
        "wrong": ("2 * a * x", "wrong", "elements are wrong"),
        "clipped": ("a * np.clip(x, -1, 1)", "wrong", "With "),
        "changing": ("np.multiply(x, a, out=x)", "wrong", "input x was changed"),
        "lazy": ("y", "wrong", "y[0]"),
        "short": ("a * x[1:]", "wrong", "shape (511,)"),
        "raising": ("x.nothing", "error", "AttributeError"),
        "empty": ("None", "error", "gave nothing for y"),
        "absent": ("__import__('no_such_library')", "skipped", "needs no_such_library"),
        "dying": ("__import__('os').abort()", "crashed", "SIGABRT"),
        "NumPy 2.x": ("a * x", "ok", ""),
        "filling": ("np.multiply(x, a, out=y)", "ok", ""),
        "wider": ("a * x.astype(float)", "ok", ""),
    }
    found = outcomes(with_lines(**{name: line for name, (line, _, _) in lines.items()}), cpu)
    for name, (_, status, said) in lines.items():
        assert (found[name].status, said in found[name].message) == (status, True), found[name]


def test_functions_run_in_another_process_and_take_what_they_name(cpu, monkeypatch):
    Path("beside_the_notebook.py").write_text("def scaled(x, a):\n    return a * x\n")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    from beside_the_notebook import scaled

    own, kept, lock = os.getpid(), {}, threading.Lock()
    functions = {
        "named": lambda a, x, n: a * x[:n] * (os.getpid() != own),
        "in order": lambda values, a: a * values,
        "all": lambda **given: {"y": given["a"] * given["x"]},
        "imported": scaled,
        "remembering": lambda x, a: kept.setdefault(len(x), a * x),
        "misspelt": lambda x, alpha: alpha * x,
        "unsendable": lambda x: lock,
        "endless": lambda x: __import__("time").sleep(60),
        "line": lambda x, a: a * x,
    }
    found = outcomes(with_lines(line="0 * x"), cpu, functions, timeout=2, cache="hot")
    failed = {name: each.status for name, each in found.items() if not each.time_ms}
    assert failed == {
        "remembering": "wrong",
        "misspelt": "error",
        "unsendable": "skipped",
        "endless": "timeout",
    }
    assert found["named"].to_dict()["cache"] == "hot"
    assert outcomes(with_lines(line="0 * x"), cpu, False) == {}
    with pytest.raises(wb.InputError, match="dict of functions"):
        wb.parse(SCALE).at(baselines=[np.negative])


def test_several_outputs_in_place_or_returned(cpu):
    def in_place(x):
        sign, total = x > 0, x.sum()
        np.negative(x, out=x)
        return sign, total

    functions = {
        "tuple": lambda x: (-x, x > 0, x.sum()),
        "in place": in_place,
        "summed wrongly": lambda x: (-x, x > 0, x.max()),
        "untouched": lambda x: {"sign": x > 0, "total": x.sum()},
    }
    found = outcomes(SEVERAL, cpu, functions)
    assert [each.status for each in found.values()] == ["ok", "ok", "wrong", "wrong"]


def test_the_commands_give_each_with_its_speedup(command):
    Path("k.cl").write_text(with_lines(NumPy="a * x", absent="cupy.multiply(a, x)"))
    for verb in ("run", "tune"):
        said = command(verb, "k.cl", "--device", "CPU")
        (right, absent), ours = said["baselines"], said.get("best", said)["time_ms"]
        assert (right["name"], right["speedup"]) == ("NumPy", right["time_ms"] / ours)
        assert (absent["status"], absent["time_ms"], absent["speedup"]) == ("skipped", None, None)
        assert "cupy" in absent["message"]
    assert command("run", "k.cl", "--device", "CPU", "--no-baselines")["baselines"] == []


def test_a_sweep_and_a_report_have_them(cpu):
    template = wb.parse(with_lines(NumPy="a * x", wrong="x"))
    sweep = template.sweep(n=[64, 128], evals=1, device=cpu, progress=False)
    for result in sweep.to_dict()["results"]:
        assert [bool(each["speedup"]) for each in result["baselines"]] == [True, False]
    assert (sweep.to_pandas()["speedup over NumPy"] > 0).all()
    said = " ".join(sweep.summary())
    assert "than NumPy" in said
    assert "wrong has no time at 2 problems" in said
    study = template.at(n=64, device=cpu).tune(evals=1, progress=False)
    assert "baseline NumPy" in study.report("report.html").read_text()


def test_a_baseline_makes_no_new_source_and_production_runs_none(cpu):
    wb.parse(SCALE).at(device=cpu).tune(evals=1, progress=False)
    edited = wb.parse(with_lines(NumPy="open('ran', 'w') if T != other"))
    assert [f.status for f in wb.verify(edited, slowdown=float("inf"))] == ["ok"]
    edited.at(n=64, device=cpu, baselines=False).tune(evals=1, progress=False)
    for n in (64, 512):
        kernel = Database().kernel("scale", cpu)
        kernel(x=np.ones(n, np.float32))
        assert kernel.selection.size_match == "exact"
    wb.export("scale", "header", "scale.h")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("NumPy = a * z", "Unknown name 'z'"),
        ("NumPy = WG * x", "can't read the knob WG"),
        ("a * x", "Expected NAME = VALUE"),
        ("one = x\n#pragma wb baseline one = x", "given twice"),
    ],
)
def test_a_slip_is_refused_at_its_line(line, said):
    with pytest.raises(wb.TemplateError, match=said):
        wb.parse(f"{SCALE}#pragma wb baseline {line}\n")


@pytest.mark.parametrize("name", ["gemv", "gemm"])
def test_the_built_ins_name_theirs(name, cpu):
    problem = wb.load(name).at(m=40, n=24, device=cpu, **{"k": 8} if name == "gemm" else {})
    assert [(each.name, each.status) for each in problem.baselines()] == [("NumPy", "ok")]
