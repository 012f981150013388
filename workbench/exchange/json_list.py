"""Winners and crossover rules as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from .records import Record, RuleRecord, device_fields, records, remarks, rule_records
from .request import Output, Request

#: What an export says of a winner, after its device. Row numbers and dates would spoil a diff.
WINNER_FIELDS = (
    *("options", "sizes", "config", "time_ms", "spread_ms", "cache", "checked_against"),
    *("serves_nearby", "pinned", "shipped", "imported", "source_hash"),
)
_RULE_FIELDS = ("options", "expression", "threshold", "below", "above", "imported", "source_hash")


def fields(entry: Record | RuleRecord) -> dict[str, Any]:
    own = WINNER_FIELDS if isinstance(entry, Record) else _RULE_FIELDS
    values = {name: getattr(entry, name) for name in own}
    return {"name": entry.name} | device_fields(entry.device) | values


def dump(data: object) -> bytes:
    return f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def listing(winners: Sequence[Record], rules: Sequence[RuleRecord]) -> bytes:
    return dump({"winners": list(map(fields, winners)), "rules": list(map(fields, rules))})


def render(request: Request) -> Output:
    rules = rule_records(request)
    winners = records(request, required=not rules)
    notes = remarks(request, winners, rules=True)
    return Output(f"{request.stem}.json", listing(winners, rules), notes)
