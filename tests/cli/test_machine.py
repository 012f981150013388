import json
import os
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from workbench.cli import app
from workbench.runtime.backends.opencl.installation import unreachable_gpus
from workbench.runtime.devices import Device, choose
from workbench.runtime.errors import DeviceError


def test_devices_lists_the_best_first(device):
    first = json.loads(CliRunner().invoke(app, ["devices", "--json"]).stdout)["devices"][0]
    assert (first["index"], first["name"]) == (0, device.name)


def test_doctor_runs_a_kernel_on_the_device(device):
    findings = json.loads(CliRunner().invoke(app, ["doctor", "--json"]).stdout)["findings"]
    assert any(f["level"] == "ok" and device.name in f["text"] for f in findings)


def test_doctor_and_devices_say_what_to_do_without_pyopencl(python):
    code = """
import sys
sys.modules["pyopencl"] = None
from workbench.cli import app
for command in "doctor", "devices":
    assert app([command, "--json"], standalone_mode=False) == 1
"""
    doctor, devices = python("-c", code).splitlines()
    assert "pip install pyopencl" in doctor
    assert "workbench doctor" in devices


@pytest.mark.parametrize(("node", "advice"), [("null", "driver"), ("nvidiactl", "nvidia.icd")])
def test_doctor_tells_a_missing_driver_from_a_missing_icd(tmp_path, node, advice):
    slot = "sys/bus/pci/devices/0"
    for name, text in {
        f"{slot}/vendor": "0x10de",
        f"{slot}/class": "0x0302",
        f"dev/{node}": "",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    (finding,) = unreachable_gpus((), tmp_path)
    assert (finding.level, advice in finding.advice) == ("problem", True)
    assert list(unreachable_gpus((Device(vendor="NVIDIA", type="GPU"),), tmp_path)) == []


def test_lab_opens_a_first_notebook_only_in_a_folder_without_any(monkeypatch):
    started = []
    monkeypatch.setattr(os, "execve", lambda _, line, __: started.append(line))
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    for _ in range(2):
        CliRunner().invoke(app, ["lab", "--no-browser"], catch_exceptions=False)
    assert os.listdir() == ["01_first_kernel.ipynb"]
    added = ["--LabApp.extension_manager=readonly", "--allow-root"]
    assert started[0][-3:] == ["--LabApp.default_url=/lab/tree/01_first_kernel.ipynb", *added]
    assert started[1][1:] == ["-m", "jupyterlab", "--no-browser", *added]
    CliRunner().invoke(app, ["lab", "--LabApp.extension_manager=pypi"], catch_exceptions=False)
    assert started[2][3:] == ["--LabApp.extension_manager=pypi", "--allow-root"]


@pytest.mark.slow
def test_pocls_one_thread_device_gets_a_winner(command, cpu, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "basic")
    names = [device["name"] for device in command("devices")["devices"]]
    if not (name := next((n for n in names if n.startswith(("basic-", "cpu-minimal-"))), None)):
        pytest.skip("PoCL is not installed")
    study = command("tune", "gemv", "--at=m=64,n=64", "--evals=1", "--device", name)
    assert (study["best"]["status"], study["promoted"]) == ("ok", True)


def test_a_system_without_file_locks_is_told_what_it_needs(python):
    code = """
import sys
sys.modules["fcntl"] = None
import workbench as wb, workbench.runtime
try:
    wb.load("gemv")
except wb.WorkbenchError as error:
    print(error)
sys.argv = ["workbench", "devices", "--json"]
try:
    import workbench.__main__
except SystemExit as end:
    print(end.code)
"""
    raised, answered, printed = python("-c", code).splitlines()
    assert "needs Linux" in raised
    assert "WSL" in raised
    assert (json.loads(answered), printed) == ({"error": raised}, f"error: {raised}")


COPY = """
#pragma wb in x[64]
#pragma wb out y[64]
#pragma wb launch global = 64
#pragma wb expect y = x
__kernel void copy(__global const float *x, __global float *y) {
    y[get_global_id(0)] = x[get_global_id(0)];
}
"""


def test_run_shows_a_compile_error_and_its_place_once(cpu):
    Path("copy.cl").write_text(COPY.replace("= x[", "= absent["))
    shown = CliRunner().invoke(app, ["run", "copy.cl", "--device", cpu.name]).stdout
    assert (shown.count("'absent'"), shown.count("copy.cl:7:27")) == (1, 1)
    assert shown.splitlines()[-1].startswith("compile_error: ")


def test_without_a_gpu_the_way_to_a_verdict_comes_first():
    with pytest.raises(DeviceError) as raised:
        choose([], None, ("cuda", "hip", "interpreter"))
    assert re.match(r"No CUDA device was found[^.]*\. Triton is not installed", str(raised.value))
    assert "[cuda]" not in str(raised.value)


def test_a_crash_for_want_of_a_linker_points_to_the_doctor(cpu, python, monkeypatch):
    Path("copy.cl").write_text(COPY.replace("copy(", f"copy_{os.urandom(8).hex()}("))
    monkeypatch.setenv("PATH", str(Path.cwd()))
    code = f"""
import workbench as wb
trial = wb.load("copy.cl").at(device={cpu.name!r}).run()
assert trial.ok or "`workbench doctor`" in trial.message, trial.message  # a PoCL may link by itself
"""
    python("-c", code)
