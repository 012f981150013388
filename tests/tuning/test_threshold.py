import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.tuning.threshold import Race, best_split, midway


def split_of(*times):
    """Races at the values 1, 10, 100, …"""
    return best_split([Race(10.0**index, pair) for index, pair in enumerate(times)])


def test_the_threshold_lies_where_the_ratio_reaches_one():
    assert split_of((1, 8), (1, 2), (8, 1)) == (pytest.approx(10**1.25), 1, 2)
    assert split_of((8, 1), (2, 1), (1, 8)) == (pytest.approx(10**1.25), 0, 2)


def test_a_stray_crossing_does_not_move_it():
    assert split_of((1, 2), (1.05, 1), (1, 2), (2, 1), (2, 1)).races_below == 3


@pytest.mark.parametrize("last", [(1, 2), (1.004, 1)])
def test_without_a_gain_there_is_no_switch(last):
    assert split_of((1, 2), (1, 2), last) == (0, 0, 0)


def test_an_alternative_is_not_chosen_beyond_where_it_was_right():
    assert split_of((1, None), (9, 1)).threshold == 10
    gives_out = split_of((1, 9), (1, 9), (None, 9))
    assert [gives_out.choice(value) for value in (10, 10.01, 100)] == [0, 1, 1]


def test_races_of_equal_value_stay_on_one_side():
    races = [Race(1, (1, 2)), Race(5, (1, 3)), Race(5, (2, 1)), Race(9, (2, 1))]
    assert best_split(races).races_below == 3


@given(st.lists(st.tuples(*[st.none() | st.floats(0.001, 1000)] * 2), min_size=2, max_size=8))
def test_the_threshold_parts_the_races_as_counted(times):
    split = split_of(*times)
    assert sum(10.0**index < split.threshold for index in range(len(times))) == split.races_below


def test_midway_is_round_and_between():
    assert midway({"m": 1024, "n": 7, "s": 1.0}, {"m": 2048, "n": 7, "s": 4.0}) == {
        "m": 1536,
        "n": 7,
        "s": 2.0,
    }
    assert midway({"m": 4096}, {"m": 16}) == {"m": 512}
    assert midway({"m": 3}, {"m": 4}) == {"m": 3}
