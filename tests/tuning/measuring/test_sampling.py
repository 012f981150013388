import pytest

from workbench import Trial
from workbench.tuning.measuring import sampling


def test_a_trial_reports_median_spread_and_rates():
    trial = Trial({}, "ok", samples=(1, 2, 2, 3, 90), flops=4e6, bytes=8e6)
    assert (trial.time_ms, trial.spread_ms, trial.gb_per_s, trial.gflop_per_s) == (2, 0.5, 4, 2)
    assert trial.outcome() == "ok: 2.00 ms ± 500.0 µs, 4 GB/s, 2 GFLOP/s"


def test_a_wrong_trial_has_no_time():
    trial = Trial({}, "wrong", samples=(1.0,), bytes=8)
    assert (trial.time_ms, trial.spread_ms, trial.gb_per_s) == (None, None, None)


def test_only_short_kernels_are_batched():
    assert sampling.batch_for(5.0) == 1
    assert 1 < sampling.batch_for(0.05) < sampling.batch_for(1e-6) == sampling.MAX_BATCH


@pytest.mark.parametrize(
    ("samples", "best", "enough"),
    [([9], 1, False), ([9] * 3, 1, True), ([1] * 3, 1, False), ([1, 2] * 5, 1, False)],
)
def test_contenders_and_noisy_kernels_get_more_samples(samples, best, enough):
    assert sampling.enough(samples, best, spent_ms=0) is enough


@pytest.mark.parametrize(("ms", "believed"), [(0, False), (1e-6, False), (1, True), (50, False)])
def test_an_impossible_time_is_not_believed(ms, believed):
    assert sampling.plausible(ms, written_bytes=1 << 30, host_ms=2) is believed


def test_a_race_goes_on_while_a_close_entrant_is_noisy():
    steady, noisy = [1.0, 1.001, 1.002] * 3, [0.9, 1.01, 1.2] * 3
    assert sampling.settled([steady, [1.003 * t for t in steady], [2 * t for t in noisy]])
    assert not sampling.settled([steady, noisy])
