"""`verify TEMPLATE` as the check of a pull request."""

import math
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import workbench as wb
from workbench.inspection import nvidia
from workbench.runtime import Database

pytestmark = pytest.mark.slow

PORTABLE = "#include <workbench/portable.h>\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, texts, cpu):
    """A database with WG=16 at n=256, whose source builds for every card."""
    db = tmp_path_factory.mktemp("tuned") / "db.sqlite"
    wb.parse(PORTABLE + texts["scale"], name="k").at(device=cpu).tune(evals=1, db=db)
    return db


@pytest.fixture
def verify(tuned, texts):
    shutil.copy(tuned, "db.sqlite")

    def run(text=texts["scale"]):
        return wb.verify(wb.parse(PORTABLE + text, name="k"), slowdown=math.inf)

    return run


def test_a_line_that_was_edited_serves_once_it_is_verified(verify, edit_line, cpu, tree):
    wb.export("k", "text", "tuned")
    edit_line("tuned", "n=256", config={"FLAW": 1})
    wb.import_file("tuned")
    assert [(f.status, f.config["FLAW"]) for f in verify()] == [("wrong", 1), ("ok", 0)]
    edit_line("tuned", "n=256", config={"FLAW": 0, "WG": 48})
    wb.import_file("tuned")
    assert [f.status for f in verify()] == ["unchecked", "ok"]

    edit_line("tuned", "n=256", config={"WG": 32}, pinned=True)
    wb.import_file("tuned")
    assert Database().lookup("k", cpu).config["WG"] == 16
    assert [(f.status, f.config["WG"]) for f in verify()] == [("ok", 32)]
    assert wb.import_file("tuned").unchecked == ()
    wb.export("k", "text", "tuned")
    said = wb.import_file("tuned", db="service.sqlite")
    assert (said.unchecked, said.added[0].theirs.pinned) == ((), True)
    kernel, x = Database("service.sqlite").kernel("k", cpu), np.ones(256, np.float32)
    np.testing.assert_array_equal(kernel(x=x), 2 * x)
    assert kernel.selection.config["WG"] == 32


def test_without_the_card_it_checks_on_the_cpu_and_stores_nothing(verify, texts, move_to):
    move_to("db.sqlite", "Mali", "ARM", "", "opencl")
    before = Path("db.sqlite").read_bytes()
    (found,) = verify()
    assert (found.status, found.failed, found.done) == (
        "partial",
        False,
        ("was right on the CPU at n=256",),
    )
    assert [text.split()[0] for text in found.left_out] == ["running", "compiling"]
    (found,) = verify(texts["broken"])
    assert found.status == "wrong"
    assert "on the CPU" in found.message
    assert verify(texts["scale"].replace("2 * x[i]", "x[i] + x[i]"))[0].status == "edited"
    assert Path("db.sqlite").read_bytes() == before


@pytest.mark.skipif(not nvidia.is_installed(), reason="NVRTC is not installed")
def test_without_the_card_it_compiles_for_it(verify, texts, move_to):
    move_to("db.sqlite", "NVIDIA Absent", "NVIDIA", "SM9.0", "cuda")
    assert verify()[0].done == ("compiled for sm_90", "was right on the CPU at n=256")
    (found,) = verify(texts["scale"] + "#ifdef __CUDA_ARCH__\n#error only there\n#endif\n")
    assert found.status == "compile_error"
    assert "sm_90" in found.message


def test_a_card_whose_winner_waits_is_still_checked_for(verify, texts, move_to, cpu):
    move_to("db.sqlite", "Mali", "ARM", "", "opencl")
    edited = texts["scale"].replace("2 * x[i]", "x[i] + x[i]")
    wb.parse(PORTABLE + edited, name="k").at(device=cpu).tune(evals=1, progress=False)
    assert [(f.status, "waits" in f.message) for f in verify(edited)] == [
        ("partial", True),
        ("ok", False),
    ]


def test_reports_hold_the_verdict_and_any_text_as_text(verify, texts, command, move_to):
    def run(text, status):
        Path("k.cl").write_text(text)
        command("verify", "k.cl", "--junit", "out/k.xml", "--markdown", "out/k.md", status=status)
        return ElementTree.parse("out/k.xml").getroot(), Path("out/k.md").read_text()

    move_to("db.sqlite", "<b>Odd|\x01</b>", "ARM", "", "opencl")
    Path("out").mkdir()
    report, summary = run(PORTABLE + texts["scale"], 0)
    assert [report.get(key) for key in ("tests", "failures", "skipped")] == ["2", "0", "1"]
    assert "passed, in part" in summary
    assert r"\<b\>Odd\|?\</b\>" in summary
    report, summary = run("#pragma wb nonsense", 2)
    assert "nonsense" in report.find(".//error").text
    assert "failed" in summary
    Path("notes.md").write_text("Mine.")
    assert "not a summary" in command("verify", "k.cl", "--markdown", "notes.md", status=2)["error"]
