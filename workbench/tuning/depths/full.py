"""The full check: the stated problem with other poisons, other inputs and runs in a row."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from ...runtime.values import Values, describe
from ..checking.fields import leaves_of
from ..checking.inputs import InputSet, make_input_set
from ..checking.numbers import is_inexact
from ..checking.variations import (
    EDGES,
    FLOAT_KINDS,
    GROWING_INTEGERS,
    LARGEST_INTEGERS,
    OPPOSED,
    SIGNED_INTEGERS,
    VERY_NEGATIVE,
    Kind,
    Variation,
)
from ..local import LocalRunner
from ..measuring.runs import Conditions
from ..trial import Trial, rejected
from .cases import Cases
from .outcome import Finding, advised

#: A problem with more elements than the first gets its other inputs at sizes that make the second.
_MOST_ELEMENTS, _SHRUNK_ELEMENTS = 1 << 20, 1 << 18
#: Inputs are of no use if `expect` says nothing of most results.
_LEAST_JUDGED = 0.25
#: Integers stop growing once the work is this many times the usual, plus this many seconds.
_SWELLING, _SLACK_S = 8, 0.03
#: A busy machine can hold up a run, so this many more must be slow too.
_CONFIRMATIONS = 3


def _small_sizes(cases: Cases) -> Values:
    """The user's arrays have one size only."""
    resizer = cases.resizer
    if cases.given or resizer.elements(resizer.free) <= _MOST_ELEMENTS:
        return cases.spec.point.sizes
    sizes = resizer.shrunk(resizer.free, 16, lambda s: resizer.elements(s) <= _SHRUNK_ELEMENTS)
    return resizer.point(sizes).sizes


def full_check(cases: Cases) -> tuple[Finding | None, Values]:
    """Its first finding, and the smallest sizes at which it is known to stand for the stated."""
    stated = cases.spec.point.sizes
    if (key := f"{cases.key} {describe(stated)}") not in cases.checked.full:
        sizes, finding = _small_sizes(cases), _other_poisons(cases)
        if finding is None and sizes != stated:
            # What fails at small sizes may be the sizes. So the stated ones have the last word.
            small = _OtherInputs(cases, sizes)
            try:
                if finding := small.finding():
                    finding = _OtherInputs(cases, stated).finding(small.failed)
                    sizes = sizes if finding else stated
            except InputError:
                sizes = stated
        if finding is None and sizes == stated:
            with suppress(InputError):  # a user's function may take only the stated inputs
                finding = _OtherInputs(cases, stated).finding()
        cases.checked.full[key] = finding, sizes
    return cases.checked.full[key]


def deepen(runner: LocalRunner, trial: Trial) -> Trial:
    """Give a right trial the full check, which may take its time away."""
    if not trial.ok:
        return trial
    if (finding := full_check(Cases(runner, trial.config))[0]) is None:
        return replace(trial, depth="full")
    return replace(rejected(trial, finding.message, "full"), mismatch=finding.mismatch)


def prepare_full(cases: Cases) -> None:
    """Make most of the arrays that `full_check` will need, on the host alone."""
    inputs = _OtherInputs(cases, _small_sizes(cases))
    for _ in inputs.float_cases():
        pass


def _other_poisons(cases: Cases) -> Finding | None:
    for conditions, size in ((Conditions("high"), "large"), (Conditions("low"), "very low")):
        trial = cases.own.check(cases.config, conditions)
        if not trial.ok:
            message = (
                f"With {size} numbers in and around its buffers: {trial.message} It reads outside "
                "a buffer, or reads an output or scratch memory before it has written there."
            )
            return Finding("values", message, cases.spec.point.sizes, mismatch=trial.mismatch)
    return None


