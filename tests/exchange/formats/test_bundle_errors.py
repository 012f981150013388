"""A bundle names its own extras, and holds nothing that could be edited in vain."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb

SERVICE = """
import sys
sys.path.insert(0, "out")
sys.modules.update(dict.fromkeys(["workbench", *sys.argv[2].split()]))
import mine
try:
    exec(sys.argv[1])
except mine.runtime.WorkbenchError as error:
    print(error)
"""


def said(code, without="", **environment):
    command = [sys.executable, "-c", SERVICE, code, without]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "workbench" not in done.stdout.replace(os.getcwd(), "")
    return done.stdout


def export(name):
    wb.export(name, "bundle", "out", values={"package": "mine"})


@pytest.mark.slow
@pytest.mark.parametrize("call", ["kernel({})", "lookup({})", "kernel({}, 'cpu')", "kernel({}, 0)"])
@pytest.mark.parametrize("name", ["k", "gemv"])
def test_without_a_driver_it_names_its_extras(stock, name, call):
    stock(2), export(name)
    message = said("mine." + call.format(repr(name)), "pyopencl cuda")
    assert "pip install 'mine[opencl]'" in message
    assert "pip install 'mine[opencl,pocl]'" in message
    assert ("pip install 'mine[cuda]'" in message) == (name == "gemv")


def test_bindings_that_are_broken_are_told_apart(stock):
    stock(2), export("k")
    message = said("mine.kernel('k')", "pyopencl._cl")
    assert "pyopencl can't be imported" in message
    assert "mine[opencl]" in message


def test_without_ml_dtypes_it_names_that_extra():
    export("mx_flatmm")
    types = "from mine.runtime.structs import numpy_type; numpy_type('bfloat16')"
    for code in ("import mine.matrix.microscaling", types):
        assert "pip install 'mine[dtypes]'" in said(code, "ml_dtypes")


def test_a_lost_or_damaged_database_is_to_be_installed_again(stock):
    stock(2), export("k")
    path = Path("out/mine/db.sqlite")
    path.write_bytes(path.read_bytes()[:5000])
    assert "Install this package again" in said("mine.lookup('k', 'type=GPU')")
    path.unlink()
    assert "Install this package again" in said("mine.lookup('k', 'type=GPU')")


def test_every_command_that_the_runtime_names_is_advice_for_the_workbench_alone():
    for path in (Path(wb.__file__).parent / "runtime").rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(function, ast.FunctionDef):
                text = ast.unparse(function)
                assert "advice(" in text or not re.search(r"`workbench \w", text), path


def test_it_holds_only_files_that_are_read(stock, content):
    stock(2)
    for name in ("k", "gemv"):
        paths = [Path(path) for path in content(name, "bundle")]
        own = {path.name for path in paths if "runtime" not in path.parts and path.name[0] != "."}
        assert own == {"pyproject.toml", "__init__.py", "py.typed", "db.sqlite"}


def test_it_warms_and_keeps_its_builds(cpu):
    source = "#pragma wb out y[8]\n#pragma wb launch global = 8\n#pragma wb expect y = np.ones(8)\n"
    source += "__kernel void k(__global float *y) { y[get_global_id(0)] = 1; }"
    wb.parse(source, name="k").at(device=cpu).save({})
    export("k")
    code = f"k = mine.kernel('k', {cpu.name!r}); print(*k.warm(), k().sum())"
    assert said(code, WORKBENCH_CACHE="cache") == "1 () 8.0\n"
    assert any(Path("cache/builds").iterdir())
