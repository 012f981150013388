"""Right kernels from many fields pass the wide check, and so do the built-ins."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.template.definition import built_in_names

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("fields").glob("*.cl")), ids=lambda path: path.stem
)
def test_a_right_kernel_passes(path):
    check = wb.load(path).at().check()
    assert check.ok, check


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["opencl", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_passes(name, backend):
    check = wb.load(name).at(device=backend).check()
    assert check.ok, check
    assert check.race_check in ("oclgrind", "racecheck")
    assert check.other_sizes
