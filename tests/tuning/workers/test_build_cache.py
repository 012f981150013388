"""The builds on disk."""

import os
import random
import resource

from workbench.runtime.backends.protocols import Compiled
from workbench.runtime.languages.protocols import Build
from workbench.tuning.workers.build_cache import BuildCache
from workbench.tuning.workers.device import DeviceWorkers


def built(number, size):
    binary = random.Random(number).randbytes(size)
    return Compiled(Build(str(number), (), ("k",)), binary, {"k": ()}, {}, "", {}, "", {})


def test_it_keeps_its_cap_and_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "1")
    cache, folder = BuildCache(), tmp_path / "builds"
    for number in range(60):
        cache.put(str(number), built(number, 40_000))
        os.utime(folder / str(number), (number, number))
        assert cache.get("0") == built(0, 40_000)
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20
    assert cache.get("1") is None
    assert BuildCache().get("59") == built(59, 40_000)


def test_a_build_larger_than_the_cap_is_not_kept(tmp_path):
    BuildCache(tmp_path / "builds", 1000).put("key", built(0, 2000))
    assert not list((tmp_path / "builds").iterdir())


def test_a_damaged_entry_or_an_unusable_folder_only_costs_a_build(tmp_path):
    cache = BuildCache(tmp_path)
    cache.put("key", built(0, 100))
    (tmp_path / "key").write_bytes((tmp_path / "key").read_bytes()[:-9])
    assert cache.get("key") is None
    unusable = BuildCache(tmp_path / "key" / "below a file")
    unusable.put("key", built(0, 100))
    assert unusable.get("key") is None


def test_a_write_without_room_leaves_no_draft(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        BuildCache(tmp_path).put("key", built(0, 40_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []


def test_what_dead_processes_left_goes_after_an_hour(tmp_path, monkeypatch, cpu):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    for name in ("tmp-old", "tempfile_old.cl", "other", "tmp-new", "tempfile_new"):
        (tmp_path / name).touch()
        if "new" not in name:
            os.utime(tmp_path / name, (0, 0))
    BuildCache(tmp_path).put("key", built(0, 100))
    DeviceWorkers(cpu).close()
    assert {path.name for path in tmp_path.iterdir()} == {"other", "tmp-new", "tempfile_new", "key"}
