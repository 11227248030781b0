"""The measure and the assurance over a range of sizes about a plan's answer, for its page."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from excessrisk_analysis.measure_means import defined
from excessrisk_analysis.planning.curve import Curve, NoAnswer, falling_from
from excessrisk_analysis.planning.plans import Plan
from excessrisk_analysis.planning.search import MAX_PILOT_NOISE
from excessrisk_analysis.planning.target import Target
from excessrisk_sim.measures.base import MeasureOptions
from excessrisk_sim.measures.calibration import CalibrationSlope
from excessrisk_sim.measures.excess_risk import EXCESS
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.numerics.montecarlo import Estimate
from excessrisk_sim.options.tree import Refusal

SECONDS = 0.1  # roughly, at each size
MULTIPLES = 2.0 ** np.arange(-2, 2.1, 0.5)  # of the answer
SHARES_OF_PILOT = np.array([0.2, 0.3, 0.45, 0.6, 0.8])
LEVELS = (0.1, 0.5, 0.9)


class Spread(NamedTuple):
    """Of the measure over training samples of one size."""

    n: int
    mean: Estimate
    quantiles: list[float]  # at LEVELS
    assurance: Estimate  # the probability of lying within the bounds


class Check(NamedTuple):
    """A pilot's model, and subsamples of the pilot itself, at the same sizes."""

    title: str
    by_median: bool  # for a measure that may have no mean
    model: list[Spread]
    rows: list[Spread]


def about_answer(plan: Plan) -> list[Spread]:
    centre = plan.answer.n if plan.answer else 4 * falling_from(plan.curve.experiment)
    return _spreads(plan.curve, plan.target, np.rint(min(centre, plan.curve.largest) * MULTIPLES))


def against_rows(plan: Plan) -> Check | None:
    """For the target's measure, or for the risk if that needs the true probabilities."""
    pilot = plan.modelled_pilot
    if pilot is None:
        return None
    target = plan.asked
    if target.measure == EXCESS or (plan.curve.quantity.kind and plan.curve.quantity.kind.needs_posterior):
        target = Target(Risk.key)
        risk = MeasureOptions(measure=Risk.key, name=Risk.key)
        settings = plan.curve.settings.model_copy(update={"measures": (risk,)})
        plan = Plan(Curve(plan.curve.experiment, settings, plan.curve.quantity, plan.curve.workshop), target, target)
    try:
        rows = plan.on(pilot.as_rows(), target).curve
    except Refusal:  # the rows cannot be given the study's training law
        return None
    # With a prevalence that is not the pilot's, one class runs out early, and a few rows of it cannot judge a rule.
    exhausting = np.min(np.divide(pilot.counts, rows.experiment.design.shares))
    of_rows = _spreads(rows, target, np.rint(min(exhausting, rows.largest / SHARES_OF_PILOT[-1]) * SHARES_OF_PILOT))
    of_model = _spreads(plan.on(pilot, target).curve, target, [each.n for each in of_rows])
    return Check(rows.quantity.title, rows.quantity.kind is CalibrationSlope, of_model, of_rows)


def _spreads(curve: Curve, target: Target, sizes: ArrayLike) -> list[Spread]:
    spreads: list[Spread] = []
    if curve.largest < curve.smallest:
        return spreads
    for n in np.unique(np.clip(sizes, curve.smallest, curve.largest)).astype(int).tolist():
        try:
            draws = curve.draws(n, curve.affordable(n, SECONDS))
        except NoAnswer:  # the fits do not report the measure at that size
            continue
        values = defined(draws.values)
        quantiles = [draws.quantile(values, level) if len(values) else math.nan for level in LEVELS]
        if draws.noise > MAX_PILOT_NOISE:  # the test points hide the spread
            quantiles = [math.nan, quantiles[1], math.nan]
        assurance = draws.share(target.distance(draws.values) <= 0)
        se = 0.0 if draws.probabilities is not None else math.sqrt(assurance * (1 - assurance) / len(draws.values))
        spreads.append(Spread(n, draws.mean, quantiles, Estimate(assurance, se)))
    return spreads
