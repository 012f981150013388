"""Making each operator once, under a name that stands for what it does.

torch.compile keeps graphs on disk by the names of their operators, and a graph holds the shapes of
an operator's results and its backward pass. So the namespace has a digest of what decides those.
"""

import threading
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from itertools import count
from typing import TYPE_CHECKING

import torch

from ..errors import InputError
from ..values import canonical, plain
from .gradients import Gradient, refuse
from .interface import Interface
from .launcher import Launcher, is_host
from .operator import Operator
from .pairing import paired
from .schema import spelled

if TYPE_CHECKING:
    from ..database import Database

_PACKAGE = __name__.split(".")[-4]
_lock = threading.Lock()
#: Each operator's backward. This also keeps all alive, since compiled graphs only name them.
_backwards: dict[Operator, Operator | None] = {}


def operator_for(
    database: "Database",
    name: str,
    queue: object,
    backward: str | None,
    options: Mapping[str, object],
) -> Operator:
    if not isinstance(backward, str | None):
        raise InputError(f"backward takes the name of a kernel, not {backward!r:.60}.")
    if isinstance(queue, torch.device) and is_host(queue):
        queue = None
    fixed = {option: plain(value) for option, value in options.items()}
    with _lock:
        made = database._operators.setdefault((name, queue, backward, canonical(fixed)), [])
        for operator in made:
            if all(each._interface.refresh() for each in (operator, _backwards[operator]) if each):
                return operator
        made.append(_made(database, name, queue, backward, fixed))
        return made[-1]


def _made(
    database: "Database",
    name: str,
    queue: object,
    backward: str | None,
    fixed: Mapping[str, object],
) -> Operator:
    interface = Interface(database._catalogue, name, fixed, with_scalars=backward is not None)
    second = None
    if backward is None:
        operator = _registered(database, interface, queue)
    else:
        theirs = Interface(database._catalogue, backward, {}, with_scalars=True)
        pairing = paired((name, backward), interface.plan, theirs.plan)
        second = _registered(database, theirs, queue)
        operator = _registered(database, interface, queue, second._qualname)
        gradient = Gradient(interface, second, pairing)
        operator._differentiate(gradient, gradient.save)
    _backwards[operator] = second
    return operator


def _registered(
    database: "Database", interface: Interface, queue: object, backward: str = ""
) -> Operator:
    name, schema = interface.name, interface.schema
    said = [name, interface.plan.identity, schema.text, interface.fixed, backward]
    space = f"{_PACKAGE}_{sha256(canonical(said).encode()).hexdigest()[:10]}"
    word = spelled(name, ["name"])  # which every namespace has already
    # Another database may have the same kernel, with winners of its own.
    spaces = (f"{space}_{number}" if number > 1 else space for number in count(1))
    free = next(each for each in spaces if not hasattr(getattr(torch.ops, each), word))
    launcher = Launcher(interface, partial(database.kernel, name, **interface.fixed), queue)
    operator = Operator(free, word, interface, launcher)
    operator._differentiate(partial(refuse, name))
    return operator
