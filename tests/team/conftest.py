"""A kernel with a knob that can break it, and a git repository."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

SCALE = """\
#pragma wb size n = 256
#pragma wb tune WG = 16, 32
#pragma wb tune FLAW = 0, 1
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void scale(int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = 2 * x[i] + FLAW;
}
"""
#: Right, and many times slower.
SLOW = SCALE.replace(
    "    if (i < n) y[i] = 2 * x[i]",
    """    uint state = i + 1;
    for (int round = 0; round < 4000; ++round) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    if (i < n) y[i] = (2 + (state == 0)) * x[i]""",
)


@pytest.fixture(scope="session")
def texts():
    return {"scale": SCALE, "slow": SLOW, "broken": SCALE.replace("2 * x[i]", "3 * x[i]")}


@pytest.fixture(scope="session")
def git():
    def run(folder, *arguments, status=0):
        person = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        line = ["git", *person, "-c", "init.defaultBranch=main", "-C", str(folder), *arguments]
        try:
            done = subprocess.run(line, capture_output=True, text=True)
        except FileNotFoundError:
            pytest.skip("git is not installed")
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def tree():
    """A folder's files, by their relative paths."""

    def read(folder):
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    return read


@pytest.fixture(scope="session")
def edit_line():
    """Change keys of the line for a problem, as a person would. Returns its file."""

    def edit(folder, problem, **changes):
        (path,) = Path(folder).glob(f"*/*/*{problem}.json")
        line = json.loads(path.read_text())
        for key, value in changes.items():
            line[key] = line[key] | value if isinstance(value, dict) else value
        path.write_text(json.dumps(line) + "\n")
        return path

    return edit


@pytest.fixture(scope="session")
def move_to():
    """Make a database read as if it had been tuned on a card that is not here."""

    def move(db, name, vendor, architecture, backend):
        with closing(sqlite3.connect(db)) as connection, connection:
            sql = "UPDATE devices SET name = ?, vendor = ?, architecture = ?, backend = ?, type = ?"
            connection.execute(sql, (name, vendor, architecture, backend, "GPU"))
            connection.execute("UPDATE slots SET device_name = ?, backend = ?", (name, backend))
            connection.execute("UPDATE variants SET backend = ?", (backend,))

    return move
