"""The ways to compute the risk of a rule and the law of its score, and the choice among them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from excessrisk_sim.measures.canonical import Axes, canonical
from excessrisk_sim.measures.jointly_normal import JointlyNormal
from excessrisk_sim.measures.laws import Binormal, ExactLaw
from excessrisk_sim.measures.linear_risk import Hyperplane, distances
from excessrisk_sim.measures.wedge import Wedge
from excessrisk_sim.numerics import contour
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.distributions import cdf
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.elliptical import Elliptical, is_elliptical, mass
from excessrisk_sim.populations.logistic.gaussian_features import GaussianFeatures
from excessrisk_sim.populations.pilot.logistic import PilotLogistic
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.base import Decisions
from excessrisk_sim.rules.scores import Scores

LARGEST_EXPONENT = 1000  # of the power of 2 by which a score is rescaled


class Evaluator(ABC):
    @classmethod
    @abstractmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        """For scores of this degree on this problem, or None if it does not apply."""

    @abstractmethod
    def risks(self, rules: Scores) -> Floats:
        """R = w·P(Y = 1, score ≤ 0) + P(Y = 0, score > 0); NaN where it could not be computed."""

    @abstractmethod
    def error_rates(self, rules: Scores) -> Floats:
        """P(score > 0 | Y = 0) and P(score ≤ 0 | Y = 1), in a row for each rule."""

    def excess(self, rules: Scores, bayes_risk: float) -> Floats:
        return self.risks(rules) - bayes_risk


class _ByComponent(Evaluator):
    def __init__(self, problem: Problem[Elliptical]) -> None:
        self.problem = problem

    @abstractmethod
    def misclassified(self, rules: Scores) -> Iterator[tuple[Component, Floats]]:
        """Each component, with the probability that each rule gets one of its rows wrong."""

    def risks(self, rules: Scores) -> Floats:
        risks = np.zeros(len(rules))
        for component, probabilities in self.misclassified(rules):
            risks += mass(self.problem, component) * probabilities
        return risks

    def error_rates(self, rules: Scores) -> Floats:
        rates = np.zeros((len(rules), 2))
        for component, probabilities in self.misclassified(rules):
            rates[:, component.label] += component.share * probabilities
        return rates


class Linear(_ByComponent):
    """A linear score is Gaussian or t within each component."""

    @classmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        return cls(problem) if degree == 1 and is_elliptical(problem) else None

    def misclassified(self, rules: Scores) -> Iterator[tuple[Component, Floats]]:
        for each in self.problem.population.components:
            sign = -1 if each.label else 1
            yield each, cdf(sign * distances(rules.affine, each), each.df)


class Series(Linear):
    """Where the Bayes rule is linear too, a series about it keeps the digits of a tiny excess."""

    hyperplane: Hyperplane

    @classmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        if degree != 1 or not is_elliptical(problem):
            return None
        hyperplane = Hyperplane.of(problem)
        if hyperplane is None:
            return None
        series = cls(problem)
        series.hyperplane = hyperplane
        return series

    def excess(self, rules: Scores, bayes_risk: float) -> Floats:
        return self.hyperplane.excess(rules.affine)


class Contour(_ByComponent):
    """A quadratic score is a quadratic form within each component, whose tails come from a contour integral."""

    @classmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        return cls(problem) if is_elliptical(problem) else None

    def misclassified(self, rules: Scores) -> Iterator[tuple[Component, Floats]]:
        # A power of 2 brings the coefficients near 1 and changes no digit.
        exponents = np.frexp(rules.largest())[1].clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)
        rules = rules * np.ldexp(1.0, -exponents)
        axes_by_scale: dict[bytes, Axes] = {}
        for each in self.problem.population.components:
            form = canonical(rules, each, axes_by_scale.get(each.scale.tobytes()))
            axes_by_scale[each.scale.tobytes()] = form.axes
            yield each, contour.probabilities(form.axes.lam, form.beta, form.c, each.df, each.label == 0)


class OnLogisticModel(Evaluator):
    """With Gaussian features, a linear score and the true log odds are jointly normal."""

    def __init__(self, population: GaussianFeatures, problem: Problem[Population]) -> None:
        self._wedge = Wedge(population, problem.weight)
        self._costs = problem.costs

    @classmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        if degree == 1 and isinstance(problem.population, GaussianFeatures):
            return cls(problem.population, problem)
        return None

    def risks(self, rules: Scores) -> Floats:
        return np.asarray((self.error_rates(rules) * self._costs).sum(axis=1))

    def error_rates(self, rules: Scores) -> Floats:
        return self._wedge.error_rates(Scores(rules.affine))

    def excess(self, rules: Scores, bayes_risk: float) -> Floats:
        return self._wedge.excess(Scores(rules.affine))


class OnRows(Evaluator):
    """On a finite set of rows, every risk is a sum."""

    def __init__(self, population: PilotLogistic, problem: Problem[Population]) -> None:
        self._population = population
        self._problem = problem

    @classmethod
    def of(cls, problem: Problem[Population], degree: int) -> Self | None:
        return cls(problem.population, problem) if isinstance(problem.population, PilotLogistic) else None

    def risks(self, rules: Scores) -> Floats:
        return np.asarray((self.error_rates(rules) * self._problem.costs).sum(axis=1))

    def error_rates(self, rules: Scores) -> Floats:
        return self.compute_error_rates(self._population.evaluate_scores(rules) > 0)

    def excess(self, rules: Scores, bayes_risk: float) -> Floats:
        return self.compute_regrets(self._population.evaluate_scores(rules) > 0)

    def compute_error_rates(self, decisions: Decisions) -> Floats:
        """`decisions` has shape (rules, rows)."""
        weights = self._population.all_points.weights
        wrong = [(decisions * weights[0]).sum(axis=1), (~decisions * weights[1]).sum(axis=1)]
        return np.asarray(np.column_stack(wrong) / weights.sum(axis=1))

    def compute_regrets(self, decisions: Decisions) -> Floats:
        # ℰ = Σ |gainᵢ| over the rows where the decision is not the sign of gainᵢ = w·P(i, Y = 1) − P(i, Y = 0)
        weights = self._population.all_points.weights
        gains = self._problem.weight * weights[1] - weights[0]
        return np.asarray(((decisions != (gains > 0)) * np.abs(gains)).sum(axis=1))


EVALUATORS: list[type[Evaluator]] = [Series, Linear, Contour, OnLogisticModel, OnRows]  # the first that applies is used
EXACT_LAWS: list[type[ExactLaw]] = [Binormal, JointlyNormal]  # likewise


def exact_law(population: Population, scores: Scores) -> ExactLaw | None:
    """Of the linear part of these scores. None where their measures have to be integrated over points."""
    return next(filter(None, (kind.of(population, scores) for kind in EXACT_LAWS)), None)


def evaluator_for(problem: Problem[Population], degree: int) -> Evaluator | None:
    """None where there is no formula, so that each rule's risk has to be integrated over points."""
    return next(filter(None, (kind.of(problem, degree) for kind in EVALUATORS)), None)
