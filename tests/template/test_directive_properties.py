"""Directives mean the same however they are typed and saved, and no line can crash the parser."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.runtime.errors import TemplateError
from workbench.template.definition import define
from workbench.template.directives import KINDS
from workbench.template.readers.source import File

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
KERNEL = "__kernel void k(int lda, __global float *A, __global float *y) { y[0] = WG; }\n"
# A space marks each place where any white space may stand.
LINES = [
    "option P = 32 , 64",
    "size m = 8 , n = 2 * m",
    "tune WG = 4 , 0 .. 2 , 0x10 if P == 32 && ! ( m > 9 )",
    "let T = cdiv ( n , 2 ) if m > 1 else 1",
    "require WG % 2 == 0 , WG <= max_work_group_size",
    "in A [ m , n ] : float16",
    "out y [ m ]",
    "arg lda = ( n // 2 )",
    "launch k : global = ( m * WG , 2 ) , local = ( WG , 1 )",
    "expect y = A [ : , 0 ] * 2",
    "tolerance y : rtol = 1e-3",
    "flags -cl-mad-enable -DX=@WG@",
    "flops 2 * m * n",
]
CLEAN = "".join(f"#pragma wb {line}\n" for line in LINES) + KERNEL
GAPS = [" ", "   ", "\t", "\xa0", " \\\n", " \\ \t\n\t", " /* a, b = 'ü' if */ "]
ENDS = ["", " \t", " // the rows, if any", "  // 2", "\t// m", " /* x */", " // José's (first"]
STARTS = [
    "#pragma wb ",
    "\t#  pragma\twb\t",
    "\n/* #pragma wb no */ #pragma wb ",
    "\ufeff#pragma wb ",
]


def parsed(text):
    return define(File("k.cl", text, Path()))


def meaning(text):
    """The directives, without their places and the white space in their expressions."""
    directives = [directive[:-1] for directive in parsed(text).plan.directives]
    return repr(directives).replace("\\t", "").replace(" ", "")


MEANING = meaning(CLEAN)


@seeded
@given(st.randoms(use_true_random=True), st.sampled_from(["\n", "\r\n", "\r"]))
def test_spacing_comments_and_continued_lines_change_no_directive(random, line_end):
    text = ""
    for first, *words in map(str.split, LINES):
        rest = "".join(random.choice(GAPS) + word for word in words)
        text += f"{random.choice(STARTS)}{first}{rest}{random.choice(ENDS)}\n"
    assert meaning((text + KERNEL).replace("\n", line_end)) == MEANING


@seeded
@given(st.randoms(use_true_random=True), st.sampled_from(["", "\ufeff"]), st.integers(0, 3))
def test_what_editors_change_unseen_keeps_the_plan_and_the_hash(random, mark, last_line_ends):
    lines = [line + random.choice(["", " ", "\t"]) for line in CLEAN.splitlines()]
    text = "".join(line + random.choice(["\n", "\r\n"]) for line in lines[:-1]) + lines[-1]
    saved, clean = parsed(mark + text + "\n" * last_line_ends), parsed(CLEAN)
    assert (saved.hash, saved.plan) == (clean.hash, clean.plan)


@seeded
@given(
    st.lists(st.integers(-99, 99) | st.sampled_from([0.5, 1e-3, "tiled", "long long"]), min_size=1)
)
def test_listed_values_come_back_once_each_in_order(values):
    (directive,) = parsed(f"#pragma wb option A = {', '.join(map(str, values))}").plan.directives
    assert directive.values == tuple(dict.fromkeys(values))


PIECES = sorted({*" ".join(LINES).split(), *KINDS, *"\"'\\#;<>{}@\0é−", "/*", "*/", "//", "", "::"})


@settings(seeded, max_examples=500)
@given(st.randoms(use_true_random=True))
def test_a_damaged_line_is_read_or_refused_at_a_place_in_the_file(random):
    lines = [line.split() for line in LINES]
    words = random.choice(lines)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(words))
        words[start : start + random.randint(0, 3)] = [random.choice(PIECES)]
    text = "".join(f"#pragma wb {' '.join(line)}\n" for line in lines) + KERNEL
    try:
        plan = parsed(text).plan
    except TemplateError as error:
        file, line, column = error.where
        assert file == "k.cl"
        assert 1 <= column <= len(text.split("\n")[line - 1]) + 1
    else:
        assert plan.from_json(plan.to_json()) == plan
