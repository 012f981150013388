"""Configurations that a text export names without a check. None serves until `verify`."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..runtime.values import Values, canonical
from .models import ProposalRow, after
from .shared import rows

_SLOT = """
    s.name = p.name AND s.options = p.options AND s.sizes = p.sizes AND s.backend = p.backend
    AND s.device_name = p.device_name
"""
_OPEN = f"""
    SELECT * FROM proposals p WHERE name = coalesce(?, name) AND NOT EXISTS (
        SELECT 1 FROM slots s JOIN events e ON e.slot_id = s.id
        WHERE {_SLOT} AND e.action = 'promoted' AND e.created_at >= p.created_at
    ) ORDER BY name, device_name, options, sizes
"""


class Proposal(NamedTuple):
    name: str
    options: Values
    sizes: Values
    backend: str
    device: str
    config: Values
    pinned: bool

    @property
    def slot(self) -> str:
        return canonical(self[:5])


def open_proposals(transaction: Session, name: str | None) -> list[Proposal]:
    """Those whose problem has had no new winner since they came."""
    return [
        Proposal(
            *(row["name"], json.loads(row["options"]), json.loads(row["sizes"]), row["backend"]),
            *(row["device_name"], json.loads(row["config"]), bool(row["pinned"])),
        )
        for row in rows(transaction, _OPEN, name)
    ]


def replace_proposals(
    transaction: Session, names: Iterable[str], proposals: Sequence[tuple[Proposal, str]]
) -> int:
    """Make these all that the names have, and count the changes.

    Each comes with the time of what it is an edit of. A row from before then is of another edit.
    """
    new, gone = {canonical(proposal): (proposal, since) for proposal, since in proposals}, []
    for row in transaction.scalars(select(ProposalRow).where(ProposalRow.name.in_(names))):
        said = row.name, row.options, row.sizes, row.backend, row.device_name, row.config
        if (key := canonical([*said, row.pinned])) in new and row.created_at > new[key][1]:
            del new[key]
        else:
            gone.append(row.id)
    for number in gone:
        transaction.execute(delete(ProposalRow).filter_by(id=number))
    if new:
        (latest,) = rows(transaction, "SELECT max(created_at) FROM events")[0]
        stamp = after(latest, *(since for _, since in new.values()))
        for proposal, _ in new.values():
            columns = proposal._asdict()
            columns["device_name"] = columns.pop("device")
            transaction.add(ProposalRow(**columns, created_at=stamp))
    return len(new) + len(gone)
