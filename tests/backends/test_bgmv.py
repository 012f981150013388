"""The built-in `bgmv`, against a plain loop."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError


def arrays(dtype, feat_in, feat_out):
    rng = np.random.default_rng(feat_in)
    shapes = {"Y": (5, feat_out + 9), "X": (5, feat_in), "W": (3, 2, feat_out, feat_in)}
    drawn = {name: rng.normal(size=shape).astype(dtype) for name, shape in shapes.items()}
    return drawn | {"indices": np.array([2, -1, 0, 2, 3])}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "feat_in", "feat_out"),
    [
        (np.float16, 3424, 16),
        (np.float16, 16, 3424),
        (ml_dtypes.bfloat16, 1027, 3),
        (ml_dtypes.bfloat16, 6, 1),
        (np.float32, 1, 131),
        (np.float32, 514, 8),
    ],
)
def test_a_plain_call_adds_to_its_window_of_y_and_nothing_else(device, dtype, feat_in, feat_out):
    given = arrays(dtype, feat_in, feat_out)
    given["W"][1] = given["W"][:, 0] = given["X"][1] = np.nan  # none of it may be read
    wide = {name: array.astype(np.float64) for name, array in given.items()}
    right = wide["Y"].copy()
    for row, adapter in ((0, 2), (2, 0), (3, 2)):
        right[row, 4 : 4 + feat_out] += 0.25 * wide["W"][adapter, 1] @ wide["X"][row]
    with Database() as database:
        y = database.kernel("bgmv", device)(**given, y_offset=4, layer_idx=1, scale=0.25)
    y = y.astype(np.float64)
    np.testing.assert_allclose(y, right, rtol=float(ml_dtypes.finfo(dtype).eps), atol=1e-5)
    assert (y[right == wide["Y"]] == right[right == wide["Y"]]).all()


@pytest.mark.parametrize("scalars", [{"y_offset": 10}, {"y_offset": -1}, {"layer_idx": 2}])
def test_a_window_or_layer_that_isnt_there_is_refused(device, scalars):
    with Database() as database, pytest.raises(InputError, match="require"):
        database.kernel("bgmv", device)(**arrays(np.float16, 16, 8), **scalars)


def test_a_refusal_names_the_one_array_of_a_wrong_type(device):
    given = arrays(np.float32, 514, 8) | {"indices": np.zeros(5, np.int32)}
    with Database() as database, pytest.raises(InputError, match=r"'indices' is int32.* int64"):
        database.kernel("bgmv", device)(**given)


@pytest.mark.slow
@pytest.mark.parametrize(("feat_in", "feat_out"), [(1100, 7), (24, 301)])
def test_other_configurations_are_right_too(device, feat_in, feat_out):
    problem = wb.load("bgmv").at(batch=6, feat_in=feat_in, feat_out=feat_out, device=device)
    study = problem.tune(evals=4, strategy="random", promote=False, progress=False)
    assert [trial.status for trial in study.trials] == ["ok"] * 4, study
