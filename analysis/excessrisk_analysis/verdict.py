"""Whether a simulated curve bears out its prediction.

A curve that is still moving can refute nothing. It must be flat over a wide range of n, free of fallback rules and
dominant replicates, follow its own linearisation, and stay away from the prediction however slowly it may converge.
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_analysis import fallbacks, trend
from excessrisk_analysis.records import SummaryRow, VerdictRow
from excessrisk_analysis.wording import sizes_in_words, with_error
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate

TOO_SMALL = "n is too small"
TOO_FEW = "too few replicates"
FITS_FAILED = "Some fits failed, so the means are over a selection of the draws and give no verdict."

TOLERANCE = 0.02  # how far the limit may lie from the prediction, relative to the prediction
CONFIRMING_SES = 2  # standard errors that a limit must have to spare within the tolerance
REFUTING_SES = 3  # and beyond it; more, since a false refutation is the worse mistake
NOISE_SES = 2  # standard errors by which noise alone may move a point
NOTABLE_NOISE = 0.25  # of the tolerance; with less noise, more replicates would not change the verdict
SETTLED = 0.05  # how far the largest n may lie from the limit; the rest of the window may lie twice as far
SPAN = 3  # the least ratio of largest to smallest n from which a limit is judged
WINDOW = 10  # the ratio of sizes that it is judged from, where there are enough
FALLBACK_SHARE = 0.01  # of a mean; with more, the curve is not yet the estimator's own
USUAL_POWER = 1.0  # a regular curve approaches its limit like 1/n
SLOW_POWER = 0.5  # and a slow one like 1/√n
# The share of the variance that the linearisation must explain before a curve counts as asymptotic.
EXPLAINED = 0.9
EXPLAINED_WITH_FLOOR = 0.98  # there the linear term alone explains most of it
EXACT_ROUNDING = 1e-12  # lets an exact value agree with a prediction of 0
ZERO_SCALED_EXCESS = 1e-9  # n times the rounding error of a risk
SMALLEST_GAP_SHOWN = 0.001
LARGEST_GAP_SHOWN = 2  # beyond 200%, a percentage is hard to read


class Judgement(NamedTuple):
    verdict: str
    reason: str
    limit: Estimate = UNKNOWN  # only where the curve shows one


def judge(
    rows: list[SummaryRow],
    no_prediction: str,
    exact: bool,
    is_asymptotic: bool | None = None,
    predicted_se: float = 0.0,
) -> VerdictRow:
    """Judge one estimator's summary rows, in order of n.

    `no_prediction` is the reason why the theory gives none, or empty. `exact` says that the rows come from a known law.
    `is_asymptotic` is by default whether the linearisation explains the fits at the largest n.
    `predicted_se` is the numerical error of the prediction.
    """
    window = window_of(rows)
    if is_asymptotic is None:
        is_asymptotic = rows[-1].explained >= (EXPLAINED_WITH_FLOOR if rows[-1].floor else EXPLAINED)
    decay = UNKNOWN if any(row.failed for row in rows) else trend.decay_rate(window)
    if no_prediction:
        judgement = _without_prediction(rows, no_prediction, UNKNOWN if exact else decay)
    else:
        judgement = _with_prediction(rows, window, exact, is_asymptotic, predicted_se)
    return VerdictRow(
        estimator=rows[0].estimator,
        predicted=rows[0].predicted,
        limit=judgement.limit.value,
        limit_se=judgement.limit.se,
        verdict=judgement.verdict,
        reason=judgement.reason,
        decay_rate=decay.value,
        decay_rate_se=decay.se,
        predicted_se=math.nan if math.isnan(rows[0].predicted) else predicted_se,
    )


def window_of(rows: list[SummaryRow]) -> list[SummaryRow]:
    """Of the sizes that have a standard error, those near the largest, and more if those span too little."""
    rows = [row for row in rows if math.isfinite(row.scaled_excess_se)]
    window = [row for row in rows if WINDOW * row.n >= rows[-1].n]
    while len(window) < len(rows) and not _spans_enough(window):
        window = rows[-len(window) - 1 :]
    return window


def _spans_enough(rows: list[SummaryRow]) -> bool:
    return bool(rows) and SPAN * rows[0].n <= rows[-1].n


def _without_prediction(rows: list[SummaryRow], reason: str, decay: Estimate) -> Judgement:
    sentences = [reason]
    if any(row.failed for row in rows):
        sentences.insert(0, FITS_FAILED)
    elif not math.isnan(decay.value):
        sentences.append(observed_decay(rows, decay))
    return Judgement("no_prediction", " ".join(sentences))


def observed_decay(rows: list[SummaryRow], decay: Estimate) -> str:
    subject = "The mean excess risk above the floor" if rows[0].floor > 0 else "The mean excess risk"
    return f"{subject} was observed to go like n^({with_error(*decay)})."


def _with_prediction(
    rows: list[SummaryRow], window: list[SummaryRow], exact: bool, is_asymptotic: bool, predicted_se: float
) -> Judgement:
    if any(row.failed for row in rows):
        return Judgement("inconclusive", FITS_FAILED)
    if not all(row.complete for row in rows):
        return Judgement("inconclusive", "The run is partial; run the study again to finish it.")
    if exact:
        return _from_exact_value(window[-1])
    if rows[-1].predicted == 0 and all(abs(row.scaled_excess) < ZERO_SCALED_EXCESS for row in rows):
        reason = _naming_fallbacks("The excess risk is 0, as predicted", rows)
        return Judgement("confirmed", reason, Estimate(0.0, 0.0))
    obstacle = _why_no_limit(rows, window)
    if obstacle:
        return Judgement("inconclusive", obstacle)
    return _from_limit(window, is_asymptotic, predicted_se)


def _from_exact_value(row: SummaryRow) -> Judgement:
    value = row.scaled_excess
    within = abs(value - row.predicted) <= TOLERANCE * abs(row.predicted) + EXACT_ROUNDING
    reason = f"The exact value at every n is {value:.4g}, {_against(value, row.predicted)}."
    return Judgement("confirmed" if within else "refuted", reason, Estimate(value, 0.0))


def _why_no_limit(rows: list[SummaryRow], window: list[SummaryRow]) -> str:
    """Why the cells make no curve from which a limit could be read; empty if they do."""
    last = rows[-1]
    if fallbacks.dominant(last):
        return f"{TOO_SMALL}: even at n = {last.n:,}, {fallbacks.remark(last)}."
    if not _spans_enough(rows):
        return f"The range of n is too small to show a limit: it must span a factor of {SPAN}."
    if last.replicates == 1:
        return f"There are {TOO_FEW} for a standard error."
    if last.lacks_error or not _spans_enough(window):
        sizes = sizes_in_words([row.n for row in rows if row.lacks_error])
        return f"{TOO_SMALL}: there is no standard error at n = {sizes}."
    return ""


class _Evidence:
    """What the cells of the window say of the limit."""

    def __init__(self, window: list[SummaryRow], predicted_se: float) -> None:
        self.last = window[-1]
        self.predicted = self.last.predicted
        self.predicted_se = predicted_se
        self.points = trend.Points.of(window)
        self.at_largest_n = Estimate(self.points.values[-1], self.points.se[-1])
        self.line = trend.extrapolate(self.points, USUAL_POWER)
        self.limit = self.line.intercept
        self.gap = abs(self.limit.value - self.predicted)
        self.allowed_gap = TOLERANCE * abs(self.predicted)
        self.drift = np.abs(self.points.values - self.limit.value)
        self.allowed_drift = SETTLED * abs(self.limit.value)
        self.heavy_tailed = any(row.heavy_tailed for row in window)
        self.fallback_sizes = [row.n for row in window if row.fallback_share > FALLBACK_SHARE]

    def confirms(self) -> bool:
        close = self.gap + CONFIRMING_SES * self._gap_se(self.limit) <= self.allowed_gap
        return close and self._has_settled()

    def refutes(self) -> bool:
        flat = self._has_settled() and self.drift.max() <= 2 * self.allowed_drift
        return flat and self._is_regular() and self._stays_away()

    def is_steady(self) -> bool:
        """Whether the curve is the estimator's own, a line in 1/n, and near its limit but for noise."""
        noise = NOISE_SES * math.hypot(self.limit.se, self.at_largest_n.se)
        size = max(abs(self.limit.value), abs(self.predicted))
        moving = self.drift[-1] - noise > SETTLED * size
        return not (moving or self.line.misfits or self.fallback_sizes)

    def shows_limit(self) -> bool:
        impossible = self.last.floor == 0 and self.limit.value < 0
        return self.is_steady() and not impossible

    def needs_replicates(self) -> bool:
        """More replicates mend only noise: not a curve that is moving or bent, or whose limit is clearly elsewhere."""
        noisy = NOISE_SES * self.limit.se >= NOTABLE_NOISE * self.allowed_gap
        may_agree = self.gap - REFUTING_SES * self._gap_se(self.limit) <= self.allowed_gap
        return self.predicted != 0 and noisy and may_agree and self.is_near_prediction() and self.is_steady()

    def is_near_prediction(self) -> bool:
        """Whether the largest n may be as near to the prediction as a confirmation requires."""
        distance = abs(self.at_largest_n.value - self.predicted) - REFUTING_SES * self._gap_se(self.at_largest_n)
        return distance <= (TOLERANCE + SETTLED) * abs(self.predicted)

    def _gap_se(self, limit: Estimate) -> float:
        return math.hypot(limit.se, self.predicted_se)

    def _has_settled(self) -> bool:
        return bool(self.drift[-1] <= self.allowed_drift)

    def _is_regular(self) -> bool:
        return not self.heavy_tailed and not self.fallback_sizes

    def _stays_away(self) -> bool:
        """Whether the limit misses the prediction on one side, be the convergence usual, slow or already over."""
        side = math.copysign(1, self.limit.value - self.predicted)
        slow_limit = trend.extrapolate(self.points, SLOW_POWER).intercept
        return all(
            side * (limit.value - self.predicted) - REFUTING_SES * self._gap_se(limit) > self.allowed_gap
            for limit in (self.limit, slow_limit, self.at_largest_n)
        )


