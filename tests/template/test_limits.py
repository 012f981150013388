"""Past each limit of docs/reference/limits.md the answer is a refusal that names it."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.template.readers.c import MAX_DIRECTIVES, MAX_INCLUDE_DEPTH, MAX_INCLUDES
from workbench.template.text import MAX_SOURCE_BYTES


def nest(levels, times=1):
    """Headers that each include the next, and the line that includes the first."""
    for level in range(1, levels):
        Path(f"{level}.h").write_text(f'#include "{level + 1}.h"\n' * times)
    Path(f"{levels}.h").write_text("#pragma wb size n = 1\n")
    return '#include "1.h"\n'


def test_includes_nest_to_the_limit_and_no_further():
    assert wb.parse(nest(MAX_INCLUDE_DEPTH)).sizes == {"n": 1}
    with pytest.raises(wb.TemplateError, match="nested more than 32 deep"):
        wb.parse(nest(MAX_INCLUDE_DEPTH + 1))


def test_headers_that_multiply_or_include_each_other_are_refused():
    with pytest.raises(wb.TemplateError, match=f"at most {MAX_INCLUDES:,} included files"):
        wb.parse(nest(10, times=10))
    Path("2.h").write_text('#include "1.h"')
    with pytest.raises(wb.TemplateError, match=r"2\.h:1:10: 1\.h includes itself"):
        wb.parse('#include "1.h"')


def test_the_size_limit_holds_for_a_text_a_file_and_all_includes_together():
    with pytest.raises(wb.InputError, match="at most 8 MB"):
        wb.parse("x" * (MAX_SOURCE_BYTES + 1))
    with Path("large.cl").open("wb") as file:
        file.truncate(MAX_SOURCE_BYTES + 1)
    with pytest.raises(wb.InputError, match="limit of 8 MB"):
        wb.load("large.cl")
    Path("full.h").write_text("x" * MAX_SOURCE_BYTES)
    with pytest.raises(wb.TemplateError, match="With its includes the source passes 8 MB"):
        wb.parse('#include "full.h"')


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["size n = 9**9**9"], "more than 256 bits"),
        (["size n = 0x" + "f" * 65], "at most 256 bits"),
        (["size n = 2**63"], r"from 0 to 2\*\*63"),
        (["size n = " + "1+" * 2000 + "1"], "at most 4000 characters"),
        (["size n = " + "-" * 3000 + "1"], "nested too deeply"),
        (["tune A = 0..99999999999"], "at most 65536 values"),
        (["require 1"] * (MAX_DIRECTIVES + 1), "at most 1,000 directives"),
        (
            ["let a0 = (1, 1)", *(f"let a{i + 1} = a{i} + a{i}" for i in range(20)), "require a20"],
            "more than 4000 items",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_directives_past_a_limit_are_refused(lines, reason):
    with pytest.raises(wb.InputError, match=reason):
        wb.parse("".join(f"#pragma wb {line}\n" for line in lines) + "int a = a20;").at().render()
