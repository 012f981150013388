"""Calling Triton's compiler, and retelling its errors as a log about the plan's code."""

import os
import re
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

os.environ.pop("TRITON_INTERPRET", None)  # it is read while Triton is imported

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

from ...errors import BuildError
from ..protocols import CODE_NAME
from .instances import ALIGNMENT, Instance
from .loading import constant, load
from .signatures import REPEATED

NVIDIA, AMD = "cuda", "hip"
_SWITCHES = ("enable_fp_fusion", "launch_cooperative_grid")


def target_of(architecture: int | str) -> Any:
    """For a compute capability such as 90, or a name such as gfx942."""
    if isinstance(architecture, int):
        return GPUTarget(NVIDIA, architecture, 32)
    return GPUTarget(AMD, architecture, 64 if architecture.startswith("gfx9") else 32)


def _log(error: BaseException, source: str, function: str) -> str:
    """The innermost place that is in the plan's code, with the innermost reason."""
    start = re.search(rf"(?m)^def {function}\b", source)
    line, column = source.count("\n", 0, start.start() if start else 0) + 1, 1
    reason, cause = "", error
    while True:
        text, node = getattr(cause, "src", None), getattr(cause, "node", None)
        if text and hasattr(node, "lineno") and (at := source.find(text.partition("\n")[0])) >= 0:
            line = source.count("\n", 0, at) + node.lineno  # type: ignore[union-attr]
            column = node.col_offset + 1  # type: ignore[union-attr]
        for frame, number in traceback.walk_tb(cause.__traceback__):
            if frame.f_code.co_filename == CODE_NAME:
                line, column = number, 1
        if "AssertionFailure" in type(cause).__name__:
            reason = f"tl.static_assert failed. {getattr(cause, 'error_message', '') or ''}"
        elif hasattr(cause, "error_message"):
            reason = cause.error_message or reason
        else:
            reason = str(cause) or reason or type(cause).__name__
        if cause.__cause__ is None:
            break
        cause = cause.__cause__
    if quoted := re.fullmatch(r"(?s)\w+\((['\"])(.*)\1\)", reason):
        reason = quoted[2]
    first, _, rest = reason.strip().partition("\n")
    return f"{CODE_NAME}:{line}:{column}: error: {first}\n{rest}".strip()


@contextmanager
def _prepared(source: str, instance: Instance, target: Any) -> Iterator[tuple[Any, Any]]:
    """Triton's source object and options. Whatever is raised meanwhile is the build's failure."""
    try:
        function, order = load(source)[instance.function], [*instance.types]
        function._repr = lambda _: instance.kernel.replace(REPEATED, "__")  # names the symbol
        constants = {name: constant(value) for name, value in instance.constants.items()}
        types = instance.types | dict.fromkeys(constants, "constexpr")
        marks = {(order.index(n),): [["tt.divisibility", ALIGNMENT]] for n in instance.divisible}
        options = {k: bool(v) if k in _SWITCHES else v for k, v in instance.options.items()}
        parsed = make_backend(target).parse_options({"enable_fp_fusion": True} | options)
        yield ASTSource(function, types, constants, marks), parsed
    except MemoryError:
        raise
    except Exception as error:
        raise BuildError(_log(error, source, instance.function)) from None


def first_form(source: str, instance: Instance) -> str:
    """Triton's own IR, before any pass. Types that only AMD has are tried for its card."""
    is_amds = re.search(r"(?:8e4b8|8e5b16)\b", source + instance.to_json())
    target = target_of("gfx942" if is_amds else 90)
    with _prepared(source, instance, target) as (prepared, options):
        backend, context = make_backend(target), ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        helpers = backend.get_codegen_implementation(options), backend.get_module_map()
        return str(prepared.make_ir(target, options, *helpers, context))


def compile_instance(source: str, instance: Instance, architecture: int | str) -> Any:
    """Triton's compiled kernel. Our own cache keeps it, so Triton's is given none."""
    target = target_of(architecture)
    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        with _prepared(source, instance, target) as (prepared, options):
            return triton.compile(prepared, target=target, options=vars(options))
