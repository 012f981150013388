"""Which of the user's lines each instruction comes from.

The code that is reported is built as the tuner builds it. A second build has line information,
and its lines are carried over to the first, instruction by instruction.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from pathlib import PurePath

from ..runtime.languages.protocols import CODE_NAME
from ..runtime.plan import Plan
from ..template.definition import BUILT_INS
from .code import Functions, Instruction, Place
from .outcome import Origin

UNLINKED = "The build with line information failed, so no instruction has a source line."


@cache
def _own_headers() -> set[str]:
    folder = BUILT_INS / "include"
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.h*")}


def source_lines(plan: Plan) -> dict[Place, str]:
    """The text that was compiled, by its place. Directives and host code are blank."""
    numbered = enumerate(plan.code.split("\n"), 1)
    return {Place(*plan.locate(number)[:2]): text for number, text in numbered}


def _pairs(
    plain: list[Instruction], lined: list[Instruction]
) -> Iterator[tuple[Instruction, Instruction]]:
    """Line information now and then changes the order of instructions, or a few of them."""
    ours, theirs = ([each.opcode for each in code] for code in (plain, lined))
    if ours == theirs:
        yield from zip(plain, lined, strict=True)
        return
    for _, start, end, other, other_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        yield from zip(plain[start:end], lined[other:other_end], strict=False)


def _places(code: list[Instruction], plan: Plan) -> dict[Instruction, Place | None]:
    """The innermost of the user's lines. One that has none goes with the instruction before it."""

    @cache
    def in_template(frames: tuple[Place, ...]) -> list[Place]:
        own = (line for file, line in frames if line and PurePath(file).name == CODE_NAME)
        return [Place(*plan.locate(line)[:2]) for line in own]

    chains = [in_template(each.frames) for each in code]
    found = [next((p for p in chain if p.file not in _own_headers()), None) for chain in chains]
    if not any(found):  # the whole function stands in one of our headers, as some built-ins do
        found = [chain[-1] if chain else None for chain in chains]
    places, last = {}, next(filter(None, found), None)
    for instruction, place in zip(code, found, strict=True):
        last = place or last
        places[instruction] = last if instruction.frames else None
    return places


def link_lines(plain: Functions, lined: Functions, plan: Plan) -> Functions:
    """Give each instruction of `plain` its place."""
    for symbol, code in plain.items():
        places = _places(lined.get(symbol, []), plan)
        for instruction, twin in _pairs(code, lined.get(symbol, [])):
            instruction.place = places[twin]
    return plain


def origins(functions: Functions) -> tuple[Origin, ...]:
    rows: dict[Place, list[int]] = {}
    for code in functions.values():
        for instruction in code:
            if instruction.place:
                rows.setdefault(instruction.place, []).append(instruction.row)
    return tuple(Origin(*place, tuple(rows[place])) for place in sorted(rows))
