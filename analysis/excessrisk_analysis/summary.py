"""From a cell's replicates to its row of `summary.csv`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from excessrisk_analysis import fallbacks
from excessrisk_analysis.borrowed_controls import BorrowedControls, find_lender
from excessrisk_analysis.breakdown import Breakdown
from excessrisk_analysis.fallbacks import FALLBACKS
from excessrisk_analysis.quantiles import quantiles
from excessrisk_analysis.records import MEASURE_LEVELS, SummaryRow
from excessrisk_analysis.spread import Spread, compute_spread
from excessrisk_sim.measures.excess_risk import EXCESS, NOISE
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Average, Columns, Degenerate, Estimate, Known
from excessrisk_sim.numerics.unmet import RareEvent
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.known import known_of
from excessrisk_sim.run.record import CaseRecord, Cell, Curve
from excessrisk_sim.run.store import Store
from excessrisk_sim.run.stored import Stored
from excessrisk_sim.theory.shared_errors import SharedErrors

CAUSES = [status.name for status in Status if status is not Status.ok]  # the columns that count exceptional draws
TOP_LEVEL = 0.99  # replicates above this quantile are "the largest 1%"
LEVELS = (*MEASURE_LEVELS, 0.95, TOP_LEVEL)
HEAVY_SHARE = 0.15  # of the mean, carried by the largest 1%; a chi-square(1) has 0.08
FEWEST_FOR_TAIL = 100  # with fewer replicates, the largest 1% is not even one
NEGLIGIBLE_MEAN = 1e-14  # a smaller mean is made of rounding errors, whose tail says nothing
ZERO_EXCESS = 1e-15  # the rounding error of a risk


def divided(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def format_failures(row: SummaryRow) -> str:
    if row.failed == row.replicates:
        return "Every fit failed."
    failures = f"{row.failed:,} of {row.replicates:,} fits failed ({fallbacks.format_percent(row.failure_rate)})"
    return f"{failures}, and the values are over the others."


class CellSummary:
    """Reads one cell's replicates and fills in its `row`. It keeps what a paired comparison needs."""

    def __init__(
        self, store: Store, case: CaseRecord, curve: Curve, cell: Cell, others: Sequence[CellSummary] = ()
    ) -> None:
        """`others` are cells on the same draws, whose control variates this one may use if it has none."""
        self._store = store
        self._lender: CellSummary | None = None
        self.case = case
        self.curve = curve
        self.cell = cell
        self.stored = Stored(store, cell.key, cell.replicates)
        self.failure = self.stored.first_failure()
        self.average: Average | None = None
        self.best = UNKNOWN  # the mean of ℰ − baseline
        self.formula_share = 0.0  # of the replicates: those whose risk came from a formula
        self.spread: Spread | None = None  # of ℰ
        self.observed_sd = math.nan  # of the stored ℰ
        self.stored_names: list[str] = []
        self.rare_events: Sequence[RareEvent] = []
        self.row = self._row_without_estimates()
        self._notes: list[str] = []

        if self.success_count:
            self._describe()
            self._estimate(others)
        self.row.failed = self.stored.failure_count
        self.row.failure_rate = divided(self.row.failed, self.row.replicates)
        self.row.note = self._note()
        if not case.has_bayes_risk:  # the stored values, and so all that was worked out from them, are the risk
            self.row.clear_excess()

    @property
    def success_count(self) -> int:
        return self.stored.count - self.stored.failure_count

    @property
    def chunks(self) -> Iterable[Columns]:
        """The successful replicates, with any control variates that are borrowed."""
        if self._lender is None:
            return self.stored.successes
        return BorrowedControls(self.stored, self._lender.stored, list(self._lender.cell.control_means))

    def release(self) -> None:
        """Let go of the replicates that are held in memory. They are read again if they are needed."""
        self.stored = Stored(self._store, self.cell.key, self.stored.count)

    def _row_without_estimates(self) -> SummaryRow:
        stop = self.cell.stop if self.stored.count == self.cell.replicates else None
        return SummaryRow(
            estimator=self.curve.estimator,
            n=self.cell.n,
            replicates=self.stored.count,
            bayes_risk=self.case.bayes_risk,
            bayes_risk_se=self.case.bayes_risk_se,
            floor=self.curve.floor,
            predicted=self.curve.predicted,
            rounding=self.cell.rounding,
            stopped=stop or "partial",
            complete=stop is not None,
        )

    def _note(self) -> str:
        notes = list(self._notes)
        if fallbacks.notable(self.row):
            notes.insert(0, fallbacks.sentence(self.row))
        if self.row.failed:
            notes.insert(0, format_failures(self.row))
        if self.row.is_outside_expansion:
            notes.append("The expansion does not apply at this n: floor + C/n is not a possible excess risk.")
        if not self.case.has_bayes_risk:
            notes.append("There is no Bayes risk, so see mean_risk.")
        elif math.isnan(self.curve.floor):
            notes.append("The floor is unknown, so scaled_excess is n·E[excess].")
        return " ".join(notes)

    def _put_counts(self, counts: NDArray[np.int_]) -> None:
        self.row.one_class = int(counts[Status.one_class])
        self.row.singular = int(counts[Status.singular])
        self.row.separated = int(counts[Status.separated])
        self.row.unconverged = int(counts[Status.unconverged])

    def _excess_chunks(self) -> Iterator[Floats]:
        return (chunk["excess"] for chunk in self.stored.successes)

    def _describe(self) -> None:
        """Quantiles, the part that each status plays, and the split of the `ok` fits into Q and the rest."""
        observed_quantiles = dict(zip(LEVELS, quantiles(self._excess_chunks, LEVELS), strict=True))
        breakdown = Breakdown(self.curve.baseline, observed_quantiles[TOP_LEVEL])
        for chunk in self.stored.successes:
            breakdown.add(chunk)
        self.stored_names = list(breakdown.stored_names)

        ok = breakdown.ok_excess.estimate
        self._put_parts(
            ok_excess=Estimate(ok.value - self.curve.baseline, ok.se),
            quadratic=breakdown.quadratic.estimate,
            remainder=breakdown.remainder.estimate,
        )
        self._put_counts(breakdown.draws_by_status)
        self._put_shares(breakdown)
        self._describe_tail(breakdown)
        self._put_spread(breakdown.variance, observed_quantiles)

    def _put_spread(self, variance: float, observed_quantiles: dict[float, float]) -> None:
        row = self.row
        spread = compute_spread(
            self.chunks, EXCESS, variance, observed_quantiles, self.success_count, self.case, self.cell
        )
        if self.cell.exact:
            spread = replace(spread, sd=self.cell.exact["sd"])
        self.spread = spread
        self.observed_sd = math.sqrt(variance)
        row.excess_q50, row.excess_q80, row.excess_q95 = (spread.quantiles[level] for level in (0.5, 0.8, 0.95))
        row.sd_risk = spread.sd
        row.integration_noise = spread.noise.ratio
        if spread.note:
            self._notes.append(spread.note)

    def _put_parts(self, ok_excess: Estimate, quadratic: Estimate, remainder: Estimate) -> None:
        row = self.row
        row.ok_scaled_excess, row.ok_scaled_excess_se = ok_excess.times(row.n)
        row.scaled_quadratic, row.scaled_quadratic_se = quadratic.times(row.n)
        row.scaled_remainder, row.scaled_remainder_se = remainder.times(row.n)

    def _put_shares(self, breakdown: Breakdown) -> None:
        row = self.row
        sums = breakdown.excess_by_status
        total = sums.sum()
        row.one_class_share = divided(sums[Status.one_class], total)
        row.singular_share = divided(sums[Status.singular], total)
        row.separated_share = divided(sums[Status.separated], total)
        row.unconverged_share = divided(sums[Status.unconverged], total)
        row.fallback_share = divided(sums[FALLBACKS].sum(), total)
        row.fallback_draws = breakdown.draws_by_status[FALLBACKS].sum() / row.replicates

    def _describe_tail(self, breakdown: Breakdown) -> None:
        row = self.row
        row.top_share = divided(breakdown.top_sum, breakdown.positive_sum)
        if self.cell.exact or row.replicates < FEWEST_FOR_TAIL:
            return
        if row.top_share > HEAVY_SHARE and breakdown.positive_sum > NEGLIGIBLE_MEAN * row.replicates:
            row.heavy_tailed = True
            self._notes.append(f"The mean rests on a few replicates: the largest 1% carry {row.top_share:.0%} of it.")

    def _estimate(self, others: Sequence[CellSummary]) -> None:
        """The mean excess risk, and how far it can be trusted."""
        known = known_of(self.case, self.curve, self.cell, self.stored)
        self.rare_events = [event for event in known.rare_events if event.measures]
        average = montecarlo.average(self.chunks, known)
        self._put_diagnostics(average)
        if not (self.cell.exact or self.cell.control_means or self.failure):
            average = self._borrow_controls(average, known, others)
        if self.cell.exact:
            plain, best = self._exact_means(average, self.cell.exact)
        else:
            plain, best = self._simulated_means(average)
            self._widen_parts(average)
        self.average = average
        self.best = best
        self.formula_share = self._share_by_formula()

        self._put_means(plain, best)
        if self.cell.degenerate and average.view is not iter:
            self._use_known_share(self.cell.degenerate)

    def _borrow_controls(self, average: Average, known: Known, others: Sequence[CellSummary]) -> Average:
        """Use the controls of a similar rule, so that the two means differ by their paired difference."""
        lenders = [other for other in others if other.average and other.average.controls]
        index = find_lender(self.stored, [lender.stored for lender in lenders])
        if index is None:
            return average
        self._lender = lenders[index]
        return montecarlo.average(self.chunks, replace(known, control_means=self._lender.cell.control_means))

    def _exact_means(self, average: Average, exact: dict[str, float]) -> tuple[Estimate, Estimate]:
        """The plain and the best mean, where the law of the rule is known."""
        plain = Estimate(average.plain.value, exact["sd"] / math.sqrt(self.stored.count))
        best = Estimate(exact["mean"], 0.0)
        self._put_parts(
            ok_excess=best,
            quadratic=_without_error(exact["quadratic"]),
            remainder=_without_error(exact["mean"] - exact["quadratic"]),
        )
        self._notes.append("Exact, from the known law of the rule.")
        return plain, best

    def _simulated_means(self, average: Average) -> tuple[Estimate, Estimate]:
        """The plain and the best mean, with a note if their standard errors are not the usual ones."""
        all_equal = not average.concentration
        all_zero = abs(average.plain.value) < ZERO_EXCESS
        no_ok_fit = math.isnan(self.row.ok_scaled_excess)
        if all_equal and (all_zero or no_ok_fit):
            self._notes.append("Every replicate was the same, so they say nothing of the standard error.")
            return Estimate(average.plain.value, math.nan), Estimate(average.best.value, math.nan)

        if average.tail_index and math.isnan(average.best.se):
            quantity = "excess risk" if self.case.has_bayes_risk else "risk"
            self._notes.append(
                f"No honest standard error can be given: the tail of the {quantity} is so heavy that errors "
                "too rare to have been met may carry much of the mean, which is then too low."
            )
        elif average.unmet:
            self._notes.append(f"Most of the standard error allows for rare samples with {average.unmet}.")
        return average.plain, average.best

    def _widen_parts(self, average: Average) -> None:
        """The means over the `ok` fits miss the same tail and the same rare events as the mean over all."""
        row = self.row

        def widened(se: float) -> float:
            return math.hypot(se * average.widening, row.n * average.allowance)

        row.scaled_quadratic_se = widened(row.scaled_quadratic_se)
        row.scaled_remainder_se = widened(row.scaled_remainder_se)
        row.ok_scaled_excess_se = widened(row.ok_scaled_excess_se)

    def _share_by_formula(self) -> float:
        """Of the replicates. With three or more classes, those that have an excess but no noise came from a formula."""
        if len(self.case.priors) == 2 or not (self.case.has_formula and self.case.bayes_risk_se):
            return float(self.case.has_formula)
        count = sum(np.count_nonzero((chunk[NOISE] == 0) & (chunk["excess"] != 0)) for chunk in self.chunks)
        return count / self.success_count

    def _put_means(self, plain: Estimate, best: Estimate) -> None:
        row = self.row
        row.variance_reduction = divided(plain.se, best.se) ** 2
        bayes_se = self.case.bayes_risk_se if self.case.has_bayes_risk else 0.0
        shared = SharedErrors.of(self.formula_share, bayes_se, self.curve.anchor_se)
        row.mean_excess = best.value if math.isnan(row.floor) else best.value + row.floor
        row.mean_excess_se = math.hypot(best.se, shared.excess)
        row.mean_risk = self.case.origin + row.mean_excess
        row.mean_risk_se = math.hypot(best.se, shared.risk)
        if len(self.case.priors) == 2:  # where a case has formulas, any replicate may have used one or not
            row.mean_risk_se = max(row.mean_risk_se, row.mean_excess_se)

        # What the replicates share with a known floor cancels between them.
        above_floor = shared.excess if math.isnan(row.floor) else self.curve.unshared_se
        plain = Estimate(plain.value, math.hypot(plain.se, above_floor))
        best = Estimate(best.value, math.hypot(best.se, above_floor))
        row.scaled_excess, row.scaled_excess_se = best.times(row.n)
        row.plain_scaled_excess, row.plain_scaled_excess_se = plain.times(row.n)
        row.ratio = divided(row.scaled_excess, row.predicted)

    def _put_diagnostics(self, average: Average) -> None:
        if average.tail_index:
            self.row.tail_index = average.tail_index
        if self.cell.regular:
            self.row.explained = average.explained
        if average.rejected:
            self.row.dropped_controls = len(average.rejected)
            self._notes.append(f"Dropped {' and '.join(average.rejected)}: the sample mean contradicts the theory.")

    def _use_known_share(self, degenerate: Degenerate) -> None:
        """The mean has the exact part of these draws, whether or not any was met. So must the fallback share."""
        row = self.row
        known_share = min(divided(degenerate.part, row.mean_excess), 1.0)
        met_share = sum(row.share_of(Status(status)) for status in degenerate.statuses)
        row.fallback_share = min(row.fallback_share - met_share + known_share, 1.0)


def _without_error(value: float) -> Estimate:
    return Estimate(value, 0.0 if math.isfinite(value) else math.nan)
