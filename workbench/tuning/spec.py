"""One problem on one kind of device, as frozen data."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ..runtime.binding import scope_of
from ..runtime.devices import Device
from ..runtime.errors import InputError
from ..runtime.languages.protocols import Compiler
from ..runtime.plan import Plan, Point, Scope
from ..runtime.values import Values
from ..template.definition import Definition
from ..template.space import Space, complete, space_of
from .checking.expectation import CheckSettings


@dataclass(frozen=True, eq=False)
class ProblemSpec:
    """Its includes are in the definition, so another machine needs none of the files."""

    definition: Definition
    point: Point
    device: Device
    checks: CheckSettings = field(default_factory=CheckSettings)
    cache: str = "cold"
    #: Values that replace those of `arg` directives.
    scalars: Mapping[str, object] = field(default_factory=dict)
    #: What a verdict must add about its sizes, if they are not those that the template states.
    remark: str = ""

    def __post_init__(self) -> None:
        if self.cache not in ("cold", "hot"):
            raise InputError(f"cache must be 'cold' or 'hot', not {self.cache!r}.")

    @property
    def plan(self) -> Plan:
        return self.definition.plan

    @property
    def compiler(self) -> Compiler:
        return self.plan.language.compilers[self.device.backend]

    @cached_property
    def base(self) -> Scope:
        """All that expressions see, but for the knobs."""
        return scope_of(self.plan, self.device.limits, *self.point, self.scalars)

    @cached_property
    def space(self) -> Space:
        return space_of(self.base)

    @property
    def usual(self) -> Values:
        """The allowed configuration nearest to the default. If there is none, the default."""
        return self.space.nearest_to_default() or self.space.default

    @property
    def starts(self) -> list[Values]:
        """The allowed ones among the configurations that the source wants tried first."""
        found = []
        for start in self.plan.of("start"):
            with suppress(InputError):
                knobs = {name: self.base.value(start, t) for name, t in start.settings.items()}
                found.append(self.complete(knobs))
        return [config for config in found if config in self.space]

    def scope(self, config: Values) -> Scope:
        return Scope(self.plan, self.base, config)

    def complete(self, knobs: Mapping[str, object]) -> Values:
        """A whole configuration, in which the knobs that were left out take their defaults."""
        return complete(self.base, knobs)
