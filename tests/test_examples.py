"""The docstrings' examples run. Each goes on from the example of its module."""

import doctest
import pkgutil
import re
import runpy
import shutil
from pathlib import Path

import pytest

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "write_reference.py"))
ENTRIES = [
    entry
    for module in REFERENCE["MODULES"]
    for entry in REFERENCE["entries"](module)
    if not entry.same_as
]
#: These need a GPU, torch or Jupyter.
NOT_RUN = {"Template.explore", "Problem.profile", "Database.torch_op", "Instruction.explore"}


def run(name, docstring, names):
    """Returns the names, with those that the example has added."""
    example = doctest.DocTestParser().get_doctest(docstring, names, name, None, None)
    complaints = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    runner.run(example, out=complaints.append, clear_globs=False)
    assert not complaints, "".join(complaints)
    return example.globs


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """The folder with the first example's database, and the names of each module's example."""
    folder = tmp_path_factory.mktemp("examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        modules = {name: pkgutil.resolve_name(name) for name in REFERENCE["MODULES"]}
        names = {name: run(name, module.__doc__, {}) for name, module in modules.items()}
    yield folder, names
    names["workbench.runtime"]["db"].close()


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_the_example_runs(entry, tuned):
    folder, names = tuned
    shutil.copy(folder / "db.sqlite", "db.sqlite")
    assert re.search(r"(?m)^Example:\n +>>> ", entry.docstring)
    assert ("+SKIP" in entry.docstring) == (entry.name in NOT_RUN)
    run(entry.name, entry.docstring, names[entry.module])
