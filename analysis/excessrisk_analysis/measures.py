"""From a cell's replicates to its rows of `measures.csv`."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from excessrisk_analysis import efficiency
from excessrisk_analysis.columns import RISK, MeasureColumn, OwnKind, asked_columns, reported_columns
from excessrisk_analysis.measure_means import Mean, Shift, count_causes, defined
from excessrisk_analysis.quantiles import Quantiles
from excessrisk_analysis.records import MEASURE_LEVELS, MeasureRow
from excessrisk_analysis.spread import Spread, compute_spread
from excessrisk_analysis.summary import CellSummary, format_failures
from excessrisk_sim.measures.auc import Auc
from excessrisk_sim.measures.coefficient_error import CoefficientError
from excessrisk_sim.measures.log_loss import LogLoss
from excessrisk_sim.measures.rates import RateMeasure
from excessrisk_sim.measures.undefined import EXPLANATIONS, UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate
from excessrisk_sim.numerics.unmet import HEAVIEST_TAIL
from excessrisk_sim.run.experiment import COEFFICIENT_TAIL

CONSTANT_RULE = "a constant rule"  # the name of that kind of rare sample
UNMET_SPREAD = 2  # times the spread that the replicates show; a known law with more has a part that they missed
MIN_EXPECTED_OCCURRENCES = 0.01  # of class sizes with an infinite mean, in a cell; with fewer, no such run meets one

UNOBSERVED_CHANGE_RATE = 1.5  # over the replicates; twice this is the rule of three's 95% bound

INFINITE_MEAN = "The mean is infinite, because some samples are nearly singular or nearly separated. Use the median."
HEAVY_TAIL = "The tail is too heavy for a standard error of the mean. Use the median."


class CellMeasures:
    """Fills in the `rows` of one cell, by the name of the measure, in one pass over its replicates."""

    def __init__(self, summary: CellSummary) -> None:
        self.summary = summary
        asked = asked_columns(summary.case)
        own = reported_columns(summary.stored_names)
        self.columns = {column.name: column for column in asked + own}
        self.rows = {name: self.empty_row(name, column.best) for name, column in self.columns.items()}
        self._shifts: dict[str, dict[str, Shift]] = {}
        if summary.spread is None:  # every fit failed, or nothing is stored yet
            return
        # Where each replicate has its own Bayes risk, the risk varies by more than the excess does.
        has_own_spread = summary.case.has_replicate_bayes_risks
        self._put_others([column for column in self.columns.values() if has_own_spread or not column.is_risk])
        for column in self.columns.values():
            row = self.rows[column.name]
            if column.is_risk:
                row.defined = summary.success_count
                row.mean = summary.row.mean_risk
                row.mean_se = summary.row.mean_risk_se
                if not has_own_spread:
                    _put_spread(row, summary.spread, offset=summary.case.origin)
            if summary.failure:
                _add_note(row, format_failures(summary.row))
        summary.row.sd_risk = self.rows[RISK].sd

    def empty_row(self, name: str, best: float = math.nan) -> MeasureRow:
        cell = self.summary.row
        return MeasureRow(
            estimator=cell.estimator,
            n=cell.n,
            measure=name,
            replicates=cell.replicates,
            best=best,
            failure_rate=cell.failure_rate,
        )

    def _put_others(self, columns: list[MeasureColumn]) -> None:
        if not columns:
            return
        means = {column.name: Mean(column.is_bounded) for column in columns}
        quantiles = {column.name: Quantiles(MEASURE_LEVELS) for column in columns}
        causes = {column.name: Counter[UndefinedCause]() for column in columns}
        for chunk in self.summary.chunks:
            for column in columns:
                causes[column.name].update(count_causes(chunk, column.stored_as))
                values = defined(column.values(chunk))
                means[column.name].add(values)
                quantiles[column.name].add(values)
        for column in columns:
            mean = means[column.name]
            at_levels = quantiles[column.name].values(partial(self._defined_chunks, column))
            observed = dict(zip(MEASURE_LEVELS, at_levels, strict=True))
            summary = self.summary
            spread = compute_spread(
                summary.chunks, column.stored_as, mean.sd**2, observed, mean.count, summary.case, summary.cell
            )
            _put_spread(self.rows[column.name], spread)
            self._put_mean(column, mean)
            self._note_undefined(self.rows[column.name], causes[column.name])

    def _note_undefined(self, row: MeasureRow, causes: Counter[UndefinedCause]) -> None:
        undefined_count = self.summary.success_count - row.defined
        if undefined_count:
            because = f", because {EXPLANATIONS[causes.most_common(1)[0][0]]}" if causes else ""
            _add_note(row, f"It is undefined in {undefined_count:,} of {row.replicates:,} replicates{because}.")

    def _defined_chunks(self, column: MeasureColumn) -> Iterator[Floats]:
        return (defined(column.values(chunk)) for chunk in self.summary.chunks)

    def _put_mean(self, column: MeasureColumn, mean: Mean) -> None:
        self._shifts[column.name] = self._rare_shifts(column, mean.value)
        estimate = mean.estimate(self._shifts[column.name])
        row = self.rows[column.name]
        row.defined = mean.count
        row.mean = estimate.value
        if self._has_infinite_mean(column) and mean.count:
            row.mean = math.inf
            row.sd = math.nan
            row.heavy_tailed = True
            _add_note(row, INFINITE_MEAN)
        elif not self._says_nothing_of_error(mean):
            row.mean_se = math.hypot(estimate.se, column.shared_error)
            if isinstance(column.kind, OwnKind) and mean.sd == 0 and mean.value in (0, 1):  # it may be an indicator
                row.mean_se = math.hypot(row.mean_se, UNOBSERVED_CHANGE_RATE / mean.count)
            row.heavy_tailed = math.isnan(mean.tail_widening)
            if row.heavy_tailed:
                _add_note(row, HEAVY_TAIL)

    def _has_infinite_mean(self, column: MeasureColumn) -> bool:
        if column.kind is CoefficientError and (self.summary.stored.note(COEFFICIENT_TAIL) or 0) > HEAVIEST_TAIL:
            return True
        expected_count = self.summary.cell.infinite_mean_probability * self.summary.row.replicates
        return column.kind in (LogLoss, CoefficientError) and expected_count >= MIN_EXPECTED_OCCURRENCES

    def _rare_shifts(self, column: MeasureColumn, mean: float) -> dict[str, Shift]:
        shifts = {}
        for event in self.summary.rare_events:
            if column.stored_as in event.measures:
                shifts[event.name] = Shift(event.chance, event.measures[column.stored_as] - mean)
        degenerate = self.summary.cell.degenerate
        if degenerate and column.kind is Auc:
            shifts[CONSTANT_RULE] = Shift(degenerate.chance, 0.5 - mean)
        elif degenerate and isinstance(column.kind, type) and issubclass(column.kind, RateMeasure):
            farther_end = 0.0 if mean > 0.5 else 1.0
            shifts[CONSTANT_RULE] = Shift(degenerate.chance, farther_end - mean)
        return shifts

    def _says_nothing_of_error(self, mean: Mean) -> bool:
        """The replicates are all one fallback rule, or have missed a rare error that the rule is known to make."""
        summary = self.summary
        if summary.cell.exact:
            return summary.cell.exact["sd"] > UNMET_SPREAD * summary.observed_sd
        return mean.sd == 0 and summary.row.fallback_draws == 1

    def put_differences(self, first: CellMeasures, in_risk: Estimate) -> None:
        """`in_risk` comes from the comparison of efficiency, which has made the pass over the replicates for it."""
        others = [name for name, column in self.columns.items() if not column.is_risk]
        found = self.differences_from(first, others)
        for name, row in self.rows.items():
            row.difference, row.difference_se = found.get(name, in_risk)

    def differences_from(self, first: CellMeasures, names: list[str]) -> dict[str, Estimate]:
        """This cell's mean less the first's, on the draws where both have a value. Their shared error cancels."""
        found = dict.fromkeys(names, UNKNOWN)
        if (
            self.summary.average is None
            or first.summary.average is None
            or self.summary.failure
            or first.summary.failure
        ):
            return found
        shared = [name for name in names if name in self.columns and name in first.columns]
        risks = [name for name in shared if self.columns[name].is_risk]
        if risks:
            found |= dict.fromkeys(risks, efficiency.difference(first.summary, self.summary))
        others = [name for name in shared if name not in risks]
        for name, mean in self._paired_means(first, others).items():
            value, se = mean.estimate(_shifts_of_difference(first._shifts[name], self._shifts[name]))
            rows = (first.rows[name], self.rows[name])
            if rows[0].replicates != rows[1].replicates and mean.count > 1:
                value, se = _extend_difference(Estimate(value, se), *rows)
            if any(row.heavy_tailed and math.isinf(row.mean) for row in rows):
                value = rows[1].mean - rows[0].mean
            lacks_error = any(math.isnan(row.mean_se) for row in rows)
            found[name] = Estimate(value, math.nan if lacks_error else se)
        return found

    def _paired_means(self, first: CellMeasures, names: list[str]) -> dict[str, Mean]:
        if not names:
            return {}
        means = {name: Mean(self.columns[name].is_bounded) for name in names}
        for first_chunk, chunk in zip(first.summary.stored, self.summary.stored, strict=False):
            length = min(len(first_chunk["status"]), len(chunk["status"]))
            for name, mean in means.items():
                column = self.columns[name]
                mean.add(_paired(column.values(first_chunk)[:length], column.values(chunk)[:length]))
        return means


def _put_spread(row: MeasureRow, spread: Spread, offset: float = 0.0) -> None:
    row.sd = spread.sd
    row.put_quantiles([offset + spread.quantiles[level] for level in MEASURE_LEVELS])
    row.integration_noise = spread.noise.ratio
    row.required_points = spread.required_points
    _add_note(row, spread.note)


def _add_note(row: MeasureRow, sentence: str) -> None:
    row.note = f"{row.note} {sentence}".strip()


def _extend_difference(paired: Estimate, first: MeasureRow, second: MeasureRow) -> Estimate:
    """Return the difference of two means, of which one also has replicates that the other lacks."""
    shorter, longer = sorted([first, second], key=lambda row: row.replicates)
    overlap = shorter.replicates / longer.replicates
    # Var = s₁²/M₁ + s₂²/M₂ − 2·cov/M₂ = (M₁/M₂)·Var(paired) + (1 − M₁/M₂)·s₁²/M₁, for M₁ < M₂
    variance = overlap * paired.se**2 + (1 - overlap) * shorter.mean_se**2
    return Estimate(second.mean - first.mean, math.sqrt(variance))


def _paired(first: Floats, second: Floats) -> Floats:
    """Where both are defined. The difference of two like infinities could be either infinity, and counts as both."""
    with np.errstate(invalid="ignore"):
        differences = defined(second - first)
    if (np.isinf(first) & (first == second)).any():
        return np.append(differences, [-np.inf, np.inf])
    return differences


def _shifts_of_difference(first: dict[str, Shift], second: dict[str, Shift]) -> dict[str, Shift]:
    """A rare sample moves a difference only by as much as it moves the two means differently."""
    shifts = dict(second)
    for name, shift in first.items():
        other = second.get(name, Shift(0.0, 0.0))
        shifts[name] = Shift(max(shift.chance, other.chance), other.offset - shift.offset)
    return shifts
