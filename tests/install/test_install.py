"""What a user gets from pip, in a new environment outside the checkout and without Node."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The variables of a machine that has this one's programs, except for Node's and ours."""
    programs = tmp_path_factory.mktemp("bin")
    for name in ("git", "ld", "sh", "env"):
        (programs / name).symlink_to(shutil.which(name) or pytest.skip(f"{name} is absent"))
    home = tmp_path_factory.mktemp("jupyter")
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA")}
    return os.environ | folders | {"PATH": str(programs), "JUPYTER_TOKEN": os.urandom(8).hex()}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_gives_a_working_lab(origin, environment, tmp_path):
    def run(program, *arguments):
        command = [tmp_path / "venv" / "bin" / program, *arguments]
        return subprocess.check_output(command, env=environment, text=True)

    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    source = f"git+{CHECKOUT.as_uri()}"
    if origin == "wheel":
        run("pip", "wheel", "--quiet", "--no-deps", source)
        (source,) = tmp_path.glob("*.whl")
    run("pip", "install", "--quiet", "--no-compile", source)

    (work := tmp_path / "work").mkdir()
    environment = environment | {"JUPYTER_RUNTIME_DIR": str(tmp_path)}
    command = [tmp_path / "venv/bin/workbench", "lab", "--no-browser", "--ip=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, env=environment, cwd=work) as server:
        try:
            get = connect(server, tmp_path, environment["JUPYTER_TOKEN"])
            page = get("")
            assert page.url.endswith("/lab/tree/01_first_kernel.ipynb")
            assert '"name": "kernel-workbench"' in page.read().decode()
            manifest = json.load(get("lab/extensions/kernel-workbench/package.json"))
            entry = manifest["jupyterlab"]["_build"]["load"]
            assert get(f"lab/extensions/kernel-workbench/{entry}").read()
            assert "gemv" in json.load(get("kernel-workbench/language"))["builtIns"]
        finally:
            server.terminate()

    environment["PATH"] += os.pathsep + str(tmp_path / "venv" / "bin")
    run("jupyter", "execute", "--inplace", work / "01_first_kernel.ipynb")
    assert "GB/s" in (work / "01_first_kernel.ipynb").read_text()


def connect(server, runtime, token):
    """Wait until the server answers, and return a function that fetches a path from it."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"token {token}")]
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            port = json.loads((runtime / f"jpserver-{server.pid}.json").read_text())["port"]
            opener.open(f"http://127.0.0.1:{port}/api/status").close()
        except (OSError, ValueError):
            time.sleep(0.2)
        else:
            return lambda path, port=port: opener.open(f"http://127.0.0.1:{port}/{path}")
    pytest.fail("JupyterLab did not start")
