"""The read-only side of `db.sqlite`: which configuration to run, and why that one."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .advice import install
from .binding import hopeless
from .catalogue import Catalogue
from .choice import choose
from .devices import Device, described_device
from .errors import InputError, MissingExtraError, NotFoundError
from .selection import Selection as Selection
from .selection import from_entries

if TYPE_CHECKING:
    from .kernel import Kernel
    from .operators.operator import Operator

_CACHE_SIZE = 65536


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise InputError(
            f"A kernel is asked for by its name, such as template.name, and not by {name!r:.60}."
        )


class Database:
    """The stored winners, read from a file that is never written. Threads may share it.

    It also serves the built-in kernels. Those need no file, unless `path` or `$WORKBENCH_DB` names
    one.

    Args:
        path: The file. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.
        misses: A file in which to log the problems that have no exact winner, so that a sweep can
            tune them later. The default is `$WORKBENCH_MISSES`, or else no log.

    Attributes:
        path: The file's absolute path.

    Example:
        >>> with runtime.Database("db.sqlite", misses="misses.jsonl") as noting:
        ...     noting.lookup("twice", n=1000).size_match
        'nearest'
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        misses: str | os.PathLike[str] | None = None,
    ) -> None:
        self._catalogue = Catalogue(path)
        self.path = self._catalogue.path
        self._operators: dict[object, list[Operator]] = {}
        self._misses = None
        if misses := misses or os.environ.get("WORKBENCH_MISSES"):
            from .misses import MissLog

            self._misses = MissLog(misses, self.path)

    def reload(self) -> bool:
        """Serve what the file holds now, and return whether it had changed.

        Kernels that are already open follow it too. If the new file can't be opened, this raises an
        error and the old answers stay.

        Example:
            >>> if db.reload():
            ...     readiness = twice.warm()  # builds the new winners
        """
        with self._catalogue.lock:
            if not self._catalogue.reload():
                return False
            if self._misses:
                self._misses.forget()
        return True

    def close(self) -> None:
        """Close the file. The end of a `with` block does the same.

        Example:
            >>> other = runtime.Database("db.sqlite")
            >>> other.close()
        """
        self._catalogue.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def lookup(self, name: str, device: object = None, /, **at: object) -> Selection:
        """Return the best stored configuration for a device and sizes, as a `Selection`.

        Nothing is built or run. An answer is kept until `reload`, or until a new request finds that
        an edit of the kernel has taken the name over.

        Args:
            name: The kernel's name.
            device: A library's own device or queue, an index, part of a name, or a description such
                as "vendor=ARM,type=GPU". The default is the best device here.
            **at: The sizes and options. Those that are left out take the template's defaults.

        Raises:
            A `NotFoundError` if the database has no answer, and an `InputError` if no configuration
            can run at these sizes.

        Example:
            >>> selection = db.lookup("twice", n=1000)
            >>> selection.size_match, dict(selection.tuned_sizes)
            ('nearest', {'n': 1024})
        """
        key = (name, device, *at.items())
        try:
            return self._catalogue.answers[key]
        except (KeyError, TypeError):
            _check_name(name)
        with self._catalogue.snapshot(name):
            if device is None and "device" in at and "device" not in self._catalogue.names(name):
                device = at.pop("device")
            identity = self._identify(name, device)
            if entries := self._catalogue.entries(name):
                selection = from_entries(entries, identity, at, str(self.path))
            else:
                selection = self._select(name, identity, at)
            if len(answers := self._catalogue.answers) >= _CACHE_SIZE:
                answers.clear()
            answers[key] = selection
        return selection

    def kernel(self, name: str, queue: object = None, /, **options: object) -> "Kernel":
        """Return a `Kernel`, which is a function that runs the winners on your arrays.

        Args:
            name: The kernel's name.
            queue: A queue, a stream or a device to run on. The default is the best device of a
                driver that has winners.
            **options: Options and sizes that hold for every call.

        Example:
            >>> twice = db.kernel("twice")
            >>> twice(x=x).shape
            (1000,)
        """
        from .kernel import Kernel

        _check_name(name)
        if queue is None:
            queue = options.pop("queue", None)
        return Kernel(self._catalogue, self.lookup, name, queue, options)

    def torch_op(
        self, name: str, queue: object = None, /, *, backward: str | None = None, **options: object
    ) -> "Operator":
        """Register a kernel as an operator of torch, which you call as you would a `Kernel`.

        Tensors on a GPU are served on that GPU. Asking again gives the same operator, unless an
        edit has changed what the kernel takes or returns.

        Args:
            name: The kernel's name.
            queue: Where to run for tensors that are on the CPU, as in `Database.kernel`.
            backward: The name of the kernel that computes the gradients.
            **options: Options and sizes that hold for every call.

        Example:
            >>> import torch  # doctest: +SKIP
            >>> operator = db.torch_op("twice")  # doctest: +SKIP
            >>> layer = torch.compile(lambda x: operator(x=x).relu())  # doctest: +SKIP
            >>> y = layer(torch.ones(1000))  # doctest: +SKIP
        """
        from importlib.util import find_spec

        if find_spec("torch") is None:
            raise MissingExtraError(
                f"torch_op needs torch. Install it: `{install('torch')}`.", name="torch"
            )
        from .operators.registration import operator_for

        _check_name(name)
        if queue is None:
            queue = options.pop("queue", None)
        return operator_for(self, name, queue, backward, options)

    def _identify(self, name: str, device: object) -> Device:
        if isinstance(device, str) and "=" in device:
            return described_device(device)
        if isinstance(device, Device):
            return device
        from .discovery import find_device  # a described device needs no driver

        entries = self._catalogue.entries(name)
        try:
            return find_device(device, None if entries else self._catalogue.backends(name, device))
        except InputError:
            elsewhere = entries.device if entries else self._catalogue.stored_device
            if isinstance(device, str) and len(device) > 2 and (absent := elsewhere(device)):
                return absent
            raise

    def _select(self, name: str, device: Device, at: Mapping[str, object]) -> Selection:
        plan = self._catalogue.current(name, device.backend).plan
        point, served = plan.point(at), "nothing"
        try:
            found = choose(self._catalogue, name, device, point, any(s in at for s in point.sizes))
            served = "nothing" if found.unchecked else f"{found.device_match}, {found.size_match}"
            return found
        except NotFoundError:
            if reason := hopeless(plan, point):
                served = ""
                raise InputError(f"{name} can't run at {point}: {reason}.") from None
            raise
        finally:
            if self._misses and served not in ("", "device, exact"):
                self._misses.note(name, device, point, served)
