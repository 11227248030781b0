"""The methods `python` and `function`: what a user's function is given, and may return, with three or more classes."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from excessrisk_sim.estimators.external.fit import Fit
from excessrisk_sim.estimators.external.function import Python, PythonOptions
from excessrisk_sim.estimators.external.objects import FunctionOptions, GivenFunction
from excessrisk_sim.estimators.external.returned import (
    RESULT,
    CallsFunction,
    FunctionEstimatorOptions,
    coefficients_in,
    rule_and_numbers,
    validate_probabilities,
)
from excessrisk_sim.estimators.several.external import SeveralExternal, require_scores
from excessrisk_sim.estimators.several.numbering import Numbering
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.rules.base import BlackBox

SAME_PROBABILITIES = 1e-4  # an iterative fit may stop elsewhere when its classes come in another order


@dataclass
class ClassScoresFunction(BlackBox):
    function: Callable[[Floats], Any]
    coordinates: Coordinates
    log_costs: Floats
    numbering: Numbering

    def decisions(self, points: Floats) -> Ints:
        return np.asarray(self._called(points).argmax(axis=1))

    def scores(self, points: Floats) -> Floats:
        return self._called(points) - self.log_costs

    def log_odds(self, points: Floats) -> Floats:
        return np.asarray(special.log_softmax(self.scores(points), axis=1))

    def _called(self, points: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # as for an absent class; a NaN that counts is refused
            result = self.function(self.coordinates.points_to_user(points))
        scores = self.numbering.columns_by_label(result, len(points), RESULT, absent=-np.inf)
        require_scores(scores, RESULT)
        is_tied = np.isneginf(scores).all(axis=1)  # as where every class's estimated density is 0
        scores[is_tied[:, None] & self.numbering.is_present] = 0
        return scores


class ClassProbabilitiesFunction(ClassScoresFunction):
    def _called(self, points: Floats) -> Floats:
        result = self.function(self.coordinates.points_to_user(points))
        probabilities = validate_probabilities(self.numbering.columns_by_label(result, len(points), RESULT, absent=0.0))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(probabilities) + self.log_costs)


class SeveralCallsFunction[Options: FunctionEstimatorOptions](SeveralExternal[Options], CallsFunction[Options]):
    contract = (
        "with K classes, fit(x, y, *, weight, rng, **params) returns (intercept, linear) of shapes (K,) and (K, p), "
        "these and quadratic of shape (K, p, p), a function from n rows to (n, K) scores, or a dict with one of these "
        "as its 'rule'"
    )

    def fit_with(self, function: Callable[..., Any], x: Floats, y: Ints, rng: np.random.Generator, seed: int) -> Fit:
        def fit(numbering: Numbering, x: Floats, rng: np.random.Generator) -> Fit:
            weight = np.array(self.problem.weights)[numbering.labels]
            result = function(x, numbering.numbers(y), weight=weight, rng=rng, **self.params.copy(seed))
            rule, numbers = rule_and_numbers(result)
            return self._rule_by_class(rule, numbering)._replace(numbers=numbers)

        numbering = Numbering.of(y, self.problem.population.class_count)
        if numbering.is_complete:
            return fit(numbering, x, rng)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # such as of an empty mean
            return self._with_absent_classes(lambda each: fit(each, x.copy(), copy.deepcopy(rng)), numbering)

    def _get_result_columns(self, box: BlackBox) -> Floats:
        scores = box.scores(self._probe_points).reshape(len(self._probe_points), -1) + self.log_costs
        return np.asarray(scores[:, ~np.isneginf(scores).all(axis=0)])  # without the absent classes

    def _with_absent_classes(self, fit: Callable[[Numbering], Fit], numbering: Numbering) -> Fit:
        """A function that fails on an empty class gets the smaller problem of the classes that are present."""
        try:
            as_labelled = fit(numbering)
            self._signature(as_labelled)  # a score function shows its faults only when it is called
        except Exception as failure:
            renumbered = self._renumbered(fit, numbering)
            if renumbered is not None:
                return renumbered
            failure.add_note(f"{numbering.lacks()}, so the function must allow for an empty class")
            raise
        return as_labelled

    def _renumbered(self, fit: Callable[[Numbering], Fit], numbering: Numbering) -> Fit | None:
        """None if it fails again, or if its rule depends on the numbers, as with a constant for each label."""
        try:
            in_order = fit(numbering.consecutive())
            shifted = fit(numbering.consecutive(shift=1))
            difference = np.abs(self._signature(in_order) - self._signature(shifted)).max()
        except Exception:
            return None
        return in_order if difference <= SAME_PROBABILITIES else None

    def _rule_by_class(self, rule: Any, numbering: Numbering) -> Fit:
        if not callable(rule):
            self._require_score()
            return Fit(self.formula(numbering, *coefficients_in(rule)))
        box_type = ClassProbabilitiesFunction if self.returns_probabilities else ClassScoresFunction
        box = box_type(rule, self.problem.population.coordinates, self.log_costs, numbering)
        return self.probed_by_class(box, self.log_costs, numbering)


class SeveralPython(SeveralCallsFunction[PythonOptions], Python):
    pass


class SeveralGivenFunction(SeveralCallsFunction[FunctionOptions], GivenFunction):
    pass
