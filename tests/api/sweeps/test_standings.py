"""What a cover chooses to measure, on made-up times for more shapes than a test could tune."""

import math

from workbench import Trial
from workbench.api.sweeps.standings import Standing, Table
from workbench.runtime.plan import Point
from workbench.runtime.values import canonical
from workbench.store.finished import Race
from workbench.template.space import Space

SPACE = Space({"K": range(60)})


def trial(k, time):
    return Trial({"K": k}, "ok", samples=(time,)) if time else Trial({"K": k}, "wrong")


def test_races_on_different_days_are_joined_by_what_they_share():
    races = [Race(1, [trial(0, 1.0), trial(1, 1.1)]), Race(2, [trial(0, 2.0), trial(2, 1.6)])]
    row = Standing(Point({}, {}), SPACE, races, [trial(3, 0.1), trial(4, None)])
    ratios = [round(row.ratio(canonical({"K": k})), 3) for k in range(5)]
    assert ratios == [1.25, 1.375, 1, math.inf, math.inf]  # a search's time proves nothing
    assert [row.is_open(canonical({"K": k}), {"K": k}, 1.05) for k in (3, 4, 5, 99)] == [
        True,
        False,
        True,
        False,
    ]


def test_of_many_cells_few_are_measured_and_the_cover_is_near_the_smallest():
    def time(shape, k):  # within 5% up to 7 steps from the best, so that 4 are enough
        return 1 + 0.001 * (k - shape // 5) ** 2

    def standing(shape):
        tried = {shape // 5, *((shape * 7 + 11 * step) % 60 for step in range(8))}
        race = Race(0, [trial(shape // 5, 1.0)])
        searched = [trial(k, time(shape, k)) for k in tried]
        return Standing(Point({}, {"n": 100 + shape}), SPACE, [race], searched)

    table, measured = Table([standing(shape) for shape in range(300)], 1.05), 0
    for _ in range(8):
        for shape, keys in table.wanted().items():
            field = [shape // 5, *(table.configs[key]["K"] for key in keys)]
            table.rows[shape].add(Race(0, [trial(k, time(shape, k)) for k in field]))
            measured += len(keys)
    keys, exact = table.solution()
    assert all(min(map(row.ratio, keys)) <= 1.05 for row in table.rows)
    assert (len(keys) <= 6, measured < 300 * 60 / 8, exact) == (True, True, False)
