"""CLBlast's database headers, which are nested C++ initialiser lists.

An entry is `{kernel, precision, [parameter names,] {vendors}}`, and a vendor `{type, name, {…}}`.
Its generations differ in what a vendor lists:

    { "Tahiti", { {"WGS1", 256}, {"WPT1", 1} } }                      names in every row
    { "Tahiti", { 256, 1 } }                                          names once, above
    { "SM9.0", { { Name{"H100   "}, Params{ 256, 1, 0, … } }, … } }   architectures, then devices

The words `Name` and `Params`, and the padding, came later than the architectures.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...runtime.comments import without_comments
from ...runtime.devices import Device
from ...runtime.errors import InputError
from ...runtime.plan import Point
from ...runtime.values import Values
from ...store.entries import Result, Section, label
from ..clblast.families import PRECISIONS, device_of
from . import fields
from .fields import Reading

_TOKEN = re.compile(r'\s*("(?:\\.|[^"\\\n])*"|[A-Za-z_][\w:]*|\d\w*|\S)')
_START = re.compile(r"\bDatabaseEntry\s+[\w:]+\s*(?:=\s*)?(?=\{)")
_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')
_NUMBER = re.compile(r"(0|[1-9][0-9]{0,19}|0x[0-9a-f]{1,16})[ul]*", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\([0-3]?[0-7]{1,2}|.)")
_TYPES = {f"kDeviceType{kind}": kind for kind in ("GPU", "CPU", "Accelerator", "All")}
_DEFAULTS = ("kDeviceNameDefault", "kDefault", "kDefaultDevice", "kDeviceVendorAll")
_PRECISIONS = {f"k{word}": [bits] for bits, word in PRECISIONS.items()} | {"kAny": list(PRECISIONS)}


class Node(NamedTuple):
    """A list of nodes, a string's text, a number or a `Constant`, and where it starts."""

    value: Any
    offset: int


class Constant(NamedTuple):
    name: str


def _text(literal: str) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if match[1][0] in b"01234567" else match[1]

    return _ESCAPE.sub(character, literal[1:-1].encode()).decode(errors="replace")


def _is_blank(name: Node) -> bool:
    inner = name.value[0] if isinstance(name.value, list) and len(name.value) == 1 else name
    return isinstance(inner.value, str) and not inner.value.strip()


