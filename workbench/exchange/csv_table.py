"""Winners as a table, with a column for each option, size and knob."""

import csv
import io

from .json_list import fields
from .records import records, remarks
from .request import Output, Request


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
    ):
        return f"'{value}"
    return value


def render(request: Request) -> Output:
    winners = records(request)
    rows: list[dict[str, object]] = []
    for winner in winners:
        row: dict[str, object] = {}
        rows.append(row)
        for name, value in fields(winner).items():
            if isinstance(value, dict):
                row |= {f"{name}.{key}": _cell(inner) for key, inner in value.items()}
            else:
                row[name] = _cell(value)
    order = list(fields(winners[0]))
    names = {name for row in rows for name in row}
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(names, key=lambda n: (order.index(n.split(".")[0]), n)))
    writer.writeheader()
    writer.writerows(rows)
    notes = remarks(request, winners, rules=False)
    return Output(f"{request.stem}.csv", text.getvalue().encode(), notes)
