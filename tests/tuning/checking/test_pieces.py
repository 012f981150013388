"""A large reference is made in pieces, and gives the verdicts of a whole one."""

import gc
import os
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.binding import buffers, scope_of
from workbench.tuning import mapped
from workbench.tuning.checking import judge as judging
from workbench.tuning.checking import recipe
from workbench.tuning.checking.expectation import CheckSettings
from workbench.tuning.checking.factors import Factor
from workbench.tuning.checking.inputs import Spec, make_input_set
from workbench.tuning.checking.judge import Judge
from workbench.tuning.checking.pieces import PiecedReference

LIMITS = {"max_mem_alloc_size": 1 << 30, "global_mem_size": 1 << 32}
LONG, ROWS = "in x[2**17]|out y[2**17]", "in x[1024, 128]|out y[1024, 128]"
PRODUCT = "in a[512, 200], b[200, 500]|out y[512, 500]"
#: The last line of each is also run in float32, as the kernel.
RIGHT = {
    "gelu": f"{LONG}|expect y = 0.5 * x * (1 + np.tanh(0.8 * (x + 0.04 * x**3)))",
    "cancelling": f"{LONG}|expect y = (x + 1000) - 1000",
    "steps": f"{LONG}|expect y = np.floor(x * 12.7 + 0.3) + x",
    "sorted": f"{LONG}|init x = np.linspace(-4, 4, 2**17)|expect y = 1 - np.cos(x)",
    "angles": f"{LONG}|expect y = x * np.cos(np.arange(x.size, dtype=x.dtype) / 300)",
    "grid": f"{ROWS}|expect i = np.meshgrid(np.arange(128, dtype=x.dtype), np.ones(1024))[0]"
    "|expect y = x * np.cos(i * 3.7)",
    "mask": f"{ROWS}|expect y = x * np.tril(np.ones((1024, 128), x.dtype))",
    "softmax": f"{ROWS}|expect e = np.exp(9 * x * x)|expect y = e / e.sum(1, keepdims=True)",
    "sums": "in x[4096, 128]|out y[4096]|expect y = x.cumsum(1)[:, -1]",
    "columns": "in x[128], a[128, 4096]|out y[4096]|expect y = x @ a",
    "stencil": "in x[2**17 + 2]|out y[2**17]|expect y = x[2:] - 2 * x[1:-1] + x[:-2]",
    "product": f"{PRODUCT}|expect y = a @ b",
    "triangle": f"{PRODUCT}|init a = np.triu(rng.random((512, 200)) - 0.5, -200)|expect y = a @ b",
    "thin": "in a[40, 500], b[600, 500]|out y[40, 600]|expect y = a @ b.T",
    "layers": "in a[1024, 150], b[150, 150]|out y[1024 * 150]|expect y = np.tanh(a @ b / 9) @ b",
    "inout": "in a[512, 200], b[200, 300]|inout y[512, 300]|expect y = 1.5 * a @ b - y / 2",
}


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(recipe, "PIECE", 1 << 14)


def posed(text, kinds=(), **settings):
    """A function that makes the judge, and what NumPy gives in the buffers' own types."""
    lines = text.split("|")
    plan = wb.parse("".join(f"#pragma wb {line}\n" for line in lines))._definition.plan
    scope, checks = scope_of(plan, LIMITS, *plan.point({})), CheckSettings(**settings)
    specs = {
        name: Spec(buffer.role, buffer.shape, np.dtype(dict(kinds).get(name, np.float32)))
        for name, buffer in buffers(scope, "in", "inout", "out").items()
    }
    input_set = make_input_set(scope, specs, checks.inputs, 0)
    names = {"np": np, **input_set.inputs}
    for line in lines:
        exec(line.removeprefix("expect ") * line.startswith("expect "), names)
    got = np.array(names["y"], specs["y"].dtype).reshape(specs["y"].shape)

    def make(scalars=(), **how):
        return Judge(scope, replace(input_set, scalars=dict(scalars)), checks, **how)

    return make, got


def is_pieced(judge):
    return isinstance(judge._references["y"], PiecedReference)


