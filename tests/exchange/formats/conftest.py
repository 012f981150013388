import shutil
import subprocess
from pathlib import Path

import pytest
from sqlalchemy import select

import workbench as wb
from workbench.api.exports import render_export
from workbench.runtime.devices import Device
from workbench.store.models import SourceRow
from workbench.store.rules import Rule, add_rule
from workbench.store.store import Store
from workbench.store.winners import Entry


@pytest.fixture
def odd():
    """A name that ends a string, a comment or a line in each language, and starts a formula."""
    return '=a "b" \'c\' """ \\ */ /* ${d} @WG@ ]] ; µ\n#error e ??/'


@pytest.fixture
def card():
    limits = {"local_mem_size": 49152}
    return lambda name, backend="opencl": Device(name, "AMD", "gfx942", "GPU", backend, "6", limits)


@pytest.fixture
def content():
    """An export's bytes, or its files."""
    return lambda name, form, **settings: render_export(name, form, **settings).content


@pytest.fixture
def tree():
    """All that lies under a folder."""

    def read(folder):
        found = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}

    return read


@pytest.fixture
def program():
    """Run one of the machine's programs, which must not complain, and return its output."""

    def run(name, *arguments):
        if not shutil.which(name):
            pytest.skip(f"{name} is absent")
        done = subprocess.run([name, *arguments], capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def rule():
    """Add a rule for the newest source of "k": WG=2 where m is under the threshold, else WG=4."""

    def add(threshold, device):
        with Store().reading() as transaction:
            text = transaction.scalar(select(SourceRow.text).order_by(SourceRow.id.desc()))
        sides = {"below": {"WG": 2}, "above": {"WG": 4}}
        defaults = {side: Entry(wb.Trial(c, "ok"), {}, {}, True) for side, c in sides.items()}
        definition = wb.parse(text, name="k")._definition
        add_rule(Store(), definition, {"P": 32}, device, Rule("m", threshold, **sides), defaults)

    return add
