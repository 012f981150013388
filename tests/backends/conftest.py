"""The tests here hold on every device and back end. No kernel of theirs may run for ever."""

import pytest

import workbench as wb


@pytest.fixture(scope="session")
def problem(device):
    """A problem on the best device from OpenCL C. Another back end translates the text here."""
    return lambda text, **at: wb.parse(text).at(device=device, **at)
