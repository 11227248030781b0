"""Means with standard errors, control variates, and when to stop, in memory that does not grow with the replicates.

Control coefficients are cross-fitted: each replicate is adjusted with coefficients from the other folds. The estimate
is therefore unbiased, and its standard error pays for a control that does not help.
"""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from excessrisk_sim.numerics import unmet
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.unmet import RareEvent

Columns = Mapping[str, Any]
View = Callable[[Iterable[Columns]], Iterator[Columns]]
Stop = Literal["replicates", "precision", "cap", "near_zero", "failed"]

FOLDS = 8
FEWEST_FOR_CONTROLS = 64
MIN_COUNT_FOR_SKEWNESS = 10
CONTROL_TOLERANCE = 5  # standard errors between a control's sample mean and its claimed mean
NEGLIGIBLE_ALLOWANCE = 0.02  # of a standard error
NEGLIGIBLE_BIAS = 0.05  # of a standard error
# A standard error is widened by 1 + |skewness|/√R·(SKEW_WEIGHT + FEW/R) at R replicates. What controls leave can be
# as skewed as a squared chi-square, and so more replicates count as few.
SKEW_WEIGHT = 0.45
FEW_PLAIN = 100
FEW_CONTROLLED = 400

FIRST_ROUND = 2000
NEAR_ZERO_AFTER = 100_000
ROUNDING = 1e-15  # of a risk


class Estimate(NamedTuple):
    value: float
    se: float

    def times(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, self.se * abs(factor))


UNKNOWN = Estimate(math.nan, math.nan)


class Degenerate(NamedTuple):
    """Draws with these statuses, whose probability and whose part of E[ℰ] are known exactly."""

    statuses: list[int]
    chance: float
    part: float

    def accounted_for(self, chunks: Iterable[Columns], filler: float) -> Iterator[Columns]:
        """The same replicates with the same expected mean, whether or not such draws happen to be among them."""
        for chunk in chunks:
            excess = np.where(np.isin(chunk["status"], self.statuses), filler, chunk["excess"])
            yield {**chunk, "excess": excess + (self.part - self.chance * filler)}

    def as_rare_event(self) -> RareEvent:
        return RareEvent("a class too small to fit", self.chance, self.part / self.chance, {})


@dataclass(frozen=True)
class Known:
    """What is known of a cell apart from its replicates."""

    bayes_risk: float
    trivial_risk: float  # of always predicting the better class
    baseline: float = 0.0  # means are of ℰ minus this
    control_means: Mapping[str, float] = field(default_factory=dict)
    degenerate: Degenerate | None = None
    rare_events: Sequence[RareEvent] = ()

    def for_successes(self) -> Known:
        """Return what still holds among the fits that succeeded. The known means are over all draws."""
        return replace(self, control_means={}, degenerate=None)


class Tally:
    """Power sums about the first value seen, so that a large common part costs no digits."""

    def __init__(self) -> None:
        self.count = 0
        self._origin = 0.0
        self._unit = 1.0  # keeps fourth powers within the range of a double
        self._sums = np.zeros(4)

    def add(self, values: Floats) -> None:
        if not self.count and len(values):
            self._origin = float(values[0])
            exponent = math.frexp(np.abs(values).max())[1] // 32 * 32 + 32
            self._unit = math.ldexp(1.0, min(exponent, sys.float_info.max_exp - 1))
        shifted = (values - self._origin) / self._unit
        squares = shifted * shifted
        self.count += len(values)
        self._sums += shifted.sum(), shifted @ shifted, squares @ shifted, squares @ squares

    @property
    def estimate(self) -> Estimate:
        if not self.count:
            return UNKNOWN
        first, second = self._sums[:2] / self.count
        se = math.sqrt(max(second - first**2, 0) / (self.count - 1)) if self.count > 1 else math.nan
        return Estimate(self._origin + self._unit * float(first), self._unit * se)

    def _skewness_and_kurtosis(self) -> tuple[float, float]:
        m1, m2, m3, m4 = map(float, self._sums / max(self.count, 1))
        variance = m2 - m1**2
        if not (variance > 0 and variance**2 > 0):
            return 0.0, 0.0
        third = m3 - 3 * m1 * m2 + 2 * m1**3
        fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
        return third / variance**1.5, fourth / variance**2

    @property
    def concentration(self) -> float:
        """Kurtosis over count: near 1 when a single value makes up the variance, near 0 when many share it."""
        return self._skewness_and_kurtosis()[1] / max(self.count, 1)

    def skew_widening(self, controlled: bool) -> float:
        skewness_of_mean = abs(self._skewness_and_kurtosis()[0]) / math.sqrt(self.count)
        few = FEW_CONTROLLED if controlled else FEW_PLAIN
        return 1 + skewness_of_mean * (SKEW_WEIGHT + few / max(self.count, FEWEST_FOR_CONTROLS))


