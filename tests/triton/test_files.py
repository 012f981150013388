"""Files as people write them, read and then given to Triton itself."""

import pytest

import workbench as wb

HERE = {"device": "interpreter"}
LOAD, JIT, TL = "tl.load(x + i, mask=i < n)", "@triton.jit\n", "import triton.language as tl\n"
ROW_SUMS = """\
#pragma wb size m = 64, d = 32
#pragma wb let WIDTH = d
#pragma wb in x[m, d]
#pragma wb out y[d]
#pragma wb launch sums: grid = 1
#pragma wb expect y = x.sum(0)
import triton
import triton.language as tl

@triton.jit
def columns(COUNT: tl.constexpr):
    return tl.arange(0, COUNT)

@triton.jit
def sums(x, y, m, WIDTH: tl.constexpr):
    total = 0.0 * columns(WIDTH)
    for start in range(0, m, 16):
        rows = start + tl.arange(0, 16)[:, None]
        total += tl.sum(tl.load(x + rows * WIDTH + columns(WIDTH)[None, :], rows < m, 0.0), 0)
    tl.store(y + columns(WIDTH), total)
"""


def test_a_size_that_is_a_blocks_side_does_not_keep_the_others_from_being_tried():
    check = wb.parse(ROW_SUMS.replace("rows < m", "rows >= 0")).at(**HERE).check()
    assert [finding.kind for finding in check.findings if finding.kind != "sizes"] == []
    assert check.status == "wrong"
    trial = wb.parse(ROW_SUMS).at(d=24, **HERE).run()
    assert trial.status == "invalid"
    assert "<text>:12:12: " in trial.message


def test_a_side_that_a_build_may_not_reach_is_left_free():
    head, body = ROW_SUMS.split("WIDTH: tl.constexpr):\n")
    text = f"{head}WIDTH: tl.constexpr):\n  if WIDTH != 24:\n{body}"
    assert wb.parse(text).at(d=24, **HERE).run().status == "wrong"


@pytest.mark.parametrize(
    ("before", "edits"),
    [
        ("from triton.language import constexpr", ("tl.constexpr", "constexpr")),
        ("from triton.language import constexpr as C", ("tl.constexpr", "C")),
        ("import torch", ("(x, y,", "(x: torch.Tensor, y: tuple[\n    torch.Tensor\n],")),
        ("import torch\nS = tl.constexpr(2 + torch.finfo(torch.float32).tiny)", ("2 * t", "S * t")),
        ("import numpy as np\nS = tl.constexpr(float(np.log2(4)))", ("2 * t", "S * t")),
        ("c = []\nd = c\nd += [2]\nS = tl.constexpr(sum(c))", ("2 * t", "S * t")),
        ("import own.parts", (f"2 * {LOAD}", f"own.parts.i({LOAD})")),
        ("from own import parts", (f"2 * {LOAD}", f"parts.i({LOAD})")),
        ("", ("    i =", "    # a \f ends no line\n    i =")),
    ],
)
def test_names_mean_what_they_would_in_python(template, tmp_path, before, edits):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/__init__.py").touch()
    (tmp_path / "own/parts.py").write_text(f"import triton\n{JIT}def i(v):\n    return 2 * v\n")
    trial = template("twice", TL, f"{TL}{before}\n", *edits).at(**HERE).run()
    assert trial.ok, trial


def test_a_kernel_made_in_a_function_has_that_functions_constants(template):
    edits = f"{JIT}def", f"def make(S):\n  {JIT}  def", "2 * t", "S * t"
    rest = "  return twice\nS = tl.constexpr(3)\ntwice = make(tl.constexpr(2))\n"
    trial = template("twice", *edits, "mask=i < n)\n", f"mask=i < n)\n{rest}").at(**HERE).run()
    assert trial.ok, trial


def test_a_heuristic_may_read_a_buffers_type(template):
    rule = "lambda a: a['x'].element_size() * a['x'].dim() * (a['x'].dtype is torch.float16)"
    edits = JIT, f"import torch\n@triton.heuristics({{'S': {rule}}})\n{JIT}", "2 * t", "S * t"
    trial = template("twice", *edits, "n, BLOCK:", "n, S: tl.constexpr, BLOCK:").at(**HERE).run()
    assert trial.ok, trial
