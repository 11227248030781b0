"""What is known of a cell before its replicates are seen."""

import math

import numpy as np
from scipy import special

from excessrisk_sim.estimators.base import Learner
from excessrisk_sim.numerics.montecarlo import Degenerate, Known
from excessrisk_sim.numerics.unmet import RareEvent
from excessrisk_sim.populations.base import LABELS
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.experiment import RARE_EVENTS, Experiment, Replicates
from excessrisk_sim.sampling.designs import RandomSizes
from excessrisk_sim.sampling.rare.class_sizes import usual_counts
from excessrisk_sim.theory.controls import QUADRATIC

MOST_DEGENERATE = 0.5  # of the draws; with more, too few are left to stand for the rest
FEWEST_REGULAR_ROWS = 20  # expected from the rarest component
SMALL_EXCESS = 0.05  # of the Bayes risk


def known_before(experiment: Experiment, n: int, first: Replicates) -> Known:
    """For the mean of replicates that start from the cell's first."""
    return Known(
        bayes_risk=experiment.truth.origin,
        trivial_risk=experiment.problem.risk_of_guessing,
        baseline=experiment.theory.prediction.baseline,
        control_means=experiment.theory.control_means(n),
        degenerate=degenerate_draws(experiment, n),
        rare_events=[RareEvent(*event) for event in first.notes.get(RARE_EVENTS, [])],
    )


def degenerate_draws(experiment: Experiment, n: int) -> Degenerate | None:
    """The draws in which a class is too small for a fit. Their rule is a constant, and their law binomial."""
    estimator = experiment.estimator
    design = experiment.design
    if not (isinstance(design, RandomSizes) and isinstance(estimator, Learner)):
        return None
    fewest = estimator.smallest_class
    if not design.population.is_continuous:  # tied rows give singular fits too, with a chance that is not known
        fewest = 1
    if n < 2 * fewest:
        return None
    ones = np.r_[:fewest, n - fewest + 1 : n + 1]
    probabilities = design.probabilities(ones, n)
    if not 0 < probabilities.sum() <= MOST_DEGENERATE:
        return None
    excess = np.where(estimator.guesses_one(ones, n), *experiment.problem.costs) - experiment.truth.origin
    statuses = [Status.one_class, Status.singular] if fewest > 1 else [Status.one_class]
    return Degenerate([int(status) for status in statuses], float(probabilities.sum()), float(probabilities @ excess))


def is_regular(experiment: Experiment, n: int) -> bool:
    """Whether the curve must near its limit at the usual pace: ψ has four moments, and no component is rare."""
    if QUADRATIC not in experiment.theory.control_means(n):
        return False
    if not isinstance(experiment.estimator, Learner):
        return True
    design = experiment.design
    rarest = min(share * min(design.population.component_shares(label)) for label, share in enumerate(design.shares))
    return bool(n * rarest >= FEWEST_REGULAR_ROWS)


def asymptotic_from(experiment: Experiment) -> float | None:
    """The n from which a curve may refute its constant. None for two classes, whose linearisation shows that."""
    design = experiment.design
    if design.population.class_count == len(LABELS):
        return None
    prediction = experiment.theory.prediction
    if prediction.reason or not experiment.truth.origin > 0:
        return math.inf
    enough_rows = FEWEST_REGULAR_ROWS * (design.population.dim + 1) / min(design.shares)
    small_excess = prediction.constant / (SMALL_EXCESS * experiment.truth.origin)
    return float(max(prediction.asymptotic_from, enough_rows, small_excess))


def get_min_asymptotic_size(experiment: Experiment) -> float:
    """Return the n from which the estimator's penalty is small enough for the expansion."""
    estimator = experiment.estimator
    if experiment.theory.prediction.reason or not isinstance(estimator, Learner):
        return 0.0
    return estimator.min_asymptotic_size


def compute_infinite_mean_probability(experiment: Experiment, n: int) -> float:
    """Return the probability of class sizes at which a plug-in rule's log loss and coefficients have no finite mean.

    The inverse of a Wishart matrix with d degrees of freedom in q dimensions has a mean only if d > q + 1. Shrinkage
    leaves the diagonal unchanged, and so has q = 1.
    """
    estimator = experiment.estimator
    design = experiment.design
    if not (isinstance(estimator, Learner) and design.population.is_continuous):
        return 0.0
    if estimator.reads == "pooled":
        dof = n - design.population.class_count
        block_size = 1 if getattr(estimator.options, "shrinkage", 0) else estimator.dim
        return float(dof > 0 and abs(dof - block_size) <= 1)  # a pseudo-inverse has the same tail at d = q − 1
    if estimator.reads != "classes":
        return 0.0
    sizes = estimator.smallest_class + np.arange(2)  # d = q and d = q + 1
    if design.share_variance == 0:
        return float(usual_counts(design, n, estimator.smallest_class).min() in sizes)
    below, through = (special.bdtr(min(size, n), n, design.shares) for size in (sizes[0] - 1, sizes[1]))
    return float(min((through - below).sum(), 1.0))
