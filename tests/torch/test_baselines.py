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


def test_a_module_that_was_compiled_in_place_stays_compiled(torch, cpu):
    class Gated(torch.nn.Module):
        def forward(self, x, gate):
            return x * gate * gate.sigmoid() + (not torch.compiler.is_compiling())

    modules = {"plain": Gated(), "compiled": Gated()}
    modules["compiled"].compile()
    found = statuses(wb.parse(SILU.replace("element", "float")).at(device=cpu, baselines=modules))
    assert [found[name][1] for name in modules] == ["wrong", "ok"]


def test_each_problem_is_compiled_once_and_for_its_own_sizes(torch, cpu, tmp_path):
    log = tmp_path / "graphs"

    def backend(graph, examples):
        with log.open("a") as file:
            print(*(getattr(each, "shape", "a symbolic size") for each in examples), file=file)
        return graph

    def plain(x, gate):
        return x * torch.nn.functional.silu(gate)

    made = []

    def compiled(x, gate):
        if not made:
            made.append(torch.compile(plain, backend=backend))
        return made[0](x, gate)

    template = wb.parse(SILU.replace("element", "float"))
    for rows in (8, 16):
        found = statuses(template.at(rows=rows, device=cpu, baselines={"compiled": compiled}))
        assert found["compiled"] == ("torch", "ok", "")
    shapes = [torch.Size([rows, 96]) for rows in (8, 16)]
    assert log.read_text().splitlines() == [f"{shape} {shape}" for shape in shapes]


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
