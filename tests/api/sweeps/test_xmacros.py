import pytest

import workbench as wb
from workbench.api.sweeps.shapes import points_of


def sizes(template, path):
    return [point.sizes for point in points_of(wb.load(template)._definition.plan, {}, path)]


def test_punicas_header_gives_each_pair_in_both_directions(shared):
    found = {(s["feat_in"], s["feat_out"]) for s in sizes("bgmv", shared / "inputs/bgmv_config.h")}
    assert len(found) == 670
    assert found == {(b, a) for a, b in found}
    assert {(8, 256), (128, 128512)} <= found
    assert {min(pair) for pair in found} == {8, 16, 32, 64, 128}


def test_numbers_fill_the_first_sizes(tmp_path):
    (path := tmp_path / "shapes.h").write_text(
        "#define WIDE 0x100\n"
        "#define ROW(g, m) g(float, m, 7u) /* g(float, 0, 0) */ \\\n g(unsigned int, m, WIDE)\n"
        "#define ALL(f) ROW(f, 1) ROW(f, 2)\n"
        "#define SQUARE(x) ((x) * (x))\n"
    )
    assert [(s["m"], s["n"]) for s in sizes("gemv", path)] == [(1, 7), (1, 256), (2, 7), (2, 256)]


def test_constants_octal_and_disabled_lists_are_read_as_c_reads_them(tmp_path):
    (path := tmp_path / "shapes.h").write_text(
        "#define WIDE HIDDEN\n#define HIDDEN (256)\n#define WRAP(x) x\n"
        "#if 0\n#ifdef X\n#else\n#endif\n#define ALL(f) f(9, 9)\n"
        "#else\n#define ALL(f) WRAP(f(WIDE, 010))\n#endif\n"
    )
    assert [(s["m"], s["n"]) for s in sizes("gemv", path)] == [(256, 8)]


@pytest.mark.parametrize(
    "text",
    [
        "#define BIG 0\n#if BIG\n#define L(f) f(9, 9)\n#else\n#define L(f) f(3, 4)\n#endif",
        "#ifndef GUARD\n#define GUARD\n#ifdef ELSEWHERE\n#define L(f) f(3, 4)\n#endif\n#endif",
        "#define N_2x2 4\n#define ROW(f, s) f(3, N_ ## s)\n#define L(f) ROW(f, 2x2)",
        "#define ROW(f, ...) f(__VA_ARGS__)\n#define L(f) ROW(f, std::byte, 3, 4)",
        "#define N 4\n#define ROW(f) f(3, N)\n#define L(f, N) ROW(f)",
        "#define L(f) f(3, 4)\nL(DECLARE)\nL(too, many)\n#undef L",
        '#include "other.h"\n#error no\n#if\n#endif\n#define\n#define L(f) f(3, 4)',
        f"#if {'(' * 2000}X{')' * 2000}\n#define L(f) f(3, 4)\n#endif",
    ],
    ids=range(8),
)
def test_conditions_and_macros_lead_to_the_one_entry(text, tmp_path):
    (tmp_path / "other.h").write_text("#define OTHER(f) f(9, 9)")
    (path := tmp_path / "shapes.h").write_text(text)
    assert [(s["m"], s["n"]) for s in sizes("gemv", path)] == [(3, 4)]


def test_a_header_may_hold_as_many_problems_as_a_sweep(tmp_path):
    rows = " \\\n".join(f"ROW(f, T, {m})" for m in range(1, 20_001))
    text = f"#define ROW(f, T, m) f(T, unsigned int, m, 4096)\n#define ALL(f, T) {rows}"
    (path := tmp_path / "shapes.h").write_text(text)
    assert len(sizes("gemv", path)) == 20_000


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"#define M{i + 1}(f) M{i}(f) M{i}(f)\n" for i in range(40)),
        f"#define D(x) x ## x\n#define E(x) D(x)\n#define L(f) f({'E(' * 40}a{')' * 41}",
        f"#define D(x) {'x ' * 2000}\n#define L(f) D(D(D(f(1, 2))))",
        f"#define D(x) x\n#define L(f) {'D(' * 50_000}",
    ],
    ids=["calls", "pasting", "arguments", "brackets"],
)
def test_macros_that_multiply_without_end_are_refused(text, tmp_path):
    (path := tmp_path / "shapes.h").write_text(text)
    with pytest.raises(wb.InputError, match="too many entries"):
        sizes("gemv", path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("int x;", "lists no problems"),
        ("#define A(f) f(1, 2) A(f)", "calls itself"),
        ("#define B(f) f(1, 2) B(f)\n#define A(f) B(f)", "calls itself"),
        ("#define A(f) f(1, 2) f(3, 4", "never closed"),
        ("#ifdef X\n#define N 8\n#endif\n#ifndef N\n#define N 4\n#endif", "N twice"),
        ("#define A(f) f(2 * 64, 2)", "neither a whole number"),
        ("#define A(f) f(1, 2) f(MAX(3, 4), 5)", r"'MAX\(3, 4\)' is neither"),
        ("#define A(f) f(1, 2) f(ELSEWHERE, 4)", "must be defined in this file"),
        ("#define A(f, n) f(n, 2)\n#define B(f) A(f)", "wrong number"),
        ("#if X\n#define A(f) f(1, 2)\n#else\n#define A(f) f(3, 4)\n#endif", "twice"),
        (f"#define A(f) f({', '.join('1' * 40)})", "more numbers"),
    ],
)
def test_a_header_that_cant_be_read_is_refused(text, reason, tmp_path):
    (path := tmp_path / "shapes.h").write_text(text)
    with pytest.raises(wb.InputError, match=reason):
        sizes("gemv", path)
