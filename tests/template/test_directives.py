"""What each directive means, up to the source and launches that a device would be given."""

import pytest

import workbench as wb
from workbench.runtime.binding import bind, obstacle, scope_of, work
from workbench.runtime.plan import Plan
from workbench.template.space import complete, space_of

KERNEL = "kernel void k(int n, int lda, float alpha, global float *y) { WG; TILE; MODE; }\n"
LIMITS = {"max_work_group_size": 256, "is_gpu": 0}


def parse(*lines, code=KERNEL):
    return wb.parse("".join(f"#pragma wb {line}\n" for line in lines) + code)


def scope(*lines, code=KERNEL, at=None, **knobs):
    plan = parse(*lines, code=code)._definition.plan
    assert Plan.from_json(plan.to_json()) == plan
    base = scope_of(plan, LIMITS, *plan.point(at or {}))
    return scope_of(plan, LIMITS, base, complete(base, knobs))


def space(*lines, at=None):
    plan = parse(*lines)._definition.plan
    return space_of(scope_of(plan, LIMITS, *plan.point(at or {})))


def test_sizes_options_and_knobs_list_their_default_first():
    template = parse(
        "size m = 8, n = 2 * m",
        "option P = 64, 32",
        "tune WG = 4, -1..1, 0x10, 4",
        "tune MODE = fast, unsigned int, 0.5f",
    )
    assert template.name == "k"
    assert template.sizes == {"m": 8, "n": 16}
    assert template.options == {"P": (64, 32)}
    assert template.knobs == {"WG": (4, -1, 0, 1, 16), "MODE": ("fast", "unsigned int", "0.5f")}


@pytest.mark.parametrize(("own", "default"), [("128", 128), ("(128)", 128), ("7", 64)])
def test_the_sources_own_default_counts_if_it_is_listed(own, default):
    code = f"#ifndef WG\n#define WG {own}\n#endif\n{KERNEL}"
    assert parse("tune WG = 64, 128", code=code).knobs["WG"][0] == default


def test_a_leading_default_of_one_is_no_include_guard():
    template = wb.parse(f"#ifndef WG\n#define WG 1\n#endif\n#pragma wb tune WG = 4, 1\n{KERNEL}")
    assert template.knobs == {"WG": (1, 4)}


def test_values_reach_the_source_as_macros_and_placeholders():
    lines = ("size n = 9", "option P = 32, 64", "tune WG = 2, 4", "let TILE = cdiv(n, WG) % 2")
    code = "float@WG@ a[TILE + WG]; int b = @TILE@ + @P@; // @someone@\n"
    source = bind(scope(*lines, code=code, at={"P": 64}, WG=4)).build.source
    assert source.startswith("#define P 64\n#define WG 4\n#define TILE 1\n")
    assert source.endswith("float4 a[TILE + WG]; int b = 1 + 64; // @someone@\n")


@pytest.mark.parametrize(("code", "builds"), [("int n;", 1), ("int a[@n@];", 2)])
def test_a_size_changes_the_build_only_through_a_placeholder(code, builds):
    assert len({bind(scope("size n = 1", code=code, at={"n": n})).build for n in (3, 5)}) == builds


def test_buffers_types_arguments_and_work():
    found = scope(
        "size m = 3, n = 5",
        "in A[m, n]: bfloat16, x[n]",
        "out y[m]",
        "inout z[m + 1]",
        "scratch t[cdiv(n, 2)]",
        "type real = complex64",
        "arg lda = m, alpha = 1.5",
        "flops 2 * m * n",
        "bytes 7",
        "flags -cl-mad-enable -DM=@m@",
    )
    binding = bind(found)
    assert {name: buffer[:3] for name, buffer in binding.buffers.items()} == {
        "A": ("in", (3, 5), "bfloat16"),
        "x": ("in", (5,), ""),
        "y": ("out", (3,), ""),
        "z": ("inout", (4,), ""),
        "t": ("scratch", (3,), ""),
    }
    assert binding.types == {"real": "complex64"}
    assert binding.scalars == {"m": 3, "n": 5, "lda": 3, "alpha": 1.5}
    assert binding.build.flags == ("-cl-mad-enable", "-DM=3")
    assert (work(found, "flops"), work(found, "bytes")) == (30, 7)


