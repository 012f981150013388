"""The searches that learn nothing."""

import random
from collections.abc import Iterator
from functools import cached_property

from ...runtime.values import Values
from ...template.space import Space
from .strategy import Strategy

#: Spaces up to this size are listed; larger ones are sampled.
LISTED = 30_000
#: Random draws, and then variations, are given up after this many misses in a row.
_DRAWS, _VARIATIONS = 5, 20_000


def _varied(space: Space, config: Values, rng: random.Random) -> Values | None:
    """`config` with new values for up to three knobs, if that is allowed."""
    knobs = rng.choices(list(space.knobs), k=rng.randint(1, 3))
    varied = config | {name: rng.choice(space.knobs[name]) for name in knobs}
    return varied if varied in space else None


def sampled(space: Space, rng: random.Random) -> Iterator[Values]:
    """Allowed configurations in random order, each once, without listing them first.

    Where the constraints are too tight for chance to hit any, known ones are varied instead.
    """
    seen = set()
    known = [] if (default := space.nearest_to_default()) is None else [default]
    draws_missed = misses = 0
    while misses < _VARIATIONS:
        if draws_missed < _DRAWS:
            config = space.sample(rng)
            draws_missed = 0 if config and space.key(config) not in seen else draws_missed + 1
        else:
            config = _varied(space, rng.choice(known), rng) if known else None
        misses += 1
        if config is not None and space.key(config) not in seen:
            seen.add(space.key(config))
            known.append(config)
            misses = 0
            yield config
    if space.combinations <= 50 * LISTED:  # few enough to walk through for whatever is left
        yield from (config for config in space if space.key(config) not in seen)


class Exhaustive(Strategy):
    """Every configuration, in order."""

    learns = False

    @cached_property
    def _configs(self) -> Iterator[Values]:
        return iter(self.space)

    def ask(self) -> Values | None:
        return next(self._configs, None)


class RandomSearch(Exhaustive):
    """Every configuration, in an order that the seed fixes."""

    @cached_property
    def _configs(self) -> Iterator[Values]:
        rng = random.Random(self.seed)
        # A space that is unlikely to be small enough gets only a short look.
        most = LISTED if self.space.combinations <= 50 * LISTED else LISTED // 10
        if (listing := self.space.listing(most)) is None:
            return sampled(self.space, rng)
        return iter(rng.sample(listing, len(listing)))
