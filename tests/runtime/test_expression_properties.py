"""The evaluator against Python's own, and against any text at all."""

import operator
import warnings

from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.runtime.expressions import MAX_BITS, ExpressionError, expression

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)
SCOPE = {"a": 7, "b": -3, "zero": 0, "größe": 4096, "half": 0.5}
SIGNS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
FUNCTIONS = {"min": min, "max": max, "cdiv": lambda x, y: -(-x // y)}
# A form is a text with a gap for each operand, and what it makes of the operands' thunks.
FORMS = [
    *((f"({{}} {s} {{}})", lambda x, y, _, f=f: f(x(), y())) for s, f in SIGNS.items()),
    *((f"{s}({{}}, {{}})", lambda x, y, _, f=f: f(x(), y())) for s, f in FUNCTIONS.items()),
    *((form, lambda x, y, _: x() and y()) for form in ("({}&&{})", "({} and {})")),
    *((form, lambda x, y, _: x() or y()) for form in ("({}||{})", "({} or {})")),
    *((form, lambda x, *_: not x()) for form in ("!{}", "(not {})")),
    ("-{}", lambda x, *_: -x()),
    ("~+{}", lambda x, *_: ~+x()),
    ("abs({})", lambda x, *_: abs(x())),
    ("({} if {} else {})", lambda x, y, z: x() if y() else z()),
]


def _applied(form, *operands):
    texts, thunks = zip(*operands, strict=True)
    return form[0].format(*texts), lambda: form[1](*thunks)


trees = st.recursive(
    st.sampled_from([*SCOPE.items(), ("0", 0), ("1", 1), ("0x20", 32), ("2.5", 2.5)]).map(
        lambda leaf: (leaf[0], lambda: leaf[1])
    ),
    lambda inner: st.builds(_applied, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=20,
)


def outcome(compute, *errors):
    try:
        return repr(compute())
    except errors:
        return "no value"


@seeded
@given(trees)
def test_a_written_tree_has_the_value_of_the_tree(tree):
    text, value = tree
    compiled = expression(text)
    assert outcome(lambda: compiled(SCOPE), ExpressionError) == outcome(
        value, ArithmeticError, TypeError
    )
    assert all(text.startswith(name, offset) for name, offset in compiled.names.items())


@seeded
@given(st.integers(-40, 40), st.sampled_from(["**", "<<"]), st.integers(0, 300))
def test_a_power_or_shift_is_exact_or_past_the_limit(base, sign, count):
    exact = base**count if sign == "**" else base << count
    found = outcome(lambda: expression(f"({base}) {sign} {count}")({}), ExpressionError)
    too_large = exact.bit_length() > MAX_BITS or (sign == "<<" and count > MAX_BITS)
    assert found == ("no value" if too_large else repr(exact))


PIECES = [
    *(*SCOPE, *SIGNS, *FUNCTIONS, *"()[]{},.:?!~@#'\"\\ \t\0\xa0\u2212", "**", "<<", "&&", "||"),
    *("9", "1e999", "1j", "'s'", " if ", " else ", " is ", " in ", " for ", "lambda ", "open"),
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=12))
def test_any_text_gives_plain_data_or_an_error_that_points_into_it(text):
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's, about '\ ' and 9if
            value = expression(text)(SCOPE)
    except ExpressionError as error:
        value = error
    if isinstance(value, ExpressionError):
        assert 0 <= value.offset <= len(text)
    else:
        assert type(value) in (int, bool, float, complex, str, tuple)
