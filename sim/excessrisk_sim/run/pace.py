"""How long replicates take, roughly. This sizes tasks, pools and the progress bar, and has no effect on any result."""

import re
from typing import Any

from excessrisk_sim.estimators.base import RunsForeignCode
from excessrisk_sim.estimators.external.scikit_fitting import FitsModel
from excessrisk_sim.measures.base import Measure, ReadsRows
from excessrisk_sim.measures.of_scores import ScoreMeasure
from excessrisk_sim.measures.several.classes import GaussianClasses
from excessrisk_sim.measures.several.lines import LINES_PER_REPLICATE, nanoseconds_per_line
from excessrisk_sim.measures.several.truth import SeveralTruth
from excessrisk_sim.measures.two.all_rows import RowTruth
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.run.memory import matrix_entries
from excessrisk_sim.theory.capabilities import HasExpansion, HasKnownLaw

TASK_SECONDS = 0.3
LONGEST_TASK = 2**18  # replicates
FOREIGN_FIT = 1e6  # nanoseconds, as are all the figures below; they were fitted to the benchmark
COSTLY_FIT = 5e6
USERS_DRAWS = 4e5
EXACT_MEASURE = 12_000
# Ensembles, networks, neighbours and kernel machines, whose time also grows much faster with n.
COSTLY_CLASS = re.compile(r"\.(ensemble|neural_network|gaussian_process)\.|Neighbors|\.(Nu)?SVC$|^(xgboost|lightgbm)\.")


def seconds_per_replicate(experiment: Experiment, n: int) -> float:
    estimator = experiment.estimator
    population = experiment.design.population
    dim = population.dim
    components = population.component_count
    is_pooled = isinstance(population, Elliptical) and population.has_common_covariance

    if experiment.population_functions:
        return _with_users_population(experiment, n) / 1e9
    scatter_matrices = 1 if is_pooled else 2 * components
    nanoseconds = scatter_matrices * (200.0 + 8 * dim**2)
    if experiment.sampler(n).draws_rows(estimator.reads):
        nanoseconds += 1500 + n * (12 + dim * (5 + dim / 20))
    if estimator.reads == "rows" and n < 8 * dim:  # many steps, or a search for the widest margin
        nanoseconds += 100 * dim**2 + dim**3
    follows_curved_truth = estimator.reads == "nothing" and not is_pooled
    if (_fits_curves(experiment) or follows_curved_truth) and experiment.truth.has_formula_for(degree=2):
        nanoseconds += components * (15_000 + 250 * dim**2 + dim**3 / 2)  # a contour for each
    if isinstance(experiment.truth, SeveralTruth):
        nanoseconds += 1000 + 2 * dim**2  # a score for each class
    nanoseconds += _integrated_risk(experiment, n) + _foreign_fit(experiment, n)
    return (nanoseconds + _for_measures(experiment, n, fit=nanoseconds)) / 1e9


def seconds_to_integrate(experiment: Experiment, n: int) -> float:
    """The part of a replicate that judges its rule at points or along lines of its own."""
    if isinstance(experiment.truth, RowTruth):
        dim = experiment.estimator.dim
        per_row = 20 + dim + dim**2 / 4 * _fits_curves(experiment) + 80 * _measures_of_scores(experiment)
        return experiment.panel.point_count(n) * per_row / 1e9
    return (_integrated_risk(experiment, n) + _integrated_measures(experiment, n)) / 1e9


def _fits_curves(experiment: Experiment) -> bool:
    return isinstance(experiment.estimator, HasExpansion) and experiment.estimator.degree == 2


def _integrated_risk(experiment: Experiment, n: int) -> float:
    truth = experiment.truth
    if isinstance(truth, SeveralTruth) and truth.classes is not None:
        return _on_gaussian_classes(experiment, truth.classes, n)
    if truth.has_formula_for(degree=2 if _fits_curves(experiment) else 1):
        return 0.0
    dim = experiment.design.population.dim
    return 60_000 + experiment.panel.point_count(n) * (30 * dim + dim**2 / 2 + 60)


def _on_gaussian_classes(experiment: Experiment, classes: GaussianClasses, n: int) -> float:
    """For the risk, with three or more."""
    estimator = experiment.estimator
    dim = classes.dim
    needs_points = any(not isinstance(measure, ReadsRows) for measure in experiment.panel.measures)
    at_points = 60_000 + experiment.panel.point_count(n) * len(classes) * (15 * dim + dim**2 / 4 + 30)
    is_fixed_curve = isinstance(estimator, HasKnownLaw) and experiment.theory.law(n) is None
    is_curved = estimator.reads == "classes" or is_fixed_curve
    if experiment.truth.has_any_formula and not is_curved:
        nanoseconds = 0.0
    else:
        lines = experiment.panel.points or LINES_PER_REPLICATE
        curvatures = len(classes) * dim**2 / 8 if is_curved else 0
        nanoseconds = 50_000 + lines * (nanoseconds_per_line(classes) + curvatures)
    return nanoseconds + at_points if needs_points or isinstance(estimator, RunsForeignCode) else nanoseconds


def _foreign_fit(experiment: Experiment, n: int) -> float:
    estimator = experiment.estimator
    if isinstance(estimator, FitsModel) and any(map(COSTLY_CLASS.search, estimator.class_paths())):
        return FOREIGN_FIT + COSTLY_FIT + 3000 * n + n**2 / 5
    return FOREIGN_FIT if isinstance(estimator, RunsForeignCode) else 0.0


def _with_users_population(experiment: Experiment, n: int) -> float:
    """Most of the time goes into drawing the points."""
    dim = experiment.estimator.dim
    entries = matrix_entries(experiment)
    fit = _foreign_fit(experiment, n) + 10 * n * dim + entries * (n + dim / 3)
    refits = sum(_refits(measure, n) for measure in experiment.panel.measures)
    of_scores = _measures_of_scores(experiment)
    rows = n + experiment.panel.point_count(n)
    return USERS_DRAWS + (1 + refits) * fit + rows * (40 + 20 * dim + 80 * of_scores)


def _measures_of_scores(experiment: Experiment) -> int:
    return sum(isinstance(measure, ScoreMeasure) for measure in experiment.panel.measures)


def _integrated_measures(experiment: Experiment, n: int) -> float:
    truth = experiment.truth
    of_scores = _measures_of_scores(experiment)
    is_exact = isinstance(truth, TwoClassTruth) and truth.has_exact_laws and not _fits_curves(experiment)
    if is_exact or not of_scores:
        return 0.0
    dim = experiment.estimator.dim
    return 200_000 + experiment.panel.point_count(n) * (40 * dim + dim**2 / 2 + 80 * of_scores)


def _for_measures(experiment: Experiment, n: int, fit: float) -> float:
    dim = experiment.estimator.dim
    nanoseconds = _integrated_measures(experiment, n) or EXACT_MEASURE * _measures_of_scores(experiment)
    for measure in experiment.panel.measures:
        if isinstance(measure, ReadsRows):
            refits = _refits(measure, n)
            nanoseconds += (1 + refits) * n * (12 + 6 * dim) + refits * (fit + 3000)
    return nanoseconds


def _refits(measure: Measure[Any], n: int) -> float:
    left_out = measure.options.rows_left_out(n)
    return n / left_out if left_out else 0


def task_size(experiment: Experiment, n: int) -> int:
    return power_of_two(TASK_SECONDS / seconds_per_replicate(experiment, n), LONGEST_TASK)
