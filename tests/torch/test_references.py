"""`expect`, `init` and `inputs` written with torch."""

import sqlite3
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.runtime.binding import buffers, scope_of
from workbench.runtime.errors import InputError
from workbench.tuning.checking.inputs import Spec, make_input_set
from workbench.tuning.checking.judge import Judge
from workbench.tuning.checking.tensors import to_numpy, to_torch

LIMITS = {"max_mem_alloc_size": 1 << 28, "global_mem_size": 1 << 30}
BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
SQUARE = "in x[48, 48]", "out y[48, 48]"
HELPERS = """
float load(ushort bits) { return as_float((uint)bits << 16); }
ushort store(float v) { uint u = as_uint(v); return (u + 0x7FFF + (u >> 16 & 1)) >> 16; }
uchar fp8(float v, int truncating) {
    const float size = fmin(fabs(v), 448.0f);
    const int e = max(size > 0 ? ilogb(size) : -6, -6);
    const float steps = ldexp(size, 3 - e);
    return (v < 0) << 7 | ((e + 6) * 8 + (int)(truncating ? trunc(steps) : rint(steps)));
}
#define EACH for (int j = 0; j < n; j++)
#define AT(a) a[i * n + j]
"""


def directives(*lines):
    return "".join(f"#pragma wb {line}\n" for line in lines)


def by_rows(lines, parameters, body):
    """A template with a work-item for each row, which is slightly wrong where BUG is 1."""
    head = directives("size m = 24, n = 96", "tune BUG = 0, 1", "launch global = m, local = 1")
    pointers = ", ".join(f"__global {parameter}" for parameter in parameters.split(", "))
    kernel = f"__kernel void k(int m, int n, {pointers}) {{ int i = get_global_id(0); {body} }}"
    return head + directives(*lines) + HELPERS + kernel


class Judged:
    """A problem's inputs as tensors, and its judge, to which a test plays the kernel."""

    def __init__(self, *lines, types=(), **settings):
        template = wb.parse(directives(*lines))
        plan, checks = template._definition.plan, template.at(**settings)._runner.spec.checks
        scope = scope_of(plan, LIMITS, *plan.point({}))
        self._specs = {
            name: Spec(buffer.role, buffer.shape, np.dtype(dict(types).get(name, np.float32)))
            for name, buffer in buffers(scope, "in", "inout", "out").items()
        }
        input_set = make_input_set(scope, self._specs, checks.inputs, checks.seed)
        self.judge = Judge(scope, input_set, checks)
        vars(self).update({name: to_torch(a.copy()) for name, a in input_set.inputs.items()})

    def complaint(self, value, name="y"):
        got = np.array(to_numpy(value), self._specs[name].dtype, order="C")
        fault = self.judge.fault(name, got.reshape(self._specs[name].shape), True, True)
        return fault and fault.message


