"""What a figure leaves out, said in its caption and above its panels, since it may travel without the caption."""

import math
from collections.abc import Iterable

from excessrisk_analysis.report.figures.style import GREY, SMALL_LETTER_WIDTH, SMALL_TEXT, Plot, wrap
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import listing

MOST_LINES = 4
LINE_HEIGHT = 0.14  # inches


def noting(plot: Plot, *remarks: str) -> Plot:
    """The plot with these sentences added. Empty ones are skipped."""
    text = " ".join(filter(None, remarks))
    if not text:
        return plot
    figure = plot.figure
    wrapped = wrap(text, MOST_LINES, columns=int(figure.get_figwidth() / SMALL_LETTER_WIDTH))
    figure.suptitle(wrapped, x=0.01, horizontalalignment="left", fontsize=SMALL_TEXT, color=GREY)
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * len(wrapped.splitlines()))
    return plot._replace(caption=f"{plot.caption} {text}")


def some_of(shown: int, total: int, things: str) -> str:
    """Empty if all are shown."""
    if shown >= total:
        return ""
    verb = "is" if shown == 1 else "are"
    return f"{shown:,} of {total:,} {things} {verb} shown."


def some_cases(results: Results, shown: int) -> str:
    return some_of(shown, len(results.record.cases), "cases")


def naming(sentence: str, estimators: Iterable[str]) -> str:
    """The sentence with each name once in place of its {}; empty if there is no name."""
    names = dict.fromkeys(estimators)
    return sentence.format(listing(names)) if names else ""


def without_results(results: Results, cases: Iterable[int]) -> str:
    """Of the cells in these cases that have no mean."""
    numbers = set(cases)
    cells = [row for curve in results.curves if curve.case in numbers for row in curve.cells]
    empty = [row for row in cells if math.isnan(row.mean_risk)]
    failed = naming("Failed fits are left out for {}.", (row.estimator for row in cells if row.failed))
    waiting = naming("Cells not yet run are left out for {}.", (row.estimator for row in empty if not row.failed))
    return f"{failed} {waiting}".strip()