class _Header:
    def __init__(self, text: str) -> None:
        self._code = code = without_comments(text)
        if condition := re.search(r"(?m)^[ \t]*#\s*(if\s+0\b|else|elif)", code):
            raise self._error(condition.start(), "a table under #if can't be read. Remove the test")
        self._token, self._start, self._end = "", 0, 0

    def _error(self, offset: int, reason: str) -> InputError:
        return InputError(f"At line {self._code.count(chr(10), 0, offset) + 1}, {reason}.")

    def _advance(self) -> str:
        if not (match := _TOKEN.match(self._code, self._end)):
            raise self._error(self._end, "the file ends in the middle of a table")
        passed, self._token, self._start, self._end = self._token, match[1], *match.span(1)
        return passed

    def _node(self) -> Node:
        start = self._start
        if self._token.rpartition(":")[2] in ("Name", "Params"):
            self._advance()
        if self._token == "{":
            self._advance()
            items = []
            while self._token != "}":
                items.append(self._node())
                if self._token == ",":
                    self._advance()
                elif self._token != "}":
                    raise self._error(self._start, f"{self._token!r} stands where ',' or '}}' must")
            self._advance()
            return Node(items, start)
        if _STRING.fullmatch(self._token):
            text = ""
            while _STRING.fullmatch(self._token):
                text += _text(self._advance())
            return Node(text, start)
        if self._token.rpartition(":")[2].startswith("k"):
            return Node(Constant(self._advance().rpartition(":")[2]), start)
        factors = [self._number()]
        while self._token == "*" and len(factors) < 8:
            self._advance()
            factors.append(self._number())
        return Node(math.prod(factors), start)

    def _number(self) -> int:
        if not (match := _NUMBER.fullmatch(self._token)):
            raise self._error(self._start, f"{self._token[:40]!r} is no number, string or list")
        self._advance()
        return int(match[1], 0)

    def _list(self, node: Node, what: str, *lengths: int) -> list[Node]:
        if not isinstance(node.value, list) or (lengths and len(node.value) not in lengths):
            raise self._error(node.offset, f"{what} must stand here")
        return node.value

    def _word(self, node: Node, what: str) -> str:
        value = node.value
        if isinstance(value, list) and len(value) == 1:  # Name{"…"}
            value = value[0].value
        if isinstance(value, Constant) and value.name in _DEFAULTS:
            return "default"
        if isinstance(value, Constant) and value.name.startswith("kDeviceVendor"):
            return value.name.removeprefix("kDeviceVendor")
        if not isinstance(value, str) or not value.strip() or not value.isprintable():
            raise self._error(node.offset, f"{what} must stand here")
        return value.strip()

    def _choice(self, node: Node, choices: dict[str, Any]) -> Any:
        if not isinstance(node.value, Constant) or node.value.name not in choices:
            raise self._error(node.offset, f"one of {', '.join(choices)} must stand here")
        return choices[node.value.name]

    def _config(self, node: Node, names: list[str] | None) -> Values:
        items = self._list(node, "a list of values")
        if names is None:
            pairs = [self._list(item, '{"NAME", value}', 2) for item in items]
            names = [self._word(name, "a parameter's name") for name, _ in pairs]
            items = [value for _, value in pairs]
        if not all(isinstance(item.value, int) and item.value < 2**64 for item in items):
            raise self._error(node.offset, "each value must be a whole number below 2**64")
        if len(items) < len(names) or any(item.value for item in items[len(names) :]):
            raise self._error(node.offset, f"{len(items)} values don't fit {len(names)} parameters")
        return {name: item.value for name, item in zip(names, items, strict=False)}

    def _rows(self, vendor: Node, names: list[str] | None) -> Iterator[tuple[Device, Values]]:
        kind, maker, members = self._list(vendor, "{type, vendor, {devices}}", 3)
        kind_word, vendor_word = self._choice(kind, _TYPES), self._word(maker, "a vendor's name")
        for member in self._list(members, "a list of devices"):
            head, body = self._list(member, "{name, {…}}", 2)
            architecture, devices = "default", [member]
            inner = self._list(body, "a list")
            if names is not None and not (inner and isinstance(inner[0].value, int)):
                architecture, devices = self._word(head, "an architecture's name"), inner
            for device in devices:
                name, values = self._list(device, "{name, {values}}", 2)
                if _is_blank(name):  # some drivers report no name, and nothing can match that
                    continue
                words = self._word(name, "a device's name"), vendor_word, architecture, kind_word
                yield device_of(*words), self._config(values, names)

    def sections(self) -> Iterator[Section]:
        while start := _START.search(self._code, self._end):
            self._end = start.end()
            self._advance()
            parts = self._list(self._node(), "{kernel, precision, {vendors}}", 3, 4)
            name = fields.word(self._word(parts[0], "a kernel's name"), "A kernel's name")
            names = None
            if len(parts) == 4:
                listed = self._list(parts[2], "a list of names")
                names = [self._word(item, "a parameter's name") for item in listed]
            for precision in self._choice(parts[1], _PRECISIONS):
                point = Point({"PRECISION": precision}, {})
                for vendor in self._list(parts[-1], "a list of vendors"):
                    for device, config in self._rows(vendor, names):
                        yield Section(name, point, device, Result(config))
        bare = _STRING.sub("", self._code)
        if bare.count("{") != bare.count("}"):
            raise self._error(len(self._code), "the file ends, but its braces don't match")


def read(text: str) -> Reading:
    first: dict[object, Section] = {}
    for section in _Header(text).sections():  # of two rows for one device, CLBlast takes the first
        first.setdefault((section.name, str(section.point), label(section.device)), section)
    return Reading(list(first.values()))
