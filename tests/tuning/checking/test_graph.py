"""Rows that are made from a record of `expect` are those that NumPy gives for the whole."""

import numpy as np
import pytest

from workbench.tuning.checking import recipe as recipes
from workbench.tuning.checking.graph import Input, Opaque, Scalar
from workbench.tuning.checking.recipe import Recipe

rng = np.random.default_rng(0)
ARRAYS = {
    **{name: rng.random((6, 6)) - 0.5 for name in "AB"},
    **{name: rng.random(6) + 1 for name in "xy"},
    "T": rng.random((6, 4, 6)),
    "Z": rng.random((6, 6)) + 1j * rng.random((6, 6)),
    "i": rng.integers(0, 6, (6, 3)),
}


def recorded(text):
    nodes = {name: Input(name, array, array.dtype) for name, array in ARRAYS.items()}
    return eval(text, {"np": np, "alpha": Scalar(1.5, ("alpha",)), **nodes})


@pytest.mark.parametrize("most_whole", [1000, 30])
@pytest.mark.parametrize(
    "text",
    [
        *(
            "A",
            "A.T",
            "2 * A + x",
            "A - x[:, None]",
            "A + A.T",
            "-abs(A) ** 2 % 0.1",
            "A[::-1] * B",
        ),
        *("x[2:] - x[:-2]", "(A + B)[:, 1:3]", "(A + B)[..., None, ::-1]", "(A * 2)[-6:, 2]"),
        *(
            "A @ B",
            "(A + 1) @ B @ A",
            "A @ x",
            "x @ A",
            "T @ A",
            "T @ T.swapaxes(1, 2)",
            "A.dot(x)",
        ),
        *("A[:4, :] @ T.transpose(0, 2, 1)", "Z.conj().T @ Z", "(Z * 2).real", "np.outer(x, y)"),
        *("A.sum(1)", "A.sum(axis=0)", "T.max((1, 2), keepdims=True)", "A.var(-1, ddof=1)"),
        *(
            "np.linalg.norm(A, 1, 1)",
            "A.argmax(1)",
            "np.sort(A)",
            "np.cumsum(A, 0)",
            "(A > 0).any(1)",
        ),
        *("np.roll(A, 2, 1)", "np.flip(A, 0)", "np.median(T, 1)", "A / A.max(1, keepdims=True)"),
        *(
            "np.where(A > 0, A, alpha * A)",
            "np.clip(A, -0.1, None)",
            "A.clip(0, x / 9)",
            "A.round(1)",
        ),
        *(
            "(A + 1).reshape(6, 2, 3)",
            "(T + 1).reshape(24, 6)",
            "A.reshape(12, 3) + 1",
            "x - x.mean()",
        ),
        *("np.expand_dims(x + 1, 0)", "(T + 1)[:, :1].squeeze()", "np.moveaxis(T + 1, 0, 2)"),
        *(
            "np.stack([A, B], 1)",
            "np.concatenate([A, np.ones((6, 2))], -1)",
            "A * np.tri(6)",
            "np.pad(A, 1, 'edge')[2:] - np.pad(A, 1)[:-2]",
            "np.roll(x, 1) * np.tril(A)",
            "np.split(A + 1, [2], -1)[1].clip(0)",
            "A if isinstance(A, np.ndarray) and isinstance(alpha, float) else B",
            "A * [1, 2, 3, 4, 5, 6]",
        ),
        *(
            "np.einsum('bij,bj->ib', T, A)",
            "A[i].sum(1)",
            "x[i] * y[:3]",
            "i // 2 + (A[:, :3] > 0)",
        ),
        *("A.astype(np.float32) * (1 - alpha**3)", "A if alpha == 0 else B / np.sqrt(alpha)"),
        *("A / A.shape[1] / len(x) + np.arange(6)[:, None]", "A * np.iscomplexobj(Z)"),
    ],
)
def test_rows_equal_those_of_the_whole(text, most_whole, monkeypatch):
    monkeypatch.setattr(recipes, "PIECE", most_whole)
    whole, node = eval(text, {"np": np, "alpha": 2.5, **ARRAYS}), recorded(text)
    assert (node.shape, node.dtype) == (whole.shape, whole.dtype)
    split = 0
    for axis, extent in enumerate(node.shape):
        try:
            recipe = Recipe(node, axis)
        except Opaque:
            continue
        split += 1
        for rows in (slice(0, 1), slice(extent // 2, extent), np.array([extent - 1, 0])):
            found = recipe.value(rows, recipe.inputs(rows), {"alpha": 2.5}, {})
            np.testing.assert_allclose(found, whole.take(np.arange(extent)[rows], axis), 1e-12)
    assert split or most_whole < 1000


@pytest.mark.parametrize(
    "text",
    [
        *(
            "np.asarray(A)",
            "A[A > 0]",
            "A[[1, 2]]",
            "list(x)",
            "float(alpha)",
            "A if A[0, 0] else B",
        ),
        *(
            "np.tril(A + 1)",
            "(alpha > 0) + (alpha > 1)",
            "1 / (alpha - 1.5)",
            "np.pad(A, 1, 'mean')",
            "np.pad(A, 1, constant_values=0.1)",
            "np.add(A, B, out=A)",
            "np.cumsum(A)",
            "A.ravel('F')",
            "np.where(A > 0)",
        ),
        *("np.einsum('ii->i', A)", "np.fft.fft(A)", "A.sum(1, where=B > 0)", "np.add.reduce(A)"),
    ],
)
def test_what_is_not_known_is_refused(text):
    with pytest.raises(TypeError), np.errstate(all="ignore"):
        recorded(text)


def test_a_constant_keeps_the_value_that_it_had():
    mask = np.ones(6)
    node = recorded("x") * mask
    mask[:] = 0
    recipe, rows = Recipe(node, 0), slice(0, 6)
    assert np.array_equal(recipe.value(rows, recipe.inputs(rows), {}, {}), ARRAYS["x"])
