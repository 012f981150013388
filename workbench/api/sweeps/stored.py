"""The problems that a database has for a name, for a sweep to tune again."""

import os

from ...runtime.devices import Device, stored_as
from ...runtime.discovery import present_devices
from ...runtime.errors import NotFoundError, suggest
from ...runtime.plan import Point
from ...runtime.values import Values
from ...store.extracts import stored_names
from ...store.proposals import open_proposals
from ...store.sources import stored_problems
from ...store.store import Store
from ...template.definition import Definition
from ..carrying import point_in


def stored_shapes(
    definition: Definition, db: str | os.PathLike[str] | None
) -> tuple[list[Values], Device | None]:
    """As this edit poses them, and a device here that they were tuned on.

    One on which some still wait comes first.
    """
    store = Store(db, create=False)
    problems = stored_problems(store, definition.name)
    with store.reading() as transaction:
        proposed = [Point(p.options, p.sizes) for p in open_proposals(transaction, definition.name)]
    posed = (*(problem.point for problem in problems), *proposed)
    points = filter(None, (point_in(definition.plan, point) for point in posed))
    if not (shapes := [point.options | point.sizes for point in points]):
        hint = suggest(definition.name, stored_names(store))
        raise NotFoundError(f"{store.path} has no problems for '{definition.name}'. {hint}")
    here = present_devices(definition.plan.backends)
    usual = (stored_as(here, p.backend, p.device) for p in sorted(problems, key=lambda p: p.serves))
    return shapes, next(filter(None, usual), None)
