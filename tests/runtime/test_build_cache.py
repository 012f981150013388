"""The builds on disk."""

import os
import random
import resource

import platformdirs

from workbench.runtime.backends.protocols import Compiled
from workbench.runtime.build_cache import BuildCache, build_key
from workbench.runtime.folders import cache_folder
from workbench.runtime.languages.c import OPENCL
from workbench.runtime.languages.protocols import Build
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


def test_an_entry_under_another_key_is_none(tmp_path):
    cache = BuildCache(tmp_path)
    cache.put("key", built(0, 100))
    (tmp_path / "key").rename(tmp_path / "other")
    os.mkfifo(tmp_path / "pipe")
    assert (cache.get("other"), cache.get("pipe")) == (None, None)


def test_what_others_could_write_is_not_read(tmp_path):
    cache = BuildCache(folder := tmp_path / "builds")
    cache.put("key", built(0, 100))
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "key")] == [0o700, 0o600]
    for path in (folder / "key", folder):
        path.chmod(0o775)
        assert cache.get("key") is None
        cache.put("key", built(0, 100))
        assert cache.get("key") == built(0, 100)


def test_another_users_entry_or_folder_is_left_alone(tmp_path, monkeypatch):
    def give_away(path):
        if os.geteuid() == 0:
            os.chown(path, 12345, -1)
        else:  # only root can, so we become the other user
            monkeypatch.setattr(os, "geteuid", lambda: 12345)

    cache = BuildCache(tmp_path)
    cache.put("key", built(0, 100)), cache.put("ours", built(1, 100))
    give_away(tmp_path / "key")
    assert cache.get("key") is None
    give_away(tmp_path)
    cache.put("new", built(2, 100))
    assert (cache.get("ours"), (tmp_path / "new").exists()) == (None, False)


def test_the_key_follows_the_device_the_driver_the_source_and_the_flags(cpu):
    compiler, build = OPENCL.compilers["opencl"], Build("a", ())
    devices = [cpu, cpu._replace(name="b"), cpu._replace(driver="b")]
    keys = {build_key(compiler, device, build) for device in devices}
    keys |= {build_key(compiler, cpu, other) for other in (Build("b", ()), Build("a", ("-Db",)))}
    assert len(keys) == 5


def test_the_folder_is_where_platformdirs_has_it(monkeypatch):
    monkeypatch.delenv("WORKBENCH_CACHE")
    assert cache_folder("builds") == platformdirs.user_cache_path("kernel-workbench") / "builds"
