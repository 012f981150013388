import csv
import json
import os
from pathlib import Path

import pytest

from workbench import exchange
from workbench.runtime import InputError, NotFoundError
from workbench.store.store import Store


def test_json_holds_the_current_winners_of_one_kernel(stock):
    stock(2), stock(3), stock(4, name="other")
    name, content = exchange.render(Store(), "k", "json")
    (winner,) = json.loads(content)["winners"]
    assert (name, winner["config"], winner["sizes"]) == (
        "k.json",
        {"WG": 3},
        {"m": 1024, "n": 1024},
    )


def test_csv_has_a_column_for_each_value_and_no_formulas(stock):
    stock(2, m=8), stock(4, name="=other")
    rows = csv.DictReader(exchange.render(Store(), None, "csv")[1].decode().splitlines())
    found = [(row["name"], row["sizes.m"], row["config.WG"]) for row in rows]
    assert found == [("'=other", "1024", "4"), ("k", "8", "2")]


def test_a_link_or_a_pipe_is_written_through_and_not_replaced(stock):
    stock(2)
    content = exchange.render(Store(), None, "json")[1]
    Path("link").symlink_to("target")
    exchange.export(Store(), None, "json", Path("link"))
    assert Path("target").read_bytes() == content
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        exchange.export(Store(), None, "json", Path("pipe"))
        assert reader.read() == content


@pytest.mark.parametrize(
    ("name", "form", "path", "error", "reason"),
    [
        ("k", "jsn", "out", InputError, "Did you mean 'json'"),
        ("kk", "json", "out", NotFoundError, "Did you mean 'k'"),
        ("k", "json", "db.sqlite", InputError, "the database itself"),
        ("k", "json", "missing/out", InputError, "Can't write"),
        ("k", "json", ".", InputError, "Can't write"),
    ],
)
def test_a_refused_export_writes_nothing(stock, tmp_path, name, form, path, error, reason):
    stock(2)
    with pytest.raises(error, match=reason):
        exchange.export(Store(), name, form, Path(path))
    assert os.listdir(tmp_path) == ["db.sqlite"]
