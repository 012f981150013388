"""The words after `%%gpukernel`."""

import pytest

from workbench.jupyter.arguments import parse_line


@pytest.mark.parametrize(
    "python",
    ["f", "dict(x=a, y=b[:, 0])", "{'x': a, \"y )\": b}", "lambda x, n: x[:n] - 1", "lambda: 1"],
)
@pytest.mark.parametrize("rest", ["", " --rtol 1", "  # why"])
def test_python_needs_no_quotes(python, rest):
    found = parse_line(f"k --inputs {python} --expect={python}{rest}")
    assert (found.name, found.inputs, found.expect) == ("k", python, python)


def test_quotes_and_a_name_at_the_end_are_understood():
    found = parse_line("--inputs \"a if c else {'x': b}\" --expect f k")
    assert (found.name, found.inputs, found.expect) == ("k", "a if c else {'x': b}", "f")
