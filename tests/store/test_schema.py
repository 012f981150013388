"""schema/, the migrations and the models describe one and the same database."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine

from workbench.runtime.layout import APPLICATION_ID, FORMAT_VERSION
from workbench.store.models import Row
from workbench.store.store import Store

SCHEMA = Path(__file__).resolve().parents[2] / "schema"


def rows(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def structure(path):
    """Columns, foreign keys and indexes by table, whatever order they were declared in."""

    def table(name):
        indexes = {
            (index if origin == "c" else "", unique, *rows(path, columns.format(index)))
            for _, index, unique, origin, _ in rows(path, f"PRAGMA index_list({name})")
        }
        return {
            "columns": {row[1]: row[2:] for row in rows(path, f"PRAGMA table_info({name})")},
            "links": {row[2:] for row in rows(path, f"PRAGMA foreign_key_list({name})")},
            "indexes": indexes,
        }

    columns = "SELECT name FROM pragma_index_info('{}') ORDER BY seqno"
    names = rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name: table(name) for (name,) in names}


@pytest.fixture
def migrated():
    return Store("migrated.sqlite").path


@pytest.fixture
def scripted():
    with closing(sqlite3.connect("scripted.sqlite")) as connection:
        connection.executescript((SCHEMA / "schema.sql").read_text())
    return "scripted.sqlite"


def test_the_script_makes_what_the_migrations_make(migrated, scripted):
    assert structure(scripted) == structure(migrated)
    triggers = "SELECT sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name"
    assert rows(scripted, triggers) == rows(migrated, triggers)
    marks = "SELECT * FROM pragma_application_id, pragma_user_version, alembic_version"
    expected = [(APPLICATION_ID, FORMAT_VERSION, str(FORMAT_VERSION))]
    assert rows(scripted, marks) == rows(migrated, marks) == expected


def test_the_models_make_what_the_migrations_make(migrated):
    Row.metadata.create_all(create_engine("sqlite:///models.sqlite", poolclass=NullPool))
    expected = structure(migrated)
    del expected["alembic_version"]
    assert structure("models.sqlite") == expected


def test_the_description_covers_each_column_and_no_other(migrated):
    text = (SCHEMA / "README.md").read_text()
    described = {
        table: set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| ([^|]+)", section))))
        for table, section in re.findall(r"(?ms)^### `(\w+)`$(.*?)(?=^#)", text)
    }
    assert described == {
        name: table["columns"].keys() - {"id", "created_at"}
        for name, table in structure(migrated).items()
    }
    assert f"| `application_id` | `0x{APPLICATION_ID:X}`" in text
    assert f"| `user_version` | `{FORMAT_VERSION}` |" in text


def test_the_described_query_runs(migrated):
    (query,) = re.findall(r"(?s)```sql(.*?)```", (SCHEMA / "README.md").read_text())
    assert rows(migrated, query) == []
