"""Why a prediction holds or fails, from single replicates."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from excessrisk_analysis import fallbacks
from excessrisk_analysis.report.figures.curves import DOTTED, PREDICTED
from excessrisk_analysis.report.figures.marks import Entries
from excessrisk_analysis.report.figures.off_scale import OFF_SCALE, point_off
from excessrisk_analysis.report.figures.omissions import naming, noting, some_of, without_results
from excessrisk_analysis.report.figures.shown import Shown
from excessrisk_analysis.report.figures.style import (
    GREY,
    Plot,
    Z,
    entitle,
    grid,
    intervals,
    legend,
    logarithmic,
    look,
    panels,
    size_axis,
    spread_out,
)
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import sizes_in_words
from excessrisk_sim.errors import NoTheory
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.record import Curve
from excessrisk_sim.run.stored import CHUNK, Stored
from excessrisk_sim.theory.declared import ERROR
from excessrisk_sim.theory.limit_law import NULL_WEIGHT, LimitLaw

MOST_CURVES = 4
POINTS = 1500  # in a scatter plot
CROWDED = POINTS / 5  # more points than this are drawn small and faint
SMALLEST_SHOWN = 1e-20  # anything less is 0 but for rounding, and would stretch a logarithmic axis
# Q has no mean at small n, and one huge value would squeeze all else on an axis.
RUNAWAY = 10  # in units of C: where n·E[Q] leaves the scale
FAR_Q = 100  # in units of the largest ℰ or the median Q: where a single Q leaves it
FEWEST_FOR_LAW = 30  # replicates, from which to estimate a covariance
BINS = 40
HISTOGRAM_LEVEL = 0.995  # the quantile at which a histogram ends, so that a few large values do not squeeze it

CROSS: dict[str, Any] = {"color": "black", "marker": "x", "linestyle": "", "markersize": 3.5, "markeredgewidth": 0.4}
QUADRATIC: dict[str, Any] = {"marker": "o"}
REMAINDER: dict[str, Any] = {"marker": "s", "markerfacecolor": "white", **DOTTED}


class _ShownCurve(NamedTuple):
    case: Shown
    curve: Curve
    rows: pd.DataFrame  # of the summary, in order of n

    @property
    def constant(self) -> float:
        """C, or where none is predicted the last n·E[ℰ]."""
        return self.curve.predicted if self.curve.predicted > 0 else float(self.rows["scaled_excess"].iloc[-1])

    def title(self, row: pd.Series) -> str:
        return self.case.title(self.curve, f"n = {row['n']:,}", fallbacks.remark(row))


def _has_quadratic(case: Shown, curve: Curve, rows: pd.DataFrame) -> bool:
    if case.is_declared(curve):  # a black box has none
        return bool((rows["scaled_quadratic"] > 0).any())
    return curve.floor == 0 and curve.predicted > 0 and bool(rows["scaled_quadratic"].notna().any())


def _with_quadratic(cases: list[Shown]) -> list[_ShownCurve]:
    """The curves to show, of those that have a Q."""
    curves = []
    for case in cases:
        for curve, rows in case.curves():
            if _has_quadratic(case, curve, rows):
                curves.append(_ShownCurve(case, curve, rows))
    return spread_out(curves, MOST_CURVES)


def _some_curves(results: Results, shown: int) -> str:
    return some_of(shown, len(results.curves), "curves")


def _first_replicates(results: Results, curve: Curve, n: int) -> Columns:
    cell = next(cell for cell in curve.cells if cell.n == n)
    return next(iter(Stored(results.store, cell.key, min(cell.replicates, CHUNK)).successes))


def remainder(results: Results, cases: list[Shown]) -> Iterator[Plot]:
    chosen = _with_quadratic(cases)
    if not chosen:
        return
    figure, table = grid(len(chosen), 2)
    entries: Entries = {"n·E[Q]": {"color": GREY, **QUADRATIC}, "n·E[ℰ − Q]": {"color": GREY, **REMAINDER}}
    for shown, (left, right) in zip(chosen, table, strict=True):
        colour = look(results, shown.curve.estimator)["color"]
        smallest = shown.rows.iloc[0]
        entitle(left, shown.title(smallest))
        entries |= _scatter(left, _first_replicates(results, shown.curve, smallest["n"]), colour)
        entries |= _draw_parts(right, shown, colour)
    legend(figure, entries)
    caption = (
        f"On the left, ℰ against its quadratic approximation Q for up to {POINTS:,} replicates, without those where "
        "either is 0; the line is ℰ = Q. On the right, the two parts of n·E[ℰ]. The prediction holds if the first "
        "tends to C and the second to 0."
    )
    if OFF_SCALE in entries:
        caption += " Arrowheads stand for values off the scale: a single fit can have a huge or infinite Q."
    runaway = sorted({n for shown in chosen for n in shown.rows.loc[_runs_away(shown), "n"]})
    if runaway:
        caption += f" That carries a mean or its interval past {RUNAWAY}·C at n = {sizes_in_words(runaway)}."
    empty = without_results(results, (shown.case.record.number for shown in chosen))
    yield noting(Plot("remainder", caption, figure), _some_curves(results, len(chosen)), empty)


def _scatter(axes: Axes, replicates: Columns, colour: str) -> Entries:
    quadratic = replicates["quadratic"][:POINTS]
    excess = replicates["excess"][:POINTS]
    status = replicates["status"][:POINTS]
    axes.set(xlabel="quadratic approximation Q", ylabel="excess risk ℰ")
    visible = (quadratic > SMALLEST_SHOWN) & (excess > SMALLEST_SHOWN)
    if not visible.any():
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "no replicate has ℰ and Q above 0", transform=axes.transAxes, ha="center", color=GREY)
        return {}
    reach = FAR_Q * max(excess[visible].max(), np.median(quadratic[visible]))
    is_off = visible & (quadratic >= reach)
    ok = visible & ~is_off & (status == Status.ok)
    exceptional = visible & ~is_off & (status != Status.ok)

    dots: dict[str, Any] = {"markersize": 10, "alpha": 0.8}
    if ok.sum() > CROWDED:
        dots = {"markersize": 3, "alpha": 0.4}
    axes.plot(quadratic[exceptional], excess[exceptional], **CROSS)
    axes.plot(quadratic[ok], excess[ok], ".", color=colour, markeredgewidth=0, **dots)
    low = min(quadratic[visible].min(), excess[visible].min()) / 2
    high = 2 * excess[visible].max()
    axes.plot([low, high], [low, high], color=GREY, linewidth=0.7)
    logarithmic(axes, "xy")
    entries = {"exceptional fit": CROSS} if exceptional.any() else {}
    return entries | point_off(axes, "right", excess[is_off], GREY)


def _runs_away(shown: _ShownCurve) -> pd.Series:
    """Of each n: whether n·E[Q] or its interval is off the scale."""
    rows = shown.rows
    reach = RUNAWAY * shown.constant
    upper_end = rows["scaled_quadratic"] + Z * rows["scaled_quadratic_se"].fillna(0)
    is_infinite = rows["ok_scaled_excess"].notna() & ~np.isfinite(rows["scaled_quadratic"])
    return is_infinite | (upper_end > reach)


def _draw_parts(axes: Axes, shown: _ShownCurve, colour: str) -> Entries:
    """n·E[Q] and n·E[ℰ − Q] against n, with the limits that the theory gives them."""
    sizes = shown.rows["n"]
    is_off = _runs_away(shown)
    rows = shown.rows[~is_off]
    if len(rows):
        intervals(axes, rows["n"], rows, "scaled_quadratic", color=colour, **QUADRATIC)
        intervals(axes, rows["n"], rows, "scaled_remainder", color=colour, **REMAINDER)
    axes.plot(sizes, np.zeros(len(sizes)), color=GREY, linewidth=0.5)
    entries: Entries = {}
    if shown.curve.predicted > 0:
        axes.axhline(shown.curve.predicted, color=colour, **PREDICTED)
        entries["predicted C"] = {"color": GREY, **PREDICTED}
    axes.set(xlabel="training size n", ylabel="over the ordinary fits")
    size_axis(axes, sizes)
    return entries | point_off(axes, "top", sizes[is_off], colour)


def _measured_law(results: Results, shown: _ShownCurve) -> LimitLaw | None:
    """That of n·Q = |√n·Δ|², if √n·Δ were Gaussian with the mean and covariance that it has at the largest n."""
    n = shown.rows["n"].iloc[-1]
    replicates = _first_replicates(results, shown.curve, n)
    coordinates = [values for name, values in replicates.items() if name.startswith(ERROR)]
    if not coordinates:
        return None
    errors = np.sqrt(n) * np.column_stack(coordinates)
    errors = errors[(replicates["status"] == Status.ok) & np.isfinite(errors).all(axis=1)]
    if len(errors) < FEWEST_FOR_LAW:
        return None
    mean = errors.mean(axis=0)
    variances, rotation = np.linalg.eigh(np.atleast_2d(np.cov(errors, rowvar=False)))
    kept = variances > NULL_WEIGHT * max(variances[-1], mean @ mean)
    if not kept.any():
        return None
    return LimitLaw(variances[kept], 2 * np.sqrt(variances[kept]) * (mean @ rotation)[kept], float(mean @ mean))


def _limit_cdf(results: Results, shown: _ShownCurve) -> Callable[[Floats], Floats] | None:
    """Of n·ℰ, where the theory gives one."""
    if shown.curve.cells[0].exact:
        return None
    if shown.case.is_declared(shown.curve):
        law = _measured_law(results, shown)
        return None if law is None else law.cdf
    try:
        return shown.case.theory(shown.curve).limit_law().cdf
    except NoTheory:
        return None


def distribution(results: Results, cases: list[Shown]) -> Iterator[Plot]:
    chosen = []
    for shown in _with_quadratic(cases):
        cdf = _limit_cdf(results, shown)
        if cdf is not None:
            chosen.append((shown, cdf))
    if not chosen:
        return

    titles = [shown.title(shown.rows.iloc[-1]) for shown, _ in chosen]
    figure, all_axes = panels(titles, "n·ℰ", "density")
    for axes, (shown, cdf) in zip(all_axes, chosen, strict=True):
        _draw_densities(axes, results, shown, cdf)
    entries: dict[str, dict[str, Any]] = {
        "simulated": {"color": GREY, "alpha": 0.6, "linewidth": 6},
        "weighted chi-square limit": {"color": "black"},
    }
    legend(figure, entries)
    caption = (
        "The distribution of n·ℰ at the largest n, against its limit. "
        f"The largest {1 - HISTOGRAM_LEVEL:.1%} of the replicates may lie beyond the right edge."
    )
    declared = [shown.curve.estimator for shown, _ in chosen if shown.case.is_declared(shown.curve)]
    caption += naming(" For {}, the limit's weights are estimated from the same replicates.", declared)
    yield noting(Plot("distribution", caption, figure), _some_curves(results, len(chosen)))


def _draw_densities(axes: Axes, results: Results, shown: _ShownCurve, cdf: Callable[[Floats], Floats]) -> None:
    """A histogram of n·ℰ at the largest n, and the limit's mean density in each of its bins."""
    n = shown.rows["n"].iloc[-1]
    values = n * _first_replicates(results, shown.curve, n)["excess"]
    end = max(np.quantile(values, HISTOGRAM_LEVEL), 2 * shown.constant)
    edges = np.linspace(0, end, BINS + 1)
    width = edges[1]
    counts, _ = np.histogram(values, edges)
    colour = look(results, shown.curve.estimator)["color"]
    axes.stairs(counts / len(values) / width, edges, fill=True, alpha=0.6, color=colour)
    axes.plot(edges[1:] - width / 2, np.diff(cdf(edges)) / width, color="black")
