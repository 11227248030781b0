"""What LDA, QDA and naive Bayes share: each class's score is log(cost·prior) plus a fitted Gaussian log density."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.base import Learner
from excessrisk_sim.estimators.plug_in import TIE, PlugInOptions, with_covariances
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.several import SeveralFits
from excessrisk_sim.rules.status import Status, statuses
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.capabilities import HasScoreVariance


def log_costs(options: PlugInOptions, problem: Problem[Population], shares: Floats) -> Floats:
    """log(cost·prior) of each class, where a sample has these shares."""
    if options.prior == "known":
        shares = np.broadcast_to(problem.population.priors, shares.shape)
    return np.asarray(np.log(shares * problem.weights))


def best_guesses(costs: Floats) -> Ints:
    """For each row of those, the class with the largest. A tie goes to the earlier."""
    return np.asarray((costs >= costs.max(axis=1, keepdims=True) - TIE).argmax(axis=1))


class SeveralPlugIn[Options: PlugInOptions](Learner[Options], HasScoreVariance):
    @property
    def shrinkage(self) -> float:
        """γ in T(S) = (1 − γ)·S + γ·diag S. Naive Bayes, which has no such option, keeps the diagonal alone."""
        return float(getattr(self.options, "shrinkage", 1.0))

    @abstractmethod
    def log_densities(self, sample: Sample, means: Floats) -> tuple[Scores, Mask, Mask]:
        """Each class's, but for a term that they share; the replicates that are singular; and those with no fit."""

    @abstractmethod
    def limit_log_densities(self) -> Scores: ...

    @abstractmethod
    def variance_of_densities(self, first: Floats, second: Floats, shares: Floats) -> Floats:
        """n·Var of the difference of two fitted log densities, from the points as each class standardises them."""

    def fit(self, sample: Sample) -> Fits:
        is_present = sample.counts > 0
        scores, singular, unfitted = self.log_densities(sample, np.where(is_present[:, :, None], sample.means, 0))
        costs = log_costs(self.options, self.problem, np.maximum(sample.counts, 1) / sample.n)
        scores.intercept[:] += costs.ravel()
        fits = SeveralFits(scores, statuses(len(sample)), scores_per_rule=sample.counts.shape[1])
        if unfitted.any():
            fits.make_constant(unfitted, best_guesses(np.where(is_present, costs, -np.inf)[unfitted]))
        fits.status[singular | unfitted] = Status.singular
        return fits

    @cached_property
    def training(self) -> Elliptical:
        """The population that the samples come from."""
        return with_covariances(self.design.population)

    @cached_property
    def limit(self) -> Scores:
        scores = self.limit_log_densities()
        scores.intercept[:] += log_costs(self.options, self.problem, self.design.shares)
        return scores

    def score_variance(self, x: Floats, first: int, second: int) -> Floats:
        classes = self.training.components
        if not self.training.is_gaussian or (self.shrinkage and not all(each.is_diagonal for each in classes)):
            raise NoTheory("The method's model is not true of the training data, so there is no constant.")
        shares = self.design.shares[[first, second]]
        variance = self.variance_of_densities(classes[first].standardised(x), classes[second].standardised(x), shares)
        estimates_random_priors = self.options.prior == "estimated" and self.design.share_variance > 0
        return variance + (1 / shares).sum() if estimates_random_priors else variance

    def shrunk_squares(self, all_squares: Floats, diagonal_squares: Floats) -> Floats:
        """|T(W)|², from |W|² and the part of it that is on the diagonal."""
        return np.asarray((1 - self.shrinkage) ** 2 * (all_squares - diagonal_squares) + diagonal_squares)
