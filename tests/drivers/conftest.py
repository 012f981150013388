"""Tests on two more OpenCL drivers, which `make test-drivers` provides."""

import pytest

from workbench.runtime.backends.opencl.discovery import handle_of
from workbench.runtime.discovery import present_devices


def _device_of(platform):
    found = (d for d in present_devices(["opencl"]) if handle_of(d).platform.name == platform)
    cpu = next((device for device in found if device.type == "CPU"), None)
    return cpu or pytest.skip(f"the platform {platform} is absent")


@pytest.fixture(scope="session")
def intel():
    return _device_of("Intel(R) OpenCL")


@pytest.fixture(scope="session")
def rusticl():
    return _device_of("rusticl")
