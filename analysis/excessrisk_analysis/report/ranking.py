"""Which estimator is best in each scenario, and whether its lead is beyond the Monte Carlo error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from scipy import special

from excessrisk_analysis.fallbacks import format_percent
from excessrisk_analysis.records import MeasureRow, SummaryRow
from excessrisk_analysis.results import Results
from excessrisk_sim.measures.calibration import CalibrationSlope
from excessrisk_sim.measures.cv_error import CvError
from excessrisk_sim.measures.training_error import TrainingError
from excessrisk_sim.numerics.montecarlo import Estimate

FALSE_WINNER = 0.05  # the most probability, in one scenario, of a clear lead for an estimator that is not the best
MAX_UNDEFINED_PROPORTION = 0.01  # of an estimator's replicates; with more, a scenario has no ranking
ROUNDING = 1e-10  # relative; values this close are the same but for the arithmetic
NOT_RANKED = {TrainingError.key, CvError.key}  # they estimate the error, and the lowest estimate is not the best rule
# For a normal law, the standard error of the median is this times (q80 − q20)/√replicates.
MEDIAN_SE_FACTOR = math.sqrt(math.pi / 2) / (2 * float(special.ndtri(0.8)))


class Entry(NamedTuple):
    """One estimator in one scenario."""

    row: MeasureRow
    cell: SummaryRow


@dataclass(frozen=True)
class Ranking:
    best: Entry
    runner_up: Entry
    lead: Estimate  # over the runner-up
    tied: list[str]  # the other estimators that cannot be told from the best
    unjudged: list[str]  # and those over which its lead has no standard error

    @property
    def is_clear(self) -> bool:
        return not (self.tied or self.unjudged)


@dataclass(frozen=True)
class Scenario:
    """One case at one n."""

    case: int
    n: int
    entries: dict[str, Entry]  # by the estimator's name
    ranking: Ranking | None  # None unless there are two values to compare
    obstacle: str = ""  # why values that are there cannot be ranked


@dataclass(frozen=True)
class Standings:
    """One measure in every scenario."""

    name: str
    title: str
    better: str
    by_median: bool
    scenarios: list[Scenario]

    @property
    def average(self) -> str:
        return "median" if self.by_median else "mean"

    @property
    def is_slope(self) -> bool:
        return self.by_median and self.better == "nearer"

    def centre(self, row: MeasureRow) -> float:
        return row.q50 if self.by_median else row.mean

    def rankings(self) -> list[tuple[Scenario, Ranking]]:
        return [(scenario, scenario.ranking) for scenario in self.scenarios if scenario.ranking]


def standings(results: Results, measure: str) -> Standings:
    entries: dict[tuple[int, int], dict[str, Entry]] = {}
    for curve in results.curves:
        cells = {cell.n: cell for cell in curve.cells}
        for row in curve.measures.get(measure, []):
            entries.setdefault((curve.case, row.n), {})[curve.estimator] = Entry(row, cells[row.n])

    key = _key_of(results, measure)
    better = "neither" if key in NOT_RANKED else results.kind_of(measure).better
    title = title_of(results, measure)
    by_median = is_shown_by_median(key, [entry.row for rivals in entries.values() for entry in rivals.values()])
    table = Standings(measure, title, better, by_median, scenarios=[])
    for (case, n), rivals in sorted(entries.items()):
        obstacle = _find_obstacle(rivals, title) if better != "neither" and len(rivals) > 1 else ""
        ranking = None if obstacle else _Contest(results, table, case).rank(list(rivals.values()))
        table.scenarios.append(Scenario(case, n, rivals, ranking, obstacle))
    return table


def is_shown_by_median(key: str, rows: Iterable[MeasureRow]) -> bool:
    """Return whether a measure is described by its median, because in some cell its mean may not exist."""
    return key == CalibrationSlope.key or any(row.heavy_tailed for row in rows)


def _find_obstacle(entries: dict[str, Entry], title: str) -> str:
    """A mean over a selection of the draws, such as those that are not separated, can favour the worse rule."""
    for name, (row, cell) in entries.items():
        if cell.failed:
            return f"{name} failed in {format_percent(cell.failure_rate)} of its replicates"
        undefined_proportion = 1 - row.defined / row.replicates if row.replicates else 0.0
        # An estimator that is not meant to have the measure is only left out.
        is_left_out = not row.defined and not cell.fallback_draws > MAX_UNDEFINED_PROPORTION
        if row.replicates - row.defined > MAX_UNDEFINED_PROPORTION * row.replicates and not is_left_out:
            return f"the {title} of {name} is undefined in {format_percent(undefined_proportion)} of its replicates"
    return ""


def title_of(results: Results, measure: str) -> str:
    """A name that the user chose comes first, since it tells two measures of one kind apart."""
    return results.kind_of(measure).title if _key_of(results, measure) == measure else measure


def _key_of(results: Results, measure: str) -> str:
    """Which measure this is, whatever name the study gives it."""
    keys = (each.measure for case in results.record.cases for each in case.measures if each.name == measure)
    return next(keys, measure)


def critical_value(estimators: int, replicates: int) -> float:
    """The standard errors by which the best must lead. Any of the estimators might have come first (Bonferroni)."""
    return float(special.stdtrit(replicates - 1, 1 - FALSE_WINNER / estimators))


@dataclass(frozen=True)
class _Contest:
    results: Results
    measure: Standings
    case: int

    def rank(self, entries: list[Entry]) -> Ranking | None:
        known = [entry for entry in entries if not math.isnan(self._loss(entry.row))]
        if self.measure.better == "neither" or len(known) < 2:
            return None
        best, *others = sorted(known, key=lambda entry: self._loss(entry.row))
        if math.isinf(self._loss(best.row)):
            return None

        lead = self._lead(best, others[0])
        tied = []
        unjudged = []
        for other in others:
            critical = critical_value(len(known), min(best.row.defined, other.row.defined))
            gap = lead if other is others[0] else self._lead_over_later(best, other, critical)
            if _exceeds(gap, critical):
                continue
            if math.isnan(gap.se):
                unjudged.append(other.row.estimator)
            else:
                tied.append(other.row.estimator)
        return Ranking(best, others[0], lead, tied, unjudged)

    def _lead_over_later(self, best: Entry, other: Entry, critical: float) -> Estimate:
        """Pairing reads the replicates again, which is needless for a wide gap between means of the same draws."""
        unpaired = self._unpaired_lead(best, other)
        return unpaired if _have_same_draws(best, other) and _exceeds(unpaired, critical) else self._lead(best, other)

    def _loss(self, row: MeasureRow) -> float:
        centre = self.measure.centre(row)
        if self.measure.better == "nearer":
            return abs(centre - row.best)
        return -centre if self.measure.better == "higher" else centre

    def _direction(self, row: MeasureRow) -> float:
        """The change in the loss when the mean rises by 1."""
        if self.measure.better == "nearer":
            return math.copysign(1, row.mean - row.best)
        return -1 if self.measure.better == "higher" else 1

    def _lead(self, best: Entry, other: Entry) -> Estimate:
        unpaired = self._unpaired_lead(best, other)
        direction = self._direction(best.row)
        can_pair = not self.measure.by_median and direction == self._direction(other.row)
        if not (can_pair and 0 < unpaired.value < math.inf) or _is_one_rule(best) or _is_one_rule(other):
            return unpaired
        paired = self._difference(best.row, other.row)
        if math.isnan(paired.value):  # no draw has a value for both
            return Estimate(unpaired.value, math.nan)
        # The lead is that of the printed means. Draws without a value make the paired difference differ from it.
        return Estimate(unpaired.value, math.hypot(paired.se, unpaired.value - direction * paired.value))

    def _difference(self, first: MeasureRow, second: MeasureRow) -> Estimate:
        """The second mean less the first. The rows already have their differences from the baseline."""
        baseline = self.results.record.cases[self.case].curves[0].estimator
        if first.estimator == baseline:
            return Estimate(second.difference, second.difference_se)
        if second.estimator == baseline:
            return Estimate(-first.difference, first.difference_se)
        return self.results.difference(self.case, first.n, self.measure.name, first.estimator, second.estimator)

    def _unpaired_lead(self, best: Entry, other: Entry) -> Estimate:
        """With the largest standard error that any correlation could give it."""
        gap = self._loss(other.row) - self._loss(best.row)
        if gap <= ROUNDING * abs(self.measure.centre(best.row)):
            return Estimate(0.0, 0.0)
        return Estimate(gap, self._se(best) + self._se(other))

    def _se(self, entry: Entry) -> float:
        row = entry.row
        if _is_one_rule(entry):
            return 0.0
        if self.measure.by_median and math.isnan(row.q20):  # test-set noise, which is normal, makes up the spread
            return math.sqrt(math.pi / 2) * row.mean_se
        if self.measure.by_median:
            return MEDIAN_SE_FACTOR * (row.q80 - row.q20) / math.sqrt(row.defined) if row.defined > 1 else math.nan
        return row.mean_se


def _have_same_draws(first: Entry, second: Entry) -> bool:
    return all(entry.row.defined == entry.row.replicates for entry in (first, second))


def _is_one_rule(entry: Entry) -> bool:
    """Whether every draw gave the same fallback rule, as QDA's do with too few rows. It is ranked as that rule."""
    return entry.cell.fallback_draws == 1 and entry.row.sd <= ROUNDING * abs(entry.row.mean)


def _exceeds(lead: Estimate, critical: float) -> bool:
    if lead.value == math.inf:
        return True
    return lead.value > (0 if lead.se == 0 else critical * lead.se)
