"""A population that is the pilot's own rows. `sampling/subsets.py` divides them for training and judging."""

from dataclasses import dataclass, replace

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.label_noise import Labelled
from excessrisk_sim.populations.priors import Priors


@dataclass(frozen=True, eq=False)
class PilotRows(Population):
    """As a training law, its `prior` is the share of the label 1, right or wrong."""

    x: Floats  # (N, p), with class 0 first; it has no rows when it is built from a results folder's record
    counts: tuple[int, int]
    judged_prior: float  # the weight of class 1 where a rule is judged
    sampled_prior: float  # the share of the true class 1 in training
    flips: tuple[float, ...] = ()  # the probability of a wrong label in each class; empty if there is no noise

    has_confidential_rows = True

    @property
    def has_own_shares(self) -> bool:
        """Whether the classes are both sampled and judged in the shares that they have in the pilot."""
        return self.judged_prior == self.sampled_prior == self.counts[1] / sum(self.counts)

    def pick(self, rng: np.random.Generator, zeros: int, ones: int) -> Ints:
        """The positions of so many rows of each class, without replacement."""
        of_class0 = rng.choice(self.counts[0], zeros, replace=False)
        of_class1 = rng.choice(self.counts[1], ones, replace=False)
        return np.concatenate([of_class0, self.counts[0] + of_class1])

    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        for replicate, (zeros, ones) in zip(rows, sizes, strict=True):
            replicate[:] = self.x[self.pick(rng, zeros, ones)].T

    def typical_rows(self, rng: np.random.Generator, count: int) -> Floats:
        return self.x[rng.integers(len(self.x), size=count)]

    def with_priors(self, priors: Priors) -> PilotRows:
        return replace(self, priors=priors, sampled_prior=priors[1])

    def with_label_noise(self, flips: Floats) -> PilotRows:
        labelled = Labelled.of(self.priors, flips)
        content = self.content + labelled.as_bytes()
        return replace(self, priors=labelled.priors, content=content, flips=tuple(flips.tolist()))
