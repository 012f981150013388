"""Which matrix instructions a kernel uses, at one setting of its knobs."""

import re
from collections import ChainMap
from contextlib import suppress
from typing import Any, NamedTuple

from ...matrix import Instruction
from ...matrix.architectures import ARCHITECTURES, known_as
from ...matrix.names import home_of, homes, instruction, is_on
from ...matrix.tiles import instruction_of
from ...runtime.errors import InputError
from ...runtime.languages.protocols import PROGRAMS
from ...runtime.plan import Plan, Scope
from .reading import Call, own_lines, read
from .slabs import Slab, slabs
from .spec import Subject

#: A knob, option or `let` of this name says outright which instruction a template uses.
DECLARED = "MATRIX_INSTRUCTION"


class Use(NamedTuple):
    subject: Subject
    modifiers: dict[str, int]
    #: How the kernel stores A and B, as far as it says.
    slabs: dict[str, Slab]
    #: Whether the target runs it.
    is_native: bool
    #: For a layout that a compiler chose: its name in the menu, and what the picture leaves unsaid.
    label: str = ""
    caption: str = ""

    def __str__(self) -> str:
        given = (f"{name}:{value}" for name, value in self.modifiers.items() if value)
        return " ".join([self.label or instruction_of(self.subject).name, *given])


def mentions(plan: Plan, pattern: str) -> bool:
    """Whether it is in the kernel's own code, or in a value that could end up there."""
    values = (str(d.values) for d in plan.of("tune", "option", "let"))
    text = "\n".join([*values, *own_lines(plan, plan.code).values()])
    return bool(re.search(pattern, text, re.IGNORECASE))


def may_use(plan: Plan) -> bool:
    """Whether some configuration might use one."""
    if PROGRAMS in plan.language.features:
        return bool(re.search(r"\bdot\s*\(", plan.code))
    is_declared = DECLARED in plan.names("tune", "option", "let")
    return is_declared or mentions(plan, r"mfma|wg?mma|mma\.sync|wb_mma_")


def _positional(one: Instruction, values: list[int | None]) -> dict[str, int]:
    """The modifiers among a builtin's arguments, which follow A, B and C."""
    names: tuple[str, ...] = ()
    if one.arch.startswith("cdna"):
        names = ("", "cbsz", "abid") if one.sparse else ("cbsz", "abid", "blgp")
        names = ("cbsz", "blgp", "opsel") if one._scaled else names
    elif one.arch == "rdna3" and one.modifiers:
        return {"opsel": 4 * any(values[3:])}
    return {name: value for name, value in zip(names, values[3:], strict=False) if name and value}


def _on_target(name: str, target: str) -> tuple[Instruction, str]:
    """The target's own form of an instruction. Else the oldest, with a note that says so."""
    if not (found := homes(name)):
        return instruction(name), ""  # which says what is wrong
    if not known_as(target):
        return found[0], ""
    if own := [each for each in found if is_on(each, target)]:
        return own[0], ""
    owners = [home_of(each, ARCHITECTURES[each.arch].title) for each in found]
    return found[0], (
        f"{target} has no {found[0].name}, so it is drawn for {owners[0]}. "
        f"Choose a target that has it: {', '.join(dict.fromkeys(owners))}."
    )


def _tiled(one: Instruction, scope: Scope) -> Subject:
    m, n, k, *waves = map(scope.find, ("WAVE_M", "WAVE_N", "WAVE_K", "WAVES_M", "WAVES_N"))
    if one._is_wgmma or not any((m, n, k, *waves)):
        return one
    return one.tile(m, n, k, waves=(waves[0] or 1, waves[1] or 1))


def _subject(one: Instruction, call: Call, scope: Scope) -> tuple[Subject, dict[str, int], str]:
    """The tile or else the instruction, its modifiers, and what kept it from being more."""
    named = call[1] if isinstance(call[1], dict) else _positional(one, call[1])
    modifiers: dict[str, int] = {}
    try:
        modifiers = one._checked(named)
        tile = _tiled(one, scope)
    except InputError as error:
        return one, modifiers, str(error)
    with suppress(InputError):  # a broadcast, which is the tile's own business
        return tile, tile._checked(named), ""
    return tile, tile._checked({}), ""


def uses(scope: Scope, target: str) -> tuple[list[Use], list[str]]:
    """The different uses in the order of the source, and what kept any from being drawn in full."""
    scope = Scope(scope.plan, scope)
    for knob in scope.plan.names("tune"):  # one that is left out takes its default
        scope.setdefault(knob, scope.choices(knob)[0])
    calls, comments, macros = read(scope, target)
    if (declared := scope.find(DECLARED)) is not None:
        calls = [(str(declared), {})]
    is_compiled = bool(calls)
    calls = calls or read(scope, "").calls
    problems = [f"The source leaves its matrix instructions out for {target}."] * (
        bool(calls) and not is_compiled
    )
    listed = (v for d in scope.plan.of("tune", "option") for v in d.values if isinstance(v, str))
    names: list[Any] = [scope, {word: word for word in listed}, macros]
    found: list[Use] = []
    for call in calls:
        try:
            one, absence = _on_target(call[0], target)
        except InputError as error:
            problems.append(str(error))
            continue
        subject, modifiers, problem = _subject(one, call, scope)
        stored, faults = slabs(comments, ChainMap(*names), subject, modifiers)
        problems += [absence, problem, *faults]
        if (use := Use(subject, modifiers, stored, is_compiled and not absence)) not in found:
            found.append(use)
    return found, list(dict.fromkeys(filter(None, problems)))
