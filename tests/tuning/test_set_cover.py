from functools import reduce
from itertools import combinations
from operator import or_

from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.tuning.set_cover import smallest_cover


def union(sets):
    return reduce(or_, sets, 0)


@settings(deadline=None, database=None)
@given(st.lists(st.sets(st.integers(0, 11), max_size=5), max_size=10))
def test_it_is_as_small_as_brute_force_finds(members):
    sets = [sum(1 << element for element in elements) for elements in members]
    least = next(
        size for size in range(11) if any(union(c) == union(sets) for c in combinations(sets, size))
    )
    indices, exact = smallest_cover(sets)
    assert (union(sets[i] for i in indices), len(indices), exact) == (union(sets), least, True)


def test_it_beats_the_greedy_answer_or_says_that_it_gave_up():
    rows = [0b1111111, 0b1111111 << 7]
    columns = [part | part << 7 for part in (0b1111000, 0b110, 0b1)]
    assert smallest_cover([*columns, *rows]) == ([3, 4], True)
    assert smallest_cover([*columns, *rows], effort=0) == ([0, 1, 2], False)
