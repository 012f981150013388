"""CLBlast's table of direct and indirect GEMM, looked up and as the rule of our own `gemm`."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.store.rules import Rule, add_rule, withdraw_rule
from workbench.store.store import Store

pytestmark = pytest.mark.slow

TODAY = """
const DatabaseEntry GemmRoutineSingle = {
  "GemmRoutine", Precision::kSingle, {"XGEMM_MIN_INDIRECT_SIZE"}, {
    { kDeviceTypeAll, "default", { { "default", { { kDeviceNameDefault, Params{ 20, 0 } } } } } },
  }
};
"""


def cube(n):
    return {"m": n, "n": n, "k": n}


def test_the_table_answers_as_written(shared, command, look):
    assert command("import", shared / "inputs/kernel_selection.hpp")["winners"] == 16
    found = command(
        "lookup", "KernelSelection", "--device", "vendor=ARM,type=GPU", "--at", "PRECISION=32"
    )
    assert found["config"] == {"XGEMM_MIN_INDIRECT_SIZE": 128**3}
    assert (found["device_match"], found["size_match"]) == ("vendor", "any")
    for device, precision, side, level in [
        ("vendor=ARM,type=GPU", 16, 512, "default"),
        ("vendor=NVIDIA,type=GPU", 32, 1280, "vendor"),
        ("vendor=Intel(R) Corporation,type=GPU", 32, 1, "vendor"),
        ("Intel(R) Corporation", 6464, 1, "vendor"),
    ]:
        found = look("KernelSelection", device, PRECISION=precision)
        assert (*found.config.values(), found.device_match) == (side**3, level)

    for options, side in [({"TRANS_B": "yes"}, 128), ({"T": "half", "TRANS_A": "yes"}, 512)]:
        for n, route in [(side - 1, "direct"), (side, "indirect")]:
            found = look("gemm", "vendor=ARM,type=GPU", **options, **cube(n))
            assert (found.config["ROUTE"], found.rule["imported"]) == (route, "clblast-header")


def test_gemm_runs_by_todays_table_until_it_is_withdrawn(take, look, cpu):
    assert take(TODAY, rule=False).rules == 0
    assert look("gemm", cpu, **cube(20)).rule is None
    assert take(TODAY).rules == 9
    assert look("gemm", cpu, **cube(19)).config["ROUTE"] == "direct"
    a, c = np.arange(400, dtype=np.float32).reshape(20, 20) % 5, np.zeros((20, 20), np.float32)
    with Database() as database:
        gemm = database.kernel("gemm", cpu)
        np.testing.assert_array_equal(gemm(A=a, B=a, C=c), a @ a)
        assert gemm.selection.config["ROUTE"] == "indirect"

    template = wb.load("gemm")
    options = template.at().options
    measured = Rule("m", 99, {"ROUTE": "direct"}, {"ROUTE": "indirect"})
    add_rule(Store(), template._definition, options, cpu, measured, {})
    assert look("gemm", cpu, **cube(20)).rule["threshold"] == 99
    assert withdraw_rule(Store(), "gemm", options, cpu) == measured
    assert withdraw_rule(Store(), "gemm", options, cpu).threshold == 8000
    assert look("gemm", cpu, TRANS_A="yes", **cube(20)).rule is None
    with pytest.raises(wb.WorkbenchError, match="no rule"):
        withdraw_rule(Store(), "gemm", options, cpu)
    assert (take(TODAY).rules, take(TODAY).rules) == (9, 0)
