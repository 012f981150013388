"""The manual's recipe for a damaged database."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from workbench.runtime import Database
from workbench.runtime.layout import SALVAGE

MANUAL = Path(__file__).parents[2] / "docs" / "explanation" / "reliability.md"
RECIPES = {
    "manual": re.search(r"(?s)```sh\n(sqlite3 .*?)```", MANUAL.read_text("utf-8"))[1],
    "message": "\n".join(["DB=db.sqlite", *re.findall(r"(?m)^  sqlite3 .*", SALVAGE)]),
}


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="the sqlite3 shell is absent")
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_winners_are_salvaged_from_a_file_whose_trials_are_ruined(stock, recipe):
    stock(8)
    with closing(sqlite3.connect("db.sqlite")) as connection:
        page, size = connection.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'trials'"
        ).fetchone()
    with Path("db.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)

    subprocess.run(["sh", "-c", recipe], check=True, capture_output=True)

    with closing(sqlite3.connect("salvaged.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Database("salvaged.sqlite") as db:
        assert db.lookup("k", "name=NVIDIA H100").config == {"WG": 8}
