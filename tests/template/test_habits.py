"""What people write by habit is refused at the right place, with what to write instead."""

import re

import pytest

import workbench as wb

DECLARED = "#pragma wb size n = 8\n#pragma wb tune WG = 4\n#pragma wb inout y[n]\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*is never used")


@pytest.mark.parametrize(
    ("line", "at", "advice"),
    [
        ("tune U = 1, 2;", ";", "without a semicolon"),
        ("tune U = 1, 2 # few", "# few", "comment with //"),
        ("tune U\u200b = 1, 2", "\u200b", "invisible character"),
        ("tune U = {1, 2}", "{", "without brackets"),
        ("option U = [1, 2]", "[", "without brackets"),
        ("tune U = 1 2", "2", "commas between"),
        ("size m = 200,000", ",", "thousands separator"),
        ("in A[n][n]", "][", "A[m, n]"),
        ("scratch t[n * sizeof(int)]", "sizeof", "Shapes count elements"),
        ("arg a = 0.5f", "0.5f", "Write 0.5,"),
        ("expect y = 2.f * y", "2.f", "without C's suffix"),
        ("arg a = (float2)(1, 2)", "(float2", "plain tuple"),
        ("launch grid = dim3(1, 2), block = 1", "dim3", "plain tuple"),
        ("launch global = [n, n]", "[", "round brackets"),
        ("launch global = n > 4 ? n : 4", "?", "b if a else c"),
        ("launch grid = ceil(n / WG), block = WG", "ceil", "cdiv(a, b)"),
        ("launch grid = int(n / WG), block = WG", "int", "a // b"),
        ("launch first global = n", "first", "launch first: "),
        ("expect y = np.sum(y, axis=0), z = y", ", z", "a line of its own"),
        ("expect y, z = 1, 2", "expect", "a line of its own"),
        ("expect y = np.sum(y,", "(", "end it in \\"),
        ("expect y = exp(y)", "exp(", "'np.exp'"),
        ("expect y = scipy.special.softmax(y)", "scipy", "from: n, y. Only np, torch, F and"),
        ("init y = picture", "picture", "--inputs"),
        ("size m = 2^20", "2^", "write 2**20"),
        ("size m = 1024 // 2**10", "1024", "would divide"),
        ("size m = 1024 // 1 << 10", "1024", "would divide"),
        ("launch global = (n + WG - 1) / WG * WG", "(", "cdiv(n, WG)"),
        ("let H = n // rows", "rows", "To divide by it, declare it"),
        ("let H = n//rows", "rows", "Unknown name 'rows'"),
        ("let H = n // WG // rows", "rows", "Unknown name 'rows'"),
        ("require WG <= n // rows", "rows", "put two spaces before the //"),
        ("arg a = n // rows /* each */", "rows", "Unknown name 'rows'"),
        ("launch global = n // rows", "rows", "Unknown name 'rows'"),
        ("let H = n // rows  // note", "rows", "Unknown name 'rows'"),
        ("let H = n // rows // 2", "rows", "Unknown name 'rows'"),
        ("let H = n // rows + 1", "rows", "Unknown name 'rows'"),
        ("let H = n//rows-1", "rows", "Unknown name 'rows'"),
        ("let H = n // rows * 2 // it's even", "rows", "Unknown name 'rows'"),
        ("let H = n // rows * cols", "rows", "Unknown name 'rows'"),
        ("let H = n // rows if WG > 1 else n", "rows", "Unknown name 'rows'"),
        ("let H = n // rows + 1, W = 2", "rows", "Unknown name 'rows'"),
        ("launch global = n // rows * WG, local = WG", "rows", "Unknown name 'rows'"),
        ("launch global = n // rows, n", "rows", "Unknown name 'rows'"),
        ("require n // rows > 1 && (WG > 1)", "rows", "Unknown name 'rows'"),
        ("size m = n // rows * 2", "rows", "Unknown name 'rows'"),
        ("flops n // rows * 2", "rows", "Unknown name 'rows'"),
        ("tune U = 1, 2 if n // rows > 1", "rows", "Unknown name 'rows'"),
    ],
)
def test_a_habit_is_named(line, at, advice):
    line = f"#pragma wb {line}"
    with pytest.raises(wb.TemplateError, match=re.escape(advice)) as caught:
        wb.parse(DECLARED + line)
    assert caught.value.where[1:] == (4, line.index(at) + 1)


@pytest.mark.parametrize(
    "line",
    [
        "size m = 1024  // 2**10",
        "size m = (1024 // 2) * 3",
        "size m = 1024 // rows",
        "let H = n  // rows",
        "let H = n  // rows + 1",
        "let H = n // row-major",
        "let H = n // threads/block",
        "let H = n // rows, columns and layers",
        "let H = n // bytes (padded)",
        "let H = n // rows + 1 for the halo",
        "let H = n // rows * 2 in all",
        "let H = n // only if WG > 1",
        "let H = n // see https://example.org",
        "size m = 1024 // width * height",
        "tune U = 1, 2 // rows * 2",
        "expect y = 2 * y // alpha * y",
        "let H = n\t// rows",
        "let ODD = n % 2 ^ 1",
        "launch global = (n + WG - 1) // WG * WG",
        "tune U = 1.0f, 2.0f",
        "flops n * (n + 1) / 2",
    ],
)
def test_what_only_looks_like_one_is_taken(line):
    wb.parse(f"{DECLARED}#pragma wb {line}")


def test_a_directive_without_wb_is_not_passed_over():
    with pytest.raises(wb.TemplateError, match="4:9: Write #pragma wb"):
        wb.parse(f"{DECLARED}#pragma expect y = 2 * y")
    wb.parse(f"{DECLARED}#pragma unroll 4\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable")
