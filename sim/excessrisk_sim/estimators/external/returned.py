"""What a user's function may return, and the estimators that call such a function."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from excessrisk_sim.errors import InputError
from excessrisk_sim.estimators.external.base import External, ExternalOptions
from excessrisk_sim.estimators.external.fit import Fit, Formula, finite, own_number, without_nan
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import Nullable, choice
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.rules.base import BlackBox, Decisions
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.status import Status

CONTRACT = (
    "fit(x, y, *, weight, rng, **params) returns (intercept, linear), (intercept, linear, quadratic), "
    "a function from rows to scores, or a dict with one of these as its 'rule'"
)


RESULT = "the result of the score function"
PROBABILITY_ROUNDING = 1e-6  # by which a probability may lie outside [0, 1], or a row's sum differ from 1
CHECKED_FIT_COUNT = 8  # the first fits of a cell, which are checked for scores that look like probabilities

Returns = Annotated[Literal["score", "probability"], choice("score", "probability")]


class FunctionEstimatorOptions(ExternalOptions):
    title = "a user-supplied function"

    returns: Annotated[Returns | None, Nullable] = None
    """What its function of rows gives: a `score` that includes the costs, or a `probability`, which does not"""

    def choices(self) -> list[str]:
        threshold = ["its probabilities thresholded by the costs"] if self.returns == "probability" else []
        return [*super().choices(), *threshold]


@dataclass
class ScoreFunction(BlackBox):
    function: Callable[[Floats], Any]
    coordinates: Coordinates
    weight: float

    def decisions(self, points: Floats) -> Decisions:
        return self._called(points) > 0

    def scores(self, points: Floats) -> Floats:
        return self._called(points) - math.log(self.weight)

    def log_odds(self, points: Floats) -> Floats:
        return self.scores(points)

    def _called(self, points: Floats) -> Floats:
        return without_nan(self.function(self.coordinates.points_to_user(points)), (len(points),), RESULT)


class ProbabilityFunction(ScoreFunction):
    """A function that gives P(Y = 1), or a column for each of the two classes."""

    def _called(self, points: Floats) -> Floats:
        result = self.function(self.coordinates.points_to_user(points))
        if np.shape(result) == (len(points), 2):
            probabilities = validate_probabilities(without_nan(result, (len(points), 2), RESULT))
        else:
            positive = without_nan(result, (len(points),), RESULT)
            probabilities = validate_probabilities(np.column_stack([1 - positive, positive]))
        # score = log(w·p₁) − log p₀, which is exactly 0 at a tie
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.weight * probabilities[:, 1]) - np.log(probabilities[:, 0]))


def are_probabilities(values: Floats) -> bool:
    """Return whether each row of `values` is a probability distribution, up to rounding."""
    is_nonnegative = (values >= -PROBABILITY_ROUNDING).all()
    return bool(is_nonnegative and np.allclose(values.sum(axis=1), 1, rtol=0, atol=PROBABILITY_ROUNDING))


def validate_probabilities(values: Floats) -> Floats:
    if not are_probabilities(values):
        raise ValueError(
            f"with 'returns: probability', each row must have probabilities in [0, 1] that sum to 1; got values from "
            f"{values.min():.4g} to {values.max():.4g}"
        )
    return values.clip(0)


class CallsFunction[Options: FunctionEstimatorOptions](External[Options]):
    contract: ClassVar[str] = CONTRACT

    @property
    def returns_probabilities(self) -> bool:
        return self.options.returns == "probability"

    def identity(self) -> Any:
        return [*super().identity(), self.returns_probabilities]

    def validate_first_fits(self, fits: Fits) -> None:
        """Refuse scores that look like probabilities. Taken as log odds, they would predict one class everywhere."""
        if self.options.returns:
            return
        fits = fits.between(0, CHECKED_FIT_COUNT)
        if not fits.black_boxes or fits.has_coefficients[fits.status != Status.failed].all():
            return
        # An exception at a probe point is recorded on the copy, and so does not fail the replicate.
        results = [self._get_result_columns(copy.copy(box)) for box in fits.black_boxes.values()]
        if not all(map(are_probabilities, results)):
            return
        is_fractional = [(np.abs(values - values.round()) > PROBABILITY_ROUNDING).any() for values in results]
        is_varying = [np.ptp(values, axis=0).any() for values in results]
        if np.logical_and(is_fractional, is_varying).any():
            raise InputError(
                f"the function that estimator '{self.options.name}' returns gives only values in [0, 1], like "
                "probabilities. Add 'returns: probability' to threshold them by the costs, or 'returns: score' if "
                "they are scores that predict class 1 where positive"
            )

    def _get_result_columns(self, box: BlackBox) -> Floats:
        """Return the function's results at the probe points, in the form that probabilities of the classes have."""
        values = box.scores(self._probe_points) + self.log_costs
        return np.column_stack([1 - values, values])

    def fit_with(self, function: Callable[..., Any], x: Floats, y: Ints, rng: np.random.Generator, seed: int) -> Fit:
        rule, numbers = rule_and_numbers(function(x, y, weight=self.problem.weight, rng=rng, **self.params.copy(seed)))
        return self._rule(rule)._replace(numbers=numbers)

    def _require_score(self) -> None:
        if self.returns_probabilities:
            raise TypeError("with 'returns: probability', the rule must be a function of rows; got coefficients")

    def _rule(self, rule: Any) -> Fit:
        if callable(rule):
            box_type = ProbabilityFunction if self.returns_probabilities else ScoreFunction
            box = box_type(rule, self.problem.population.coordinates, self.problem.weight)
            return self.probed(box, math.log(self.problem.weight))
        self._require_score()
        intercept, linear, quadratic = coefficients_in(rule)
        formula = Formula(float(finite(intercept, (), "intercept")), finite(linear, (self.dim,), "linear"))
        if quadratic is None:
            return Fit(formula)
        return Fit(formula._replace(quadratic=finite(quadratic, (self.dim, self.dim), "quadratic")))


def rule_and_numbers(result: Any) -> tuple[Any, dict[str, float]]:
    if not isinstance(result, Mapping):
        return result, {}
    if "rule" not in result:
        raise TypeError("the dict has no 'rule'")
    numbers = {str(name): own_number(value, name) for name, value in result.items() if name != "rule"}
    if len(numbers) < len(result) - 1:
        raise TypeError("two keys of the dict are the same as text")
    return result["rule"], numbers


def coefficients_in(rule: Any) -> tuple[Any, Any, Any]:
    """The intercept, the linear part, and the quadratic part or None, of a rule that is not a function."""
    if hasattr(rule, "predict"):
        raise TypeError("the result is a model; return a function that gives its scores, such as decision_function")
    if not isinstance(rule, tuple | list) or len(rule) not in (2, 3):
        raise TypeError("the result is not a tuple of two or three, or a function")
    return rule[0], rule[1], rule[2] if len(rule) == 3 else None
