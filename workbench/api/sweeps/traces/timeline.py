"""The operators of a trace: which one ran inside which, and what time each took.

An operator is an event of the category `cpu_op`, and lies inside another if their times say so on
one thread. On a GPU it only queues work, and the time is that of the `kernel` events which it and
those inside it launched. A kernel names its operator by `External id`. Some releases of torch put
the kernel's own `correlation` there, which then leads to the launch, and that lies in the operator.
"""

import marshal
import math
import re
from array import array
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....runtime.errors import InputError
from .events import events_in

_INPUTS = ("Input Dims", "Input type", "Input Strides", "Concrete Inputs")
#: In microseconds. Rounding may let an event end this long after the one that it lies in.
_SLACK = 0.5
#: The number of no event, and the id of an event that has none.
_NONE = -1
_REGISTERED = re.compile(r"\w+::[\w.]+")


def is_registered(operator: str) -> bool:
    """Unlike the nodes of a backward pass and the regions of a compiled graph."""
    return bool(_REGISTERED.fullmatch(operator))


class Call(NamedTuple):
    """All the calls of an operator that have the same inputs."""

    operator: str
    #: The outermost of the chosen operators that these calls lie in, or else `operator`.
    outer: str
    #: The values of `_INPUTS`, as the trace has them.
    inputs: list[Any]
    calls: int
    host_us: float
    device_us: float


class _Columns:
    """What is kept of the events. There may be millions, so they are rows of plain numbers."""

    def __init__(self, events: Iterable[Any]) -> None:
        #: A name with its inputs, packed, and the number that stands for them.
        self.signatures: dict[tuple[str, bytes], int] = {}
        self.has_shapes = False
        #: For operators and launches: (start, duration) and (thread, id, signature).
        self.times, self.numbers = array("d"), array("q")
        #: For kernels: the duration, and (external id, correlation).
        self.kernel_times, self.kernel_ids = array("d"), array("q")
        self._threads: dict[object, int] = {}
        for event in events:
            if isinstance(event, dict) and event.get("ph", "X") == "X":
                self._add(event, str(event.get("cat")).lower(), event.get("args") or {})

    def _add(self, event: dict[str, Any], category: str, args: dict[str, Any]) -> None:
        if category in ("cpu_op", "operator"):
            self.has_shapes = self.has_shapes or _INPUTS[0] in args
            # Version 2 gives equal values equal bytes.
            key = str(event["name"]), marshal.dumps([*map(args.get, _INPUTS)], 2)
            signature = self.signatures.setdefault(key, len(self.signatures))
            self._place(event, args.get("External id", _NONE), signature)
        elif category == "kernel":
            self.kernel_times.append(float(event.get("dur", 0)))
            self.kernel_ids.extend((args.get("External id", _NONE), args.get("correlation", _NONE)))
        elif category.endswith(("runtime", "driver")) and "correlation" in args:
            self._place(event, args["correlation"], _NONE)

    def _place(self, event: dict[str, Any], identifier: int, signature: int) -> None:
        thread = self._threads.setdefault((event.get("pid"), event.get("tid")), len(self._threads))
        self.times.extend((float(event["ts"]), float(event.get("dur", 0))))
        self.numbers.extend((thread, identifier, signature))


def _parents(
    order: NDArray[Any], threads: NDArray[Any], starts: NDArray[Any], durations: NDArray[Any]
) -> NDArray[np.int64]:
    """The event that each lies in. In `order`, that one comes before it."""
    parents = array("q", [_NONE]) * len(order)
    around: list[tuple[int, int, float]] = []
    columns = (each.data for each in (order, threads[order], starts[order], durations[order]))
    for event, thread, start, duration in zip(*columns, strict=True):
        while around:
            parent, own_thread, end = around[-1]
            if own_thread == thread and start + max(duration / 2, duration - _SLACK) < end:
                parents[event] = parent
                break
            around.pop()
        around.append((event, thread, start + duration))
    return np.frombuffer(parents, np.int64)


def _found(ids: NDArray[Any], among: NDArray[Any], sought: NDArray[Any]) -> NDArray[Any]:
    """For each sought id, the event `among` those that has it."""
    if not len(events := np.flatnonzero(among & (ids != _NONE))):
        return np.full(len(sought), _NONE)
    events = events[np.argsort(ids[events])]
    nearest = events[ids[events].searchsorted(sought).clip(max=len(events) - 1)]
    return np.where(ids[nearest] == sought, nearest, _NONE)


