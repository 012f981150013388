"""Running the user's own Python: `expect` and `init` directives, and notebook functions."""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...kernels import reference
from ...runtime.errors import InputError, TemplateError, suggest
from ...runtime.expressions import cdiv
from ...runtime.plan import Directive, Scope


def _shapes(tree: ast.AST, given: Mapping[str, Any]) -> str:
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    arrays = {name: a for name, a in given.items() if name in read and isinstance(a, np.ndarray)}
    return ", ".join(f"{name}{list(array.shape)}" for name, array in arrays.items())


def evaluate(directive: Directive, scope: Scope, given: Mapping[str, Any]) -> Any:
    """The value of an `expect` or `init`."""
    tree = ast.parse(directive.values[0], mode="eval")
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - given.keys()
    values = {name: value for name in read if (value := scope.find(name)) is not None}
    namespace = {"np": np, "numpy": np, "cdiv": cdiv, "reference": reference, **values, **given}
    try:
        with np.errstate(all="ignore"):
            return eval(compile(tree, str(directive.where), "eval"), namespace)
    except (Exception, SystemExit) as error:
        reason = f"{directive.kind} {directive.name} raised {type(error).__name__}: {error}"
        if isinstance(error, (ValueError, IndexError)) and (shapes := _shapes(tree, given)):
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
        with np.errstate(all="ignore"):
            return function(*positional, **keywords)
    except (Exception, SystemExit) as error:
        raise InputError(f"The {role} function raised {type(error).__name__}: {error}") from error