def _partly(own: InputSet, other: InputSet) -> dict[str, NDArray[Any]]:
    """The own inputs, but for the middle of the random ones."""
    mixed = {name: array.copy() for name, array in own.inputs.items()}
    theirs = leaves_of(other.inputs)
    for path, leaf in leaves_of(mixed).items():
        if path in own.free:
            middle = slice(leaf.size // 3 + 1, 2 * leaf.size // 3)
            leaf.flat[middle] = theirs[path].flat[middle]
    return mixed


class _OtherInputs:
    """Raises `InputError` if not even ordinary inputs can be made at these sizes."""

    def __init__(self, cases: Cases, sizes: Values) -> None:
        self._cases, self._config, self._sizes = cases, cases.config, sizes
        #: The variation that the last finding came from, if it was an invented kind.
        self.failed: Variation | None = None

    def _usable(self, variation: Variation) -> LocalRunner | None:
        with suppress(InputError):
            runner = self._cases.at(self._sizes, variation) if variation.names else None
            return runner if runner and runner.prepare(self._config) else None
        return None

    def _free(self, floats: bool) -> dict[str, np.dtype[Any]]:
        """The inputs that may be widened. That takes an `expect`, to say what is right."""
        runner = self._cases.at(self._sizes)
        case = runner.prepare(self._config)
        if case is None or runner.maker.unstated:
            return {}
        found = leaves_of(case.input_set.inputs)
        return {
            p: found[p].dtype for p in case.input_set.free if is_inexact(found[p].dtype) == floats
        }

    def float_cases(self) -> Iterator[tuple[Variation, LocalRunner]]:
        floats, integers = tuple(types := self._free(True)), tuple(self._free(False))
        halves = tuple(name for name in floats if types[name].itemsize == 2)
        kinds = [*FLOAT_KINDS * bool(floats), *[OPPOSED] * (len(floats) > 1)]
        rows = [[Variation(kind, floats) for kind in row] for row in kinds]
        rows += [[Variation(VERY_NEGATIVE, halves)]] if halves else []
        rows += [[Variation(EDGES, floats or integers)]] if floats or integers else []
        for row in rows:
            for variation in row:
                runner = self._usable(variation)
                if runner and runner.case and runner.case.judge.judged_share >= _LEAST_JUDGED:
                    yield variation, runner
                    break

    def finding(self, only: Variation | None = None) -> Finding | None:
        """With `only`, just that kind of inputs is tried."""
        if only is not None:
            runner = self._usable(only)
            return self._invented(only, runner.check(self._config)) if runner else None
        runner = self._cases.at(self._sizes)
        usual = runner.check(self._config, Conditions(closely=True))
        if not usual.ok:
            message = f"With {Kind()}: {usual.message}"
            return Finding("values", message, self._sizes, str(Kind()), mismatch=usual.mismatch)
        if finding := self._after_other_runs(runner):
            return finding
        for variation, other in self.float_cases():
            if finding := self._invented(variation, other.check(self._config)):
                return finding
        return self._with_wide_integers(runner, usual)

    def _invented(self, variation: Variation, trial: Trial) -> Finding | None:
        if trial.ok:
            return None
        self.failed, inputs = variation, f"{variation.kind} in {', '.join(variation.names)}"
        buffer = variation.names[0].partition(".")[0]
        message = advised(
            f"With {inputs}: {trial.message}",
            f"If it isn't meant for such inputs, state its own: #pragma wb init {buffer} = …",
        )
        return Finding("values", message, self._sizes, inputs, mismatch=trial.mismatch)

    def _after_other_runs(self, runner: LocalRunner) -> Finding | None:
        assert runner.case is not None
        own, checks = runner.case.input_set, runner.spec.checks
        other = make_input_set(runner.spec.base, own.specs, checks.inputs, checks.seed + 1)
        for inputs in (other.inputs, *[_partly(own, other)] * bool(own.free)):
            if not (trial := runner.check(self._config, Conditions(after=inputs))).ok:
                message = (
                    f"After a run on other inputs: {trial.message} It relies on what an earlier "
                    "run left in its scratch memory or its outputs."
                )
                return Finding("repeat", message, self._sizes, str(Kind()), mismatch=trial.mismatch)
        return None

    def _accepted(self, kind: Kind, names: Sequence[str]) -> tuple[Variation, LocalRunner | None]:
        """For as many of these inputs as `expect` takes. It refuses indices that are too large."""
        variation = Variation(kind, tuple(names))
        if (runner := self._usable(variation)) or len(names) < 2:
            return variation, runner
        variation = Variation(kind, tuple(n for n in names if self._usable(Variation(kind, (n,)))))
        return variation, self._usable(variation)

    def _with_wide_integers(self, ordinary: LocalRunner, usual: Trial) -> Finding | None:
        types = self._free(False)
        names = list(types)
        assert ordinary.case is not None

        def has_swollen(trial: Trial) -> bool:
            slow = 1000 * _SLACK_S + _SWELLING * usual.samples[0]
            return trial.ok and trial.samples[0] > slow

        last_bits = 0
        for kind in (*GROWING_INTEGERS, LARGEST_INTEGERS, *SIGNED_INTEGERS):
            if kind in GROWING_INTEGERS:
                is_spent = all(8 * types[name].itemsize <= last_bits for name in names)
                last_bits = kind.amount
                if is_spent:
                    continue
            chosen = [n for n in names if kind not in SIGNED_INTEGERS or types[n].kind == "i"]
            variation, runner = self._accepted(kind, chosen)
            if kind in GROWING_INTEGERS:
                names = list(variation.names) if runner else []
            if runner is None or runner.case is None:
                continue
            if runner.case.judge.seconds > _SLACK_S + _SWELLING * ordinary.case.judge.seconds:
                return None
            trial = runner.check(self._config)
            if trial.status == "timeout" and kind in GROWING_INTEGERS[1:]:
                return None  # it counts up to its input
            if finding := self._invented(variation, trial):
                return finding
            again = (runner.check(self._config) for _ in range(_CONFIRMATIONS))
            if has_swollen(trial) and all(map(has_swollen, again)):
                return None
        return None
