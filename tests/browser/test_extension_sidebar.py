"""The sidebar of winners and the server's routes, in a real server and browser."""

import json
import re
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
    """`twice` with two winners in turn at n=1000 and one elsewhere, and an oddly named kernel."""
    path = tmp_path_factory.mktemp("winners") / "db.sqlite"
    wb.parse(KERNEL).at().save({"WG": 32}, db=path)
    edited = wb.parse(KERNEL.replace("2.0f", "2.f"))
    edited.at().save({"WG": 64}, db=path)
    edited.at(n=262144).save({"WG": 32}, db=path)
    wb.parse(KERNEL, name=MARKUP).at().save({"WG": 32}, db=path)
    return path


def show(book):
    book.command("kernel-workbench:show-winners")
    return book.page.locator(".kw-sidebar")


def test_the_sidebar_filters_pins_rolls_back_and_exports(notebook, page, database):
    book = notebook("")
    path = shutil.copy(database, book.folder)
    sidebar = show(book)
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
    expect(sidebar.get_by_role("status")).to_contain_text("The filter doesn't apply")


def test_the_sidebar_asks_for_a_template_and_downloads_a_zip(notebook, page, database, complaints):
    book = notebook("")
    shutil.copy(database, book.folder)
    (template := book.folder / "twice.c.in").write_text("@WG@ @WHO@")
    book.command("filebrowser:go-to-path", path=book.folder.name)
    sidebar = show(book)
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


def test_the_sidebar_follows_the_notebook_in_front(notebook, page, database, stock):
    book = notebook("")
    (inner := book.folder / "inner").mkdir()
    shutil.copy(book.path, inner / "other.ipynb")
    shutil.copy(database, book.folder)
    sidebar, top = show(book), book.folder.name
    expect(sidebar.locator("h3")).to_have_text([MARKUP, "twice"])

    # A notebook doesn't use the database of a folder above it, wherever the file browser stands.
    book.command("filebrowser:go-to-path", path=top)
    show(book)
    book.command("docmanager:open", path=f"{top}/inner/other.ipynb")
    expect(sidebar.locator(".kw-path")).to_have_text(f"{top}/inner/db.sqlite")
    expect(sidebar).to_contain_text("No winners yet")
    stock(2)
    shutil.copy("db.sqlite", inner)  # as a study in the background, it tells the page nothing
    sidebar.locator(".kw-winner summary").click()
    expect(sidebar.locator("h3")).to_have_text(["k"])
    sidebar.get_by_role("button", name="Pin", exact=True).click()
    expect(sidebar.locator(".kw-pinned")).to_be_visible()
    assert (book.folder / "db.sqlite").read_bytes() == database.read_bytes()

    book.command("docmanager:open", path=f"{top}/test.ipynb")
    expect(sidebar.locator("h3")).to_have_text([MARKUP, "twice"])
    book.command("launcher:create")
    expect(sidebar).to_contain_text(f"For the folder /{top}")
    expect(sidebar.locator(".kw-path")).to_have_text(f"{top}/db.sqlite")


def test_the_sidebar_follows_what_the_cells_and_the_kernel_name(
    notebook, page, database, complaints
):
    book = notebook(
        f"%%gpukernel --db 'my own.sqlite'  # --db no.sqlite\n{KERNEL}",
        "import workbench as wb\nwb.export('twice', 'csv', 'a.csv', db='sub/' + 'db.sqlite')",
        "%env WORKBENCH_DB=set.sqlite",
        "%cd sub",
        f"%env WORKBENCH_DB={database}",
    )
    (book.folder / "sub").mkdir()
    shutil.copy(database, book.folder / "my own.sqlite")
    shutil.copy(database, book.folder / "sub")
    sidebar, top = show(book), book.folder.name
    chosen = sidebar.get_by_label("Database")
    expect(chosen.locator("option")).to_have_text([f"{top}/my own.sqlite", f"{top}/db.sqlite"])
    expect(sidebar.locator("h3")).to_have_count(2)
    chosen.press("ArrowDown")
    expect(sidebar).to_contain_text("No winners yet")

    for index, name in ((1, "sub/db.sqlite"), (2, "set.sqlite"), (3, "sub/set.sqlite")):
        book.run(index)
        expect(chosen).to_have_value(f"{top}/{name}")
    book.reopen()
    expect(chosen).to_have_value(f"{top}/sub/set.sqlite")
    book.reload()
    show(book)
    expect(chosen).to_have_value(f"{top}/sub/set.sqlite")

    book.run(4)
    expect(sidebar.get_by_role("alert")).to_contain_text(f"{database} lies outside the server's")
    complaints[:] = [line for line in complaints if "403" not in line]
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(chosen).to_have_value(f"{top}/my own.sqlite")


