"""Baselines in torch, on the processor. tests/backends has those on a card."""

from itertools import product

import pytest

import workbench as wb
from workbench.template.definition import BUILT_INS

SILU = """\
#pragma wb size rows = 8, cols = 96
#pragma wb in x[rows, cols], gate[rows, cols]
#pragma wb out y[rows, cols]
#pragma wb launch global = rows * cols
#pragma wb expect y = x * gate / (1 + np.exp(-gate))
#pragma wb baseline eager = torch.nn.functional.silu(gate) * x
#pragma wb baseline wrong = torch.nn.functional.gelu(gate) * x
__kernel void k(__global const element *x, __global const element *gate, __global element *y) {
}
"""


def statuses(problem):
    return {each.name: (each.library, each.status, each.message) for each in problem.baselines()}


@pytest.mark.parametrize("kind", ["float32", "bfloat16", "float16"])
def test_eager_torch_is_right_in_the_buffers_own_type(torch, cpu, kind):
    bits = "uint" if kind == "float32" else "ushort"
    text = SILU.replace("element", bits)
    text = text.replace("cols]", f"cols]: {kind}")
    found = statuses(wb.parse(text).at(device=cpu))
    assert found["eager"] == ("torch", "ok", "")
    assert found["wrong"][1] == "wrong"


def test_functions_modules_and_compiled_ones(torch, cpu):
    class Gated(torch.nn.Module):
        def forward(self, values, gates):
            return values * gates * gates.sigmoid()

    def plain(x, gate):
        return x * torch.nn.functional.silu(gate)

    functions = {
        "function": plain,
        "module": Gated(),
        "compiled": torch.compile(plain, backend="aot_eager"),
        "methods": lambda x, gate: x * gate * gate.sigmoid(),
    }
    text = SILU.replace("element", "float")
    found = statuses(wb.parse(text).at(device=cpu, baselines=functions))
    assert {name: found[name] for name in functions} == dict.fromkeys(
        functions, ("torch", "ok", "")
    )


@pytest.mark.parametrize(
    ("name", "sizes", "options"),
    [
        (
            "gemv",
            {"m": 40, "n": 24},
            {"T": ["complex64"], "LAYOUT": ["col"], "TRANS": ["no", "conjugate"]},
        ),
        ("gemm", {"m": 40, "n": 24, "k": 8}, {"T": ["float"], "TRANS_A": ["no", "yes"]}),
        ("mma_gemm", {"m": 32, "n": 16, "k": 64}, {"T": ["bfloat16"], "TRANS_B": ["yes"]}),
        ("bgmv", {"batch": 6, "feat_in": 64, "feat_out": 16}, {"T": ["half", "float"]}),
    ],
)
def test_the_built_ins_baselines_for_a_card_are_right_here_too(torch, cpu, name, sizes, options):
    text = (BUILT_INS / f"{name}.cl").read_text()
    text = text.replace(" if compute_capability\n", "\n").replace("scale) if is_gpu", "scale)")
    for chosen in product(*options.values()):
        at = sizes | dict(zip(options, chosen, strict=True))
        found = statuses(wb.parse(text).at(at, device=cpu))
        assert ("torch", "ok", "") in found.values(), found
