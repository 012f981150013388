"""The header's arithmetic, against the evaluator that the runtime uses."""

import random

import pytest

from workbench.exchange.header.spelling import translate
from workbench.runtime import InputError
from workbench.runtime.expressions import expression
from workbench.runtime.values import c_text

SCOPE = {"n": 1000, "zero": 0, "x": -2.5, "T": "half", "größe": 7}
KINDS = {bool: 0, int: 0, float: 1, complex: 2, str: 3, tuple: 4}
INTEGERS = ["0", "1", "2", "3", "7", "64", "n", "zero", "größe", "True", "(-1)", "(-7)", "(-n)"]
INTEGERS += [
    f"({s}(2**{e} + {d}))" for s in "+-" for e in (31, 53, 62, 63, 64, 200) for d in (-1, 0, 1)
]
FLOATS = ["x", "0.0", "(-0.0)", "0.1", "0.5", "3.0", "1e16", "1e-5", "1e308", "1e999", "2.0**63"]
OTHERS = [
    "T",
    "'half'",
    repr("é'\\ )("),
    "''",
    "missing",
    "2j",
    "(1.5-1j)",
    "()",
    "(1, 2)",
    "(1, T)",
]
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"]
TESTS = ["<", "<=", ">", ">=", "==", "!=", "in", "not in"]
CHOSEN = [
    *("-7 // 2", "7 // -2", "-7 % 2", "7 % -2", "cdiv(-7, 2)", "-7.5 // 2", "-7.5 % 2", "2 ** -1"),
    *("!n == 0", "~n", "'é' and !zero", "zero && 1 // zero", "n || missing", "1 < 0 < missing"),
    *("1 << 255", "1 << 256", "2 ** 256", "2 ** 257", "3 ** 256", "2 ** 128 * 2 ** 128"),
    *("(-1) ** (2 ** 200 + 1)", "2 ** 53 + 1 == 2.0 ** 53", "(10 ** 70 + 1) / 3", "2.0 ** -44"),
    *("min('größe')", "max((1, 2.0, 2))", "min(1)", "cdiv(1)", "(-8) ** 0.5", "1e22", "5e-324"),
]


def invent(rng, depth, atoms):
    if not depth or rng.random() < 0.1:
        return rng.choice(atoms)
    a, b, c = (invent(rng, depth - 1, atoms) for _ in range(3))
    forms = [
        *[f"({a} {rng.choice(ARITHMETIC)} {b})"] * 9,
        f"({a} {rng.choice(TESTS)} {b})",
        f"({a} {rng.choice(TESTS)} {b} {rng.choice(TESTS)} {c})",
        f"({a} {rng.choice(['&&', '||', 'and', 'or'])} {b} {rng.choice(['and', 'or'])} {c})",
        f"({a} if {b} else {c})",
        f"({rng.choice(['-', '+', '~', '!', 'not '])}{a})",
        f"{rng.choice(['cdiv', 'min', 'max'])}({a}, {b})",
        f"{rng.choice(['abs', 'abs', 'min'])}({a})",
    ]
    return rng.choice(forms)


def in_python(text):
    try:
        value = expression(text)(SCOPE)
    except InputError:
        return "error"
    return f"{KINDS[type(value)]} {c_text(value)}"


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_expressions_mean_in_c_what_they_mean_in_python(header, build, tmp_path):
    header("kernels.h", "bgmv")
    rng = random.Random(1)
    pools = INTEGERS, INTEGERS + FLOATS * 3, INTEGERS[:9] + FLOATS[:6] + OTHERS
    texts = CHOSEN + [invent(rng, rng.randint(1, 3), pool) for pool in pools for _ in range(1500)]
    expected = [in_python(text) for text in texts]
    found = build(tmp_path, "evaluate.c")(lines=map(translate, texts))
    assert [case for case in zip(texts, expected, found, strict=True) if case[1] != case[2]] == []
    assert {answer.split()[0] for answer in expected} == {"0", "1", "2", "3", "4", "error"}


def test_a_word_that_c_cannot_hold_is_refused():
    with pytest.raises(InputError, match="NUL"):
        translate(r"T == '\0'")
