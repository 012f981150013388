"""One launch's kernel, with the types and constants that it is built for."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple

from ...binding import buffers
from ...errors import TemplateError
from ...expressions import expression
from ...plan import BUFFER_ROLES, Directive, Scope
from ..protocols import GENERAL
from .signatures import NUMPY_TYPES, OPTIONS, REPEATED, TYPES, Declared, signatures

if TYPE_CHECKING:
    from ...backends.protocols import Parameter

#: What Triton specialises addresses and integers for.
ALIGNMENT = 16
DESCRIPTOR = "tensordesc"


class Instance(NamedTuple):
    #: As its launch names it.
    kernel: str
    #: Each parameter's type in Triton's spelling, in order.
    types: dict[str, str]
    #: The values of those that are `constexpr`, and of integers that are built in as 1.
    constants: dict[str, Any]
    divisible: list[str]
    options: dict[str, Any]

    @property
    def function(self) -> str:
        return self.kernel.partition(REPEATED)[0]

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Instance":
        return cls(*json.loads(text))

    def parameters(self) -> tuple["Parameter", ...]:
        """Those that are not `constexpr`."""
        from ...backends.protocols import Parameter
        from ...tensor_maps import MAP_BYTES

        def described(name: str, kind: str) -> Parameter:
            if kind.startswith(DESCRIPTOR):
                return Parameter(name, "value", "CUtensorMap", "", 1, False, MAP_BYTES)
            space = "global" if kind.startswith("*") else "value"
            return Parameter(name, space, kind, NUMPY_TYPES[kind.lstrip("*")], 1, False)

        return tuple(described(n, kind) for n, kind in self.types.items() if kind != "constexpr")


def _scalar_type(parameter: Declared, value: object, launch: Directive) -> str:
    if not isinstance(value, (int, float)):
        reason = f"'{parameter.name}' is no tl.constexpr, so it takes a number, not {value!r}."
        raise TemplateError(reason, launch.where)
    if parameter.type:
        return parameter.type
    if isinstance(value, (bool, float)):
        return "u1" if isinstance(value, bool) else "fp32"
    return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"


def _value(scope: Scope, launch: Directive, name: str) -> tuple[Any, bool]:
    """As `bind` gives it, and whether it follows the sizes."""
    plan, text = scope.plan, launch.settings.get(name)
    if text is None and name not in plan.definitions and (own := scope.named("arg").get(name)):
        text = own.values[0]
    value = scope.find(name) if text is None else scope.value(launch, text)
    read = plan.reached(expression(text).names if text else [name])
    value = value.item() if hasattr(value, "item") else value
    if (text or name) in plan.definitions and (arg := scope.named("arg").get(text or name)):
        kind = type(scope.value(arg))  # a caller's 2 for the stated 1.5 is still a float
        if type(value) is int and (kind is float or (kind is bool and value in (0, 1))):
            value = kind(value)
    return None if value == "None" else value, not read.isdisjoint(plan.names("size"))


def instance(scope: Scope, launch: Directive) -> Instance:
    """As Triton's own launch would specialise it, but a size of 1 stays a parameter.

    In a general build no integer is taken to be divisible.
    """
    plan, found = scope.plan, Instance(launch.name, {}, {}, [], {})
    signature, declared = signatures(plan.code)[found.function], buffers(scope, *BUFFER_ROLES)
    maps = scope.named("tensor_map")
    launch = launch._replace(settings={k: v for k, v in launch.settings.items() if k != "grid"})
    for parameter in signature.parameters:
        name, kind, value, is_divisible = parameter.name, "constexpr", None, False
        if (fed := launch.settings.get(name, name)) in declared:
            kind, is_divisible = f"*{TYPES[declared[fed].stated_type]}", True
        elif fed in maps and maps[fed].values[0] in declared:
            box = scope.value(maps[fed], maps[fed].settings["box"])
            sides = ",".join(map(str, box if isinstance(box, tuple) else (box,)))
            kind = f"{DESCRIPTOR}<{TYPES[declared[maps[fed].values[0]].stated_type]}[{sides}]>"
        elif fed not in plan.names(*BUFFER_ROLES, "tensor_map"):
            value, follows = _value(scope, launch, name)
            if value is not None and not parameter.is_constexpr:
                kind = _scalar_type(parameter, value, launch)
                if type(value) is int and kind[0] in "iu" and kind != "u1":
                    is_divisible = value % ALIGNMENT == 0 and GENERAL not in scope
                    if value == 1 and not (follows or parameter.type or name in signature.general):
                        found.constants[name] = 1
        if parameter.is_constexpr and kind != "constexpr":
            raise TemplateError(f"'{name}' is a tl.constexpr, and takes no buffer.", launch.where)
        found.types[name] = kind
        if kind == "constexpr":
            found.constants[name] = value
        if is_divisible and name not in signature.unaligned:
            found.divisible.append(name)
    for name in OPTIONS:
        is_given = name in launch.settings or name in plan.names("size", "option", "arg")
        if is_given and (value := _value(scope, launch, name)[0]) is not None:
            found.options[name] = value
    return found
