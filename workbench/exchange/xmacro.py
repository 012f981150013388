"""The tuned shapes as X-macro lists, which a sweep can read back.

A list takes the macro to call and a word to pass on to it: `FOR_GEMV(f, T)` gives `f(T, m, n)` for
each shape. A kernel with an `_in` and an `_out` size gives each pair once, as `f(T, narrow, wide)`.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..runtime.errors import InputError, NotFoundError, suggest
from ..runtime.values import c_text
from .quoting import c_comment, c_string
from .records import Record, for_code, in_order, provenance, value_names, values_of
from .request import Output, Request, identifier

Rows = list[tuple[Any, ...]]


def _argument(value: Any) -> str:
    """What is neither a number nor a name becomes a string, and so stays one argument."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_argument, value))})"
    bare = not isinstance(value, str) or re.fullmatch(r"[A-Za-z_]\w*(::\w+)*", value, re.ASCII)
    return c_text(value) if bare else c_string(value)


def _define(head: str, calls: Sequence[str]) -> str:
    return " \\\n    ".join([f"#define {head}", *calls])


def _flat(macro: str, rows: Rows) -> str:
    spelled = [", ".join(map(_argument, row)) for row in rows]
    words = {word for row in spelled for word in re.findall(r"\w+", row)}
    f, passed = "f", "T"
    while f in words or passed in words:  # a value of that name would be replaced
        f, passed = f"{f}_", f"{passed}_"
    return _define(f"{macro}({f}, {passed})", [f"{f}({passed}, {row})" for row in spelled])


def _pairs(macro: str, rows: Rows) -> str:
    """Nested, if every narrow size was tuned with every wide one."""
    pairs = sorted({tuple(sorted(row)) for row in rows})
    narrow, wide = (sorted(set(side)) for side in zip(*pairs, strict=True))
    if len(pairs) < len(narrow) * len(wide):
        return _flat(f"{macro}_WIDE_NARROW", pairs)
    inner = _define(f"{macro}_WIDE(f, T, narrow)", [f"f(T, narrow, {size})" for size in wide])
    outer = _define(f"{macro}_WIDE_NARROW(f, T)", [f"{macro}_WIDE(f, T, {n})" for n in narrow])
    return f"{inner}\n\n{outer}"


def _pair_of(sizes: Sequence[str]) -> tuple[str, ...]:
    outs = ((size, f"{size.removesuffix('_in')}_out") for size in sizes if size.endswith("_in"))
    return next((pair for pair in outs if pair[1] in sizes), ())


def _row(winner: Record, columns: Sequence[str]) -> tuple[Any, ...]:
    values = tuple(map(values_of(winner).find, columns))
    for column, value in zip(columns, values, strict=True):
        if value is None:
            hint = suggest(column, set(value_names(winner)) - {column})
            raise InputError(f"{winner.name} has no value '{column}' at {winner.point}. {hint}")
    return values


def _rank(value: Any) -> tuple[bool, Any]:
    """Numbers in rising order, then all else."""
    number = isinstance(value, int | float)
    return not number, value if number else str(value)


def _lists(winners: Sequence[Record], chosen: Sequence[str], taken: set[str]) -> Iterator[str]:
    """One for each set of sizes: options and edits may change which a kernel has."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for winner in winners:
        if columns := tuple(chosen or _pair_of(list(winner.sizes)) or in_order(winner)):
            groups.setdefault(columns, []).append(winner)
    for columns, group in groups.items():
        macro = stem = f"FOR_{identifier(group[0].name).upper()}"
        number = 1
        while taken & (names := {macro, f"{macro}_WIDE", f"{macro}_WIDE_NARROW"}):
            macro = f"{stem}_{(number := number + 1)}"
        taken |= names
        distinct = {_row(winner, columns) for winner in group}
        rows = sorted(distinct, key=lambda row: list(map(_rank, row)))
        paired = not chosen and _pair_of(columns)
        call = f"narrow, wide), for {' and '.join(columns)} either way round"
        yield "\n".join(
            [
                c_comment(f"{group[0].name}: f(T, {call if paired else ', '.join(columns) + ')'}"),
                (_pairs if paired else _flat)(macro, rows),
                "",
                *(c_comment(provenance(winner)) for winner in group),
            ]
        )


def render(request: Request) -> Output:
    chosen = request.settings("columns").get("columns", "").replace(",", " ").split()
    winners, notes = for_code(request)
    lists: list[str] = []
    taken: set[str] = set()
    for name, own in itertools.groupby(winners, lambda winner: winner.name):
        lists += (found := list(_lists(list(own), chosen, taken)))
        if not found:
            notes += (f"{name} has no sizes. To list other values, give --set columns=A,B.",)
    if not lists:
        raise NotFoundError(notes[-1])
    title = c_comment("Tuned shapes, written by `workbench export --format xmacro`.")
    parts = [title, "#pragma once", "/* clang-format off */", *lists, "/* clang-format on */\n"]
    return Output(f"{request.stem}_config.h", "\n\n".join(parts).encode(), notes)
