"""The devices of a cluster, and who may use which.

A `ClusterDevice` is one piece of hardware. Several Dask workers on its machine may reach it; one of
them serves it, and the others stand by. A kind is all devices with one name and one driver,
at one version.
Only times from one kind are ever compared.
"""

import pickle
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import workbench

from ...runtime.coverage import checker
from ...runtime.devices import TYPES, Device, backend_in, choose, is_called, is_index
from ...runtime.errors import DeviceError, InputError
from ..threads import Cancelled, Flag
from . import service
from .link import ClusterError, Link, client_for

#: How long to wait for a worker, when none has the kind of device that is needed.
PATIENCE_S = 60.0
#: Workers that are too busy to answer in this time join once they do.
_SURVEY_S = 15.0


def kind_of(device: Device) -> Device:
    """A device without what tells it from others like it."""
    return device._replace(address="")


def _alike(a: Device, b: Device) -> bool:
    return checker(a) == checker(b)


def _same_card(a: Device, b: Device) -> bool:
    """Whether two devices of one machine are one card, as two drivers see it."""
    return a.backend != b.backend and (a.vendor, a.address) == (b.vendor, b.address)


@dataclass(eq=False)
class ClusterDevice:
    host: str
    #: Tells apart cloned machines, which share a name.
    interface: str
    device: Device
    builders: int
    #: The workers that reach it. The first serves it.
    workers: list[str] = field(default_factory=list)
    taken: bool = False
    #: Keys of problems that no longer exist. Finalizers add to it, and so take no lock.
    discarded: deque[str] = field(default_factory=deque)


class Cluster:
    """Safe to use from several threads. Workers may come and go at any time."""

    def __init__(self, client: Any) -> None:
        self.link = Link(client)
        #: The workers that have gone, in order.
        self.lost: list[str] = []
        self._changed = threading.Condition()
        self._remotes: dict[tuple[str, ...], ClusterDevice] = {}
        self._asked: dict[str, Any] = {}
        self._surveys: dict[str, service.Survey] = {}
        self._unfit: dict[str, str] = {}
        self._waiting: list[tuple[object, Device]] = []

    def kinds(self, wanted: object, backends: Sequence[str]) -> list[Device]:
        """The kinds of device that `wanted` names, the best and most numerous first.

        Without a wish: all GPUs, or on a cluster that has none, each machine's best device.
        """
        if not (wanted is None or isinstance(wanted, (int, str, Device))):
            raise InputError("On a cluster, name a device by its index or a part of its name.")
        with self._changed:
            self._await_surveys()
            surveys = list(self._surveys.values())
            found = {
                (s.host, d): d for s in surveys for d in _matching(s.devices, wanted, backends)
            }
        if not found:
            names = dict.fromkeys(f"{d} ({d.backend})" for s in surveys for d in s.devices)
            need = f" for {backends[0]}" if len(backends) == 1 else ""
            if names and wanted is not None:
                raise InputError(
                    f"No device matches '{wanted}'{need}. The cluster has: {'; '.join(names)}."
                )
            reasons = self.remarks() or ["Run `workbench doctor` on a worker's machine."]
            raise ClusterError(f"No worker at {self.link.address} has a device{need}. {reasons[0]}")
        counts = Counter((d.backend, d.name, d.driver) for d in found.values())
        ranked = sorted(
            found.values(),
            key=lambda d: (TYPES.index(d.type), -counts[d.backend, d.name, d.driver], d.name),
        )
        # A winner is stored under the device's name, so of one name only one driver can take part.
        kinds: dict[tuple[str, str], Device] = {}
        for device in ranked:
            if backend_in(wanted)[1] or device.type == ranked[0].type:
                kinds.setdefault((device.backend, device.name), kind_of(device))
        return list(kinds.values())

    def remarks(self, kind: Device | None = None) -> list[str]:
        """The workers that take no part, and the devices named like `kind` that don't."""
        with self._changed:
            lines = [
                f"The worker {worker} is left out: {why}" for worker, why in self._unfit.items()
            ]
            for remote in self._remotes.values():
                device = remote.device
                namesake = kind and (kind.backend, kind.name) == (device.backend, device.name)
                if kind and namesake and remote.workers and not _alike(kind, device):
                    lines.append(
                        f"{device} on {remote.host} is left out: its driver is {device.driver}, "
                        f"and times are compared only under {kind.driver}."
                    )
        return list(dict.fromkeys(lines))

    def losses(self, since: int) -> list[str]:
        """Remarks on the workers that have gone since `lost` had this length."""
        return [f"The worker {w} was lost, and the others went on." for w in self.lost[since:]]

    def try_take(self, kind: Device) -> ClusterDevice | None:
        """A free device, unless someone is waiting for one."""
        with self._changed:
            self._refresh()
            return None if any(_alike(kind, k) for _, k in self._waiting) else self._take(kind)

    def take(self, kind: Device, cancelled: Flag, urgent: bool = False) -> ClusterDevice:
        """Wait for a free device. Work that has begun is `urgent`, and goes before new work."""
        ticket = (object(), kind)
        with self._changed:
            self._waiting.insert(0 if urgent else len(self._waiting), ticket)
            try:
                last_seen = time.monotonic()
                while not cancelled():
                    self._refresh()
                    first = next(t for t in self._waiting if _alike(kind, t[1]))
                    if first is ticket and (remote := self._take(kind)):
                        return remote
                    if self._live(kind):
                        last_seen = time.monotonic()
                    elif time.monotonic() > last_seen + PATIENCE_S:
                        raise ClusterError(
                            f"For {PATIENCE_S:g} s no worker at {self.link.address} has had "
                            f"{kind}. Finished trials are stored: start a worker, and repeat "
                            "the command to go on."
                        )
                    self._changed.wait(0.1)
                raise Cancelled
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()

    def give_back(self, remote: ClusterDevice) -> None:
        with self._changed:
            remote.taken = False
            self._changed.notify_all()

    def server(self, remote: ClusterDevice) -> str | None:
        with self._changed:
            return remote.workers[0] if remote.workers else None

    def drop(self, worker: str) -> None:
        """Forget a worker. If the scheduler still lists it, it is surveyed again."""
        with self._changed:
            if worker in self._surveys:
                self.lost.append(worker)
            for known in (self._asked, self._surveys, self._unfit):
                known.pop(worker, None)
            for remote in self._remotes.values():
                if worker in remote.workers:
                    remote.workers.remove(worker)

    def _live(self, kind: Device) -> list[ClusterDevice]:
        return [s for s in self._remotes.values() if s.workers and _alike(s.device, kind)]

    def _is_free(self, remote: ClusterDevice) -> bool:
        return not remote.taken and not any(
            (other.host, other.interface) == (remote.host, remote.interface)
            and _same_card(other.device, remote.device)
            for other in self._remotes.values()
            if other.taken
        )

    def _take(self, kind: Device) -> ClusterDevice | None:
        if (remote := next(filter(self._is_free, self._live(kind)), None)) is None:
            return None
        # A machine's devices are spread over its workers, each of which may have one thread only.
        busy = Counter(s.workers[0] for s in self._remotes.values() if s.taken and s.workers)
        reach = Counter(worker for s in self._live(kind) for worker in s.workers)
        remote.workers.sort(key=lambda worker: (busy[worker], reach[worker]))
        remote.taken = True
        return remote

    def _await_surveys(self) -> None:
        start = time.monotonic()
        self.link.workers(now=True)
        while True:
            self._refresh()
            waited = time.monotonic() - start
            if self._surveys and (not self._asked or waited > _SURVEY_S):
                return
            if self._unfit and not self._asked:
                return
            if waited > PATIENCE_S:
                raise ClusterError(
                    f"For {PATIENCE_S:g} s no worker at {self.link.address} has answered. "
                    f"Start one on each machine: dask worker {self.link.address}"
                )
            self._changed.wait(0.05)

    def _refresh(self) -> None:
        present = self.link.workers()
        known = {*self._asked, *self._surveys, *self._unfit}
        for worker in known - present:
            self.drop(worker)
        for worker in sorted(present - known):
            self._asked[worker] = self.link.submit(worker, service.survey)
        for worker in [worker for worker, future in self._asked.items() if future.done()]:
            future = self._asked.pop(worker)
            try:
                self._admit(worker, pickle.loads(future.result(timeout=1)))
            except Exception as error:  # whatever importing the package or a driver raised there
                self._unfit[worker] = (
                    f"it can't list its devices ({type(error).__name__}: {error}). "
                    "Install kernel-workbench there, and run `workbench doctor`."
                )

    def _admit(self, worker: str, survey: service.Survey) -> None:
        if survey.version != workbench.__version__:
            self._unfit[worker] = (
                f"it has kernel-workbench {survey.version}, and this is {workbench.__version__}. "
                "Install the same release everywhere."
            )
            return
        self._surveys[worker] = survey
        for device, builders in zip(survey.devices, survey.builders, strict=True):
            machine = (survey.host, worker.rpartition(":")[0])
            key = (*machine, device.backend, device.name, device.driver, device.address)
            self._remotes.setdefault(key, ClusterDevice(*machine, device, builders)).workers.append(
                worker
            )


