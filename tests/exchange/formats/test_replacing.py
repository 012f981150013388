"""Whatever is written replaces only its own kind, unless it is forced."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import workbench as wb
from workbench import matrix
from workbench.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FILES = ("json", "csv", "t4", "header", "xmacro", "sqlite")
THEIRS = {
    "kernel.cl": "__kernel void k() {}\n",
    "raffle.json": json.dumps({"winners": ["Ada"], "rules": []}, indent=2),
    "search.json": json.dumps({"schema_version": "1.0.0", "metadata": {}, "results": []}),
    "fleet.csv": "name,backend,owner\nserver,cuda,Ada\n",
    "api.h": "/* Tuned kernels, by hand. */\n",
    "index.html": "<!doctype html>\n<html><body>Ours</body></html>",
    "cut.zip": "PK\3\4",
}


@pytest.mark.parametrize("form", FILES)
def test_a_users_file_stays_unless_forced(stock, form):
    stock(2)
    for name, text in THEIRS.items():
        Path(name).write_text(text)
        Path(link := f"to_{name}").symlink_to(name)
        for path in (name, link):
            with pytest.raises(wb.InputError, match="--force"):
                wb.export("k", form, path)
        assert Path(name).read_text() == text
        wb.export("k", form, link, force=True)
        assert Path(link).is_symlink()
        assert Path(name).read_bytes() != text.encode()


@pytest.mark.parametrize(
    ("form", "path"), [*((f, "out") for f in FILES), *((f, "out.zip") for f in (*FILES, "bundle"))]
)
def test_an_export_replaces_its_own_format_only(stock, form, path):
    stock(2)
    Path(path).touch()
    first = wb.export("k", form, path).read_bytes()
    stock(4, m=64)
    assert (second := wb.export("k", form, path).read_bytes()) != first
    with pytest.raises(wb.InputError, match=f"is an export in {form} format, not"):
        wb.export("k", "csv" if form == "json" else "json", path)
    assert Path(path).read_bytes() == second


def test_zipped_instances_are_replaced(stock):
    stock(2)
    Path("k.cpp.in").write_text("@WG@")
    first = wb.export("k", "instances", "out.zip", template="k.cpp.in").read_bytes()
    stock(4)
    assert wb.export("k", "instances", "out.zip", template="k.cpp.in").read_bytes() != first


def test_an_export_that_the_user_has_added_to_is_theirs(stock):
    stock(2)
    table, listing = wb.export("k", "csv", "k.csv"), wb.export("k", "json", "k.json")
    table.write_text(table.read_text().replace("\n", ",remark\n"))
    listing.write_text(json.dumps(json.loads(listing.read_text()) | {"remark": "slow"}))
    with zipfile.ZipFile(wb.export("k", "bundle", "k.zip"), "a") as archive:
        archive.writestr(zipfile.ZipInfo("k_kernels/NOTES"), "slow")
    for form, path in (("csv", table), ("json", listing), ("bundle", "k.zip")):
        with pytest.raises(wb.InputError, match="that the workbench wrote"):
            wb.export("k", form, path)


def test_a_database_that_exports_were_merged_into_is_no_export(stock):
    stock(2), stock(2, name="other")
    for name in ("k", "other"):
        wb.import_file(wb.export(name, "sqlite", name), db="fleet.sqlite")
        with pytest.raises(wb.InputError, match="a database that no export wrote"):
            wb.export("k", "sqlite", "fleet.sqlite")
    wb.import_file("other", db="k")
    with pytest.raises(wb.InputError, match="a database that no export wrote"):
        wb.export("k", "sqlite", "k")
    first = wb.export("k", "sqlite", "out", db="fleet.sqlite").read_bytes()
    assert wb.export(None, "sqlite", "out", db="fleet.sqlite").read_bytes() != first


def test_an_export_that_a_command_has_opened_is_still_replaced(stock):
    stock(2)
    first = Store(wb.export("k", "sqlite", "out")).path.read_bytes()
    stock(4)
    assert wb.export("k", "sqlite", "out").read_bytes() != first


def test_force_spares_the_source_and_a_database_with_a_journal(stock):
    stock(2)
    before = Path(shutil.copy("db.sqlite", "other")).read_bytes()
    Path("other-journal").touch()
    for path, reason in (("db.sqlite", "the database itself"), ("other", "in use")):
        with pytest.raises(wb.InputError, match=reason):
            wb.export("k", "sqlite", path, force=True)
        assert Path(path).read_bytes() == before


def test_force_in_a_folder_replaces_only_what_is_in_the_way(stock, command):
    stock(2)
    Path("project").mkdir()
    for name in ("pyproject.toml", "README"):
        Path("project", name).write_text("mine")
    line = ("export", "k", "--format", "bundle", "-o", "project")
    assert "--force" in command(*line, status=2)["error"]
    assert sorted(path.name for path in Path("project").iterdir()) == ["README", "pyproject.toml"]
    command(*line, "--force")
    assert "k_kernels" in Path("project/pyproject.toml").read_text()
    assert Path("project/README").read_text() == "mine"


@pytest.mark.slow
def test_reports_and_viewers_replace_their_own_pages(command):
    study = wb.load("gemv").at(m=8, n=8).tune(evals=1, promote=False, progress=False)
    instruction = matrix.instructions()[0]
    writers = {"report.html": study.report, "viewer.html": instruction.save}
    Path("index.html").write_text(THEIRS["index.html"])
    for name, write in writers.items():
        write(name).write_text(Path(name).read_text() + "<!-- older -->")
        assert "<!-- older -->" not in write(name).read_text()
    for name, write in writers.items():
        for other in {*writers, "index.html"} - {name}:
            with pytest.raises(wb.InputError, match="--force"):
                write(other)
    line = ("layout", instruction.name, "--arch", instruction.arch, "--html", "index.html")
    command(*line, status=2)
    assert Path("index.html").read_text() == THEIRS["index.html"]
    command(*line, "--force")
    assert "<h2>Template</h2>" in study.report("index.html", force=True).read_text()
