"""Working out a file's constants and configurations from its syntax tree.

Nothing is imported or executed. Only numbers, words and containers of them are computed with, and
anything else raises `Unknown`. Where a `Formula` goes in, one comes out.
"""

import ast
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from functools import reduce
from typing import Any

from ....runtime.errors import TemplateError
from ....runtime.languages.triton.signatures import TYPES
from . import library
from .library import bounded, wrapped
from .values import (
    Autotune,
    Constant,
    Deferred,
    Formula,
    Function,
    Kernel,
    Module,
    Outside,
    Record,
    Unknown,
    text_of,
)

Names = MutableMapping[str, Any]
_MOST_STEPS, _MOST_BITS = 500_000, 256
_OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("==", operator.is_),
    ast.IsNot: ("!=", operator.is_not),
    ast.In: ("in", lambda item, items: item in items),
    ast.NotIn: ("not in", lambda item, items: item not in items),
    ast.Not: ("not", operator.not_),
    ast.USub: ("-", operator.neg),
    ast.UAdd: ("+", operator.pos),
    ast.Invert: ("~", operator.invert),
}


class _Leave(Exception):
    """A `return`, a `break` or a `continue`."""

    def __init__(self, kind: type[ast.stmt], value: Any = None) -> None:
        self.kind, self.value = kind, value


def resolved(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise Unknown(value.reason, value.where)
    return resolved(value.follow()) if isinstance(value, Deferred) else value


def _known(value: Any) -> Any:
    """For a value that is to be computed with."""
    if isinstance(value, Outside) and not value.path.startswith("triton.language."):
        if value.path.removeprefix("torch.") in TYPES:
            return value
        if value.path == "os.environ":
            return {}
        raise Unknown(f"it reads {value.path}")
    return value.value if isinstance(value, Constant) else value


def _operate(op: ast.AST, *given: Any) -> Any:
    sign, function = _OPERATORS[type(op)]
    values = [*map(_known, given)]
    if any(isinstance(value, Formula) for value in values):
        *left, right = map(text_of, values)
        return Formula(f"({' '.join([*left, sign, right])})")
    whole = [abs(value) for value in values if isinstance(value, int)]
    sized = [len(value) for value in values if isinstance(value, (str, list, tuple))]
    if (
        any(value.bit_length() > _MOST_BITS for value in whole)
        or (sign in ("**", "<<") and len(whole) == 2 and whole[1] > _MOST_BITS)
        or sum(sized) * (whole[0] if whole and sign == "*" else 1) > library.MOST_ITEMS
        or (sign == "%" and sized)
    ):
        raise Unknown("its result may be too large")
    if sign in ("==", "!=") and any(isinstance(value, Outside) for value in values):
        return (values[0] == values[1]) == (sign == "==")  # each mention is an object of its own
    return function(*values)


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Outside):
        return library.VALUES.get(path := f"{owner.path}.{name}", Outside(path))
    if isinstance(owner, Module) and name in owner.names:
        return resolved(owner.names[name])
    if isinstance(owner, Record) and name in owner.fields:
        return owner.fields[name]
    if isinstance(owner, Constant) and name == "value":
        return owner.value
    if type(owner) in (list, tuple, dict, set, str) and name in library.METHODS:
        return getattr(owner, name)
    raise Unknown(f"it uses .{name}")


