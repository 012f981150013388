"""What studies have found wrong, for a device that is lent a configuration it never checked."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .sources import Sources, same_behaviour

#: All trials of the configurations that have failed somewhere, oldest first. Format 1's verdicts
#: don't count, since its checks took some right results for wrong.
_TRIALS = """
    SELECT s.options, s.sizes, t.config, d.backend, d.name, d.driver,
           t.id, t.status, t.message, t.phase, s.source_id
    FROM studies s JOIN devices d ON d.id = s.device_id JOIN trials t ON t.study_id = s.id
    WHERE s.name = ? AND s.checker IS NOT NULL AND t.config IN ({configs}) ORDER BY t.id
"""
_FAILED = "SELECT config FROM trials WHERE status IN ('wrong', 'crashed')"


class Failed(NamedTuple):
    """A device's last word on a configuration at one problem. The first three are JSON."""

    options: str
    sizes: str
    config: str
    #: As `checker` gives it.
    device: list[str]
    trial: int
    status: str
    message: str


def failed_trials(
    query: Callable[..., list[Any]], sources: Sources, name: str, config: str | None = None
) -> Iterator[Failed]:
    """Of the code that `name` now stands for, whatever was expected of it then."""
    if not any(row[0] > 1 for row in query("PRAGMA user_version")):
        return
    configs, values = (_FAILED, ()) if config is None else (f"{_FAILED} AND config = ?", (config,))
    if config is not None and not query(f"{configs} LIMIT 1", config):
        return
    last: dict[tuple[str, ...], Failed | None] = {}
    for *key, trial, status, message, phase, source in query(
        _TRIALS.format(configs=configs), name, *values
    ):
        if any(same_behaviour(sources[source], current) for current in sources.current(name)):
            if status == "wrong" or (status, phase) == ("crashed", "final"):
                last[tuple(key)] = Failed(key[0], key[1], key[2], key[3:], trial, status, message)
            elif status == "ok":
                last[tuple(key)] = None
    yield from (failed for key in sorted(last) if (failed := last[key]))
