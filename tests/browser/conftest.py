"""A real JupyterLab on this machine, and a Chromium page that must stay quiet and at home."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

#: Generous, since a cell may have to start workers and build on a busy machine.
PATIENCE_MS = 120_000
#: All else is as a new user has it. These would ask another host.
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {
        "fetchNews": "false",
        "checkForUpdates": False,
    },
}
_LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Lab:
    #: Ends in a slash.
    url: str
    token: str
    root: Path

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(self.url + path, headers=headers, method=method)
        with _LOCAL.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    def end_kernels(self):
        for running in self.api("api/sessions"):
            self.api(f"api/sessions/{running['id']}", "DELETE")


class Notebook:
    """A new notebook, open in a page. Its folder, and so its database, is its own."""

    def __init__(self, page, lab, sources, route="lab/workspaces/{}/tree"):
        self.page = page
        self.folder = lab.root / f"n{secrets.token_hex(4)}"
        self.folder.mkdir()
        self.path = self.folder / "test.ipynb"
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.path
        )
        self._url = f"{lab.url}{route.format(self.folder.name)}/{self.folder.name}/test.ipynb"
        page.goto(f"{self._url}?token={lab.token}")
        self._await_kernel()

    def _await_kernel(self):
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                return context?.session?.kernel?.connectionStatus === "connected"
                    && context.session.kernel.status === "idle"
                    && !document.getElementById("jupyterlab-splash");
            }"""
        )

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands to its end."""
        self.page.evaluate(
            "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def cell(self, index):
        """It is scrolled to, since JupyterLab draws only the cells in view."""
        self.page.evaluate(
            "index => window.jupyterapp.shell.currentWidget.content.scrollToItem?.(index)", index
        )
        return self.page.locator(f'.jp-Notebook .jp-Cell[data-windowed-list-index="{index}"]')

    def type(self, index, source):
        """Replace a cell's text through the keyboard."""
        self.cell(index).locator(".cm-content").first.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(source)

    def run(self, index, wait=True):
        """Run a cell and return its locator."""
        self.page.evaluate(
            """async ([index, wait]) => {
                const notebook = window.jupyterapp.shell.currentWidget.content;
                notebook.deselectAll();
                notebook.activeCellIndex = index;
                const done = window.jupyterapp.commands.execute("notebook:run-cell");
                const late = new Promise((_, fail) => setTimeout(fail, 120000, "It never ended."));
                if (wait) await Promise.race([done, late]);
            }""",
            [index, wait],
        )
        return self.cell(index)

    def save(self):
        """Save, and return what is on disk."""
        self.page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, as_version=4)

    def reload(self):
        self.save()
        self.page.goto(self._url)
        self._await_kernel()

    def reopen(self):
        """Close its tab, and open it again on the same kernel."""
        self.save()
        # A panel may update its output after the save, and closing would then ask about that.
        self.page.evaluate(
            """async () => {
                const tab = window.jupyterapp.shell.currentWidget;
                const closed = new Promise(resolve => tab.disposed.connect(resolve));
                tab.context.model.dirty = false;
                window.jupyterapp.commands.execute("application:close");
                await closed;
            }"""
        )
        self.command("docmanager:open", path=f"{self.folder.name}/test.ipynb")
        self._await_kernel()

    def theme(self, name):
        """Switch to "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


@contextmanager
def running_lab(folder, *program, **variables):
    """JupyterLab on a free port, with its root and all of its own files inside `folder`.

    `program` is another module to run, with its options, and `variables` join the environment.
    """
    root, runtime = folder / "root", folder / "runtime"
    root.mkdir()
    for name, values in _SETTINGS.items():
        path = folder / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex(16)
    environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_DB"} | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "JUPYTER_TOKEN": token,
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_DATA_DIR": str(folder / "data"),
        "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / "workspaces"),
        "IPYTHONDIR": str(folder / "ipython"),
    }
    command = [
        *(sys.executable, "-m", *(program or ("workbench", "lab")), "--no-browser"),
        *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={root}"),
        *["--ServerApp.jpserver_extensions=workbench.jupyter.server=True"] * (not program),
        "--LabApp.expose_app_in_browser=True",
    ]
    log = folder / "lab.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=environment | variables, stdout=output, stderr=output, cwd=root
        )
    try:
        yield _await_server(server, runtime, token, root, log)
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _await_server(server, runtime, token, root, log):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        try:
            port = json.loads((runtime / f"jpserver-{server.pid}.json").read_text())["port"]
            lab = Lab(f"http://127.0.0.1:{port}/", token, root)
            lab.api("api/status")
        except (OSError, ValueError):
            time.sleep(0.1)
        else:
            return lab
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


@contextmanager
def running_browser():
    """The system's Chromium, else the one that `playwright install chromium` fetched."""
    names = ("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("Chromium is not installed")
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def lab(tmp_path_factory, _isolated_run):
    with running_lab(tmp_path_factory.mktemp("lab")) as started:
        yield started


@pytest.fixture(scope="session")
def start_lab():
    """For a module that needs a `lab` of another kind."""
    return running_lab


@pytest.fixture(scope="module")
def browser():
    """Not wider than a module: while Playwright runs, its event loop keeps others from running."""
    with running_browser() as started:
        yield started


@pytest.fixture
def complaints():
    """Console errors and requests to other hosts. A test removes those that it provoked."""
    return []


@pytest.fixture
def page(browser, lab, complaints):
    """A page 1280 px wide. The test fails if any `complaints` are left at its end."""
    context = browser.new_context(viewport={"width": 1280, "height": 1000})
    context.set_default_timeout(PATIENCE_MS)

    def foreign(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https", "ws", "wss") and parts.hostname != "127.0.0.1"

    def refuse(route):
        complaints.append(f"request to {route.request.url}")
        route.abort()

    def logged(message):
        if message.type == "error":
            complaints.append(f"console: {message.text} ({message.location['url']})")

    context.route(foreign, refuse)
    opened = context.new_page()
    opened.on("console", logged)
    opened.on("pageerror", lambda error: complaints.append(f"uncaught: {error.stack or error}"))
    opened.on("websocket", lambda s: foreign(s.url) and complaints.append(f"socket to {s.url}"))
    yield opened
    left = complaints.copy()
    context.close()
    lab.end_kernels()
    for chosen in lab.root.parent.glob("settings/*/apputils-extension/themes.*"):
        chosen.unlink()  # or the next test would begin in this one's theme
    assert not left, "\n".join(left)


@pytest.fixture
def notebook(page, lab):
    """`notebook(source, …)` opens a new notebook with these cells, none of them run yet."""
    return lambda *sources, **where: Notebook(page, lab, sources, **where)
