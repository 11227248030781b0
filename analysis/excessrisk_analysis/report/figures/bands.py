"""The risk, or another measure, against n, with the spread of the replicates."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from excessrisk_analysis.report.figures import marks
from excessrisk_analysis.report.figures.marks import Entries
from excessrisk_analysis.report.figures.measured import (
    BAYES_LINE,
    PARTLY_UNDEFINED,
    Measured,
    Scale,
    Value,
    infinity_remark,
    integration_remark,
)
from excessrisk_analysis.report.figures.off_scale import point_off
from excessrisk_analysis.report.figures.omissions import naming, noting, some_cases, without_results
from excessrisk_analysis.report.figures.style import (
    GREY,
    MOST_PANELS,
    Plot,
    legend,
    logarithmic,
    look,
    panels,
    side_by_side,
    size_axis,
    spread_out,
    wrap,
)
from excessrisk_analysis.results import Results

MOST_BANDS = 4  # more would blend into one colour, and are drawn as bars side by side
OPACITY = 0.12
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5, "linestyle": ""}


def band(results: Results, measured: Measured) -> Iterator[Plot]:
    cases = spread_out([case for case in measured.cases() if len(measured.sizes(case)) > 1], MOST_PANELS)
    if not cases:
        return
    titles = [str(results.labels[case]) for case in cases]
    figure, all_axes = panels(titles, "training size n", wrap(measured.title, most_lines=2))
    drawn = [value for case in cases for value in measured.in_case(case) if value.is_drawn]
    entries = {value.row.estimator: look(results, value.row.estimator) for value in drawn}
    as_bars = len(entries) > MOST_BANDS
    for axes, case in zip(all_axes, cases, strict=True):
        entries |= _draw_case(axes, results, measured, case, as_bars)
    legend(figure, entries)

    centre = "mean" if measured.has_mean else "median"
    spread = "Bars, set side by side at each n," if as_bars else "Bands"
    caption = (
        f"The {centre} {measured.title} against n. {spread} run from the 10% to the 90% quantile of the replicates: "
        "they show how fitted rules vary, not the Monte Carlo error."
    )
    plot = Plot(f"{measured.stem}_band", caption, figure)
    undefined = naming("Points where it is undefined are left out for {}.", _undefined(results, measured, cases))
    yield noting(
        plot,
        some_cases(results, len(cases)),
        without_results(results, cases),
        undefined,
        infinity_remark(drawn),
        integration_remark(drawn),
    )


def _undefined(results: Results, measured: Measured, cases: list[int]) -> Iterator[str]:
    """The estimators that have a cell with results, but no value of this measure there."""
    for curve in results.curves:
        if curve.case in cases:
            drawn = {value.row.n for value in measured.values[curve.case].get(curve.estimator, []) if value.is_drawn}
            if any(cell.n not in drawn and not math.isnan(cell.mean_risk) for cell in curve.cells):
                yield curve.estimator


def _centre(measured: Measured, value: Value) -> float:
    return value.row.mean if measured.has_mean else value.row.q50


def _draw_case(axes: Axes, results: Results, measured: Measured, case: int, as_bars: bool) -> Entries:
    values = [value for value in measured.in_case(case) if value.is_drawn]
    best = measured.best(case)
    quantiles = [quantile for value in values for quantile in (value.row.q10, value.row.q50, value.row.q90)]
    scale = Scale.of([best, *quantiles], [_centre(measured, value) for value in values])
    sizes = measured.sizes(case)
    curves = measured.values[case]
    shifts = side_by_side(sizes, len(curves)) if as_bars else np.ones(len(curves))

    axes.update_datalim([(sizes[0] * shifts[0], scale.low), (sizes[-1] * shifts[-1], scale.high)])
    axes.autoscale_view()
    size_axis(axes, sizes)
    if scale.is_wide:
        logarithmic(axes, "y")
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # so that an infinite quantile can be drawn to the edge
    if not scale.is_wide:
        axes.ticklabel_format(axis="y", useOffset=False)

    entries: Entries = {}
    if not math.isnan(best):
        axes.axhline(best, **BAYES_LINE)
        entries[measured.best_label] = BAYES_LINE
    for (name, curve), shift in zip(curves.items(), shifts, strict=True):
        style = look(results, name)
        x = shift * np.array([value.row.n for value in curve])
        _draw_spread(axes, x, curve, style["color"], as_bars)
        entries |= _draw_centres(axes, x, curve, measured, scale, style)
    return entries


def _draw_spread(axes: Axes, x: Any, curve: list[Value], colour: str, as_bars: bool) -> None:
    low = np.clip([value.row.q10 for value in curve], *axes.get_ylim())
    high = np.clip([value.row.q90 for value in curve], *axes.get_ylim())
    if as_bars or np.isfinite(low).sum() == 1:
        axes.vlines(x, low, high, color=colour, linewidth=1, alpha=0.7)
    else:
        axes.fill_between(x, low, high, facecolor=(colour, OPACITY), edgecolor=(colour, 0.6), linewidth=0.5)


def _draw_centres(
    axes: Axes, x: Any, curve: list[Value], measured: Measured, scale: Scale, style: dict[str, Any]
) -> Entries:
    colour = style["color"]
    centres = np.array([_centre(measured, value) for value in curve])
    is_above = (centres > scale.high) | np.isposinf([value.row.q90 for value in curve])
    is_below = (centres < scale.low) | np.isneginf([value.row.q10 for value in curve])
    entries = point_off(axes, "top", x[is_above], colour) | point_off(axes, "bottom", x[is_below], colour)

    y = np.array([centre if scale.holds(centre) else np.nan for centre in centres])
    axes.plot(x, y, **style)
    is_partial = np.array([value.is_drawn and value.is_partial for value in curve])
    if is_partial.any():
        axes.plot(x[is_partial], y[is_partial], **style, **HOLLOW)
        entries[PARTLY_UNDEFINED] = {"color": GREY, "marker": "o", **HOLLOW}
    for index, value in enumerate(curve):
        if value.is_drawn and not value.is_partial:
            entries |= marks.mark_fallbacks(axes, x[index], y[index], value.cell, colour)
    return entries
