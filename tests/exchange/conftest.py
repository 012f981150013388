"""What the tests of several exports share."""

import subprocess

import pytest


@pytest.fixture(scope="session")
def _opencl_for_c(tmp_path_factory):
    """A C program can't use the loader and the PoCL that pip brings."""
    program = tmp_path_factory.mktemp("probe") / "probe"
    source = "#include <CL/cl.h>\nint main(void) { cl_uint n; return clGetPlatformIDs(0, 0, &n); }"
    command = f"gcc -x c - -lOpenCL -o '{program}' && '{program}'"
    if subprocess.run(command, shell=True, input=source.encode(), capture_output=True).returncode:
        pytest.skip("this needs gcc, and Debian's ocl-icd-opencl-dev and pocl-opencl-icd")
