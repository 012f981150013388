"""The programs of one queue. Each is built once, and not at all if the build cache has it."""

import re
import threading
from contextlib import suppress
from typing import Any, NamedTuple

from .arguments import Executable, link
from .backends.protocols import Compiled, Finisher, LateCompiler, Queue, Typedefs
from .binding import BoundPlan
from .build_cache import BuildCache, BuildShelf, build_key
from .errors import BuildError, DeviceError
from .languages.protocols import Build, Compiler


class _Loaded(NamedTuple):
    compiled: Compiled
    program: Any
    finish: Finisher | None
    #: Kernels, each with a variant of it that needs no more compiling.
    finished: set[tuple[str, str]]


class Programs:
    """Safe to share between threads. One waits for another only if it needs the same build."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self._cache = queue, BuildCache()
        self.late_compiler: LateCompiler | None = getattr(queue, "late_compiler", None)
        self._loaded: dict[Build, _Loaded] = {}
        #: The logs of sources that will never build.
        self._refused: dict[Build, str] = {}
        self._locks: dict[Build, threading.Lock] = {}

    def linked(
        self, compiler: Compiler, bound: BoundPlan, typedefs: Typedefs
    ) -> tuple[Executable, Any]:
        """The plan's launches, and the program that has their kernels."""
        build = bound.build
        if build not in self._loaded:
            with self._locks.setdefault(build, threading.Lock()):
                if build not in self._loaded:
                    self._loaded[build] = self._obtain(compiler, build, typedefs)
        loaded = self._loaded[build]
        return link(bound, loaded.compiled), loaded.program

    def adopt(self, compiled: Compiled) -> None:
        """Take a stored build, so that `linked` needs no compiler for it."""
        with self._locks.setdefault(compiled.build, threading.Lock()):
            if compiled.build not in self._loaded:
                program = self._queue.load(compiled)
                self._loaded[compiled.build] = _Loaded(compiled, program, None, set())

    def finish(self, executable: Executable) -> None:
        """Do and keep the compiling that the driver would leave to these launches. None is run."""
        build = executable.bound.build
        _, _, finish, finished = self._loaded[build]
        if not (self.late_compiler and finish):
            return
        for call in executable.calls:
            wanted = call.kernel, self.late_compiler.variant(call.global_size, call.local_size)
            if wanted not in finished:
                with self._locks[build]:
                    finish(*wanted)
                    finished.add(wanted)

    def _obtain(self, compiler: Compiler, build: Build, typedefs: Typedefs) -> _Loaded:
        if build in self._refused:
            raise BuildError(self._refused[build])
        queue = self._queue
        key = build_key(compiler, queue.device, build)
        if kept := self._cache.get(key):
            with suppress(Exception):  # however a driver refuses it, a new build may do
                return self._load(kept, key)
        try:
            compiled = compiler.compile(build, queue.device, typedefs, lambda: queue)
        except BuildError as error:
            if re.search(r":\d+:\d+: ", str(error)):  # one that names no line may be a full disk
                self._refused[build] = str(error)
            raise
        loaded = self._load(compiled, key)
        self._cache.put(key, compiled)
        return loaded

    def _load(self, compiled: Compiled, key: str) -> _Loaded:
        if self.late_compiler:
            with suppress(BuildError, DeviceError):  # what can't be kept may still run
                program, finish = self.late_compiler.load(compiled, BuildShelf(self._cache, key))
                return _Loaded(compiled, program, finish, set())
        return _Loaded(compiled, self._queue.load(compiled), None, set())
