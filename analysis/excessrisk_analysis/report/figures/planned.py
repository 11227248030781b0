"""The figure of a plan: the assurance and the measure against n, and for a pilot a check of its model."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from excessrisk_analysis.planning.plans import Plan
from excessrisk_analysis.planning.profiles import Check, Spread
from excessrisk_analysis.report.figures.style import COLOURS, GREY, Plot, Z, entitle, grid, legend, size_axis, wrap

MODEL: dict[str, Any] = {"color": COLOURS[0], "marker": "o"}
ROWS: dict[str, Any] = {"color": COLOURS[1], "marker": "s"}
BAND: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.2}
BOUND: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.9}
ANSWER: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.1}
PHONE_WIDTH = 3.8  # inches, at which the text stays readable when the figure fills a phone's screen
MOST_BEYOND = 3  # times the spread at the answer; a wilder band at a small n runs off the panel


def planned(plan: Plan, spreads: list[Spread], check: Check | None) -> Plot:
    figure, column = grid(3 if check else 2, 1)
    figure.set_figwidth(PHONE_WIDTH)
    all_axes = column[:, 0]
    title = plan.curve.quantity.title
    is_median = plan.target.assurance is not None
    statistic = "median" if is_median else "mean"
    _assurance(all_axes[0], plan, spreads)
    _measure(all_axes[1], plan, spreads, is_median)
    entries = {"simulated": MODEL, "10% to 90% of samples": BAND | {"linewidth": 6}, "target": BOUND}
    caption = (
        f"Top: the probability that a sample of each size gives a model whose {title} is within the target, with 95% "
        f"intervals for the Monte Carlo error. {'Middle' if check else 'Bottom'}: the {statistic} {title}."
    )
    if plan.answer:
        entries[f"n = {plan.answer.n:,}"] = ANSWER
        for axes in all_axes[:2]:
            axes.axvline(plan.answer.n, **ANSWER)
    if check:
        _check(all_axes[2], check)
        entries["subsamples of the pilot"] = ROWS
        caption += (
            f" Bottom: the {'median' if check.by_median else 'mean'} {check.title} under the pilot's model, and for "
            "subsamples of the pilot itself, each judged on the rows that it left out. Where the two lie far apart, "
            "the model suits the data poorly."
        )
    for axes in all_axes:
        axes.set_xlabel("sample size n")
    legend(figure, entries)
    return Plot("plan", caption, figure)


def _centres(spreads: list[Spread], is_median: bool) -> list[float]:
    return [each.quantiles[1] if is_median else each.mean.value for each in spreads]


def _assurance(axes: Axes, plan: Plan, spreads: list[Spread]) -> None:
    sizes = [each.n for each in spreads]
    values, errors = np.transpose([each.assurance for each in spreads])
    axes.errorbar(sizes, values, Z * errors, elinewidth=1, **MODEL)
    if plan.target.assurance is not None:
        axes.axhline(plan.target.assurance, **BOUND)
    axes.set(ylim=(-0.03, 1.03), ylabel="chance of meeting the target")
    entitle(axes, "Assurance")
    size_axis(axes, sizes)


def _measure(axes: Axes, plan: Plan, spreads: list[Spread], is_median: bool) -> None:
    sizes = [each.n for each in spreads]
    low, _, high = np.transpose([each.quantiles for each in spreads])
    axes.fill_between(sizes, low, high, linewidth=0, **BAND)
    axes.plot(sizes, _centres(spreads, is_median), **MODEL)
    if not plan.target.above_floor:  # otherwise the floor was never found
        for bound in plan.target.bounds:
            axes.axhline(bound, **BOUND)
    middle = len(spreads) // 2
    ends = [low[middle], high[middle], *plan.target.bounds]
    reach = MOST_BEYOND * (max(ends) - min(ends))
    if math.isfinite(reach) and reach > 0:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, min(ends) - reach), min(top, max(ends) + reach))
    axes.set_ylabel(wrap(plan.curve.quantity.title, most_lines=2))
    entitle(axes, "Performance")
    size_axis(axes, sizes)


def _check(axes: Axes, check: Check) -> None:
    for spreads, look in (check.model, MODEL), (check.rows, ROWS):
        axes.plot([each.n for each in spreads], _centres(spreads, check.by_median), **look)
    axes.set_ylabel(wrap(check.title, most_lines=2))
    entitle(axes, "The model and the pilot")
    size_axis(axes, [each.n for each in check.rows])
