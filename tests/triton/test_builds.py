"""Builds for NVIDIA's cards, and what production makes of them. Only the last tests need one."""

import json
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

import workbench as wb
from workbench.api.problem import runner_of
from workbench.api.template import definition_of
from workbench.runtime import Database
from workbench.runtime import kernel as production
from workbench.runtime.arguments import link
from workbench.runtime.backends.interpreter.queue import InterpreterQueue
from workbench.runtime.backends.protocols import DeviceArray
from workbench.runtime.backends.streams.grids import geometry
from workbench.runtime.binding import bind, scope_of
from workbench.runtime.build_cache import decoded, encoded
from workbench.runtime.devices import Device
from workbench.runtime.discovery import find_device
from workbench.runtime.languages.protocols import GENERAL
from workbench.runtime.languages.triton.compilers import ForCards, ForInterpreter
from workbench.runtime.languages.triton.instances import Instance
from workbench.runtime.stored_builds import with_builds
from workbench.runtime.tensor_maps import MAP_BYTES, TensorMap
from workbench.store import trials, winners
from workbench.store.store import Store
from workbench.template.space import complete
from workbench.tuning.depths.builds import checked_builds
from workbench.tuning.depths.cases import Cases
from workbench.tuning.requests import Reach, reach_of, wide_check
from workbench.tuning.workers.worker import Timeouts


def card(capability=90):
    if isinstance(capability, str):
        limits = {**card().limits, "compute_capability": 0}
        return Device("Radeon", "AMD", capability, "GPU", "hip", "HIP 7.0.0", limits)
    limits = {**find_device(None, ["interpreter"]).limits, "compute_capability": capability}
    return Device("NVIDIA H100", "NVIDIA", f"SM{capability / 10}", "GPU", "cuda", "580", limits)


def built(template, at=None, capability=90, more=None, **knobs):
    plan, device = definition_of(template).plan, card(capability)
    point = plan.point(at or {})
    config = complete(scope_of(plan, device.limits, *point), knobs)
    bound = bind(scope_of(plan, device.limits, *point, config, more or {}))
    return link(bound, ForCards().compile(bound.build, device, {}, None))


def sizes_of(call):
    widths = {str: 8, TensorMap: MAP_BYTES}
    return [widths.get(type(argument)) or len(argument) for argument in call.arguments]


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("name", ["twice", "described", "two passes"])
def test_the_arguments_are_those_that_the_cubin_declares(template, name, capability):
    from workbench.runtime.languages.triton.cubin import parameter_bytes

    executable = built(template(name), capability=capability)
    compiled = executable.compiled
    assert decoded(encoded(compiled)) == compiled
    assert compiled.resources["registers"] > 0
    for call in executable.calls:
        cubin = compiled.binary[slice(*compiled.entries[call.kernel].span)]
        assert sizes_of(call) == parameter_bytes(cubin, compiled.symbols[call.kernel])


def test_the_compiler_settles_the_block_the_cluster_and_the_shared_memory(template):
    (call,) = built(template("product"), BM=128, num_warps=8, num_ctas=2).calls
    assert geometry(call) == ((2, 1), (256, 1))
    assert call.cluster == (2,)
    assert call.shared_bytes > 0


def test_descriptors_become_a_tensor_map_and_scratch_memory(template):
    executable = built(template("described"))
    source, *_, scratch, profile = executable.calls[0].arguments
    assert (source.buffer, source.box, source.swizzle) == ("x", (32, 64), 128)
    assert executable.scratch == {scratch: 128 * 4 * 2}
    assert profile == bytes(8)


def test_only_a_call_that_meets_it_gets_a_specialised_build(template):
    even, odd = (built(template("twice"), {"n": n}, num_warps=4).compiled for n in (1024, 1001))
    assert "ld.global.b16" in odd.assembly
    assert "ld.global.b16" not in even.assembly
    assert built(template("twice"), {"n": 1024}, more={GENERAL: 1}).compiled.build == odd.build


def test_a_general_build_is_kept_only_if_it_is_right(template):
    def kept(*edits):
        runner = runner_of(template("twice", *edits).at(n=1024, device="interpreter"))
        cases = Cases(runner.opened(Timeouts()), runner.spec.usual)
        builds = checked_builds(cases, [{"n": 1001}])
        return ["n" in Instance.from_json(each.build.kernels[0]).divisible for each in builds]

    assert kept() == [True, False]
    assert kept("), mask=i < n)", "), mask=i < n // 16 * 16)") == [True]


def test_a_winners_proof_gets_the_builds_of_a_compiler_that_is_stored(template, monkeypatch):
    monkeypatch.setattr(ForInterpreter, "is_stored", True, raising=False)
    runner = runner_of(template("twice").at(n=1024, device="interpreter")).opened(Timeouts())
    proof = json.loads(reach_of(runner, wide_check(runner, runner.spec.usual), False).proof)
    assert proof["samples"]
    assert [len(builds) for builds in proof["builds"].values()] == [2]


class Recorder(InterpreterQueue):
    """Stands in for a card's queue. It runs nothing, and takes a `DeviceArray` as its own."""

    def load(self, compiled):
        return compiled

    def launch(self, program, call, memory):
        self.divisible = Instance.from_json(program.build.kernels[0]).divisible

    def borrow(self, name, array):
        return array if isinstance(array, DeviceArray) else None


