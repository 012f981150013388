"""Files that list problems. To read a new kind, add its suffix to `READERS`."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...runtime.errors import InputError
from ...runtime.plan import Plan
from ...template.text import read_text
from ...tuning.table import read_table, spelt
from .columns import Row
from .xmacros import entries

#: Takes a file's name, its text, and the plan, which names the template's sizes and options.
Reader = Callable[[str, str, Plan], Iterable[Row]]


_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[.,'\u2019\s]\d{3})+")


def _table(name: str, text: str, plan: Plan) -> Iterator[Row]:
    """A heading of names, then a problem a line. An empty cell takes the default."""
    sizes, known = plan.names("size"), plan.names("size", "option")
    if "source_hash" in text.partition("\n")[0]:
        known.append("source_hash")  # an export, whose columns have other names
    for place, cells in read_table(name, text, known, annotated=True):
        for size in sizes:
            # A size may be a fraction, so much of Europe's 1.024 would pass for one.
            if _THOUSANDS.fullmatch(cell := cells.get(size, "")):
                whole = re.sub(r"\D", "", cell)
                other = f", or {cell}0 for the fraction" if cell.count(".") == 1 else ""
                raise InputError(
                    f"{place}: {size} = {cell} seems to have a thousands separator. "
                    f"Write {whole}{other}."
                )
        yield Row(place, {column: cell for column, cell in cells.items() if cell})


def _objects(name: str, text: str, plan: Plan) -> Iterator[Row]:
    known = plan.names("size", "option")

    def once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if (key := spelt(key, known)) in found:
                raise InputError(f"{name}: An object gives '{key}' twice. Remove one.")
            found[key] = value
        return found

    try:
        items = json.loads(text, object_pairs_hook=once_each)
    except InputError:
        raise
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
    ".txt": _table,
    ".json": _objects,
    ".h": _header,
    ".hpp": _header,
}


def read_rows(path: Path, plan: Plan, most: int) -> list[Row]:
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"Can't tell how to read problems from '{path}'. Its name must end in one of: "
            f"{', '.join(READERS)}."
        )
    rows = reader(str(path), read_text(path.expanduser()), plan)
    if len(found := list(itertools.islice(rows, most + 1))) > most:
        raise InputError(f"{path} lists more than {most:,} problems, the limit. Split it.")
    return found
