"""Judges for the scratch buffers that have an `expect`. Unlike an output's, it may follow knobs."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.errors import TemplateError
from ...runtime.values import Values
from ..spec import ProblemSpec
from . import python
from .comparison import READ_FIRST, Fault
from .expectation import lines_for
from .inputs import InputSet, Spec
from .judge import Judge
from .numbers import is_inexact

#: Judges hold arrays, so each buffer keeps only those of the latest few settings of its knobs.
_KEPT = 4


class ScratchJudge(NamedTuple):
    name: str
    judge: Judge
    #: The checksums of the contents that it has found right.
    right: set[tuple[int, ...]]

    def fault(self, got: NDArray[Any], poisoned: bool) -> Fault | None:
        fault = self.judge.fault(self.name, got, poisoned and is_inexact(got.dtype), False)
        return fault and fault._replace(message=fault.message.replace(READ_FIRST, ""))


class ScratchJudges:
    """Those of one set of inputs. `usual` and `lenient` are as for a `Judge`."""

    def __init__(self, spec: ProblemSpec, usual: Mapping[str, float] | None, lenient: bool) -> None:
        self._spec, self._usual, self._lenient = spec, usual, lenient
        self._made: dict[str, dict[object, ScratchJudge]] = {}
        self._lock = threading.Lock()

    def of(
        self, config: Values, candidate: Executable, input_set: InputSet, returned: set[str]
    ) -> list[ScratchJudge]:
        """`returned` has the names for which the user's function gives a value."""
        scope, found = self._spec.scope(config), []
        for name, buffer in candidate.bound.buffers.items():
            lines = lines_for(scope, [name]) if buffer.role == "scratch" else []
            if buffer.role != "scratch" or not (lines or name in returned):
                continue
            if name in candidate.scratch:
                read = scope.plan.reached(n for line in lines for n in python.names_read(line))
                own = Spec("scratch", buffer.shape, candidate.types[name])
                key = own, *(line.where for line in lines), *(config.get(n) for n in sorted(read))
                with self._lock:
                    made = self._made.setdefault(name, {})
                    if key not in made:
                        made[key] = self._judge(name, own, config, input_set)
                    self._made[name] = dict([*made.items()][-_KEPT:])
                found.append(made[key])
            elif name in candidate.types and config == self._spec.usual:
                raise TemplateError(
                    f"'{name}' is local memory, which is gone when its launch ends, so it can't be "
                    "checked. Copy it to a global scratch buffer, and expect that.",
                    lines[-1].where if lines else buffer.where,
                )
        return found

    def _judge(self, name: str, own: Spec, config: Values, input_set: InputSet) -> ScratchJudge:
        widened = replace(input_set, specs=input_set.specs | {name: own})
        how = self._spec.checks, self._usual, self._lenient
        return ScratchJudge(name, Judge(self._spec.scope(config), widened, *how), set())