@dataclass(frozen=True)
class Average:
    """The mean of `excess` minus a baseline. A standard error is NaN where the tail is too heavy for an honest one."""

    plain: Estimate
    best: Estimate
    concentration: float
    count: int
    baseline: float
    view: View  # what was done to the replicates first
    tail_index: float = 0.0  # 0 where the tail is well explored
    widening: float = 1.0  # the factor on a standard error for that tail
    allowance: float = 0.0  # for rare events, in the standard error of `best`
    unmet: str = ""  # the rare event that adds most to the standard error of `best`, if it is most of that error
    controls: Mapping[str, float] = field(default_factory=dict)  # those in use, with their means
    coefficients: Floats = field(default_factory=partial(np.empty, (FOLDS, 0)))  # a row for each fold
    rejected: tuple[str, ...] = ()  # controls whose sample mean contradicts their claimed mean
    explained: float = math.nan  # the share of the variance that the controls, rejected or not, account for

    def terms(self, chunks: Iterable[Columns]) -> Iterator[Floats]:
        """The values whose plain mean is `best`."""
        for chunk in self.view(chunks):
            values = chunk["excess"] - self.baseline
            for fold, coefficients in zip(_folds(len(values)), self.coefficients, strict=True):
                for (name, mean), coefficient in zip(self.controls.items(), coefficients, strict=True):
                    values[fold] -= coefficient * (chunk[name][fold] - mean)
            yield values

    def cost_of(self, event: RareEvent, mean: float) -> float:
        """How far the event's terms lie from their mean. Controls may add to that, but are not trusted to remove it."""
        cost = event.excess - self.baseline - mean
        if not event.controls:
            return abs(cost)
        offsets = [event.controls[name] - known for name, known in self.controls.items()]
        return max(abs(cost), abs(cost - float(self.coefficients.mean(axis=0) @ offsets)))


