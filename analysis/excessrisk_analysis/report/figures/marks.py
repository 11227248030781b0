"""Marks on the points that a reader must not take at face value."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from excessrisk_analysis import fallbacks

Entries = dict[str, dict[str, Any]]  # of a legend: labels, and how their lines are drawn

PARTLY_FALLBACKS = "partly fallback rules"
MOSTLY_FALLBACKS = "mostly fallback rules"
NO_ERROR = "no standard error"
MARKERS = {PARTLY_FALLBACKS: "o", MOSTLY_FALLBACKS: "x", NO_ERROR: "s"}
# Hollow, and larger than the point, which shows through.
STYLE: dict[str, Any] = {"linestyle": "", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 0.7}
LEGEND_COLOUR = "black"  # one entry stands for the marks of every curve


def _fallback_labels(row: fallbacks.HasShares) -> list[str]:
    if fallbacks.dominant(row):
        return [MOSTLY_FALLBACKS]
    return [PARTLY_FALLBACKS] if fallbacks.notable(row) else []


def _labels(row: fallbacks.HasShares, se: float) -> list[str]:
    labels = [NO_ERROR] if math.isnan(se) else []
    return labels + _fallback_labels(row)


def _draw(axes: Axes, x: Any, y: Any, label: str, colour: str) -> Entries:
    axes.plot(x, y, color=colour, marker=MARKERS[label], **STYLE)
    return {label: {"color": LEGEND_COLOUR, "marker": MARKERS[label], **STYLE}}


def mark_fallbacks(axes: Axes, x: float, y: float, row: fallbacks.HasShares, colour: str) -> Entries:
    """Mark one point, if fallback rules have a part in it."""
    entries: Entries = {}
    for label in _fallback_labels(row):
        entries |= _draw(axes, x, y, label, colour)
    return entries


def mark(axes: Axes, across: str, rows: pd.DataFrame, name: str, colour: str) -> Entries:
    """Mark one curve's points of column `name` against `across`. Return the legend's entries for the marks used."""
    points = rows.dropna(subset=name)
    labels = [_labels(row, se) for row, se in zip(points.itertuples(), points[f"{name}_se"], strict=True)]
    entries: Entries = {}
    for label in MARKERS:
        marked = points.loc[[label in own for own in labels]]
        if len(marked):
            entries |= _draw(axes, marked[across], marked[name], label, colour)
    return entries
