"""From a plan's code, which has only kernels and constants, to Triton's own objects."""

import io
import linecache
import sys
from types import ModuleType
from typing import Any

import triton.language as tl

from ..protocols import CODE_NAME


def load(source: str) -> dict[str, Any]:
    """Triton reads a function's text through `inspect`, which is given it here without a file."""
    lines = io.StringIO(source).readlines()  # a form feed ends no line
    linecache.cache[CODE_NAME] = len(source), None, lines, CODE_NAME
    module = sys.modules[CODE_NAME] = ModuleType(CODE_NAME)
    exec(compile(source, CODE_NAME, "exec"), vars(module))
    return vars(module)


def constant(value: Any) -> Any:
    """What a directive's value is to a kernel."""
    if isinstance(value, list):
        return tuple(map(constant, value))
    if isinstance(value, str) and value.startswith("tl."):
        return getattr(tl, value.removeprefix("tl."))
    return None if value == "None" else value
