"""The header hands CUDA's driver what the runtime would. NVRTC is real, and the driver is not."""

import math
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.inspection.targets import device_for
from workbench.runtime import Database
from workbench.runtime.arguments import link
from workbench.runtime.binding import bind, scope_of
from workbench.runtime.proof import Proof, Samples, drawn, packed, ranks
from workbench.runtime.values import canonical
from workbench.store import trials, winners
from workbench.store.store import Store
from workbench.tuning.requests import Reach
from workbench.tuning.workers.worker import Timeouts

compiler = pytest.importorskip("workbench.runtime.backends.cuda.compiler")
discovery = pytest.importorskip("workbench.runtime.backends.cuda.discovery")

SCALE = """
#pragma wb option T = float, double
#pragma wb size n = 1000
#pragma wb tune N = 4, 2
#pragma wb type pair = float32
#pragma wb arg h = 0.1, tiny = -3e-7, b = 1 / 3, v = (1, 2, 3), p = (0.5, 2), big = 2**64 - 1
#pragma wb flags --use_fast_math -DEXTRA=@N@
#pragma wb in rows[3, n]
#pragma wb out y[n]
#pragma wb init y = 0 if N == 2
#pragma wb launch scale<T, N * 2>: grid = (cdiv(n, 64), 2), block = 64, shared = 60000
#pragma wb launch clear: global = n * 3
#include <cuda_fp16.h>
#include <cuda_bf16.h>
struct pair { float a, b; };
template <class U, int COUNT>
__global__ void scale(int n, __half h, __half tiny, __nv_bfloat16 b, int3 v, pair p,
                      unsigned long long big, const U *const *rows, U *y) {
    y[0] = rows[0][COUNT + EXTRA + N];
}
__global__ void clear(T *y) { y[0] = 0; }
"""
COPY = """
#pragma wb size n = 1000
#pragma wb let SHORT = n < 500
#pragma wb in from_rows[3, n]
#pragma wb out to_rows[3, n]
#pragma wb launch global = (n, 3), local = 1
__global__ void copy(int n, const double *const *from_rows, double *const *to_rows) {
    to_rows[blockIdx.y][blockIdx.x] = from_rows[blockIdx.y][SHORT ? blockIdx.x % n : blockIdx.x];
}
"""
GEMV_AT = {"m": 100000, "n": 256, "TRANS": "yes"}


def proof_of_copy():
    """It allows no error in any element."""
    stock = np.linspace(-1, 1, 30)
    offsets = np.arange(3 * 101, dtype="<u4") * 8
    lows = ranks(drawn("from_rows", stock, (3, 101)), offsets, 8, True)
    samples = Samples("to_rows", 8, True, *map(packed, (offsets, lows, 0 * lows)))
    return canonical(Proof({"n": 101}, {"from_rows": packed(stock)}, [samples])._asdict())


def store_winner(db, template, at, device, config, reach=None):
    store, definition = Store(db), template._definition
    subject = trials.TrialKey(definition, definition.plan.point(at), device, "cold", "")
    entry = winners.Entry(wb.Trial(config, "ok", samples=(1.0,)), {}, {}, True, reach=reach)
    study = trials.begin_study(store, subject, "manual", 0, Timeouts())
    winners.promote(store, study, entry, entry, None, "stocked")


@pytest.fixture(scope="module")
def exported(tmp_path_factory, header, build):
    folder, card = tmp_path_factory.mktemp("cuda"), device_for("sm_90")
    db, card = folder / "db.sqlite", card._replace(driver=f"CUDA 12.8, {discovery.toolchain()}")
    store_winner(db, wb.parse(SCALE), {}, card, {"N": 2})
    with Database(db) as database:
        shipped = dict(database.lookup("gemv", card, **GEMV_AT).config)
    store_winner(db, wb.load("gemv"), GEMV_AT, card, shipped)
    older = card._replace(driver="CUDA 12.8, NVRTC 11.0")
    store_winner(db, wb.parse(COPY), {}, older, {}, Reach({"n": 8000}, {}, proof_of_copy()))
    texts = [header(folder / f"{name}.h", name, db) for name in ("scale", "gemv", "copy")]
    (folder / "kernels.h").write_text("".join(texts))
    toolkit = compiler._folders()[1:]
    library = next(Path(toolkit[0]).parent.glob("lib*/libnvrtc.so*"))
    flags = ["-isystem", toolkit[0], "-x", "none", library, f"-Wl,-rpath,{library.parent}"]
    flags += ["-Wl,--disable-new-dtags"]  # NVRTC loads a second library from that folder
    return db, card, toolkit, build(folder, "cuda.cpp", language="c++", flags=flags)


