"""`workbench lookup` and `workbench winners`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..runtime.database import Database
from ..runtime.errors import InputError, NotFoundError
from ..runtime.values import describe
from ..tuning.trial import duration
from . import options as o
from .output import answer, reporting, table

if TYPE_CHECKING:
    from ..store.winners import Winner


def lookup(
    name: Annotated[str, typer.Argument(help="The template's name.", show_default=False)],
    at: o.At = None,
    device: Annotated[
        str | None,
        typer.Option(help="An index, part of a name, or a description: vendor=ARM,type=GPU."),
    ] = None,
    db: o.Db = None,
    as_json: o.Json = False,
) -> None:
    """Show the configuration that production would run, and where it comes from."""
    nothing = dict.fromkeys(("config", "device_match", "size_match"))
    with reporting(as_json, **nothing), Database(db and o.existing(db)) as database:
        selection = database.lookup(name, device, **o.assignments(at))
    answer(as_json, selection.to_dict(), lambda: print(selection))


def _cells(winner: "Winner") -> tuple[object, ...]:
    marks = {
        "of another edit: waits for sweep --stored": winner.waiting and winner.current,
        "pinned": winner.pinned,
        "imported, not checked here": winner.imported is not None,
        "exact sizes only": not winner.serves_nearby,
        "no expect": winner.checked_against == "default",
        "races not sought": bool(winner.backend) and not winner.race_check,
        "races allowed": winner.race_check == "allowed",
        "hot cache": winner.cache == "hot",
    }
    time = duration(winner.time_ms) if winner.time_ms else ""
    notes = ", ".join(mark for mark, applies in marks.items() if applies)
    return describe(winner.config), time, winner.source_hash[:8], notes


def winners(
    name: Annotated[
        str | None, typer.Argument(help="Only this template.", show_default=False)
    ] = None,
    history: Annotated[
        int | None, typer.Option(metavar="ID", help="Show this winner's history.")
    ] = None,
    pin: Annotated[
        int | None, typer.Option(metavar="ID", help="Make this winner current, and keep it so.")
    ] = None,
    unpin: Annotated[
        int | None, typer.Option(metavar="ID", help="Let studies replace this winner again.")
    ] = None,
    rollback: Annotated[
        int | None, typer.Option(metavar="ID", help="Put back the winner that this one replaced.")
    ] = None,
    retire: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Stop serving this winner, and forget its problem."),
    ] = None,
    db: o.Db = None,
    as_json: o.Json = False,
) -> None:
    """List the stored winners, or pin, roll back or retire one."""
    from ..store import winners as records
    from ..store.proposals import open_proposals
    from ..store.store import Store

    with reporting(as_json, winners=[]):
        chosen = [
            number for number in (history, pin, unpin, rollback, retire) if number is not None
        ]
        if len(chosen) > 1:
            raise InputError("Give only one of --history, --pin, --unpin, --rollback and --retire.")
        store = Store(o.existing(db), create=False)
        if chosen and name is not None:
            records.check_owner(store, chosen[0], name)
        events = [] if history is None else records.history(store, history)
        if pin is not None:
            found = [records.pin(store, pin)]
        elif unpin is not None:
            found = [records.pin(store, unpin, pinned=False)]
        elif rollback is not None:
            found = [records.roll_back(store, rollback)]
        elif retire is not None:
            found = [records.retire(store, retire)]
        elif events:
            found = []
        elif not (found := records.list_winners(store, name, waiting=True)):
            raise NotFoundError(f"{store.path} has no winners{f' for {name!r}' if name else ''}.")
        with store.reading() as transaction:
            unchecked = [] if chosen else open_proposals(transaction, name)

    shared = ("Configuration", "Time", "Source", "Notes")
    if events:
        lines = [
            (e.created_at[:19], e.action, e.winner.id, *_cells(e.winner), e.reason) for e in events
        ]
        data = {"history": [event.to_dict() for event in events]}
        headings = ("When (UTC)", "Event", "ID", *shared, "Reason")
        answer(as_json, data, lambda: table(headings, lines))
    else:
        rows: list[tuple[object, ...]] = [
            (w.id, w.name, w.device, describe(w.options | w.sizes), *_cells(w)) for w in found
        ]
        for p in unchecked:
            what = p.name, p.device, describe(p.options | p.sizes), describe(p.config)
            rows.append(("", *what, "", "", "unchecked: it waits for `workbench verify`"))
        data = {  # `asdict` would copy each value
            "winners": [vars(w) for w in found if not w.waiting],
            "waiting": [vars(w) for w in found if w.waiting],
            "unchecked": [proposal._asdict() for proposal in unchecked],
        }
        if retire is not None:
            answer(
                as_json, data, lambda: print(f"Winner {retire} is retired. A pin brings it back.")
            )
            return
        answer(as_json, data, lambda: table(("ID", "Kernel", "Device", "Problem", *shared), rows))
