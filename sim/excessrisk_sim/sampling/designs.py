"""The design seam: the population that training samples come from, and how many rows each class gives."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import LABELS, DecidesSizes, LabelledRows, Population
from excessrisk_sim.populations.priors import as_typed
from excessrisk_sim.sampling.streams import Purpose, Streams


class Design(ABC):
    name: ClassVar[str]  # the value of the key `sampling`
    phrase: ClassVar[str]  # completes "Training samples were drawn"

    def __init__(self, population: Population) -> None:
        self.population = population

    @property
    @abstractmethod
    def share(self) -> float:
        """The share of class 1 in a large sample."""

    @property
    @abstractmethod
    def share_variance(self) -> float:
        """n times the variance of that share."""

    @abstractmethod
    def expected_ones(self, n: int) -> float:
        """The mean size of class 1."""

    @abstractmethod
    def draw_counts(self, streams: Streams, base: int, count: int) -> Ints:
        """The class sizes in the first `count` replicates of the block that starts at `base`, in a row for each."""

    @property
    def shares(self) -> Floats:
        return np.array([1 - self.share, self.share])

    def rounding(self, n: int) -> float:
        """The rows that class 1 gains, on average, because its size is a whole number."""
        return self.expected_ones(n) - n * self.share

    @cached_property
    def fingerprint(self) -> str:
        """Of all that determines the draws, which the weight does not."""
        return self.population.fingerprint(repr((*self.population.priors[1:], self.name)))

    @property
    def stream_key(self) -> str:
        """Selects the random streams, together with the seed and n."""
        return self.fingerprint

    def check_size(self, n: int) -> None:  # noqa: B027
        """Raise `Refusal` if it cannot give samples this large."""

    def draw_component_sizes(self, streams: Streams, base: int, counts: Ints) -> Ints:
        """How each replicate's rows divide among the components, given the sizes of its classes."""
        population = self.population
        if population.component_count == population.class_count:
            return counts
        sizes = []
        for label in range(population.class_count):
            rng = streams.open(Purpose.components, population.class_count * base + label)
            sizes.append(rng.multinomial(counts[:, label], population.component_shares(label)))
        return np.hstack(sizes)


def get_replicate_population(population: Population, streams: Streams, replicate: int) -> Population:
    """Return the distribution from which one replicate draws both its training rows and its test rows."""
    if not population.has_random_parameters:
        return population
    return population.draw_parameters(streams.open(Purpose.parameters, replicate))


def counts_of_two(ones: Ints, n: int) -> Ints:
    """The sizes of both classes, from those of class 1."""
    counts = np.empty((len(ones), len(LABELS)), np.int64)
    counts[:, 0] = n - ones
    counts[:, 1] = ones
    return counts


class RandomSizes(Design):
    """Labels are drawn with the prior."""

    name = "mixture"
    phrase = "with random class sizes"

    @property
    def share(self) -> float:
        return self.population.prior

    @property
    def share_variance(self) -> float:
        return self.share * (1 - self.share)

    def expected_ones(self, n: int) -> float:
        return n * self.share

    def probabilities(self, ones: Ints, n: int) -> Floats:
        """The binomial probabilities of these sizes of class 1."""
        log_arrangements = -math.log(n + 1) - special.betaln(n - ones + 1, ones + 1)
        return np.asarray(np.exp(log_arrangements + ones * math.log(self.share) + (n - ones) * math.log1p(-self.share)))

    def draw_counts(self, streams: Streams, base: int, count: int) -> Ints:
        return counts_of_two(self.draw_ones(streams, base, count), streams.n)

    def draw_ones(self, streams: Streams, base: int, count: int) -> Ints:
        """The sizes of class 1."""
        rng = streams.open(Purpose.counts, base)
        n = streams.n
        if n >= streams.block / 4:
            return rng.binomial(n, self.share, count)
        # Where values repeat, it is five times faster to draw how often each occurs and then their order. The rarest
        # come first, since the multinomial draw gives the last one whatever rounding leaves over.
        probabilities = self.probabilities(np.arange(n + 1), n)
        rarest_first = np.argsort(probabilities, kind="stable")
        repeats = rng.multinomial(streams.block, probabilities[rarest_first] / probabilities.sum())
        ones = np.repeat(rarest_first, repeats)
        rng.shuffle(ones)
        return ones[:count]


class FixedSizes(Design):
    """The class sizes are the same in every replicate."""

    @abstractmethod
    def expected_ones(self, n: int) -> int:
        """The size of class 1."""

    @property
    def share_variance(self) -> float:
        return 0.0

    def draw_counts(self, streams: Streams, base: int, count: int) -> Ints:
        return counts_of_two(np.full(count, self.expected_ones(streams.n)), streams.n)


class Stratified(FixedSizes):
    name = "stratified"
    phrase = "with class sizes fixed in proportion to the prior"

    @property
    def share(self) -> float:
        return self.population.prior

    def expected_ones(self, n: int) -> int:
        # In binary, 50 × 0.29 falls just short of 14.5.
        return math.floor(n * as_typed(self.share) + Fraction(1, 2))


class Balanced(FixedSizes):
    name = "balanced"
    phrase = "with equal class sizes"

    @property
    def share(self) -> float:
        return 0.5

    def expected_ones(self, n: int) -> int:
        return n // 2


class DrawsLabelledRows(Design):
    """Each replicate's rows and labels are drawn together, from a stream of its own."""

    @abstractmethod
    def draw_sample(self, streams: Streams, replicate: int) -> LabelledRows:
        """In order of class, and within a class in random order, which is what folds and fits rely on."""

    def draw_counts(self, streams: Streams, base: int, count: int) -> Ints:
        labels = [self.draw_sample(streams, base + index).y for index in range(count)]
        return np.array([np.bincount(y, minlength=self.population.class_count) for y in labels])


class PopulationsSizes(DrawsLabelledRows):
    """The population draws the labels itself, in a way that is not known: they may be random, fixed or neither."""

    name = "population"
    phrase = "with the class sizes that the population gave"

    @property
    def _source(self) -> DecidesSizes:
        assert isinstance(self.population, DecidesSizes)
        return self.population

    @property
    def share(self) -> float:
        return self.population.prior

    @property
    def shares(self) -> Floats:
        return np.array(self.population.priors)

    @property
    def share_variance(self) -> float:
        return math.nan

    @cached_property
    def fingerprint(self) -> str:
        return self._source.sampling_fingerprint

    @property
    def stream_key(self) -> str:
        return self._source.stream_key

    def expected_ones(self, n: int) -> float:
        return n * self.share

    def draw_sample(self, streams: Streams, replicate: int) -> LabelledRows:
        rng = streams.open(Purpose.rows, replicate)
        source = get_replicate_population(self.population, streams, replicate)
        assert isinstance(source, DecidesSizes)
        x, y = source.sample(rng, streams.n)
        order = np.argsort(y + rng.random(streams.n))
        return LabelledRows(x[order], y[order])


# By the value of the key `sampling`.
DESIGNS: dict[str, type[Design]] = {design.name: design for design in (RandomSizes, Stratified, Balanced)}
