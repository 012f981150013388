"""Running the user's own Python: `expect` and `init` directives, and notebook functions."""

import ast
import inspect
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

from ...kernels import reference
from ...runtime.errors import HostMemoryError, InputError, TemplateError, suggest
from ...runtime.expressions import cdiv
from ...runtime.plan import Directive, Scope
from ..host_memory import explaining_shortage
from .modules import module_of

#: A user's functions may not be safe to run beside each other.
_calling = threading.RLock()


def _shapes(directive: Directive, given: Mapping[str, Any]) -> str:
    read = names_read(directive)
    arrays = {name: a for name, a in given.items() if name in read and isinstance(a, np.ndarray)}
    return ", ".join(f"{name}{list(array.shape)}" for name, array in arrays.items())


def names_read(directive: Directive) -> set[str]:
    """The names in an `expect` or `init`."""
    tree = ast.parse(directive.values[0], mode="eval")
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def evaluate(directive: Directive, scope: Scope, given: Mapping[str, Any], numpy: Any = np) -> Any:
    """The value of an `expect` or `init`."""
    read = names_read(directive) - given.keys()
    values = {name: value for name in read if (value := scope.find(name)) is not None}
    namespace = {"np": numpy, "numpy": numpy, "cdiv": cdiv, "reference": reference}
    modules = {d.name: module_of(scope.plan, d) for d in scope.active("import") if d.name in read}
    namespace |= {**modules, **values, **given}
    try:
        with (
            _calling if modules else nullcontext(),
            np.errstate(all="ignore"),
            explaining_shortage(),
        ):
            return eval(compile(directive.values[0], str(directive.where), "eval"), namespace)
    except HostMemoryError:  # as the user's fault, it would have a check skip this case
        raise
    except (Exception, SystemExit) as error:
        reason = f"{directive.kind} {directive.name} raised {type(error).__name__}: {error}"
        if isinstance(error, (ValueError, IndexError)) and (shapes := _shapes(directive, given)):
            reason = f"{reason.rstrip('. ')}. It reads {shapes}."
        raise TemplateError(reason, directive.where) from error


def call(role: str, function: Callable[..., Any], scope: Scope, given: Mapping[str, Any]) -> Any:
    """Call a user's function with those arrays, sizes, options and arguments that it names."""
    names = [*given, *scope.plan.names("size", "option", "arg", "let")]

    def find(name: str) -> Any:
        try:
            return given[name] if name in given else scope.find(name)
        except TemplateError:  # it depends on a knob
            return None

    available = {name: value for name in names if (value := find(name)) is not None}
    positional, keywords = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords = available
        elif name in available and parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(available.pop(name))
        elif name in available:
            keywords[name] = available[name]
        elif (
            parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL
        ):
            hint = suggest(name, available)
            raise InputError(
                f"The {role} function takes '{name}', which the template lacks. {hint}"
            )
    try:
        with _calling, np.errstate(all="ignore"), explaining_shortage():
            return function(*positional, **keywords)
    except HostMemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The {role} function raised {type(error).__name__}: {error}") from error
