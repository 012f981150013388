"""Finding and running `ncu`, with a stand-in for it. The kernel itself runs on the CPU."""

import json
import re
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import workbench as wb
from workbench.inspection.profiling import counters
from workbench.inspection.profiling.counters import count
from workbench.inspection.profiling.nsight import program
from workbench.inspection.targets import device_for
from workbench.tuning.local import LocalRunner
from workbench.tuning.threads import Cancelled
from workbench.tuning.workers import locks
from workbench.tuning.workers.worker import Timeouts

TWICE = """\
#pragma wb size n = 4096
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb init x = np.arange(n)
#pragma wb launch global = n, local = 64
#include "body.h"
"""
BODY = """\
__kernel void twice(__global const float *x, __global float *y) {
    int i = get_global_id(0);
    float value = x[i];
    y[i] = value + value;
}
"""


@pytest.fixture(autouse=True)
def ncu(tmp_path, monkeypatch):
    """The stand-in is the only one to be found. No process or file may outlast a test."""
    home = shutil.copytree(Path(__file__).parent / "stand_in", tmp_path / "nsight")
    path = home / "ncu"
    path.write_text(f"#!{sys.executable}\n{(home / 'ncu.py').read_text()}")
    path.chmod(0o755)
    which = shutil.which
    monkeypatch.setenv("PATH", f"{home}:/usr/bin:/bin")
    monkeypatch.setattr(program, "PACKAGES", str(tmp_path / "opt"))
    monkeypatch.setattr(
        shutil,
        "which",
        lambda name, path=None: (
            which(name, path=path) if name != "ncu" or str(tmp_path) in path else None
        ),
    )
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    yield path
    assert list(temporary.glob("workbench-ncu-*")) == []
    running = (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))
    assert [line for line in running if str(path) in line] == []


@pytest.fixture
def runner(cpu):
    def make(body=BODY, **settings):
        Path("twice.cl").write_text(TWICE)
        Path("body.h").write_text(body)
        return LocalRunner(wb.load("twice.cl").at(device=cpu, **settings)._spec)

    return make


@pytest.fixture
def profile(runner, monkeypatch):
    """`count`, with the CPU taken for a card. What a build may take is then what `ncu` may."""
    monkeypatch.setattr(counters, "_refuse_other_devices", lambda runner: None)

    def run(fault="", body=BODY, timeouts=None, cancelled=bool, **settings):
        made = runner(body, **settings)
        executable = made.candidate({})
        monkeypatch.setattr(counters, "with_lines", lambda *_: executable)
        monkeypatch.setenv("STAND_IN", fault)
        return count(made.opened(timeouts or Timeouts(), cancelled), {})

    return run


def on_absent_card(runner, text):
    spec = replace(runner().spec, definition=wb.parse(text)._definition)
    return LocalRunner(replace(spec, device=device_for("sm_90")))


def test_a_report_becomes_findings_on_the_users_lines(profile):
    found = profile()
    assert found.missing == []
    places = [(f.kind, Path(f.file).name, f.line) for f in found.findings]
    assert places == [("uncoalesced", "body.h", 3)]
    assert [(line.line, line.heat) for line in found.lines] == [(3, 0.1), (4, 0.9)]
    assert found.lines[0].metrics["wasted_sectors"] == 2800
    assert (found.metrics["dram_percent"], found.metrics["stalled_percent"]) == (20, 90)
    assert not {"compute_percent", "nanoseconds"} & found.metrics.keys()
    options = json.loads(found.report)
    assert [options[f"--{name}"] for name in ("clock-control", "cache-control", "launch-skip")] == [
        *("none", "all", "1")
    ]


def test_a_hot_problem_keeps_its_caches_and_gets_its_inputs(profile):
    body = BODY.replace("    y[i]", "    while (*(volatile __global float *)(x + i) != i);\n y[i]")
    found = profile(body=body, cache="hot")
    assert json.loads(found.report)["--cache-control"] == "none"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("forbidden", "ERR_NVGPUCTRPERM .*NVreg_RestrictProfilingToAdminUsers=0"),
        ("no driver", "failed to connect to the CUDA driver. See whether"),
        ("crashes", "(SIGKILL|status -9).* See whether"),
        ("no report", "wrote no report"),
        ("old", r"2025\.3 or later, but .* is release 2024\.1\.1\. Install"),
        ("namesake", r"doesn't give its version .*17\.1\.3"),
    ],
)
def test_a_failure_of_the_tool_says_how_to_go_on(profile, fault, words):
    found = profile(fault)
    assert (found.findings, found.metrics, found.report) == ([], {}, b"")
    assert [bool(re.search(words, sentence)) for sentence in found.missing] == [True], found.missing


