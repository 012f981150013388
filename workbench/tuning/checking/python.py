"""Running the user's own Python: `expect` and `init` directives, and notebook functions."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from ...kernels import reference
from ...runtime.errors import HostMemoryError, InputError, TemplateError, suggest
from ...runtime.expressions import cdiv
from ...runtime.plan import Directive, Scope
from ..host_memory import explaining_shortage
from .dialects import Dialects
from .mentions import is_torchs, mentions_of
from .modules import module_of
from .seeding import calling, seeded
from .tensors import NO_TORCH, is_tensor, lacks_torch

_TORCH_MODULES = {"torch": "torch", "F": "torch.nn.functional"}


def _described(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    if lacks_torch(error):
        return f"{text}. {NO_TORCH}"
    if lacks_torch(error.__cause__ or error):
        return f"{text.rstrip('.')}. It seems to be written for tensors. {NO_TORCH}"
    return text


def _shapes(directive: Directive, given: Mapping[str, Any]) -> str:
    read = names_read(directive)
    arrays = {
        name: array
        for name, array in given.items()
        if name in read and (isinstance(array, np.ndarray) or is_tensor(array))
    }
    return ", ".join(f"{name}{list(array.shape)}" for name, array in arrays.items())


def names_read(directive: Directive) -> set[str]:
    """The names in an `expect` or `init`."""
    tree = ast.parse(directive.values[0], mode="eval")
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def evaluate(
    directive: Directive,
    scope: Scope,
    given: Mapping[str, Any],
    numpy: Any = np,
    dialects: Dialects | None = None,
    seed: Sequence[int] | None = None,
) -> Any:
    """The value of an `expect`, or of an `init`, for which torch draws from `seed`."""
    names = names_read(directive)
    read = names - given.keys()
    values = {name: value for name in read if (value := scope.find(name)) is not None}
    namespace = {"np": numpy, "numpy": numpy, "cdiv": cdiv, "reference": reference}
    modules = {d.name: module_of(scope.plan, d) for d in scope.active("import") if d.name in read}
    namespace |= {**modules, **values}
    try:
        for name in (read & _TORCH_MODULES.keys()) - namespace.keys():
            namespace[name] = import_module(_TORCH_MODULES[name])
        code = compile(directive.values[0], str(directive.where), "eval")
        own = {name: value for name, value in given.items() if name in names}

        def run(own: Mapping[str, Any]) -> Any:
            return eval(code, {**namespace, **own})

        with (
            calling if modules else nullcontext(),
            np.errstate(all="ignore"),
            explaining_shortage(),
        ):
            mentions = mentions_of(code, namespace | {"np": np, "numpy": np})
            if seed is None:
                return (dialects or Dialects()).run(code, mentions, run, own)
            with seeded(seed, mentions.torch) if modules or mentions.torch else nullcontext():
                return run(own)
    except HostMemoryError:  # as the user's fault, it would have a check skip this case
        raise
    except (Exception, SystemExit) as error:
        reason = f"{directive.kind} {directive.name} raised {_described(error)}"
        is_about_shapes = isinstance(error, (ValueError, IndexError, RuntimeError))
        if is_about_shapes and (shapes := _shapes(directive, given)):
            reason = f"{reason.rstrip('. ')}. It reads {shapes}."
        raise TemplateError(reason, directive.where) from error


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Those of a torch module are its `forward`'s. Compiled functions may tell of none."""
    own = getattr(function, "forward", function) if is_torchs(function) else function
    try:
        return inspect.signature(own).parameters
    except ValueError:
        return {}


def call(
    role: str,
    function: Callable[..., Any],
    scope: Scope,
    given: Mapping[str, Any],
    dialects: Dialects | None = None,
    seed: Sequence[int] | None = None,
) -> Any:
    """Call a user's function with those arrays, sizes, options and arguments that it names.

    Torch's own functions and modules know no such names, and take the other inputs in order.
    """
    names = [*given, *scope.plan.names("size", "option", "arg", "let")]

    def find(name: str) -> Any:
        try:
            return given[name] if name in given else scope.find(name)
        except TemplateError:  # it depends on a knob
            return None

    available = {name: value for name in names if (value := find(name)) is not None}
    parameters, is_foreign = parameters_of(function), is_torchs(function)
    inputs = scope.plan.names("in", "inout") if is_foreign else []
    spare = [name for name in inputs if name in given and name not in parameters]
    positional, keywords = [] if parameters else spare, dict[str, str]()
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords |= {n: n for n in available if n not in positional and not is_foreign}
        elif parameter.kind is parameter.VAR_POSITIONAL:
            positional += spare
        elif name in available or (spare and parameter.default is parameter.empty):
            source = name if name in available else spare.pop(0)
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(source)
            else:
                keywords[name] = source
        elif parameter.default is parameter.empty:
            hint = suggest(name, available)
            raise InputError(
                f"The {role} function takes '{name}', which the template lacks. {hint}"
            )

    def run(own: Mapping[str, Any]) -> Any:
        return function(*(own[n] for n in positional), **{k: own[n] for k, n in keywords.items()})

    own = {name: available[name] for name in (*positional, *keywords.values())}
    try:
        with calling, np.errstate(all="ignore"), explaining_shortage():
            mentions = mentions_of(function)
            if seed is None:
                return (dialects or Dialects()).run(None, mentions, run, own)
            with seeded(seed, mentions.torch):
                return run(own)
    except HostMemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The {role} function raised {_described(error)}") from error
