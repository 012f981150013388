"""Winners as a table, with a column for each option, size and knob."""

import csv
import io
from collections.abc import Sequence

from ..store.winners import Winner
from .json_list import FIELDS

_NESTED = ("options", "sizes", "config")


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def write(winners: Sequence[Winner]) -> bytes:
    rows = [
        {field: getattr(winner, field) for field in FIELDS if field not in _NESTED}
        | {f"{field}.{key}": v for field in _NESTED for key, v in getattr(winner, field).items()}
        for winner in winners
    ]
    names = {name for row in rows for name in row}
    columns = sorted(names, key=lambda name: (FIELDS.index(name.partition(".")[0]), name))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()
