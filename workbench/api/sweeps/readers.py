"""Files that list problems. To read a new kind, add its suffix to `READERS`."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError
from ...runtime.plan import Plan
from .xmacros import entries


class Row(NamedTuple):
    #: Where it stands, for messages.
    place: str
    #: Sizes and options. Those left out take their defaults.
    values: Mapping[str, object]


#: Takes a file's name, its text, and the plan, which names the template's sizes and options.
Reader = Callable[[str, str, Plan], Iterable[Row]]


def _table(name: str, text: str, plan: Plan) -> Iterator[Row]:
    """A heading of names, then a problem a line. Blank lines and `#` comments are skipped."""
    lines = ["\n" if line.lstrip().startswith("#") else line for line in io.StringIO(text, None)]
    first = next((line for line in lines if line.strip()), "")
    rows = csv.reader(lines, delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    heading: list[str] = []
    try:
        for row in rows:
            cells, place = [cell.strip() for cell in row], f"{name}:{rows.line_num}"
            if not any(cells):
                continue
            if not heading:
                heading = cells
                if len(set(cells)) < len(cells) or not all(map(str.isidentifier, cells)):
                    example = ",".join(plan.names("size", "option"))
                    raise InputError(
                        f"{place}: The first line must name each column once: {example}"
                    )
            elif len(cells) != len(heading):
                raise InputError(
                    f"{place}: This line has {len(cells)} values for {len(heading)} columns."
                )
            else:
                yield Row(place, {n: cell for n, cell in zip(heading, cells, strict=True) if cell})
    except csv.Error as error:
        raise InputError(f"{name}:{rows.line_num}: {error}") from None


def _objects(name: str, text: str, plan: Plan) -> Iterator[Row]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}") from None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f'{name} must hold a list of objects, such as [{{"n": 256}}].')
    return (Row(f"{name}, item {number}", item) for number, item in enumerate(items, 1))


def _header(name: str, text: str, plan: Plan) -> Iterator[Row]:
    """An entry's numbers are the first sizes, or an `_in` and an `_out` both ways round."""
    sizes = plan.names("size")
    pairs = [(s, f"{s[:-3]}_out") for s in sizes if s.endswith("_in") and f"{s[:-3]}_out" in sizes]
    for macro, numbers in entries(name, text):
        place = f"{name}, {macro}"
        if pairs and len(numbers) == 2:
            yield from (
                Row(place, dict(zip(pairs[0], n, strict=True))) for n in (numbers, numbers[::-1])
            )
        elif len(numbers) <= len(sizes):
            yield Row(place, dict(zip(sizes, numbers, strict=False)))
        else:
            raise InputError(f"{place}: {numbers} has more numbers than the template has sizes.")


READERS: dict[str, Reader] = {
    ".csv": _table,
    ".tsv": _table,
    ".json": _objects,
    ".h": _header,
    ".hpp": _header,
}


def read_rows(path: Path, plan: Plan) -> list[Row]:
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"Can't tell how to read problems from '{path}'. Its name must end in one of: "
            f"{', '.join(READERS)}."
        )
    try:
        text = path.expanduser().read_text("utf-8-sig")  # spreadsheets write a byte-order mark
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as such.") from None
    return list(reader(str(path), text, plan))
