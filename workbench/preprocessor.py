"""Enough of C's preprocessor to read a source without its compiler. It opens no file.

What depends on the compiler, such as `__gfx942__`, is not known here, so both sides of such a
condition are kept. Unlike pcpp, it takes a shape such as `16x16x4` as one token when it pastes.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .runtime.errors import InputError
from .runtime.expressions import expression

_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|\w+|##|&&|\|\||<<|>>|[<>=!]=|\S')
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)")
_DEFINITION = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)")
#: Macros can multiply without end. Beyond these they are left as they stand.
_MOST_CHARACTERS, _DEEPEST = 2_000_000, 50
#: What a call counts for, however little it gives.
_CALL_CHARACTERS = 20
_LONGEST_CONDITION = 500
Tokens = list[str]


class Macro(NamedTuple):
    name: str
    parameters: list[str] | None
    body: Tokens


def arguments(tokens: Tokens, start: int) -> tuple[list[Tokens], int] | None:
    """Those of a call whose "(" is at `start`, and where the call ends."""
    found: list[Tokens] = [[]]
    depth = 0
    if tokens[start : start + 1] != ["("]:
        return None
    for at in range(start + 1, len(tokens)):
        if (depth := depth + (tokens[at] == "(") - (tokens[at] == ")")) < 0:
            return found, at + 1
        if tokens[at] == "," and not depth:
            found.append([])
        else:
            found[-1].append(tokens[at])
    return None


def number(tokens: Tokens) -> int | None:
    """The value of a constant expression, if it is one."""
    text = re.sub(r"(?<=\d)[uUlL]+\b", "", " ".join(tokens)).replace("/", "//")
    try:
        return int(expression(text)({"true": 1, "false": 0}))
    except (InputError, TypeError, ValueError):
        return None


def _settled(tokens: Tokens) -> bool | None:
    """A condition's value, if its known terms decide it."""
    for operator, decisive in (("||", True), ("&&", False)):
        split = arguments(["(", *("," if token == operator else token for token in tokens), ")"], 0)
        if split and len(split[0]) > 1:
            terms = [[operator if token == "," else token for token in term] for term in split[0]]
            values = set(map(_settled, terms))
            return decisive if decisive in values else None if None in values else not decisive
    if (inner := arguments(tokens, 0)) and inner[1] == len(tokens):
        return _settled(tokens[1:-1])
    value = number(tokens)
    return None if value is None else bool(value)


class Preprocessor:
    def __init__(self, foreign: str) -> None:
        #: Matches the names that a compiler or a header left out may define.
        self.is_foreign = re.compile(foreign).match
        self.macros: dict[str, Macro] = {}
        #: Macros that were defined or removed under a condition that is not known.
        self.unsure: set[str] = set()
        self.budget = _MOST_CHARACTERS

    def expand(self, tokens: Tokens, within: tuple[str, ...] = ()) -> Tokens:
        result, at = [], 0
        while at < len(tokens):
            name, at = tokens[at], at + 1
            macro = self.macros.get(name)
            if macro is None or name in within or len(within) > _DEEPEST or self.budget < 0:
                result.append(name)
            elif macro.parameters is None:
                body = self.expand(self.filled(macro, [], within), (*within, name))
                # It may end in the name of a macro whose arguments follow.
                if body and body[-1] in self.macros and (call := arguments(tokens, at)):
                    last = self.expand([body.pop(), *tokens[at : call[1]]], (*within, name))
                    body, at = body + last, call[1]
                result += body
            elif call := arguments(tokens, at):
                result += self.expand(self.filled(macro, call[0], within), (*within, name))
                at = call[1]
            else:
                result.append(name)
                if tokens[at : at + 1] == ["("]:  # all the rest was searched for its end
                    self.budget -= len(tokens) - at
        return result

    def filled(self, macro: Macro, given: list[Tokens], within: tuple[str, ...]) -> Tokens:
        names = macro.parameters or []
        values = dict(zip(names, given, strict=False))
        if "..." in names:
            values["__VA_ARGS__"] = [t for each in given[len(names) - 1 :] for t in (",", *each)][
                1:
            ]
        result: Tokens = []
        padded = ["", *macro.body, ""]
        for before, token, after in zip(padded, macro.body, padded[2:], strict=False):
            part = values.get(token, [token])
            if token in ("#", "##"):
                continue
            if before == "#":
                part = [f'"{"".join(part)}"']
            elif token in values and "##" not in (before, after):
                part = self.expand(part, (*within, ""))
            if before == "##" and result and part:
                part = [result.pop() + part[0], *part[1:]]
            result += part
            self.budget -= sum(map(len, part))
            if self.budget < 0:
                break
        self.budget -= _CALL_CHARACTERS
        return result

    def holds(self, word: str, text: str) -> bool | None:
        text = {"ifdef": f"defined {text}", "ifndef": f"!defined {text}"}.get(word, text)
        text = re.sub(
            r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))", lambda m: self.defined(m[1] or m[2]), text
        )
        tokens = _TOKEN.findall(text)
        tokens = ["_unknown" if token in self.unsure else token for token in tokens]
        # In C a name without a value is 0. One that a compiler may define could be 0 or not.
        tokens = self.expand(tokens)
        if any(map(self.is_foreign, tokens)):
            return _settled(tokens) if len(tokens) < _LONGEST_CONDITION else None
        value = number(["0" if t.isidentifier() and t != "true" else t for t in tokens])
        return None if value is None else bool(value)

    def defined(self, name: str) -> str:
        if name in self.unsure or (name not in self.macros and self.is_foreign(name)):
            return "_unknown"
        return str(int(name in self.macros))

    def define(self, macro: Macro) -> None:
        self.macros[macro.name] = macro

    def run(self, text: str) -> Iterator[str]:
        """The tokens of a text without comments."""
        #: For each open #if: whether this branch is taken, and whether an earlier one was.
        open_: list[tuple[bool | None, bool | None]] = []
        waiting: Tokens = []
        for line in text.replace("\\\n", "").splitlines():
            taken = {branch for branch, _ in open_}
            if not (found := _DIRECTIVE.match(line)):
                waiting += [] if False in taken else _TOKEN.findall(line)
                continue
            word, rest = found[1], found[2]
            if word in ("if", "ifdef", "ifndef"):
                open_.append((self.holds(word, rest), False))
            elif word in ("elif", "else") and open_:
                last = open_.pop()
                earlier = True if True in last else None if None in last else False
                own = not earlier and (word == "else" or self.holds(word, rest))
                open_.append((None if own and earlier is None else own, earlier))
            elif word == "endif" and open_:
                open_.pop()
            elif (
                word in ("define", "undef")
                and False not in taken
                and (parts := _DEFINITION.match(rest))
            ):
                yield from self.expand(waiting)
                name, waiting = parts[1], []
                old = self.macros.pop(name, None)
                if None in taken:
                    self.unsure.add(name)
                    if old and word == "define":  # the other side's definition counts too
                        yield from self.expand(old.body)
                if word == "define":
                    names = None if parts[2] is None else _TOKEN.findall(parts[2].replace(",", " "))
                    if names and names[-3:] == ["."] * 3:
                        names[-3:] = ["..."]
                    self.define(Macro(name, names, _TOKEN.findall(parts[3])))
        yield from self.expand(waiting)
