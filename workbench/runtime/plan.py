"""A launch plan: a template's text and directives, as plain data that can be stored."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from . import registry
from .errors import InputError, Location, TemplateError, suggest
from .expressions import ExpressionError, expression
from .languages.protocols import Language
from .record import Record
from .values import Value, Values, c_text, canonical, describe, is_symbolic, plain

BUFFER_ROLES = ("in", "out", "inout", "scratch")
PLACEHOLDER = re.compile(r"@([A-Za-z_]\w*)@")


class Directive(NamedTuple):
    """One statement of a `#pragma wb` line. A line that names several things gives several.

    `values` holds the listed values of an `option` or `tune` (the default first), the extents of
    a buffer, the words of `flags`, a launch's template arguments, and otherwise one text.
    `settings` holds the `name = text` pairs of a `launch` or `tolerance`, a buffer's `type`, and
    why the store added a `require`. An `arg` that is a tensor map has the kind `tensor_map`, with
    its buffer's name as the value and its keywords as the settings, and a `dict` has the kind
    `struct`. An `import` has its module's text, and a `prepare` its steps. An `expect` of a
    function is named by that function in brackets, and its setting `reads` lists the names in it.
    A `start`, which only a reader adds, has the knobs of a configuration to try first as settings.
    """

    kind: str
    name: str
    values: tuple[Any, ...]
    settings: dict[str, str]
    condition: str
    where: Location

    @property
    def left_reads(self) -> list[str]:
        """The names on the left side of an `expect` of a function. Any other line has none."""
        return self.settings.get("reads", "").split() if self.kind == "expect" else []


class Point(NamedTuple):
    """Which problem: a value for every option and every size."""

    options: Values
    sizes: Values

    def __str__(self) -> str:
        return describe(self.options | self.sizes)


class Scope(dict[str, Any]):
    """The names that expressions see. Each `let` and `arg` is worked out when first read."""

    def __init__(self, plan: "Plan", *layers: Mapping[str, Any]) -> None:
        super().__init__()
        self.plan = plan
        for layer in layers:
            self.update(layer)

    def __missing__(self, name: str) -> Any:
        if name in self.plan.definitions:
            for directive in reversed(self.plan.definitions[name]):
                if self.holds(directive):
                    self[name] = value = self.value(directive)
                    return value
            raise KeyError(name)
        return self.plan.constants[name]

    def find(self, name: str) -> Any:
        """The value of `name`, or None if it has none."""
        try:
            return self[name]
        except KeyError:
            return None

    def value(self, directive: Directive, text: str | None = None) -> Any:
        """Evaluate one of a directive's texts, by default its first."""
        try:
            return expression(directive.values[0] if text is None else text)(self)
        except ExpressionError as error:
            raise TemplateError(str(error), directive.where) from None

    def count(self, directive: Directive, text: str, value: Any = None) -> int:
        """Evaluate a text that must give a positive whole number."""
        value = self.value(directive, text) if value is None else value
        if not isinstance(value, (int, float)) or not 1 <= value < math.inf or value != int(value):
            hint = " Divide with // or cdiv." if isinstance(value, float) else ""
            reason = f"'{text}' gives {value!r}, but a positive whole number is needed.{hint}"
            raise TemplateError(reason, directive.where)
        return int(value)

    def holds(self, directive: Directive) -> bool:
        return not directive.condition or bool(self.value(directive, directive.condition))

    def active(self, *kinds: str) -> Iterator[Directive]:
        """The directives of these kinds whose conditions hold, in order."""
        return (d for d in self.plan.of(*kinds) if self.holds(d))

    def named(self, *kinds: str) -> dict[str, Directive]:
        """The same by name. Where several hold, the last one counts."""
        return {directive.name: directive for directive in self.active(*kinds)}

    def kernel(self, launch: Directive) -> str:
        """A launch's kernel, with its template arguments filled in."""
        arguments = tuple(self.value(launch, text) for text in launch.values)
        text = PLACEHOLDER.sub(lambda name: c_text(self.value(launch, name[1])), c_text(arguments))
        return f"{launch.name}<{text}>" if arguments else launch.name

    def choices(self, knob: str) -> tuple[Value, ...]:
        """The values open to a knob, the default first. If no line applies, only the default."""
        declared = [directive for directive in self.plan.of("tune") if directive.name == knob]
        holding = [directive for directive in declared if self.holds(directive)]
        return holding[-1].values if holding else declared[0].values[:1]

    def _read_by(self, text: str) -> str:
        values = {name: self.find(name) for name in expression(text).names}
        return describe({name: value for name, value in values.items() if value != name})

    def _exclusion(self, knob: str) -> str:
        """Why a knob's value isn't among its choices. The last line that holds decides."""
        setting = f"{knob}={self[knob]}"
        unmet = ""
        for line in reversed([d for d in self.plan.of("tune") if d.name == knob]):
            condition, values = line.condition, self._read_by(line.condition or "1")
            given = f" with {values}" * bool(values)
            if not self.holds(line):
                if self[knob] in line.values:  # an earlier line usually asks for less
                    unmet = f"{line.where}: {setting} needs '{condition}', which fails{given}"
            elif unmet:
                break
            else:
                cause = (
                    f"'if {condition}', which holds{given} and" if condition else "this line, which"
                )
                left = ", ".join(map(str, line.values))
                return f"{line.where}: {setting} is ruled out by {cause} leaves only {left}"
        return unmet or f"{setting} is not one of its listed values"

    def violation(self) -> str | None:
        """Why these values are not allowed: the first conditional knob or `require` that fails."""
        for directive in self.plan.of("tune"):
            if directive.condition and self[directive.name] not in self.choices(directive.name):
                return self._exclusion(directive.name)
        for directive in self.active("require"):
            if not self.value(directive):
                text = directive.values[0]
                failure = f"{directive.where}: require {text} fails with {self._read_by(text)}"
                return ". ".join([failure, *directive.settings.values()])
        return None


