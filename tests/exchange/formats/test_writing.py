"""Files and folders are written whole or not at all, and other people's files stay."""

import errno
import os
import shutil
import zipfile
from pathlib import Path

import pytest

import workbench as wb
from workbench.exchange.request import Output
from workbench.exchange.writing import write
from workbench.runtime import InputError

FIRST = {"same": b"1", "changes": b"1", "sub/goes": b"1"}
SECOND = {"same": b"1", "changes": b"2", "new/comes": b"2"}
LIST = ".x.sha256"


def put(files, path="out", name="x"):
    return write(Output(name, files), Path(path))


@pytest.fixture(params=[{}, {"mine": b"0", "sub/mine": b"0"}], ids=["alone", "shared"])
def others(request):
    """A first export in `out`, with or without someone else's files beside it."""
    put(FIRST)
    for name, data in request.param.items():
        Path("out", name).write_bytes(data)
    return request.param


def test_a_second_export_replaces_the_first_and_nothing_else(others, tree, program):
    os.utime("out/same", (1, 1))
    put(SECOND)
    assert tree("out").keys() == {*SECOND, *others, LIST}
    assert tree("out").items() >= (SECOND | others).items()
    assert Path("out/sub").exists() == bool(others)
    assert os.stat("out/same").st_mtime == 1
    assert os.listdir() == ["out"]
    program("sh", "-c", f"cd out && sha256sum --check {LIST}")


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize("turn", range(3))
def test_a_failure_at_any_step_leaves_the_old_export(others, tree, monkeypatch, call, turn):
    before, real, turns = tree("."), getattr(os, call), iter(range(99))

    def failing(*arguments):
        if next(turns) == turn:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments)

    monkeypatch.setattr(os, call, failing)
    if call == "replace" and not others:  # the folder is swapped whole, with no step between
        put(SECOND)
        assert next(turns) == 0
        return
    with pytest.raises(InputError, match="No space left"):
        put(SECOND)
    assert tree(".") == before
    assert not Path("out/new").exists()


@pytest.mark.parametrize(("name", "reason"), [("changes", "was edited"), ("new/comes", "is not")])
def test_a_file_in_the_way_stops_the_export(tree, name, reason):
    put(FIRST)
    os.mkdir("out/new")
    Path("out", name).write_text("mine")
    before = tree(".")
    with pytest.raises(InputError, match=f"{name} {reason}"):
        put(SECOND)
    assert tree(".") == before


def test_an_edited_file_outlives_the_export_that_wrote_it():
    put(FIRST)
    Path("out/sub/goes").write_text("mine")
    (note,) = put(SECOND)
    assert "goes" in note
    assert Path("out/sub/goes").read_text() == "mine"


def test_exports_share_the_current_folder(tree):
    put({"a": b"1"}, "."), put({"b": b"1"}, ".", name="y"), put({"c": b"1"}, ".")
    assert tree(".").keys() == {"b", "c", LIST, ".y.sha256"}


def test_a_list_has_no_say_outside_its_folder():
    put({"a": b"1"})
    Path("kept").write_bytes(b"1")
    Path("out/link").symlink_to("..")
    line = Path("out", LIST).read_text()
    names = ("../kept", Path("kept").absolute(), "link/kept")
    Path("out", LIST).write_text("".join(line.replace("  a", f"  {name}") for name in names))
    put({"b": b"1"})
    assert Path("kept").exists()


def test_a_zip_unpacks_to_the_same_folder(tree):
    put(FIRST), put(FIRST, "out.zip")
    with zipfile.ZipFile("out.zip") as archive:
        archive.extractall()
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    assert tree("x") == tree("out")


def test_a_link_a_pipe_or_an_open_file_is_written_through():
    Path("link").symlink_to("target")
    put(b"1", "link")
    assert Path("target").read_bytes() == b"1"
    with open("target", "ab") as log:
        put(b"2", f"/dev/fd/{log.fileno()}")
    assert Path("target").read_bytes() == b"12"
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        put(b"3", "pipe")
        assert reader.read() == b"3"


def test_an_exported_database_is_replaced_and_a_working_one_is_not(stock):
    stock(2)
    first = wb.export("k", "sqlite", "out").read_bytes()
    shutil.copy("db.sqlite", "working")
    stock(4)
    assert wb.export("k", "sqlite", "out").read_bytes() != first
    with pytest.raises(InputError, match="a database that no export wrote"):
        wb.export("k", "sqlite", "working")
