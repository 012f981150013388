"""The searches that learn nothing."""

import random
from collections.abc import Iterator
from functools import cached_property

from ...runtime.values import Values
from ...template.space import Space
from .strategy import Strategy

#: Spaces up to this size are listed; larger ones are sampled.
LISTED = 30_000


def listing_of(space: Space) -> list[Values] | None:
    """All of a space, if it is small enough. One that is unlikely to be gets only a short look."""
    return space.listing(LISTED if space.combinations <= 50 * LISTED else LISTED // 10)


def sampled(space: Space, rng: random.Random) -> Iterator[Values]:
    """Allowed configurations in random order, each once, without listing them first."""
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
        rng = random.Random(self.seed)
        if (listing := listing_of(self.space)) is None:
            return sampled(self.space, rng)
        return iter(rng.sample(listing, len(listing)))
