"""A compiler's log, retold in the user's own files, lines and columns."""

import re
from typing import Any, NamedTuple

from ..runtime.errors import Location
from ..runtime.languages.protocols import CODE_NAME
from ..runtime.plan import PLACEHOLDER, Scope
from ..runtime.values import c_text
from .readers.c_advice import advice

_PLACE = re.compile(rf"{CODE_NAME}:(\d+):(\d+)")
_SEVERITY = r"(?:fatal )?(error|warning|note)"
# PoCL puts the severity before the place, and clang's own format after it.
_ENTRY = re.compile(
    rf"(?:{_SEVERITY}: )?{_PLACE.pattern}(?: <Spelling=[^>]*>)?: (?:{_SEVERITY}: )?(.*)"
)


class Diagnostic(NamedTuple):
    severity: str
    where: Location
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.severity}: {self.message}"

    def to_dict(self) -> dict[str, Any]:
        return {"severity": self.severity, **self.where._asdict(), "message": self.message}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Diagnostic":
        return cls(
            data["severity"], Location(data["file"], data["line"], data["column"]), data["message"]
        )


def _code_line(scope: Scope, line: int) -> str:
    lines = scope.plan.code.split("\n")
    return lines[line - 1] if 0 < line <= len(lines) else ""


def locate(scope: Scope, line: int, column: int) -> Location:
    """Undo includes, the filling in of `@NAME@`, and the compiler's counting in bytes."""
    for match in re.finditer(rf"{PLACEHOLDER.pattern}|[^\x00-\x7f]", _code_line(scope, line)):
        if column <= match.start():
            break
        if not match[1]:
            extra = len(match[0].encode(errors="replace")) - 1
            column = max(column - extra, match.start() + 1)
        elif (value := scope.find(match[1])) is not None:
            filled = len(c_text(value))
            inside = column <= match.start() + filled
            column = match.start() + 1 if inside else column + len(match[0]) - filled
    return scope.plan.locate(line, column)


def read_log(log: str, scope: Scope) -> tuple[str, tuple[Diagnostic, ...]]:
    """The log with its places rewritten, and its errors and warnings one by one."""
    found: dict[Diagnostic, str] = {}
    for line in log.splitlines():
        if match := _ENTRY.match(line.strip()):
            before, row, column, after, message = match.groups()
            if (severity := before or after or "error") != "note":
                where = locate(scope, int(row), int(column))
                hint = advice(message, scope.plan, _code_line(scope, int(row)), where.column)
                is_news = severity == "error" and hint not in found.values()
                found.setdefault(Diagnostic(severity, where, message), hint if is_news else "")
    rewritten = _PLACE.sub(lambda match: str(locate(scope, int(match[1]), int(match[2]))), log)
    return rewritten, tuple(
        d._replace(message=f"{d.message}. {hint}") if hint else d for d, hint in found.items()
    )


def summarise(log: str, diagnostics: tuple[Diagnostic, ...]) -> str:
    """One line for a failed build: its first error."""
    errors = [d for d in diagnostics if d.severity == "error"]
    if not errors:
        lines = log.splitlines() or ["the compiler gave no reason"]
        first = next((i for i, line in enumerate(lines) if "error" in line.lower()), 0)
        heads_a_list = lines[first].rstrip().endswith(":")  # "Error(s) while linking:"
        return " ".join(line.strip() for line in lines[first : first + 1 + heads_a_list])
    where, more = errors[0].where, len(errors) - 1
    tail = f" (and {more} more)" if more else ""
    return f"{where}: {errors[0].message} (line {where.line}, column {where.column}){tail}"
