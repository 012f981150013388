"""Tensor maps, clusters and cooperative launches, as far as NVRTC goes without a GPU."""

import pytest

import workbench as wb
from workbench.exchange.header.declarations import Declarations
from workbench.exchange.header.sources import declare_source
from workbench.inspection.targets import device_for
from workbench.runtime.arguments import link, scalar_types
from workbench.runtime.binding import bind, obstacle, scope_of
from workbench.runtime.plan import Plan
from workbench.template.readers.c_suggestions import missing_directives
from workbench.template.space import complete

compiler = pytest.importorskip("workbench.runtime.backends.cuda.compiler")

COPY = """
#pragma wb size m = 100, n = 72
#pragma wb tune BK = 64, 32
#pragma wb in A[m, n]: float16
#pragma wb out y[m]
#pragma wb arg map_a = tensor_map(A, box=(16, BK), swizzle=128)
#pragma wb launch grid = 8, block = 32
#include <cuda.h>
#include <cuda.h>
__global__ void k(const __grid_constant__ CUtensorMap map_a, float *y) { y[0] = 0; }
"""
PLAIN = """
#pragma wb out y[8]
#pragma wb launch k: grid = (8, 3), block = 32
#include <cooperative_groups.h>
__global__ void k(float *y) { y[cooperative_groups::this_grid().thread_rank()] = 0; }
__global__ void waits(float *y) { cooperative_groups::this_grid().sync(); }
"""


