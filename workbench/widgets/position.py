"""Where a panel's controls stand, and what of that survives an edit of the source."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ..api.template import Template, checks_of, definition_of
from ..runtime.devices import Device
from ..runtime.errors import InputError
from ..runtime.extents import told_by
from ..runtime.values import Values


class Position(NamedTuple):
    device: Device
    #: The sizes, options and knobs that were set. The others follow the template's defaults.
    values: Values


def applicable(template: Template, values: Values) -> Values:
    """The sizes and options among `values`, without those that an option has switched off."""
    plan = definition_of(template).plan
    kept: Values = {}
    for name in plan.names("option", "size"):
        with suppress(InputError):
            if name in values:
                plan.point({**kept, name: values[name]})
                kept[name] = values[name]
    return kept


def knobs_among(template: Template, values: Values) -> Values:
    return {name: values[name] for name in template.knobs if name in values}


def settled_sizes(template: Template, settings: Mapping[str, object]) -> Values:
    """The sizes that the shapes of the user's own arrays leave no choice about."""
    inputs = settings.get("inputs") or checks_of(template).inputs
    if not isinstance(inputs, Mapping):
        return {}
    shapes = {name: getattr(array, "shape", ()) for name, array in inputs.items()}
    return told_by(definition_of(template).plan, shapes, {})


class Moves(NamedTuple):
    """How a user moved the controls from where a panel opened."""

    #: Every control's value at the opening.
    opening: Position
    last: Position

    def carried_to(self, template: Template, opening: Position) -> Position:
        """The moves that still make sense for a new panel.

        Where the opening value itself was edited, the user means the new one.
        """
        listed = template.knobs | template.options
        values = {
            name: value
            for name, value in self.last.values.items()
            if name in opening.values
            and opening.values[name] == self.opening.values.get(name)
            and value != opening.values[name]
            and value in listed.get(name, (value,))
        }
        same = opening.device == self.opening.device
        return Position(self.last.device if same else opening.device, values)
