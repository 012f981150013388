"""Problems from traces of torch's profiler. These are written here, as the profiler writes them."""

import gzip
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.api.settings import Settings
from workbench.api.sweeps import shapes
from workbench.api.sweeps.budgets import dealt_evals
from workbench.api.sweeps.schedule import schedule
from workbench.api.sweeps.traces import events
from workbench.widgets.sweep_summary import of_sweep

LADDER = Path(__file__).with_name("ladder.cl")
GEMM = wb.load("gemm")


def template(name, *lines, parameters="__global float *x, __global float *y"):
    text = "".join(f"#pragma wb {line}\n" for line in (*lines, "launch global = 1"))
    return wb.parse(f"{text}__kernel void k({parameters}) {{}}", name=name)


def rows(name, *more):
    return template(name, "size rows = 4, cols = 8", "in x[rows, cols]", "out y[rows, cols]", *more)


def flat(name, *more):
    return template(name, "size n = 4", "in x[n]", "out y[n]", *more)


def op(name, *inputs, us=10, inside=(), dtype="float", strides=None, kernel_us=None):
    """A list is a tensor's shape, a string a scalar's text, and None an input that was left out."""
    kinds = [dtype if isinstance(i, list) else "" if i is None else "Scalar" for i in inputs]
    args = {
        "Input Dims": [each if isinstance(each, list) else [] for each in inputs],
        "Input type": kinds,
        "Concrete Inputs": [each if isinstance(each, str) else "" for each in inputs],
    } | ({"Input Strides": strides} if strides else {})
    return name if "::" in name else f"aten::{name}", args, us, inside, kernel_us


def events_of(ops, linked_by="External id"):
    found = []

    def add(category, name, ts, dur, args, tid=7):
        place = {"pid": 1, "tid": tid, "ts": ts, "dur": dur}
        found.append({"ph": "X", "cat": category, "name": name, **place, "args": args})

    def lay_out(ops, ts):
        for name, args, us, inside, kernel_us in ops:
            add("cpu_op", name, ts, us, args | {"External id": (own := len(found) + 1)})
            if kernel_us is not None and linked_by == "External id":
                add("kernel", "k", 10**6, kernel_us, {"External id": own}, tid=0)
            elif kernel_us is not None:  # with the number of another operator
                ids = dict.fromkeys(
                    ("External id", "correlation"), max(own - 3, 1) + 99 * (own < 2)
                )
                add("cuda_runtime", "launch", ts + us - 0.5, 0.25, ids)
                add("kernel", "k", 10**6, kernel_us, ids, tid=0)
            lay_out(inside, ts)
            ts += us

    lay_out(ops, 7873635307484.21)
    return found


def write(*ops, file="trace.json", **how):
    text = json.dumps({"schemaVersion": 1, "traceEvents": events_of(ops, **how)}, indent=1)
    Path(file).write_bytes(gzip.compress(text.encode()) if file.endswith("gz") else text.encode())
    return file


def read(template, file, operator=None, **grid):
    plan = template._definition.plan
    points, workload = shapes.weighed_points(plan, grid, file, template.name, operator)
    return [(*point.options.values(), *point.sizes.values()) for point in points], workload


def problems(template, *ops, **given):
    return read(template, write(*ops), **given)[0]


