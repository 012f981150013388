"""A kernel's keywords as the parameters of torch's dispatcher, and its outputs as results.

Each kernel has two operators. The plain one has a tensor parameter for each input, and changes
only the `inout` ones, so it can have a gradient. The one that ends in `_into` takes any arrays in
two lists, and serves calls that bring `out` tensors or lists of tensors.

Torch lets no result be an argument or None. So where an output is the caller's own tensor, or is
absent from this call, its result is an empty tensor with more axes than any buffer has.

Inductor fails on an operator that may mutate, has one result, and is given nothing to mutate. Such
an operator gets a spare second result.
"""

import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from ..errors import InputError
from ..plan import Plan, Scope
from .nesting import rebuilt
from .outline import ARRAYS, roles

#: These mean something to the parser of schemas, or to the code that torch generates.
_RESERVED = {*keyword.kwlist, "self", "NoneType", "Ellipsis"}


class Call(NamedTuple):
    """A call by the kernel's own names."""

    #: A tensor or a list of them, for each array that was given.
    tensors: dict[str, Any]
    #: Sizes, options and scalars.
    keywords: dict[str, Any]
    #: The one that was named, for a kernel that may be called without a tensor.
    device: Any


class Parameter(NamedTuple):
    #: As the kernel has it.
    name: str
    #: "size", "option", "device", and for a scalar argument "number" or "numbers".
    kind: str
    #: As the schema has it.
    type: str


def spelled(name: str, taken: Collection[str] = ()) -> str:
    """`name` as torch can take it: `lambda_` for `lambda`, and `row_sum` for `row-sum`."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    word = word if word[:1].isalpha() else f"k{word}"
    while word in _RESERVED or word in taken:
        word += "_"
    return word


def _is_vector(plan: Plan, name: str) -> bool:
    with suppress(InputError):  # it reads a knob or a limit
        scope = Scope(plan, *plan.point({}))
        value = scope.value(next(line for line in plan.of("arg") if line.name == name))
        return isinstance(value, tuple) and not any(isinstance(item, tuple) for item in value)
    return False


def _values(plan: Plan) -> list[Parameter]:
    problem = plan.names("size", "option")
    found = [
        Parameter(name, "numbers", "Scalar[]?")
        if _is_vector(plan, name)
        else Parameter(name, "number", "Scalar?")
        for name in plan.names("arg")
        if name not in problem
    ]
    for name, choices in plan.listed("option").items():
        has_words = any(isinstance(choice, str) for choice in choices)
        found.append(Parameter(name, "option", "str?" if has_words else "Scalar?"))
    return found + [Parameter(name, "size", "Scalar?") for name in plan.names("size")]


def _text(parameters: list[str], count: int) -> str:
    results = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
    return f"({', '.join(parameters)}) -> {results}"


class Schema:
    def __init__(self, plan: Plan) -> None:
        possible = {name: roles(plan, name) for name in plan.names(*ARRAYS)}
        self.arrays = tuple(possible)
        inputs = [name for name in possible if possible[name] & {"in", "inout"}]
        self.required = tuple(name for name in inputs if possible[name] <= {"in", "inout"})
        #: The tensors of the plain operator, in its order.
        self.inputs = (*self.required, *(name for name in inputs if name not in self.required))
        #: Those that a call may return, and those of them that have a result.
        self.outputs = tuple(n for n in plan.names("out", "inout") if possible[n] - {"in", ""})
        self.returned = tuple(name for name in self.outputs if possible[name] != {"inout"})
        #: That of the result for a tensor of the caller's. An absent one has an axis more.
        self.given_shape = (0,) * (1 + max(len(line.values) for line in plan.of(*ARRAYS)))

        #: Both operators have these after their tensors.
        self.values = _values(plan)
        names = [*self.arrays, *(parameter.name for parameter in self.values)]
        if not self.required:
            self.values.append(Parameter(spelled("device", names), "device", "Device?"))
            names.append(self.values[-1].name)
        #: Each keyword, as the schema spells it.
        self.spellings: dict[str, str] = {}
        for name in names:
            self.spellings[name] = spelled(name, {*names, *self.spellings.values()} - {name})
        self._has_nesting = bool({*plan.names("arg")} - {*plan.names("size", "option")})
        #: The plain operator's tensors that it may change.
        self.mutable = tuple(name for name in self.inputs if name in self.outputs)
        may_spare = len(self.returned) == 1 and {*self.mutable}.isdisjoint(self.required)
        #: How many results each operator has.
        self.count = len(self.returned) + (may_spare and bool(self.mutable))
        self.into_count = len(self.returned) + may_spare
        self.text, self.into_text = self._texts()

    def _texts(self) -> tuple[str, str]:
        def own(word: str) -> str:
            return spelled(word, self.spellings.values())

        tensors = []
        for place, name in enumerate(self.inputs):
            mark, word = f"(a{place}!)" * (name in self.outputs), self.spellings[name]
            is_required = name in self.required
            tensors.append(f"Tensor{mark} {word}" if is_required else f"Tensor{mark}? {word}=None")
        lists = [f"Tensor[] {own('read')}", f"Tensor(a!)[] {own('written')}", f"str {own('names')}"]
        rest = [f"{each.type} {self.spellings[each.name]}=None" for each in self.values]
        if self._has_nesting:
            rest += [f"str? {own('nesting')}=None", f"Scalar[]? {own('nested')}=None"]
        return _text(tensors + rest, self.count), _text(lists + rest, self.into_count)

    def call(self, arguments: Sequence[Any]) -> Call:
        """From the plain operator's arguments. The dispatcher drops any None at their end."""
        tensors = {n: t for n, t in zip(self.inputs, arguments, strict=False) if t is not None}
        return self._call(tensors, arguments[len(self.inputs) :])

    def into_call(self, arguments: Sequence[Any]) -> Call:
        """The names are as in `x W:3 y`: in the lists' order, each list with its length."""
        read, written, names = iter(arguments[0]), iter(arguments[1]), arguments[2]
        tensors = {}
        for name, _, count in (word.partition(":") for word in names.split()):
            source = written if name in self.outputs else read
            tensors[name] = [next(source) for _ in range(int(count))] if count else next(source)
        return self._call(tensors, arguments[3:])

    def _call(self, tensors: dict[str, Any], arguments: Sequence[Any]) -> Call:
        keywords, device = {}, None
        for parameter, value in zip(self.values, arguments, strict=False):
            if parameter.kind == "device":
                device = value
            elif value is not None:
                keywords[parameter.name] = value
        if len(nested := arguments[len(self.values) :]) == 2 and nested[0] is not None:
            keywords |= rebuilt(*nested)
        return Call(tensors, keywords, device)

    def results(self, made: Mapping[str, Any], written: Collection[str], device: Any) -> list[Any]:
        """One for each of `returned`, given the new tensors and the names of all outputs."""
        return [
            made[name]
            if name in made
            else torch.empty(self.given_shape + (0,) * (name not in written), device=device)
            for name in self.returned
        ]
