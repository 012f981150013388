"""The JupyterLab extension and its routes, in a real server and browser."""

import json
import shutil
import urllib.error
import urllib.parse
import urllib.request

import pytest
from playwright.sync_api import expect

import workbench as wb
from workbench.runtime import Database

KERNEL = """\
#pragma wb size n = 1000
#pragma wb tune WG = 32, 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);  // it's C
    if (i < n) y[i] = 2.0f * x[i];
}"""
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """`twice` with two winners in turn at n=1000 and one at n=64, and a kernel with an odd name."""
    path = tmp_path_factory.mktemp("winners") / "db.sqlite"
    wb.parse(KERNEL).at().save({"WG": 32}, db=path)
    edited = wb.parse(KERNEL + "\n// edited")
    edited.at().save({"WG": 64}, db=path)
    edited.at(n=64).save({"WG": 32}, db=path)
    wb.parse(KERNEL, name=MARKUP).at().save({"WG": 32}, db=path)
    return path


def colour(editor, word):
    """The colour of the first `word` in an editor."""
    return editor.evaluate(
        """(editor, word) => {
            const walker = document.createTreeWalker(editor, NodeFilter.SHOW_TEXT);
            while (walker.nextNode() && !walker.currentNode.data.includes(word));
            return getComputedStyle(walker.currentNode.parentElement).color;
        }""",
        word,
    )


def source(page, index):
    return page.evaluate(
        "i => jupyterapp.shell.currentWidget.content.model.cells.get(i).sharedModel.getSource()",
        index,
    )


def test_a_cell_is_c_for_as_long_as_it_has_the_magic(notebook, page):
    book = notebook("")
    editor = book.cell(0).locator(".cm-content")
    book.type(0, f"%%gpukernel\n{KERNEL}")
    expect(editor).to_have_attribute("data-language", "gpukernel")
    words = ("get_global_id", "it's C", "twice", "2.0f")
    assert len({colour(editor, word) for word in words}) == len(words)
    assert (
        colour(editor, "__kernel") == colour(editor, "#pragma wb size") != colour(editor, "twice")
    )
    page.keyboard.press("ControlOrMeta+/")
    assert source(page, 0).endswith("\n// }")

    book.type(0, "x = 1")
    expect(editor).to_have_attribute("data-language", "python")
    page.keyboard.press("ControlOrMeta+/")
    assert source(page, 0) == "# x = 1"


def test_kernel_files_are_highlighted(notebook, page):
    book = notebook("")
    for ending in ("cl", "opencl", "cu"):
        (book.folder / f"k.{ending}").write_text(f"// ending {ending}.\n{KERNEL}")
        book.command("docmanager:open", path=f"{book.folder.name}/k.{ending}")
        editor = page.locator(".jp-FileEditor .cm-content", has_text=f"ending {ending}.")
        expect(editor).to_have_attribute("data-language", "gpukernel")


def test_directives_and_their_names_are_completed(notebook, page):
    book = notebook("")
    book.type(0, "%%gpukernel\n#pragma wb tune WIDTH = 1, 2\n#pragma wb requ")
    for typed, offered in (("", "require"), ("WID", "WIDTH")):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
        expect(page.locator(".jp-Completer-item:visible").first).to_contain_text(offered)
        expect(page.locator(".jp-Completer-item:visible")).to_have_count(1)  # and no Python
        page.keyboard.press("Enter")
    expect(book.cell(0).locator(".cm-line").last).to_have_text("#pragma wb require WIDTH")


def test_errors_are_marked_where_they_are_and_go_once_mended(notebook, page):
    book = notebook("%load_ext workbench", "")
    book.run(0)
    marks = book.cell(1).locator(".cm-lintRange-error")

    book.type(1, "%%gpukernel\n" + KERNEL.replace("* x[i]", "* nowhere[i]"))
    book.run(1)
    expect(marks).to_have_text(["nowhere"])
    marks.hover()
    expect(page.locator(".cm-tooltip-lint")).to_contain_text("undeclared identifier 'nowhere'")

    book.type(1, "%%gpukernel\n" + KERNEL.replace("wb tune", "wb tuen"))
    book.run(1)
    expect(marks).to_have_text(["tuen"])

    (book.folder / "broken.h").write_text("\n\nnot C at all;\n")
    book.type(1, f'%%gpukernel\n#include "broken.h"\n{KERNEL}')
    book.run(1)
    expect(marks.first).to_have_text('#include "broken.h"')

    book.type(1, f"%%gpukernel\n{KERNEL}")
    book.run(1)
    expect(book.cell(1)).to_contain_text("GB/s")
    expect(marks).to_have_count(0)


def test_the_launcher_makes_a_notebook_that_runs_and_takes_a_built_in(notebook, page):
    book = notebook("")
    book.command("launcher:create", cwd=book.folder.name)
    page.locator(".jp-LauncherCard", has_text="GPU Kernel").last.click()
    cells = page.locator(".jp-NotebookPanel", has_text="saxpy").locator(".jp-Cell")
    expect(cells.nth(1)).to_contain_text("%%gpukernel saxpy")
    book._await_kernel()
    book.run(0)
    book.run(1)
    expect(cells.nth(1).locator(".jp-OutputArea")).to_contain_text("GB/s")

    page.evaluate("() => void jupyterapp.commands.execute('kernel-workbench:insert-built-in')")
    page.locator(".jp-Dialog select").select_option("gemv")
    page.get_by_role("button", name="Insert", exact=True).click()
    expect(cells.filter(has_text="%%gpukernel gemv")).to_have_count(1)
    expect(cells.filter(has_text="%load_ext workbench")).to_have_count(1)


