"""A baseline as something to call with arrays: a directive's expression, or a user's function."""

import inspect
import io
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ...kernels import reference
from ...runtime.errors import InputError, TemplateError, suggest
from ...runtime.expressions import cdiv
from ...runtime.plan import BUFFER_ROLES, Directive, Plan, Scope
from ...template.consistency import VALUE_KINDS
from ..checking.dialects import library_for
from ..checking.mentions import mentions_of
from ..checking.modules import module_of
from ..checking.python import names_read, parameters_of
from ..spec import ProblemSpec

#: The names that a directive sees, and the modules that they stand for.
_MODULES = {
    "np": "numpy",
    "numpy": "numpy",
    "cp": "cupy",
    "cupy": "cupy",
    "torch": "torch",
    "F": "torch.nn.functional",
}
#: Takes the buffers by name.
Call = Callable[[Mapping[str, Any]], Any]


class Routine(NamedTuple):
    """It is sent to a worker, which alone runs it."""

    name: str
    #: The one whose arrays it takes.
    library: str
    #: A directive with the plan that has its modules, or else a pickled function.
    line: Directive | None = None
    plan: Plan | None = None
    function: bytes = b""
    #: Where the modules are that such a function may come from.
    folder: str = ""
    #: Why it can't be run here, if that is known already.
    obstacle: str = ""

    def bound(
        self, values: Mapping[str, Any], inputs: list[str], outputs: list[str]
    ) -> tuple[Call, list[str]]:
        """Its call, and the `out` buffers that it asks for in order to fill them."""
        sys.path += [self.folder] * bool(self.folder and self.folder not in sys.path)
        function = _loaded(self.function, repr((self.name, values)))
        if self.line and self.plan:
            read = names_read(self.line)
            own = {
                d.name: module_of(self.plan, d) for d in self.plan.of("import") if d.name in read
            }
            taken = {*values, *own, *inputs, *outputs}
            modules = {n: import_module(_MODULES[n]) for n in read & _MODULES.keys() - taken}
            namespace = {"cdiv": cdiv, "reference": reference, **modules, **own, **values}
            code = compile(self.line.values[0], str(self.line.where), "eval")
            return lambda arrays: eval(code, {**namespace, **arrays}), [*read & {*outputs}]
        return _by_signature(function, values, inputs, outputs)


@lru_cache(1)
def _loaded(function: bytes, problem: str) -> Any:
    """Once for each problem, so that torch compiles once, and for these sizes alone.

    If it remembered an earlier problem, it would make slower code that serves any size.
    """
    if "torch._dynamo" in sys.modules:
        sys.modules["torch"].compiler.reset()
    return pickle.loads(function) if function else None


def _by_signature(
    function: Callable[..., Any], values: Mapping[str, Any], inputs: list[str], outputs: list[str]
) -> tuple[Call, list[str]]:
    """One whose parameters don't have the template's names takes the inputs in their order."""
    parameters = list(parameters_of(function).values())
    known = {*values, *inputs, *outputs}
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = [p.name for p in named if p.default is p.empty]
    takes_all = bool(parameters) and all(p.kind is not p.VAR_POSITIONAL for p in parameters)
    takes_all &= len(named) < len(parameters)
    if {*needed} <= known and (takes_all or any(p.name in inputs for p in named) or not inputs):
        first = [p.name for p in named if p.kind is p.POSITIONAL_ONLY and p.name in known]
        names = {p.name for p in named} & known | ({*values, *inputs} if takes_all else set())
        fixed = {name: values[name] for name in names & values.keys()}
        buffers = [name for name in names if name not in fixed]

        def call(arrays: Mapping[str, Any]) -> Any:
            given = fixed | {name: arrays[name] for name in buffers}
            return function(*map(given.pop, first), **given)

        return call, [name for name in outputs if name in names]
    later = {p.name: values[p.name] for p in named[len(inputs) :] if p.name in values}
    for name in (name for name in needed[len(inputs) :] if name not in later):
        raise InputError(f"It takes '{name}', which the template lacks. {suggest(name, known)}")
    return lambda arrays: function(*map(arrays.__getitem__, inputs), **later), []


def _restore_compiled(module: Any, state: dict[str, Any]) -> None:
    module.__setstate__(state)
    module.compile()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """What `torch.compile` made is compiled again in the worker."""
        if inspect.isfunction(value) and hasattr(value, "_torchdynamo_orig_callable"):
            return sys.modules["torch"].compile, (value._torchdynamo_orig_callable,)
        if getattr(value, "__dict__", {}).get("_compiled_call_impl"):  # after module.compile()
            return *value.__reduce_ex__(2)[:3], None, None, _restore_compiled
        return super().reducer_override(value)


def _of_line(line: Directive, plan: Plan) -> Routine:
    """The libraries themselves are not imported to tell which it names."""
    read = names_read(line) - {*plan.names(*VALUE_KINDS, *BUFFER_ROLES, "arg")}
    names = {name: ModuleType(_MODULES[name]) for name in read & _MODULES.keys()}
    try:
        names |= {d.name: module_of(plan, d) for d in plan.of("import") if d.name in read}
    except TemplateError as error:
        return Routine(line.name, "numpy", obstacle=error.reason)
    mentions = mentions_of(compile(line.values[0], str(line.where), "eval"), names)
    return Routine(line.name, library_for(mentions), line, plan._replace(code=""))


def _of_function(name: str, function: Callable[..., Any]) -> Routine:
    library = library_for(mentions_of(function))
    try:
        _Pickler(content := io.BytesIO()).dump(function)
    except Exception as error:
        reason = (
            f"It can't be sent to the process that runs it: {error}. Let it make what it needs "
            "itself, or define it in a module."
        )
        return Routine(name, library, obstacle=reason)
    return Routine(name, library, function=content.getvalue(), folder=os.getcwd())


def routines_of(spec: ProblemSpec) -> list[Routine]:
    """The template's, and then the user's functions, which replace those of the same name."""
    if (given := spec.checks.baselines) is False:
        return []
    found = {name: _of_line(line, spec.plan) for name, line in spec.base.named("baseline").items()}
    found |= {name: _of_function(name, function) for name, function in (given or {}).items()}
    return [
        routine
        if routine.obstacle or find_spec(routine.library)
        else routine._replace(obstacle=f"It needs {routine.library}, which is not installed.")
        for routine in found.values()
    ]


def values_for(scope: Scope, scalars: Mapping[str, Any]) -> dict[str, Any]:
    """All that a baseline may read besides arrays. `scalars` are as the kernel gets them."""
    found, plan = {}, scope.plan
    for name in (*plan.constants, *scope.copy(), *plan.definitions):
        with suppress(TemplateError):  # it follows a knob
            found[name] = scope.find(name)
    return {name: value for name, value in found.items() if value is not None} | {**scalars}