@pytest.mark.parametrize(("fault", "seconds"), [("hangs first", 0.5), ("hangs last", 2)])
def test_a_tool_that_hangs_is_ended(profile, fault, seconds):
    (sentence,) = profile(fault, timeouts=Timeouts(build=seconds)).missing
    assert f"Nsight Compute took longer than the limit of {seconds} s" in sentence


def test_a_tool_that_never_gives_its_version_is_ended(profile, monkeypatch):
    monkeypatch.setattr(program, "VERSION_SECONDS", 0.2)
    assert "no answer in 0.2 s" in profile("silent").missing[0]


def test_an_endless_kernel_takes_the_blame(profile):
    body = BODY.replace("    y[i]", "    while (*(volatile __global float *)x == 0);\n y[i]")
    (sentence,) = profile(body=body, timeouts=Timeouts(run=0.3)).missing
    assert "The kernel ran longer than the limit of 0.3 s" in sentence


@pytest.mark.parametrize("fault", ["silent", "hangs first"])
def test_it_can_be_cancelled(profile, fault):
    asked = iter(range(8))
    with pytest.raises(Cancelled):
        profile(fault, cancelled=lambda: next(asked, None) is None)


def test_it_waits_to_have_the_device_to_itself(profile, cpu, monkeypatch):
    waits = []
    monkeypatch.setattr("workbench.tuning.workers.worker.say", waits.append)
    with ExitStack() as held:

        def cancelled():
            if not deadline:
                held.enter_context(locks.shared(locks.lock_name(cpu)))
                deadline.append(time.monotonic() + 20)
            return bool(waits) or time.monotonic() > deadline[0]

        deadline = []
        with pytest.raises(Cancelled):
            profile(cancelled=cancelled)
    assert waits


def test_a_reader_that_crashes_leaves_the_report(profile):
    found = profile("reader crashes")
    assert found.report
    assert "reader crashed" in found.missing[0]


def test_without_its_own_reader_that_from_pypi_is_tried(profile, ncu):
    shutil.rmtree(ncu.parent / "extras")
    found = profile()
    assert found.report
    assert "pip install -U ncu-report" in found.missing[0]


def test_the_toolkits_script_leads_to_the_reader_of_its_release(ncu, tmp_path, monkeypatch):
    for release in ("2025.3.1", "2026.1.0"):
        shutil.copytree(ncu.parent, tmp_path / "opt" / release)
    shutil.rmtree(ncu.parent / "extras")
    assert program.find() == (str(ncu), (2025, 3, 1), f"{tmp_path}/opt/2025.3.1/extras/python")
    ncu.unlink()
    assert program.find().path == f"{tmp_path}/opt/2026.1.0/ncu"


def test_other_devices_get_a_way_out(runner):
    spec = runner().spec
    assert "portable.h" in count(LocalRunner(spec), {}).missing[0]
    amd = spec.device._replace(name="MI300X", vendor="AMD", type="GPU")
    assert "rocprof-compute" in count(LocalRunner(replace(spec, device=amd)), {}).missing[0]


def test_what_keeps_a_card_from_being_profiled(runner, ncu):
    text = "#pragma wb size n = 256\n#pragma wb out y[n]\n#pragma wb launch grid = 1, block = 32\n"
    text += "__global__ void k(float *y) { y[threadIdx.x] = absent * A; }\n"
    assert re.search("build failed.*absent", count(on_absent_card(runner, text), {}).missing[0])
    refused = on_absent_card(runner, f"#pragma wb tune A = 1, 2\n#pragma wb require A < 2\n{text}")
    assert "can't run" in count(refused, {"A": 2}).missing[0]
    ncu.unlink()
    assert re.search("was not found.*conda", count(refused, {"A": 1}).missing[0])
