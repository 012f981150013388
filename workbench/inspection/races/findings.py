"""Oclgrind's log, retold once for each place in the user's own files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...runtime.binding import CODE_NAME
from ...runtime.errors import Location
from ...runtime.plan import Scope
from ...runtime.values import Values, describe
from ...template.diagnostics import locate

_BLOCK = re.compile(r"(?m)^\S.*(?:\n\t.*)*")
_ACCESS = re.compile(
    r"(?i)(?:entity|work-item): +(?:Global\((?P<item>[\d,]+)\).*?)?Group\((?P<group>[\d,]+)\)"
)
_PLACE = re.compile(rf"At line (\d+) \(column (\d+)\) of \S*{CODE_NAME}|Debugging information not")
_MEMORY = re.compile(r" at (\w+) memory address 0x([\da-f]+)")
#: An address is a buffer's number above this many bits of offset.
_OFFSET_BITS = 48


class Place(NamedTuple):
    """One side of a finding."""

    #: None where Oclgrind can't tell.
    where: Location | None
    #: That line of the source.
    text: str
    #: The work-item that was seen there first.
    who: str

    def to_dict(self) -> dict[str, Any]:
        where = self.where._asdict() if self.where else dict.fromkeys(Location._fields)
        return {**where, "text": self.text, "who": self.who}


@dataclass(frozen=True)
class Finding:
    #: "race", "access" (out of bounds or misaligned), "divergence" or "other".
    kind: str
    message: str
    kernel: str
    places: tuple[Place, ...]
    #: The sizes at which it was seen first.
    sizes: Values
    #: How often Oclgrind reported it.
    count: int = 1

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"places": [place.to_dict() for place in self.places]}

    @property
    def headline(self) -> str:
        where = next((f"{place.where}: " for place in self.places if place.where), "")
        return f"{where}{self.message}"

    @property
    def circumstances(self) -> str:
        at = self.sizes and f"at {describe(self.sizes)}"
        times = self.count > 1 and f"{self.count:,} times"
        return ", ".join(p for p in (self.kernel and f"in {self.kernel}", at, times) if p)

    def __str__(self) -> str:
        sides = (
            f"    {place.where or 'unknown line'}: {place.text}  [{place.who}]".removesuffix("  []")
            for place in self.places
        )
        return "\n".join([f"{self.headline} ({self.circumstances})", *sides])


class Buffer(NamedTuple):
    name: str
    elements: int
    itemsize: int


def _message(head: str, block: str, buffers: Mapping[int, Buffer]) -> tuple[str, str]:
    memory = _MEMORY.search(head)
    spot = f" in {memory[1]} memory" if memory else ""
    if memory and memory[1] in ("global", "constant"):
        number, offset = divmod(int(memory[2], 16), 1 << _OFFSET_BITS)
        if offset >> (_OFFSET_BITS - 1):  # before the start of the next buffer
            number, offset = number + 1, offset - (1 << _OFFSET_BITS)
        if buffer := buffers.get(number):
            spot = f" at {buffer.name}[{offset // buffer.itemsize}]"
            spot += f", which has {buffer.elements:,} elements" * head.startswith("Invalid")
    what = _MEMORY.sub("", head).replace("of size", "of")
    if "data race" in head:
        return "race", what + spot
    if memory:
        return "access", re.sub(r"of (\d+)$", r"of \1 bytes", what) + spot
    if "divergence" in head:
        detail = re.search(r"Only \d+ out of \d+ work-items .*", block)
        return "divergence", detail[0] if detail else f"{head}: work-items wait at different places"
    return "access" if head.startswith("Invalid") else "other", head


def _places(block: str, scope: Scope) -> tuple[Place, ...]:
    lines, found, done = scope.plan.code.split("\n"), [], 0
    for place in _PLACE.finditer(block):
        seen, done = _ACCESS.search(block, done, place.start()), place.end()
        who = f"group ({seen['group']})" if seen else ""
        if seen and seen["item"]:
            who = f"work-item ({seen['item']}) of {who}"
        if 0 < (line := int(place[1] or 0)) <= len(lines):
            where = locate(scope, line, max(int(place[2]), 1))
            found.append(Place(where, lines[line - 1].strip(), who))
        else:
            found.append(Place(None, "", who))
    return tuple(found)


def read_findings(
    log: str,
    scope: Scope,
    sizes: Values,
    buffers: Mapping[int, Buffer],
    known: dict[object, Finding],
) -> None:
    """Add to `known`. Oclgrind reports each byte and each pair of work-items apart."""
    for block in _BLOCK.findall(log):
        head = block.partition("\n")[0]
        kernel = re.search(r"Kernel: +(\w+)", block)
        key = (re.sub(r"0x\w+|\d", "", head), *sorted(set(_PLACE.findall(block))))
        if old := known.get(key):
            known[key] = replace(old, count=old.count + 1)
        else:
            kind, message = _message(head, block, buffers)
            name = kernel[1] if kernel else ""
            known[key] = Finding(kind, message, name, _places(block, scope), sizes)