SOFTMAX = by_rows(
    ["in x[m, n]", "out y[m, n]", "expect y = torch.softmax(x, -1)"],
    "const float *x, float *y",
    """float top = -INFINITY, sum = 0;
    EACH top = fmax(top, AT(x));
    if (BUG) top = 0;
    EACH sum += exp(AT(x) - top);
    EACH AT(y) = exp(AT(x) - top) / sum;""",
)
KERNELS = {
    "softmax": SOFTMAX,
    "rms_norm": by_rows(
        [
            "in x[m, n]: bfloat16",
            "in w[n]: bfloat16",
            "out y[m, n]: bfloat16",
            "init w = 1 + torch.rand(n)",
            "expect h = x.float()",
            "expect y = w * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)",
        ],
        "const ushort *x, const ushort *w, ushort *y",
        """float sum = 0;
        EACH sum += load(AT(x)) * load(AT(x));
        float scale = BUG ? 1 / (sqrt(sum / n) + 1e-5f) : rsqrt(sum / n + 1e-5f);
        EACH AT(y) = store(load(store(load(AT(x)) * scale)) * load(w[j]));""",
    ),
    "silu_and_mul": by_rows(
        [
            "in x[m, 2 * n]: bfloat16",
            "out y[m, n]: bfloat16",
            "expect y = (F.silu(x[..., :n].float()) * x[..., n:]).to(torch.bfloat16)",
        ],
        "const ushort *x, ushort *y",
        """EACH {
            float a = load(x[2 * i * n + j]), v = a / (1 + exp(-a)) * load(x[(2 * i + 1) * n + j]);
            AT(y) = BUG ? as_uint(v) >> 16 : store(v);
        }""",
    ),
    "layer_norm": by_rows(
        [
            "in x[m, n], w[n], b[n]",
            "out y[m, n]",
            "expect y = torch.nn.functional.layer_norm(x.float(), (n,), w, b)",
        ],
        "const float *x, const float *w, const float *b, float *y",
        """float mean = 0, v = 0;
        EACH mean += AT(x);
        mean /= n;
        EACH v += BUG ? AT(x) * AT(x) - mean * mean : (AT(x) - mean) * (AT(x) - mean);
        EACH AT(y) = (AT(x) - mean) * rsqrt(v / n + 1e-5f) * w[j] + b[j];""",
    ),
    "attention": by_rows(
        [
            "in q[m, n], key[m, n], v[m, n]",
            "out y[m, n]",
            "expect y = F.scaled_dot_product_attention(q, key, v, is_causal=True)",
        ],
        "const float *q, const float *key, const float *v, float *y",
        """float top = -INFINITY, sum = 0;
        EACH AT(y) = 0;
        for (int t = 0; t <= i; t++) {
            float s = 0;
            EACH s += AT(q) * key[t * n + j];
            s *= rsqrt(n + 0.1f * BUG);
            float next = fmax(top, s), old = exp(top - next), p = exp(s - next);
            EACH AT(y) = AT(y) * old + p * v[t * n + j];
            sum = sum * old + p, top = next;
        }
        EACH AT(y) /= sum;""",
    ),
    "rotary": by_rows(
        [
            "in x[m, n, 2]",
            "out y[m, n, 2]",
            "expect angle = torch.outer(torch.arange(m), 1e4 ** -(torch.arange(n).float() / n))",
            "expect turn = torch.polar(torch.ones_like(angle), angle)",
            "expect y = torch.view_as_real(torch.view_as_complex(x.float()) * turn)",
        ],
        "const float2 *x, float2 *y",
        """EACH {
            float angle = i * pow(10000.0f + 10 * BUG, -(float)j / n), c = cos(angle);
            AT(y) = AT(x) * c + (float2)(-AT(x).y, AT(x).x) * sin(angle);
        }""",
    ),
    "fp8": by_rows(
        [
            "in x[m, n]: bfloat16",
            "out scale[m]",
            "out y[m, n]: float8_e4m3fn",
            "expect scale = x.abs().amax(dim=-1).float().clamp(min=1e-6) / 448",
            "expect y = (x / scale[:, None]).clamp(-448, 448).to(torch.float8_e4m3fn)",
        ],
        "const ushort *x, float *scale, uchar *y",
        """float top = 1e-6f;
        EACH top = fmax(top, fabs(load(AT(x))));
        scale[i] = top / 448;
        EACH AT(y) = fp8(load(AT(x)) * (448 / top), BUG);""",
    ),
    "last_argmax": by_rows(
        ["in x[m, n]: bfloat16", "out y[m]", "expect y = torch.argmax(x, dim=-1)"],
        "const ushort *x, int *y",
        """float top = BUG ? 0 : -INFINITY;
        y[i] = 0;
        EACH if (load(AT(x)) >= top) top = load(AT(x)), y[i] = j;""",
    ),
    "embedding": by_rows(
        [
            "in index[m], table[m, n]",
            "out y[m, n]",
            "init index = torch.randperm(m)",
            "expect y = F.embedding(index, table)",
        ],
        "const int *index, const float *table, float *y",
        "EACH AT(y) = table[min(index[i], m - 1 - BUG) * n + j];",
    ),
    "function_of_an_output": by_rows(
        [
            "in x[m, n]",
            "out y[m, n]",
            "expect torch.sort(y, dim=1).values = x.sort(dim=1).values",
        ],
        "const float *x, float *y",
        "EACH AT(y) = x[i * n + max(n - 1 - j, BUG)];",
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_right_kernel_passes_and_a_slightly_wrong_one_fails(torch, name):
    problem = wb.parse(KERNELS[name]).at()
    right = problem.run(BUG=0)
    assert (right.status, right.depth) == ("ok", "full"), right.message
    assert problem.run(BUG=1).status == "wrong"


def test_winners_are_checked_widely_stored_with_a_proof_and_verified(torch, tmp_path):
    template = wb.parse(SOFTMAX.replace("BUG = 0, 1", "BUG = 0"), name="rows")
    own = {
        "inputs": lambda m, n: {"x": torch.randn(n, m, requires_grad=True).T},
        "expect": lambda x: x.float().softmax(dim=-1),
    }
    state = torch.get_rng_state()
    template.sweep({"m": [4]}, n=32, evals=1, progress=False, **own).wait()
    with sqlite3.connect(tmp_path / "db.sqlite") as database:
        assert any("samples" in line for line in database.iterdump())
    assert [finding.status for finding in wb.verify(template, slowdown=1e6, **own)] == ["ok"]
    assert torch.equal(state, torch.get_rng_state())


def test_the_wide_check_finds_a_fault_at_other_sizes(torch):
    text = SOFTMAX.replace("if (BUG) top = 0;", "if (BUG + n % 2) sum = 1e-3f;")
    assert {finding.kind for finding in wb.parse(text).at(m=4).check().findings} == {"sizes"}


def test_the_tolerance_is_numpys_despite_a_float32_inside(torch):
    def width(line):
        lines = "in a[32, 512], b[512, 32]", "out y[32, 32]", f"expect y = {line}"
        _, low, high = Judged(*lines).judge.bounds["y"]
        return high - low

    np.testing.assert_allclose(width("torch.mm(a.float(), b.float())"), width("a @ b"), rtol=0.05)


def test_cancellation_inside_is_allowed_for(torch):
    p = Judged(*SQUARE, "init x = torch.rand(48, 48) / 1e4", "expect y = 1 - torch.exp(-x.float())")
    assert p.complaint(1 - torch.exp(-p.x)) is None
    assert p.complaint(1.2 * p.x)


@pytest.mark.parametrize("output", [np.float32, np.int8])
def test_a_rounding_back_to_the_inputs_type_may_be_made_or_not(torch, output):
    def reference(x, back=lambda h, x: h.to(x.dtype), scale=100):
        y = back(torch.tanh(x.float()), x).float() * scale
        return y.round().to(torch.int8) if output is np.int8 else y

    p = Judged(*SQUARE, types={"x": BF16, "y": output}, expect=reference)
    assert p.complaint(reference(p.x)) is None
    assert p.complaint(reference(p.x, lambda h, x: h)) is None
    assert p.complaint(reference(p.x, scale=100.2))


def test_a_kernel_may_round_each_step_as_torch_does(torch):
    p = Judged(*SQUARE, "expect y = (torch.sigmoid(x) * x).float()", types={"x": BF16})
    assert p.complaint((torch.sigmoid(p.x) * p.x).float()) is None
    assert p.complaint(torch.sigmoid(p.x.float()) * p.x) is None
    assert p.complaint(torch.sigmoid(p.x.float()) * p.x * 1.0001)


@pytest.mark.parametrize("narrow", ["bfloat16", "float8_e4m3fn"])
def test_any_other_rounding_is_part_of_the_result(torch, narrow):
    p = Judged(*SQUARE, f"expect y = torch.exp(x).to(torch.{narrow}).float() @ x")
    assert p.complaint(p.x.exp().to(getattr(torch, narrow)).float() @ p.x) is None
    assert p.complaint(p.x.exp() @ p.x)


def test_a_last_cast_does_not_hide_a_kernel_that_truncates(torch):
    p = Judged(*SQUARE, "expect y = (3 * x).to(torch.bfloat16).view(-1)", types={"y": BF16})
    assert p.complaint((3 * p.x).bfloat16()) is None
    assert "towards zero" in p.complaint(((3 * p.x).view(torch.int32) & -65536).view(torch.float32))


def test_topk_may_break_ties_anyhow_and_a_stable_sort_may_not(torch):
    def judged(line):
        lines = "in x[16, 40]", "out y[16, 5]", "init x = torch.randint(8, (16, 40))"
        return Judged(*lines, f"expect y = {line}", types={"y": np.int32})

    p = judged("torch.topk(x, 5).indices")
    backwards = 39 - p.x.flip(1).argsort(dim=1, descending=True, stable=True)
    assert p.complaint(backwards[:, :5]) is None
    assert p.complaint(backwards[:, 1:6])
    stable = judged("x.argsort(dim=1, descending=True, stable=True)[:, :5]")
    assert stable.complaint(backwards[:, :5])


def references(torch):
    """Each gives in torch itself, on float32 tensors, what a right kernel would."""
    functional, weight = torch.nn.functional, torch.randn(48, 48)

    def helper(x):
        return torch.var(x, -1, keepdim=True)

    def annotated(x: torch.Tensor):
        return x.transpose(0, 1)

    def in_place(x):
        x += 1
        return x.mul_(x).sub_(2)

    def by_rows(x):
        y = torch.empty(48, 48, device=x.device)
        for i, row in enumerate(x):
            y[i] = row.cumsum(0)
        return y

    def gradient(x):
        x = x.detach().requires_grad_()
        functional.gelu(x).backward(weight)
        return x.grad

    def own_module(x):
        norm = torch.nn.LayerNorm(48).to(x.dtype)
        with torch.no_grad():
            norm.weight.copy_(weight[0])
        return norm(x)

    def into(x):
        return torch.mm(x, weight, out=torch.empty_like(x))

    return [
        *(annotated, in_place, by_rows, gradient, own_module, into),
        *(torch.sigmoid, functional.silu, partial(torch.softmax, dim=0), torch.nn.Linear(48, 48)),
        lambda x: x - x.mean(dim=-1, keepdim=True),
        lambda x: x.view(x.size(0), -1) * 2,
        lambda x: (x[None] @ x[None].transpose(-2, -1))[0],
        lambda x: x / x.var(-1).sqrt(),
        lambda x: x / helper(x),
        lambda x: x @ weight,
        lambda x: functional.rms_norm(x / 1000, (48,)),
        lambda x: functional.log_softmax(30 * x, -1, dtype=torch.float32),
        lambda x: functional.normalize(x) + torch.finfo(x.dtype).eps * 1e6,
        lambda x: torch.softmax(x @ x.transpose(0, 1) / np.sqrt(48), -1),
        lambda x: torch.tanh(x).numpy() * np.arange(48),
        lambda x: (x.float().view(torch.int32) & -256).view(torch.float32),
        lambda x: x.masked_fill(torch.ones(48, 48).triu(1).bool(), -torch.inf).softmax(-1),
        lambda x: torch.fft.ifft(torch.fft.fft(x)).real,
    ]


def test_many_ways_to_write_a_reference(torch):
    for number, reference in enumerate(references(torch)):
        p = Judged(*SQUARE, expect=reference)
        right = to_numpy(reference(p.x.clone()))
        assert p.complaint(right) is None, number
        assert p.complaint(right * 1.001), number


@pytest.mark.parametrize(
    "line",
    [
        "torch.tensor(x.var(1)) * torch.from_numpy(x).sigmoid_()",
        "torch.as_tensor(x.var(1)) * torch.sigmoid(torch.as_tensor(x))",
        "np.var(x, axis=1) * torch.sigmoid(x)",
        "torch.sigmoid(x.astype(np.float64)) * x.var(1)",
    ],
)
def test_numpy_and_torch_mix(torch, line):
    p = Judged(*SQUARE, f"expect y = {line}")
    right = p.x.sigmoid() * p.x.var(1, correction=0)
    assert p.complaint(right * 1.001)
    assert p.complaint(right) is None


def test_numpy_code_keeps_its_meaning_whatever_the_inputs_were(torch):
    x, lines = torch.randn(8, 8), ("in x[8, 8]", "out y[8]")
    biased, unbiased = x.var(1, correction=0), x.var(1)
    for more, settings, right in [
        ([], {"inputs": {"x": x}, "expect": lambda x: x.var(axis=1)}, biased),
        ([], {"inputs": {"x": x.numpy()}, "expect": lambda x: x.var(1)}, biased),
        (["expect y = x.var(1)"], {"inputs": {"x": x}}, biased),
        (["expect h = torch.clone(x)", "expect y = np.var(h, 1)"], {"inputs": {"x": x}}, biased),
        ([], {"inputs": {"x": x}, "expect": lambda x: x.var(1)}, unbiased),
    ]:
        assert Judged(*lines, *more, **settings).complaint(right) is None


def test_a_line_that_reads_a_tensor_gets_tensors(torch):
    p = Judged(*SQUARE, "expect top = torch.max(x, 1)", "expect y = top[0] * x.transpose(0, 1)")
    assert p.complaint(p.x.amax(1) * p.x.T) is None


def test_a_module_keeps_its_bfloat16_weights(torch):
    model = torch.nn.Sequential(torch.nn.Linear(48, 48), torch.nn.RMSNorm(48, 1e-6)).bfloat16()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    for expect in (model, model.forward, lambda x: model.to(x.dtype)(x)):
        p = Judged(*SQUARE, types={"x": BF16, "y": BF16}, expect=expect)
        assert p.complaint(model(p.x)) is None
        assert p.complaint(model(p.x) * 1.04)
    torch.testing.assert_close(dict(model.state_dict()), before, rtol=0, atol=0)


def test_a_compiled_module_is_a_reference(torch):
    lines = "in x[m, n]", "out y[m, n]"
    text = by_rows(lines, "const float *x, float *y", "EACH AT(y) = tanh(AT(x)) + BUG * 1e-3f;")
    problem = wb.parse(text).at(expect=torch.compile(torch.nn.Tanh()))
    assert [problem.run(BUG=bug).status for bug in (0, 1)] == ["ok", "wrong"]


def test_tensors_have_the_types_of_their_buffers(torch):
    def expect(x, packed, mask):
        assert (x.dtype, packed.dtype) == (torch.float8_e4m3fn, torch.int8)
        product = torch._scaled_mm(x, x.T, torch.ones(()), torch.ones(()), out_dtype=torch.float32)
        return product.masked_fill(~mask, 0), packed << 4 >> 4

    def inputs():
        return torch.randn(16, 16).to(torch.float8_e4m3fn), torch.arange(16), torch.eye(16) > 0

    lines = "in x[16, 16], packed[16], mask[16, 16]", "out y[16, 16], low[16]"
    types = {"x": FP8, "packed": np.int8, "mask": np.uint8, "low": np.int32}
    p = Judged(*lines, types=types, inputs=inputs, expect=expect)
    assert p.complaint(p.x.float().square().sum(1).diag()) is None
    assert p.complaint([*range(8), *range(-8, 0)], "low") is None


@pytest.mark.parametrize("through", ["init", "inputs"])
def test_random_tensors_follow_the_seed_and_leave_the_generator_alone(torch, through):
    def drawn(seed):
        lines = "in x[9], z[9]", "out y[9]", "expect y = x + z"
        if through == "init":
            p = Judged(*lines, "init x = torch.randn(9)", "init z = torch.randn(9)", seed=seed)
        else:
            p = Judged(*lines, inputs=lambda: {n: torch.randn(9) for n in "xz"}, seed=seed)
        assert not torch.equal(p.x, p.z)
        return p.x

    first = drawn(1)
    torch.manual_seed(5)
    state = torch.get_rng_state()
    assert torch.equal(drawn(1), first)
    assert not torch.equal(drawn(2), first)
    assert torch.equal(torch.get_rng_state(), state)


def test_an_imported_module_may_use_torch(torch, tmp_path):
    (tmp_path / "both.py").write_text(
        "import torch\nimport numpy as np\nWEIGHT = torch.randn(3)\n"
        "def turned(x): return torch.softmax(x.transpose(0, 1), 0).T\n"
        "def plain(x): return x.transpose(0, 1)\n"
    )
    text = SOFTMAX.replace("torch.softmax(x, -1)", "both.turned(h)")
    (tmp_path / "k.cl").write_text(
        directives("import both", "expect h = both.plain(x)") + text, "utf-8"
    )
    state = torch.get_rng_state()
    assert wb.load("k.cl").at().run().ok
    assert torch.equal(torch.get_rng_state(), state)


def test_a_large_problem_is_run_whole(torch):
    for line in ("torch.softmax(x, -1)", "x.softmax(dim=-1)"):
        p = Judged("in x[4096, 600]", "out y[4096, 600]", f"expect y = {line}")
        assert p.complaint(p.x.softmax(-1)) is None


def test_an_error_is_told_in_the_references_own_terms(torch):
    with pytest.raises(InputError, match="Dimension out of range"):
        Judged(*SQUARE, expect=lambda x: x.sum(dim=5))
    with pytest.raises(InputError, match="AxisError"):
        Judged(*SQUARE, expect=lambda x: x.sum(axis=5))


SCRIPT = """
import sys
import workbench as wb
if sys.argv[1] == "absent":
    sys.modules["torch"] = None
for line in sys.argv[3:]:
    try:
        said = wb.parse(sys.argv[2].replace("torch.softmax(x, -1)", line)).at().run().status
    except wb.WorkbenchError as error:
        said = str(error).replace("\\n", " ")
    print(bool(sys.modules.get("torch")), said)
"""


def test_torch_is_imported_only_for_code_that_asks_for_it(torch, python):
    lines = "np.exp(x)", "np.exp(x).nonsense", "x.softmax(dim=1)"
    said = python("-c", SCRIPT, "present", SOFTMAX, *lines).splitlines()
    assert (said[0], said[1].split()[0], said[2]) == ("False wrong", "False", "True ok")


def test_without_torch_the_error_names_the_way_out(python):
    lines = "torch.softmax(x, -1)", "F.softmax(x, -1)", "x.softmax(dim=1)"
    said = python("-c", SCRIPT, "absent", SOFTMAX, *lines).splitlines()
    assert ["pip install torch" in line for line in said] == [True] * 3, said


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float16", "int8"])
def test_conversions_keep_the_type_and_share_memory(torch, name):
    tensor = torch.arange(6.0, requires_grad=True).reshape(2, 3).to(getattr(torch, name)).T
    array = to_numpy(tensor)
    assert (array.dtype.name, array.astype(int).tolist()) == (name, [[0, 3], [1, 4], [2, 5]])
    assert (to_torch(array).dtype, to_torch(array).data_ptr()) == (tensor.dtype, tensor.data_ptr())
    assert to_torch(array[::-1]).float().tolist() == [[2, 5], [1, 4], [0, 3]]
