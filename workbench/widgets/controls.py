"""A control for every knob, size and option, and the device picker."""

import math
import threading
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from ..api.template import definition_of
from ..runtime.discovery import listed_devices
from ..runtime.errors import InputError
from ..runtime.expressions import expression
from ..runtime.values import Value, Values
from . import markup
from .explorer import Explorer
from .toolkit import button, styled, w

#: In characters, as the style sheet has them. A longer name is folded.
_LABEL_WIDTHS = (10, 17, 24)


def _choice(name: str, values: Sequence[Value], ordered: bool) -> Any:
    """A box for 0 or 1, a slider for other numbers that have an order, and a menu for the rest."""
    if set(values) == {0, 1}:
        return w.Checkbox(description=name, indent=False)
    if ordered and len(values) > 1 and not any(isinstance(value, str) for value in values):
        return w.SelectionSlider(description=name, options=sorted(values))
    return w.Dropdown(description=name, options=values)


def _size(name: str, text: str, others: Values) -> Value:
    """What a `size` directive would make of the text."""
    try:
        value = expression(text.strip())(others)
    except InputError as error:
        raise InputError(f"{name} can't be '{text}': {error}") from None
    if type(value) not in (int, float):
        raise InputError(f"{name} can't be '{text}'. Write a number, such as 4096, 1e6 or 2**20.")
    return int(value) if math.isfinite(value) and value == int(value) else float(value)


class Controls:
    """They follow the explorer's position, and move it when the user moves them."""

    def __init__(
        self, explorer: Explorer, move: Callable[..., None], refuse: Callable[[str], None]
    ) -> None:
        self._explorer = explorer
        self._move, self._refuse = move, refuse
        self._lock = threading.RLock()
        self._following = False
        template = explorer.template
        sizes = definition_of(template).plan.names("size")
        self._knobs = {n: _choice(n, values, True) for n, values in template.knobs.items()}
        self._problem = {n: _choice(n, values, False) for n, values in template.options.items()}
        self._problem |= {name: w.Text(description=name, continuous_update=False) for name in sizes}
        self._steppers = {name: self._scalers(name) for name in sizes}
        self.by_name = self._knobs | self._problem
        backends = definition_of(template).plan.backends
        devices = dict.fromkeys([*listed_devices(backends), explorer.position.device])
        mixed = len({device.backend for device in devices}) > 1
        self.device = styled(
            w.Dropdown(
                options=[
                    (f"{index}: {device}{f' ({device.backend})' * mixed}", device)
                    for index, device in enumerate(devices)
                    if device.backend in backends
                ],
                tooltip="The device",
            ),
            "wb-device",
        )
        self.follow()
        self.device.observe(lambda change: self._moved({}, change.new), "value")
        for name, control in self.by_name.items():
            control.tooltip = name
            control.observe(lambda change, name=name: self._set(name, change.new), "value")
        rows = [
            styled(w.HBox([control, *self._steppers.get(name, ())]), "wb-row")
            for name, control in self._problem.items()
        ]
        groups = {"Knobs": list(self._knobs.values()), "Problem": rows}
        children = []
        for heading, members in groups.items():
            if members:
                children += [w.HTML(markup.heading(heading)), *members]
        longest = max(map(len, self.by_name), default=0)
        width = next((width for width in _LABEL_WIDTHS if width >= longest), _LABEL_WIDTHS[-1])
        self.widget = styled(w.VBox(children), "wb-controls", f"wb-labels-{width}")

    def _scalers(self, name: str) -> list[Any]:
        def scale(factor: float) -> None:
            size: Any = self._explorer.scene().problem.sizes[name]
            scaled = Fraction(size) * Fraction(factor)
            self._moved({name: max(int(scaled), 1) if isinstance(size, int) else float(scaled)})

        return [
            styled(button(label, partial(scale, factor), f"{verb} {name}"), "wb-step")
            for label, verb, factor in (("÷2", "Halve", 0.5), ("×2", "Double", 2))
        ]

    def _set(self, name: str, value: Value) -> None:
        with self._lock:
            if name in self._steppers and not self._following:
                problem = self._explorer.scene().problem
                try:
                    value = _size(name, str(value), problem.options | problem.sizes)
                except InputError as error:
                    self._refuse(str(error))
                    return self.follow()
            self._moved({name: int(value) if isinstance(value, bool) else value})

    def _moved(self, values: Values, device: object = None) -> None:
        with self._lock:
            if not self._following:
                self._move(values, device)

    def follow(self) -> None:
        """Show the present position. Defaults may depend on other controls, so any may change."""
        with self._lock:
            scene = self._explorer.scene()
            values = scene.problem.options | scene.problem.sizes | scene.config
            self._following = True
            try:
                self.device.value, self.device.disabled = scene.problem.device, self._explorer.held
                for name, control in self.by_name.items():
                    if name in values:
                        shown = {w.Checkbox: bool, w.Text: str}.get(type(control))
                        control.value = shown(values[name]) if shown else values[name]
                for name, control in self._problem.items():
                    off = (
                        self._explorer.held
                        or name not in values
                        or name in self._explorer.fixed_sizes
                    )
                    for widget in (control, *self._steppers.get(name, ())):
                        widget.disabled = off
            finally:
                self._following = False
