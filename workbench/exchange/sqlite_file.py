"""A database for production: winners, defaults and rules, without trials or history."""

from collections.abc import Sequence
from dataclasses import replace

from ..runtime.registry import driver_names
from ..store.excerpt import excerpt
from .records import Record, RuleRecord, kernel_names, records, remarks, rule_records
from .request import Output, Request


def database(request: Request, winners: Sequence[Record], rules: Sequence[RuleRecord]) -> bytes:
    """With a choice of devices, a driver that has no winner left has no default either."""
    if request.device:
        variants = {(winner.name, winner.device.backend) for winner in winners}
    else:
        variants = {(name, backend) for name in kernel_names(request) for backend in driver_names()}
    return excerpt(request.store, winners, rules, variants)


def render(request: Request) -> Output:
    rules = rule_records(request)
    if rules and request.shipped is None:  # the runtime has the shipped winners, to go with them
        request = replace(request, shipped=False)
    winners = records(request, required=not rules)
    notes = remarks(request, winners, rules=True)
    return Output(f"{request.stem}.sqlite", database(request, winners, rules), notes)
