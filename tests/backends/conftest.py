"""The tests here hold on every device and driver. No kernel of theirs may run for ever."""

import re

import pytest

import workbench as wb
from workbench.runtime.discovery import present_devices

ON_GPUS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "hip")]


@pytest.fixture(scope="session", params=["opencl", *ON_GPUS])
def device(request):
    """Each driver's best device."""
    found = present_devices([request.param])
    return found[0] if found else pytest.skip(f"there is no GPU for {request.param}")


def as_cuda(text):
    """OpenCL C through the portable header. A `__local` parameter becomes dynamic shared memory."""
    if tile := re.search(r"(?:,\s*|scratch )tile\[(.*)\]", text):
        text = re.sub(r",\s*tile\[.*\]|#pragma wb scratch tile\[.*\]", "", text)
        text = re.sub(r",\s*__local float \*tile\) \{", ") { extern __shared__ float tile[];", text)
        text = re.sub(r"(wb launch (?:\w+: )?)", rf"\1shared = 4 * ({tile[1]}), ", text)
    return f"#include <workbench/portable.h>\n{text}"


@pytest.fixture(scope="session")
def problem(device):
    """A problem on that device from OpenCL C."""
    translated = str if device.backend == "opencl" else as_cuda
    return lambda text, **at: wb.parse(translated(text)).at(device=device, **at)