def in_python(executable):
    for name, buffer in executable.bound.buffers.items():
        dtype = executable.types[name]
        size = math.prod(buffer.shape) * dtype.itemsize
        yield f"{name} {dtype.name} {size} {int(name in executable.tables)}"
    for name in executable.bound.zeroed:
        size = math.prod(executable.bound.buffers[name].shape) * executable.types[name].itemsize
        yield f"fill {name} 0 {size}"
    for call in executable.calls:
        total, block = ((*e, 1, 1)[:3] for e in (call.global_size, call.local_size or (250,)))
        grid = (size // width for size, width in zip(total, block, strict=True))
        values = (value.hex() if isinstance(value, bytes) else value for value in call.arguments)
        symbol = executable.compiled.symbols[call.kernel]
        yield " ".join(map(str, (symbol, *grid, *block, call.shared_bytes, *values)))


@pytest.mark.parametrize(
    ("name", "at", "scalars"),
    [
        ("scale", {"n": 1000}, {}),
        ("gemv", GEMV_AT, {"alpha": 0.1, "incx": -2}),
    ],
)
def test_launches_equal_the_runtimes(exported, name, at, scalars):
    db, card, toolkit, run = exported
    with Database(db) as database:
        selection = database.lookup(name, card, **at)
    point = selection._plan.point(at)
    binding = bind(
        scope_of(selection._plan, card.limits, *point, selection.config, scalars), scalars
    )
    executable = link(binding, compiler.compile_source(binding.build, card.architecture))
    assert (len(executable.calls), selection.device_match != "default") == (2, True)
    texts = (", ".join(f"{key}={value}" for key, value in part.items()) for part in (at, scalars))
    assert run(name, *texts, *toolkit) == list(in_python(executable))


@pytest.mark.parametrize("n", [200, 1000])  # of which only the first has the proof's source
def test_a_new_toolkit_runs_the_proof_once_on_a_stream_of_its_own(exported, n):
    *_, toolkit, run = exported
    proof, *buffers, launch = run("copy", f"n={n}", "", *toolkit)
    assert proof == "proof at n=101"
    assert buffers == [f"{name}_rows float64 {24 * n} 1" for name in ("from", "to")]
    assert launch.split()[1:4] == [str(n), "3", "1"]


def test_a_failed_proof_bars_the_launch(exported, monkeypatch):
    *_, toolkit, run = exported
    monkeypatch.setenv("MISCOMPILED", "1")
    proof, first, second, *_, launch = run("copy", "", "", *toolkit)
    assert (proof, first) == ("proof at n=101", second)
    assert "it failed its proof: at n=101, element 302 of to_rows was wrong" in first
    assert "not prepared" in launch


def test_a_proof_that_cannot_run_bars_the_launch_and_frees_what_it_took(exported, monkeypatch):
    *_, toolkit, run = exported
    monkeypatch.setenv("FULL", "1")
    first, second, *_, launch = run("copy", "", "", *toolkit)
    assert first == second == "The configuration's proof at n=101 can't run. to_rows: CUDA error 2."
    assert "not prepared" in launch


@pytest.mark.parametrize(
    ("word", "line"),
    [
        ("tensor_map", "arg p = tensor_map(y, box=64) if n < 0"),
        ("cluster", "launch clear: grid = 2, block = 1, cluster = 2"),
        ("cooperative", "launch clear: grid = 2, block = 1, cooperative = 1"),
    ],
)
def test_what_only_the_runtime_can_launch_is_refused_by_name(word, line):
    text = f"{SCALE.replace(' p = (0.5, 2),', '')}#pragma wb {line}"
    store, definition = Store(), wb.parse(text)._definition
    subject = trials.TrialKey(
        definition, definition.plan.point({}), device_for("sm_90"), "cold", ""
    )
    entry = winners.Entry(wb.Trial({"N": 2}, "ok", samples=(1.0,)), {}, {}, True)
    study = trials.begin_study(store, subject, "manual", 0, Timeouts())
    winners.promote(store, study, entry, entry, None, "stocked")
    with pytest.raises(wb.InputError, match=f"scale uses {word} .* --format bundle"):
        wb.export("scale", "header", "scale.h")
    assert not Path("scale.h").exists()
    assert (wb.export("scale", "bundle", "out") / "pyproject.toml").exists()
