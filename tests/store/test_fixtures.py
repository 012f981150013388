"""Every database format that was ever released keeps opening, and keeps its meaning."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import JSON, select

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.layout import FORMAT_VERSION
from workbench.store import winners
from workbench.store.models import Row
from workbench.store.sources import origin_of
from workbench.store.store import Store

FIXTURES = Path(__file__).with_name("fixtures")
#: A failure here is mended in the code. The files stand for those that users have.
DIGESTS = {1: "34c70bc952ad82fc", 2: "f259403f3e1ac8db"}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture
def original(version):
    return FIXTURES / f"format_{version}.sqlite"


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copyfile(original, tmp_path / "db.sqlite")


@pytest.fixture
def said(original):
    """What the release that wrote the file said of it."""
    return json.loads(original.with_suffix(".json").read_text())


def includes(now, then):
    """Later releases may add fields."""
    return {key: now[key] for key in then} == then


def test_the_file_is_as_it_was_written(original, version):
    assert hashlib.sha256(original.read_bytes()).hexdigest()[:16] == DIGESTS[version]


def test_the_store_reads_every_value_of_every_table(original, copy):
    uri = f"{original.as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as raw, Store(copy).reading() as transaction:
        raw.row_factory = sqlite3.Row
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        for (name,) in raw.execute(tables).fetchall():
            table = Row.metadata.tables[name]
            coded = {column.name for column in table.c if isinstance(column.type, JSON)}
            then = [
                {k: json.loads(v) if k in coded and v else v for k, v in dict(row).items()}
                for row in raw.execute(f"SELECT * FROM {name} ORDER BY id")
            ]
            now = transaction.execute(select(table).order_by(table.c.id)).mappings().all()
            assert len(now) == len(then) > 1, name
            assert all(map(includes, now, then)), name


def test_winners_and_histories_are_as_they_were(copy, said):
    store = Store(copy)
    listed = winners.list_winners(store)
    assert len(listed) == len(said["winners"])
    assert all(map(includes, map(asdict, listed), said["winners"]))
    for number, events in said["histories"].items():
        history = winners.history(store, int(number))
        assert [[event.action, event.reason, event.winner.id] for event in history] == events
    actions = {event[0] for events in said["histories"].values() for event in events}
    assert actions == {"promoted", "withdrawn", "pinned", "unpinned", "restored"}
    assert "y[i] += alpha * x[i]" in origin_of(store, 1).definition.text


@pytest.mark.parametrize("way", ["untouched", "migrated", "merged"])
def test_lookups_answer_as_they_did(copy, original, said, way, version):
    path = copy
    if way == "migrated":
        Store(copy)
    elif way == "merged":
        path = wb.import_file(copy, db="merged.sqlite").database
    with Database(path) as database:
        for case in said["lookups"]:
            found = database.lookup(case["name"], case["device"], **case["at"]).to_dict()
            keys = ("config", "device_match", "size_match")
            # Format 1 took even a comment for an edit, and lent the latest edit's winners first.
            if way != "merged" and (version > 1 or found["size_match"] != "nearest"):
                keys = case["answer"].keys() - {"outdated"}
            assert includes(json.loads(json.dumps(found)), {k: case["answer"][k] for k in keys})
    assert way == "migrated" or copy.read_bytes() == original.read_bytes()


def test_its_kernels_run(copy, cpu):
    x, y = np.arange(300, dtype=np.float32), np.ones(300, np.float32)
    with Database(copy) as database:
        np.testing.assert_array_equal(database.kernel("axpy", cpu)(x=x, y=y, alpha=2), 2 * x + 1)
        np.testing.assert_array_equal(database.kernel("ways", cpu)(n=3), 2 * np.arange(16))


def test_it_takes_new_winners(copy, said, stock):
    stock(8)
    assert len(winners.list_winners(Store(copy))) == len(said["winners"]) + 1
