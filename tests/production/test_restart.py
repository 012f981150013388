"""A service that starts again builds nothing, and what it finds on disk can only cost a build."""

import os
import shutil
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.build_cache import BuildCache
from workbench.runtime.discovery import present_devices

pytestmark = pytest.mark.slow

CALLS, RIGHT = ("call(64)", "call(100)"), [[2, 32, "device"]] * 2


@pytest.fixture(scope="module")
def tuned(scale, cpu, tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "db.sqlite"
    text = "#ifndef FACTOR\n#define FACTOR 2\n#endif" + scale("FACTOR", 2)
    wb.parse(text, name="k").at(device=cpu).save({"WG": 32}, db=path)
    return path


@pytest.fixture(autouse=True)
def _stored(tuned):
    shutil.copy(tuned, "db.sqlite")


def entries():
    return sorted(Path("cache/builds").iterdir())


@pytest.mark.parametrize("kernel_cache", ["1", "0"])
def test_each_pocl_here_builds_once_even_without_warm(serve, kernel_cache):
    for name in (d.name for d in present_devices() if d.name.startswith(("pthread-", "cpu-"))):
        first, second = (serve(*CALLS, device=name, POCL_KERNEL_CACHE=kernel_cache) for _ in "12")
        assert [value[:2] for value in first.values + second.values] == [[2, 32]] * 4
        assert first.builds[0] > 0
        assert second.builds == [0, 0]


def test_what_is_kept_is_the_machine_code_that_a_launch_makes(serve, cpu):
    serve(*CALLS, POCL_CACHE_DIR="ahead")
    plain = "setattr(kernel._programs, 'late_compiler', None)"
    serve(plain, *CALLS, POCL_CACHE_DIR="launched")
    (ahead,), (launched,) = (Path(f).glob("*/*/*/32-1-1-*/*.so") for f in ("ahead", "launched"))
    assert ahead.read_bytes() == launched.read_bytes()


def test_a_compilers_options_are_part_of_the_key(serve):
    assert serve("call(64)").values[0][0] == 2
    assert serve("call(64)", POCL_EXTRA_BUILD_FLAGS="-DFACTOR=5").values[0][0] == 5
    assert serve(*CALLS)[:2] == (RIGHT, [0, 0])


def test_damaged_and_swapped_entries_are_built_again(serve):
    serve(*CALLS)
    one, other, *rest = entries()
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0]), one.write_bytes(contents[1])
    for path in rest:
        path.write_bytes(path.read_bytes()[:-1])
    assert serve(*CALLS).values == RIGHT
    assert serve(*CALLS).builds == [0, 0]


def test_a_binary_that_the_driver_refuses_is_replaced(serve):
    serve(*CALLS)
    cache = BuildCache(Path("cache/builds"))
    (key,) = (p.name for p in entries() if zlib.decompress(p.read_bytes()[32:])[:4] == b"pocl")
    cache.write(key, b"no binary at all" * 20)
    assert serve(*CALLS).values == RIGHT
    assert serve(*CALLS).builds == [0, 0]


def test_a_whole_build_that_the_driver_refuses_is_replaced(cpu, monkeypatch):
    def call():
        return set(Database().kernel("k", cpu)(x=np.ones(64, np.float32)))

    monkeypatch.setenv("WORKBENCH_CACHE", "cache")
    monkeypatch.setattr("workbench.runtime.backends.opencl.queue.library_for", lambda _: None)
    assert call() == {2}
    cache, (path,) = BuildCache(), entries()
    right = cache.get(path.name)
    cache.put(path.name, type(right)(**vars(right) | {"binary": b"no binary at all" * 20}))
    assert call() == {2}
    assert cache.get(path.name).binary == right.binary


def test_services_that_start_at_once_share_both_caches(serve):
    with ThreadPoolExecutor(3) as pool:
        started = [pool.submit(serve, *CALLS, POCL_CACHE_DIR="pocl") for _ in range(3)]
    assert [each.result().values for each in started] == [RIGHT] * 3
    assert serve(*CALLS).builds == [0, 0]


def test_another_build_of_the_source_may_take_its_file_away_meanwhile(serve):
    served = serve("disturb_packing()", *CALLS, POCL_CACHE_DIR="pocl")
    assert served.values[1:] == RIGHT
    assert serve(*CALLS).builds == [0, 0]


@pytest.mark.parametrize("home", [os.devnull, None])
def test_it_serves_without_a_home_to_write_in(serve, tmp_path, home):
    (scratch := tmp_path / "scratch").mkdir()
    bare = {"HOME": home, "XDG_CACHE_HOME": None, "POCL_CACHE_DIR": None, "TMPDIR": scratch}
    cache = {"WORKBENCH_CACHE": None} if home else {}  # the account's own home would be found
    served = serve("kernel.warm()", *CALLS, **bare, **cache)
    assert (served.values, served.builds[1:]) == ([[2, []], *RIGHT], [0, 0])
    assert list(scratch.iterdir()) == []
