import re
from pathlib import Path

import pytest

from workbench.runtime.discovery import present_devices

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA"),
]


@pytest.fixture
def run(build, tmp_path):
    """Build `on_card.cpp` against the gemv.h in `tmp_path`, and give what it prints."""
    from workbench.runtime.backends.cuda.compiler import _folders

    toolkit = _folders()[1:]
    library = next(Path(toolkit[0]).parent.glob("lib*/libnvrtc.so*"))
    flags = ["-isystem", toolkit[0], "-x", "none", library, "-l:libcuda.so.1"]
    flags += [f"-Wl,-rpath,{library.parent}", "-Wl,--disable-new-dtags"]
    return lambda: build(tmp_path, "on_card.cpp", language="c++", flags=flags)(*toolkit)


def test_the_header_launches_through_the_real_driver(header, run):
    header("gemv.h", "gemv")
    assert run() == ["100000 200000 300000"]


@pytest.mark.parametrize("capturing", [False, True])
def test_a_default_passes_its_proof(header, run, monkeypatch, capturing):
    header("gemv.h", "gemv", shipped=False)
    if capturing:
        monkeypatch.setenv("CAPTURING", "1")
    assert run() == ["100000 200000 300000"]


def test_a_kernel_that_writes_nothing_fails_its_proof(header, run):
    text = header("gemv.h", "gemv", shipped=False)
    text, count = re.subn(r"(?=const int item = get_local_id)", "return; ", text)
    assert count
    Path("gemv.h").write_text(text)
    (message,) = run()
    assert "it failed its proof: at m=268, n=300" in message
