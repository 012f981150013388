"""`%%gpukernel` in plain IPython, and in a kernel whose front end names its cells."""

import subprocess
import sys

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.manager import start_new_kernel
from traitlets.config import Config

import workbench as wb
from workbench.jupyter.magic import KernelError
from workbench.jupyter.marks import MIME_TYPE

TWICE = """\
#pragma wb size n = 256
#pragma wb tune WG = 32, 16, 64
#pragma wb tune BROKEN = 0, 1
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
#if BROKEN
    y[i] = nothing;
#endif
    if (i < n) y[i] = 2 * x[i];
}
"""


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "workbench")
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()


def test_a_cell_defines_its_template_and_prints_a_summary(shell, capsys):
    shell.run_cell_magic("gpukernel", "--at n=100 --config WG=16 --cache hot", TWICE)
    assert shell.user_ns["twice"].knobs["WG"] == (32, 16, 64)
    printed = capsys.readouterr().out
    assert "twice at n=100 on" in printed
    assert "WG=16, BROKEN=0: ok" in printed
    assert "hot cache" in printed
    assert "× the default" in printed


def test_inputs_and_expect_come_from_the_notebook_and_stay_with_the_template(shell, capsys):
    shell.push({"a": np.arange(48, dtype=np.float32), "thrice": lambda x: 3 * x})
    shell.run_cell_magic("gpukernel", "mine --inputs 'dict(x=a)' --expect thrice", TWICE)
    assert "y[1] is 2.0, expected 3.0" in capsys.readouterr().out
    problem = shell.user_ns["mine"].at()
    assert (problem.sizes, problem.run().status) == ({"n": 48}, "wrong")


@pytest.mark.parametrize(
    ("line", "old", "new", "reason"),
    [
        ("", "2 * x[i]", "2 * z[i]", r"cell:14:27: error: .*'z'\n   14 \|     if \(i < n\)"),
        ("", "wb tune WG", "wb tuen WG", "cell:3:12: error: .*Did you mean 'tune'"),
        ("", "y = 2 * x", "y = x[:3] @ x", "cell:8:.*ValueError"),
        ("twice", TWICE, "// nothing", "no kernel"),
        ("--devise 0", "", "", "Did you mean '--device'"),
        ("twice --device nonesuch", "", "", "No device matches"),
        ("--at m=3", "", "", "Unknown size or option 'm'"),
        ("n=3", "", "", "--at m=1,n=2"),
        ("--expect absent", "", "", "--expect absent: NameError"),
        ("--timeout soon", "", "", "invalid float"),
        ("--timeout 0", "", "", "positive number"),
        ("twice more", "", "", "one name"),
        ("twice --db 'open", "", "", "No closing quotation"),
    ],
)
def test_a_failed_cell_says_why_and_leaves_no_kernel(shell, line, old, new, reason):
    shell.user_ns["twice"] = wb.parse(TWICE)
    with pytest.raises(KernelError, match=reason):
        shell.run_cell_magic("gpukernel", line, TWICE.replace(old, new))
    assert "twice" not in shell.user_ns


@pytest.mark.parametrize("above", ["", "\n", " \n\t\n\n"])
def test_an_error_has_the_editors_line_and_a_caret_under_its_place(shell, capsys, above):
    source = TWICE.replace("    if (i < n) y[i] = 2 * x[i]", "\t/* 😀é */ y[i] = z[i]")
    shell.run_cell(f"{above}%%gpukernel\n{source}")
    line = 14 + above.count("\n")
    first, quoted, caret = capsys.readouterr().out.strip().splitlines()[:3]
    assert first.startswith(f"cell:{line}:18: error")
    assert quoted == f"   {line} | \t/* 😀é */ y[i] = z[i];"
    assert caret == "      | \t" + " " * 17 + "^"  # the emoji is two columns wide


def test_a_new_session_knows_the_magic_and_imports_nothing_until_it_is_used(tmp_path):
    cell = f"%%gpukernel\n{TWICE}"
    code = f"import sys; assert 'workbench' not in sys.modules; get_ipython().run_cell({cell!r})"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", code]
    assert "WG=32, BROKEN=0: ok" in subprocess.check_output(command, text=True)


def test_a_name_must_suit_a_variable(shell):
    with pytest.raises(KernelError, match="can't name a Python variable"):
        shell.run_cell_magic("gpukernel", "my-kernel", TWICE)


