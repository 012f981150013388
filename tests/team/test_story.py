"""Two developers and a CI job, through a real repository, from an edit to a served kernel."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from workbench.runtime import Database

PAGE = Path(__file__).parents[2] / "docs" / "how-to" / "team.md"


def workflow_steps():
    """The manual's own, after those that install."""
    (text,) = re.findall(r"(?s)```yaml\n(.*?)```", PAGE.read_text("utf-8"))
    (job,) = yaml.safe_load(text)["jobs"].values()
    return [
        step["run"] for step in job["steps"] if "pip install" not in step.get("run", "pip install")
    ]


@pytest.mark.slow
def test_from_an_edit_to_a_served_kernel(tmp_path, git, command, texts, cpu):
    def clone(name):
        git(tmp_path, "clone", "-q", "origin", name)
        return tmp_path / name

    def run(home, verb, *arguments, **how):
        return command(verb, *arguments, "--db", home / "db.sqlite", **how)

    def tune(home, n):
        kernel = home / "kernels" / "scale.cl"
        return run(home, "tune", kernel, "--at", f"n={n}", "--device", "CPU")

    def publish(home, message):
        run(home, "export", "--format", "text", "-o", home / "tuned")
        git(home, "add", "-A")
        git(home, "commit", "-qm", message)

    def check(home, name):
        """Run the workflow on a fresh clone of that checkout. Returns its verdict and statuses."""
        git(tmp_path, "clone", "-q", home, name)
        runner, summary = tmp_path / name, tmp_path / f"{name}.md"
        ours = f'workbench() {{ {shlex.quote(sys.executable)} -m workbench "$@"; }}'
        start = f"{ours}; GITHUB_STEP_SUMMARY={shlex.quote(str(summary))}; set -e"
        # Both cores are busy with other tests, so times say nothing here.
        steps = (re.sub(r"--slowdown \d+", "--slowdown 1e6", step) for step in workflow_steps())
        codes = [subprocess.run(["bash", "-c", f"{start}; {s}"], cwd=runner) for s in steps]
        passed = not any(done.returncode for done in codes)
        assert ("passed" if passed else "failed") in summary.read_text()
        report = ElementTree.parse(runner / "reports" / "scale.cl.xml")
        return passed, [failure.get("type") for failure in report.iter("failure")]

    git(tmp_path, "init", "-q", "--bare", "origin")
    first = clone("first")
    (first / ".gitignore").write_text("db.sqlite\n")
    (kernel := first / "kernels" / "scale.cl").parent.mkdir()
    kernel.write_text(texts["slow"])
    old_hash = tune(first, 256)["source_hash"]
    publish(first, "Add scale")
    git(first, "push", "-q", "origin", "HEAD:main")

    second = clone("second")
    assert len(run(second, "import", second / "tuned")["added"]) == 1
    for home, n in ((first, 512), (second, 1024)):
        tune(home, n)
        publish(home, f"Tune {n}")
    git(first, "push", "-q", "origin", "HEAD:main")
    git(second, "pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    git(second, "push", "-q", "origin", "HEAD:main")
    git(first, "pull", "-q", "--no-rebase", "origin", "main")
    assert [c["sizes"] for c in run(first, "import", first / "tuned")["added"]] == [{"n": 1024}]

    kernel.write_text(texts["broken"])
    git(first, "commit", "-qam", "Drop the loop")
    assert check(first, "broken") == (False, ["wrong"] * 3)
    kernel.write_text(texts["scale"])
    git(first, "commit", "-qam", "Mend the factor")
    assert check(first, "untuned") == (False, ["edited"] * 3)

    rows = run(first, "compare", old_hash[:8], kernel, "--stored")["rows"]
    assert [row["sizes"]["n"] for row in rows] == [256, 512, 1024]
    assert all(row["old"]["status"] == row["new"]["status"] == "ok" for row in rows)
    assert tune(first, 1024)["replaced"]["source_hash"] == old_hash
    publish(first, "Tune the edit")
    assert "tuned/scale/scale.cl" in git(first, "diff", "--name-only", "--diff-filter=M", "HEAD~")
    assert check(first, "tuned") == (True, [])
    git(first, "push", "-q", "origin", "HEAD:main")

    # The older checkout replaces the newer kernel neither by an import nor by an export.
    said = run(first, "import", second / "tuned")
    assert (len(said["conflicts"]), said["replaced"]) == (3, [])
    git(second, "pull", "-q", "--no-rebase", "origin", "main")
    run(second, "export", "--format", "text", "-o", second / "tuned")
    assert git(second, "status", "--short") == ""
    said = run(second, "import", second / "tuned", "--dry-run")
    assert (len(said["replaced"]), len(said["added"])) == (2, 1)  # it never imported n=512

    service = clone("service")
    run(service, "import", service / "tuned")
    with Database(service / "db.sqlite") as database:
        scale, x = database.kernel("scale", cpu), np.arange(512, dtype=np.float32)
        scale.warm()
        np.testing.assert_array_equal(scale(x=x), 2 * x)
        assert scale.selection.size_match == "exact"
        assert scale.selection.source_hash != old_hash
