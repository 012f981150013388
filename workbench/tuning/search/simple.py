"""The searches that learn nothing."""

import random
from collections.abc import Iterator
from functools import cached_property

from ...runtime.values import Values
from ...template.space import Space
from .strategy import Strategy

#: Spaces up to this size are listed; larger ones are sampled.
LISTED = 20_000


def shuffled(space: Space, rng: random.Random) -> Iterator[Values]:
    """Allowed configurations in random order, each once."""
    if (listing := space.listing(LISTED)) is not None:
        rng.shuffle(listing)
        yield from listing
        return
    seen = set()
    misses = 0
    while misses < 200:
        config = space.sample(rng)
        misses += 1
        if config is not None and space.key(config) not in seen:
            seen.add(space.key(config))
            misses = 0
            yield config
    # Sampling has stopped finding new ones, so walk through whatever is left.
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
        return shuffled(self.space, random.Random(self.seed))
