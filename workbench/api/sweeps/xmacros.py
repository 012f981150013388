"""The entries of a C header's X-macros."""

import re
from collections.abc import Iterator

from ...preprocessor import Macro, Preprocessor, Tokens, arguments
from ...runtime.comments import without_comments
from ...runtime.errors import InputError
from ...runtime.values import parse_value
from ...template.text import trimmed


class _Header(Preprocessor):
    """It refuses what would otherwise lose an entry or change one."""

    def __init__(self, file: str) -> None:
        super().__init__(foreign=r"[A-Za-z_]")  # a build may define any name
        self.file = file
        #: With those that an `#undef` has removed since.
        self.ever_defined: dict[str, Macro] = {}

    def define(self, macro: Macro) -> None:
        if self.ever_defined.setdefault(macro.name, macro) is not macro:
            raise InputError(f"{self.file} defines {macro.name} twice. Keep only one.")
        super().define(macro)

    def filled(self, macro: Macro, given: list[Tokens], within: tuple[str, ...]) -> Tokens:
        if (names := macro.parameters) and "..." not in names and len(given) != len(names):
            raise InputError(
                f"{self.file}: {macro.name} is called with the wrong number of arguments."
            )
        return super().filled(macro, given, within)

    def listed(self, macro: Macro) -> Iterator[tuple[int, ...]]:
        # With a space in it, a parameter can't be taken for a macro of the same name.
        marks = [f"{name} " for name in macro.parameters or ()]
        body = self.filled(macro, [[mark] for mark in marks], ())
        tokens = self.expand(body, (macro.name,))
        for at, token in enumerate(tokens):
            is_called = tokens[at + 1 : at + 2] == ["("]
            if self.budget < 0 or (is_called and token in self.macros):
                raise InputError(
                    f"{self.file}: {macro.name} calls itself, or has too many entries."
                )
            if is_called and token in marks:
                if not (call := arguments(tokens, at + 1)):
                    raise InputError(f"{self.file}, {macro.name}: A bracket is never closed.")
                yield _numbers(f"{self.file}, {macro.name}", call[0])


def entries(file: str, text: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """For each entry, the list that holds it and its whole numbers.

    A list is a macro that no other calls, and an entry is a call of one of a list's parameters.
    """
    header = _Header(file)
    directives = re.findall(r"(?m)^[ \t]*#(?:.*\\\n)*.*\n", without_comments(trimmed(text)))
    list(header.run("".join(directives)))
    header.macros = header.ever_defined
    macros = [macro for macro in header.macros.values() if macro.parameters]
    called = {token for macro in macros for token in macro.body if token != macro.name}
    for macro in (macro for macro in macros if macro.name not in called):
        found = list(filter(None, header.listed(macro)))
        for numbers in found:
            if len(numbers) != len(found[0]):  # they would fill the wrong sizes
                raise InputError(
                    f"{file}, {macro.name}: One entry has the numbers {found[0]} and another "
                    f"{numbers}. A name that stands for a number must be defined in this file."
                )
            yield macro.name, numbers


def _numbers(place: str, given: list[Tokens]) -> tuple[int, ...]:
    """Words, such as a type, are left out. Arithmetic is refused rather than misread."""
    found = []
    for tokens in given:
        # A space stays only between words and after a comma.
        spaced = re.sub(r"(?<=\w) +(?=\W)|(?<=[^\w,]) +| +$", "", " ".join(tokens))
        argument = re.sub(r"^\((\w+)\)$", r"\1", spaced)
        digits = re.sub(r"^(\d\w*?)[uUlL]+$", r"\1", argument)
        value = parse_value(re.sub(r"^0(?=[0-7]+$)", "0o", digits))
        if isinstance(value, int):
            found.append(value)
        elif not re.fullmatch(r"[A-Za-z_][\w: ]*", argument):
            raise InputError(f"{place}: '{argument}' is neither a whole number nor a name.")
    return tuple(found)
