"""Tables of text as people and spreadsheets save them: shape lists and recorded spaces."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain

from ..runtime.errors import InputError

#: `#N/A` and `#DIV/0!` are a spreadsheet's failed cells. As comments, they would drop a row unseen.
_COMMENT = re.compile(r"(?:^|\s)#(?!N/?[AV]\b|[A-Z/0]+[!?])")
_DIGITS = re.compile(r"[\d.,\s]+")
_NUMBER = re.compile(r"\d[\d.eE+-]*")
#: What pandas calls the nameless column in which it saved its index.
INDEX = "Unnamed: 0"
#: A line's place, and its text.
Line = tuple[str, str]


def spelt(name: str, known: Collection[str]) -> str:
    """`name` in the letter case of the one known name that it matches, else as it is."""
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def _cells(place: str, line: str, delimiter: str) -> list[str]:
    """No value spans lines, so a stray quote can't eat rows."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"{place}: This line can't be read as CSV: {error}.") from None


def _values(place: str, line: str, delimiter: str, width: int = 0) -> list[str]:
    """A line's cells up to its comment. A # that would leave under `width` of them is text."""
    cells = _cells(place, line, delimiter)
    if "#" in line:
        for index, cell in enumerate(cells):
            if comment := _COMMENT.search(cell):
                kept = [*cells[:index], cell[: comment.start()]]
                if len(kept) >= width or len(cells) < width or not "".join(kept).strip():
                    cells = kept
                    break
    return [cell.strip() for cell in cells]


def _names(place: str, line: str, delimiter: str, known: Collection[str]) -> list[str] | None:
    """The line as a heading, if it has a known name."""
    names = [spelt(cell, known) for cell in _values(place, line, delimiter)]
    return names if any(name in known for name in names) else None


def _heading(
    file: str, lines: Iterator[Line], known: Collection[str]
) -> tuple[str, list[str], str, list[Line]]:
    """Its place, the column names, the delimiter, and a row that was read in finding them.

    What stands above the first known name is a title. NumPy writes its heading as a comment, which
    counts if values that fit it come next.
    """
    commented = None
    for place, line in lines:
        delimiter = max(",;\t", key=line.count)
        if names := _names(place, line, delimiter, known):
            return place, names, delimiter, []
        if line.lstrip().startswith("#"):
            own = delimiter if delimiter in line else " "
            if names := _names(place, line.strip().lstrip("#").strip(), own, known):
                commented = place, names, own
        elif filled := [cell for cell in _values(place, line, delimiter) if cell]:
            if commented:
                cells = _values(place, line.strip(), commented[2])
                if len(cells) == len(commented[1]) and any(map(_NUMBER.fullmatch, cells)):
                    return *commented, [(place, line)]
            if all(map(_DIGITS.fullmatch, filled)):
                file = place
                break
    raise InputError(
        f"{file}: A line that names the columns must come before the values. None has "
        f"{' or '.join(known)} between commas, semicolons or tabs."
    )


def read_table(
    file: str, text: str, known: Collection[str], annotated: bool = False
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by column. The heading has one of the `known` names.

    In an `annotated` table a row may end after the last known column, and a first column without
    a name is `INDEX`.
    """
    lines = ((f"{file}:{number}", line) for number, line in enumerate(text.split("\n"), 1))
    place, names, delimiter, first = _heading(file, lines, known)
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{place}: Two columns are named '{name}'. Remove one.")
    needed = known if annotated else set(filter(None, names))
    width = max(index for index, name in enumerate(names, 1) if name in needed)
    for place, line in chain(first, lines):
        cells = _values(place, line.strip() if delimiter == " " else line, delimiter, width)
        if not any(cells):
            continue
        if len(cells) < width or any(cells[len(names) :]):
            values = "1 value" if len(cells) == 1 else f"{len(cells)} values"
            count = sum(map(bool, names))
            raise InputError(f"{place}: This line has {values} for {count} columns.")
        row = {}
        for number, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
            if name:
                row[name] = cell
            elif cell and annotated and number == 1:
                row[INDEX] = cell
            elif cell:
                raise InputError(f"{place}: Column {number} has no name. Name it or remove it.")
        yield place, row