def test_work_must_be_a_number():
    with pytest.raises(wb.TemplateError, match="<text>:2:"):
        work(scope("tune MODE = fast", "flops MODE"), "flops")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("global = n", ("", (64,), None)),
        ("k: global = n, local = 8", ("k", (64,), (8,))),
        ("global = (n, 4), local = (8, 2)", ("", (64, 4), (8, 2))),
        ("global = n, 4, 2, local = 8", ("", (64, 4, 2), (8, 1, 1))),
        ("grid = (2, 3), block = (8, 4)", ("", (16, 12), (8, 4))),
        ("global = n / 2, \\\n    local = /* a warp */ 32", ("", (32,), (32,))),
    ],
)
def test_launch_geometry(line, expected):
    assert [launch[:3] for launch in bind(scope("size n = 64", f"launch {line}")).launches] == [
        expected
    ]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("launch global = 512, local = 512", "limit of 256"),
        ("launch global = 100, local = 64", "not a multiple"),
        ("launch global = 5 / 2", "whole number"),
        ("launch global = 4 if is_gpu", "No launch"),
        ("require WG > 4", "require WG > 4 fails with WG=4"),
    ],
)
def test_what_cannot_launch_says_why(line, reason):
    assert reason in obstacle(scope("tune WG = 4", line))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("n // 4", 16),
        ("n//4", 16),
        ("n // WG", 8),
        ("n // (WG * 2)", 4),
        ("n // WG ^ 1", 9),
        ("n // WG == 8", 1),
        ("n // 4 // 2", 8),
        ("n // min(WG, 2)", 32),
        ("n // 4 if WG > 1", 16),
        ("cdiv(n // 4, 3)", 6),
        ("n // WG // per group, if it's even", 8),
        ("n  // elements", 64),
        ("n // all elements", 64),
        ("n // 4 bytes each", 64),
        ("n // n is the length", 64),
        ("n // n = the length", 64),
        ("n  // 4", 64),
        ("n /* // 2 */", 64),
    ],
)
def test_two_slashes_divide_or_start_a_comment(text, value):
    assert scope("size n = 64", "tune WG = 8", f"let TILE = {text}")["TILE"] == value


@pytest.mark.parametrize("comment", ["y = A x", "n", "(the result)", "n, in floats", "1-D"])
def test_after_a_shape_or_a_list_two_slashes_are_a_comment(comment):
    found = scope("size n = 8", f"tune WG = 4, 2 // {comment}", f"out y[n // 2] // {comment}")
    assert bind(found).buffers["y"].shape == (4,)
    assert found.choices("WG") == (4, 2)


@pytest.mark.parametrize(("p", "tile", "buffers", "launches"), [(1, 4, "y", 1), (2, 8, "yb", 2)])
def test_any_directive_may_be_conditional(p, tile, buffers, launches):
    found = scope(
        "option P = 1, 2",
        "size n = 4",
        "size n = 8 if P == 2",
        "let TILE = 4 if P == 1 else 0",
        "let TILE = 8 if P == 2",
        "out y[n]",
        "in b[n] if P == 2",
        "arg lda = 1",
        "arg lda = 2 if P == 2",
        "launch global = n",
        "launch global = 1 if P == 2 && !is_gpu",
        "require n == 8 if P == 2",
        at={"P": p},
    )
    binding = bind(found)
    assert (found["TILE"], "".join(binding.buffers), len(binding.launches)) == (
        tile,
        buffers,
        launches,
    )
    assert binding.scalars == {"P": p, "n": 4 * p, "lda": p}
    assert obstacle(found) is None


