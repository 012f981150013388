"""How far the checks of a stored configuration went. It serves no further."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .devices import Device
from .plan import Directive, Plan

#: An index past this overflows an `int`.
_MOST_ELEMENTS = 2**31 - 1


class Coverage(NamedTuple):
    """As `winners.coverage` holds it."""

    #: The largest value of each size, and of products of sizes such as "m * n".
    sizes: dict[str, Any]
    #: The least and the most of an argument or a size, each None if it has no bound, and perhaps
    #: the least sizes at which they hold. Or None for an argument that must keep its stated value.
    scalars: dict[str, Any]
    #: The digest of the case that another device or driver must pass, if one could be made.
    proof: str | None
    #: The `backend`, name and driver version of those that have checked it since it was stored.
    devices: list[list[str]]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Coverage | None":
        """That of a winner or a default. Those of format 1, and those that ship, have none."""
        stored = dict(row).get("coverage")
        if stored is None:
            return None
        return cls(**(json.loads(stored) if isinstance(stored, str) else stored))

    def terms_at(self, sizes: Mapping[str, Any]) -> dict[str, Any]:
        """The value of each size and product that it bounds."""
        return {
            term: math.prod(sizes.get(name, 1) for name in term.split(" * ")) for term in self.sizes
        }

    def beyond(self, sizes: Mapping[str, Any]) -> str | None:
        """Why it doesn't reach these sizes. One that is no whole number was never varied."""
        for term, value in self.terms_at(sizes).items():
            most = self.sizes[term]
            if isinstance(most, float) and value != most:
                return f"it was checked only with {term} = {most}"
            if value > most:
                return f"it was checked only up to {term} = {most}"
        return None

    def restricted(self, plan: Plan) -> Plan:
        """The plan with a `require` for each scalar that was not right for all values."""
        because = {"because": "The stored configuration was checked for no other values."}
        added = []
        for d in plan.of("arg", "size"):
            if d.name in self.scalars and (d.kind == "size" or d.name in plan.definitions):
                tests = [f"{d.name} == ({d.values[0]})"] * (d.kind == "arg")
                if bounds := self.scalars[d.name]:
                    least, most, *sizes = bounds
                    ends = [(d.name, ">=", least), (d.name, "<=", most)]
                    ends += [(size, ">=", n) for each in sizes for size, n in each.items()]
                    within = (f"{name} {sign} {end}" for name, sign, end in ends if end is not None)
                    tests.insert(0, " && ".join(within))
                text = " || ".join(tests)
                added.append(Directive("require", "", (text,), because, d.condition, d.where))
        for d, text in self._slice_bounds(plan):
            added.append(Directive("require", "", (text,), because, d.condition, d.where))
        return plan._replace(directives=(*plan.directives, *added)) if added else plan

    def _slice_bounds(self, plan: Plan) -> Iterator[tuple[Directive, str]]:
        """A slice is trusted as far as the whole matrix would be, from which it is cut."""
        elements = int(min(max(self.sizes.values(), default=math.inf), _MOST_ELEMENTS))
        for buffer in plan.sliced():
            rows, arg = buffer.values
            for line in plan.definitions[arg] if arg not in self.scalars else ():
                ends = [self.sizes[size] for size in plan.reached([arg]) & self.sizes.keys()]
                most = f"min({min(ends, default=elements)}, {elements} // ({rows}))"
                yield line, f"{arg} == ({line.values[0]}) || ({line.values[0]}) < {arg} <= {most}"


def proof_digest(text: str) -> str:
    """The name under which a proof's JSON is stored, and by which damage to it shows."""
    import hashlib  # which a lookup has no need of

    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def checker(device: Device) -> list[str]:
    """What tells a device that has checked a configuration from one that hasn't."""
    return [device.backend, device.name, device.driver]
