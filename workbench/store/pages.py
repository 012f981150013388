"""The first of very many winners, found without making an object of each."""

import heapq
import json
from functools import cache
from typing import NamedTuple

from ..runtime.values import describe
from .shared import sources_of
from .store import Store, connection_of
from .winners import Winner, numbered, place

_BRIEF = """
    SELECT s.winner_id, s.name, s.device_name, s.backend, s.options, s.sizes, w.config, w.source_id
    FROM slots s JOIN winners w ON w.id = s.winner_id
"""


class Page(NamedTuple):
    winners: list[Winner]
    #: How many match, on this page and beyond it.
    total: int
    #: The kernels that have any winner, matching or not.
    kernels: set[str]


def first_page(store: Store, words: str, most: int) -> Page:
    """As `list_winners`, for those whose kernel, device, sizes or knobs contain all of `words`."""
    wanted, decoded = words.lower().split(), cache(json.loads)
    spelt = cache(lambda text: describe(decoded(text)))
    with store.reading() as transaction:
        connection = connection_of(transaction)
        serves = cache(sources_of(transaction, strict=False).serves)
        rows = [row for row in connection.execute(_BRIEF).fetchall() if serves(row[1], row[7])]
        shapes = json.loads(f"[{','.join(str(row[5]) for row in rows)}]")  # one call is far quicker
        matching = []
        for (number, name, device, backend, options, _, config, _), sizes in zip(
            rows, shapes, strict=True
        ):
            if wanted:
                settings = ", ".join(filter(None, (spelt(options), describe(sizes), spelt(config))))
                text = f"{name} {device} {backend} {settings}".lower()
                if not all(word in text for word in wanted):
                    continue
            matching.append((place(name, device, decoded(options), sizes), number))
        first = [number for _, number in heapq.nsmallest(most, matching)]
        return Page(numbered(transaction, first), len(matching), {row[1] for row in rows})