def test_the_sidebar_filters_pins_rolls_back_and_exports(notebook, page, database):
    book = notebook("")
    path = shutil.copy(database, book.folder)
    book.command("filebrowser:go-to-path", path=book.folder.name)
    book.command("kernel-workbench:show-winners")
    sidebar = page.locator(".kw-sidebar")
    expect(sidebar.locator("h3")).to_have_text([MARKUP, "twice"])
    expect(sidebar.locator("img")).to_have_count(0)

    sidebar.get_by_label("Filter winners").fill("twice n=1000")
    row = sidebar.locator(".kw-winner")
    expect(row).to_have_count(1)
    row.locator("summary").click()
    expect(row.get_by_label("History").locator("b")).to_have_text(["promoted", "promoted"])
    row.get_by_role("button", name="Roll back").click()
    expect(row.locator("code").first).to_have_text("WG=32")
    expect(row.get_by_role("button", name="Roll back")).to_be_disabled()
    with Database(path) as stored:
        assert stored.lookup("twice", n=1000).config == {"WG": 32}

    row.get_by_role("button", name="Pin", exact=True).click()
    expect(row.locator(".kw-pinned")).to_be_visible()
    with page.expect_download() as arrival:
        sidebar.get_by_label("Export twice").select_option("json")
    assert arrival.value.suggested_filename == "twice.json"
    assert '"pinned": true' in arrival.value.path().read_text()


def test_the_sidebar_asks_for_a_template_and_downloads_a_zip(notebook, page, database, complaints):
    book = notebook("")
    shutil.copy(database, book.folder)
    (template := book.folder / "twice.c.in").write_text("@WG@ @WHO@")
    book.command("filebrowser:go-to-path", path=book.folder.name)
    book.command("kernel-workbench:show-winners")
    sidebar = page.locator(".kw-sidebar")
    sidebar.get_by_label("Export twice").select_option("instances")
    expect(sidebar.get_by_label("Template")).to_have_value(template.name)
    sidebar.get_by_role("button", name="Download").click()
    expect(sidebar.get_by_role("alert")).to_contain_text("no value for @WHO@")
    assert "400" in complaints.pop()

    sidebar.get_by_label("Extra values").fill("WHO=a & b\nWHO=µ")
    sidebar.get_by_label("Every combination").check()
    with page.expect_download() as arrival:
        sidebar.get_by_role("button", name="Download").click()
    settings = {"template": template, "values": {"WHO": ["a & b", "µ"]}, "combinations": True}
    same = wb.export("twice", "instances", "twice.zip", db=database, **settings)
    assert arrival.value.suggested_filename == same.name
    assert arrival.value.path().read_bytes() == same.read_bytes()

    sidebar.get_by_text("Built-ins").click()
    with page.expect_download() as arrival:
        sidebar.get_by_label("Export bgmv").select_option("xmacro")
    assert "FOR_BGMV_WIDE_NARROW" in arrival.value.path().read_text()
    expect(sidebar.get_by_role("status")).to_contain_text("ship with the package")
    sidebar.locator(".kw-built-ins").get_by_role("button", name="Close").click()
    expect(sidebar.get_by_role("status")).to_have_count(0)


def ask(lab, route, method="GET", token=True, **query):
    """A route's status and answer."""
    url = f"{lab.url}kernel-workbench/{route}?{urllib.parse.urlencode(query)}"
    headers = {"Authorization": f"token {lab.token}"} if token else {}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, None, headers, method=method)) as response:
            return response.status, response.url, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.url, error.read().decode()


def test_every_route_needs_authentication(lab):
    for route in ("winners", "winners/1/history", "export", "templates", "language"):
        assert ask(lab, route, token=False)[0] == 403
    assert ask(lab, "winners/1/pin", "POST", token=False)[0] == 403
    assert "/login" in ask(lab, "bokeh/js/bokeh.min.js", token=False)[1]
    assert "Bokeh" in ask(lab, "bokeh/js/bokeh.min.js")[2]


def test_routes_open_nothing_outside_the_root(lab, database):
    outside = shutil.copy(database, lab.root.parent / "outside.sqlite")
    (lab.root / "link.sqlite").symlink_to(outside)
    (lab.root / "linked").mkdir()
    (lab.root / "linked" / "db.sqlite").symlink_to(outside)
    for db in ("../outside.sqlite", str(outside), "link.sqlite", "linked"):
        assert ask(lab, "winners", db=db)[0] == 403
        assert ask(lab, "export", db=db, format="csv")[0] == 403
        assert ask(lab, "winners/1/pin", "POST", db=db)[0] == 403
    for file in ("../outside.sqlite", str(outside), "link.sqlite"):
        assert ask(lab, "export", name="gemv", format="instances", template=file)[0] == 403
    assert ask(lab, "templates", folder="..")[0] == 403
    assert outside.read_bytes() == database.read_bytes()


def test_routes_explain_a_missing_or_foreign_database_and_leave_it_be(lab):
    status, _, text = ask(lab, "winners", db="absent.sqlite")
    assert (status, json.loads(text)["exists"]) == (200, False)
    assert ask(lab, "winners/1/pin", "POST", db="absent.sqlite")[0] == 404
    assert not (lab.root / "absent.sqlite").exists()
    (lab.root / "notes.txt").write_text("Not a database. " * 20)
    status, _, text = ask(lab, "winners", db="notes.txt")
    assert status == 400
    assert "notes.txt" in json.loads(text)["message"]