def _durations(values: NDArray[Any]) -> NDArray[np.float64]:
    """One that is negative or no number counts as none."""
    return np.where((values > 0) & (values < math.inf), values, 0.0)


class Timeline:
    def __init__(self, path: Path) -> None:
        try:
            kept = _Columns(events_in(path))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(
                f"{path} has an event that torch's profiler doesn't write ({error!r})."
            ) from None
        if not kept.has_shapes:
            lack = "no shapes" if kept.signatures else "no operators"
            raise InputError(
                f"{path} has {lack}. Record it with torch.profiler.profile(record_shapes=True), "
                "with ProfilerActivity.CPU among its activities."
            )
        self._signatures = list(kept.signatures)
        numbered = {name: n for n, name in enumerate(dict.fromkeys(s[0] for s in kept.signatures))}
        #: In the order in which they first appear.
        self.operators = list(numbered)
        starts, durations = np.frombuffer(kept.times).reshape(-1, 2).T
        threads, ids, self._signature = np.frombuffer(kept.numbers, np.int64).reshape(-1, 3).T
        # The last entry is for launches, which have no operator.
        self._name = np.array([*(numbered[s[0]] for s in kept.signatures), _NONE])[self._signature]
        self._host = _durations(durations)
        is_launch = self._name == _NONE
        order = np.lexsort((ids, is_launch, -self._host, starts, threads))
        self._parent = _parents(order, threads, starts, self._host)
        kernel_times = _durations(np.frombuffer(kept.kernel_times))
        self._device = self._launched(ids, kernel_times, np.frombuffer(kept.kernel_ids, np.int64))
        #: The time of all operators, and of all kernels.
        self.host_us = float(self._host[~is_launch & (self._parent == _NONE)].sum())
        self.device_us = float(kernel_times.sum())

    def _launched(
        self, ids: NDArray[Any], times: NDArray[Any], kernel_ids: NDArray[Any]
    ) -> NDArray[np.float64]:
        """For each event, the time of the kernels that it and those inside it launched."""
        external, correlation = kernel_ids.reshape(-1, 2).T
        operator = _found(ids, self._name != _NONE, external)
        launch = _found(ids, self._name == _NONE, correlation)
        is_doubtful = (operator == _NONE) | (external == correlation)
        events = np.where(is_doubtful & (launch != _NONE), launch, operator)
        total = np.zeros(len(ids))
        while len(times := times[events != _NONE]):
            np.add.at(total, events := events[events != _NONE], times)
            events = self._parent[events]
        return total

    def _chosen(self, operators: Collection[str]) -> NDArray[np.bool_]:
        return np.take([*(name in operators for name in self.operators), False], self._name)

    def _nests(self, chosen: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The chosen events, the outermost chosen one around each, and whether one lies in each."""
        events = np.flatnonzero(chosen)
        outermost, holds = events.copy(), np.zeros(len(chosen), bool)
        rows, above = np.arange(len(events)), self._parent[events]
        while len(rows := rows[above != _NONE]):
            holds[above := above[above != _NONE]] = True
            outermost[rows[chosen[above]]] = above[chosen[above]]
            above = self._parent[above]
        return events, outermost, holds[events]

    def direct(self) -> set[str]:
        """The registered operators that the model itself calls, and not only other operators."""
        _, outermost, _ = self._nests(self._chosen({*filter(is_registered, self.operators)}))
        return {self.operators[number] for number in np.unique(self._name[outermost])}

    def calls(self, operators: Collection[str]) -> list[Call]:
        """The heaviest first. Where these operators lie in one another, only the innermost counts.

        That one has the operands as the kernel got them, after casts, views and folding.
        """
        events, outermost, holds = self._nests(self._chosen(operators))
        events, count = events[~holds], len(self.operators)
        keys = self._signature[events] * count + self._name[outermost[~holds]]
        distinct, group, calls = np.unique(keys, return_inverse=True, return_counts=True)
        host, device = (np.bincount(group, each[events]) for each in (self._host, self._device))
        found = []
        for key, *amounts in zip(
            *(a.tolist() for a in (distinct, calls, host, device)), strict=True
        ):
            name, inputs = self._signatures[key // count]
            found.append(Call(name, self.operators[key % count], marshal.loads(inputs), *amounts))
        return sorted(found, key=lambda call: (-call.device_us, -call.host_us))