def linear(m, n, k, us=10, **more):
    inner = op("addmm", [n], [m, k], [k, n], "1", "1", us=us, **more)
    inside = [op("t", [n, k], us=1), inner]
    return op("linear", [2, m // 2, k], [n, k], [n], us=us + 2, inside=inside)


@pytest.mark.parametrize("file", ["trace.json", "host_1.pt.trace.json", "trace.json.gz", "trace"])
def test_nested_operators_count_once_and_the_heaviest_comes_first(file):
    ops = linear(16, 48, 32), op("mm", [8, 4], [4, 2], us=80), linear(16, 48, 32), op("relu", [9])
    found, workload = read(GEMM, write(*ops, file=file))
    assert found == [("float", "no", "no", 8, 2, 4), ("float", "no", "yes", 16, 48, 32)]
    assert workload.weights == [(1, 0.8), (2, 0.2)]
    assert "3 calls of aten::linear, aten::mm and aten::addmm, chosen" in workload.summary()[0]


def test_the_order_of_events_and_their_threads():
    listed = events_of([linear(16, 48, 32)])
    listed += [event | {"tid": 8} for event in events_of([op("mm", [8, 4], [4, 2], us=5)])]
    Path("bare.json").write_text(json.dumps(listed[::-1]))
    assert [weight.calls for weight in read(GEMM, "bare.json")[1].weights] == [1, 1]


@pytest.mark.parametrize("linked_by", ["External id", "correlation"])
def test_on_a_gpu_the_time_is_that_of_the_kernels(linked_by):
    cheap = op("softmax", [4, 8], "-1", us=900, inside=[op("_softmax", [4, 8], "-1", kernel_us=10)])
    dear = op("softmax", [2, 64], "-1", inside=[op("exp", [2, 64], us=4, kernel_us=20)])
    other = op("relu", [5], kernel_us=50)
    found, workload = read(rows("softmax"), write(cheap, dear, dear, other, linked_by=linked_by))
    assert (found, workload.weights) == ([(2, 64), (4, 8)], [(2, 0.8), (1, 0.2)])
    assert (workload.clock, workload.share) == ("device", 0.5)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (op("mm", [8, 8], [8, 8], strides=[[8, 1], [1, 8]]), ("float", "no", "yes", 8, 8, 8)),
        (op("mm", [2, 4], [4, 8], strides=[[1, 2], [8, 1]]), ("float", "yes", "no", 2, 8, 4)),
        (op("linear", [3, 5, 4], [8, 4], None), ("float", "no", "yes", 15, 8, 4)),
        (op("matmul", [3, 5, 4], [4, 8], dtype="c10::Half"), ("half", "no", "no", 15, 8, 4)),
        (op("addmm", [2, 8], [2, 4], [4, 8], dtype="double"), ("double", "no", "no", 2, 8, 4)),
        (op("mv", [2, 4], [4], dtype="c10::complex<float>"), ("complex64", "no", "no", 2, 1, 4)),
        (op("bmm", [1, 2, 4], [1, 4, 8]), ("float", "no", "no", 2, 8, 4)),
    ],
)
def test_layouts_and_types_choose_options(call, problem):
    assert problems(GEMM, call) == [problem]


@pytest.mark.parametrize(
    "buffers",
    [
        "A[m, k], B[k, n]",
        "A[m, k], B[n, k]",
        "A[k, m], B[k, n]",
        "bias[n], B[k, n], A[m, k]",
        "A[m * k], B[k * n]",
    ],
)
@pytest.mark.parametrize("name", ["k", "my_sgemm2"])
def test_a_product_has_its_sizes_however_the_template_stores_it(buffers, name):
    own = template(name, "size m = 1, n = 1, k = 1", f"in {buffers}", "out C[m, n]")
    assert problems(own, linear(16, 48, 32), op("add", [8, 8], [8, 8])) == [(16, 48, 32)]


def test_products_with_a_vector_a_batch_or_packed_buffers():
    calls = (
        op("mv", [8, 4], [4], us=30),
        op("linear", [1, 1, 4], [6, 4]),
        op("bmm", [3, 2, 4], [3, 4, 8]),
    )
    assert problems(wb.load("gemv"), *calls) == [("float", "row", "no", m, 4) for m in (8, 6)]
    lines = "size b = 1, m = 1, n = 1, k = 1", "in A[b, m, k], B[b, k, n]", "out C[b, m, n]"
    assert problems(template("k", *lines), *calls) == [(3, 2, 8, 4)]
    packed = problems(wb.load("mx_flatmm"), linear(16, 48, 64), operator="linear")
    assert packed[0][-3:] == (16, 48, 64)


