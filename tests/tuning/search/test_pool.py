import numpy as np
import pytest

from workbench.template.space import Constraint, ListedSpace, Space
from workbench.tuning.search.encoding import Encoding
from workbench.tuning.search.pool import pool_of

SPACE = Space(
    {"MODE": ["rows", "tiles"], "A": range(1, 21), "B": range(1, 21), "C": [0.5, 2]},
    [
        Constraint(frozenset("AB"), lambda c: c["A"] % c["B"] == 0),
        Constraint(frozenset({"MODE", "B"}), lambda c: c["MODE"] == "rows" or c["B"] > 2),
    ],
)


def pooled(space, most):
    rows, whole = pool_of(space, most, np.random.default_rng(0))
    return [Encoding(space).config(tuple(row)) for row in rows], whole


@pytest.mark.parametrize("space", [SPACE, ListedSpace(list(SPACE))])
def test_a_pool_is_the_whole_space_or_says_that_it_is_a_sample(space):
    configs, whole = pooled(space, 1000)
    assert whole
    assert sorted(map(space.key, configs)) == sorted(map(space.key, space))
    configs, whole = pooled(space, 100)
    assert not whole
    assert 0 < len(set(map(space.key, configs))) == len(configs) <= 100
    assert all(config in space for config in configs)


def test_a_constraint_that_reads_no_knob_can_empty_it():
    assert pooled(Space({"A": [1, 2]}, [Constraint(frozenset(), lambda c: False)]), 9) == ([], True)


@pytest.mark.slow
def test_a_constraint_may_read_more_combinations_than_an_integer_counts():
    knobs = {f"K{i}": range(256) for i in range(10)}
    space = Space(knobs, [Constraint(frozenset(knobs), lambda c: c["K0"] % 2 == 0)])
    configs, _ = pooled(space, 5000)
    assert len(configs) > 2000
    assert all(config in space for config in configs)
