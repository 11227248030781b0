"""The share of its own training rows that a rule gets wrong."""

import numpy as np

from excessrisk_sim.measures.base import Measure, MeasureOptions, ReadsRows
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate


class SampleError[Options: MeasureOptions](Measure[Options], ReadsRows):
    """An estimate of the error rate from the sample alone."""

    better = "lower"

    @property
    def best(self) -> Estimate:
        """The Bayes rule's error rate in the population."""
        return self.truth.bayes_error

    @property
    def trivial(self) -> float:
        return self.truth.problem.error_of_guessing


def training_errors(fitted: Fitted) -> Floats:
    sample = fitted.sample
    errors = np.empty(len(fitted))
    for part, x in sample.rows():
        decisions = fitted.fits.between(part.start, part.stop).decisions(x)
        errors[part] = (decisions != sample.labels(part)).mean(axis=1)
    return errors


class TrainingError(SampleError[MeasureOptions]):
    key = "training_error"
    title = "training error"
    definition = "the share of the training rows that the fit gets wrong"

    def values(self, fitted: Fitted) -> Floats:
        return training_errors(fitted)
