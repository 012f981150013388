"""A full disk and a damaged file. A limit on the size of files stands in for the first."""

import json
import os
import random
import re
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

import workbench as wb
from workbench.jupyter.server.manager import Manager
from workbench.runtime import Database, DatabaseError
from workbench.store.store import Store
from workbench.store.winners import list_winners

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The file holds")]
PAGE = 4096


@contextmanager
def room_for(size):
    """No file can grow past `size`, in this process and in those that it starts meanwhile."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def refused(size, *words, **environment):
    """The error of a command that has no room."""
    line = [sys.executable, "-B", "-m", "workbench", *map(str, words), "--json"]
    with room_for(size):
        done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode in (1, 2), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout)["error"]


@pytest.mark.parametrize("kind", ["add_trials", "promote", "import_cache", "merge"])
def test_a_write_without_room_says_so_and_loses_nothing(writers, kind):
    writers.run("before", steps=20, kinds=["add_trials"])
    writers.run("cramped", kinds=[kind], size_limit=writers.path.stat().st_size + 100)
    (failure,) = writers.failures
    assert failure.startswith(f"Can't use {writers.path}")
    assert "Free some disk space" in failure
    with Database(writers.path) as database:
        assert database.lookup("k", "name=Card", m=100).device_match == "device"
    writers.run("after", steps=2, kinds=[kind])
    assert writers.failures == [failure]
    writers.check()


def test_a_study_without_room_keeps_what_it_stored_and_resumes(spread, writers):
    problem = wb.load(spread).at(cache="hot")
    problem.tune(evals=2, progress=False)  # so that the workers start without the limit
    with room_for(writers.path.stat().st_size + PAGE):
        study = problem.tune(evals=500, wait=False)
        with pytest.raises(DatabaseError, match="Free some disk space"):
            study.wait()
    stored = [trial.config for trial in study.trials]
    assert (study.state, len(stored) > 2) == ("failed", True)
    trials = study.resume(evals=2).trials
    assert sorted(str(t.config) for t in trials if t.reused) == sorted(map(str, stored))
    assert len(trials) == len(stored) + 2
    writers.check()


def test_a_compiler_without_room_puts_nothing_on_a_kernels_record(
    spread, writers, cpu, command, tmp_path
):
    folders = {"POCL_CACHE_DIR": str(tmp_path / "pocl"), "WORKBENCH_CACHE": str(tmp_path / "own")}
    words = ("tune", spread, "--evals", "3", "--cache", "hot", "--device", cpu.name)
    error = refused(200_000, *words, **folders)
    assert f"File too large in {tmp_path / 'pocl'}. Free some disk space" in error
    assert writers.rows("SELECT * FROM trials") == []
    assert [trial["status"] for trial in command(*words)["trials"]] == ["ok"] * 3


@pytest.mark.parametrize("form", ["json", "csv", "t4", "header", "sqlite", "bundle"])
def test_an_export_without_room_leaves_the_earlier_one(form, tmp_path):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    wb.export("bgmv", form, "out", shipped=True)
    wb.export("gemv", form, "warm", shipped=True, db=Store().path)
    before = everything()
    with pytest.raises(wb.WorkbenchError, match="Free some disk space") as caught, room_for(200):
        wb.export("gemv", form, "out", shipped=True)
    assert str(Store().path) not in str(caught.value)
    assert everything() == before


def test_a_page_without_room_leaves_the_earlier_one(tmp_path):
    (page := tmp_path / "page.html").write_text("earlier")
    words = ("layout", "mfma_f32_32x32x8f16", "--arch", "cdna1", "--html", page)
    assert "Free some disk space" in refused(1000, *words, "--force")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def damaged(sound):
    """What disks, copies and downloads do to files."""
    rng = random.Random(0)
    for start in range(0, len(sound), PAGE):
        yield sound[: start + rng.randrange(1, PAGE)]
        yield sound[:start] + bytes(PAGE) + sound[start + PAGE :]
        sector = start + PAGE - 512 * rng.randint(1, 2)  # rows fill a page from its end
        yield sound[:sector] + rng.randbytes(512) + sound[sector + 512 :]


def test_a_damaged_database_gives_an_answer_or_a_clear_error(writers, tmp_path):
    def lookup():
        with Database(path) as database:
            database.lookup("k", "name=Card", m=100)

    writers.run("some", steps=8)
    path, sidebar, errors = tmp_path / "damaged.sqlite", Manager(tmp_path), set()
    uses = (
        lookup,
        lambda: list_winners(Store(path)),
        lambda: sidebar.winners(path.name, "k"),
        lambda: sidebar.history(path.name, 1),
        lambda: wb.export(None, "t4", "out.json", db=path),
        lambda: wb.import_file(path, db="merged.sqlite"),
        lambda: sidebar.change(path.name, 1, "pin"),
    )
    for content in damaged(writers.path.read_bytes()):
        path.write_bytes(content)
        for use in uses:
            try:
                use()
            except wb.WorkbenchError as error:
                errors.add(str(error))
                assert path.read_bytes() == content
    assert errors
    # Without its first bytes, a file that is to be imported could have been anything.
    assert [e for e in errors if not re.search("[Rr]estore a copy|Its format is unknown", e)] == []
