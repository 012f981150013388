import pytest

from workbench.runtime.expressions import ExpressionError, expression


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a * b + a % b - a // b", 12),
        ("a / b", 3.5),
        ("cdiv(a, b) + cdiv(8, b)", 8),
        ("min(a, b) + max(a, b, 9)", 11),
        ("1 << b | 2 ** 4", 20),
        ("a > 1 && b != 2 || a == 7", True),
        ("a > 1 && !b", False),
        ("!0 + 1", 2),
        ("!a == 1", False),
        ("!!a", True),
        ("~a", -8),
        ("a if b > 2 else b", 2),
        ("'&&' == 'x' || '!' == '!'", True),
        ("'é' != 'e' && !a", False),
        ("a, b", (7, 2)),
    ],
)
def test_python_arithmetic_with_the_operators_of_c(text, value):
    assert expression(text)({"a": 7, "b": 2}) == value


@pytest.mark.parametrize(
    "text",
    ["open('f')", "a.real", "a[0]", "[a]", "lambda: 1", "(b := 1)", "f'{a}'", "None", "a @ a", ""],
)
def test_anything_else_is_refused_before_it_runs(text):
    with pytest.raises(ExpressionError):
        expression(text)


@pytest.mark.parametrize("text", ["9 ** 9 ** 9", "1 << 10 ** 9", "'x' * 99", "1 // 0", "unknown"])
def test_a_value_that_is_huge_or_undefined_is_an_error(text):
    with pytest.raises(ExpressionError):
        expression(text)({})


def test_a_users_name_does_not_hide_a_function():
    assert expression("min(min, 2)")({"min": 5}) == 2


def test_names_keep_their_offsets_in_the_users_text():
    assert expression("a&&b || !cc").names == {"a": 0, "b": 3, "cc": 9}


def test_the_conditional_operator_of_c_gets_a_hint():
    with pytest.raises(ExpressionError, match="b if a else c"):
        expression("a ? 1 : 2")