class Evaluator:
    def __init__(self, module: Module) -> None:
        self.module, self.steps = module, 0
        #: The formulas that hold on the way which is being followed.
        self._assumed: list[Formula] = []

    def value(self, node: ast.expr, names: Names) -> Any:
        self.steps += 1
        try:
            if self.steps > _MOST_STEPS:
                raise Unknown("it takes too many steps")
            return self._value(node, names)
        except Unknown as unknown:
            unknown.where = unknown.where or self.module.locate(node)
            raise
        except TemplateError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Unknown(f"it raises {error!r}", self.module.locate(node)) from None
        except RecursionError:
            raise Unknown("it is nested too deeply", self.module.locate(node)) from None

    def _value(self, node: ast.expr, names: Names) -> Any:
        def of(part: ast.expr) -> Any:
            return self.value(part, names)

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in names or name in library.BUILT_INS:
                return resolved(names[name]) if name in names else library.BUILT_INS[name]
            case ast.Attribute(owner, name):
                return attribute(of(owner), name)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                kind = {ast.Tuple: tuple, ast.List: list, ast.Set: set}[type(node)]
                return kind(self._items(items, names))
            case ast.Dict(keys, values):
                parts = ({of(k): of(v)} if k else of(v) for k, v in zip(keys, values, strict=True))
                return {key: value for part in parts for key, value in part.items()}
            case ast.Subscript(owner, index):
                return _known(of(owner))[_known(of(index))]
            case ast.Slice(lower, upper, step):
                return slice(*(part and of(part) for part in (lower, upper, step)))
            case ast.BinOp(left, op, right):
                return _operate(op, of(left), of(right))
            case ast.UnaryOp(unary, operand):
                return _operate(unary, of(operand))
            case ast.Compare(left, ops, others):
                sides = [*map(of, (left, *others))]
                tests = (_operate(op, *sides[at : at + 2]) for at, op in enumerate(ops))
                return _joined("and", tests)
            case ast.BoolOp(joint, values):
                return _joined("and" if isinstance(joint, ast.And) else "or", map(of, values))
            case ast.IfExp(test, body, otherwise):
                if isinstance(holds := _known(of(test)), Formula):
                    return _either(holds, of(body), of(otherwise))
                return of(body if holds else otherwise)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return bounded(self.value(item, own) for own in self._loops(loops, names))
            case ast.SetComp(item, loops):
                return {self.value(item, own) for own in self._loops(loops, names)}
            case ast.DictComp(key, item, loops):
                rounds = self._loops(loops, names)
                return {self.value(key, own): self.value(item, own) for own in rounds}
            case ast.Lambda():
                return Function(node, self.module, names, self._apply)
            case ast.Call():
                return self._call(node, names)
        raise Unknown(f"it uses {ast.unparse(node):.40}")

    def _items(self, nodes: Sequence[ast.expr], names: Names) -> list[Any]:
        found = []
        for node in nodes:
            is_many = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node, names)
            found += bounded(value) if is_many else [value]
        return found

    def _loops(self, loops: Sequence[ast.comprehension], names: Names) -> Iterator[Names]:
        if not loops:
            yield names
            return
        for item in bounded(self.value(loops[0].iter, names)):
            self.steps += 1
            self.assign(loops[0].target, item, own := ChainMap({}, names))
            if all(_known(self.value(test, own)) for test in loops[0].ifs):
                yield from self._loops(loops[1:], own)

    def _call(self, node: ast.Call, names: Names) -> Any:
        callee, where = self.value(node.func, names), self.module.locate(node)
        own = callee.path.split(".") if isinstance(callee, Outside) else [""]
        is_alike = {"configs", "key"} <= {keyword.arg for keyword in node.keywords}
        # Projects wrap the autotuner to cache its choices, and keep its parameters.
        if (own[0], own[-1]) == ("triton", "autotune") or (
            is_alike and "autotune" in ast.unparse(node.func)
        ):
            autotune = self._autotune(node, names)
            return lambda kernel: wrapped(kernel, autotune=autotune)
        positional, keywords = self._items(node.args, names), dict[str, Any]()
        for keyword in node.keywords:
            value = self.value(keyword.value, names)
            keywords |= {keyword.arg: value} if keyword.arg else value
        if own[0] == "triton" and own[-1] == "heuristics":
            (values,) = *positional, *keywords.values()
            rules = tuple((name, rule, where) for name, rule in values.items())
            return lambda kernel: wrapped(kernel, heuristics=rules + wrapped(kernel).heuristics)
        found = called(callee, *positional, **keywords)
        if isinstance(found, Record):
            found.fields.setdefault("where", where)
        return found

    def _autotune(self, node: ast.Call, names: Names) -> Autotune:
        order = "configs", "key", "prune_configs_by", "reset_to_zero", "restore_value", "pre_hook"
        given = dict(zip((*order, "post_hook"), node.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
        given = {name: value for name, value in given.items() if ast.unparse(value) != "None"}
        zeroed = self.value(given["reset_to_zero"], names) if "reset_to_zero" in given else ()
        configs: list[Record] | Unknown
        try:
            configs = bounded(self.value(given["configs"], names))
            if not all(isinstance(c, Record) and c.kind == "Config" for c in configs):
                raise Unknown("one of them is no triton.Config")
        except Unknown as unknown:
            configs = unknown
        return Autotune(self.module.locate(node), configs, tuple(zeroed), tuple(given))

    def _apply(self, function: Function, given: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        spec, body = function.node.args, function.node.body
        order = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        later = [parameter.arg for parameter in spec.kwonlyargs]
        own = dict(zip(order, given, strict=False))
        own |= {name: value for name, value in keywords.items() if name in (*order, *later)}
        defaults = dict(zip(order[::-1], spec.defaults[::-1], strict=False))
        defaults |= {n: d for n, d in zip(later, spec.kw_defaults, strict=True) if d}
        for name in {*order, *later} - own.keys():
            own[name] = self.value(defaults[name], function.names)
        if spec.vararg:
            own[spec.vararg.arg] = given[len(order) :]
        if spec.kwarg:
            own[spec.kwarg.arg] = {name: v for name, v in keywords.items() if name not in own}
        names = ChainMap(own, function.names)
        return self._result(body, names) if isinstance(body, list) else self.value(body, names)

    def _result(self, body: Sequence[ast.stmt], names: ChainMap[str, Any]) -> Any:
        """What these statements return. At an `if` on a formula, both ways are followed."""
        for index, statement in enumerate(body):
            if isinstance(statement, ast.If):
                holds, rest = _known(self.value(statement.test, names)), body[index + 1 :]
                ways = [*statement.body, *rest], [*statement.orelse, *rest]
                if isinstance(holds, Formula):
                    first = self._assuming(holds, ways[0], names)
                    second = self._assuming(_operate(ast.Not(), holds), ways[1], names)
                    return _either(holds, first, second)
                return self._result(ways[not holds], names)
            try:
                self.run(statement, names)
            except _Leave as leave:
                return leave.value
        return None

    def _assuming(self, holds: Formula, body: list[ast.stmt], names: ChainMap[str, Any]) -> Any:
        own = {n: v.copy() if type(v) in (list, dict) else v for n, v in names.maps[0].items()}
        self._assumed.append(holds)
        try:
            return self._result(body, names.parents.new_child(own))
        finally:
            self._assumed.pop()

    def assign(self, target: ast.expr, value: Any, names: Names) -> None:
        match target:
            case ast.Name(name):
                names[name] = value
            case ast.Tuple(parts) | ast.List(parts) if isinstance(value, (tuple, list)):
                if len(parts) != len(value):
                    raise Unknown("it unpacks unevenly", self.module.locate(target))
                for part, item in zip(parts, value, strict=True):
                    self.assign(part, item, names)
            case ast.Subscript(owner, key) if type(held := self.value(owner, names)) is dict:
                held[self.value(key, names)] = value
            case ast.Attribute(owner, name) if isinstance(held := self.value(owner, names), Record):
                if self._assumed and held.fields.get(name, value) != value:
                    value = _either(_joined("and", iter(self._assumed)), value, held.fields[name])
                held.fields[name] = value
            case _:
                raise Unknown(f"it sets {ast.unparse(target)}", self.module.locate(target))

    def run(self, statement: ast.stmt, names: Names) -> None:
        self.steps += 1
        match statement:
            case ast.Assign(targets, source):
                value = self.value(source, names)
                for target in targets:
                    self.assign(target, value, names)
            case ast.AnnAssign(single, kind, ast.expr() as source):
                value = self.value(source, names)
                is_constant = "constexpr" in ast.unparse(kind) and not isinstance(value, Constant)
                self.assign(single, Constant(value) if is_constant else value, names)
            case ast.AugAssign(single, op, source):
                value = self.value(ast.copy_location(ast.BinOp(single, op, source), source), names)
                if type(held := self.value(single, names)) in (list, dict, set):  # in place
                    held.clear()
                    (held.extend if type(held) is list else held.update)(value)
                else:
                    self.assign(single, value, names)
            case ast.Expr(source):
                self.value(source, names)
            case ast.FunctionDef(name):
                names[name] = self._defined(statement, names)
            case ast.If(test, body, otherwise):
                for inner in body if _known(self.value(test, names)) else otherwise:
                    self.run(inner, names)
            case ast.Try():
                for inner in (*statement.body, *statement.orelse, *statement.finalbody):
                    self.run(inner, names)
            case ast.While(test, body, []):
                while _known(self.value(test, names)) and self._goes_on(body, names):
                    pass
            case ast.For(target, source, body, []):
                self._repeat(target, source, body, names)
            case ast.Return(result_node):
                raise _Leave(ast.Return, result_node and self.value(result_node, names))
            case ast.Break() | ast.Continue():
                raise _Leave(type(statement))
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass
            case _:
                reason = f"it uses '{ast.unparse(statement).split()[0].rstrip(':')}'"
                raise Unknown(reason, self.module.locate(statement))

    def _repeat(
        self, target: ast.expr, source: ast.expr, body: list[ast.stmt], names: Names
    ) -> None:
        for item in self.value(ast.copy_location(ast.List([ast.Starred(source)]), source), names):
            self.assign(target, item, names)
            if not self._goes_on(body, names):
                break

    def _goes_on(self, body: list[ast.stmt], names: Names) -> bool:
        """Run one round of a loop."""
        try:
            for statement in body:
                self.run(statement, names)
        except _Leave as leave:
            if leave.kind is ast.Return:
                raise
            return leave.kind is ast.Continue
        return True

    def _defined(self, node: ast.FunctionDef, names: Names) -> Any:
        found: Any = Function(node, self.module, names, self._apply)
        for decorator in reversed(node.decorator_list):
            try:
                found = called(self.value(decorator, names), found)
            except (Unknown, TypeError) as unknown:
                shown = ast.unparse(getattr(decorator, "func", decorator))
                reason = f"its decorator @{shown} can't be honoured, since {unknown}"
                fault = Unknown(reason, self.module.locate(decorator))
                if not isinstance(found, Kernel):
                    return fault
                found = wrapped(found, fault=fault)
        return found


def called(callee: Any, /, *positional: Any, **keywords: Any) -> Any:
    """Nothing callable gets here but the stand-ins, and the functions that are worked out."""
    if isinstance(callee, Outside):
        if callee.path not in library.FUNCTIONS:
            raise Unknown(f"it calls {callee.path}")
        callee = library.FUNCTIONS[callee.path]
    if not callable(callee):
        raise Unknown("it calls what is no plain function")
    return callee(*positional, **keywords)


def _either(test: Formula, first: Any, second: Any) -> Formula:
    return Formula(f"({text_of(first)} if {test.text} else {text_of(second)})")


def _joined(word: str, values: Iterator[Any]) -> Any:
    """`and` or `or`, which stops where Python would, as far as that is known."""
    open_, last = [], None
    for last in map(_known, values):
        if isinstance(last, Formula):
            open_.append(last)
        elif bool(last) == (word == "or"):
            break
    parts = open_ if isinstance(last, Formula) else [*open_, last]
    return reduce(lambda a, b: Formula(f"({text_of(a)} {word} {text_of(b)})"), parts)
