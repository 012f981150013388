"""CLBlast's own kernel file, tuned unchanged through `<workbench/clblast.h>`."""

import json
import shutil

import pytest

import workbench as wb

TYPES = {32: "float32", 64: "float64", 3232: "complex64", 6464: "complex128"}
PRODUCTION = """
import json, sys
import numpy as np
from workbench.runtime import Database

xgemv = Database("shipped.sqlite").kernel("tune_xgemv")
rng, dtype, answers = np.random.default_rng(0), np.dtype(sys.argv[1]), []

def whole_numbers(*shape):  # whose sums are exact in any order
    real, imaginary = rng.integers(-9, 9, (2, *shape))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)

for m, n in (256, 256), (1000, 1030), (999, 1031):
    a, x, y = whole_numbers(n, m), whole_numbers(n), whole_numbers(m)
    got = xgemv(agm=a, xgm=x, ygm=y.copy(), arg_beta=2, PRECISION=sys.argv[2])
    np.testing.assert_array_equal(got, 1.5 * (x @ a) + 2 * y)
    answers.append([xgemv.selection.size_match, dict(xgemv.selection.config)])
assert not {"sqlalchemy", "workbench.template", "workbench.tuning"} & sys.modules.keys()
print(json.dumps(answers))
"""


def test_the_space_and_the_default_are_clblasts(shared, device):
    problem = wb.load(shared / "inputs/tune_xgemv.cl").at(device=device)
    assert len(list(problem._spec.space)) == 72
    assert problem.default == {"WGS1": 64, "WPT1": 1, "UNROLL1": 32}


@pytest.mark.slow
@pytest.mark.parametrize("precision", TYPES)
def test_another_process_runs_the_winner_from_the_database_alone(shared, python, precision):
    shutil.copytree(shared / "inputs", "inputs")
    template, best = wb.load("inputs/tune_xgemv.cl"), []
    for m, n in (256, 256), (1000, 1030):
        study = template.at(m=m, n=n, PRECISION=precision).tune(evals=2, progress=False)
        assert [trial.status for trial in study.trials] == ["ok", "ok"]
        assert study.best.checked_against == "expect"
        best.append(study.best.config)
    shutil.rmtree("inputs")
    shutil.move("db.sqlite", "shipped.sqlite")
    answers = json.loads(python("-c", PRODUCTION, TYPES[precision], precision))
    assert answers == [["exact", best[0]], ["exact", best[1]], ["nearest", best[1]]]