def complaint(judge, got):
    fault = judge.fault("y", got, True, True)
    return fault and fault.message


def widths(judge):
    return judge.bounds["y"].high.astype(float) - judge.bounds["y"].low


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_the_verdicts_and_the_bounds_are_a_whole_references(name, monkeypatch):
    make, got = posed(RIGHT[name])
    pieced = make()
    monkeypatch.setattr(judging, "pieced_references", lambda *_: None)
    whole = make()
    assert (is_pieced(pieced), is_pieced(whole)) == (True, False)
    assert pieced.typical["y"] == pytest.approx(whole.typical["y"], rel=0.2)
    assert 0.5 < np.median(widths(pieced) / widths(whole)) < 1.15
    assert complaint(pieced, got) is None
    place = got.size * 6 // 7
    got.flat[place] += 0.03 * max(whole.typical["y"], abs(got.flat[place]))
    said = [complaint(judge, got) for judge in (pieced, whole)]
    assert said[0].split(" ± ")[0] == said[1].split(" ± ")[0]
    assert f"; 1 of {got.size:,} elements is wrong" in said[0]
    assert np.flatnonzero(pieced.wrong("y", got)["y"]).tolist() == [place]


def test_a_small_row_is_held_to_its_own_size():
    scales = "np.where(np.arange(512)[:, None] == 333, 1e-5, 1)"
    make, got = posed(f"{PRODUCT}|init a = {scales} * rng.random((512, 200))|expect y = a @ b")
    judge = make()
    assert complaint(judge, got) is None
    got[333] = 0
    assert complaint(judge, got).startswith("y[333, ")


def test_integers_and_gathered_rows_are_exact():
    text = "in i[8192], t[100, 16]|out y[8192, 16]|expect y = t[i] * 3 + i[:, None]"
    make, got = posed(text, dict.fromkeys("ity", np.int32))
    judge = make()
    assert is_pieced(judge)
    assert complaint(judge, got) is None
    got[8191, 15] += 1
    assert complaint(judge, got).startswith("y[8191, 15] is ")


def test_ties_may_fall_any_way_along_whichever_axis_is_split(monkeypatch):
    text = "in x[2, 2048, 64]|out y[2, 2048]|init x = rng.integers(0, 9, (2, 2048, 64))"
    make, _ = posed(f"{text}|expect y = x.argmax(-1)", {"y": np.int32})
    judge = make()
    last = (63 - judge._input_set.inputs["x"][..., ::-1].argmax(-1)).astype(np.int32)
    assert (is_pieced(judge), complaint(judge, last)) == (True, None)
    monkeypatch.setattr(PiecedReference, "_look", None)  # a second time, the excuses are known
    assert judge.fault("y", last, True, False) is None


def test_a_cast_that_wraps_is_no_matter_of_width():
    kinds = dict.fromkeys("xy", np.uint32)
    make, got = posed(f"{LONG}|expect y = (x * 2654435761).astype(np.uint32) >> 8", kinds)
    judge = make()
    unwrapped = judge._input_set.inputs["x"].astype(np.uint64) * 2654435761 >> 8
    assert (is_pieced(judge), complaint(judge, got)) == (True, None)
    assert complaint(judge, unwrapped.astype(np.uint32))


@pytest.mark.parametrize("rows", [8, 40])
def test_no_one_row_says_what_is_typical(rows):
    scales = f"np.where(np.arange({rows})[:, None], 1, 1e4) * rng.random(({rows}, 16384))"
    shapes = f"in x[{rows}, 16384]|out y[{rows}, 16384]"
    make, _ = posed(f"{shapes}|init x = {scales}|expect y = x - x.mean(1, keepdims=True)")
    assert make().typical["y"] < 2


def test_the_floats_of_a_vector_argument_are_shaken():
    make, _ = posed(f"{LONG}|expect y = x", expect=lambda x, betas: x / (1 - betas[1] ** 3))
    judge = make(scalars={"betas": (0.5, 0.9999)})
    assert is_pieced(judge)
    assert np.median(widths(judge) / abs(judge.bounds["y"].expected)) > 1e-3


