"""The routes serve a hidden file only if Jupyter's own do."""

import json
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from workbench.jupyter.server.manager import Manager

_LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))
INSTANCES = "export?name=k&format=instances&template="


@pytest.fixture(params=[False, True], ids=["by default", "allow_hidden"])
def server(request, tmp_path, monkeypatch, stock):
    """Whether it allows hidden files, and a function that gives a route's status and answer."""
    stock(2)
    (root := tmp_path / ".root" / ".private").mkdir(parents=True)
    root = root.parent
    for name in ("db.sqlite", ".db.sqlite", ".private/db.sqlite"):
        shutil.copy("db.sqlite", root / name)
    for name in ("k.in", ".k.in", ".private/k.in"):
        (root / name).write_text("@WG@")
    (root / "link").symlink_to(".k.in")
    monkeypatch.delenv("WORKBENCH_DB", raising=False)
    for variable in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    line = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    line += [f"--ContentsManager.allow_hidden={request.param}", f"--ServerApp.root_dir={root}"]
    line += ["--ServerApp.jpserver_extensions=workbench.jupyter.server=True"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        try:
            while not list(Path("jupyter").glob("jpserver-*.html")):  # it follows the JSON
                assert process.poll() is None
                time.sleep(0.05)
            about = json.loads(next(Path("jupyter").glob("jpserver-*.json")).read_text())

            def ask(route, method="GET"):
                url = f"{about['url']}kernel-workbench/{route}"
                headers = {"Authorization": f"token {about['token']}"}
                try:
                    with _LOCAL.open(
                        urllib.request.Request(url, None, headers, method=method)
                    ) as r:
                        return r.status, json.load(r)
                except urllib.error.HTTPError as error:
                    return error.code, json.load(error)

            yield request.param, ask
        finally:
            process.kill()


@pytest.mark.slow
def test_every_path_that_a_route_takes(server):
    allowed, ask = server
    routes = [INSTANCES + name for name in (".k.in", ".private/k.in", "link", "x/../.k.in")]
    routes.append("templates?folder=.private")
    status = 200 if allowed else 404
    for db in (".db.sqlite", ".private", ".private/db.sqlite"):
        routes += [f"winners?db={db}", f"winners/1/history?db={db}", f"export?format=csv&db={db}"]
        assert ask(f"winners/1/pin?db={db}", "POST")[0] == status
    assert {route: ask(route)[0] for route in routes} == dict.fromkeys(routes, status)
    assert ask(INSTANCES + "k.in")[0] == ask("winners")[0] == 200
    assert ask("templates")[1] == {"templates": [".k.in", "k.in"] if allowed else ["k.in"]}


def test_the_servers_own_database_may_be_hidden(stock, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_DB", str(tmp_path / ".winners.sqlite"))
    winner, sidebar = stock(2), Manager(tmp_path)
    assert sidebar.change(sidebar.winners("")["path"], winner.id, "pin")["pinned"]