def _matching(
    devices: tuple[Device, ...], wanted: int | str | Device | None, backends: Sequence[str]
) -> list[Device]:
    """Those of one machine's devices that a wish names, as one of `backends` reaches them.

    An index counts on each machine as `workbench devices` does there.
    """
    usable = [device for device in devices if device.backend in backends]
    if isinstance(wanted, Device):
        return [device for device in usable if _alike(device, wanted)]
    backend, text = backend_in(wanted)
    if backend:
        listed = [device for device in devices if device.backend == backend]
    else:
        listed = list(devices) if is_index(text) else usable
    try:
        first = choose(listed, text or None)
    except (InputError, DeviceError):
        return []
    # A card that two drivers reach takes part once.
    listed = [d for d in listed if d.backend == first.backend or d.vendor != first.vendor]
    if not text and first.type != "CPU":
        named = [device for device in listed if device.type == first.type]
    elif not text or text == first.name.lower() or is_index(text):
        named = [device for device in listed if _alike(device, first)]
    else:
        named = [d for d in listed if is_called(d, text)]
    unsuited = [device for device in named if device not in usable]
    return [d for d in usable if d in named or any(_same_card(d, other) for other in unsuited)]


_clusters: dict[object, Cluster] = {}
_connecting = threading.Lock()


def cluster_for(cluster: object) -> Cluster:
    """One `Cluster` for each address or client, so that its devices are shared fairly."""
    if isinstance(cluster, Cluster):
        return cluster
    key = cluster if isinstance(cluster, str) else id(cluster)
    with _connecting:
        for closed in [key for key, known in _clusters.items() if not known.link.open]:
            del _clusters[closed]
        if key not in _clusters:
            _clusters[key] = Cluster(client_for(cluster))
        return _clusters[key]