@pytest.fixture
def stock_builds():
    """Store a template's default as a winner on an H100, with builds that are not run."""

    def add(template, at, builds, config=None):
        store, definition, device = Store(), definition_of(template), card()
        point = definition.plan.point(at)
        config = complete(scope_of(definition.plan, device.limits, *point), config or {})
        reach = Reach({}, {}, with_builds("", device, builds))
        trial = wb.Trial(config, "ok", samples=(1.0,), resources={"local_bytes": 0})
        entry = winners.Entry(trial, {}, {"x": "float16", "y": "float16"}, True, "repeats", reach)
        key = trials.TrialKey(definition, point, device, "cold", "")
        study = trials.begin_study(store, key, "manual", 0, Timeouts())
        winners.promote(store, study, entry, entry, None, "stocked")

    return add


@pytest.mark.parametrize("has_general", [True, False])
def test_production_launches_stored_code_or_refuses(
    template, stock_builds, monkeypatch, has_general
):
    twice, queue = template("twice"), Recorder(card())
    builds = [built(twice, {"n": n}).compiled for n in (1024, *[1001] * has_general)]
    stock_builds(twice, {"n": 1024}, builds)
    wb.export("twice", "sqlite", "shipped.sqlite")
    monkeypatch.setattr(production, "open_queue", lambda *_: queue)
    monkeypatch.setattr(ForCards, "compile", None)
    monkeypatch.setitem(sys.modules, "triton", None)
    kernel = Database("shipped.sqlite").kernel("twice")
    kernel(x=np.ones(2048, np.float16))
    assert queue.divisible == ["x", "y", "n"]
    with pytest.raises(wb.InputError, match="multiple of 16 bytes"):
        kernel(x=DeviceArray(1026, (1024,), np.dtype("float16"), 2048, 1026))
    if has_general:
        assert not kernel.warm().failures
        kernel(x=np.ones(77, np.float16))
        assert queue.divisible == ["x", "y"]
    else:
        with pytest.raises(wb.WorkbenchError, match="none of its stored builds"):
            kernel(x=np.ones(77, np.float16))


def test_stored_builds_travel_in_bundles_and_as_text(template, stock_builds, python, tmp_path):
    twice = template("twice")
    stock_builds(twice, {}, [built(twice).compiled])
    wb.export("twice", "text", "winners")
    python("-m", "workbench", "import", "winners", "--db", "merged.sqlite")
    with pytest.warns(UserWarning, match="imported"):
        wb.export("twice", "bundle", "package", db="merged.sqlite")
    (shipped,) = (tmp_path / "package").rglob("*.sqlite")
    with closing(sqlite3.connect(shipped)) as connection:
        ((data,),) = connection.execute("SELECT data FROM proofs")
    assert len(json.loads(data)["builds"]["SM9.0"]) == 1
    assert "triton" not in (tmp_path / "package/pyproject.toml").read_text()
    with pytest.raises(wb.InputError, match="bundle"):
        wb.export("twice", "header", "twice.h")


def test_production_never_interprets(template, stock_builds):
    stock_builds(template("twice"), {}, [])
    with pytest.raises(wb.WorkbenchError):
        Database().kernel("twice", "interpreter")


def test_winners_become_vllms_file(template, stock_builds, tmp_path):
    knobs = "".join(f"#pragma wb tune BLOCK_SIZE_{axis} = 32, 64\n" for axis in "MNK")
    more = f"size n = 1000, E = 8, tokens = 1\n{knobs}#pragma wb let GROUP_SIZE_M = 8"
    with pytest.warns(UserWarning, match="never used"):
        moe = template("twice", "size n = 1000", more)
    stock_builds(moe, {"tokens": 64}, [], {"BLOCK_SIZE_M": 64})
    stock_builds(moe, {"tokens": 8}, [])
    with pytest.warns(UserWarning, match="vLLM"):
        wb.export("twice", "vllm", "tuned", values={"N": "n // 2"})
    text = (tmp_path / "tuned/E=8,N=500,device_name=NVIDIA_H100.json").read_text()
    usual = {"BLOCK_SIZE_N": 32, "BLOCK_SIZE_K": 32, "GROUP_SIZE_M": 8, "num_warps": 4}
    assert json.loads(text) == {
        "8": usual | {"BLOCK_SIZE_M": 32},
        "64": usual | {"BLOCK_SIZE_M": 64},
    }


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "knobs"),
    [
        ("twice", {}),
        ("two passes", {}),
        ("described", {}),
        ("product", {}),
        ("product", {"BM": 128, "num_ctas": 2}),
    ],
)
def test_a_card_runs_and_times_it(template, name, knobs):
    trial = template(name).at(device="cuda").run(knobs)
    assert trial.ok, trial
    assert trial.time_ms


@pytest.mark.gpu
def test_a_card_serves_a_winner_without_triton(template, python):
    assert template("twice").at(n=1 << 16, device="cuda").tune(progress=False).best
    python(
        "-c",
        "import sys; sys.modules['triton'] = None\n"
        "import numpy as np; from workbench.runtime import Database\n"
        "kernel = Database().kernel('twice')\n"
        "for n in (1 << 16, 1001):\n"
        "    assert (kernel(x=np.ones(n, np.float16)) == 2).all()",
    )


@pytest.mark.parametrize(("chip", "lanes"), [("gfx942", 64), ("gfx1100", 32)])
@pytest.mark.parametrize("name", ["twice", "described", "two passes"])
def test_the_arguments_are_those_that_amds_binary_declares(template, name, chip, lanes):
    from workbench.runtime.backends.hip.code_object import kernels

    executable = built(template(name), capability=chip)
    compiled = executable.compiled
    for call in executable.calls:
        binary = compiled.binary[slice(*compiled.entries[call.kernel].span)]
        assert sizes_of(call) == kernels(binary)[compiled.symbols[call.kernel]].parameter_bytes
    assert executable.calls[-1].local_size[0] == (2 if name == "two passes" else 4) * lanes
