"""Which problems a sweep has, and in which order it takes them."""

from pathlib import Path

import numpy as np
import pandas
import pytest

import workbench as wb
from workbench.api.settings import Settings
from workbench.api.sweeps.schedule import schedule
from workbench.api.sweeps.shapes import parse_grid, points_of
from workbench.tuning.workers.worker import Timeouts

TEMPLATE = wb.parse("""
#pragma wb option P = 32, 64
#pragma wb size m = 8, n = m
__kernel void k() {}
""")


def points(grid=None, shapes=None):
    return points_of(TEMPLATE._definition.plan, grid or {}, shapes)


def listed(grid=None, shapes=None):
    return [(*p.options.values(), *p.sizes.values()) for p in points(grid, shapes)]


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("1..3", [1, 2, 3]),
        ("0..70:32", [0, 32, 64]),
        ("64..512:x2, 100", [64, 128, 256, 512, 100]),
        (range(4, 6), [4, 5]),
        (np.array([7, 7, 9]), [7, 9]),
        (np.int64(5), [5]),
        ([1, "2..3"], [1, 2, 3]),
    ],
)
def test_the_ways_to_list_values(given, values):
    assert [m for _, m, _ in listed({"m": given})] == values


def test_a_grid_is_crossed_with_the_rows_and_defaults_fill_the_rest():
    Path("s.csv").write_text('\ufeff# layers\r\nm; n\r\n1; "2"\r\n\r\n3;\r\n1;2\r\n')
    assert listed(parse_grid("P=32,64"), "s.csv") == [
        (32, 1, 2),
        (64, 1, 2),
        (32, 3, 3),
        (64, 3, 3),
    ]
    Path("s.json").write_text('[{"m": 1, "n": 2}, {"m": 3}]')
    rows = [{"m": 1, "n": 2}, {"m": 3}]
    for shapes in (
        Path("s.json"),
        rows,
        pandas.DataFrame(rows),
        pandas.DataFrame(rows, dtype="Int64"),
    ):
        assert listed(shapes=shapes) == [(32, 1, 2), (32, 3, 3)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.csv", "Größen, März\r\n\r\nm;n\r\n1;2\r\n;\r\n3;4096\r\n".encode("cp1252")),
        ("s.csv", b'sep=,\n"M ", N,\n1,2,\n  \n3,4.096e3\n,,\n'),
        ("s.csv", b'n,m # sizes\r2,1 # small, "odd\r#9,9\r4096.0,3'),
        ("my shapes é.TSV", b"Layers\t\t\n\tm\tn\n\t1\t2\t# first\n\t3\t4096\n"),
        ("s.json", '[{"M": 1, "N": "2"},\r\n{"n": 4096.0, "m": 3}]'.encode("utf-8-sig")),
        ("s.h", "// José\r\n#define L(f) \\ \r\n\tf(1, 2) f(3, 4096)".encode("cp1252")),
    ],
)
def test_a_list_as_people_save_it_gives_the_clean_lists_problems(name, content):
    Path(name).write_bytes(content)
    assert listed(shapes=name) == [(32, 1, 2), (32, 3, 4096)]


WORDY = wb.parse("""
#pragma wb option LAYOUT = row, col
#pragma wb size rows = 8, width = 8
#pragma wb tune WG = 1, 2
#pragma wb arg alpha = 1.0 * WG
__kernel void k(float alpha) {}
""")._definition.plan


def wordy(name, text):
    Path(name).write_text(text)
    return [(*p.options.values(), *p.sizes.values()) for p in points_of(WORDY, {}, name)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.csv", 'rows,width,LAYOUT,Why\n1,2,COL,"wide, short"\n3,4,,\n'),
        ("s.csv", "rows,width,layout,Comment\n1,2,Col,hot\n3,4,ROW\n"),
        ("s.csv", "Layer;rows;width;LAYOUT\nblock #1;1;2;col\n7;3;4;row # as before\n"),
        ("s.csv", "rows,width,LAYOUT,calls\n1,2,col,900\n3,4,row,12\n"),
        ("s.csv", ",rows,width,LAYOUT\n7,1,2,col\n2,3,4,row\n"),
        (
            "s.json",
            '[{"rows": 1, "width": 2, "LAYOUT": "COL", "for": 1e3}, {"rows": 3, "width": 4}]',
        ),
    ],
)
def test_columns_that_state_no_problem_are_skipped_aloud(name, text):
    with pytest.warns(UserWarning, match="skipped '"):
        assert wordy(name, text) == [("col", 1, 2), ("row", 3, 4)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("rows,widht\n1,2", "Did you mean 'width'"),
        ("rows,width,widths\n1,2,3", "Did you mean 'width'"),
        ("rows,columns\n1,2", "Unknown size or option 'columns'"),
        ("rows,width,k\n1,2,3", "Unknown size or option 'k'"),
        ("rows,width,LAYUOT\n1,2,col", "Did you mean 'LAYOUT'"),
        ("rows,width,order\n1,2,COL", "Did you mean 'LAYOUT'"),
        ("rows,width,WG\n1,2,2", "is a knob"),
        ("rows,width,alpha\n1,2,0.5", "Unknown size or option 'alpha'"),
        ("rows,LAYOUT\n1,column", "listed values"),
        ("rows,remarks\n,only a remark\n1,024,two", "3 values for 2"),
    ],
)
def test_a_column_that_may_be_meant_to_state_something_is_refused(text, reason):
    with pytest.raises(wb.InputError, match=reason):
        wordy("s.csv", text)


