import math
import random
import tracemalloc

import pytest

import workbench as wb
from workbench.template.space import Constraint, ListedSpace, Space
from workbench.tuning.search.simple import RandomSearch
from workbench.tuning.search.state import SearchState
from workbench.tuning.search.surrogate import Surrogate

POWERS = [1, 2, 4, 8, 16, 32, 64]
SPACE = Space(
    {"A": POWERS, "B": POWERS, "C": POWERS, "D": range(1, 7), "MODE": ["rows", "tiles", "flat"]},
    [Constraint(frozenset("AB"), lambda c: c["A"] * c["B"] <= 512)],
)
OPTIMUM = {"A": 16, "B": 4, "C": 2, "D": 5, "MODE": "tiles"}


def bowl(config):
    steps = sum(math.log2(config[k] / OPTIMUM[k]) ** 2 for k in "ABCD")
    return 1 + steps + 2 * (config["MODE"] != "tiles")


def searched(space, cost, evals, *, kind=Surrogate, seed=0, priors=(), batch=1):
    proposals = SearchState(kind(space, seed=seed, evals=evals, priors=priors))
    tried = []
    while asked := [c for c in (proposals.next() for _ in range(batch)) if c is not None]:
        for config in asked:
            proposals.strategy.tell(config, cost(config))
        tried += asked
    return tried


@pytest.mark.parametrize("batch", [1, 8])
def test_it_finds_an_optimum_that_chance_misses(batch):
    for seed in range(3):
        assert OPTIMUM in searched(SPACE, bowl, 80, seed=seed, batch=batch)
        assert OPTIMUM not in searched(SPACE, bowl, 80, seed=seed, kind=RandomSearch)


def test_a_seed_fixes_the_search_and_names_mean_nothing():
    tried = searched(SPACE, bowl, 40, seed=5)
    assert tried == searched(SPACE, bowl, 40, seed=5) != searched(SPACE, bowl, 40, seed=6)

    def on_listed(names):
        space = ListedSpace([dict(zip(names, c.values(), strict=True)) for c in SPACE])
        found = searched(space, lambda c: bowl(dict(zip(OPTIMUM, c.values(), strict=True))), 40)
        return [tuple(config.values()) for config in found]

    assert on_listed("vwxyz") == on_listed(["block_size_x", "WG", "UNROLL", "tile", "a"])


@pytest.mark.parametrize("evals", [None, 36, 500])
@pytest.mark.parametrize("cost", [lambda c: c["A"], lambda c: None, lambda c: 1.0])
def test_a_budget_that_covers_the_space_tries_all_of_it_once(evals, cost):
    space = Space({"A": range(1, 7), "B": range(-3, 3), "FIXED": [0.5]})
    tried = searched(space, cost, evals, batch=4)
    assert sorted(map(space.key, tried)) == sorted(map(space.key, space))


def test_spaces_of_one_and_of_none():
    assert searched(Space({}), lambda c: 1.0, 5) == [{}]
    assert searched(Space({"A": [1]}, [Constraint(frozenset("A"), lambda c: False)]), bowl, 5) == []


def test_it_learns_to_keep_out_of_a_region_that_fails():
    def cost(config):
        return None if config["C"] > 4 else bowl(config)

    later = searched(SPACE, cost, 80)[20:]
    assert sum(cost(config) is None for config in later) < len(later) / 4  # of the space, 4/7 fail


def test_a_prior_from_an_edit_with_other_knobs_gives_the_first_pick():
    prior = [
        ({"A": c["A"], "B": c["B"], "C": c["C"], "D": c["D"], "GONE": 1}, bowl(c))
        for c in [OPTIMUM, *random.Random(0).sample(list(SPACE), 30)]
    ]
    unlisted, forbidden = ({"A": 3}, 0.1), ({"A": 64, "B": 64}, 0.2)
    tried = searched(SPACE, bowl, 25, priors=[[], [unlisted, forbidden, *prior]])
    assert tried[0] == OPTIMUM | {"MODE": "rows"}
    assert OPTIMUM in tried


def test_a_misleading_prior_is_overcome():
    prior = [(config, 1 / bowl(config)) for config in SPACE]
    assert OPTIMUM in searched(SPACE, bowl, 80, priors=[prior])


def test_a_constrained_space_of_a_billion_is_searched_without_listing_it():
    knobs = "".join(f"#pragma wb tune K{i} = 1..10\n" for i in range(9))
    text = f"""{knobs}#pragma wb require K0 * K1 <= 20, K2 % K3 == 0, K4 + K5 + K6 == K7 + 9
        __kernel void k() {{ int all = {" + ".join(f"K{i}" for i in range(9))}; }}"""
    space = wb.parse(text).at()._spec.space
    assert space.combinations == 10**9

    def cost(config):
        return 1 + sum((value - 4) ** 2 for value in config.values())

    tracemalloc.start()
    tried = searched(space, cost, 100, batch=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(tried) == 100
    assert peak < 100e6
    assert min(map(cost, tried)) < min(map(cost, searched(space, cost, 100, kind=RandomSearch))) / 2


def test_a_long_search_outgrows_the_model_and_repeats_nothing():
    strategy = Surrogate(SPACE, seed=0, evals=400, priors=[])
    tried = set()
    for _ in range(400):
        config = strategy.ask()
        strategy.tell(config, bowl(config))
        tried.add(SPACE.key(config))
    assert len(tried) == 400


@pytest.mark.parametrize("kind", [Surrogate, RandomSearch])
def test_a_space_too_tight_for_chance_is_explored_from_its_default(kind):
    tests = 0

    def small(config):
        nonlocal tests
        tests += 1
        return math.prod(config.values()) <= 16

    knobs = {f"K{i}": range(1, 11) for i in range(9)}
    space = Space(knobs, [Constraint(frozenset(knobs), small)])
    tried = searched(space, lambda config: 17 - math.prod(config.values()), 50, kind=kind)
    assert len(tried) == 50
    assert tests < 100_000


def test_the_opening_is_round_and_waits_for_no_listing():
    tests = 0

    def fits(config):
        nonlocal tests
        tests += 1
        return config["A"] * config["B"] <= 200

    space = Space(dict.fromkeys("ABCD", range(1, 25)), [Constraint(frozenset("AB"), fits)])
    strategy = Surrogate(space, seed=0, evals=None, priors=[])
    values = [value for _ in range(16) for value in strategy.ask().values()]
    assert tests < 1000  # of 331,776 combinations
    assert sum(value in POWERS for value in values) > len(values) / 2  # by chance, about a quarter