def _from_limit(window: list[SummaryRow], is_asymptotic: bool, predicted_se: float) -> Judgement:
    evidence = _Evidence(window, predicted_se)
    limit = evidence.limit
    finding = f"The curve tends to {with_error(*limit)}, {_against(limit.value, evidence.predicted)}"
    if evidence.confirms():
        return Judgement("confirmed", _naming_fallbacks(finding, window), limit)
    if is_asymptotic and evidence.refutes():
        return Judgement("refuted", _naming_fallbacks(f"{finding}, and has settled there", window), limit)
    # Far from the prediction and before the asymptotic range, a flat stretch is only a turning point of the curve.
    has_limit = evidence.shows_limit() and (is_asymptotic or evidence.is_near_prediction())
    return Judgement("inconclusive", _why_inconclusive(evidence), limit if has_limit else UNKNOWN)


def _why_inconclusive(evidence: _Evidence) -> str:
    where = f"n = {evidence.last.n:,} the curve is {_against(evidence.at_largest_n.value, evidence.predicted)}"
    if evidence.needs_replicates():
        reason = f"At {where}, but there are {TOO_FEW} to place its limit within {TOLERANCE:.0%}"
    else:
        reason = f"{TOO_SMALL}: at {where} and has not settled"
    if evidence.last.is_outside_expansion:
        reason += "; floor + C/n is negative, so the expansion does not apply at this n"
    reason += _fallback_clause(evidence.fallback_sizes)
    if evidence.heavy_tailed:
        reason += "; its mean rests on a few large replicates"
    return f"{reason}."


def _naming_fallbacks(finding: str, judged: list[SummaryRow]) -> str:
    """The reason for a firm verdict, which must not hide that some of its cells are not the estimator's alone."""
    sizes = [row.n for row in judged if row.fallback_share > FALLBACK_SHARE or fallbacks.notable(row)]
    return f"{finding}{_fallback_clause(sizes)}."


def _fallback_clause(sizes: list[int]) -> str:
    return f"; fallback rules play a part at n = {sizes_in_words(sizes)}" if sizes else ""


def _against(value: float, predicted: float) -> str:
    if predicted == 0:
        return "not at the predicted 0" if value else "0, as predicted"
    gap = abs(value / predicted - 1)
    if gap < SMALLEST_GAP_SHOWN:
        return f"within {SMALLEST_GAP_SHOWN:.1%} of the predicted {predicted:.4g}"
    distance = f"{gap:.1%}" if gap < LARGEST_GAP_SHOWN else "far"
    side = "above" if value > predicted else "below"
    return f"{distance} {side} the predicted {predicted:.4g}"
