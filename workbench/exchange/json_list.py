"""Winners as JSON."""

import json
from collections.abc import Sequence

from ..store.winners import Winner

#: What an export says of a winner. Row numbers and dates would only spoil a diff.
FIELDS = (
    *("name", "backend", "device", "driver", "options", "sizes", "config", "time_ms"),
    *("spread_ms", "cache", "checked_against", "serves_nearby", "pinned", "source_hash"),
)


def write(winners: Sequence[Winner]) -> bytes:
    records = [{field: getattr(winner, field) for field in FIELDS} for winner in winners]
    return f"{json.dumps({'winners': records}, indent=2, ensure_ascii=False)}\n".encode()