def test_a_cell_without_directives_shows_those_to_add(shell, capsys):
    bare = "__kernel void copy(int n, __global const float *x, __global float *y) { y[0] = x[0]; }"
    shell.run_cell_magic("gpukernel", "", bare)
    printed = capsys.readouterr().out
    assert "#pragma wb in x[n]" in printed
    assert "#pragma wb launch" in printed


@pytest.fixture(scope="module")
def run():
    """Run code as the cell of that id, and return what it put out."""
    manager, client = start_new_kernel(startup_timeout=120)

    def execute(code, cell="other"):
        content = {"code": code, "silent": False, "allow_stdin": True, "stop_on_error": False}
        request = client.session.msg("execute_request", content, metadata={"cellId": cell})
        client.shell_channel.send(request)
        outputs = []
        while True:
            message = client.get_iopub_msg(timeout=300)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["msg_type"] in ("display_data", "stream", "error"):
                # Other tests use the CPU too.
                if not message["content"].get("text", "").startswith("Waiting for the CPU"):
                    outputs.append(message["content"])
            elif message["content"].get("execution_state") == "idle":
                return outputs

    assert not execute("%load_ext workbench\nfrom workbench.widgets import frontend")
    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def move(run, **values):
    assert not run(f"old = frontend._tenants[-1].explorer; old.move({values}); old.wait();")


@pytest.mark.slow
def test_a_compile_error_is_marked_on_its_line(run):
    source = TWICE.replace("2 * x[i]", "2 * z[i]")
    marks, error = run(f"%%gpukernel\n{source}", "marked")
    assert marks["data"]["text/plain"] == ""
    assert marks["data"][MIME_TYPE]["source"] == source
    (found,) = marks["data"][MIME_TYPE]["diagnostics"]
    assert [found[key] for key in ("severity", "file", "line", "column")] == [
        "error",
        "cell",
        14,
        27,
    ]
    assert error["traceback"][0].startswith("cell:14:27")


@pytest.mark.slow
def test_running_again_keeps_the_positions_through_a_failure(run):
    run(f"%%gpukernel\n{TWICE}", "a")
    move(run, WG=64, n=128)
    assert "traceback" in run(f"%%gpukernel\n{TWICE.replace('void twice', 'vod twice')}", "a")[-1]
    assert not run("assert old.closed and 'twice' not in globals()")
    text = run(f"%%gpukernel\n{TWICE}// edited", "a")[-1]["data"]["text/plain"]
    assert "n=128" in text
    assert "WG=64, BROKEN=0: ok" in text
    assert "the previous edit" in text

    text = run(f"%%gpukernel\n{TWICE.replace('n = 256', 'n = 512')}", "a")[-1]["data"]["text/plain"]
    assert "n=512" in text  # an edited default is meant
    assert "WG=64" in text


def test_a_kept_setting_that_does_not_compile_still_gets_its_panel(run):
    run(f"%%gpukernel\n{TWICE}", "b")
    move(run, BROKEN=1)
    marks, _, summary = run(f"%%gpukernel\n{TWICE}", "b")
    assert marks["data"][MIME_TYPE]["diagnostics"][0]["line"] == 12
    assert "BROKEN=1: compile_error" in summary["data"]["text/plain"]
    assert not run("assert twice.name == 'twice'")


def test_a_study_is_shown_once_a_cell_and_its_view_keeps_no_arrays(run):
    run(f"%%gpukernel\n{TWICE}", "c")
    assert len(run("study = twice.at().tune(evals=1); display(study)", "d")) == 2
    assert "1 trial" in run("display(study)", "e")[-1]["data"]["text/plain"]
    code = """
import gc, weakref
held = weakref.ref(study.problem._runner.maker)
del study
gc.collect()
assert held() is None
"""
    assert not run(code)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("wb.load('gemv').at(mm=1)", "InputError: Unknown size or option 'mm'"),
        ("wb.parse('#pragma wb sise n = 1')", "TemplateError: "),
        ("Database('absent.sqlite')", "DatabaseError: There is no database"),
        (
            f"%%gpukernel --expect lambda x: bytes(1 << 60)\n{TWICE}",
            "The host has too little memory",
        ),
    ],
)
def test_an_error_in_a_cell_shows_only_its_message(shell, capsys, code, message):
    shell.run_cell("import workbench as wb; from workbench.runtime import Database")
    assert not shell.run_cell(code).success
    (line,) = capsys.readouterr().out.strip().splitlines()
    assert line.startswith(message)
