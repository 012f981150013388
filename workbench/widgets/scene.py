"""One moment of a panel or a study: all that a view needs to draw itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..api.problem import Problem, runner_of
from ..runtime.errors import TemplateError, WorkbenchError
from ..runtime.values import Value, Values
from ..template.diagnostics import Diagnostic
from ..tuning.depths.outcome import Check
from ..tuning.spec import ProblemSpec
from ..tuning.trial import Trial
from .history import Edit
from .ledger import Ledger

if TYPE_CHECKING:
    from ..api.study import Study
    from ..inspection.profiling.profile import Profile
    from ..store.winners import Winner


def explain(error: BaseException) -> str:
    """Our own errors speak for themselves; others need their type."""
    return str(error) if isinstance(error, WorkbenchError) else f"{type(error).__name__}: {error}"


@dataclass(frozen=True)
class Scene:
    problem: Problem
    ledger: Ledger
    config: Values
    #: The outcome of `config`, and of no other; None until it is known.
    trial: Trial | None = None
    #: What kept `config` from having an outcome, such as an `expect` that raised.
    error: Exception | None = None
    #: The stored winners of this kernel on this device, at any sizes.
    winners: Sequence["Winner"] = ()
    edits: Sequence[Edit] = ()
    #: Why the database could not be read.
    warning: str = ""
    #: The wide check of `config`, once it has had one here.
    check: Check | None = None

    @classmethod
    def of_study(cls, study: "Study", ledger: Ledger) -> "Scene":
        """A study as seen from its best trial."""
        for trial in study.finals:
            ledger.add(trial, final=True)
        best, ledger.baselines = study.best, study.baselines
        return cls(study.problem, ledger, best.config if best else study.problem.default, best)

    @property
    def spec(self) -> ProblemSpec:
        return runner_of(self.problem).spec

    @property
    def pending(self) -> bool:
        return self.trial is None and self.error is None

    @property
    def knobs(self) -> dict[str, tuple[Value, ...]]:
        """Each knob's values for this problem; numbers are in rising order."""
        return self.spec.space.knobs

    @property
    def winner(self) -> "Winner | None":
        """The stored winner of this very problem."""
        point = (self.problem.options, self.problem.sizes)
        return next((w for w in self.winners if (w.options, w.sizes) == point), None)

    @property
    def profile(self) -> "Profile | None":
        config, profile = self.ledger.profile or (None, None)
        return profile if config == self.config else None

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        found = [*self.spec.definition.warnings]
        if isinstance(self.error, TemplateError):
            found.append(Diagnostic("error", self.error.where, self.error.reason))
        return (*found, *(self.trial.diagnostics if self.trial else ()))
