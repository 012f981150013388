"""The parameters of Triton's kernels, from their text."""

import ast
from functools import lru_cache
from typing import NamedTuple

#: What a launch may set besides its kernel's parameters. A card ignores the other vendor's.
OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion"),
    *("launch_cooperative_grid", "waves_per_eu", "matrix_instr_nonkdim", "kpack"),
)
#: Between a kernel's name and the count, from its second launch on. Each has its own build.
REPEATED = "#"
#: Triton's spelling of each type in a signature, by NumPy's.
TYPES = {
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fnuz": "fp8e4b8",
    "float8_e5m2fnuz": "fp8e5b16",
}
NUMPY_TYPES = {own: name for name, own in TYPES.items()} | {"u1": "uint8"}


class Declared(NamedTuple):
    name: str
    is_constexpr: bool
    #: The scalar type that its annotation states, if any.
    type: str
    has_default: bool


class Signature(NamedTuple):
    parameters: tuple[Declared, ...]
    #: Those that `do_not_specialize` lists, and those that get no divisibility for any reason.
    general: frozenset[str]
    unaligned: frozenset[str]


def signature_of(node: ast.FunctionDef) -> Signature:
    spec = node.args
    every = [*spec.posonlyargs, *spec.args]
    optional = every[len(every) - len(spec.defaults) :]
    optional += [p for p, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if default]
    parameters = []
    for parameter in (*every, *spec.kwonlyargs):
        note = ast.unparse(parameter.annotation).strip("'") if parameter.annotation else ""
        last = note.rpartition(".")[2]
        kind = last if last in NUMPY_TYPES else "u1" if last == "int1" else TYPES.get(last, "")
        parameters.append(Declared(parameter.arg, "constexpr" in note, kind, parameter in optional))
    keywords = [k for d in node.decorator_list if isinstance(d, ast.Call) for k in d.keywords]

    def listed(*keys: str) -> frozenset[str]:
        lists = (k.value for k in keywords if k.arg in keys)
        named = {n.value for each in lists for n in ast.walk(each) if isinstance(n, ast.Constant)}
        return frozenset(p.name for at, p in enumerate(parameters) if named & {at, p.name})

    never = "do_not_specialize"
    return Signature(tuple(parameters), listed(never), listed(never, f"{never}_on_alignment"))


@lru_cache(64)
def _functions(code: str) -> list[ast.FunctionDef]:
    return [node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)]


@lru_cache(64)
def signatures(code: str) -> dict[str, Signature]:
    return {node.name: signature_of(node) for node in _functions(code)}


def outermost(code: str) -> list[str]:
    """The functions that nothing else in the code names."""
    named = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    every = [node.name for node in _functions(code)]
    return [name for name in every if name not in named] or every
