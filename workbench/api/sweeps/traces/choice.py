"""Which of a trace's operators a template stands for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ....runtime.errors import InputError
from ....runtime.values import Values
from .families import BATCHED, BOOKKEEPING, PRODUCTS, family_called, relatives, squashed
from .fitting import Fitter
from .operands import Misfit, operands_of
from .timeline import Timeline, is_registered

#: Operators that are taken together.
Group = tuple[str, ...]
#: Whether an operator fits is judged by this many of its heaviest calls.
_SAMPLED = 200
_MOST_LISTED = 8


class Choice(NamedTuple):
    operators: Group
    #: It follows the operators' names in a sentence.
    reason: str


def _is_torchs(operator: str) -> bool:
    return operator.startswith("aten::")


def _phrases(name: str) -> list[str]:
    """Each run of its words, the longest first: `tune_layer_norm2` has `layernorm`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.rpartition("::")[2])[:12]
    runs = ("".join(words[a:b]).lower() for b in range(len(words) + 1) for a in range(b))
    return sorted(dict.fromkeys(runs), key=len, reverse=True)


class Chooser:
    """`advice` says how to choose by hand, and ends each refusal."""

    def __init__(
        self, file: str, timeline: Timeline, fitter: Fitter, sizes: Values, advice: str
    ) -> None:
        self._file, self._timeline, self._advice = file, timeline, advice
        self._fitter, self._sizes = fitter, sizes

    def asked_for(self, names: str) -> Choice:
        """One name or several with commas between them. A namespace may be left out."""
        known, found = self._timeline.operators, []
        for name in map(str.strip, names.split(",")):
            own = [each for each in known if name in (each, each.rpartition("::")[2])]
            if not own and "::" not in name:
                own = [each for group in self._called(name) for each in group]
            if not own:
                others = self._groups(filter(is_registered, known))
                raise InputError(f"{self._file} has no operator '{name}'.{self._offer(others)}")
            found += [name] if name in own else own
        return Choice(tuple(dict.fromkeys(found)), "as asked")

    def chosen(self, name: str, kernels: Iterable[str]) -> Choice:
        """By the template's name, then by words in it or in its kernels', then by its buffers."""
        named, family = self._called(name), family_called(name)
        phrases = [(phrase, "its name") for phrase in ([name] if family else _phrases(name))]
        for kernel in () if family else sorted(kernels):
            phrases += [(phrase, "its kernel's name") for phrase in _phrases(kernel)]
        custom = [group for group in named if not _is_torchs(group[0])]
        for groups, source in ((custom, "its name"), *((self._near(p), s) for p, s in phrases)):
            if fitting := [group for group in groups if self._fits(group, False)]:
                return self._only(fitting, f"chosen for {name} by {source}")
        if named:  # if none of its calls fits, taking them says why
            return Choice(named[0], f"chosen for {name} by its name")
        fitting = next(filter(None, self._fitting()), [])
        # A softmax has the buffers of a relu, but its name says that it is none.
        if meant := [group for group in fitting if not (family and _is_torchs(group[0]))]:
            return self._only(meant, f"chosen since the inputs fit the buffers of {name}")
        lack = f"{family.operators[0]} or its like" if family else f"operator that fits {name}"
        others = fitting or self._groups(self._timeline.direct())
        raise InputError(f"{self._file} has no {lack}.{self._offer(others)} {self._advice}")

    def _present(self, operators: Iterable[str]) -> Group:
        return tuple(name for name in operators if name in self._timeline.operators)

    def _groups(self, operators: Iterable[str]) -> list[Group]:
        working = (name for name in sorted(operators) if not BOOKKEEPING.fullmatch(name))
        return [*dict.fromkeys(self._present(relatives(name)) or (name,) for name in working)]

    def _called(self, name: str) -> list[Group]:
        family = family_called(name)
        groups = [self._present(family.operators)] if family else []
        for operator in self._timeline.operators:
            if squashed(operator) == squashed(name) and not (family and _is_torchs(operator)):
                groups.append(self._present(relatives(operator)) or (operator,))
        return [*filter(None, dict.fromkeys(groups))]

    def _near(self, phrase: str) -> list[Group]:
        """For a part of a name. Torch's own operators go before a custom one of that name."""
        groups = [g for g in self._called(phrase) if not BOOKKEEPING.fullmatch(g[0])]
        return [group for group in groups if _is_torchs(group[0])] or groups

    def _fitting(self) -> Iterator[list[Group]]:
        """The operators that fit, from the surest kind of fit on."""
        if self._fitter.is_product:
            products = self._present((BATCHED if self._fitter.is_batched else PRODUCTS).operators)
            yield [products] * self._fits(products, True)

        def groups(operators: Iterable[str]) -> list[Group]:
            """A sum of square matrices fits the buffers of a product, and is none."""
            is_product = self._fitter.is_product
            return self._groups(name for name in operators if not (is_product and _is_torchs(name)))

        direct = groups(self._timeline.direct())
        yield [group for group in direct if self._fits(group, True)]
        yield [group for group in direct if self._fits(group, None)]
        inner = groups(filter(is_registered, self._timeline.operators))
        yield [group for group in inner if group not in direct and self._fits(group, True)]

    def _fits(self, group: Group, is_strict: bool | None) -> bool:
        """With None, it is strict unless the operator has optional tensors."""
        for call in self._timeline.calls(group)[:_SAMPLED]:
            for sizes in [{}, self._sizes][: 1 + bool(self._sizes)]:
                with suppress(Misfit):
                    operands = operands_of(call)
                    own = not operands.has_optional if is_strict is None else is_strict
                    foreign = self._fitter.fit(operands, sizes, own).foreign_type
                    # Another precision may be meant for the template, but indices and masks aren't.
                    if is_strict is False or not foreign or "float" in foreign:
                        return True
        return False

    def _only(self, groups: Sequence[Group], reason: str) -> Choice:
        if len(groups) > 1:
            raise InputError(
                f"Several operators in {self._file} fit the template: {self._listing(groups)}. "
                f"{self._advice}"
            )
        return Choice(groups[0], reason)

    def _share(self, group: Group) -> float:
        calls, timeline = self._timeline.calls(group), self._timeline
        if timeline.device_us:
            return sum(call.device_us for call in calls) / timeline.device_us
        return sum(call.host_us for call in calls) / (timeline.host_us or 1)

    def _offer(self, groups: Sequence[Group]) -> str:
        return f" It has {self._listing(groups)}." if groups else ""

    def _listing(self, groups: Sequence[Group]) -> str:
        shares = sorted(((self._share(group), group) for group in groups), reverse=True)
        parts = [f"{','.join(group)} ({share:.1%} of the time)" for share, group in shares]
        more = [f"and {len(parts) - _MOST_LISTED} more"] * (len(parts) > _MOST_LISTED)
        return "; ".join([*parts[:_MOST_LISTED], *more])
