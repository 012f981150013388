"""An order of basic blocks in which lanes that took different branches meet again."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

Edges = Mapping[str, Sequence[str]]


class Loop(NamedTuple):
    header: str
    #: Its blocks and inner loops in order, with the header first.
    body: "list[str | Loop]"


def _finishing(edges: Edges, start: str, unseen: set[str]) -> list[str]:
    """The `unseen` blocks that a search from `start` comes to, in the order of leaving them."""
    done, path = [], [(start, iter(edges[start]))]
    unseen.discard(start)
    while path:
        if following := next((block for block in path[-1][1] if block in unseen), None):
            unseen.remove(following)
            path.append((following, iter(edges[following])))
        else:
            done.append(path.pop()[0])
    return done


def ordered(edges: Edges, sources: Edges, entry: str, blocks: set[str]) -> list[str | Loop]:
    """Every edge points forward, except to a loop's header. This is Kosaraju's algorithm."""
    first, *others = reversed(_finishing(edges, entry, {*blocks}))
    found: list[str | Loop] = [first]
    unseen = {*others}
    for block in others:
        if block in unseen:
            members = {*_finishing(sources, block, unseen)}
            is_loop = len(members) > 1 or block in edges[block]
            found.append(Loop(block, ordered(edges, sources, block, members)) if is_loop else block)
    return found


def blocks_in(parts: Sequence[str | Loop]) -> Iterator[str]:
    for part in parts:
        yield from blocks_in(part.body) if isinstance(part, Loop) else [part]