def test_leading_axes_fold_and_weights_are_optional():
    calls = (
        op("layer_norm", [2, 3, 8], "[8]", [8], [8], "1e-05", us=30),
        op("layer_norm", [2, 3, 8], "[3, 8]", None, None, "1e-05", us=20),
        op("native_layer_norm", [8], "[8]", None, [8], "1e-05"),
    )
    for own in (
        rows("LayerNorm"),
        rows("k", "in gain[cols]"),
        rows("tune_layer_norm", "in gain[cols], bias[cols]"),
        template("layernorm", "size r = 1, c = 1", "in w[c], x[r, c]", "out y[r, c]"),
        template("layernorm", "size r = 1, c = 1", "in w[c], x[r * c]", "out y[r * c]"),
    ):
        assert problems(own, *calls) == [(6, 8), (2, 24), (1, 8)]
    assert problems(flat("gelu"), op("gelu", [2, 3, 8], None), op("relu", [5])) == [(48,)]


def test_a_custom_operator_goes_before_torchs_and_may_take_its_outputs():
    own = op("lib::softmax", [4, 6], "0.5", inside=[op("softmax", [24], "0", us=5)])
    assert problems(rows("softmax"), own, op("softmax", [9, 9], "1")) == [(4, 6)]
    gated = template("silu_and_mul", "size t = 1, d = 1", "in x[t, 2 * d]", "out y[t, d]")
    assert problems(gated, op("_C::silu_and_mul", [4, 8], [4, 16]), op("silu", [2, 2])) == [(4, 8)]
    bgmv = op("workbench::bgmv", [5, 16], [5, 64], [3, 2, 16, 64], [5])
    bgmv[1]["Input type"] = [*["c10::BFloat16"] * 3, "long int"]
    assert problems(wb.load("bgmv"), bgmv) == [("bfloat16", 5, 64, 16, 16, 3, 2)]


def test_a_size_may_come_from_the_result():
    own = template("top_k", "size rows = 1, n = 1, k = 1", "in x[rows, n]", "out y[rows, k]")
    assert problems(own, op("topk", [2, 3, 50], "5", "-1")) == [(6, 50, 5)]


def test_without_a_telling_name_the_buffers_choose():
    relu = op("relu", [4, 8], us=30, inside=[op("clamp_min", [4, 8], "0")])
    others = op("view", [4, 8], "[32]"), op("add", [4, 8], [4, 8], "1"), linear(16, 48, 32, us=38)
    found, workload = read(rows("k"), write(relu, *others, op("any", [4, 8], dtype="bool")))
    assert (found, workload.operators) == ([(4, 8)], ["aten::relu"])
    file = write(relu, op("softmax", [2, 8], "1"), *others)
    with pytest.raises(wb.InputError, match=r"relu \(30.0%.*softmax \(10.0%.*--operator NAME"):
        read(rows("k"), file)
    for name in ("softmax", "aten::softmax"):
        assert read(rows("k"), file, name)[0] == [(2, 8)]
    assert read(rows("k"), file, "softmax, relu")[0] == [(4, 8), (2, 8)]
    with pytest.raises(wb.InputError, match=r"no operator 'gelu'\. It has .*aten::relu"):
        read(rows("k"), file, "gelu")
    with pytest.raises(wb.InputError, match=r"no aten::rms_norm or its like\. It has aten::relu"):
        read(rows("rmsnorm"), file)


def test_the_size_of_the_result_tells_a_reduction_from_an_activation():
    calls = op("gelu", [4, 8], None), op("sum", [2, 3, 8], "[-1]", "False", None)
    reducing = template("k", "size rows = 1, n = 1", "in x[rows, n]", "out y[rows]")
    assert (problems(reducing, *calls), problems(rows("k"), *calls)) == ([(6, 8)], [(4, 8)])


@pytest.mark.filterwarnings("ignore:.*V is never used")
def test_calls_that_give_no_problem_are_counted():
    own = rows("softmax", "tune V = 4, 2", "require cols % V == 0, rows < 100")
    unfit = [([4, 7], "1"), ([4, 7], "-1"), ([100, 8], "1"), ([4, 8], "0"), ([0, 8], "1")]
    calls = [op("softmax", *inputs) for inputs in unfit]
    found, workload = read(own, write(op("softmax", [4, 6], "1", us=50), *calls))
    assert found == [(4, 6)]
    assert {each.reason: each.calls for each in workload.skipped} == {
        "that 'require cols % V == 0' excludes": 2,
        "that 'require rows < 100' excludes": 1,
        "along another axis than the last": 1,
        "with an empty tensor": 1,
    }
    assert "such as aten::softmax([4, 7]): 20.0% of the time." in workload.summary()[1]
    with pytest.raises(wb.InputError, match=r"No call of aten::softmax.*Skipped 2 calls"):
        problems(own, *calls)
    with pytest.raises(wb.InputError, match="1 call whose shapes don't fit"):
        problems(rows("scale", "in w[cols]"), op("lib::scale", [4, 8], [9]))


