import numpy as np

from workbench import Trial
from workbench.tuning.finals import beats, leaders


def test_noise_alone_seldom_beats_and_a_real_gain_does():
    pairs = 1 + 0.02 * np.random.default_rng(0).standard_normal((400, 2, 21))
    assert sum(beats(a, b) for a, b in pairs) <= 10
    assert all(beats(0.9 * a, b) for a, b in pairs)


def test_a_steady_but_negligible_gain_is_a_tie():
    assert not beats([0.999] * 41, [1.0] * 41)


def test_finalists_are_right_distinct_and_within_reach():
    outcomes = [
        ("ok", 1.1, "a"),
        ("wrong", 0.1, "b"),
        ("ok", 1, "c"),
        ("ok", 1, "c"),
        ("ok", 9, "d"),
    ]
    trials = [
        Trial({"K": k}, status, samples=(ms,), fingerprint=fingerprint)
        for k, (status, ms, fingerprint) in enumerate(outcomes)
    ]
    assert leaders(trials) == [{"K": 2}, {"K": 0}]
