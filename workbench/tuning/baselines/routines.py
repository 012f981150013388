"""A baseline as something to call with arrays: a directive's expression, or a user's function."""

import inspect
import io
import os
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import cloudpickle

from ...kernels import reference
from ...runtime.errors import InputError, TemplateError, suggest
from ...runtime.expressions import cdiv
from ...runtime.plan import Directive, Plan, Scope
from ..checking.modules import module_of
from ..checking.python import names_read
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
LIBRARIES = ("torch", "cupy", "numpy")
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
        sys.path += [self.folder] * (self.folder not in sys.path)
        return _by_signature(pickle.loads(self.function), values, inputs, outputs)


def _by_signature(
    function: Callable[..., Any], values: Mapping[str, Any], inputs: list[str], outputs: list[str]
) -> tuple[Call, list[str]]:
    """One whose parameters don't have the template's names takes the inputs in their order."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # as for torch.mm
        parameters = []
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


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """What `torch.compile` made is compiled again in the worker."""
        if inspect.isfunction(value) and hasattr(value, "_torchdynamo_orig_callable"):
            return sys.modules["torch"].compile, (value._torchdynamo_orig_callable,)
        return super().reducer_override(value)


def _named_in(text: str) -> str:
    return next((name for name in LIBRARIES if re.search(rf"\b{name}\b", text)), "numpy")


def _of_line(line: Directive, plan: Plan) -> Routine:
    read = names_read(line) - {
        d.name for d in plan.directives if d.kind not in ("baseline", "expect")
    }
    texts = [_MODULES[name] for name in read & _MODULES.keys()]
    if not names_read(line).isdisjoint(plan.names("import")):
        imports = r"(?m)^\s*(?:import|from)\s[^#\n]*"
        texts += (found for d in plan.of("import") for found in re.findall(imports, d.values[0]))
    return Routine(line.name, _named_in(" ".join(texts)), line, plan._replace(code=""))


def library_behind(function: Any) -> str:
    code = getattr(function, "__code__", None)
    text = " ".join(
        [*(k.__module__ for k in type(function).__mro__), str(getattr(function, "__module__", ""))]
    )
    if code:
        seen = inspect.getclosurevars(function)
        values = [*seen.globals.values(), *seen.nonlocals.values()]
        text += " ".join(
            [
                "",
                *code.co_names,
                *(getattr(v, "__module__", "") or getattr(v, "__name__", "") for v in values),
            ]
        )
    return _named_in(text)


def _of_function(name: str, function: Callable[..., Any]) -> Routine:
    library = library_behind(function)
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