def test_another_type_is_skipped_unless_there_is_no_other():
    brain, single = op("mm", [2, 4], [4, 8], dtype="c10::BFloat16"), op("mm", [3, 4], [4, 8])
    found, workload = read(GEMM, write(brain, single))
    assert (len(found), workload.skipped[0].reason[:11]) == (1, "in bfloat16")
    assert [each[0] for each in read(GEMM, "trace.json", T="half")[0]] == ["half", "half"]
    found, workload = read(wb.load("mma_gemm"), write(single))
    assert found == [("half", "no", "no", 3, 8, 4)]
    assert "has float32, but" in workload.summary()[1]


def test_an_option_follows_only_the_buffers_that_have_its_type():
    lines = "option ACC = float, double", "option T = float, double", "size n = 1", "in x[n]"
    own = template("relu", *lines, "out y[n]", parameters="__global const T *x, __global ACC *y")
    assert problems(own, op("relu", [8], dtype="double")) == [("float", "double", 8)]


def test_given_values_combine_with_the_trace():
    found, workload = read(GEMM, write(linear(16, 48, 32)), m="1,2", TRANS_B="no")
    assert found == [("float", "no", "no", m, 48, 32) for m in (1, 2)]
    assert workload.weights == [(1, 0.5), (1, 0.5)]
    assert "values of m replace" in workload.summary()[-1]
    own = template("relu", "size a = 1, b = 1, c = 1", "in x[a + b]", "out y[a + b]")
    found, workload = read(own, write(op("relu", [10])), b=[3, 4])
    assert found == [(7, 3, 1), (6, 4, 1)]
    assert "No shape tells c," in workload.summary()[-1]
    with pytest.raises(wb.InputError, match="Unknown size or option 'z'"):
        read(own, "trace.json", z=1)
    with pytest.raises(wb.InputError, match="T=int is not one of"):
        read(GEMM, "trace.json", T="int")


def test_of_too_many_problems_the_heaviest_are_kept(monkeypatch):
    monkeypatch.setattr(shapes, "MOST_PROBLEMS", 2)
    found, workload = read(flat("relu"), write(*(op("relu", [n], us=n) for n in range(1, 6))))
    assert (found, workload.skipped[0].calls) == ([(5,), (4,)], 3)


def test_events_may_straddle_the_pieces_that_are_read(monkeypatch):
    file = write(*(op("relu", [n]) for n in range(1, 30)))
    whole = list(events.events_in(Path(file)))
    monkeypatch.setattr(events, "_PIECE", 7)
    assert (
        list(events.events_in(Path(file)))
        == whole
        == json.loads(Path(file).read_text())["traceEvents"]
    )


@pytest.mark.parametrize("file", ["trace.json", "trace.json.gz"])
def test_files_that_are_cut_off_or_too_large(file, monkeypatch):
    data = Path(write(*[op("relu", [8])] * 9, file=file)).read_bytes()
    Path(file).write_bytes(data[:-30])
    with pytest.raises(wb.InputError, match="damaged or cut off"):
        read(flat("relu"), file)
    Path(file).write_bytes(data)
    monkeypatch.setattr(events, "MOST_BYTES", 1000)
    with pytest.raises(wb.InputError, match="the limit for a trace"):
        read(flat("relu"), file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"args": {"External id": 1}}, "no shapes.*record_shapes=True"),
        ({"cat": "kernel"}, "no operators.*record_shapes=True"),
        ({"ts": None}, "an event that torch's profiler doesn't write"),
        ({"args": {"Input Dims": [["x"], 3, [-1]], "Input type": 4}}, "without a tensor"),
    ],
)
def test_traces_that_tell_no_shapes(change, message):
    listed = [event | change for event in events_of([op("relu", [8])])]
    Path("trace.json").write_text(json.dumps({"traceEvents": listed}))
    with pytest.raises(wb.InputError, match=message):
        read(flat("relu"), "trace.json")


