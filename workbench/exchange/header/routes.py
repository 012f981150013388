"""Leaving out those configurations of a kernel that need what the header can't launch."""

from contextlib import suppress

from ...runtime.binding import cooperation
from ...runtime.errors import TemplateError
from ...runtime.plan import Directive, Plan, Scope
from ...runtime.values import Value


def _beyond_header(plan: Plan) -> list[Directive]:
    return [*plan.of("tensor_map"), *(d for d in plan.of("launch") if cooperation(plan, d))]


def _switches_off(plan: Plan, knob: str, value: Value) -> bool:
    with suppress(TemplateError):  # a condition needs more than this knob
        return not any(map(Scope(plan, {knob: value}).holds, _beyond_header(plan)))
    return False


def usable_values(plan: Plan) -> dict[str, list[Value]]:
    """A knob with those of its values that need no tensor map or cluster, if one decides that."""
    for knob, values in plan.listed("tune").items() if _beyond_header(plan) else ():
        if usable := [value for value in values if _switches_off(plan, knob, value)]:
            return {knob: usable}
    return {}


def launchable(plan: Plan) -> Plan:
    """The plan with only these values, and without the lines that they never reach."""
    for knob, usable in usable_values(plan).items():
        dropped, where = _beyond_header(plan), plan.of("tune")[0].where
        kept = [
            d._replace(values=(*filter(usable.__contains__, d.values),) or (usable[0],))
            if (d.kind, d.name) == ("tune", knob)
            else d
            for d in plan.directives
            if d not in dropped
        ]
        test = " || ".join(f"{knob} == {value!r}" for value in usable)
        return plan._replace(directives=(*kept, Directive("require", "", (test,), {}, "", where)))
    return plan
