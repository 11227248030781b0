"""Rare, large errors: the prediction, the true value, and what plain simulation saw."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from excessrisk_analysis.records import SummaryRow
from excessrisk_analysis.report.figures.curves import NULL_EXCESS
from excessrisk_analysis.report.figures.marks import Entries
from excessrisk_analysis.report.figures.off_scale import point_off
from excessrisk_analysis.report.figures.omissions import noting, some_of
from excessrisk_analysis.report.figures.shown import Shown
from excessrisk_analysis.report.figures.style import (
    COLOURS,
    NOTE,
    Plot,
    entitle,
    grid,
    legend,
    logarithmic,
    size_axis,
    spread_out,
)
from excessrisk_analysis.results import Results
from excessrisk_sim.run.record import Curve
from excessrisk_sim.run.stored import Stored

CLEAREST_RATIO = 0.5  # of the true value to C: as far from the prediction as from the 0 that simulation ends at
REACH = 2  # of the axis, in units of C. One replicate that meets the error can put a plain mean far above that.
MOST_COUNTS = 6  # written beside the points
HEIGHT = 3.5  # inches

PREDICTED: dict[str, Any] = {"color": "black", "linestyle": "--"}
TRUE: dict[str, Any] = {"color": COLOURS[0], "linewidth": 2}
PLAIN: dict[str, Any] = {"color": COLOURS[1], "marker": "o", "markersize": 5, "linestyle": ":"}


class _RareError(NamedTuple):
    """A curve whose true value is known, since its rule has a known law."""

    case: Shown
    curve: Curve
    cells: list[SummaryRow]  # those with results, in order of n
    size: float
    is_refuted: bool

    @property
    def true_value(self) -> float:
        return self.cells[-1].scaled_excess


def _rare_errors(results: Results) -> list[_RareError]:
    found = []
    for case in results.record.cases:
        for curve, options in zip(case.curves, case.settings["estimators"], strict=True):
            if curve.method != "rare_perturbation" or not curve.predicted > 0:
                continue
            summarised = results.curve(case.number, curve.estimator)
            cells = [row for row in summarised.cells if row.replicates]
            if cells:
                is_refuted = summarised.verdict.verdict == "refuted"
                found.append(_RareError(Shown(results, case), curve, cells, options["size"], is_refuted))
    return sorted(found, key=lambda error: error.size)


def counterexample(results: Results) -> Iterator[Plot]:
    errors = _rare_errors(results)
    has_sizes = len({error.size for error in errors}) > 1
    if not has_sizes and not any(error.is_refuted for error in errors):
        return
    clearest = min(errors, key=lambda error: abs(error.true_value / error.curve.predicted - CLEAREST_RATIO))

    figure, [all_axes] = grid(1, 2 if has_sizes else 1, sharey=True)
    figure.set_figheight(HEIGHT)
    entries = {"predicted C": PREDICTED, "true value": TRUE, "plain simulation": PLAIN}
    entries |= _against_n(all_axes[0], results, clearest)
    caption = (
        f"The prediction is {clearest.curve.predicted:.3g}, and the true value, from the known law of the rule, is "
        f"{clearest.true_value:.3g} at every n. Beside each plain average is the number of replicates, of "
        f"{_replicates_in_words(clearest)}, that met the rare error. It grows rarer with n, and where no replicate "
        "meets it simulation reports 0."
    )
    if has_sizes:
        _against_size(all_axes[1], errors)
        caption += " On the right, the same second moment in ever rarer and larger errors."
    top = all_axes[0].get_ylim()[1]
    all_axes[0].set_ylim(-0.04 * top, 1.12 * top)  # room for the points at 0, and for the counts
    legend(figure, entries)
    shown = len(errors) if has_sizes else 1
    yield noting(Plot("counterexample", caption, figure), some_of(shown, len(results.curves), "curves"))


def _replicates_in_words(error: _RareError) -> str:
    counts = {row.replicates for row in error.cells}
    return f"{max(counts):,}" if len(counts) == 1 else f"up to {max(counts):,}"


def _times_met(results: Results, curve: Curve, n: int) -> int:
    cell = next(cell for cell in curve.cells if cell.n == n)
    chunks = Stored(results.store, cell.key, cell.replicates)
    return sum(int(np.count_nonzero(chunk["excess"] > NULL_EXCESS)) for chunk in chunks)


def _against_n(axes: Axes, results: Results, error: _RareError) -> Entries:
    sizes = np.array([row.n for row in error.cells])
    plain = np.array([row.plain_scaled_excess for row in error.cells])
    is_off = plain > REACH * max(error.curve.predicted, error.true_value)
    axes.axhline(error.curve.predicted, **PREDICTED)
    axes.axhline(error.true_value, **TRUE)
    axes.plot(sizes, np.where(is_off, np.nan, plain), **PLAIN)
    axes.update_datalim([(sizes[0], 0), (sizes[-1], max(error.curve.predicted, error.true_value))])
    entries = point_off(axes, "top", sizes[is_off], PLAIN["color"])

    for index in spread_out(range(len(sizes)), MOST_COUNTS):
        count = _times_met(results, error.curve, sizes[index])
        label = f"error met\n{count:,}×" if count else "never\nmet"
        place: dict[str, Any] = {"xy": (sizes[index], plain[index]), "xytext": (0, 6)}
        if is_off[index]:
            place = {"xy": (sizes[index], 1), "xycoords": axes.get_xaxis_transform(), "xytext": (0, -25)}
        axes.annotate(label, textcoords="offset points", ha="center", **NOTE, **place)

    entitle(axes, error.case.title(error.curve) if len(results.estimators) > 1 else error.case.label)
    axes.set(xlabel="training size n", ylabel="n·E[ℰ]", xmargin=0.17)
    size_axis(axes, sizes)
    return entries


def _against_size(axes: Axes, errors: list[_RareError]) -> None:
    sizes = [error.size for error in errors]
    predicted = [error.curve.predicted for error in errors]
    true = [error.true_value for error in errors]
    # Points are joined only where the size is all that differs between them.
    if np.allclose(predicted, predicted[0]):
        axes.axhline(predicted[0], **PREDICTED)
        axes.plot(sizes, true, marker="s", **TRUE)
    else:
        axes.plot(sizes, predicted, color=PREDICTED["color"], marker="_", markersize=12, linestyle="")
        axes.plot(sizes, true, marker="s", linestyle="", **TRUE)
    entitle(axes, "rarer and larger errors")
    axes.set_xlabel("size of the rare error")
    logarithmic(axes, "x")
