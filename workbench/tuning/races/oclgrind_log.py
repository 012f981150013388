"""Oclgrind's log, retold in the user's own files."""

import re
from collections import defaultdict
from collections.abc import Mapping

from ...runtime.languages.protocols import CODE_NAME
from ...runtime.plan import Scope
from ...runtime.values import Values
from .outcome import Hazard, Place, place_at
from .watched import Buffer

#: Each takes Oclgrind a fraction of a millisecond to write.
MOST_REPORTS = 1000
FATAL = r"OCLGRIND FATAL ERROR.*\n\s*(.*)"
#: What Oclgrind says once it has had enough.
_SILENCE = r"Oclgrind: \d+ errors generated.*"
_BLOCK = re.compile(r"(?m)^\S.*(?:\n\t.*)*")
_ACCESS = re.compile(
    r"(?i)(?:entity|work-item): +(?:Global\((?P<item>[\d,]+)\).*?)?Group\((?P<group>[\d,]+)\)"
)
_PLACE = re.compile(rf"At line (\d+) \(column (\d+)\) of \S*{CODE_NAME}|Debugging information not")
_MEMORY = re.compile(r" at (\w+) memory address 0x([\da-f]+)")
#: An address is a buffer's number above this many bits of offset.
_OFFSET_BITS = 48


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
    found, done = [], 0
    for place in _PLACE.finditer(block):
        seen, done = _ACCESS.search(block, done, place.start()), place.end()
        who = f"group ({seen['group']})" if seen else ""
        if seen and seen["item"]:
            who = f"work-item ({seen['item']}) of {who}"
        found.append(place_at(scope, int(place[1] or 0), int(place[2] or 0), who))
    return tuple(found)


def hazards(log: str, scope: Scope, sizes: Values, buffers: Mapping[int, Buffer]) -> list[Hazard]:
    """`buffers` are by Oclgrind's numbers, which count from 1."""
    blocks: dict[object, list[str]] = defaultdict(list)
    for block in _BLOCK.findall(re.split(f"{FATAL}|{_SILENCE}", log)[0]):
        head = re.sub(r"0x\w+|\d", "", block.partition("\n")[0])
        blocks[head, *sorted(set(_PLACE.findall(block)))].append(block)
    found = []
    for first, *others in blocks.values():
        kind, message = _message(first.partition("\n")[0], first, buffers)
        name = kernel[1] if (kernel := re.search(r"Kernel: +(\w+)", first)) else ""
        found.append(Hazard(kind, message, name, _places(first, scope), sizes, 1 + len(others)))
    return found
