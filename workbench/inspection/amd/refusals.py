"""One clear message for an instruction that a chip lacks, however clang came to refuse it."""

import re
from collections.abc import Callable
from contextlib import suppress

from ...runtime.comments import without_comments
from ...runtime.errors import BuildError, DeviceError
from ...runtime.plan import Plan
from ...tuning.workers.worker import WorkerLost
from .chips import CHIPS

_REFUSALS = (
    # A builtin, which the front end checks.
    r"'(?P<name>__builtin_amdgcn_\w+)' needs target feature",
    # An intrinsic that was declared by hand, at which the back end crashes.
    r"Cannot select:[^\n]*?(?P<name>llvm\.amdgcn\.[\w.]+)",
    # Inline assembly, or what the back end let through, which only the assembler sees.
    r"error: (?:instruction not supported on this GPU|invalid instruction)[^\n]*\n"
    r"(?:(?!.*error:).*\n)*?[ \t\d|]*(?P<name>(?:[sv]|ds|buffer|global|flat|scratch)_\w+)",
)


def _place(name: str, log: str, plan: Plan) -> str:
    """Where the compiler says that it stands, else where the source first spells it."""
    files = "|".join(re.escape(file) for _, file, _ in plan.origins)
    if said := re.search(rf"(?m)^((?:{files}):\d+:\d+): error: (?:'{name}'|in)", log):
        return f"{said[1]}: "
    pattern = "[._]".join(re.split(r"[._]", re.sub(r"^(?:v_|llvm\.amdgcn\.)", "", name)))
    for number, line in enumerate(without_comments(plan.code).split("\n"), 1):
        if found := re.search(rf"[\w.]*{pattern}\b", line):
            return f"{plan.locate(number, found.start() + 1)}: "
    return ""


def explained(chip: str, log: str, plan: Plan, build_for: Callable[[str], object]) -> str:
    """Empty if the build failed for another reason."""
    refusal = next(filter(None, (re.search(pattern, log) for pattern in _REFUSALS)), None)
    if refusal is None:
        return ""
    others = []
    for other in CHIPS:
        with suppress(BuildError, DeviceError, WorkerLost):
            if other != chip and build_for(other):
                others.append(other)
    name = refusal["name"]
    way_out = f"The source builds for {', '.join(others)}. " if others else ""
    return (
        f"{_place(name, log, plan)}{chip} has no instruction {name}. {way_out}"
        f"Use another here, under #if defined(__{chip}__)."
    )
