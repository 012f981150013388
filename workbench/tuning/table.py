"""Tables of text as people and spreadsheets save them: shape lists and recorded spaces."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator

from ..runtime.errors import InputError

#: `#N/A` and `#DIV/0!` are a spreadsheet's failed cells. As comments, they would drop a row unseen.
_COMMENT = re.compile(r"(?:^|\s)#(?!N/?[AV]\b|[A-Z/0]+[!?])")
_DIGITS = re.compile(r"[\d.,\s]+")


def spelt(name: str, known: Collection[str]) -> str:
    """`name` in the letter case of the one known name that it matches, else as it is."""
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def _cells(place: str, line: str, delimiter: str) -> list[str]:
    """A line's cells up to its comment. No value spans lines, so a stray quote can't eat rows."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"{place}: This line can't be read as CSV: {error}.") from None
    if "#" in line:
        for index, cell in enumerate(cells):
            if comment := _COMMENT.search(cell):
                cells = [*cells[:index], cell[: comment.start()]]
                break
    return [cell.strip() for cell in cells]


def _heading(
    file: str, lines: Iterable[tuple[str, str]], known: Collection[str]
) -> tuple[list[str], str]:
    """The column names and the delimiter. What stands above the first known name is a title."""
    for place, line in lines:
        delimiter = max(",;\t", key=line.count)
        names = [spelt(cell, known) for cell in _cells(place, line, delimiter)]
        filled = [name for name in names if name]
        if any(name in known for name in filled):
            for name in filled:
                if filled.count(name) > 1:
                    raise InputError(f"{place}: Two columns are named '{name}'. Remove one.")
            return names, delimiter
        if filled and all(map(_DIGITS.fullmatch, filled)):
            file = place
            break
    raise InputError(
        f"{file}: A line that names the columns must come before the values. None has "
        f"{' or '.join(known)} between commas, semicolons or tabs."
    )


def read_table(
    file: str, text: str, known: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by column. The heading has one of the `known` names."""
    lines = ((f"{file}:{number}", line) for number, line in enumerate(text.split("\n"), 1))
    names, delimiter = _heading(file, lines, known)
    width = max(index for index, name in enumerate(names, 1) if name)
    for place, line in lines:
        if not any(cells := _cells(place, line, delimiter)):
            continue
        if len(cells) < width or any(cells[len(names) :]):
            values = "1 value" if len(cells) == 1 else f"{len(cells)} values"
            raise InputError(f"{place}: This line has {values} for {width} columns.")
        row = {}
        for number, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
            if name:
                row[name] = cell
            elif cell:
                raise InputError(f"{place}: Column {number} has no name. Name it or remove it.")
        yield place, row
