from pathlib import Path

import pytest

from workbench.runtime.backend import present_devices


@pytest.mark.gpu
@pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA")
def test_the_header_launches_through_the_real_driver(header, build, tmp_path):
    from workbench.runtime.cuda.compiler import _folders

    header(tmp_path / "gemv.h", "gemv")
    toolkit = _folders()[1:]
    library = next(Path(toolkit[0]).parent.glob("lib*/libnvrtc.so*"))
    flags = ["-isystem", toolkit[0], "-x", "none", library, "-l:libcuda.so.1"]
    flags += [f"-Wl,-rpath,{library.parent}", "-Wl,--disable-new-dtags"]
    run = build(tmp_path, "on_card.cpp", language="c++", flags=flags)
    assert run(*toolkit) == ["100000 200000 300000"]