def _folds(length: int) -> list[slice]:
    return [slice(length * fold // FOLDS, length * (fold + 1) // FOLDS) for fold in range(FOLDS)]


def average(chunks: Iterable[Columns], known: Known) -> Average:
    """`chunks` is read several times. `best` is the plain mean unless controls or known draws improve on it."""
    degenerate = known.degenerate
    if degenerate is None:
        return _controlled(chunks, iter, known)
    # A degenerate draw can cost a million times the usual excess, so it moves the mean even if it is too rare to meet.
    result = _controlled(chunks, iter, replace(known, rare_events=[*known.rare_events, degenerate.as_rare_event()]))
    first = next(iter(chunks))
    ordinary = first["excess"][~np.isin(first["status"], degenerate.statuses)]
    negligible = len(ordinary) == len(first["excess"]) and degenerate.part <= NEGLIGIBLE_BIAS * result.best.se
    if negligible or result.count < FEWEST_FOR_CONTROLS:
        return result
    view = partial(degenerate.accounted_for, filler=float(ordinary.mean()))
    return replace(_controlled(chunks, view, known), plain=result.plain)


def _controlled(chunks: Iterable[Columns], view: View, known: Known) -> Average:
    tally, grams = _sums(view(chunks), known)
    raw = tally.estimate
    plain = Average(raw, raw, tally.concentration, tally.count, known.baseline, view)
    if tally.concentration > unmet.EXPLORED:
        risks = (known.bayes_risk + chunk["excess"] for chunk in view(chunks))
        index = unmet.tail_index(risks, tally.count, known.trivial_risk)
        plain = replace(plain, tail_index=index, widening=unmet.tail_widening(index, tally.concentration))
    plain = _with_honest_error(plain, tally, known.rare_events)
    plain = replace(plain, plain=plain.best)
    if not known.control_means or tally.count < FEWEST_FOR_CONTROLS or not raw.se > 0 or not np.isfinite(grams).all():
        return plain

    adjusted = _with_controls(plain, grams, known.control_means)
    plain = replace(plain, rejected=adjusted.rejected, explained=adjusted.explained)
    terms = Tally()
    for values in adjusted.terms(chunks):
        terms.add(values)
    adjusted = _with_honest_error(adjusted, terms, known.rare_events)
    helps = terms.estimate.se * terms.skew_widening(controlled=True) < raw.se
    return adjusted if helps and adjusted.best.se <= plain.best.se else plain


def _sums(chunks: Iterable[Columns], known: Known) -> tuple[Tally, Floats]:
    """The tally of ℰ − baseline, and in each fold the cross products of (1, the centred controls, ℰ − baseline)."""
    tally = Tally()
    size = len(known.control_means) + 2
    grams = np.zeros((FOLDS, size, size))
    for chunk in chunks:
        values = chunk["excess"] - known.baseline
        tally.add(values)
        if known.control_means:
            table = np.empty((size, len(values)))
            table[0] = 1
            for row, (name, mean) in enumerate(known.control_means.items(), 1):
                np.subtract(chunk[name], mean, out=table[row])
            table[-1] = values
            grams += [table[:, fold] @ table[:, fold].T for fold in _folds(len(values))]
    return tally, grams


def _with_controls(plain: Average, grams: Floats, control_means: Mapping[str, float]) -> Average:
    """With the controls that vary and agree with their claimed means, and their coefficients."""
    total = grams.sum(axis=0)
    cov = _covariance(total)
    offsets = total[0, 1:-1] / plain.count
    variances = cov.diagonal()[:-1]
    varying = variances > 1e-20 * cov[-1, -1]
    sound = varying & (offsets**2 <= CONTROL_TOLERANCE**2 * variances / plain.count)
    other_folds = total - grams  # each fold is adjusted with coefficients fitted without it
    return replace(
        plain,
        controls={name: control_means[name] for name, use in zip(control_means, sound, strict=True) if use},
        coefficients=_regression(_covariance(other_folds), sound),
        rejected=tuple(name for name, rejected in zip(control_means, varying & ~sound, strict=True) if rejected),
        explained=float(_regression(cov, varying) @ cov[:-1, -1][varying] / cov[-1, -1]),
    )


def _with_honest_error(result: Average, terms: Tally, events: Sequence[RareEvent]) -> Average:
    """With the mean of `terms` as `best`, and a standard error that allows for skewness, the tail and rare events."""
    mean, se = terms.estimate
    chances = [event.chance for event in events]
    costs = [result.cost_of(event, mean) for event in events]
    allowance = unmet.rare_event_allowance(chances, costs, max(terms.count, 1))
    if allowance <= NEGLIGIBLE_ALLOWANCE * se:
        allowance = 0.0
    is_skewed = terms.concentration > unmet.EXPLORED and terms.count >= MIN_COUNT_FOR_SKEWNESS
    if result.controls or allowance or is_skewed or result.widening != 1:
        se *= terms.skew_widening(bool(result.controls)) * result.widening
    largest = ""
    if allowance > se:
        parts = np.minimum(chances, unmet.UNMET_EVENTS / terms.count) * costs
        largest = events[int(parts.argmax())].name
    best = Estimate(mean, math.hypot(se, allowance))
    return replace(result, best=best, concentration=terms.concentration, allowance=allowance, unmet=largest)


def _covariance(gram: Floats) -> Floats:
    """From the cross products of (1, controls, response), stacked or not."""
    moments = gram / gram[..., :1, :1]
    return moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:]


def _regression(cov: Floats, use: Any) -> Floats:
    """The coefficients of the response, which comes last, on the controls in use."""
    index = np.flatnonzero(use)
    inner = cov[..., index[:, None], index]
    unit = np.sqrt(np.diagonal(inner, axis1=-2, axis2=-1).clip(1e-300))[..., None]
    correlation = inner / unit / unit.mT + 1e-12 * np.eye(len(index))
    return np.asarray(np.linalg.solve(correlation, cov[..., index, -1:] / unit) / unit)[..., 0]


def correlation_of_means(first: Average, second: Average, chunks: tuple[Iterable[Columns], Iterable[Columns]]) -> float:
    """Between two `best` estimates whose replicates pair up as far as the shorter run goes."""
    sums = np.zeros(3)
    for left, right in zip(first.terms(chunks[0]), second.terms(chunks[1]), strict=False):
        length = min(len(left), len(right))
        left = left[:length] - first.best.value
        right = right[:length] - second.best.value
        sums += left @ right, left @ left, right @ right
    overlap = math.sqrt(min(first.count, second.count) / max(first.count, second.count))
    scale = math.sqrt(sums[1]) * math.sqrt(sums[2])
    return float(overlap * sums[0] / scale) if scale > 0 else 0.0


def next_count(result: Average, precision: float, cap: int) -> int | Stop:
    """How many replicates a cell should have next, or why it has enough."""
    count = result.count
    value, se = result.best
    goal = precision * abs(value)
    # The standard error is believed once about a hundred replicates share the variance, or if it has room to spare.
    settled = result.concentration <= unmet.EXPLORED
    if 0 < se <= (goal if settled else goal / 10):
        return "precision"
    if count >= cap:
        return "cap"
    if settled and count >= NEAR_ZERO_AFTER and (se == 0 or abs(value) <= 3 * se):
        return "near_zero" if abs(value) <= max(3 * se, ROUNDING) else "precision"
    # Aim a tenth beyond the goal, and grow at most tenfold in a round.
    growth = 1.1 * (se / goal) ** 2 if 0 < se < 10 * goal else 10
    growth = min(max(growth, 1.2 if settled else 2), 10)
    return min(cap, math.ceil(growth * count / 1000) * 1000)
