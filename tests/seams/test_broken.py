"""A broken plug-in stops nothing else, and is named wherever it matters."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCALE = """
#pragma wb in x[64]
#pragma wb out y[64]
#pragma wb launch global = 64
#pragma wb expect y = 2 * x
__kernel void scale(__global const float *x, __global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""
DRIVER = "from toy_driver import *\nDEVICE = DEVICE._replace(backend=__name__.split('_')[1])\n"
LISTING = DRIVER + "devices = lambda: [DEVICE._replace({})]"
QUIET = DRIVER + "devices = list\n"
#: Each plug-in's module, and what is said of it.
BROKEN = {
    ("driver", "absent"): ("import nosuchlib", "No module named 'nosuchlib'"),
    ("driver", "exits"): ("raise SystemExit('no licence')", "no licence"),
    ("driver", "raises"): (DRIVER + "devices = lambda: 1 / 0", "ZeroDivisionError"),
    ("driver", "partial"): (DRIVER + "del obstacles", "lacks obstacles"),
    ("driver", "hindered"): (QUIET + "obstacles = lambda: 1 / 0", "ZeroDivisionError"),
    ("driver", "unwell"): (QUIET + "diagnoses = lambda present: 1 / 0", "ZeroDivisionError"),
    ("driver", "setting"): (QUIET + "traits = Traits('', '', environment={'A': 1})", "strings"),
    ("driver", "untyped"): (LISTING.format("type=''"), "GPU or ACCELERATOR or CPU, not ''"),
    ("driver", "misnamed"): (LISTING.format("backend='toy'"), "must be misnamed, not 'toy'"),
    ("driver", "limitless"): (LISTING.format("limits={}"), "local_mem_size"),
    ("driver", "unmade"): (LISTING.format("vendor=None"), "vendor must be a string"),
    ("driver", "Capital"): (DRIVER, "no capitals"),
    ("driver", "opencl"): (DRIVER, "the workbench has that name"),
    ("driver", "twin"): (DRIVER, "they share a name"),
    ("language", "absent"): ("import nosuchlib", "No module named 'nosuchlib'"),
    ("language", "partial"): ("title = 'Half'", "lacks compilers"),
    ("language", "cuda"): ("from toy_language import *", "the workbench has that name"),
    ("reader", "absent"): ("import nosuchlib", "No module named 'nosuchlib'"),
    ("reader", "raises"): ("read = lambda file, search: 1 / 0", "ZeroDivisionError"),
    ("reader", "chatty"): ("read = lambda file, search: 'no'", "not a Source"),
}
ASK = """
import sys, numpy as np, workbench as wb
from workbench.runtime import Database, registry
from workbench.runtime.discovery import find_device

SCALE = open("scale.cl").read()
try:
    exec(sys.argv[1])
except wb.WorkbenchError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    def package(name, plugins):
        (record := tmp_path / "site" / f"{name}-1.0.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        entries = ""
        for kind, own in plugins:
            (record.parent / f"{kind}_{own}.py").write_text(BROKEN[kind, own][0])
            target = f"{kind}_{own}{':read' * (kind == 'reader')}"
            entries += f"[workbench.runtime.{kind}s]\n{own} = {target}\n"
        (record / "entry_points.txt").write_text(entries)

    package("faulty", BROKEN)
    package("rival", [("driver", "twin")])
    folders = f"{tmp_path / 'site'}{os.pathsep}{Path(__file__).with_name('outside')}"
    monkeypatch.setenv("PYTHONPATH", folders, prepend=os.pathsep)
    Path("scale.cl").write_text(SCALE)


def test_the_doctor_names_each_with_its_package_and_its_fault(command):
    findings = command("doctor", status=1)["findings"]
    problems = [finding["text"] for finding in findings if finding["level"] == "problem"]
    for (kind, name), (_, reason) in BROKEN.items():
        (text,) = (text for text in problems if text.startswith(f"The {kind} '{name}' from "))
        assert "faulty" in text
        assert reason in text
        assert ("rival" in text) == (name == "twin")
    assert any("builds and runs a kernel" in finding["text"] for finding in findings)


def test_all_else_works(command, python):
    assert {device["backend"] for device in command("devices")["devices"]} <= {"cuda", "opencl"}
    assert command("tune", "scale.cl")["promoted"]
    serve = "print(Database().kernel('scale')(x=np.ones(64, 'f')).sum(), wb.parse(SCALE).name)"
    assert python("-c", ASK, serve) == "128.0 scale\n"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("find_device('absent')", "The driver 'absent' from faulty can't be used"),
        ("find_device('raises:0')", "The driver 'raises' from faulty can't be used"),
        ("find_device(None, ['untyped'])", "The driver 'untyped' from faulty can't be used"),
        ("find_device('Toy processor')", "the limits of Toy processor need"),
        ("find_device(object())", "is not a device"),
        ("registry.language('absent')", "The language 'absent' from faulty can't be used"),
        ("wb.parse('kernel twice(x, y) repeats 1: x')", "The reader 'absent' from faulty"),
        ("wb.parse('# include this remark')", "The reader 'absent' from faulty"),
        ("print(registry.only_in('tensor maps'))", "Only CUDA C++ or portable C or Triton"),
        ("Database().kernel('gemv')(A=1, x=1)", "must be a NumPy array"),
    ],
)
def test_an_error_names_its_own_cause(python, code, said):
    assert said in python("-c", ASK, code)


def test_one_broken_driver_among_several_hides_no_other_cause(python):
    said = python("-c", ASK, "find_device('no such GPU', ['opencl', 'untyped'])")
    assert "no such GPU" in said
    assert "The driver 'untyped' from faulty can't be used" in said
