"""The designs for a pilot's own rows: a sample is a subset of them, and its rule is judged on the rest."""

import math
from abc import abstractmethod
from functools import lru_cache

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.populations.base import LABELS, LabelledRows
from excessrisk_sim.populations.pilot.rows import PilotRows
from excessrisk_sim.populations.points import Points
from excessrisk_sim.sampling.designs import Balanced, DrawsLabelledRows, FixedSizes, RandomSizes, Stratified
from excessrisk_sim.sampling.sample import LeftOutRows
from excessrisk_sim.sampling.streams import Purpose, Streams

LARGEST_TILT = 800  # a log odds ratio beyond that of any prior


class Subsets(DrawsLabelledRows):
    population: PilotRows

    @abstractmethod
    def _true_ones(self, rng: np.random.Generator, n: int) -> int:
        """How many rows one sample takes from class 1."""

    @abstractmethod
    def _leaves_rows(self, n: int) -> bool:
        """Whether there are always enough left to judge a rule on. If so, there are for every smaller n."""

    @property
    def is_simple_random(self) -> bool:
        """Whether every subset is as likely as any other, so that the rest stands for the population unweighted."""
        return False

    def check_size(self, n: int) -> None:
        if self._leaves_rows(n):
            return
        zeros, ones = self.population.counts
        largest = next((size for size in range(min(n, zeros + ones), 0, -1) if self._leaves_rows(size)), 0)
        left = "rows" if self.is_simple_random else "rows of both classes, in the shares that are asked for,"
        raise Refusal(
            f"n = {n:,} is more than this pilot can give: it has {zeros + ones:,} rows, {ones:,} of them in class 1, "
            f"and n may be at most {largest:,} to leave {left} to judge the rule on. `use: gaussian` has no such limit",
            "sample_sizes",
        )

    def _taken(self, streams: Streams, replicate: int) -> tuple[Ints, np.random.Generator]:
        """The positions of a replicate's rows, and its stream after choosing them."""
        rng = streams.open(Purpose.rows, replicate)
        ones = self._true_ones(rng, streams.n)
        return self.population.pick(rng, streams.n - ones, ones), rng

    def draw_sample(self, streams: Streams, replicate: int) -> LabelledRows:
        taken, rng = self._taken(streams, replicate)
        y = (taken >= self.population.counts[0]).astype(np.int64)
        if self.population.flips:
            is_wrong = rng.random(len(y)) < np.array(self.population.flips)[y]
            y = np.where(is_wrong, 1 - y, y)
            order = np.argsort(y + rng.random(len(y)))
            taken = taken[order]
            y = y[order]
        return LabelledRows(self.population.x[taken], y)

    def left_out(self, streams: Streams, replicate: int) -> LeftOutRows:
        """The rows that this replicate is not trained on, with their true labels."""
        taken, _ = self._taken(streams, replicate)
        is_left = np.ones(len(self.population.x), bool)
        is_left[taken] = False
        y = (np.flatnonzero(is_left) >= self.population.counts[0]).astype(np.int64)
        points = Points.of_labels(self.population.x[is_left], y)
        prior = None if self.is_simple_random else self.population.judged_prior
        halves = np.flatnonzero(is_left) % 2
        return LeftOutRows(points if prior is None else points.with_prior(prior), halves, prior)


class RandomSubsets(Subsets):
    name = RandomSizes.name
    phrase = "from the pilot's rows without replacement, with random class sizes"

    @property
    def share(self) -> float:
        return self.population.prior

    @property
    def share_variance(self) -> float:
        """It depends on n, and no theory needs it."""
        return math.nan

    @property
    def is_simple_random(self) -> bool:
        return self.population.has_own_shares

    @property
    def fingerprint(self) -> str:
        return self.population.fingerprint(repr((self.population.prior, self.name, self.is_simple_random)))

    def expected_ones(self, n: int) -> float:
        return n * self.share

    def _leaves_rows(self, n: int) -> bool:
        zeros, ones = self.population.counts
        if self.is_simple_random:
            return n < zeros + ones
        mean_ones = n * self.population.sampled_prior
        return n - (zeros - 1) < mean_ones < ones - 1

    def _true_ones(self, rng: np.random.Generator, n: int) -> int:
        zeros, ones = self.population.counts
        if self.is_simple_random:
            return int(rng.hypergeometric(ones, zeros, n))
        sizes, cdf = _tilted_sizes(zeros, ones, n, self.population.sampled_prior)
        return int(sizes[np.searchsorted(cdf[:-1], rng.random())])


@lru_cache(maxsize=32)
def _tilted_sizes(zeros: int, ones: int, n: int, prior: float) -> tuple[Ints, Floats]:
    """The sizes of class 1 that leave a row of each class, and their distribution function.

    A binomial size could exceed the pilot's. This is Fisher's noncentral hypergeometric law, with the mean n·prior.
    """
    from scipy.optimize import brentq  # slow to import

    sizes = np.arange(max(0, n - zeros + 1), min(n, ones - 1) + 1)
    log_subsets = -special.betaln(sizes + 1, ones - sizes + 1) - special.betaln(n - sizes + 1, zeros - n + sizes + 1)

    def probabilities(tilt: float) -> Floats:
        return np.asarray(special.softmax(log_subsets + tilt * sizes))

    tilt = brentq(lambda tilt: probabilities(tilt) @ sizes - n * prior, -LARGEST_TILT, LARGEST_TILT)
    return sizes, np.cumsum(probabilities(tilt))


class _FixedSubsets(Subsets, FixedSizes):
    def _true_ones(self, rng: np.random.Generator, n: int) -> int:
        return self.expected_ones(n)

    def _leaves_rows(self, n: int) -> bool:
        sizes = [n - self.expected_ones(n), self.expected_ones(n)]
        return all(sizes[label] < self.population.counts[label] for label in LABELS)

    def check_size(self, n: int) -> None:
        if self.population.flips:
            raise Refusal(
                f"{self.name} fixes the counts of the labels as they are seen, which a pilot's own rows may not be "
                "able to fill when labels are wrong at random; with label_noise use `sampling: mixture`",
                "sampling",
            )
        super().check_size(n)


class StratifiedSubsets(_FixedSubsets, Stratified):
    phrase = f"from the pilot's rows without replacement, {Stratified.phrase}"


class BalancedSubsets(_FixedSubsets, Balanced):
    phrase = f"from the pilot's rows without replacement, {Balanced.phrase}"


# By the value of the key `sampling`.
SUBSETS: dict[str, type[Subsets]] = {each.name: each for each in (RandomSubsets, StratifiedSubsets, BalancedSubsets)}
