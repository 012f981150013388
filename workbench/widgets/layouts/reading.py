"""The calls of matrix instructions and the comments on slabs that one target's compiler sees."""

import re
from functools import lru_cache
from typing import NamedTuple

from ...inspection.targets import TARGET_MACROS, macros_of
from ...preprocessor import Preprocessor, Tokens, arguments, number
from ...runtime.binding import render
from ...runtime.comments import without_comments
from ...runtime.errors import Location
from ...runtime.languages.protocols import CODE_NAME
from ...runtime.plan import Plan, Scope
from .slabs import COMMENT

#: These define every instruction, whether it is called or not.
_LIBRARIES = ("workbench/mfma.h", "workbench/mma.h")
#: Names that a compiler or a header left out may define. An include guard is not one. Both sides
#: of a test for them count, so a kernel shows its instruction on a device that only emulates it.
_FOREIGN = r"(?!\w*_(H|HPP)_*$)(_|cl_|CL_|WB_)"
_CALL = re.compile(r"(?:__builtin_amdgcn|wb|llvm_intrin_amdgcn)_(?:s?mfmac?|s?wmmac?|mma)_\w*\d\w*")
_ASSEMBLY = re.compile(
    r"\b(v_(?:s?mfmac?|s?wmmac?)_\w+|(?:mma\.sync|wgmma\.mma_async)[\w.]+)((?:(?!\\n)[^;])*)"
)
#: With a line's number, it stands for a comment on a slab while conditions are worked out.
_MARK = "__wb_slab_"
#: A name with its call's arguments, or with the modifiers that its assembly names.
Call = tuple[str, list[int | None] | dict[str, int]]


class Reading(NamedTuple):
    calls: list[Call]
    comments: list[tuple[Location, str]]
    #: The numeric macros that those comments name.
    macros: dict[str, int]


def own_lines(plan: Plan, code: str) -> dict[int, str]:
    """By number, and without comments."""
    lines = enumerate(without_comments(code).split("\n"), 1)
    return {n: text for n, text in lines if plan.locate(n).file not in _LIBRARIES}


@lru_cache(maxsize=16)
def _preprocessed(
    source: str, target: str, names: tuple[str, ...]
) -> tuple[Tokens, dict[str, int]]:
    known = macros_of(target)
    preprocessor = Preprocessor(f"(?!({TARGET_MACROS})$)" * bool(known) + _FOREIGN)
    head = "".join(f"#define {name} {value}\n" for name, value in known.items())
    tokens: Tokens = []
    for token in preprocessor.run(head + source):
        is_joined = token[0] == '"' and tokens and tokens[-1][0] == '"'
        tokens.append(tokens.pop()[:-1] + token[1:] if is_joined else token)
    certain = (name for name in names if name not in preprocessor.unsure)
    values = {name: number(preprocessor.expand([name])) for name in certain}
    return tokens, {name: value for name, value in values.items() if value is not None}


def read(scope: Scope, target: str) -> Reading:
    """Without a target, both sides of a test for one count."""
    head, _, code = render(scope).source.partition(f'#line 1 "{CODE_NAME}"\n')
    lines, written, texts = own_lines(scope.plan, code), code.split("\n"), {}
    for line, bare in lines.items():
        if comment := COMMENT.match(written[line - 1], len(bare.rstrip())):
            texts[f"{_MARK}{line}"] = scope.plan.locate(line), comment[1]
            lines[line] += f"\n{_MARK}{line}"
    names = tuple(name for _, text in texts.values() for name in re.findall(r"[^\W\d]\w*", text))
    tokens, macros = _preprocessed(head + "\n".join(lines.values()), target, names)
    calls: list[Call] = []
    for at, token in enumerate(tokens):
        if _CALL.fullmatch(token) and (call := arguments(tokens, at + 1)):
            calls.append((token, [number(each) for each in call[0]]))
        for name, rest in _ASSEMBLY.findall(token) if token[0] == '"' else ():
            named = re.findall(r"\b(cbsz|abid|blgp):\s*(\d+)", rest)
            calls.append((name, {modifier: int(value) for modifier, value in named}))
    return Reading(calls, [texts[token] for token in tokens if token in texts], macros)
