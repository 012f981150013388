"""Problems from traces that torch's profiler has just written."""

import pytest

import workbench as wb
from workbench.api.sweeps.shapes import weighed_points

pytestmark = pytest.mark.torch

ROWS = """
#pragma wb size rows = 4, cols = 8
#pragma wb tune WG = 1, 2
#pragma wb in x[rows, cols]
#pragma wb out y[rows, cols]
#pragma wb launch global = rows * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void k(int cols, __global const float *x, __global float *y) {
    for (int i = get_local_id(0); i < cols; i += WG)
        y[get_group_id(0) * cols + i] = 2 * x[get_group_id(0) * cols + i];
}
"""


def record(torch, work, file="trace.json", record_shapes=True):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=record_shapes) as profile:
        work()
    profile.export_chrome_trace(file)
    return file


def calls(template, file, operator=None):
    plan = template._definition.plan
    points, workload = weighed_points(plan, {}, file, template.name, operator)
    problems = ((*point.options.values(), *point.sizes.values()) for point in points)
    return dict(zip(problems, (weight.calls for weight in workload.weights), strict=True))


@pytest.mark.parametrize("file", ["host.pt.trace.json", "trace.json.gz"])
def test_each_template_finds_its_own_in_a_model(torch, file):
    nn, x = torch.nn, torch.randn(2, 8, 32)
    layers = nn.LayerNorm(32), nn.Linear(32, 48), nn.GELU(), nn.RMSNorm(48)
    model = nn.Sequential(*layers, nn.Linear(48, 24, bias=False), nn.Softmax(-1))
    record(torch, lambda: [model(x) for _ in range(3)], file)
    products = {("float", "no", "yes", 16, 48, 32): 3, ("float", "no", "yes", 16, 24, 48): 3}
    assert calls(wb.load("gemm"), file) == calls(wb.load("gemm"), file, "aten::linear") == products
    for name, cols in {"layer_norm": 32, "gelu": 48, "rmsnorm": 48, "softmax": 24}.items():
        assert calls(wb.parse(ROWS, name=name), file) == {(16, cols): 3}
    with pytest.raises(wb.InputError, match=r"Several operators.*aten::softmax.*--operator"):
        calls(wb.parse(ROWS), file)


def test_a_backward_pass_has_its_own_layouts(torch):
    layer, x = torch.nn.Linear(32, 48), torch.randn(16, 32, requires_grad=True)
    file = record(torch, lambda: layer(x).square().sum().backward())
    assert calls(wb.load("gemm"), file) == {
        ("float", "no", "yes", 16, 48, 32): 1,
        ("float", "no", "no", 16, 32, 48): 1,
        ("float", "yes", "no", 48, 32, 16): 1,
    }


def test_under_autocast_the_type_is_the_one_that_ran(torch):
    layer = torch.autocast("cpu")(torch.nn.Linear(32, 48).forward)
    file = record(torch, lambda: layer(torch.randn(16, 32)))
    assert calls(wb.load("mma_gemm"), file) == {("bfloat16", "no", "yes", 16, 48, 32): 1}


def test_a_trace_without_shapes_says_so(torch):
    file = record(torch, lambda: torch.ones(4, 4) @ torch.ones(4, 4), record_shapes=False)
    with pytest.raises(wb.InputError, match="record_shapes=True"):
        calls(wb.load("gemm"), file)


def test_the_command_sweeps_a_custom_operator(torch, command, tmp_path):
    @torch.library.custom_op("traced::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    inputs = [torch.randn(2, 4, 64), torch.randn(3, 32), torch.randn(8, 64)]
    file = record(torch, lambda: [twice(x).relu() for x in inputs])
    (tmp_path / "twice.cl").write_text(ROWS)
    data = command("sweep", "twice.cl", "--shapes", file)
    assert data["trace"]["operators"] == ["traced::twice"]
    assert {(*r["sizes"].values(), r["calls"]) for r in data["results"]} == {(8, 64, 2), (3, 32, 1)}
    assert sum(result["share"] for result in data["results"]) == pytest.approx(1)