class Plan(Record):
    """Everything needed to build and launch any configuration at any size."""

    #: The name of its language in the registry. Stored plans have it under this key.
    backend: str = ""
    #: The source with its includes expanded and its directives blanked.
    code: str = ""
    #: Runs of lines: (first line in `code`, file, first line in that file).
    origins: tuple[tuple[int, str, int], ...] = ()
    directives: tuple[Directive, ...] = ()
    #: Bare words, and numbers that the source itself defines.
    constants: Mapping[str, Value] = {}
    #: The knobs, options and derived constants that are passed as macros.
    macros: tuple[str, ...] = ()

    @property
    def language(self) -> Language:
        return registry.language(self.backend)

    @property
    def backends(self) -> tuple[str, ...]:
        """The drivers that it runs on."""
        return tuple(self.language.compilers)

    def to_json(self) -> str:
        return canonical(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        data = json.loads(text)
        directives = tuple(
            Directive(kind, name, tuple(values), settings, condition, Location(*where))
            for kind, name, values, settings, condition, where in data["directives"]
        )
        origins = tuple((start, file, line) for start, file, line in data["origins"])
        macros = tuple(data["macros"])
        return cls(data["backend"], data["code"], origins, directives, data["constants"], macros)

    @cached_property
    def identity(self) -> str:
        """Equal for plans that differ only in comments and white space."""
        from .identity import identity  # most lookups need none

        return identity(self)

    @cached_property
    def behaviour(self) -> str:
        """Equal also for those that differ in what they expect, allow and tune."""
        from .identity import behaviour

        return behaviour(self)

    @cached_property
    def _by_kinds(self) -> dict[tuple[str, ...], list[Directive]]:
        return {}

    def of(self, *kinds: str) -> list[Directive]:
        """The directives of these kinds, in order."""
        if kinds not in self._by_kinds:
            self._by_kinds[kinds] = [d for d in self.directives if d.kind in kinds]
        return self._by_kinds[kinds]

    def allows(self, what: str) -> bool:
        return any(directive.values[0] == what for directive in self.of("allow"))

    def sliced(self) -> list[Directive]:
        """The declarations of buffers whose width is an `arg`, if slices are allowed."""
        lines = self.of("in", "out", "inout") if self.allows("slices") else []
        return [d for d in lines if len(d.values) == 2 and d.values[1] in self.names("arg")]

    def without(self, kind: str) -> "Plan":
        return self._replace(directives=tuple(d for d in self.directives if d.kind != kind))

    def names(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(directive.name for directive in self.of(*kinds)))

    def listed(self, kind: str) -> dict[str, tuple[Value, ...]]:
        """All values that each "tune" or "option" has under any condition, the default first."""
        found: dict[str, dict[Value, None]] = {}
        for directive in self.of(kind):
            found.setdefault(directive.name, {}).update(dict.fromkeys(directive.values))
        return {name: tuple(values) for name, values in found.items()}

    @cached_property
    def definitions(self) -> dict[str, list[Directive]]:
        """The `let` and `arg` directives by name. `arg n = n / 4` leaves the name to the size."""
        taken = self.names("size", "option", "tune", "let")
        result: dict[str, list[Directive]] = {}
        for directive in self.of("let", "arg"):
            if directive.kind == "let" or directive.name not in taken:
                result.setdefault(directive.name, []).append(directive)
        return result

    def reached(self, names: Iterable[str]) -> set[str]:
        """These names, and all that their `let` and `arg` lines derive them from."""
        found, todo = set(), list(names)
        while todo:
            if (name := todo.pop()) not in found:
                found.add(name)
                for directive in self.definitions.get(name, ()):
                    for text in filter(None, (directive.values[0], directive.condition)):
                        todo += expression(text).names
        return found

    def locate(self, line: int, column: int = 1) -> Location:
        """Where a line of `code` stands in the user's files."""
        start, file, first = max(origin for origin in self.origins if origin[0] <= max(line, 1))
        return Location(file, first + line - start, column)

    def point(self, given: Mapping[str, object]) -> Point:
        """Check the sizes and options that a user gave, and fill in the defaults."""
        known = self.names("option", "size")
        for name in given:
            if name in self.names("tune"):
                raise InputError(f"'{name}' is a knob, not a size or an option.")
            if name not in known:
                raise InputError(f"Unknown size or option '{name}'. {suggest(name, known)}")
        scope = Scope(self)
        point = Point({}, {})
        for name in known:
            declared = [d for d in self.of("option", "size") if d.name == name and scope.holds(d)]
            if not declared:
                if name in given:
                    raise InputError(f"'{name}' doesn't apply when {point}.")
                continue
            directive = declared[-1]
            if directive.kind == "option":
                value = given.get(name, directive.values[0])
                scope[name] = point.options[name] = listed(name, value, directive.values)
            else:
                value = given[name] if name in given else scope.value(directive)
                scope[name] = point.sizes[name] = _size(name, value)
        return point


def listed(name: str, value: object, values: Sequence[Value]) -> Value:
    """`value` as the directive spells it."""
    if (wanted := plain(value)) not in values:
        shown = ", ".join(map(str, values[:24])) + (", …" if len(values) > 24 else "")
        raise InputError(f"{name}={value} is not one of its listed values: {shown}.")
    return values[values.index(wanted)]


def _size(name: str, value: object) -> Value:
    number = plain(value)
    if is_symbolic(number):
        return number
    if isinstance(number, str) or not 0 <= number < 2**63:
        raise InputError(f"The size {name} must be a number from 0 to 2**63, not {value!r}.")
    return int(number) if number == int(number) else number
