"""What LLVM's IR says of a source, before it is optimised."""

import re

from ...runtime.backends.opencl.types import built_in_type
from ...runtime.backends.protocols import Parameter

_SPACES = {"0": "value", "1": "global", "2": "constant", "3": "local"}


def called(ir: str) -> list[str]:
    """The functions that are declared and not defined."""
    return re.findall(r"(?m)^declare [^@\n]*@(\w+)\(", ir)


def kernel_symbols(ir: str) -> list[str]:
    return re.findall(r"(?m)^define [^@\n]*\bamdgpu_kernel [^@\n]*@([\w$.]+)\(", ir)


def opencl_kernels(ir: str) -> dict[str, tuple[Parameter, ...]]:
    nodes = dict(re.findall(r"(?m)^(!\d+) = !\{(.*)\}$", ir))
    found = {}
    for symbol in kernel_symbols(ir):
        head = next(m[0] for m in re.finditer(rf"(?m)^define .*@{re.escape(symbol)}\(.*", ir))
        lists = {
            key: [text or number for text, number in re.findall(r'!"([^"]*)"|i32 (\d+)', nodes[n])]
            for key, n in re.findall(r"!kernel_arg_(\w+) (!\d+)", head)
        }
        columns = (lists[key] for key in ("name", "addr_space", "type", "base_type", "type_qual"))
        found[symbol] = tuple(map(_parameter, *columns))
    return found


def _parameter(name: str, space: str, written: str, base: str, qualifiers: str) -> Parameter:
    base = re.sub(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)", r"\1", base.rstrip("*"))
    return Parameter(
        name,
        _SPACES.get(space, "global"),
        written.rstrip("*"),
        *built_in_type(base),
        "const" in qualifiers,
    )
