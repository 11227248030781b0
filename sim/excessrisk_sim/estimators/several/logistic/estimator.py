"""Multinomial logistic regression by maximum likelihood, optionally with a ridge."""

import math
from functools import cached_property

import numpy as np

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.base import Learner
from excessrisk_sim.estimators.logistic.estimator import LogisticOptions, compute_ridge_size
from excessrisk_sim.estimators.several.logistic import any_rank, population_fit, solvers
from excessrisk_sim.estimators.several.logistic.gaussian import GaussianModel, Variance, as_matrix
from excessrisk_sim.estimators.several.logistic.solvers import Batch, Scratch, Start
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.numerics.sobol import shifted_net
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.several import SeveralFits
from excessrisk_sim.rules.status import Status, statuses
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.capabilities import HasNumericalLimit, HasScoreVariance

SEED = 0
START_POINTS = 512  # for each pair of classes
START_INFORMATION = 1e-5  # per row; it is added, so that classes that are far apart get no wild first step
VARIANCE_SCORES = 2**26  # points × pairs × classes
MOST_VARIANCE_POINTS = 2**18


class Multinomial(Learner[LogisticOptions], HasScoreVariance, HasNumericalLimit):
    options_type = LogisticOptions
    reads = "rows"

    def fit(self, sample: Sample) -> SeveralFits:
        """The quick search keeps what it can prove, and the other replicates are fitted singly."""
        classes = sample.counts.shape[1]
        affine = np.zeros((len(sample), classes, self.dim + 1))
        status = statuses(len(sample))
        is_done = sample.one_class
        for part, rows in sample.rows():
            if sample.n > self.dim:
                is_done[part] |= self._search_quickly(rows, sample.counts[part], affine[part])
            for index in np.flatnonzero(~is_done[part]):
                replicate = part.start + index
                present = np.flatnonzero(sample.counts[replicate])
                fit = any_rank.fit(rows[index], sample.counts[replicate, present], self.options.ridge)
                affine[replicate, present] = fit.affine
                status[replicate] = fit.status
        affine[:, :, 0] += self._shifts(np.maximum(sample.counts, 1) / sample.n)
        rules = Scores(affine.reshape(-1, self.dim + 1))
        status[~np.isfinite(affine).all(axis=(1, 2))] = Status.failed
        return SeveralFits(rules, status, error="the fit did not converge", scores_per_rule=classes)

    def _search_quickly(self, rows: Floats, counts: Ints, affine: Floats) -> Mask:
        """Writes to `affine` the maxima that it finds, and returns which those are."""
        count, classes = counts.shape
        n = rows.shape[2]
        batch = Batch(rows, solvers.edges_of(counts), float(self.options.ridge))
        start = Start(self._start.theta, self._start.inverse / n)
        thetas = np.empty((count, len(start.theta)))
        is_found = np.asarray(counts.all(axis=1))
        solvers.quasi_newton(batch, start, thetas, is_found, Scratch.of(classes, self.dim, n))
        affine[is_found, 1:] = thetas[is_found].reshape(-1, classes - 1, self.dim + 1)
        return is_found

    def _shifts(self, shares: Floats) -> Floats:
        """The log costs, and for a known prior the correction of the sampled shares."""
        log_weights = np.log(self.problem.weights)
        if self.options.prior == "estimated":
            return log_weights
        return np.asarray(log_weights + np.log(self.problem.population.priors / shares))

    @cached_property
    def _gaussian_model(self) -> GaussianModel:
        """Exact for Gaussian classes with a common covariance, and a first guess for all others."""
        population = self.design.population
        shares = self.design.shares
        if not isinstance(population, Elliptical):
            return GaussianModel(np.zeros((len(shares), self.dim)), np.eye(self.dim), shares)
        pooled = np.zeros((self.dim, self.dim))
        for each in population.components:
            offset = each.mean - population.means[each.label]
            pooled += shares[each.label] * each.share * (each.scale + np.outer(offset, offset))
        return GaussianModel(population.means, pooled, shares)

    @cached_property
    def _first_guess(self) -> Floats:
        affine = self._gaussian_model.affine
        return np.asarray(affine[1:] - affine[0])

    @cached_property
    def _start(self) -> Start:
        """With the inverse information of one row."""
        model = self._gaussian_model
        variance = model.variance(np.random.default_rng(SEED).random((START_POINTS, model.rank)), START_INFORMATION)
        return Start(self._first_guess.ravel(), as_matrix(model.in_features(variance.spanned, variance.beyond)))

    @property
    def min_asymptotic_size(self) -> float:
        return compute_ridge_size(self.options.ridge, self._start.inverse, self.design) if self.options.ridge else 0.0

    @property
    def _is_true_model(self) -> bool:
        population = self.design.population
        return isinstance(population, Elliptical) and population.has_common_covariance

    @cached_property
    def limit_estimates(self) -> list[Scores]:
        population = self.design.population
        if not isinstance(population, Elliptical):
            raise NoTheory("The theory needs classes that are Gaussian, Student t or mixtures of Gaussians.")
        thetas = [self._first_guess]
        if not self._is_true_model:
            thetas = population_fit.limit_estimates(population, self.design.shares, self._first_guess)
        shifts = Scores.of(self._shifts(self.design.shares), np.zeros((population.class_count, self.dim)))
        return [Scores(np.vstack([np.zeros(self.dim + 1), theta])) + shifts for theta in thetas]

    @cached_property
    def limit(self) -> Scores:
        return Scores(np.mean([estimate.affine for estimate in self.limit_estimates], axis=0))

    @cached_property
    def _variance(self) -> Variance:
        if not self._is_true_model:
            raise NoTheory(
                "The logistic model is not true for the training classes, which are not Gaussian with a common "
                "covariance, so there is no constant."
            )
        model = self._gaussian_model
        classes = len(self.design.shares)
        count = power_of_two(VARIANCE_SCORES / (math.comb(classes, 2) * classes), MOST_VARIANCE_POINTS)
        return model.variance(shifted_net(np.random.default_rng(SEED), count, model.rank))

    def score_variance(self, x: Floats, first: int, second: int) -> Floats:
        """a'Va, less the variance of the sampled log odds where the design or a known prior removes it."""
        spanned, beyond = (
            blocks[first, first] + blocks[second, second] - blocks[first, second] - blocks[second, first]
            for blocks in (self._variance.spanned, self._variance.beyond)
        )
        form = self._gaussian_model.in_features(spanned, beyond)
        constant = form[0, 0]
        if self.options.prior == "known" or self.design.share_variance == 0:
            constant -= (1 / self.design.shares[[first, second]]).sum()
        return np.asarray(constant + np.einsum("ij,ij->i", x @ form[1:, 1:] + 2 * form[0, 1:], x))
