"""The configurations that a problem allows."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..runtime.errors import InputError, TemplateError, suggest
from ..runtime.expressions import expression
from ..runtime.plan import Directive, Plan, Scope, listed
from ..runtime.values import Value, Values


class Constraint(NamedTuple):
    """A test that can be made as soon as these knobs have values."""

    knobs: frozenset[str]
    test: Callable[[Values], bool]


class Space:
    """Knobs, their values and the constraints between them. Nothing is listed in advance."""

    def __init__(
        self,
        knobs: Mapping[str, Sequence[Value]],
        constraints: Sequence[Constraint] = (),
        default: Values | None = None,
    ) -> None:
        #: Each knob's values; numbers are in rising order.
        self.knobs = {name: _ordered(values) for name, values in knobs.items()}
        self.default = {name: v[0] for name, v in knobs.items()} if default is None else default
        self._constraints = constraints
        # Knobs that constrain each other are set one after another, so dead ends show early.
        tied = sorted(constraints, key=lambda constraint: len(constraint.knobs))
        order = [name for c in tied for name in knobs if name in c.knobs]
        self.order = list(dict.fromkeys([*order, *knobs]))
        #: The constraints that can be tested once the first 0, 1, 2, … knobs in `order` are set.
        self.stages: list[list[Constraint]] = [[] for _ in range(len(knobs) + 1)]
        for constraint in constraints:
            depth = max((self.order.index(name) + 1 for name in constraint.knobs), default=0)
            self.stages[depth].append(constraint)

    @property
    def combinations(self) -> int:
        """How many configurations there would be without constraints."""
        return math.prod(len(values) for values in self.knobs.values())

    def key(self, config: Mapping[str, Value]) -> tuple[Value, ...]:
        """A hashable form of a configuration."""
        return tuple(config[name] for name in self.knobs)

    def __contains__(self, config: Values) -> bool:
        return (
            config.keys() == self.knobs.keys()
            and all(config[name] in values for name, values in self.knobs.items())
            and all(test(config) for _, test in self._constraints)
        )

    def _walk(
        self, arrange: Callable[[str], Iterable[Value]], steps: float
    ) -> Iterator[Values | None]:
        """Allowed configurations, depth first. Ends with None if `steps` did not suffice."""
        config: Values = {}

        def descend(depth: int) -> Iterator[Values]:
            nonlocal steps
            steps -= 1
            if not all(test(config) for _, test in self.stages[depth]):
                return
            if depth == len(self.order):
                yield {name: config[name] for name in self.knobs}
                return
            for value in arrange(self.order[depth]):
                if steps < 0:
                    return
                config[self.order[depth]] = value
                yield from descend(depth + 1)

        yield from descend(0)
        if steps < 0:
            yield None

    def __iter__(self) -> Iterator[Values]:
        return (c for c in self._walk(self.knobs.__getitem__, math.inf) if c is not None)

    def listing(self, most: int) -> list[Values] | None:
        """Every allowed configuration; None if there are over `most`, or they are hard to find."""
        found: list[Values] = []
        for config in self._walk(self.knobs.__getitem__, 8 * most + 1000):
            if config is None or len(found) == most:
                return None
            found.append(config)
        return found

    def sample(self, rng: random.Random) -> Values | None:
        """A random allowed configuration, or None if this attempt found none."""
        return next(self._walk(lambda name: _shuffled(self.knobs[name], rng), 2000), None)

    def nearest_to_default(self) -> Values | None:
        """The default if it is allowed, else an allowed configuration that keeps most of it."""

        def default_first(name: str) -> list[Value]:
            return sorted(self.knobs[name], key=lambda value: value != self.default[name])

        return next(self._walk(default_first, 100_000), None)


class ListedSpace(Space):
    """A space that is given as its configurations, the first being the default."""

    def __init__(self, configs: Sequence[Values]) -> None:
        knobs = {name: list(dict.fromkeys(c[name] for c in configs)) for name in configs[0]}
        super().__init__(knobs, default=configs[0])
        self._configs = {self.key(config): config for config in configs}
        self.configs = list(self._configs.values())

    def __contains__(self, config: Values) -> bool:
        return config.keys() == self.knobs.keys() and self.key(config) in self._configs

    def __iter__(self) -> Iterator[Values]:
        return iter(self.configs)

    def listing(self, most: int) -> list[Values] | None:
        return list(self) if len(self._configs) <= most else None

    def sample(self, rng: random.Random) -> Values | None:
        return rng.choice(self.configs)


def _shuffled(values: Sequence[Value], rng: random.Random) -> Iterator[Value]:
    """In random order, shuffled only as far as they are read."""
    left = list(values)
    for index in range(len(left)):
        other = rng.randrange(index, len(left))
        left[index], left[other] = left[other], left[index]
        yield left[index]


def _ordered(values: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(values if any(isinstance(value, str) for value in values) else sorted(values))


def _knobs_read(plan: Plan, *directives: Directive) -> frozenset[str]:
    """The knobs on which these directives depend, through derived constants too."""
    texts = [d.condition for d in directives if d.condition]
    texts += [text for d in directives if d.kind != "tune" for text in d.values]
    reached = plan.reached(name for text in texts for name in expression(text).names)
    return frozenset(reached.intersection(plan.names("tune")))


def complete(base: Scope, given: Mapping[str, object]) -> Values:
    """Check the knobs that a user gave, and fill in the defaults."""
    plan = base.plan
    knobs = plan.names("tune")
    for name in given:
        if name in plan.names("size", "option"):
            raise InputError(f"'{name}' is not a knob. Sizes and options go in at(…) or --at.")
        if name not in knobs:
            raise InputError(f"Unknown knob '{name}'. {suggest(name, knobs)}")
    config: Values = {}
    for name in knobs:
        if name in given:
            values = [v for d in plan.of("tune") if d.name == name for v in d.values]
            config[name] = listed(name, given[name], _ordered(list(dict.fromkeys(values))))
        else:
            config[name] = Scope(plan, base, config).choices(name)[0]
    return config


def space_of(base: Scope) -> Space:
    """The space at the sizes, options and device limits in `base`."""
    plan = base.plan

    def constraint(knobs: frozenset[str], test: Callable[[Scope], object]) -> Constraint:
        def passes(config: Values) -> bool:
            try:
                return bool(test(Scope(plan, base, config)))
            except TemplateError:  # such as a division by zero at these values
                return False

        return Constraint(knobs, passes)

    def requirement(directive: Directive) -> Constraint:
        return constraint(
            _knobs_read(plan, directive), lambda s: not s.holds(directive) or s.value(directive)
        )

    def availability(name: str, others: frozenset[str]) -> Constraint:
        return constraint(others | {name}, lambda scope: scope[name] in scope.choices(name))

    constraints = [requirement(directive) for directive in plan.of("require")]
    knobs: dict[str, Sequence[Value]] = {}
    for name in plan.names("tune"):
        declared = [directive for directive in plan.of("tune") if directive.name == name]
        if others := _knobs_read(plan, *declared):
            knobs[name] = list(dict.fromkeys(value for d in declared for value in d.values))
            constraints.append(availability(name, others))
        else:
            knobs[name] = Scope(plan, base).choices(name)
    return Space(knobs, constraints, complete(base, {}))
