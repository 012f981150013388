"""Launch directives, completed with what the kernel's signature and decorators say."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ....runtime.binding import PASSED
from ....runtime.errors import Location, TemplateError, suggest
from ....runtime.languages.triton.signatures import OPTIONS, REPEATED, signature_of
from ....runtime.plan import Directive
from .arguments import arguments, outcome
from .autotune import as_starts, exactly, settings_of
from .evaluation import Evaluator
from .extents import requirements
from .values import Autotune, Function, Kernel, Record, Unknown, text_of

_VALUES = ("size", "option", "tune", "let", "arg")
#: What `triton.Config` may give for AMD's cards, as Triton has it when none does.
_USUAL_OPTIONS = {"waves_per_eu": 0, "matrix_instr_nonkdim": 0, "kpack": 1}


class Launches:
    def __init__(self, directives: Sequence[Directive]) -> None:
        #: The user's own, with the changes that the kernels ask for.
        self.directives = [*directives]
        self.added: list[Directive] = []
        self.warnings: list[tuple[Location, str]] = []
        self._declared = {d.name for d in directives if d.kind in (*_VALUES, *PASSED)}
        self._knobs = {d.name for d in directives if d.kind == "tune"}
        #: The knob that each autotuned kernel has for each name in its configurations.
        self._tuned: dict[Kernel, dict[str, str]] = {}
        self._launched: list[str] = []

    def complete(self, launch: Directive, kernel: Kernel) -> None:
        """It then names what feeds each parameter that no size, arg or buffer is named for."""
        name, where = kernel.node.name, launch.where
        if kernel.fault:
            reason = f"{name} can't be launched: {kernel.fault.reason}."
            raise TemplateError(reason, kernel.fault.where or where)
        if kernel.node.args.vararg or kernel.node.args.kwarg:
            raise TemplateError(f"{name} takes * arguments, which no directive can fill.", where)
        signature = signature_of(kernel.node).parameters
        parameters = [parameter.name for parameter in signature]
        for key in launch.settings.keys() - {"grid", *parameters, *OPTIONS}:
            hint = suggest(key, [*parameters, *OPTIONS])
            raise TemplateError(f"{name} has no parameter '{key}'. {hint}", where)
        defaults = _defaults(kernel)
        if kernel.autotune and kernel not in self._tuned:
            self._tuned[kernel] = self._add_knobs(kernel, kernel.autotune, launch, defaults)
        knobs = self._tuned.get(kernel, {})
        for key in knobs.keys() - {*parameters, *OPTIONS}:
            reason = f"Its configurations set {key}, but {name} has no such parameter."
            raise TemplateError(reason, kernel.autotune.where if kernel.autotune else where)
        own = {key: _renamed(text, knobs) for key, text in launch.settings.items()}
        texts = {key: key for key in (*parameters, *OPTIONS) if key in self._declared}
        texts |= knobs | own
        ruled = {key for key, _, _ in kernel.heuristics}
        for key in (key for key in defaults if key not in texts and key not in ruled):
            try:
                texts[key] = text_of(defaults[key])
            except Unknown as unknown:
                reason = f"The default of '{key}' can't be passed, since {unknown.reason}."
                raise TemplateError(reason, where) from None
        self._apply_heuristics(kernel, texts)
        texts["grid"] = _renamed(
            texts["grid"], {key: f"({texts[key]})" for key in ruled - own.keys()}
        )
        if missing := [key for key in parameters if key not in texts]:
            raise TemplateError(
                f"{name} has no value for {', '.join(missing)}. Declare a buffer, a size, a knob, "
                f"a let or an arg of that name, or add to this launch: {missing[0]} = …",
                where,
            )
        self._apply_hooks(kernel, texts)
        constants = {p.name: texts[p.name] for p in signature if p.is_constexpr}
        self.added += [*requirements(kernel, constants, launch, [*self.directives, *self.added])]
        implied = {d.name for d in self.directives if d.kind in ("size", "option", "arg", *PASSED)}
        settings = {k: text for k, text in texts.items() if k != text or k not in implied}
        self._launched.append(name)
        if (count := self._launched.count(name)) > 1:
            name = f"{name}{REPEATED}{count}"
        completed = launch._replace(name=name, settings=settings)
        self.directives[self.directives.index(launch)] = completed
        for buffer in kernel.autotune.zeroed if kernel.autotune else ():
            self._zero(texts.get(buffer, ""), where)

    def sketch(self, kernel: Kernel, where: Location) -> None:
        """For a kernel without a launch: declare what its decorators give, so none is suggested."""
        if kernel.autotune:
            launch = Directive("launch", "", (), {}, "", where)
            self._add_knobs(kernel, kernel.autotune, launch, _defaults(kernel))
        ruled = {key for key, _, _ in kernel.heuristics} - self._declared
        self.added += (Directive("let", key, ("0",), {}, "", where) for key in sorted(ruled))

    def _zero(self, name: str, where: Location) -> None:
        kinds = {d.kind for d in (*self.directives, *self.added) if d.name == name}
        if kinds & {"out", "scratch"} and "init" not in kinds:
            self.added.append(Directive("init", name, ("0",), {}, "", where))

    def _add_knobs(
        self, kernel: Kernel, autotune: Autotune, launch: Directive, defaults: dict[str, Any]
    ) -> dict[str, str]:
        where, configs = autotune.where, autotune.configs
        for hook in (hook for hook in ("pre_hook", "post_hook") if hook in autotune.keywords):
            reason = f"The {hook} of triton.autotune is host code, and can't be honoured."
            raise TemplateError(f"{reason} To start a buffer at zero: init NAME = 0", where)
        if isinstance(configs, Unknown):
            reason = f"These configurations can't be read without running the file: {configs}."
            if "pre_hook" in kernel.module.file.text:
                raise TemplateError(f"{reason} They may have a pre_hook.", where)
            if not self._knobs:
                raise TemplateError(f"{reason} Declare the knobs with #pragma wb tune.", where)
            self.warnings.append((where, f"{reason} Only the declared knobs are tuned."))
            return {}
        if "prune_configs_by" in autotune.keywords:
            said = "prune_configs_by is not applied, so every configuration is tried and checked."
            self.warnings.append((where, f"{said} A require rules some out."))
        rows = settings_of(autotune, configs, _USUAL_OPTIONS | defaults)
        fixed = self._declared - self._knobs | launch.settings.keys()
        taken = {knob for knobs in self._tuned.values() for knob in knobs.values()} - self._knobs
        knobs = {
            key: f"{key}_{kernel.node.name}" if key in taken else key
            for key in (rows[0] if rows else ())
            if key not in fixed
        }
        if knobs:
            rows = [{knob: row[key] for key, knob in knobs.items()} for row in rows]
            self.added += (
                as_starts(rows, self._knobs, where) if self._knobs else exactly(rows, where)
            )
        return knobs

    def _apply_heuristics(self, kernel: Kernel, texts: dict[str, str]) -> None:
        """A directive of the same name takes a heuristic's place."""
        for key, rule, where in kernel.heuristics:
            if key in texts:
                continue
            try:
                texts[key] = text_of(outcome(rule, arguments(texts, self.directives)))
            except Unknown as unknown:
                raise TemplateError(
                    f"The heuristic for {key} can't be honoured, since {unknown}. "
                    f"State it instead: #pragma wb let {key} = …",
                    where,
                ) from None
            if key not in self._declared and key not in {d.name for d in self.added}:
                self.added.append(Directive("let", key, (texts[key],), {}, "", where))

    def _apply_hooks(self, kernel: Kernel, texts: dict[str, str]) -> None:
        """The one kind of `pre_hook` that is honoured sets the `block_shape` of descriptors."""
        autotune = kernel.autotune
        if autotune is None or isinstance(autotune.configs, Unknown):
            return
        hooks = {id(config.fields["pre_hook"]): config for config in autotune.configs}
        for config in hooks.values():
            if (hook := config.fields["pre_hook"]) is None:
                continue
            given = arguments(texts, self.directives)
            try:
                if not isinstance(hook, Function) or "block_shape" not in ast.unparse(hook.node):
                    raise Unknown("it is host code that would run before each launch")
                if len(hooks) > 1:
                    raise Unknown("the configurations don't all have the same one")
                hook(dict(given))
                for key, value in given.items():
                    if isinstance(value, Record) and value.kind == "TensorDescriptor":
                        self._reshape(texts[key], value)
            except Unknown as unknown:
                raise TemplateError(
                    f"This configuration's pre_hook can't be honoured, since {unknown}. Only one "
                    "that sets the block_shape of descriptors can.",
                    config.fields.get("where", autotune.where),
                ) from None

    def _reshape(self, name: str, descriptor: Record) -> None:
        for field in descriptor.fields.keys() - {"block_shape"}:
            raise Unknown(f"it sets a descriptor's {field}")
        for index, d in enumerate(self.directives):
            if (d.kind, d.name) == ("tensor_map", name) and descriptor.fields:
                box = text_of(descriptor.fields["block_shape"])
                self.directives[index] = d._replace(settings=d.settings | {"box": box})


def _renamed(text: str, meanings: dict[str, str]) -> str:
    return re.sub(r"(?<![\w'\".])\w+", lambda word: meanings.get(word[0], word[0]), text)


def _defaults(kernel: Kernel) -> dict[str, Any]:
    spec, module = kernel.node.args, kernel.module
    pairs = [
        *zip([*spec.posonlyargs, *spec.args][::-1], spec.defaults[::-1], strict=False),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    found: dict[str, Any] = {}
    for parameter, node in pairs:
        with suppress(Unknown):  # it then counts as having none
            found |= {parameter.arg: Evaluator(module).value(node, kernel.names)} if node else {}
    return found
