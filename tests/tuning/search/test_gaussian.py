import numpy as np
import pytest

from workbench.tuning.search.gaussian import Kernel, Posterior, expected_gain

rng = np.random.default_rng(0)
POINTS, CANDIDATES = rng.random((30, 4)), rng.random((50, 4))
SCORES = np.sin(6 * POINTS[:, 0])


def test_points_added_one_by_one_give_the_textbook_posterior():
    kernel = Kernel([1] * 4)
    posterior = Posterior(kernel, CANDIDATES, POINTS[:20], room=10)
    for point in POINTS[20:]:
        posterior.add(point)
    posterior.learn(SCORES)
    points = kernel.scaled(POINTS)
    inverse = np.linalg.inv(kernel.between(points, points) + kernel.noise * np.eye(30))
    cross = kernel.between(kernel.scaled(CANDIDATES), points)
    for mean, variance in (posterior.at_candidates(), posterior.at(CANDIDATES)):
        assert mean == pytest.approx(cross @ inverse @ SCORES, abs=1e-3)
        assert variance == pytest.approx(1 - np.diag(cross @ inverse @ cross.T), abs=1e-3)


def test_fitting_finds_the_feature_that_matters():
    kernel = Kernel([1] * 4)
    kernel.fit(POINTS, SCORES)
    first, *others = kernel.scaled(np.ones(4))
    assert first > 4 * max(others)


def test_the_expected_gain_is_the_mean_improvement():
    draws = rng.normal(0.3, 0.5, 1_000_000)
    gain = np.exp(expected_gain(np.array([0.3]), np.array([0.25]), 0.0))
    assert gain[0] == pytest.approx(np.maximum(-draws, 0).mean(), rel=0.01)


@pytest.mark.parametrize("doubt", [0, 1])
def test_an_awaited_score_is_taken_to_be_worse_than_predicted(doubt):
    kernel = Kernel([1, 3])
    before = Posterior(kernel, POINTS[-1:], POINTS[:-1], room=0)
    before.learn(SCORES[:-1])
    mean, variance = before.at_candidates()
    after = Posterior(kernel, POINTS[-1:], POINTS, room=0)
    after.learn(np.append(SCORES[:-1], np.nan), doubt)
    shift = doubt * variance / np.sqrt(variance + kernel.noise)
    assert after.at_candidates()[0] == pytest.approx(mean + shift, abs=1e-3)
