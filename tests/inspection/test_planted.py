"""Kernels with one planted flaw each, and their mended twins."""

import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.inspection.profiling.counters import count, evidence_of, with_lines
from workbench.inspection.profiling.nsight.call_sites import call_sites
from workbench.inspection.profiling.nsight.places import placed
from workbench.inspection.profiling.nsight.reader import read_report
from workbench.inspection.profiling.nsight.readings import Instruction, Launch
from workbench.inspection.targets import device_for
from workbench.runtime.binding import bind
from workbench.runtime.discovery import present_devices
from workbench.tuning.local import LocalRunner
from workbench.tuning.spec import ProblemSpec
from workbench.tuning.workers.worker import Timeouts, Worker

HERE = Path(__file__).resolve().parent
FLAWS = ("uncoalesced", "bank_conflicts", "spill", "occupancy", "divergence", "atomics")
NAMES = [f"{flaw}{twin}" for flaw in FLAWS for twin in ("", "_mended")]
INLINED = """\
#pragma wb out y[64]
#pragma wb launch second: grid = 1, block = 32
#include <cuda/atomic>
__global__ void first(int *y) { cuda::atomic_ref<int>(y[0]).fetch_add(1); }
__global__ void second(int *y) {
    int *mine = y + threadIdx.x;
    cuda::atomic_ref<int>(*mine).fetch_max(4);
}
"""


def path_of(name):
    return HERE / "planted" / f"{name}.cu"


def built(template):
    """The plan and the executable, for an H100 that need not be here."""
    definition = template._definition
    spec = ProblemSpec(definition, definition.plan.point({}), device_for("sm_90"))
    scope = spec.scope({})
    return spec.plan, with_lines(LocalRunner(spec), scope, bind(scope))


def assert_judged_rightly(name, evidence):
    assert evidence.missing == []
    flaw, firsts = name.removesuffix("_mended"), evidence.findings[:1]
    assert [finding.kind == flaw for finding in firsts].count(True) == (name == flaw), firsts
    for number, line in enumerate(path_of(name).read_text().split("\n"), 1):
        if line.endswith("// the flaw"):
            assert (Path(firsts[0].file).name, firsts[0].line) == (f"{name}.cu", number)


@pytest.mark.parametrize("name", NAMES)
def test_each_builds_with_its_lines_and_only_one_spills(name):
    compiled = built(wb.load(path_of(name)))[1].compiled
    assert bool(compiled.resources["spills"]) == (name == "spill")
    ((symbol, lines),) = call_sites(compiled.binary).items()
    assert symbol in compiled.symbols.values()
    assert len(set(lines.values())) > 3


def test_the_toolkits_code_is_put_on_the_line_that_calls_it():
    plan, executable = built(wb.parse(INLINED, name="inlined"))
    binary, symbol = executable.compiled.binary, executable.compiled.symbols["second"]
    offsets = sorted(call_sites(binary)[symbol])[:-1]
    foreign = [Instruction("", "/toolkit/atomic.h", 3000, {}, offset) for offset in offsets]
    (launch,) = placed([Launch("second", {}, foreign, symbol)], plan, binary)
    assert {each.line for each in launch.instructions} == {5, 6, 7, 8}


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_the_flaw_is_the_first_finding_and_the_twin_lacks_it(name):
    if not (cards := present_devices(["cuda"])):
        pytest.skip("there is no GPU for CUDA")
    problem = wb.load(path_of(name)).at(device=cards[0])
    began = time.monotonic()
    evidence = problem._runner.call(count, {})
    seconds = time.monotonic() - began
    assert_judged_rightly(name, evidence)
    assert {"memory_percent", "compute_percent", "tensor_percent"} <= evidence.metrics.keys()
    assert evidence.metrics["achieved_occupancy_percent"] > 0
    assert sum(line.heat for line in evidence.lines) > 0.9
    assert problem.run().ok
    assert seconds < 10


@pytest.mark.slow
def test_reports_that_were_recorded_on_an_h100_give_the_same_verdicts(tmp_path):
    pytest.importorskip("ncu_report")
    with tarfile.open(HERE / "reports" / "planted.tar.xz") as archive, closing(Worker()) as reader:
        for name in NAMES:
            path = tmp_path / f"{name}.ncu-rep"
            path.write_bytes(archive.extractfile(path.name).read())
            launches = reader.call(read_report, str(path), "", timeouts=Timeouts())
            plan, executable = built(wb.load(path_of(name)))
            assert_judged_rightly(name, evidence_of(launches, plan, executable, b""))
