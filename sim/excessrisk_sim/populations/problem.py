"""The decision problem on which rules are judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.options.words import listing
from excessrisk_sim.populations.base import Population


@dataclass(frozen=True, eq=False)
class Problem[Distributions: Population]:
    population: Distributions
    weights: tuple[float, ...]  # the cost of misclassifying each class

    @property
    def weight(self) -> float:
        """For two classes: the cost of missing class 1, where a false alarm costs 1."""
        return self.weights[1]

    @property
    def has_unit_costs(self) -> bool:
        return set(self.weights) == {1}

    @property
    def costs(self) -> tuple[float, ...]:
        """The risk of being wrong about all of each class."""
        return tuple(weight * prior for weight, prior in zip(self.weights, self.population.priors, strict=True))

    @property
    def error_rates_of_guessing(self) -> Floats:
        """In each class, for the best constant rule. A tie goes to the earlier class."""
        return np.asarray(np.arange(len(self.costs)) != np.argmax(self.costs), float)

    @property
    def risk_of_guessing(self) -> float:
        return float(self.error_rates_of_guessing @ self.costs)

    @property
    def error_of_guessing(self) -> float:
        return float(self.error_rates_of_guessing @ self.population.priors)

    @cached_property
    def fingerprint(self) -> str:
        return self.population.fingerprint(repr((self.population.stated_priors, self.weights)))


def weights_of(weight: float | Sequence[float], class_count: int) -> tuple[float, ...]:
    """From the key `weight`, which is one number for two classes, or 1 for any number of them."""
    return tuple(weight) if isinstance(weight, Sequence) else (1.0, *[weight] * (class_count - 1))


def costs_in_words(weights: Sequence[float]) -> str:
    if len(set(weights)) == 1:
        return f"every error cost {weights[0]:g}"
    return f"misclassifying each class cost {listing(f'{weight:g}' for weight in weights)} in turn"