@pytest.mark.filterwarnings("error")
def test_what_pandas_and_numpy_save():
    frame = pandas.DataFrame([{"m": 1, "n": 2}, {"m": 3}])
    frame.to_csv("frame.csv")
    frame.to_json("frame.json", orient="records")
    np.savetxt("commas.csv", [[1, 2], [3, 3]], delimiter=",", header="the model's layers\nm,n")
    np.savetxt("spaces.txt", [[2, 1], [3, 3]], fmt="%4d", header="n m")
    Path("both.csv").write_text("# n,m\nm,n\n1,2\n3,3\n")
    assert "null" in Path("frame.json").read_text()
    files = ("frame.csv", "frame.json", "commas.csv", "spaces.txt", "both.csv")
    for shapes in (*files, pandas.read_csv("frame.csv")):
        assert listed(shapes=shapes) == [(32, 1, 2), (32, 3, 3)]


@pytest.mark.filterwarnings("error")
def test_an_exported_table_lists_its_kernels_problems(stock):
    stock(2, m=16, n=32, P=64), stock(2, m=48, n=8), stock(2, name="other", m=5, n=5)
    own, every = wb.export("k", "csv", "own.csv"), wb.export(None, "csv", "all.csv")
    plan = TEMPLATE._definition.plan
    assert sorted(listed(shapes=own)) == [(32, 48, 8), (64, 16, 32)]
    assert points_of(plan, {}, every, "k") == points(shapes=own)
    with pytest.raises(wb.InputError, match="several kernels"):
        points_of(plan, {}, every, "third")
    with pytest.raises(wb.InputError, match="Unknown size or option"):
        points_of(WORDY, {}, own)


@pytest.mark.parametrize(
    ("grid", "file", "text", "reason"),
    [
        ("", None, "", "Say which problems"),
        ("4,m=1", None, "", "not NAME=VALUES"),
        ("m=1,m=2", None, "", "given twice"),
        ("m=4..1", None, "", "no rising range"),
        ("m=0..8:x2", None, "", "no rising range"),
        ("m=1..8:0", None, "", "no rising range"),
        ("m=1..99999999999", None, "", "Give m a step"),
        ("m=1..200,n=1..200", None, "", "has 40,000"),
        ("mm=1", None, "", "Did you mean 'm'"),
        ("P=16", None, "", "listed values"),
        ("", "s.xls", "", r"must end in one of: \.csv"),
        ("", "s.csv", None, "Can't read s.csv"),
        ("", "s.csv", "m,n\n", "lists no problems"),
        ("", "s.csv", "1,2\n3,4", "s.csv:1: A line that names the columns"),
        ("", "s.csv", "x,y\n1,2\nm,n\n3,4", "s.csv:2: A line that names the columns"),
        ("", "s.csv", "m,M\n1,2", "Two columns are named 'm'"),
        ("", "s.csv", "m,nn\n1,2", "Did you mean 'n'"),
        ("", "s.csv", "m,,n\n1,2,3", "s.csv:2: Column 2 has no name"),
        ("", "s.csv", "m,n\n1,024,8", "s.csv:2: This line has 3 values for 2"),
        ("", "s.csv", "m;n\n1.024;8", "s.csv:2: m = 1.024 .* Write 1024, or 1.0240"),
        ("", "s.csv", "m;n\n8;1\xa0024", "n = 1.024 .* Write 1024"),
        ("", "s.csv", "m,n\n#DIV/0!,2\n3,4", "s.csv:2: .* not '#DIV/0!'"),
        ("", "s.csv", "m,n\n1, #N/A", "s.csv:2: .* not '#N/A'"),
        pytest.param("", "s.csv", "m\n" + "1\n" * 20_001, "more than 20,000", id="long"),
        ("", "s.json", '[{"m": 1, "m": 2}]', "gives 'm' twice"),
        ("m=512,1,024", None, "", "write 1024, not 1,024"),
        ("", "s.csv", "m,n\n1,2\n\n3", "s.csv:4: This line has 1 value for 2"),
        ("", "s.csv", "m\n1\nbig", "s.csv:3: The size m must be a number"),
        ("", "s.csv", "\udcff\udcfem\0\n\0", "not UTF-8"),
        ("m=1", "s.csv", "m\n1", "in the grid too"),
        ("", "s.json", "[", "not JSON"),
        ("", "s.json", "[[1]]", "list of objects"),
    ],
)
def test_bad_problems_are_refused_with_their_place(grid, file, text, reason):
    if file and text is not None:
        Path(file).write_text(text, errors="surrogateescape")
    with pytest.raises(wb.InputError, match=reason):
        points(parse_grid(grid), file)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"m": []}, "m has no values"),
        ({"shapes": [(1, 2)]}, "list of dicts"),
        ({"m": 1, "inputs": {"x": [1.0]}}, "one shape only"),
        ({"m": 1, "first_evals": 0}, "first_evals"),
        ({"m": 1, "evals": -1}, "evals"),
        ({"m": 1, "cluster": 3}, "scheduler's address"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, reason):
    with pytest.raises(wb.InputError, match=reason):
        TEMPLATE.sweep(**settings)
    assert not Path("db.sqlite").exists()


def test_the_centre_goes_first_then_the_ends_and_only_remote_problems_scout():
    settings = Settings(5, None, wb.Strategy, 0, Timeouts(), None)
    tasks = list(schedule(points({"m": "1..256:x2", "n": 1}), settings, 50))
    assert [task.point.sizes["m"] for task in tasks[:5]] == [16, 1, 256, 4, 64]
    assert [task.settings.evals for task in tasks] == [50] + [5] * 8
    tasks = schedule(points({"m": [1, 2], "P": [32, 64]}), settings, 50)
    assert {task.point.options["P"] for task in tasks if task.settings.evals == 50} == {32, 64}