def test_constraints_read_knobs_sizes_options_and_device_limits():
    found = space(
        "size n = 12",
        "option P = 1, 2",
        "tune WG = 64, 256, 512",
        "tune TILE = 1..5",
        "let MODE = TILE * P",
        "require WG <= max_work_group_size, n % MODE == 0",
        at={"P": 2},
    )
    assert sorted(map(found.key, found)) == [(wg, t) for wg in (64, 256) for t in (1, 2, 3)]


def test_a_conditional_knob_keeps_its_default_where_it_does_not_apply():
    found = space("tune MODE = plain, tiled", "tune TILE = 2, 4 if MODE == tiled")
    assert sorted(map(found.key, found)) == [("plain", 2), ("tiled", 2), ("tiled", 4)]


def test_a_division_by_zero_rules_out_only_its_own_configuration():
    assert list(space("tune WG = 0..2", "require 3 % WG == 0")) == [{"WG": 1}]


def test_a_huge_space_is_never_listed():
    found = space("tune WG = 1..9999", "tune TILE = 1..9999", "require TILE > WG")
    assert found.listing(100) is None
    assert found.nearest_to_default() == {"WG": 1, "TILE": 2}


@pytest.mark.parametrize(
    ("line", "marked", "reason"),
    [
        ("tuen WG = 1", "tuen", "Did you mean 'tune'"),
        ("require TILE > 0 && TILLE > 1", "TILLE", "Did you mean 'TILE'"),
        ("launch global = rows // TILLE", "TILLE", "Did you mean 'TILE'"),
        ("in x[rowz]", "rowz", "Did you mean 'rows'"),
        ("in x[rows]: flaot32", "flaot32", "Did you mean 'float32'"),
        ("arg alhpa = 1", "alhpa", "Did you mean 'alpha'"),
        ("expect yy = 1", "yy", "Did you mean 'y'"),
        ("expect y = np.ones(rowz)", "rowz", "Did you mean 'rows'"),
        ("launch globl = 4", "globl", "'globl' misspelt"),
        ("launch grid = 4", "grid", "needs 'block'"),
        ("tune WG = 5..1", "5..1", "no rising range"),
        ("tune WG = 1, MODE = 2", "MODE", "a line of its own"),
        ("tune TILE = 3", "TILE", "twice"),
        ("option rows = 3", "rows", "already declared"),
        ("let A = A + 1", "A =", "itself"),
        ("size k = TILE", "TILE", "only on earlier sizes"),
        ("in x[TILE]", "x[", "same problem"),
        ("require open('f')", "open", "only arithmetic"),
        ("in x", "x", "a name and a shape"),
    ],
)
def test_an_error_points_at_its_cause(line, marked, reason):
    with pytest.raises(wb.TemplateError, match=reason) as caught:
        parse("size rows = 4", "tune TILE = 1, 2", "out y[rows]", line)
    assert caught.value.where == ("<text>", 4, f"#pragma wb {line}".index(marked) + 1)


@pytest.mark.parametrize(
    ("code", "where", "reason"),
    [
        ("int a = @WGG@;", (2, 9), "Did you mean 'WG'"),
        ("#if A\n  #pragma wb size n = 1\n#endif", (3, 3), "if CONDITION"),
    ],
)
def test_source_that_contradicts_the_directives(code, where, reason):
    with pytest.raises(wb.TemplateError, match=reason) as caught:
        parse("tune WG = 1, 2", code=code)
    assert caught.value.where[1:] == where


def test_an_unused_knob_is_a_warning():
    with pytest.warns(wb.TemplateWarning, match="<text>:1:17: .* TILES is never used.*'TILE'"):
        parse("tune TILES = 1, 2", code=f"// TILES\n{KERNEL}")


@pytest.mark.filterwarnings("error")
def test_a_knob_is_used_by_a_launch_or_through_a_constant():
    template = parse("tune A = 1, 2", "tune B = 1, 2", "let TILE = B", "launch global = A")
    assert list(template.knobs) == ["A", "B"]
