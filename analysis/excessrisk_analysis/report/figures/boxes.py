"""Boxplots of the risk, or of another measure, for each method and case."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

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
from excessrisk_analysis.report.figures.omissions import noting, some_cases, some_of
from excessrisk_analysis.report.figures.quartiles import Quartiles
from excessrisk_analysis.report.figures.style import (
    GREY,
    MOST_COLUMNS,
    NOTE,
    ROUND_STEPS,
    Plot,
    entitle,
    grid,
    legend,
    logarithmic,
    look,
    spread_out,
    wrap,
)
from excessrisk_analysis.results import Results

MOST_PANELS = 12
NAME_COLUMNS = 20  # of a line of a method's name
HALF_HEIGHT = 0.3  # of a box, where methods are 1 apart
SHORT_RANGE = 0.002  # of an axis, below which its ticks have five digits or more
FILL = 0.45  # the opacity of a box
# Sizes in inches
ROW_HEIGHT = 0.27
PANEL_MARGIN = 0.65
FIGURE_MARGIN = 0.55

MEAN: dict[str, Any] = {
    "color": "black",
    "marker": "D",
    "markersize": 3.5,
    "markerfacecolor": "white",
    "markeredgewidth": 0.7,
    "linestyle": "",
}
HOLLOW_BOX: dict[str, Any] = {
    "color": GREY,
    "marker": "s",
    "markersize": 9,
    "markerfacecolor": "white",
    "linestyle": "",
}


class _Panel(NamedTuple):
    case: int
    n: int


class _Box(NamedTuple):
    place: int  # on the axis of methods
    colour: str
    value: Value
    quantiles: list[float]  # at 10%, 25%, 50%, 75% and 90%


def boxes(results: Results, measured: Measured, quartiles: Quartiles) -> Iterator[Plot]:
    cases = spread_out(measured.cases(), MOST_PANELS)
    if not cases:
        return
    most_sizes = min(MOST_PANELS // len(cases), MOST_COLUMNS)
    # From the largest down, so that a single size is the largest.
    sizes = {case: sorted(spread_out(measured.sizes(case)[::-1], most_sizes)) for case in cases}
    table = _arranged(sizes)
    names = [name for name in results.estimators if any(name in _estimators(results, case) for case in cases)]

    figure, all_axes = grid(len(table), max(map(len, table)))
    figure.set_figheight(len(table) * (ROW_HEIGHT * len(names) + PANEL_MARGIN) + FIGURE_MARGIN)
    entries: Entries = {}
    drawn = []
    for (row, column), axes in np.ndenumerate(all_axes):
        if column >= len(table[row]):
            axes.remove()
            continue
        panel = table[row][column]
        found = _boxes_of(results, measured, quartiles, panel, names)
        drawn += [box.value for box in found]
        entries |= _draw(axes, measured, found, measured.best(panel.case))
        _explain_gaps(axes, results, panel, names, found)
        label = str(results.labels[panel.case])
        entitle(axes, ", ".join(filter(None, [label, f"n = {panel.n:,}"])))
        _name_methods(axes, names, is_leftmost=column == 0)
        if row == len(table) - 1 or column >= len(table[row + 1]):
            axes.set_xlabel(wrap(measured.title, most_lines=2))
    legend(figure, entries)

    caption = (
        f"The {measured.title} of the fitted rules. A box spans the quartiles of the replicates, with a line at the "
        "median, and its whiskers reach the 10% and 90% quantiles."
    )
    if len(figure.axes) > 1:
        caption += " Each panel has its own scale."
    plot = Plot(f"{measured.stem}_boxes", caption, figure)
    yield noting(
        plot,
        some_cases(results, len(cases)),
        _some_sizes(results, sizes),
        infinity_remark(drawn),
        integration_remark(drawn),
    )


def _estimators(results: Results, case: int) -> list[str]:
    return [curve.estimator for curve in results.record.cases[case].curves]


def _arranged(sizes: dict[int, list[int]]) -> list[list[_Panel]]:
    """A row of panels for each case, unless every case has only one."""
    rows = [[_Panel(case, n) for n in own] for case, own in sizes.items()]
    if any(len(row) > 1 for row in rows):
        return rows
    panels = [panel for [panel] in rows]
    columns = 2 if len(panels) == 4 else MOST_COLUMNS
    return [panels[start : start + columns] for start in range(0, len(panels), columns)]


def _some_sizes(results: Results, sizes: dict[int, list[int]]) -> str:
    counts = {(len(own), len(results.record.cases[case].curves[0].cells)) for case, own in sizes.items()}
    if len(counts) == 1:
        return some_of(*counts.pop(), "sample sizes")
    return "Only some sample sizes are shown." if any(shown < total for shown, total in counts) else ""


def _boxes_of(
    results: Results, measured: Measured, quartiles: Quartiles, panel: _Panel, names: list[str]
) -> list[_Box]:
    found = []
    for value in measured.in_case(panel.case):
        row = value.row
        if row.n == panel.n and value.is_drawn:
            lower, upper = quartiles.of(panel.case, row)
            colour = look(results, row.estimator)["color"]
            found.append(_Box(names.index(row.estimator), colour, value, [row.q10, lower, row.q50, upper, row.q90]))
    return found


def _draw(axes: Axes, measured: Measured, found: list[_Box], best: float) -> Entries:
    means = [box.value.row.mean for box in found] if measured.has_mean else []
    scale = Scale.of([best, *(value for box in found for value in box.quantiles)], means)
    axes.update_datalim([(scale.low, 0), (scale.high, 0)])
    axes.autoscale_view()
    if scale.is_wide:
        logarithmic(axes, "x")
    else:
        _linear_ticks(axes)
    axes.set_xlim(axes.get_xlim())  # so that an infinite quantile can be drawn to the edge

    entries: Entries = {}
    if not math.isnan(best):
        axes.axvline(best, **BAYES_LINE)
        entries[measured.best_label] = BAYES_LINE
    _draw_boxes(axes, found)
    if measured.has_mean:
        held = [box for box in found if scale.holds(box.value.row.mean)]
        axes.plot([box.value.row.mean for box in held], [box.place for box in held], **MEAN)
        entries["mean"] = MEAN
    for box in found:
        entries |= _mark(axes, box, scale, measured.has_mean)
    return entries


def _linear_ticks(axes: Axes) -> None:
    """Only the outer two where it takes many digits to tell them apart."""
    low, high = axes.get_xlim()
    ticks = [tick for tick in ticker.MaxNLocator(4, steps=ROUND_STEPS).tick_values(low, high) if low <= tick <= high]
    if high - low < SHORT_RANGE * max(1, abs(high)):
        del ticks[1:-1]
    axes.set_xticks(ticks)
    axes.ticklabel_format(axis="x", useOffset=False)


def _draw_boxes(axes: Axes, found: list[_Box]) -> None:
    """As collections, which are drawn several times faster than the lines of `Axes.bxp`."""
    rectangles = []
    whiskers = []
    medians = []
    for box in found:
        start, lower, median, upper, end = np.clip(box.quantiles, *axes.get_xlim())
        bottom = box.place - HALF_HEIGHT
        top = box.place + HALF_HEIGHT
        rectangles.append([(lower, bottom), (upper, bottom), (upper, top), (lower, top)])
        whiskers += [[(start, box.place), (lower, box.place)], [(upper, box.place), (end, box.place)]]
        medians.append([(median, bottom), (median, top)])
    colours = [box.colour for box in found]
    fills = [to_rgba(box.colour, 0 if box.value.is_partial else FILL) for box in found]
    axes.add_collection(PolyCollection(rectangles, facecolors=fills, edgecolors=colours, linewidths=0.9))
    axes.add_collection(LineCollection(whiskers, colors=np.repeat(colours, 2).tolist(), linewidths=1.1))
    axes.add_collection(LineCollection(medians, colors="black", linewidths=1.3))


def _mark(axes: Axes, box: _Box, scale: Scale, has_mean: bool) -> Entries:
    entries: Entries = {}
    row = box.value.row
    values = [*box.quantiles, row.mean] if has_mean else box.quantiles
    if any(value > scale.high for value in values):
        entries |= point_off(axes, "right", [box.place], box.colour)
    if any(value < scale.low for value in values):
        entries |= point_off(axes, "left", [box.place], box.colour)
    if box.value.is_partial:  # the fallback rules are then what is missing
        entries[PARTLY_UNDEFINED] = HOLLOW_BOX
    else:
        entries |= marks.mark_fallbacks(axes, row.q50, box.place, box.value.cell, "black")
    return entries


def _explain_gaps(axes: Axes, results: Results, panel: _Panel, names: list[str], found: list[_Box]) -> None:
    """Write in the place of each missing box why there is none."""
    taken = {box.place for box in found}
    for place, name in enumerate(names):
        if place not in taken:
            reason = _why_no_box(results, panel, name)
            where = axes.get_yaxis_transform()
            axes.text(0.5, place, reason, transform=where, ha="center", va="center", color=GREY, **NOTE)


def _why_no_box(results: Results, panel: _Panel, name: str) -> str:
    if name not in _estimators(results, panel.case):
        return "not in this case"
    cell = next(cell for cell in results.curve(panel.case, name).cells if cell.n == panel.n)
    if cell.failure_rate == 1:
        return "fits failed"
    return "undefined" if cell.replicates else "not yet run"


def _name_methods(axes: Axes, names: list[str], is_leftmost: bool) -> None:
    if is_leftmost:
        axes.set_yticks(range(len(names)), [wrap(name, most_lines=2, columns=NAME_COLUMNS) for name in names])
    else:
        axes.set_yticks([])
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(names) - 0.4, -0.6)
