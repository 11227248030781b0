"""The squared distance of the fitted slopes from the true ones, in the user's units, where both are linear."""

import numpy as np

from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.two.fitted import TwoClassFitted
from excessrisk_sim.measures.two.measure import TwoClassMeasure
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate


class CoefficientError(TwoClassMeasure):
    key = "coefficient_error"
    title = "squared error of the slopes"
    definition = "the squared distance of the fitted slopes from those of the true log odds"
    better = "lower"
    best_is_a_bound = True
    is_proportion = False
    needs_posterior = True

    def of_fits(self, fitted: TwoClassFitted) -> Floats:
        truth = self.truth.with_posterior.linear_log_odds()
        if truth is None:
            return np.full(len(fitted), np.nan)
        errors = (fitted.scores.linear - truth.linear) / self.truth.problem.population.coordinates.unit
        has_slopes = fitted.is_fit & fitted.fits.has_coefficients & ~fitted.scores.is_curved()
        return np.where(has_slopes, (errors**2).sum(axis=1), np.nan)

    def find_undefined_cause(self, fitted: Fitted, index: int) -> UndefinedCause:
        return UndefinedCause.no_coefficients

    @property
    def best(self) -> Estimate:
        return UNKNOWN if self.truth.with_posterior.linear_log_odds() is None else Estimate(0.0, 0.0)

    @property
    def trivial(self) -> float:
        truth = self.truth.with_posterior.linear_log_odds()
        unit = self.truth.problem.population.coordinates.unit
        return np.nan if truth is None else float(((truth.linear / unit) ** 2).sum())
