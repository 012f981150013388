"""Digests of a plan that comments, white space and baselines don't change."""

import hashlib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .languages.c import TOKEN
from .values import canonical

if TYPE_CHECKING:
    from .plan import Directive, Plan

#: These say what to check, measure and try. They don't change what a configuration computes.
_ABOUT_THE_KERNEL = (
    "expect",
    "baseline",
    "import",
    "tolerance",
    "flops",
    "bytes",
    "cost",
    "allow",
    "require",
    "tune",
    "start",
    "size",
)


def _said(directive: "Directive") -> object:
    def bare(value: object) -> object:
        is_code = isinstance(value, str) and directive.kind not in ("flags", "import")
        return re.findall(TOKEN, str(value)) if is_code else value

    kind, name, values, settings, condition, _ = directive
    stated = {key: bare(text) for key, text in settings.items()}
    return kind, name, list(map(bare, values)), stated, bare(condition)


def _digest(plan: "Plan", directives: Iterable["Directive"], *more: object) -> str:
    parts = [plan.backend, plan.language.tokens(plan.code), list(map(_said, directives)), *more]
    return hashlib.sha256(canonical(parts).encode()).hexdigest()


def identity(plan: "Plan") -> str:
    own = plan.without("baseline").directives
    unread = _names(plan.of("baseline")) - _names(own) if plan.of("baseline") else ()
    return _digest(plan, own, {n: v for n, v in plan.constants.items() if n not in unread})


def _names(directives: Iterable["Directive"]) -> set[str]:
    """The tokens of their expressions. A word in quotes is another token than the bare one."""
    found = set()
    for kind, _, values, settings, condition, _ in directives:
        read = () if kind in ("option", "tune") else values
        found.update(re.findall(TOKEN, " ".join(map(str, (*read, *settings.values(), condition)))))
    return found


def behaviour(plan: "Plan") -> str:
    def acts(directive: "Directive") -> bool:
        if directive.kind == "init":  # a launch zeroes such a buffer, and makes no other
            return directive.name in plan.names("out", "scratch")
        return directive.kind not in (*_ABOUT_THE_KERNEL, "option")

    acting = list(filter(acts, plan.directives))
    read = {*plan.macros, *re.findall(r"@(\w+)(?=@)", plan.code)}
    kept: list[Directive] = []
    while more := [d for d in acting if d not in kept and (d.kind != "let" or d.name in read)]:
        kept += more  # a `let` that only an `expect` reads never comes in
        texts = (text for d in more for text in (*d.values, *d.settings.values(), d.condition))
        read.update(word for text in texts for word in re.findall(r"\w+", str(text)))
    return _digest(plan, (directive for directive in acting if directive in kept))
