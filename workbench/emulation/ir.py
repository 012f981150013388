"""Reading the text of a module of LLVM's IR."""

import re
from collections.abc import Iterable

from ..runtime.languages.protocols import CODE_NAME

NAME = r'(?:[\w$.-]+|"[^"]*")'
_SCALAR_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8}


def split(text: str) -> list[str]:
    """At the commas outside brackets, and only as far as a bracket that was never opened."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[][(){}<>,]|$', text):
        depth += (mark[0] in ("(", "[", "{", "<")) - (mark[0] in (")", "]", "}", ">"))
        if depth < 0 or not mark[0] or (depth == 0 and mark[0] == ","):
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
            if depth < 0:
                break
    return [part for part in parts if part]


def leading_type(text: str) -> str:
    """The type that a parameter or an operand begins with."""
    depth = 0
    for mark in re.finditer(r'"[^"]*"|[][(){}<> ]', text):
        depth += (mark[0] in ("(", "[", "{", "<")) - (mark[0] in (")", "]", "}", ">"))
        if depth == 0 and mark[0] == " ":
            return text[: mark.start()]
    return text


class Module:
    def __init__(self, text: str) -> None:
        self.types = dict(re.findall(rf"(?m)^(%{NAME}) = type (.*)", text))
        self.nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", text))
        self._attributes = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)", text))
        self.variables = dict(re.findall(rf"(?m)^@({NAME}) = (.*)", text))
        found = re.finditer(rf"(?m)^define [^@\n]*@({NAME})\(.*\n(?:(?!}}).*\n)*}}", text)
        self.functions = {match[1]: match[0] for match in found}
        found = re.finditer(rf"(?m)^declare [^@\n]*@({NAME})\(.*", text)
        self.declarations = {match[1]: match[0] for match in found}

    def reached(self, roots: Iterable[str]) -> set[str]:
        """The functions and variables that these use, with themselves."""
        found, waiting = set(), [*roots]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                text = self.functions.get(name) or self.variables.get(name, "")
                waiting += re.findall(rf"@({NAME})", re.sub(r'\bc"[^"]*"', "", text))
        return found

    def measure(self, kind: str) -> tuple[int, int]:
        """A type's size and alignment."""
        kind = self.types.get(kind, kind)
        if row := re.fullmatch(r"[\[<](\d+) x (.*)[]>]", kind):
            size, alignment = self.measure(row[2])
            if kind[0] == "[":
                return size * int(row[1]), alignment
            return (size := size << (int(row[1]) - 1).bit_length()), size
        if "{" in kind[:2]:
            end, most = 0, 1
            for size, alignment in map(self.measure, split(kind.partition("{")[2])):
                alignment = alignment if kind[0] == "{" else 1
                end, most = end + -end % alignment + size, max(most, alignment)
            return end + -end % most, most
        return (size := _SCALAR_BYTES.get(kind.split()[0]) or -(-int(kind[1:]) // 8)), size

    def bound(self, kernel: str) -> int:
        """The most threads of a block, as `__launch_bounds__` has it."""
        attributes = self._attributes[re.findall(r" (#\d+)", self.functions[kernel])[0]]
        return int(re.findall(r'flat-work-group-size"="\d+,(\d+)', attributes)[0])

    def field(self, node: str, name: str) -> str:
        found = re.search(rf'\b{name}: (?:"([^"]*)"|([^,)]*))', self.nodes.get(node, ""))
        return found[1] or found[2] or "" if found else ""

    def place(self, instruction: str) -> str:
        """As a log would name it: the innermost place in the user's code. Empty if it has none."""
        node = found[1] if (found := re.search(r"!dbg (!\d+)", instruction)) else ""
        while node:
            file = self.field(self.field(self.field(node, "scope"), "file"), "filename")
            if file == CODE_NAME and (line := self.field(node, "line")) not in ("", "0"):
                return f"{CODE_NAME}:{line}:{self.field(node, 'column') or 1}"
            node = self.field(node, "inlinedAt")
        return ""

    def parameters(self, function: str) -> list[tuple[str, str]]:
        """The name and the type's name of each, from a build with -g."""
        scope = re.findall(r"!dbg (!\d+)", self.functions[function])[0]
        found = {}
        for node, text in self.nodes.items():
            if " arg: " in text and self.field(node, "scope") == scope:
                kind = self.field(node, "type")
                while kind and not self.field(kind, "name"):
                    kind = self.field(kind, "baseType")
                names = self.field(node, "name") or "_", self.field(kind, "name")
                found[int(self.field(node, "arg"))] = names
        return [found[number] for number in sorted(found)]