def test_a_narrow_output_may_not_lean():
    make, got = posed(f"{LONG}|expect y = x * 3.3", {"y": np.float16})
    exact = make().bounds["y"].expected.astype(float)
    judge = make()
    assert complaint(judge, got) is None
    wide = judge._input_set.inputs["x"].astype(float) * 3.3
    cut = np.where(abs(exact) > abs(wide), np.nextafter(got, np.float16(0)), got)
    assert "rounded towards zero" in complaint(judge, cut)


def test_a_further_case_says_nothing_of_what_overflows():
    make, got = posed(f"{LONG}|expect y = np.where(x > 0.5625, np.inf, x)")
    judge = make(usual={"y": 1.0})
    assert (is_pieced(judge), round(judge.judged_share, 2)) == (True, 0.75)
    assert complaint(judge, np.where(np.isinf(got), np.float32(7), got)) is None
    assert complaint(judge, got + 1)


@pytest.mark.parametrize(
    "expression",
    [
        "np.asarray(x) * 2",
        "x - x.mean()",
        "np.cumsum(x)",
        "x * (np.put(a := np.ones(2**17, x.dtype), 0, 2) or a)",
    ],
)
def test_what_cannot_be_taken_apart_is_made_whole(expression):
    make, _ = posed(f"{LONG}|expect y = {expression}")
    assert not is_pieced(make())


def test_a_function_is_taken_apart_too_and_its_errors_are_its_own():
    text = f"{LONG}|expect y = x * x"
    make, got = posed(text, expect=lambda x: {"y": np.square(x)})
    judge = make()
    assert (is_pieced(judge), complaint(judge, got)) == (True, None)
    with pytest.raises(wb.InputError, match="raised ValueError: operands could not be broadcast"):
        posed(text, expect=lambda x: x + x[1:])[0]()


@pytest.mark.parametrize(("error", "is_used"), [(0, True), (1e-4, False)])
def test_a_product_from_elsewhere_is_used_only_if_it_is_right(error, is_used, monkeypatch):
    (make, got), rows_made, times = posed(RIGHT["product"]), [], Factor.times

    def counted(factor, piece):
        rows_made.append(len(piece))
        return times(factor, piece)

    def multiplier(a, b):
        return nullcontext(lambda rows: a[rows].astype(float) @ b + error * (np.arange(500) == 499))

    monkeypatch.setattr(Factor, "times", counted)
    judge = make(multiplier=multiplier)
    assert (sum(rows_made) < len(got), complaint(judge, got)) == (is_used, None)


def test_no_wide_copy_is_held(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    make, got = posed("in x[2**22]|out y[2**22]|expect y = 2 * x + np.tanh(x)")
    tracemalloc.start()
    try:
        assert complaint(make(), got[::-1].copy())
        assert tracemalloc.get_traced_memory()[1] < 3 * got.nbytes
    finally:
        tracemalloc.stop()


def test_columns_keep_the_pages_that_later_ones_need(monkeypatch):
    array, released = mapped.empty((2048, 1024), np.dtype("f")), []
    monkeypatch.setattr(mapped.Mapping, "madvise", lambda *call: released.append(call[3]), False)
    mapped.release(array[:, :32], array[:64])
    assert released == [array[:64].nbytes]


def test_files_take_only_a_share_of_the_descriptors(monkeypatch):
    gc.collect()
    most = 8 * (len(mapped._mappings) + 2)
    monkeypatch.setattr(os, "sysconf", lambda _: most)
    held = [mapped.empty((2**21,), np.dtype("f")) for _ in range(4)]
    assert [mapped.mapping_of(array) is not None for array in held] == [True, True, False, False]


def test_without_room_for_files_arrays_stay_in_memory(monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(mapped, "LEAST_BYTES", 1 << 16)
    assert mapped.mapping_of(posed(RIGHT["gelu"])[0]().bounds["y"].low) is not None
    monkeypatch.setattr(os, "posix_fallocate", refuse)
    make, got = posed(RIGHT["gelu"])
    assert mapped.mapping_of((judge := make()).bounds["y"].low) is None
    assert complaint(judge, got) is None
