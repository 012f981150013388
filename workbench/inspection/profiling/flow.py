"""How often each instruction is taken to run, from the loops around it."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from ..code import Instruction

#: The code doesn't tell how often a loop runs, so each is taken to run this often.
TRIPS = 10
_DEEPEST = 4


class Block(NamedTuple):
    code: list[Instruction]
    #: The loops around it, each by the number of its first block.
    loops: frozenset[int]
    #: For each time that its function runs. 0 on a library's path for rare arguments.
    runs: int


def _split(code: list[Instruction]) -> list[list[Instruction]]:
    targets = {each.target for each in code}
    blocks = [code[:1]]
    for before, each in pairwise(code):
        if before.target or not before.continues or targets.intersection(each.labels):
            blocks.append([])
        blocks[-1].append(each)
    return blocks


def _reached(start: int, onward: Callable[[int], Iterable[int]]) -> set[int]:
    found, todo = {start}, [start]
    while todo:
        todo += (new := set(onward(todo.pop())) - found)
        found |= new
    return found


def _back_edges(after: list[list[int]]) -> dict[int, list[int]]:
    """For each loop's first block, those that return to it. Not every jump upward closes a loop."""
    found: dict[int, list[int]] = {}
    seen, path = {0}, {0: iter(after[0])}
    while path:
        block = next(reversed(path))
        if (following := next(path[block], None)) is None:
            del path[block]
        elif following in path:
            found.setdefault(following, []).append(block)
        elif following not in seen:
            seen.add(following)
            path[following] = iter(after[following])
    return found


def blocks_of(code: list[Instruction]) -> list[Block]:
    if not code:
        return []
    blocks = _split(code)
    labelled = {label: number for number, block in enumerate(blocks) for label in block[0].labels}
    after: list[list[int]] = [[] for _ in blocks]
    before: list[list[int]] = [[] for _ in blocks]
    for number, (*_, last) in enumerate(blocks):
        ways = {
            "target": labelled.get(last.target),
            "next": number + 1 if last.continues and number + 1 < len(blocks) else None,
        }
        for way, other in ways.items():
            if other is not None and way != last.rare:
                after[number].append(other)
                before[other].append(number)
    # A table of jumps names no label, so whatever nothing leads to may be one of its cases.
    if any(each.opcode.lower().startswith(("brx", "jmx", "s_setpc")) for each in code):
        after[0] += (number for number in range(1, len(blocks)) if not before[number])
    usual = _reached(0, after.__getitem__)
    loops: list[set[int]] = [set() for _ in blocks]
    for head, tails in _back_edges(after).items():
        ways_back = [*before[:head], tails, *before[head + 1 :]]
        for number in _reached(head, ways_back.__getitem__) & _reached(head, after.__getitem__):
            loops[number].add(head)
    return [
        Block(block, frozenset(around), TRIPS ** min(len(around), _DEEPEST) * (number in usual))
        for number, (block, around) in enumerate(zip(blocks, loops, strict=True))
    ]
