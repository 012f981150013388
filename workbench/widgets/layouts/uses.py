"""Which matrix instructions a kernel uses, at one setting of its knobs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ...matrix import Instruction
from ...matrix.architectures import known_as
from ...matrix.names import homes, instruction
from ...matrix.tiles import instruction_of
from ...preprocessor import Preprocessor, Tokens, arguments, number
from ...runtime.binding import render
from ...runtime.comments import without_comments
from ...runtime.errors import InputError
from ...runtime.languages.protocols import CODE_NAME
from ...runtime.plan import Plan, Scope
from .spec import Subject

#: A knob, option or `let` of this name says outright which instruction a template uses.
DECLARED = "MATRIX_INSTRUCTION"
#: These define every instruction, whether it is called or not.
_LIBRARIES = ("workbench/mfma.h", "workbench/mma.h")
#: Names that a compiler or a header left out may define. An include guard is not one. Both sides
#: of a test for them count, so a kernel shows its instruction on a device that only emulates it.
_FOREIGN = r"(?!\w*_(H|HPP)_*$)(_|cl_|CL_|WB_)"
_HINT = re.compile(r"mfma|wmma|mma\.sync|wb_mma_", re.IGNORECASE)
_CALL = re.compile(r"(?:__builtin_amdgcn|wb|llvm_intrin_amdgcn)_(?:s?mfmac?|s?wmmac?|mma)_\w*\d\w*")
_ASSEMBLY = re.compile(r"\b(v_(?:s?mfmac?|s?wmmac?)_\w+|mma\.sync[\w.]+)((?:(?!\\n)[^;])*)")


class Use(NamedTuple):
    subject: Subject
    modifiers: dict[str, int]

    def __str__(self) -> str:
        given = (f"{name}:{value}" for name, value in self.modifiers.items() if value)
        return " ".join([instruction_of(self.subject).name, *given])


def _own_lines(plan: Plan, code: str) -> str:
    lines = enumerate(without_comments(code).split("\n"), 1)
    return "\n".join(t for n, t in lines if plan.locate(n).file not in _LIBRARIES)


def may_use(plan: Plan) -> bool:
    """Whether some setting might use one."""
    if DECLARED in plan.names("tune", "option", "let"):
        return True
    values = " ".join(str(d.values) for d in plan.of("tune", "option", "let"))
    return bool(_HINT.search(values + _own_lines(plan, plan.code)))


@lru_cache(maxsize=16)
def _calls(source: str) -> list[tuple[str, list[int | None] | dict[str, int]]]:
    """Each name with its call's arguments, or with the modifiers that its assembly names."""
    tokens: Tokens = []
    for token in Preprocessor(_FOREIGN).run(source):
        is_joined = token[0] == '"' and tokens and tokens[-1][0] == '"'
        tokens.append(tokens.pop()[:-1] + token[1:] if is_joined else token)
    found: list[tuple[str, list[int | None] | dict[str, int]]] = []
    for at, token in enumerate(tokens):
        if _CALL.fullmatch(token) and (call := arguments(tokens, at + 1)):
            found.append((token, [number(each) for each in call[0]]))
        for name, rest in _ASSEMBLY.findall(token) if token[0] == '"' else ():
            named = re.findall(r"\b(cbsz|abid|blgp):\s*(\d+)", rest)
            found.append((name, {modifier: int(value) for modifier, value in named}))
    return found


def _positional(one: Instruction, values: list[int | None]) -> dict[str, int]:
    """The modifiers among a builtin's arguments, which follow A, B and C."""
    names: tuple[str, ...] = ()
    if one.arch.startswith("cdna"):
        names = ("", "cbsz", "abid") if one.sparse else ("cbsz", "abid", "blgp")
        names = ("cbsz", "blgp", "opsel") if one._scaled else names
    elif one.arch == "rdna3" and one.modifiers:
        return {"opsel": 4 * any(values[3:])}
    return {name: value for name, value in zip(names, values[3:], strict=False) if name and value}


def _on_device(name: str, architecture: str) -> Instruction:
    """The device's own form of an instruction, else that of the oldest one that has it."""
    found, own = homes(name), known_as(architecture)
    if not found:
        return instruction(name)  # which says what is wrong
    return next((each for each in found if own and each.arch == own.name), found[0])


def _named(scope: Scope) -> Iterator[tuple[str, list[int | None] | dict[str, int]]]:
    if (declared := scope.find(DECLARED)) is not None:
        yield str(declared), {}
    else:
        head, _, code = render(scope).source.partition(f'#line 1 "{CODE_NAME}"\n')
        yield from _calls(head + _own_lines(scope.plan, code))


def _tiled(one: Instruction, scope: Scope) -> Subject:
    m, n, k, *waves = map(scope.find, ("WAVE_M", "WAVE_N", "WAVE_K", "WAVES_M", "WAVES_N"))
    if not any((m, n, k, *waves)):
        return one
    return one.tile(m, n, k, waves=(waves[0] or 1, waves[1] or 1))


def uses(scope: Scope, architecture: str) -> tuple[list[Use], list[str]]:
    """The different uses in the order of the source, and what kept any from being drawn in full."""
    found: list[Use] = []
    problems = []
    for name, given in _named(scope):
        use = None
        try:
            one = _on_device(name, architecture)
            use = Use(one, {})
            named = given if isinstance(given, dict) else _positional(one, given)
            use = Use(one, one._checked(named))
            if (tile := _tiled(one, scope)) is not one:
                use = Use(tile, tile._checked({}))
                with suppress(InputError):  # a broadcast, which is the tile's own business
                    use = Use(tile, tile._checked(named))
        except InputError as error:
            problems.append(str(error))
        if use and use not in found:
            found.append(use)
    return found, list(dict.fromkeys(problems))