def test_a_double_click_acts_once_and_a_pin_bars_a_rollback(notebook, page, stock):
    book = notebook("")
    for wg in (2, 4, 8):
        stock(wg)
    shutil.copy("db.sqlite", book.folder)
    sidebar = show(book)
    sidebar.locator(".kw-winner summary").click()
    back, history = sidebar.get_by_role("button", name="Roll back"), sidebar.locator("li b")
    back.dblclick()
    expect(sidebar.locator("code").first).to_have_text("WG=4")
    sidebar.get_by_role("button", name="Pin", exact=True).dblclick(delay=150)
    expect(back).to_be_disabled()
    sidebar.get_by_role("button", name="Unpin").click()
    expect(history).to_have_text(["unpinned", "pinned", "restored", *["promoted"] * 3])
    expect(back).to_be_enabled()
    expect(sidebar.get_by_role("alert")).to_have_count(0)


def test_the_keyboard_alone_exports_and_pins(notebook, page, database):
    book = notebook("")
    shutil.copy(database, book.folder)
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    sidebar = show(book)
    expect(sidebar.get_by_label("Filter winners")).to_be_focused()
    page.keyboard.type("twice")
    expect(sidebar.locator("h3")).to_have_text(["twice"])
    menu = sidebar.get_by_label("Export twice")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "ArrowDown", "ArrowDown", "Escape")
    expect(menu).to_be_focused()
    press("t", "4", "Tab", "Enter")
    note = sidebar.get_by_role("status").last
    expect(note).to_contain_text("Choose one with “Sizes” and “Device”.")
    press("Tab")
    expect(sidebar.get_by_label("Sizes")).to_be_focused()
    with page.expect_download() as arrival:
        page.keyboard.type("n=1000\n")
    assert len(json.loads(arrival.value.path().read_text())["metadata"]["problems"]) == 1
    assert [download.suggested_filename for download in downloads] == ["twice_T4.json"] * 2

    press("Escape")
    expect(menu).to_be_focused()
    press("Tab", "Enter")
    expect(sidebar.get_by_label("History").locator("li")).to_have_count(2)
    press("Tab", "Enter")
    expect(sidebar.get_by_role("button", name="Unpin")).to_be_focused()
    press("Enter")
    expect(sidebar.get_by_role("button", name="Roll back")).to_be_enabled()
    press("Tab", "Enter")
    expect(sidebar.locator("code").first).to_have_text("WG=32")
    expect(sidebar.locator("summary").first).to_be_focused()


def test_leaving_the_export_menu_downloads_nothing(notebook, page, database):
    book = notebook("")
    shutil.copy(database, book.folder)
    asked = []
    page.on("request", lambda request: "/export?" in request.url and asked.append(request.url))
    menu = show(book).get_by_label("Export twice")
    for key in ("Escape", "Tab"):
        menu.click()
        page.keyboard.press("ArrowDown")
        page.keyboard.press(key)
    menu.click()
    with page.expect_download() as arrival:
        menu.get_by_role("option", name="csv").click()
    assert (arrival.value.suggested_filename, len(asked)) == ("twice.csv", 1)


def test_a_narrow_sidebar_breaks_no_number(notebook, page, stock):
    book = notebook("")
    stock(2, m=268435456, n=262144)
    shutil.copy("db.sqlite", book.folder)
    page.set_viewport_size({"width": 800, "height": 900})
    sidebar = show(book)
    sidebar.locator(".kw-winner summary").click()
    sidebar.get_by_role("button", name="Pin", exact=True).click()
    expect(sidebar.locator(".kw-pinned")).to_be_visible()
    lines = sidebar.locator(".kw-sizes").evaluate(
        """({firstChild: text}) => [...text.data.matchAll(/\\S+/g)].map(word => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length;
        })"""
    )
    assert lines == [1, 1, 1]
    assert sidebar.locator(".kw-list").evaluate("list => list.scrollWidth <= list.clientWidth")


def test_a_lost_server_is_named_and_its_return_is_noticed(notebook, page, database, complaints):
    book = notebook("")
    shutil.copy(database, book.folder)
    sidebar = show(book)
    expect(sidebar.locator("h3")).to_have_count(2)
    routes = re.compile(r"/kernel-workbench/\w+\?")
    for answer, words in (
        (lambda route: route.abort(), "server doesn't answer"),
        (lambda route: route.fulfill(status=502, body="<h1>Bad"), "server doesn't answer"),
        (lambda route: route.fulfill(status=403, json={"reason": None}), "log in again"),
    ):
        page.route(routes, answer)
        expect(sidebar.get_by_role("alert")).to_contain_text(words)
        page.unroute(routes)
        expect(sidebar.locator("h3")).to_have_count(2)
        expect(sidebar.get_by_role("alert")).to_have_count(0)
    complaints[:] = [line for line in complaints if not routes.search(line)]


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
    routes = "databases stamp winners winners/1/history export templates includes language"
    for route in routes.split():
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
