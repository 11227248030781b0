"""Calibration: the best logistic fit of the label on a rule's log odds u, over the whole population (Cox 1958)."""

import math

import numpy as np

from excessrisk_sim.measures.laws import ExactLaw, Nodes, ScoreLaw
from excessrisk_sim.measures.of_scores import ScoreMeasure
from excessrisk_sim.numerics.compiled import Floats, inlined, kernel
from excessrisk_sim.numerics.montecarlo import Estimate

MOST_STEPS = 200
CONVERGED = 1e-6  # a Newton step this short, in log odds, leaves an error of about its square
LOSS_ROUNDING = 1e-13
NEGLIGIBLE_WEIGHT = 1e-30  # of a node
FIRST_RADIUS = 2.0  # of a step, in log odds; it doubles after a success and is quartered after a failure
RECENTRE_BEYOND = 0.5  # log odds; the nodes are accurate for a sigmoid that has moved by less


class CalibrationSlope(ScoreMeasure):
    key = "calibration_slope"
    title = "calibration slope"
    definition = "b in the best logistic fit of the label on a + b·u, with u the predicted log odds"
    better = "nearer"
    is_proportion = False

    def of(self, law: ScoreLaw) -> Floats:
        known = law.logistic_slope()
        return _calibrate(law, fit_slope=True)[:, 1] if known is None else known

    @property
    def best(self) -> Estimate:
        return Estimate(1.0, 0.0)


class CalibrationIntercept(ScoreMeasure):
    key = "calibration_intercept"
    title = "calibration intercept"
    definition = "a in the best logistic fit of the label on a + u, with u the predicted log odds"
    better = "nearer"
    is_proportion = False

    def of(self, law: ScoreLaw) -> Floats:
        return _calibrate(law, fit_slope=False)[:, 0]

    @property
    def best(self) -> Estimate:
        return Estimate(0.0, 0.0)


def _calibrate(law: ScoreLaw, fit_slope: bool) -> Floats:
    """(a, b) for each rule; NaN where u is somewhere infinite or there is no best fit, as for a constant's slope."""
    nodes = law.nodes
    lines = np.tile([0.0, 1.0], (len(nodes.u), 1))
    _fit_all(nodes, fit_slope, lines)
    moved = np.abs(lines - [0, 1]).max(axis=1) > RECENTRE_BEYOND
    if isinstance(law, ExactLaw) and moved.any():
        again = lines[moved]
        about = law.nodes_about(*np.nan_to_num(lines).T)
        _fit_all(Nodes(*(values[moved] for values in about)), fit_slope, again)
        lines[moved] = again
    return lines


@kernel
def _fit_all(nodes: Nodes, fit_slope: bool, lines: Floats) -> None:
    """Each row of `lines` is a start, and is overwritten with the fit."""
    for r in range(len(lines)):
        _fit(nodes.u[r], nodes.weights0[r], nodes.weights1[r], fit_slope, lines[r])


@inlined
def _fit(u: Floats, weights0: Floats, weights1: Floats, fit_slope: bool, line: Floats) -> None:
    """Newton's method in a trust region, on the log odds level + slope·v, where v is u standardised."""
    centre, spread = _centre_and_spread(u, weights0, weights1)
    level = line[0] + line[1] * centre
    slope = line[1] * spread
    line[0] = np.nan
    line[1] = np.nan
    if spread == 0 and not fit_slope and weights0.sum() > 0 and weights1.sum() > 0:
        # a = logit(prevalence) − u
        line[0] = math.log(weights1.sum() / weights0.sum()) - centre
        line[1] = 1.0
    if not (spread > 0 and math.isfinite(spread)):
        return
    radius = FIRST_RADIUS
    loss, level_step, slope_step = _newton_step(u, weights0, weights1, centre, spread, level, slope, fit_slope)
    for _ in range(MOST_STEPS):
        length = abs(level_step) + abs(slope_step)
        if length < CONVERGED:
            line[1] = (slope + slope_step) / spread
            line[0] = level + level_step - line[1] * centre
            return
        part = min(1.0, radius / length)
        trial_level = level + part * level_step
        trial_slope = slope + part * slope_step
        trial = _newton_step(u, weights0, weights1, centre, spread, trial_level, trial_slope, fit_slope)
        if trial[0] <= loss * (1 + LOSS_ROUNDING):
            level = trial_level
            slope = trial_slope
            loss, level_step, slope_step = trial
            radius *= 2
        else:
            radius = part * length / 4


@inlined
def _centre_and_spread(u: Floats, weights0: Floats, weights1: Floats) -> tuple[float, float]:
    """The mean of u, and its mean absolute deviation; that is 0 exactly if u is constant."""
    total = 0.0
    shift = 0.0
    for i in range(len(u)):
        total += weights0[i] + weights1[i]
        shift += (weights0[i] + weights1[i]) * (u[i] - u[0])
    centre = u[0] + shift / total
    spread = 0.0
    for i in range(len(u)):
        spread += (weights0[i] + weights1[i]) * abs(u[i] - centre)
    return centre, spread / total


@inlined
def _newton_step(
    u: Floats,
    weights0: Floats,
    weights1: Floats,
    centre: float,
    spread: float,
    level: float,
    slope: float,
    fit_slope: bool,
) -> tuple[float, float, float]:
    """The log loss at a line, and the Newton step from it in the level and in the slope."""
    loss = 0.0
    score = 0.0  # Σ (y − σ)·(1, v)
    score_v = 0.0
    information = 1e-300  # Σ σ(1 − σ)·(1, v, v²)
    information_v = 0.0
    information_vv = 1e-300
    for i in range(len(u)):
        weight = weights0[i] + weights1[i]
        if weight < NEGLIGIBLE_WEIGHT:
            continue
        v = (u[i] - centre) / spread
        log_odds = level + slope * v
        odds_against = math.exp(-abs(log_odds))
        lesser = odds_against / (1 + odds_against)  # the probability of the less likely class
        wrong_side = weights0[i] if log_odds > 0 else weights1[i]
        loss += weight * math.log1p(odds_against) + wrong_side * abs(log_odds)
        residual = (
            math.copysign(1.0, log_odds) * (weight * lesser - wrong_side) if log_odds else weights1[i] - weight / 2
        )
        variance = weight * lesser * (1 - lesser)
        score += residual
        score_v += residual * v
        information += variance
        information_v += variance * v
        information_vv += variance * v * v
    if not fit_slope:
        return loss, score / information, 0.0
    mean_v = information_v / information
    slope_step = (score_v - mean_v * score) / max(information_vv - mean_v * information_v, 1e-12 * information_vv)
    return loss, score / information - mean_v * slope_step, slope_step