def test_an_operator_needs_a_trace():
    with pytest.raises(wb.InputError, match="chosen from a trace"):
        read(flat("relu"), [{"n": 4}], "relu")


@given(
    st.lists(st.integers(0, 10**6), min_size=1).filter(any), st.integers(1, 99), st.integers(1, 999)
)
def test_the_heavier_get_more_of_the_same_total(times, even, most):
    shares = sorted((time / sum(times) for time in times), reverse=True)
    dealt = dealt_evals(shares, even * len(shares), even, most)
    assert dealt == sorted(dealt, reverse=True)
    assert sum(dealt) <= even * len(shares)
    assert min(even, most, 2 if even < 4 else 3) <= dealt[-1] <= dealt[0] <= most
    assert dealt[0] >= min(even, most)


def test_budgets_follow_the_shares():
    file = write(*(op("mm", [m, 4], [4, 8], us=us) for m, us in ((8, 2), (9, 90), (10, 8))))
    points, workload = shapes.weighed_points(GEMM._definition.plan, {}, file, "gemm", None)

    def budgets(kind, evals=None, seconds=None):
        even = schedule(points, Settings(evals, seconds, None, 0, None, None), None)
        tasks = list(even.weighed(workload, GEMM.knobs).changed(fresh=False))
        assert [task.point.sizes["m"] for task in tasks] == [9, 10, 8]
        own = [getattr(task.settings, kind) for task in tasks]
        assert sum(own) == pytest.approx(sum(getattr(task.settings, kind) for task in even))
        return own

    assert budgets("evals", evals=20) == [46, 9, 5]
    assert budgets("evals") == [100, 13, 7]
    assert budgets("seconds", seconds=10) == pytest.approx([18.5, 6.2, 5.3])
    assert budgets("seconds", seconds=math.inf) == [math.inf] * 3


@pytest.mark.slow
def test_a_sweep_reports_the_shares_and_resumes(python):
    sizes = ((64, 5), (128, 45), (128, 45), (192, 5), (13, 25))
    file = write(*(op("lib::ladder", [n], us=us) for n, us in sizes))
    settings = {"shapes": file, "evals": 4, "cache": "hot", "progress": False}
    sweep = wb.load(LADDER).sweep(**settings)
    frame = sweep.to_pandas()
    assert (list(frame.n), list(frame.trials)) == ([128, 64, 192], [6, 3, 3])
    assert (list(frame.calls), list(frame.share)) == ([2, 1, 1], [0.9, 0.05, 0.05])
    data = json.loads(json.dumps(sweep.to_dict()))
    assert (data["results"][0]["calls"], data["results"][0]["share"]) == (2, 0.9)
    assert (data["trace"]["operators"], data["trace"]["skipped"][0]["calls"]) == (
        ["lib::ladder"],
        1,
    )
    assert "90.0%" in of_sweep(sweep).body
    assert {(r.state, r.calls) for r in sweep.resume().results} == {("reused", 2), ("reused", 1)}
    flags = "--shapes", file, "--operator", "ladder", "--evals", "4", "--cache", "hot"
    text = python("-m", "workbench", "sweep", str(LADDER), *flags)
    for part in ("Share", "90.0%", "3 from the database", "4 calls of lib::ladder", "Skipped 1"):
        assert part in text


def test_compare_and_crossover_take_a_trace_and_say_what_they_took():
    from workbench.api.crossovers.request import ladder

    file = write(op("lib::ladder", [128], us=20), op("lib::ladder", [64]))
    with pytest.warns(UserWarning, match="2 calls of lib::ladder"):
        points = ladder(wb.load(LADDER)._definition.plan, "n", {}, file, "ladder")
    assert [point.sizes["n"] for point in points] == [64, 128]
    with pytest.warns(UserWarning, match="2 calls of lib::ladder"):
        compared = wb.compare(LADDER, LADDER, shapes=file, cache="hot")
    assert [row.sizes["n"] for row in compared.rows] == [128, 64]
