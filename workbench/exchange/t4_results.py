"""Trials in T4, the auto-tuning community's format for results, version 1.0.0.

T4 has no place for a device or a problem. So `metadata.problems` lists them, and each result has
the index of its own under `problem`. The schema allows both.
"""

from typing import Any

from ..runtime.errors import NotFoundError
from ..runtime.values import Values
from ..store.extracts import Search, latest_trials, searches
from ..store.models import TrialRow
from .json_list import dump
from .records import Record, asks_for, device_fields, nothing_found, records, remarks, slot
from .request import Output, Request

_INVALIDITY = {
    "ok": "correct",
    "invalid": "constraints",
    "compile_error": "compile",
    "launch_error": "runtime",
    "crashed": "runtime",
    "timeout": "timeout",
    "wrong": "correctness",
}


def _result(
    config: Values, status: str, time: float | None, samples: list[float]
) -> dict[str, Any]:
    timed = status == "ok" and time is not None
    return {
        "configuration": config,
        "objectives": ["time"],
        "times": {"runtimes": samples if timed else []},
        "invalidity": _INVALIDITY[status],
        "correctness": int(status == "ok"),
        "measurements": [{"name": "time", "value": time, "unit": "ms"}] if timed else [],
    }


def _results(trials: list[TrialRow], winner: Record | None) -> list[dict[str, Any]]:
    found = [
        {"timestamp": t.created_at, **_result(t.config, t.status, t.time_ms, t.samples)}
        for t in trials
    ]
    if winner and all(trial.config != winner.config for trial in trials):
        found.append(_result(winner.config, "ok", winner.time_ms, []))
    best = winner.config if winner else None
    return [result | {"winner": result["configuration"] == best} for result in found]


def _problem(of: Record | Search) -> dict[str, Any]:
    origin = {key: getattr(of, key) for key in ("source_hash", "cache", "imported")}
    return {"name": of.name, **device_fields(of.device), **of.point._asdict(), **origin}


def _behind(search: Search, winner: Record) -> bool:
    """Whether its times are those of the winner's source, driver and cache mode."""
    same = (search.source_hash, search.cache) == (winner.source_hash, winner.cache)
    return search.device == winner.device and (same or winner.plan is None)


def render(request: Request) -> Output:
    """For each problem, the search behind its winner; or the latest, if nothing won."""
    asked = [
        search
        for search in searches(request.store, request.name)
        if asks_for(request, search.device, search.point)
    ]
    try:
        winners = records(request)
    except NotFoundError:
        if not asked:
            raise
        winners = []
    problems: dict[str, tuple[Record | Search, list[TrialRow]]] = {
        slot(winner.name, winner.device, winner.point): (winner, []) for winner in winners
    }
    for search in reversed(asked):
        key = slot(search.name, search.device, search.point)
        subject, trials = problems.get(key, (search, []))
        eligible = not trials and (isinstance(subject, Search) or _behind(search, subject))
        if eligible and (trials := latest_trials(request.store, search)):
            problems[key] = subject, trials
    if not problems:
        raise nothing_found(request)

    results = [
        result | {"problem": index}
        for index, (subject, trials) in enumerate(problems.values())
        for result in _results(trials, subject if isinstance(subject, Record) else None)
    ]
    listed = [_problem(subject) for subject, _ in problems.values()]
    metadata = {"timeunit": "milliseconds", "problems": listed}
    notes = remarks(request, winners, rules=False)
    if len(listed) > 1:
        notes += (
            f"The file holds {len(listed)} problems, and other tools take it for one. "
            "Choose one with --at and --device.",
        )
    content = dump({"schema_version": "1.0.0", "metadata": metadata, "results": results})
    return Output(f"{request.stem}_T4.json", content, notes)
