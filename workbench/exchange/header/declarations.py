"""C tables with a row to a line, so that a new winner is one line of a diff."""

from collections.abc import Iterable, Sequence
from itertools import chain, count

from ..quoting import c_comment, c_string
from ..request import identifier

#: In characters. C promises literals of 4,095 bytes, and a character may have four.
_PIECE = 1000


class Code(str):
    """C that is written as it is, where any other text becomes a string literal."""


Cell = str | int | float | None


def cell(value: Cell) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return c_string(value)
    return "NULL" if value is None else repr(value + 0).replace("inf", "HUGE_VAL")


def row(*cells: Cell) -> Code:
    return Code(f"{{{', '.join(map(cell, cells))}}}")


def pieces(text: str) -> list[str]:
    lines = text.splitlines(keepends=True)
    return [line[at : at + _PIECE] for line in lines for at in range(0, len(line), _PIECE)]


class Declarations:
    """The static objects of one function. Equal ones are declared once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[tuple[str, str], str] = {}

    def _declare(self, kind: str, label: str, rest: str, comment: str = "") -> str:
        if (kind, rest) not in self._names:
            stem, taken = identifier(label), set(self._names.values())
            numbered = (f"{stem}_{number}" for number in count(2))
            name = next(name for name in chain([stem], numbered) if name not in taken)
            self._names[kind, rest] = name
            self.lines += [f"    {c_comment(comment)}"] * bool(comment)
            self.lines.append(f"    static const {kind} {name}{rest};")
        return self._names[kind, rest]

    def one(self, kind: str, label: str, value: Code, comment: str = "") -> Code:
        """Declare a struct, and give its address."""
        return Code(f"&{self._declare(kind, label, f' = {value}', comment)}")

    def table(
        self, kind: str, label: str, rows: Iterable[Cell], end: Cell, columns: str = ""
    ) -> Code:
        body = "".join(f"        {cell(item)},\n" for item in (*rows, end))
        return Code(self._declare(kind, label, f"[] = {{\n{body}    }}", columns))

    def texts(self, label: str, texts: Sequence[str]) -> Code:
        return self.table("char *const", label, texts, None)


def function(signature: str, declarations: Declarations, result: Code) -> str:
    body = "\n".join(declarations.lines)
    return f"WBI_FUNCTION {signature}(void) {{\n{body}\n    return {result};\n}}\n"
