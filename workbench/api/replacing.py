"""How a new winner compares with the one of an earlier edit that it replaces."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ..runtime.errors import DatabaseError, WorkbenchError
from ..runtime.plan import Point
from ..store.sources import origin_of
from ..store.store import Store
from ..store.winners import Winner
from ..tuning.edits import ratio_in_words, time_in_turn
from ..tuning.runner import Runner
from ..tuning.trial import Trial, duration
from .trust import is_trusted


class Replaced(NamedTuple):
    """The earlier edit's winner."""

    source_hash: str
    time_ms: float
    #: Its time over the new winner's.
    speedup: float
    #: Whether the two were timed in turn just now. If not, its time is the stored one.
    in_turn: bool = False
    tied: bool = False

    def __str__(self) -> str:
        how = "timed in turn" if self.in_turn else "as stored"
        ratio = ratio_in_words(self.speedup)
        relation = f"ties, at {self.speedup:.2f}×, with" if self.tied else f"is {ratio} than"
        earlier = f"{self.source_hash[:8]}: {duration(self.time_ms)}, {how}"
        return f"It {relation} the earlier edit ({earlier})."


def replaced_by(best: Trial, stored: Winner, runner: Runner, store: Store) -> Replaced | None:
    """The old winner is run again only if it serves until now, and its Python is trusted."""
    earlier = origin_of(store, stored.id).definition
    if not stored.waiting and is_trusted(earlier):
        spec = replace(runner.spec, definition=earlier, point=Point(stored.options, stored.sizes))
        try:
            pair = runner.call(time_in_turn, best, spec, [stored.config])
        except DatabaseError:
            raise
        except WorkbenchError:  # such as an expect function that doesn't fit the earlier edit
            pair = None
        if pair and pair.old.time_ms and pair.speedup:
            return Replaced(stored.source_hash, pair.old.time_ms, pair.speedup, True, pair.tied)
    if stored.time_ms and best.time_ms and stored.cache == best.cache:
        return Replaced(stored.source_hash, stored.time_ms, stored.time_ms / best.time_ms)
    return None


def over_all(replaced: Iterable[Replaced | None]) -> str:
    """Their range, such as "1.20× slower to 1.05× faster". Empty if there is none."""
    ratios = sorted(1.0 if each.tied else each.speedup for each in replaced if each)
    return " to ".join(dict.fromkeys(ratio_in_words(r) for r in ratios[:1] + ratios[-1:]))
