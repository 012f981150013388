"""Many allowed configurations at once, as a table of value positions.

The table grows by one knob at a time. A constraint is tested as soon as its knobs are there, and
once for each combination of those knobs, so a few hundred tests can settle a million rows.
"""

from typing import NamedTuple

import numpy as np

from ...template.space import Constraint, ListedSpace, Space
from .encoding import Encoding, Table


class Pool(NamedTuple):
    rows: Table
    #: Whether these are all that the space allows.
    whole: bool


def pool_of(space: Space, most: int, rng: np.random.Generator) -> Pool:
    """At most `most` configurations. A table that grows beyond that is thinned at random.

    So each allowed configuration has the same chance, and tight constraints may leave none.
    """

    def kept(count: int) -> Table:
        return np.arange(count) if count <= most else np.sort(rng.choice(count, most, False))

    if isinstance(space, ListedSpace):
        row, configs = Encoding(space).row, space.configs
        rows = [row(configs[index]) for index in kept(len(configs)).tolist()]
        return Pool(np.array(rows, int), len(configs) <= most)

    table, whole = np.zeros((1, len(space.knobs)), np.int32), True
    columns = {name: column for column, name in enumerate(space.knobs)}
    for knob, constraints in zip([None, *space.order], space.stages, strict=True):
        if knob is not None:
            count = len(space.knobs[knob])
            whole = whole and len(table) * count <= most
            parents, positions = np.divmod(kept(len(table) * count), count)
            table = table[parents]
            table[:, columns[knob]] = positions
        for constraint in constraints:
            table = table[_passes(space, constraint, table)]
    return Pool(table, whole)


def _passes(space: Space, constraint: Constraint, table: Table) -> Table:
    """The indexes of the rows that pass."""
    read = [(i, *knob) for i, knob in enumerate(space.knobs.items()) if knob[0] in constraint.knobs]
    groups, span = np.zeros(len(table), np.int64), 1
    for column, _, values in read:
        if span * len(values) >= 2**63:
            groups, span = np.unique(groups, return_inverse=True)[1], len(table)
        groups, span = groups * len(values) + table[:, column], span * len(values)
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    verdicts = [
        constraint.test({name: values[row[column]] for column, name, values in read})
        for row in table[firsts].tolist()
    ]
    return np.flatnonzero(np.array(verdicts, bool)[groups])
