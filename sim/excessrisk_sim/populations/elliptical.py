"""Classes that are mixtures of Gaussian and multivariate t laws. They have exact risks and a large-sample theory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeGuard

import numpy as np
from scipy import special

from excessrisk_sim.numerics import draws
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.numerics.distributions import logit
from excessrisk_sim.numerics.sobol import shifted_net
from excessrisk_sim.populations.base import LABELS, HasDensities, HasPosterior, Population
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.label_noise import Labelled
from excessrisk_sim.populations.points import Points
from excessrisk_sim.populations.priors import Priors
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.scores import Scores

ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Elliptical(Population, HasPosterior, HasDensities):
    components: tuple[Component, ...]  # in order of class

    @classmethod
    def of(cls, written: Sequence[Component], priors: Priors, coordinates: Coordinates | None = None) -> Self:
        """From components in the user's coordinates."""
        coordinates = coordinates or _between_the_classes(written, len(priors))
        standard = tuple(each.in_coordinates(coordinates) for each in written)
        content = b"".join(each.as_bytes() for each in written)
        return cls(priors, coordinates, content, standard)

    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        draws.elliptical_rows(rng, sizes, self.laws, rows)

    def component_shares(self, label: int) -> list[float]:
        return [each.share for each in self.of_class(label)]

    @property
    def is_continuous(self) -> bool:
        return True

    def with_label_noise(self, flips: Floats) -> Elliptical:
        labelled = Labelled.of(self.priors, flips)
        components = []
        for label, true_label, share in labelled.sources:
            components += [replace(each, label=label, share=share * each.share) for each in self.of_class(true_label)]
        return Elliptical(labelled.priors, self.coordinates, self.content + labelled.as_bytes(), tuple(components))

    def points(self, rng: np.random.Generator, count: int) -> Points:
        """One Sobol coordinate picks the component."""
        uniform = shifted_net(rng, count, self.dim + 2)
        reached = np.cumsum([each.share for each in self.components]) / self.class_count
        picks = np.searchsorted(reached[:-1], uniform[:, 0])
        x = special.ndtri(uniform[:, 1:-1])
        for index, each in enumerate(self.components):
            own = picks == index
            x[own] = each.from_standard(x[own], uniform[own, -1])
        return Points.from_every_class(x, self.log_densities(x), self.priors)

    def linear_log_odds(self) -> Scores | None:
        return self._linear_log_odds

    @cached_property
    def _linear_log_odds(self) -> Scores | None:
        if not self.has_common_covariance or self.class_count > len(LABELS):
            return None
        slopes = np.linalg.solve(self.components[0].scale, self.means[1] - self.means[0])
        return Scores.of(logit(self.prior) - slopes @ self.means.mean(axis=0), slopes)

    def log_densities(self, points: Floats) -> Floats:
        logs = np.full((self.class_count, len(points)), -np.inf)
        for each in self.components:
            logs[each.label] = np.logaddexp(logs[each.label], math.log(each.share) + each.log_density(points))
        return logs

    def bulk(self, reach: float) -> tuple[Floats, Floats]:
        """The corners of the box that reaches so many standard deviations from the mean of every component."""
        corners = []
        for each in self.components:
            half_widths = reach * np.sqrt(each.scale.diagonal())
            corners += [each.mean - half_widths, each.mean + half_widths]
        return np.min(corners, axis=0), np.max(corners, axis=0)

    def of_class(self, label: int) -> list[Component]:
        return [each for each in self.components if each.label == label]

    @cached_property
    def labels(self) -> Ints:
        """Of the components."""
        return np.array([each.label for each in self.components])

    @cached_property
    def laws(self) -> draws.Laws:
        """The components, as the kernels take them."""
        is_diagonal = all(each.is_diagonal for each in self.components)
        return draws.Laws(
            centres=np.array([each.mean for each in self.components]),
            roots=np.array([each.factor for each in self.components]),
            band=0 if is_diagonal else self.dim,
            is_white=is_diagonal and np.allclose(self.components[0].scale.diagonal(), 1, rtol=ROUNDING, atol=0),
            dfs=np.array([each.df for each in self.components]),
        )

    @property
    def df(self) -> float:
        """Moments of lower order than this are finite in every class."""
        return min(each.df for each in self.components)

    @property
    def is_gaussian(self) -> bool:
        return len(self.components) == self.class_count and self.df == math.inf

    @cached_property
    def has_common_covariance(self) -> bool:
        """Whether the classes are Gaussians that differ in their means alone."""
        first, *others = self.components
        return self.is_gaussian and all(np.array_equal(first.scale, each.scale) for each in others)

    @cached_property
    def means(self) -> Floats:
        labels = range(self.class_count)
        return np.array([sum(each.share * each.mean for each in self.of_class(label)) for label in labels])

    @cached_property
    def covs(self) -> Floats:
        covs = np.zeros((self.class_count, self.dim, self.dim))
        for each in self.components:
            offset = each.mean - self.means[each.label]
            covs[each.label] += each.share * (each.cov + np.outer(offset, offset))
        return covs


class NearlyGaussian(ABC):
    """A population of another family, for which Gaussian classes can stand in wherever a rough answer will do."""

    @property
    @abstractmethod
    def gaussian_classes(self) -> Elliptical:
        """With about the same means and covariances."""


class HasMatchingClasses(ABC):
    """A population of another family, on which the expansions can be worked out from its moments."""

    @cached_property
    @abstractmethod
    def matching_classes(self) -> Elliptical:
        """With exactly the same moments, up to the fourth."""


def stand_in(population: Population) -> Elliptical | None:
    """Classes that are the population's, or like them."""
    if isinstance(population, NearlyGaussian):
        return population.gaussian_classes
    return population if isinstance(population, Elliptical) else None


def _between_the_classes(written: Sequence[Component], class_count: int) -> Coordinates:
    centre = np.sum([each.share * each.mean for each in written], axis=0) / class_count
    unit = np.sqrt(np.sum([each.share * each.scale.diagonal() for each in written], axis=0) / class_count)
    return Coordinates(centre, unit)


def is_elliptical(problem: Problem[Any]) -> TypeGuard[Problem[Elliptical]]:
    return isinstance(problem.population, Elliptical)


def mass(problem: Problem[Elliptical], component: Component) -> float:
    """The risk of being wrong about all of one component."""
    return problem.costs[component.label] * component.share