def edited(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def scope(text, at=None, **knobs):
    """Of the plan as a database would give it back."""
    plan = Plan.from_json(wb.parse(text)._definition.plan.to_json())
    given = (device_for("sm_90").limits, *plan.point(at or {}))
    return scope_of(plan, *given, complete(scope_of(plan, *given), knobs))


def linked(text, at=None, architecture="SM9.0", **knobs):
    binding = bind(scope(text, at, **knobs))
    return link(binding, compiler.compile_source(binding.build, architecture))


def test_a_map_follows_sizes_and_knobs_and_is_no_scalar():
    executable = linked(COPY, {"n": 80}, BK=32)
    described = executable.calls[0].arguments[0]
    assert (*described[:5], described.itemsize) == ("A", (100, 80), (80, 1), (16, 32), 128, 2)
    assert "map_a" not in {*executable.bound.scalars, *scalar_types(executable)}
    assert wb.parse(COPY)._definition.warnings == ()


def test_the_last_map_that_holds_counts_and_scratch_gets_memory_through_it():
    more = """#pragma wb scratch S[m, 8]: int32 if m > 10
    #pragma wb arg map_a = tensor_map(S, box=(1, 8)) if n > 72
    #pragma wb launch"""
    text = edited(COPY, "#pragma wb launch", more)
    assert linked(text).scratch == {}
    executable = linked(text, {"n": 80})
    assert (executable.calls[0].arguments[0].buffer, executable.scratch) == ("S", {"S": 3200})
    assert linked(text, {"m": 10, "n": 80}).calls[0].arguments[0] == bytes(128)


def test_a_launch_gives_a_parameter_a_map_of_another_name():
    text = edited(COPY, "arg map_a", "arg rows", "block = 32", "block = 32, map_a = rows")
    assert linked(text).calls[0].arguments[0].buffer == "A"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (("(A, box", "(a, box"), "'a' is no buffer. Did you mean 'A'"),
        (("(A, box", "(A.T, box"), "last axis must stay the last"),
        (("arg map_a", "let map_a"), "A tensor map is written as"),
        (("box=(16, BK), ", ""), "needs a box"),
        (("box=", ""), "Expected NAME = VALUE"),
        (("swizzle=", "swizle="), "Did you mean 'swizzle'"),
        (("16, BK", "16, BJ"), "Unknown name 'BJ'"),
        (("arg map_a", "arg map_b"), "No kernel has a parameter 'map_b'"),
        (("arg map_a", "arg map_a = 1, map_a"), "a value that is no tensor map"),
        (("grid = 8", "grid = map_a"), "The tensor map 'map_a' has no value here"),
        (("__global__", "__kernel"), "Only CUDA C\\+\\+ or .*Triton has tensor maps"),
        ((": float16", ""), "only through a tensor map, which doesn't tell its type"),
        (("float16", "complex128"), "elements of 1, 2, 4 or 8 bytes"),
        (("n = 72", "n = 70"), "those of 'A' have 140. Pad them"),
        (("16, BK", "16, BK - 4"), "last side a multiple of 8"),
        (("swizzle=128", "swizzle=64"), "last side at most 32"),
        (("__grid_constant__ CUtensorMap ", "CUtensorMap *"), "passed by value"),
        (("__grid_constant__ CUtensorMap", "int"), "passed by value"),
        (("__grid_constant__ ", ""), "a kernel's own copy"),
        (("float *y", "float *y, short **A"), "needs one piece of memory"),
        (("#pragma wb arg", "//", "= 32", "= BK"), "'map_a' has no tensor map. Add"),
    ],
)
def test_a_wrong_map_is_refused_with_its_cause(pairs, message):
    with pytest.raises(wb.TemplateError, match=message):
        linked(edited(COPY, *pairs))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (("16, BK", "257, BK"), "a side over 256"),
        (("(16, BK)", "BK"), "one side for each axis of 'A'"),
        (("16, BK", "0, BK"), "a positive whole number"),
        (("A[m, n]", "A[1, 1, 1, 1, m, n]"), "up to 5 axes"),
        (("swizzle=128", "swizzle=16"), "must be 32, 64 or 128"),
        (("block = 32", "block = 32, cluster = 3"), "grid = (8) is not a multiple of cluster"),
        (("block = 32", "block = 32, cluster = (2, 2)"), "not a multiple of cluster = (2, 2)"),
        (("grid = 8", "grid = 32, cluster = 32"), "the limit of 16 blocks"),
        (("grid = 8, block = 32", "global = 64, cluster = 2"), "needs 'block' too"),
        (("block = 32", "block = 32, cooperative = 2"), "must be 1 or 0"),
    ],
)
def test_what_no_card_would_take_is_ruled_out_before_a_build(pairs, message):
    assert message in obstacle(scope(edited(COPY, *pairs)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cluster", "cooperative"),
    [
        ("", (), False),
        (", cluster = (2, 3, 1), cooperative = 1", (2, 3, 1), True),
        (", cluster = 4, cooperative = 2 < 1", (4,), False),
        (", cluster = (1, 1, 1)", (), False),
    ],
)
def test_a_launchs_settings_reach_its_call(settings, cluster, cooperative):
    (call,) = linked(edited(PLAIN, "block = 32", f"block = 32{settings}")).calls
    assert (call.cluster, call.cooperative) == (cluster, cooperative)


def test_a_pointer_may_still_be_called_cluster():
    text = edited(PLAIN, "block = 32", "block = 32, cluster = y", "y) { y[", "cluster) { cluster[")
    (call,) = linked(text).calls
    assert (call.cluster, call.arguments) == ((), ("y",))


def test_a_barrier_across_the_grid_makes_its_launch_cooperative():
    text = edited(PLAIN, "launch k:", "launch waits:")
    texts = PLAIN, text, edited(text, "block = 32", "block = 32, cooperative = 0")
    assert [linked(each).calls[0].cooperative for each in texts] == [False, True, False]
    with pytest.raises(wb.InputError, match=r"uses a barrier across the grid .* bundle"):
        declare_source(Declarations(), "waits", wb.parse(text)._definition.plan, "")


def test_older_cards_and_opencl_refuse_by_name(cpu):
    with pytest.raises(wb.TemplateError, match=r"Tensor maps need sm_90 .* this GPU is sm_89"):
        linked(COPY, architecture="SM8.9")
    with pytest.raises(wb.TemplateError, match="Clusters need sm_90"):
        linked(edited(PLAIN, "32", "32, cluster = 2"), architecture="SM8.0")
    portable = """#include <workbench/portable.h>
    #pragma wb out y[8]
    #pragma wb launch grid = 8, block = 1, cluster = 2
    __kernel void k(__global float *y) {}"""
    assert linked(portable).calls[0].cluster == (2,)
    trial = wb.parse(portable).at(device=cpu).run()
    assert (trial.status, "OpenCL has no clusters" in trial.message) == ("launch_error", True)


def test_a_missing_map_is_among_the_suggested_directives():
    bare = wb.parse(COPY[COPY.index("#include") :])._definition
    suggested = missing_directives(bare, linked(COPY).compiled.kernels)
    assert "arg map_a = tensor_map(BUFFER, box=" in suggested


@pytest.mark.parametrize(
    ("name", "at", "knobs", "kernels"),
    [
        ("mma_gemm", {"m": 4096, "n": 4096}, {"PAIR": "stacked"}, "hopper_gemm"),
        (
            "mma_gemm",
            {"T": "bfloat16", "TRANS_B": "yes"},
            {"WAVES_M": 3, "WAVE_N": 96, "FILL": 0},
            "hopper_gemm",
        ),
        ("mma_gemm", {"TRANS_A": "yes", "m": 13}, {}, "pad hopper_gemm add_slices"),
        ("mx_flatmm", {"m": 512, "n": 8192}, {}, "decode_rows hopper_flatmm"),
        ("mx_flatmm", {"B_DATA_TYPE": "FP6"}, {}, "decode_rows hopper_flatmm add_slices"),
    ],
)
def test_the_built_ins_build_without_spills_or_waits_between_products(name, at, knobs, kernels):
    executable = linked(wb.load(name).text, at, **knobs)
    assert [call.kernel for call in executable.calls] == kernels.split()
    assert executable.local_bytes <= device_for("sm_90").limits["local_mem_size"]
    assert executable.compiled.resources["spills"] == 0
    assert "Performance Loss" not in executable.compiled.log


def test_a_map_of_the_first_columns_keeps_the_rows_distance():
    (call,) = linked(edited(COPY, "swizzle=", "columns=n - 3, swizzle=")).calls
    assert (call.arguments[0].shape[1], call.arguments[0].strides) == (69, (72, 1))
    with pytest.raises(wb.TemplateError, match="columns = 73 is more than the rows of 'A' have"):
        linked(edited(COPY, "swizzle=", "columns=n + 1, swizzle="))
