"""Whose Python may run. What a database holds runs only if this user has loaded it before.

As with Jupyter's notebooks, the record lies with the user, where no database can bring one along.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..runtime.shipped import built_in
from ..runtime.values import canonical, parse_value
from ..template.definition import Definition


def _mark(definition: Definition) -> Path | None:
    """The file whose presence says so. None if there is no Python but the package's own."""
    plan, base = definition.plan, built_in(definition.name)
    python = [d.values[0] for d in plan.of("expect", "init", "import", "baseline")]
    if all(not isinstance(parse_value(text), str) for text in python):
        return None
    # A stored hash proves nothing, and the rest of the plan is what the Python can read.
    if base and base.plan.identity == plan.identity:
        packaged = {d.values[0] for d in base.plan.of("expect", "init", "import", "baseline")}
        if packaged.issuperset(python):
            return None
    digest = hashlib.sha256(canonical([plan.identity, python]).encode()).hexdigest()
    return platformdirs.user_data_path("kernel-workbench") / "trusted" / digest


def trust(definition: Definition) -> None:
    """Without a home to write to, it is merely not remembered."""
    with suppress(OSError):
        if (mark := _mark(definition)) and not mark.exists():
            mark.parent.mkdir(0o700, parents=True, exist_ok=True)
            mark.touch()


def is_trusted(definition: Definition) -> bool:
    with suppress(OSError):
        return (mark := _mark(definition)) is None or mark.exists()
    return False
