"""What the routes answer about databases, includes and exports, without a server."""

import re
from pathlib import Path

import pytest

import workbench as wb
from workbench.jupyter.server.files import OutsideRoot
from workbench.jupyter.server.manager import Manager
from workbench.jupyter.server.wording import for_sidebar


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "root" / "sub").mkdir(parents=True)
    return root.parent


@pytest.mark.parametrize("spelling", ["{}/db.sqlite", "~/db.sqlite", "../db.sqlite"])
def test_the_servers_own_database_may_lie_outside_the_root(root, stock, monkeypatch, spelling):
    winner, sidebar = stock(2), Manager(root)
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("WORKBENCH_DB", spelling.format(root.parent))
    (db,) = sidebar.databases("", [""])["databases"]
    assert db == sidebar.winners("sub")["path"] == str(root.parent / "db.sqlite")
    assert sidebar.change(db, winner.id, "pin")["pinned"]
    assert sidebar.export(db, "k", "csv")["filename"] == "k.csv"
    with pytest.raises(OutsideRoot, match=re.escape(f"{root.parent}/other.sqlite lies outside")):
        sidebar.winners("../other.sqlite")


def test_a_database_has_one_name_however_it_is_spelt(root):
    (root / "link").symlink_to("sub")
    named = ["", "./db.sqlite", f"{root}/sub/db.sqlite", "../link/db.sqlite", "../a b.sqlite"]
    for folder in ("sub", f"{root}/sub"):
        assert Manager(root).databases(folder, named)["databases"] == [
            "sub/db.sqlite",
            "a b.sqlite",
        ]


def test_the_stamp_follows_the_file_and_tells_nothing_of_others(root, stock):
    inside, stamps = Manager(root.parent), set()
    for wg in (2, 4):
        stamps.add(inside.stamp("db.sqlite")["stamp"])
        stock(wg)
    assert len(stamps | {inside.stamp("db.sqlite")["stamp"]}) == 3
    assert Manager(root).stamp("../db.sqlite") == {"stamp": ""}


def test_includes_are_read_only_where_jupyter_would_serve_them(root):
    for path in (root / ".hidden.h", root.parent / "outside.h"):
        path.write_text("secret")
    (root / "link.h").symlink_to(root.parent / "outside.h")
    (root / "sub" / "a.h").write_text(text := '#include "a.h"\n#include "../link.h"')
    barred = [
        ".hidden.h",
        "../outside.h",
        "outside.h",
        "link.h",
        "../gemv.cl",
        "sub",
        "\0",
        "x" * 999,
    ]
    sidebar = Manager(root)
    assert sidebar.includes("", [*barred, "a.h"], ["sub", ".."]) == {"texts": [text]}
    assert "__kernel" in sidebar.includes("", ["workbench/portable.h"], [])["texts"][0]


def test_no_advice_of_an_export_names_a_flag_that_the_sidebar_lacks():
    folder = Path(wb.__file__).parent / "exchange"
    paths = [p for p in folder.rglob("*.py") if p.parent.name != "imports" and p.stem != "writing"]
    texts = [text for path in paths for text in re.findall(r'"[^"\n]*"', path.read_text())]
    # A whole command, as in a generated file's heading, stays a command.
    advice = [text for text in texts if re.search(r'[ ("]--\w', text) and "`" not in text]
    assert len(advice) > 10
    assert [text for text in map(for_sidebar, advice) if "--" in text] == []
